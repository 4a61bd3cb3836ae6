"""What the service tells Prometheus, and its operator."""

import logging
import math
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from feint.runtime.decide import ALLOW, INSPECT, DecisionBatch

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_QUIET_SECONDS = 60

logger = logging.getLogger("feint")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"feint_{name}", text, labels, registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"feint_{name}", text, registry=registry)

        self.model = Info("feint_model", "The model that is serving.", registry=registry)
        self.latency = Histogram(
            "feint_decide_seconds", "Time to answer events.", buckets=_SECONDS, registry=registry
        )
        self.refusals = counter("refusals", "Requests answered with an error.", "status")
        self.verdicts = counter("verdicts", "Verdicts recorded.")
        self.reloads = counter("reloads", "Attempts to load the model file again.", "result")
        self.capacity_used = gauge("capacity_used", "Inspections in the capacity's last window.")
        decisions = counter("decisions", "New decisions, without repeats.", "action")
        self._allowed, self._inspected = decisions.labels(ALLOW), decisions.labels(INSPECT)
        self._wanted = counter("policy_probability", "The sum of probabilities before pacing.")
        self._used = counter("probability", "The sum of the probabilities really used.")
        self._paced = counter("paced_decisions", "Decisions whose probability pacing lowered.")
        self._warned: dict[str, float] = {}

    def count(self, batch: DecisionBatch) -> None:
        inspected = int(batch.inspect.sum())
        wanted, used = batch.policy_probability.sum(), batch.probability.sum()
        self._inspected.inc(inspected)
        self._allowed.inc(len(batch.inspect) - inspected)
        self._wanted.inc(wanted)
        self._used.inc(used)
        if used < wanted:
            self._paced.inc((batch.probability < batch.policy_probability).sum())
            self.warn(
                "Pacing has weakened the policy: probabilities are at %.0f%% of its own, so its "
                "guarantee does not hold. Raise --capacity, or fit with a smaller --budget.",
                math.floor(100 * used / wanted),
            )

    def warn(self, template: str, *values: object) -> None:
        """At most once a minute for each template."""
        if time.monotonic() >= self._warned.get(template, -math.inf) + _QUIET_SECONDS:
            self._warned[template] = time.monotonic()
            logger.warning(template, *values)
