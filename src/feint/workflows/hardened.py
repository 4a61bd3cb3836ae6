"""A hardened model with what the command line keeps beside it in the model file."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from feint.attacks.deletion.attacker import Hyperplane
from feint.core import container
from feint.core.container import State
from feint.core.errors import InputError, listed
from feint.deletion.fitted import Hardened
from feint.deletion.linear import Linear
from feint.scores.profile import Profile
from feint.workflows.options import Reading


@dataclass(frozen=True)
class SavedHardened:
    fitted: Hardened
    reading: Reading | None = None  # a model saved from Python has only `fitted`
    svm: Linear | None = None  # tuned and fitted on the same rows
    fingerprint: str = ""  # of the file that it was read from

    @property
    def rule(self) -> Linear:
        classes = self.fitted.classes
        if self.fitted.settings.pos_label is None and classes not in ([0, 1], [-1, 1]):
            raise InputError(
                f"The model does not say which of {listed(classes)} is malicious. Fit it with "
                "pos_label, and save it again."
            )
        return self.fitted.linear

    @property
    def profile(self) -> Profile:
        return self.fitted.profile

    def write(self, path: Path) -> None:
        assert self.reading is not None
        assert self.svm is not None
        extras = {"reading": asdict(self.reading), "svm": self.svm.plane.state()}
        container.write(path, self.fitted.state() | {"command_line": extras})

    @classmethod
    def restore(cls, state: State) -> "SavedHardened":
        fitted, extras = Hardened.restore(state), state.get("command_line")
        if extras is None:
            return cls(fitted, fingerprint=state["fingerprint"])
        plane = Hyperplane.restore(extras["svm"], len(fitted.linear.plane.weights))
        svm = replace(fitted.linear, plane=plane)
        return cls(fitted, Reading.restore(extras["reading"]), svm, state["fingerprint"])
