"""All that a fit leaves, and its form in a model file."""

from dataclasses import asdict, dataclass
from typing import Any

from feint.columns.sketch import Sketch
from feint.core.certificate import Certificate
from feint.core.container import State, require
from feint.deletion.linear import Linear
from feint.deletion.settings import Settings
from feint.scores.profile import Profile

KIND = "deletion_robust_classifier"


@dataclass(frozen=True, eq=False)
class Hardened:
    settings: Settings
    linear: Linear
    classes: list[Any]
    solver: str  # the one that ran
    passes: int
    rows: float  # how many it has learnt from
    certificate: Certificate
    profile: Profile
    seen: Sketch

    def state(self) -> State:
        return {
            "kind": KIND,
            "settings": self.settings.state(),
            "model": self.linear.state(),
            "classes": self.classes,
            "solver": self.solver,
            "passes": self.passes,
            "rows": self.rows,
            "certificate": asdict(self.certificate),
            "profile": asdict(self.profile),
            "seen": self.seen.state(),
        }

    @classmethod
    def restore(cls, state: State) -> "Hardened":
        classes, rows, proof = state["classes"], float(state["rows"]), state["certificate"]
        require(type(classes) is list and len(classes) == 2 and classes[0] < classes[1], "classes")
        require(0 < rows < 2**60, "rows")
        bounds = float(proof["lower"]), float(proof["upper"])
        require(0 <= bounds[0] <= bounds[1] < float("inf"), "certificate")
        return cls(
            Settings.restore(state["settings"]),
            Linear.restore(state["model"]),
            classes,
            str(state["solver"]),
            int(state["passes"]),
            rows,
            Certificate(*bounds, bool(proof["exact"]), str(proof["reason"])),
            Profile.restore(state["profile"]),
            Sketch.restore(state["seen"]),
        )
