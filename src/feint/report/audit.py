"""An audit's figures, with a method for each plot."""

import os
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from feint.core.atomic import save
from feint.core.errors import InputError, listed, needing
from feint.evaluation.classifier_figures import ClassifierFigures
from feint.evaluation.figures import PolicyFigures
from feint.report.comparison_wording import whole
from feint.report.policy_wording import why_absent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Audit:
    """What `feint.audit` found.

    Each plot draws on the Matplotlib `ax` that it is given, or on a new figure, and returns it.
    Where several threats were audited, `threat` is a position in `figures["threats"]`. A plot
    that does not apply to the model raises `InputError`, and says why.

    Attributes
    ----------
    figures
        Every figure, in dictionaries and lists, as `feint audit --json` prints them.
    """

    def __init__(self, figures: PolicyFigures | ClassifierFigures) -> None:
        self.figures = cast(dict[str, Any], figures)  # the caller's code need not know its kind

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write the audit as one page that opens offline."""
        save(drawing("page").render(self).encode(errors="replace"), path)

    def plot_budget(self, ax: "Axes | None" = None, *, threat: int = 0) -> "Axes":
        """The shares caught and stopped, against the budget."""
        points = self._of_policy("by_budget", threat)
        return self._draw_shares("budget", ax, threat, points, self.figures["budget"])

    def plot_delta(self, ax: "Axes | None" = None, *, threat: int = 0) -> "Axes":
        """The shares caught and stopped, against δ."""
        points, own = self._of_policy("by_delta", threat), self._of_policy("threat", threat)
        return self._draw_shares("delta", ax, threat, points, own["delta"])

    def plot_wrong_guess(self, ax: "Axes | None" = None, *, threat: int = 0) -> "Axes":
        """The share stopped for each fitted δ, against each true δ and the other decay."""
        return self._draw_shares("wrong_guess", ax, threat, self._of_policy("wrong_guess", threat))

    def plot_limited(self, ax: "Axes | None" = None, *, threat: int = 0) -> "Axes":
        """The share caught, against an attacker who is limited to k changes."""
        return self._draw_shares("limited", ax, threat, self._of_policy("by_changes", threat))

    def plot_curve(self, ax: "Axes | None" = None) -> "Axes":
        """The inspection curve, or each action's probability, over the scores of both classes."""
        return _draw("policy_plots", "curve", ax, self._of_policy("scores"))

    def plot_weights(self, ax: "Axes | None" = None, *, column: str | int | None = None) -> "Axes":
        """The weights of the leading columns' levels, or those of one such `column` in full."""
        columns = self._of_policy("weights")
        if column is None:
            return _draw("policy_plots", "weights", ax, columns)
        by_name = {entry["column"]: entry for entry in columns}
        if column not in by_name:
            raise InputError(f"{column!r} is not among the leading columns: {listed(by_name)}.")
        return _draw("policy_plots", "levels", ax, by_name[column])

    def plot_changes(self, ax: "Axes | None" = None, *, threat: int = 0) -> "Axes":
        """The columns that attackers change most, or delete most."""
        return self._draw_shares("changed", ax, threat, self._part("changes", threat)["columns"])

    def plot_locks(self, ax: "Axes | None" = None, *, threat: int = 0) -> "Axes":
        """What locking each of those columns would gain."""
        return self._draw_shares("locks", ax, threat, self._of_policy("locks", threat))

    def plot_segments(self, ax: "Axes | None" = None, *, threat: int = 0) -> "Axes":
        """The shares caught and forfeited in each segment of `by`, or the errors there."""
        if self.figures["by"] is None:
            raise InputError("The audit has no segments. Pass by to feint.audit.")
        parts = self._part("segments", threat)
        if self.figures["kind"] != "policy":
            return _draw("classifier_plots", "segments", ax, parts)
        return self._draw_shares("segments", ax, threat, parts)

    def plot_errors(self, ax: "Axes | None" = None, *, of: str = "all") -> "Axes":
        """A hardened model's error against N, on "all", "malicious" or "benign" rows."""
        points = self._of_hardened("by_deletions")
        if points[0]["results"]["hardened"].get(of) is None:
            raise InputError(f"The audit has no {of!r} rows. Choose 'all', or a class that it has.")
        return _draw("classifier_plots", "errors", ax, points, of, self.figures["deletions"])

    def plot_certificates(self, ax: "Axes | None" = None) -> "Axes":
        """The spread of the least deletion that changes a hardened model's answer."""
        return _draw("classifier_plots", "certificates", ax, self._of_hardened("certificates"))

    def _draw_shares(self, plot: str, ax: "Axes | None", threat: int, *figures: object) -> "Axes":
        """A plot that must say what its shares are of."""
        money = self.figures["threats"][threat].get("money")
        shares_of = whole(money, self.figures.get("counts_attacks", True))
        return _draw("policy_plots", plot, ax, *figures, shares_of)

    def _of_hardened(self, name: str) -> Any:
        if self.figures["kind"] != "hardened":
            raise InputError("This plot is of a hardened model, not of an inspection policy.")
        return self._part(name, 0)

    def _of_policy(self, name: str, threat: int | None = None) -> Any:
        if self.figures["kind"] != "policy":
            raise InputError("This plot is of an inspection policy, not of a hardened model.")
        return self._part(name, threat)

    def _part(self, name: str, threat: int | None = None) -> Any:
        figures = self.figures
        if threat is not None:
            if threat not in range(count := len(figures["threats"])):
                raise InputError(f"threat must be a position from 0 to {count - 1}: {threat!r}.")
            figures = figures["threats"][threat]
        if figures[name] is None:
            raise InputError(why_absent(cast(PolicyFigures, self.figures), name))
        return figures[name]


def drawing(module: str) -> ModuleType:
    """A module of this package that needs Matplotlib or Jinja2."""
    with needing("plot"):
        return import_module(f"feint.report.{module}")


def _draw(module: str, plot: str, ax: "Axes | None", *figures: object) -> "Axes":
    draw = getattr(drawing(module), plot)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    draw(ax, *figures)
    return ax
