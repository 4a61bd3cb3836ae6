"""Whether live traffic still scores as the fit's did. Successful evasion looks like a quiet day."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from feint.core.errors import warn
from feint.core.types import Floats
from feint.runtime.log_reader import DAY, LogReader, Span, Window
from feint.scores.histogram import ScoreHistogram

# An alarm needs a change that is both large and past what chance gives once in 1,000 times.
_LARGE_SHIFT, _LARGE_RATIO = 0.05, 1.2
_KOLMOGOROV, _NORMAL = 1.95, 3.29


@dataclass(frozen=True)
class Drift:
    events: int
    shift: float  # the largest gap between the shares above one score, live less fitted
    inspected: float  # the policy's mean probability, before any capacity lowered it
    fit_inspected: float
    scores_alarm: bool
    rate_alarm: bool

    @property
    def alarm(self) -> bool:
        return self.scores_alarm or self.rate_alarm


class LiveScores:
    """Live events, counted in the bands of a fit's histogram."""

    def __init__(self, histogram: ScoreHistogram) -> None:
        self.histogram, self.counts, self.asked = histogram, np.zeros(len(histogram.shares)), 0.0

    @property
    def events(self) -> int:
        return int(self.counts.sum())

    def add(self, scores: Floats, probability: Floats) -> None:
        bins = np.searchsorted(self.histogram.edges, scores, "right")
        self.counts += np.bincount(bins, minlength=len(self.counts))
        self.asked += float(probability.sum())


def drift(scores: LiveScores, squares: float) -> Drift:
    """`squares` is the sum of the units' squared sizes.

    Events of one unit count as one observation, since they tend to score alike.
    """
    histogram, independent = scores.histogram, scores.events**2 / squares
    noise = np.sqrt(1 / histogram.rows + 1 / independent)

    gaps = np.cumsum(histogram.shares - scores.counts / scores.events)
    shift = float(gaps[np.abs(gaps).argmax()])

    live, fitted = scores.asked / scores.events, histogram.inspected
    pooled = np.average([live, fitted], weights=[independent, histogram.rows])
    spread = np.sqrt(max(pooled * (1 - pooled), 0))  # the most that probabilities can vary
    large = max(live, fitted) > _LARGE_RATIO * min(live, fitted)
    return Drift(
        events=scores.events,
        shift=shift,
        inspected=live,
        fit_inspected=fitted,
        scores_alarm=bool(abs(shift) > max(_LARGE_SHIFT, _KOLMOGOROV * noise)),
        rate_alarm=bool(large and abs(live - fitted) > _NORMAL * spread * noise),
    )


@dataclass(frozen=True)
class Watched:
    model: str
    period: str  # "all", or the "last day" of the log
    drift: Drift


class DriftWatch:
    """Each model against its own fit. A long log would drown a new change, hence the last day."""

    def __init__(self, reader: LogReader, span: Span) -> None:
        self._reader, self._span, self.rationed = reader, span, 0
        self._scores: dict[str, tuple[LiveScores, LiveScores] | None] = {}

    def add(self, rows: pl.DataFrame) -> None:
        self.rationed += int((rows["probability"] < rows["policy_probability"]).sum())
        for (place,), own in rows.group_by("model", maintain_order=True):
            name, model = list(self._reader.models.items())[place]
            fresh = model.histogram and (LiveScores(model.histogram), LiveScores(model.histogram))
            if scores := self._scores.setdefault(name, fresh or None):
                lately = own.filter(pl.col("time") > self._span.last - DAY)
                for live, part in zip(scores, (own, lately), strict=True):
                    live.add(part["score"].to_numpy(), part["policy_probability"].to_numpy())

    def results(self, window: Window) -> tuple[int, list[Watched]]:
        """With the number of units."""
        units, squares, found = self._span.events, dict[str, tuple[int, int]](), []
        if self._span.with_unit:
            units, squares = self._reader.unit_sizes(window, self._span.last - DAY)
        for name, scores in self._scores.items():
            if scores is None:
                warn(
                    f"Model {name[:12]} keeps no record of its fit's scores, so drift cannot be "
                    "seen."
                )
                continue
            whole, lately = scores
            sizes = squares.get(name, (whole.events, lately.events))
            found.append(Watched(name, "all", drift(whole, sizes[0])))
            if 0 < lately.events < whole.events:
                found.append(Watched(name, "last day", drift(lately, sizes[1])))
        return units, found
