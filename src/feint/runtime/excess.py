"""Whether more gets through than the fit's held-out rows predict.

Attacks that score like honest events move no score, so drift cannot show them. The prediction and
the live count are both weighted counts, and are compared as two gamma variables.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from feint.core.types import Floats
from feint.runtime.detection import Detection, EventBlock
from feint.runtime.estimate import missed_weights
from feint.runtime.intervals import squared_by_unit
from feint.runtime.tally import EventCounts, EventTally
from feint.scores.histogram import HeldOutMisses, ScoreHistogram

# An alarm needs an excess that is large, and that chance seldom gives. The models share the first
# of these chances, and all of their periods share the second.
_LARGE_RATIO, _OF_THE_WHOLE, _OF_THE_PERIODS = 1.25, 0.005, 0.01


@dataclass(frozen=True)
class Excess:
    model: int
    period: int | None  # None is all of them
    missed: Floats  # in each of the histogram's bands
    predicted: Floats
    chance: float  # of so many misses, if the prediction holds
    alarm: bool


def excesses(
    detection: Detection,
    labelled: EventBlock,
    tally: EventTally,
    histograms: dict[int, ScoreHistogram],
) -> list[Excess]:
    """For each model that has held-out figures: all of its events, and then each period."""
    held = {model: one.held_out for model, one in histograms.items() if one.held_out}
    cells = [cell for cell in tally.cells if cell[0] in held]
    models, found = sorted({model for model, _ in cells}), []
    for model in models:
        own = labelled.take(labelled.attack & (labelled.model == model))
        periods = [period for owner, period in cells if owner == model]
        for period in None, *periods:
            attacks = own if period is None else own.take(own.period == period)
            counts = tally.counts(model, period)
            chance, weights = min(
                _tests(detection, attacks, counts, held[model]), key=lambda test: test[0]
            )
            bands = np.searchsorted(histograms[model].edges, attacks.score, "right")
            predicted = counts.events * np.array(held[model].missed)
            missed = np.bincount(bands, weights, len(predicted)).astype(float)
            level = _OF_THE_WHOLE / len(models) if period is None else _OF_THE_PERIODS / len(cells)
            alarm = bool(chance < level and missed.sum() > _LARGE_RATIO * predicted.sum())
            found.append(Excess(model, period, missed, predicted, chance, alarm))
    return found


def _tests(
    detection: Detection, attacks: EventBlock, counts: EventCounts, held: HeldOutMisses
) -> list[tuple[float, Floats]]:
    """The chance of the estimate, and of the count of reports, each with the attacks' weights.

    One attack of large weight leaves an estimate in doubt, while the plain count is still sharp.
    """
    rate, delays, detected = detection.rate, detection.delays, detection.detected(attacks)
    estimated = np.zeros(len(detected))
    # The highest likely report rate gives the fewest misses.
    estimated[detected] = missed_weights(detection, attacks.take(detected), rate.high)
    weightings = [estimated]
    if delays and counts.reports_at_most:
        reported = attacks.got_through & (delays.at_most(attacks.age) > 0)
        weightings.append(reported * counts.events / (rate.high * counts.reports_at_most))
    return [(_chance(detection, attacks, one, counts.events, held), one) for one in weightings]


def _chance(
    detection: Detection, attacks: EventBlock, weights: Floats, events: float, held: HeldOutMisses
) -> float:
    if not (missed := float(weights.sum())):
        return 1.0
    variance = squared_by_unit(weights, attacks.unit)
    # Half an attack more allows for held-out rows with few misses or none. Attacks are taken to
    # have come in bursts there as they do here.
    share, bursts = sum(held.missed) + held.weight / 2, variance / float(weights @ weights)
    doubt = bursts * (held.variance + held.weight**2 / 2) / share**2  # the relative variance
    if detection.delays:
        doubt += detection.delays.variance(attacks.age, weights / missed)
    live, predicted = variance / missed, events * share * doubt  # the two gammas' scales
    return float(betainc(missed / live, 1 / doubt, predicted / (live + predicted)))
