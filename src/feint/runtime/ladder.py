"""A model's actions, and the policies to fall back on when one of them is short of capacity.

An action's *rungs* are the policy itself, then its stored curves for smaller budgets, then the
override's rows alone, and last no use of the action. A mixture of two neighbours fits any supply.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from feint.core.types import Bools, Floats, Ints
from feint.inspection.fitted import FittedPolicy
from feint.runtime.decide import INSPECT
from feint.scores.rule import Curve, action_probabilities

if TYPE_CHECKING:
    from feint.deletion.fitted import FittedClassifier

_ROUNDING = 1e-12


class Ladder:
    """A score of NaN stands for a row that cannot be read. It gets the main action for certain."""

    def __init__(self, model: "FittedPolicy | FittedClassifier") -> None:
        self._rule = model.rule
        self.names: tuple[str, ...] = (INSPECT,)
        self.stops: dict[str, float] | None = None  # by name, if the user named the actions
        self.main = 0  # the action of the floor, the override and a capacity without a name
        self.override: float | None = None
        self._smaller: list[list[Curve]] = [[]]
        if isinstance(model, FittedPolicy):
            self.names = tuple(action.name for action in model.actions)
            if model.settings.actions is not None:
                self.stops = {action.name: action.stops for action in model.actions}
            self.main, self.override = model.main_action, model.settings.override
            ladders = map(model.ladder, range(len(self.names)))
            self._smaller = [[rung.curve for rung in rungs] for rungs in ladders]

    def probabilities(self, scores: Floats) -> Floats:
        """The policy's own, with a column for each action."""
        table = action_probabilities(self._rule, scores)
        if (unread := np.isnan(scores)).any():
            table = np.where(unread[:, None], np.eye(len(self.names))[self.main], table)
        return table

    def stored(self, action: int) -> int:
        """The number of the action's smaller curves. Files of formats 1 and 2 hold none."""
        return len(self._smaller[action])

    def overridden(self, scores: Floats) -> Bools:
        return np.zeros(len(scores), bool) if self.override is None else scores >= self.override

    @cached_property
    def step_scores(self) -> Floats:
        """The lowest score of each step. Within a step, the rungs change all scores alike."""
        curves = [curve for smaller in self._smaller for curve in smaller]
        if curves:
            assert isinstance(self._rule.curve, Curve)
            curves.append(self._rule.curve)
        override = [] if self.override is None else [self.override]
        parts = [curve.thresholds for curve in curves]
        return np.unique(np.concatenate([[-np.inf, np.nan], override, *parts]))  # NaN sorts last

    def steps(self, scores: Floats) -> Ints:
        return np.searchsorted(self.step_scores, scores, "right") - 1

    def rungs(self, table: Floats, steps: Ints, action: int, settled: int = 0) -> Floats:
        """The `table` of probabilities on each of the action's rungs: rows × rungs × actions.

        Each rung's difference from the policy is added to the table, which may already hold what
        an earlier action has shed. The first `settled` actions stay as they are.
        """
        changes = self._changes[action][steps]
        changes[:, :, :settled] = 0
        rungs = np.maximum(table[:, None] + changes, 0)
        if len(self.names) > 1:  # what does not fit in [0, 1) comes off the last actions
            excess = rungs.cumsum(axis=2) - 1
            rungs = np.where(excess > _ROUNDING, np.maximum(rungs - excess, 0), rungs)
        return rungs

    @cached_property
    def _changes(self) -> list[Floats]:
        """For each action, steps × rungs × actions."""
        scores, found = self.step_scores, []
        overridden = self.overridden(scores)
        for action, smaller in enumerate(self._smaller):
            changes = np.zeros((len(scores), len(smaller) + 3, len(self.names)))
            for k, curve in enumerate(smaller, start=1):  # the last also fills those below it
                change = curve.action_probabilities(scores) - self.probabilities(scores)
                changes[:-1, k:] = change[:-1, None]
            changes[:, -2:, action] = -1
            changes[overridden] = 0
            changes[:, -1, action] = -1
            found.append(changes)
        return found
