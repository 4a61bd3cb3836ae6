"""Reading and writing a whole model file. Only the code for its own kind is imported."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feint.core.errors import InputError
from feint.model_file import container
from feint.model_file.common import CommandLine
from feint.scores.trees.file_kinds import library_of

if TYPE_CHECKING:
    from feint.deletion.fitted import FittedClassifier
    from feint.inspection.fitted import FittedPolicy


@dataclass(frozen=True)
class ModelFile:
    model: "FittedPolicy | FittedClassifier"
    command_line: CommandLine | None = None  # a model fitted in Python has none
    fingerprint: str = ""  # the hash of the file that it was read from, by which a log knows it


def read_model(path: str | os.PathLike[str], estimator: Any = None) -> ModelFile:
    """`estimator` is the user's model, for a policy whose score a file cannot hold."""
    if Path(path).is_file() and (library := library_of(path)):
        raise InputError(
            f"{path} is a model file of {library}, not of feint. Fit a policy over it first: "
            f"feint fit DATA --label COL --budget 5% --model {path} -o POLICY."
        )
    with container.reading(path) as state:
        if state["kind"] == "deletion_robust_classifier":
            from feint.model_file.classifier import read_classifier

            return ModelFile(*read_classifier(state), state["fingerprint"])
        from feint.model_file.policy import read_policy

        return ModelFile(*read_policy(state, estimator), state["fingerprint"])


def write_model(path: str | os.PathLike[str], file: ModelFile) -> None:
    from feint.inspection.fitted import FittedPolicy
    from feint.model_file.classifier import classifier_state
    from feint.model_file.policy import policy_state

    if isinstance(file.model, FittedPolicy):
        container.write(path, policy_state(file.model, file.command_line))
    else:
        container.write(path, classifier_state(file.model, file.command_line))
