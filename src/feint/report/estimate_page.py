"""An estimate as one page of HTML, with no script and nothing to fetch."""

from collections.abc import Sequence
from datetime import date

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from feint.core.types import Floats
from feint.report import estimate_wording, style
from feint.report.estimate_wording import Part
from feint.report.page import filled
from feint.report.style import BLUE, GRID, INK, MUTED, ORANGE, PALE

_MOST_REPORTS = 0.95  # a period with fewer of its reports in is shaded
_HIGHEST = 3.0  # the plot ends at this multiple of the largest estimate, whatever the limits
_COUNT = FuncFormatter(lambda value, _: f"{value:,.10g}")


def estimate_page(document: Part, log: str) -> str:
    plots = {"periods": _periods, "actions": _actions, "bands": _bands}
    return filled("estimate.html", f=document, log=log, words=estimate_wording, plots=plots)


def _periods(ax: Axes, f: Part, money: bool) -> None:
    """Periods stand side by side, so one event with a wrong date leaves the others legible."""
    periods = f["periods"]
    parts = [one["money"] if money else one for one in periods]
    x, (estimate, low, high) = np.arange(len(parts)), _ends([one["missed"] for one in parts])
    for place, one in enumerate(periods):
        if one["reports_arrived"] is not None and one["reports_arrived"] < _MOST_REPORTS:
            ax.axvspan(place - 0.5, place + 0.5, color=GRID, alpha=0.6, linewidth=0, zorder=0)
    if f["outcomes"]:
        ax.bar(x, [one["reported"] for one in parts], 0.7, color=PALE, label="Reported")
    crowded = len(x) > 40
    ax.vlines(x, low, high, color=BLUE, alpha=0.45, linewidth=0.7 if crowded else 1.6)
    ax.plot(x, estimate, "o", color=BLUE, markersize=2 if crowded else 4, label="Estimate")
    top = _HIGHEST * np.nanmax(estimate, initial=0)
    tests = [one for one in f["excess"] if one["period"] != "all"]
    if tests and not money and f["weight"] is None:
        each = [[one for one in tests if one["period"] == own["start"]] for own in periods]
        predicted = np.array([sum(one["predicted"] for one in own) or np.nan for own in each])
        edges = np.arange(len(x) + 1) - 0.5
        ax.stairs(predicted, edges, baseline=None, color=INK, linewidth=1, label="The fit predicts")
        if (alarms := np.array([any(one["alarm"] for one in own) for own in each])).any():
            ax.plot(x[alarms], estimate[alarms], "D", color=ORANGE, markersize=5, label="Alarm")
        top = max(top, _HIGHEST * np.nanmax(predicted, initial=0))
    what = "money" if money else estimate_wording.unit(f)
    style.dress(ax, f"{'Day' if f['by'] == 'day' else 'Week of'} (UTC)")
    ax.set_ylabel(style.literal(f"Missed, in {what}", 36), parse_math=False)
    shown = x[:: -(-len(x) // 6)]
    days = [date.fromisoformat(periods[place]["start"]) for place in shown]
    years = len({one["start"][:4] for one in periods}) > 1
    ax.set_xticks(shown, [f"{day.day} {day:%b}" + f"\n{day.year}" * years for day in days])
    ax.set_xlim(-0.6, len(x) - 0.4)
    ax.set_ylim(0, min(ax.get_ylim()[1], top or np.inf))
    ax.yaxis.set_major_formatter(_COUNT)
    style.legend(ax)


def _actions(ax: Axes, f: Part, money: bool) -> None:
    parts = [one["money"] if money else one for one in f["actions"]]
    for key, colour, shift in ("missed", ORANGE, -0.19), ("caught", BLUE, 0.19):
        y, (estimate, low, high) = np.arange(len(parts)) + shift, _ends([p[key] for p in parts])
        ax.barh(y, estimate, 0.36, color=colour, label=key.title())
        ax.hlines(y, low, high, color=INK, linewidth=0.9)
    style.dress(ax, grid="x")
    what = "money" if money else estimate_wording.unit(f)
    ax.set_xlabel(style.literal(f"Attacks, in {what}", 48), color=MUTED, parse_math=False)
    style.name_rows(ax, [one["action"] for one in f["actions"]])
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.xaxis.set_major_formatter(_COUNT)
    style.legend(ax)


def _bands(ax: Axes, bands: Sequence[Part]) -> None:
    edges = np.cumsum([0, *(one["traffic"] for one in bands)])
    missed, predicted = ([one[key] for one in bands] for key in ("missed", "predicted"))
    ax.bar(
        edges[:-1],
        missed,
        np.diff(edges),
        align="edge",
        color=ORANGE,
        edgecolor="white",
        label="Missed",
    )
    ax.stairs(predicted, edges, baseline=None, color=INK, linewidth=1.2, label="The fit predicts")
    style.dress(ax, "Score, as a percentile of the fit's traffic", "Attacks, in events")
    ax.xaxis.set_major_formatter(style.PERCENT)
    ax.yaxis.set_major_formatter(_COUNT)
    ax.set_ylim(bottom=0)
    style.legend(ax)


def _ends(figures: Sequence[Part]) -> Floats:
    """The estimates, lower limits and upper limits, with NaN where nothing is known."""
    return np.array([[one[end] for one in figures] for end in ("estimate", "low", "high")], float)
