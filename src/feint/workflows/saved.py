"""A policy with what the command line keeps beside it in the model file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from feint.baselines.curves import NAMES
from feint.core import container
from feint.inspection.fitted import Fitted
from feint.inspection.rule import Rule
from feint.workflows.options import Reading


@dataclass(frozen=True)
class Saved:
    fitted: Fitted
    reading: Reading | None = None  # a policy saved from Python has only `fitted`
    baselines: dict[str, Rule] = field(default_factory=dict)
    data_digest: str | None = None

    def write(self, path: Path) -> None:
        assert self.reading is not None
        extras = {
            "reading": asdict(self.reading),
            "baselines": {name: rule.state() for name, rule in self.baselines.items()},
            "data_digest": self.data_digest,
        }
        container.write(path, self.fitted.state() | {"command_line": extras})

    @classmethod
    def read(cls, path: Path) -> "Saved":
        with container.reading(path) as state:
            fitted, extras = Fitted.restore(state), state.get("command_line")
            if extras is None:
                return cls(fitted)
            schema = fitted.rule.schema
            baselines = {name: Rule.restore(extras["baselines"][name], schema) for name in NAMES}
            return cls(fitted, Reading.restore(extras["reading"]), baselines, extras["data_digest"])
