"""A policy with what the command line keeps beside it in the model file."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from feint.baselines.curves import NAMES
from feint.core import container
from feint.core.container import State, require
from feint.core.errors import warn
from feint.deletion.fitted import KIND as HARDENED
from feint.inspection.fitted import Fitted
from feint.inspection.rule import Rule, StepRule
from feint.scores.curve import Curve
from feint.scores.profile import Profile
from feint.scores.stored import needs_model
from feint.threat.threat import Threat
from feint.workflows.hardened import SavedHardened
from feint.workflows.options import Reading

Baselines: TypeAlias = dict[str, StepRule]


@dataclass(frozen=True)
class Saved:
    fitted: Fitted
    reading: Reading | None = None  # a policy saved from Python has only `fitted`
    tuned: tuple[Baselines, ...] = ()  # against each of the policy's threats
    data_digest: str | None = None
    fingerprint: str = ""  # of the file that it was read from

    @property
    def rule(self) -> Rule:
        return self.fitted.rule

    @property
    def profile(self) -> Profile | None:
        return self.fitted.profile

    def tuned_against(self, threat: Threat) -> Baselines:
        """Those tuned against `threat`, or else against the policy's first."""
        threats = self.fitted.settings.threats
        return self.tuned[threats.index(threat) if threat in threats else 0] if self.tuned else {}

    def write(self, path: Path) -> None:
        def state(rule: StepRule) -> State:
            return {"curve": rule.curve.state()} if rule.score is self.rule.score else rule.state()

        assert self.reading is not None
        extras = {
            "reading": asdict(self.reading),
            "baselines": [{name: state(rules[name]) for name in NAMES} for rules in self.tuned],
            "data_digest": self.data_digest,
        }
        container.write(path, self.fitted.state() | {"command_line": extras})

    @classmethod
    def restore(cls, state: State, estimator: Any = None) -> "Saved":
        fitted, extras = Fitted.restore(state, estimator), state.get("command_line")
        if extras is None:
            return cls(fitted, fingerprint=state["fingerprint"])
        kept = extras["baselines"]
        kept = kept if isinstance(kept, list) else [kept]  # version 1 had one threat
        require(len(kept) == len(fitted.settings.threats), "baselines")
        tuned = tuple(
            {name: _baseline(rules[name], fitted.rule) for name in NAMES} for rules in kept
        )
        reading = Reading.restore(extras["reading"])
        return cls(fitted, reading, tuned, extras["data_digest"], state["fingerprint"])


def _baseline(state: State, policy: Rule) -> StepRule:
    """One without a score of its own is a curve over the policy's."""
    if "score" in state:
        return StepRule.restore(state, policy.schema)
    assert isinstance(policy, StepRule)
    return replace(policy, curve=Curve.restore(state["curve"]))


def read_model(path: Path, model: str | None = None) -> Saved | SavedHardened:
    """`model` names the user's own model, as `--model` does."""
    estimator = None
    if model is not None:
        from feint.workflows.user_model import open_model  # scikit-learn is slow to import

        estimator = open_model(model)
    with container.reading(path) as state:
        hardened = state["kind"] == HARDENED
        saved = SavedHardened.restore(state) if hardened else Saved.restore(state, estimator)
    if model is not None and not needs_model(saved.rule.score):
        warn(f"{path} holds its own score, so the model {model} is not used.")
    return saved
