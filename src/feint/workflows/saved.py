"""A policy with what the command line keeps beside it in the model file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from feint.baselines.curves import NAMES
from feint.core import container
from feint.core.container import State
from feint.inspection.fitted import Fitted
from feint.inspection.rule import Rule, StepRule
from feint.scores.profile import Profile
from feint.workflows.options import Reading


@dataclass(frozen=True)
class Saved:
    fitted: Fitted
    reading: Reading | None = None  # a policy saved from Python has only `fitted`
    baselines: dict[str, StepRule] = field(default_factory=dict)
    data_digest: str | None = None
    fingerprint: str = ""  # of the file that it was read from

    @property
    def rule(self) -> Rule:
        return self.fitted.rule

    @property
    def profile(self) -> Profile | None:
        return self.fitted.profile

    def write(self, path: Path) -> None:
        assert self.reading is not None
        extras = {
            "reading": asdict(self.reading),
            "baselines": {name: rule.state() for name, rule in self.baselines.items()},
            "data_digest": self.data_digest,
        }
        container.write(path, self.fitted.state() | {"command_line": extras})

    @classmethod
    def restore(cls, state: State, estimator: Any = None) -> "Saved":
        fitted, extras = Fitted.restore(state, estimator), state.get("command_line")
        if extras is None:
            return cls(fitted, fingerprint=state["fingerprint"])
        schema, kept = fitted.rule.schema, extras["baselines"]
        baselines = {name: StepRule.restore(kept[name], schema, estimator) for name in NAMES}
        reading = Reading.restore(extras["reading"])
        return cls(fitted, reading, baselines, extras["data_digest"], state["fingerprint"])


def read_model(path: Path, model: str | None = None) -> Saved:
    """`model` names the user's own model, as `--model` does."""
    with container.reading(path) as state:
        return Saved.restore(state)
