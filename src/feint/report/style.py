"""What all plots share. Nothing here changes Matplotlib's global settings."""

import re
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

INK, MUTED, GRID = "#1c2530", "#66717e", "#e4e8ec"
BLUE, GREEN, ORANGE, PALE = "#2563b0", "#0b7a5e", "#c8571b", "#9fb0c2"
SMALL = 8.5

PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.3g}%")


def dress(ax: Axes, x: str = "", y: str = "", grid: str = "y") -> None:
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(PALE)
    ax.tick_params(which="both", length=0, labelsize=9, labelcolor=INK, pad=4)
    ax.set_axisbelow(True)
    if grid:
        (ax.yaxis if grid == "y" else ax.xaxis).grid(color=GRID, linewidth=0.8)
    ax.set_xlabel(x, color=MUTED, fontsize=9.5)
    ax.set_ylabel(y, color=MUTED, fontsize=9.5)


def shares_up(ax: Axes) -> None:
    ax.yaxis.set_major_formatter(PERCENT)
    top = min(max(ax.get_ylim()[1], 0.01), 1.0)
    ax.set_ylim(-0.015 * top, 1.02 * top)


def legend(ax: Axes) -> None:
    """Above the plot, where it hides nothing."""
    ax.legend(
        handles=ax.get_legend_handles_labels()[0],
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=2,
        frameon=False,
        fontsize=9,
        labelcolor=INK,
        borderpad=0,
        borderaxespad=0.2,
        columnspacing=1.4,
        handlelength=1.8,
    )


def mark(ax: Axes, x: float) -> None:
    """Where the audited model stands."""
    ax.axvline(x, color=INK, linewidth=0.8, linestyle=(0, (1, 2)), zorder=1)


def literal(text: object, most: int = 24) -> str:
    """A user's text on one short line, with nothing that SVG cannot hold."""
    plain = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(text))
    half = most // 2
    return plain if len(plain) <= most else f"{plain[: half - 1]}…{plain[-half:]}"


def name_rows(ax: Axes, names: Sequence[object], most: int = 24) -> None:
    """One row for each of a user's names, from the top. A $ in one starts no formula."""
    labels = [literal(name, most) for name in names]
    ax.set_yticks(range(len(names)), labels, parse_math=False, usetex=False)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)


def note(ax: Axes, text: str, x: float, y: float, side: int = 1) -> None:
    """A few words to the right of a point, or to its left."""
    ax.annotate(
        literal(text, 16),
        (x, y),
        (6 * side, 0),
        textcoords="offset points",
        ha="left" if side > 0 else "right",
        va="center",
        fontsize=SMALL,
        color=MUTED,
        parse_math=False,
        usetex=False,
    )
