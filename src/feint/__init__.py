"""Classification against adversaries.

The names in `__all__` are the public interface. Everything in the subpackages is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from feint.api.audit import audit
    from feint.api.classifier import DeletionRobustClassifier
    from feint.api.load import load
    from feint.api.mail import read_mail
    from feint.api.measure import best_response, evaluate
    from feint.api.policy import InspectionPolicy
    from feint.core.errors import FeintWarning, InputError
    from feint.game.actions import Action
    from feint.game.threat import Move, Threat
    from feint.inspection.parity.basis import ParityBasis

__version__ = "0.1.0"
__all__ = [
    "Action",
    "DeletionRobustClassifier",
    "FeintWarning",
    "InputError",
    "InspectionPolicy",
    "Move",
    "ParityBasis",
    "Threat",
    "audit",
    "best_response",
    "evaluate",
    "load",
    "read_mail",
]

_HOMES = {
    "Action": "game.actions",
    "DeletionRobustClassifier": "api.classifier",
    "FeintWarning": "core.errors",
    "InputError": "core.errors",
    "InspectionPolicy": "api.policy",
    "Move": "game.threat",
    "ParityBasis": "inspection.parity.basis",
    "Threat": "game.threat",
    "audit": "api.audit",
    "best_response": "api.measure",
    "evaluate": "api.measure",
    "load": "api.load",
    "read_mail": "api.mail",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'feint' has no attribute {name!r}")
    return getattr(import_module(f"feint.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
