"""The figures of a curve under attack."""

import math
from dataclasses import dataclass

from feint.attacks.evasions import Evasions
from feint.core.types import Floats
from feint.game.weights import LossWeights


@dataclass(frozen=True)
class Evaluation:
    """A policy's expected results once attackers have adapted to it.

    Attributes
    ----------
    caught
        The share of the attacks' value that is inspected.
    forfeited
        The share that attackers give up in order to evade. It rests wholly on the assumed δ.
    stopped
        The sum of the two.
    utility
        `1 − loss / (ΣG over benign rows + ΣV over malicious rows)`.
    caught_worst
        `caught`, if indifferent attackers choose the least inspected evasion, not the cheapest.
    precision
        The share of inspections that find an attack. NaN if nothing is inspected.
    inspected, inspected_after
        The share of all rows that is inspected, before and after evasion.
    exact
        Whether every attack is a proven best response.
    """

    caught: float
    forfeited: float
    stopped: float
    utility: float
    caught_worst: float
    precision: float
    inspected: float
    inspected_after: float
    exact: bool


def assess(
    before: Floats,
    evasions: Evasions | None,
    weights: LossWeights,
    adaptive_share: float,
    on_traffic: Floats | None = None,
) -> Evaluation:
    """`before` is q for all rows, and `evasions` are the attacking ones', if any adapt."""
    value, attacks = weights.value[weights.attacking], weights.attacks[weights.attacking]
    sent = worst = before[weights.attacking]
    forfeited = 0.0
    if evasions is not None:
        evaded = evasions.probability
        forfeited = adaptive_share * float(value @ ((1 - evasions.decay) * (1 - evaded)))
        sent = sent + adaptive_share * (evaded - sent)
        worst = worst + adaptive_share * (evasions.least_probability - worst)

    caught, found = float(value @ sent), float(attacks @ sent)
    inspected = float(weights.traffic @ before)
    inspected_after = found + float(weights.benign @ before)
    precision = found / inspected_after if inspected_after else math.nan
    if on_traffic is not None:
        # Traffic has no labels, so evasion is taken to thin it as it thins the labelled rows.
        thinning = inspected_after / inspected if inspected else 1.0
        inspected = float(on_traffic.mean())
        inspected_after = inspected * thinning
    return Evaluation(
        caught=caught,
        forfeited=forfeited,
        stopped=caught + forfeited,
        utility=1 - weights.normalize(1 - caught - forfeited + float(weights.alarms @ before)),
        caught_worst=float(value @ worst),
        precision=precision,
        inspected=inspected,
        inspected_after=inspected_after,
        exact=evasions is None or evasions.exact,
    )
