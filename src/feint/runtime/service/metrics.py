"""What the service tells Prometheus, and its operator."""

import logging
import math
import operator
import time
from collections.abc import Sequence
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from feint.runtime.decide import ALLOW, DecisionBatch

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_QUIET_SECONDS = 60

logger = logging.getLogger("feint")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"feint_{name}", text, labels, registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"feint_{name}", text, labels, registry=registry)

        self._model = Info("feint_model", "The model that is serving.", registry=registry)
        self.latency = Histogram(
            "feint_decide_seconds", "Time to answer events.", buckets=_SECONDS, registry=registry
        )
        self.refusals = counter("refusals", "Requests answered with an error.", "status")
        self.verdicts = counter("verdicts", "Verdicts recorded.")
        self.outcomes = counter("outcomes", "Late outcomes recorded.")
        self.reloads = counter("reloads", "Attempts to load the model file again.", "result")
        self.new_logs = counter("new_logs", "Times that the log was moved or deleted.")
        self._capacity_used = gauge("capacity_used", "Inspections in the capacity's last window.")
        self._action_capacity_used = gauge(
            "action_capacity_used", "Each action's count in its capacity's last window.", "action"
        )
        decisions = counter("decisions", "New decisions, without repeats.", "action")
        self._decisions = cache(decisions.labels)
        self._wanted = counter("policy_probability", "The sum of probabilities before pacing.")
        self._used = counter("probability", "The sum of the probabilities really used.")
        self._paced = counter("paced_decisions", "Decisions whose probabilities pacing changed.")
        self._warned: dict[str, float] = {}

    def show(self, fingerprint: str, actions: Sequence[str], capacity_used: dict[str, int]) -> None:
        """Bring the gauges up to date, and list the actions that nothing has met yet."""
        self._model.info({"fingerprint": fingerprint})
        for name in ALLOW, *actions:
            self._decisions(name)
        self._capacity_used.set(sum(capacity_used.values()))
        self._action_capacity_used.clear()
        for name, used in capacity_used.items():
            self._action_capacity_used.labels(name).set(used)

    def count(self, batch: DecisionBatch) -> None:
        """In plain Python, which is quicker than NumPy for the few events of a usual batch."""
        actions = batch.actions
        for name in set(actions):
            self._decisions(name).inc(actions.count(name))
        wanted, used = batch.policy_probabilities.tolist(), batch.probabilities.tolist()
        self._wanted.inc(sum(map(sum, wanted)))
        self._used.inc(sum(map(sum, used)))
        if changed := sum(map(operator.ne, wanted, used)):
            self._paced.inc(changed)
            self.warn(
                "Pacing has weakened the policy: a capacity is below what it asks for, so its "
                "guarantee does not hold. Raise --capacity, or fit with a smaller budget."
            )

    def warn(self, template: str, *values: object) -> None:
        """At most once a minute for each template."""
        if time.monotonic() >= self._warned.get(template, -math.inf) + _QUIET_SECONDS:
            self._warned[template] = time.monotonic()
            logger.warning(template, *values)
