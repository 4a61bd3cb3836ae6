"""Plots of a score, of its columns, and of the segments."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from feint.evaluation.records import Figures
from feint.report import style
from feint.report.phrases import percent
from feint.report.style import BLUE, GREEN, INK, ORANGE, PALE
from feint.report.summary import points, segment_name

_LOCKS = (
    ("as_saved", "As saved", PALE),
    ("refitted", "Curve refitted", BLUE),
    ("retrained", "Score retrained", GREEN),
)


def curve(ax: Axes, figures: Figures) -> None:
    edges, thresholds = np.array(figures["edges"]), figures["thresholds"]
    # Each class is drawn to its own peak, so that both share the curve's axes.
    for name, colour, alpha in ("benign", PALE, 0.55), ("malicious", ORANGE, 0.4):
        shares = np.array(figures[name])
        if shares.any():
            heights, label = 0.7 * shares / shares.max(), f"{name.capitalize()} rows"
            ax.stairs(heights, edges, fill=True, color=colour, alpha=alpha, label=label)
    if thresholds is None:
        style.dress(ax, "Probability of inspection", "Rows", grid="")
        ax.xaxis.set_major_formatter(style.PERCENT)
        ax.set_yticks([])
    else:
        steps = np.clip([edges[0], *thresholds, edges[-1]], edges[0], edges[-1])
        label = "Inspection curve"
        ax.stairs(figures["heights"], steps, baseline=None, color=BLUE, linewidth=2, label=label)
        style.dress(ax, "Score", "Probability of inspection")
        ax.set_ylim(0, 1)
        style.shares_up(ax)
    ax.set_xlim(edges[0], edges[-1])
    style.legend(ax)


def weights(ax: Axes, columns: Sequence[Figures]) -> None:
    """A dot for each level, with the names of the lowest and the highest."""
    for y, column in enumerate(columns):
        levels = sorted(column["levels"], key=lambda level: level["weight"])
        x = [level["weight"] for level in levels]
        ax.plot([x[0], x[-1]], [y, y], color=style.GRID, linewidth=4, zorder=1)
        ax.scatter(x, [y] * len(x), 22, [ORANGE if w > 0 else BLUE for w in x], zorder=2)
        style.note(ax, levels[0]["level"], x[0], y, -1)
        style.note(ax, levels[-1]["level"], x[-1], y)
    longest = max((len(text.get_text()) for text in ax.texts), default=0)
    ax.margins(x=float(np.clip(0.07 * longest, 0.4, 1.3)))  # room for the names
    _weight_rows(ax, [column["column"] for column in columns])


def levels(ax: Axes, column: Figures) -> None:
    x = [level["weight"] for level in column["levels"]]
    ax.barh(range(len(x)), x, 0.7, color=[ORANGE if weight > 0 else BLUE for weight in x])
    _weight_rows(ax, [level["level"] for level in column["levels"]])
    title = style.literal(column["column"], 36)
    ax.set_title(title, loc="left", fontsize=10.5, color=INK, parse_math=False, usetex=False)


def _weight_rows(ax: Axes, names: Sequence[object]) -> None:
    ax.axvline(0, color=PALE, linewidth=0.8, zorder=0)
    style.dress(ax, "Effect on the score", grid="")
    style.name_rows(ax, names)


def changed(ax: Axes, columns: Sequence[Figures]) -> None:
    shares = [column["share"] for column in columns]
    ax.barh(range(len(shares)), shares, 0.66, color=ORANGE)
    for y, share in enumerate(shares):
        style.note(ax, percent(share), share, y)
    ax.margins(x=0.16)
    style.dress(ax, "Share of attacks that change it", grid="x")
    style.name_rows(ax, [column["column"] for column in columns])
    ax.xaxis.set_major_formatter(style.PERCENT)


def locks(ax: Axes, columns: Sequence[Figures]) -> None:
    kinds = [kind for kind in _LOCKS if columns and columns[0][kind[0]]]
    for k, (key, label, colour) in enumerate(kinds):
        gains = [100 * column[key]["stopped"]["gain"] for column in columns]
        y = np.arange(len(gains)) + 0.26 * (k - (len(kinds) - 1) / 2)
        ax.barh(y, gains, 0.24, color=colour, label=label)
        for place, gain in zip(y, gains, strict=True):
            style.note(ax, points(gain / 100), max(gain, 0), place)
    low, high = ax.get_xlim()
    ax.set_xlim(min(low, 0), max(1.15 * high, 1))
    style.dress(ax, "Points more stopped, if locked", grid="x")
    style.name_rows(ax, [column["column"] for column in columns])
    if columns:
        style.legend(ax)


def segments(ax: Axes, parts: Sequence[Figures]) -> None:
    """The segments that hold attacks, the least caught first."""
    found = [(segment_name(part), part["results"]["policy"]) for part in parts]
    found = [pair for pair in found if pair[1]["after"]["caught"] is not None]
    found.sort(key=lambda pair: pair[1]["after"]["caught"])
    y = range(len(found))
    caught, forfeited = ([own["after"][key] for _, own in found] for key in ("caught", "forfeited"))
    ax.barh(y, caught, 0.66, color=GREEN, label="Caught")
    ax.barh(y, forfeited, 0.66, caught, color="#a9c6ea", label="Forfeited")
    style.dress(ax, "Share of the segment's attacks", grid="x")
    style.name_rows(ax, [name for name, _ in found])
    ax.xaxis.set_major_formatter(style.PERCENT)
    ax.set_xlim(0, 1)
    style.legend(ax)
