"""Plots of a policy: its sweeps, its score, its columns and its segments."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from feint.evaluation.figures import (
    ColumnShare,
    ColumnWeights,
    LimitPoint,
    Lock,
    ScoreFigures,
    SegmentShares,
    SweepPoint,
    WrongGuess,
)
from feint.report import style
from feint.report.style import BLUE, GREEN, INK, MUTED, ORANGE, PALE
from feint.report.wording import percent, points, segment_name

_SHARES: dict[Literal["stopped", "caught"], str] = {"stopped": BLUE, "caught": GREEN}
_LIMITED: list[tuple[Literal["policy", "free", "top_scores"], str, str, str]] = [
    ("policy", "Policy", GREEN, "o-"),
    ("free", "Policy, if changes are free", MUTED, "o:"),
    ("top_scores", "Top scores", ORANGE, "o--"),
]
_ACTIONS = "#7b3f8c", GREEN, "#e0b341", BLUE, MUTED
_REGRET = LinearSegmentedColormap.from_list("regret", ["#f1f5f9", "#f0a06c"])
_WIDE_REGRET = 0.1  # no smaller shortfall takes the deepest colour
_CLASSES = ("Benign rows", PALE, 0.55), ("Malicious rows", ORANGE, 0.4)
_LOCKS: list[tuple[Literal["as_saved", "refitted", "retrained"], str, str]] = [
    ("as_saved", "As saved", PALE),
    ("refitted", "Curve refitted", BLUE),
    ("retrained", "Score retrained", GREEN),
]


def budget(ax: Axes, points: Sequence[SweepPoint], audited: float, whole: str) -> None:
    _sweep(ax, points, "budget", audited)
    style.dress(ax, "Budget: share of traffic inspected", f"Share of {whole}")
    ax.xaxis.set_major_formatter(style.PERCENT)
    ax.set_xlim(left=0)


def delta(ax: Axes, points: Sequence[SweepPoint], audited: float, whole: str) -> None:
    _sweep(ax, points, "delta", audited)
    style.dress(ax, "δ: changes cost more to the right", f"Share of {whole}")
    ax.set_xscale("log")
    ax.set_xticks([p["delta"] for p in points], [f"{p['delta']:.3g}" for p in points])
    ax.set_xticks([], minor=True)


def _sweep(
    ax: Axes, points: Sequence[SweepPoint], key: Literal["budget", "delta"], audited: float
) -> None:
    x = [point[key] for point in points]
    for name, colour in _SHARES.items():
        y = [point["policy"][name] for point in points]
        ax.plot(x, y, "o-", color=colour, markersize=3.5, linewidth=2, label=name.capitalize())
        low, high = np.array([point["intervals"][name] for point in points]).reshape(-1, 2).T
        ax.fill_between(x, low, high, color=colour, alpha=0.14, linewidth=0)
    for name, colour in _SHARES.items():
        y = [point["top_scores"][name] for point in points]
        ax.plot(x, y, "--", color=colour, linewidth=1.1, label=f"Top scores: {name}")
    style.mark(ax, audited)
    style.shares_up(ax)
    style.legend(ax)


def wrong_guess(ax: Axes, figures: WrongGuess, whole: str) -> None:
    """Each cell is shaded by how far it falls short of its column's best."""
    fitted, truths = figures["fitted"] or [], figures["truths"]
    rows = [figures["saved"], *(guess["results"] for guess in fitted)]
    stopped = np.array([[cell["stopped"] for cell in row] for row in rows])
    regret = stopped.max(axis=0) - stopped
    x, y = np.arange(len(truths)), np.arange(len(rows))
    ax.pcolormesh(
        np.append(x, len(x)) - 0.5,
        np.append(y, len(y)) - 0.5,
        regret,
        cmap=_REGRET,
        vmin=0,
        vmax=max(regret.max(), _WIDE_REGRET),
        edgecolors="white",
        linewidth=2,
    )
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            parts = f"{100 * cell['caught']:.0f} + {100 * abs(cell['forfeited']):.0f}"
            total = f"{cell['stopped']:.0%}"
            ax.text(j, i, total, ha="center", va="bottom", fontsize=10, color=INK, weight="bold")
            ax.text(j, i + 0.08, parts, ha="center", va="top", fontsize=8, color=INK)
    style.dress(ax, "The attacker's true δ", "Fitted for δ" if fitted else "", grid="")
    ax.set_title(f"Stopped, as a share of {whole}", loc="left", fontsize=9.5, color=MUTED)
    ax.spines["bottom"].set_visible(False)
    other = f"{truths[-1]['delta']:.3g}\n{truths[-1]['decay']}"
    ax.set_xticks(x, [*(f"{truth['delta']:.3g}" for truth in truths[:-1]), other])
    style.name_rows(ax, ["Saved", *(f"{guess['delta']:.3g}" for guess in fitted)])


def limited(ax: Axes, points: Sequence[LimitPoint], whole: str) -> None:
    x = [point["changes"] for point in points]
    for name, label, colour, line in _LIMITED:
        if name in points[0]:
            y, width = [point[name]["caught"] for point in points], 2 if name == "policy" else 1.3
            ax.plot(x, y, line, color=colour, markersize=3.5, linewidth=width, label=label)
    style.dress(ax, "The most changes that an attack may make", f"Caught, of {whole}")
    ax.set_xticks(x)
    style.shares_up(ax)
    style.legend(ax)


def curve(ax: Axes, figures: ScoreFigures) -> None:
    edges, thresholds = np.array(figures["edges"]), figures["thresholds"]
    # Each class is drawn to its own peak, so that both share the curve's axes.
    classes = figures["benign"], figures["malicious"]
    for shares, (label, colour, alpha) in zip(classes, _CLASSES, strict=True):
        if any(shares):
            heights = 0.7 * np.array(shares) / max(shares)
            look: dict[str, Any] = (
                {"linewidth": 1.3, "zorder": 3}
                if figures["actions"]
                else {"fill": True, "alpha": alpha}
            )
            ax.stairs(heights, edges, color=colour, label=label, **look)
    if thresholds is None:
        style.dress(ax, "Probability of inspection", "Rows", grid="")
        ax.xaxis.set_major_formatter(style.PERCENT)
        ax.set_yticks([])
    else:
        steps = np.clip([edges[0], *thresholds, edges[-1]], edges[0], edges[-1])
        actions, below = figures["actions"] or {}, np.zeros(len(steps) - 1)
        for (name, own), colour in zip(actions.items(), cycle(_ACTIONS)):
            # The space shows a name that starts with _, and the backslash keeps $ from a formula.
            label, top = " " + style.literal(name).replace("$", r"\$"), below + own
            ax.stairs(top, steps, baseline=below, fill=True, color=colour, alpha=0.55, label=label)
            below = top
        label = "Chance of stopping an attack" if actions else "Inspection curve"
        ax.stairs(
            figures["heights"] or [], steps, baseline=None, color=BLUE, linewidth=2, label=label
        )
        style.dress(ax, "Score", f"Probability of {'each action' if actions else 'inspection'}")
        ax.set_ylim(0, 1)
        style.shares_up(ax)
    ax.set_xlim(edges[0], edges[-1])
    style.legend(ax)


def weights(ax: Axes, columns: Sequence[ColumnWeights]) -> None:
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


def levels(ax: Axes, column: ColumnWeights) -> None:
    x = [level["weight"] for level in column["levels"]]
    ax.barh(range(len(x)), x, 0.7, color=[ORANGE if weight > 0 else BLUE for weight in x])
    _weight_rows(ax, [level["level"] for level in column["levels"]])
    title = style.literal(column["column"], 36)
    ax.set_title(title, loc="left", fontsize=10.5, color=INK, parse_math=False, usetex=False)


def _weight_rows(ax: Axes, names: Sequence[object]) -> None:
    ax.axvline(0, color=PALE, linewidth=0.8, zorder=0)
    style.dress(ax, "Effect on the score", grid="")
    style.name_rows(ax, names)


def changed(ax: Axes, columns: Sequence[ColumnShare], whole: str) -> None:
    shares = [column["share"] for column in columns]
    ax.barh(range(len(shares)), shares, 0.66, color=ORANGE)
    for y, share in enumerate(shares):
        style.note(ax, percent(share), share, y)
    ax.margins(x=0.16)
    style.dress(ax, f"Changed, by share of {whole}", grid="x")
    style.name_rows(ax, [column["column"] for column in columns])
    ax.xaxis.set_major_formatter(style.PERCENT)


def locks(ax: Axes, columns: Sequence[Lock], whole: str) -> None:
    kinds = [kind for kind in _LOCKS if columns and columns[0][kind[0]]]
    for k, (key, label, colour) in enumerate(kinds):
        gains = [100 * own["stopped"]["gain"] for column in columns if (own := column[key])]
        y = np.arange(len(gains)) + 0.26 * (k - (len(kinds) - 1) / 2)
        ax.barh(y, gains, 0.24, color=colour, label=label)
        for place, gain in zip(y, gains, strict=True):
            style.note(ax, points(gain / 100), max(gain, 0), place)
    low, high = ax.get_xlim()
    ax.set_xlim(min(low, 0), max(1.15 * high, 1))
    style.dress(ax, f"More stopped, in points of {whole}", grid="x")
    style.name_rows(ax, [column["column"] for column in columns])
    if columns:
        style.legend(ax)


def segments(ax: Axes, parts: Sequence[SegmentShares], whole: str) -> None:
    """The segments that hold attacks, the least caught first."""
    after = ((segment_name(part), part["results"]["policy"]["after"]) for part in parts)
    found = [(name, own) for name, own in after if own["caught"] is not None]
    found.sort(key=lambda pair: pair[1]["caught"] or 0)
    y = range(len(found))
    caught, forfeited = ([own[key] or 0 for _, own in found] for key in ("caught", "forfeited"))
    ax.barh(y, caught, 0.66, color=GREEN, label="Caught")
    ax.barh(y, forfeited, 0.66, caught, color="#a9c6ea", label="Forfeited")
    style.dress(ax, f"Share of {whole}, in each segment", grid="x")
    style.name_rows(ax, [name for name, _ in found])
    ax.xaxis.set_major_formatter(style.PERCENT)
    ax.set_xlim(0, 1)
    style.legend(ax)
