"""Plots of a hardened model."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from feint.evaluation.classifier_figures import CertificateShares, DeletionPoint, SegmentErrors
from feint.report import style
from feint.report.style import BLUE, MUTED, ORANGE, PALE
from feint.report.wording import METHODS, segment_name

_LINES = {"hardened": (BLUE, "o-"), "against": (MUTED, "o:"), "svm": (ORANGE, "o--")}
_ERRORS = {"malicious": "Attacks missed", "benign": "Benign rows flagged", "all": "Rows wrong"}


def errors(ax: Axes, points: Sequence[DeletionPoint], key: str, audited: float) -> None:
    x = [point["deletions"] for point in points]
    for name in points[0]["results"]:
        colour, line = _LINES[name]
        y = np.array([point["results"][name][key] for point in points])
        width = 2 if name == "hardened" else 1.3
        ax.plot(x, y, line, color=colour, markersize=3.5, linewidth=width, label=METHODS[name])
        low, high = np.array([point["intervals"][name][key] for point in points]).T
        ax.fill_between(x, low, high, color=colour, alpha=0.14, linewidth=0)
    style.dress(ax, "N: how much the attacker may delete", _ERRORS[key])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.mark(ax, audited)
    style.shares_up(ax)
    style.legend(ax)


def certificates(ax: Axes, figures: CertificateShares) -> None:
    names = [*(f"{top:.3g}" for top in figures["up_to"]), "more", "never"]
    x = np.arange(len(names), dtype=float)
    x[-2:] += 0.1 * len(names) * np.array([0.3, 0.6])  # room for the two words
    ax.bar(x - 0.2, figures["malicious"], 0.4, color=ORANGE, label="Malicious rows")
    ax.bar(x + 0.2, figures["benign"], 0.4, color=PALE, label="Benign rows")
    style.dress(ax, "The least deletion that flips the row", "Share of the class")
    crowded = sum(map(len, names)) > 40
    shown = [k for k in range(len(names)) if not crowded or k % 2 == 0 or k >= len(names) - 2]
    ax.set_xticks(x[shown], [names[k] for k in shown])
    style.shares_up(ax)
    style.legend(ax)


def segments(ax: Axes, parts: Sequence[SegmentErrors]) -> None:
    """The segments with the most errors under attack come first."""
    found = [(segment_name(p), p["results"]["hardened"]) for p in parts if p["share_of_value"]]
    found.sort(key=lambda pair: -(pair[1]["attacked_error"] or 0))
    attacked = [own["attacked_error"] or 0 for _, own in found]
    sent = [own["error"] or 0 for _, own in found]
    ax.barh(range(len(found)), attacked, 0.66, color=ORANGE, label="Attacked")
    ax.barh(range(len(found)), sent, 0.66, color=PALE, label="As sent")
    style.dress(ax, "Share of the segment's rows that are wrong", grid="x")
    style.name_rows(ax, [name for name, _ in found])
    ax.xaxis.set_major_formatter(style.PERCENT)
    style.legend(ax)
