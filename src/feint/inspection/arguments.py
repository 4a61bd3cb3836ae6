"""Checks on the values and the traffic that come with a policy's rows."""

from typing import Any, NamedTuple

from feint.core.errors import InputError
from feint.core.types import Floats, Rows
from feint.data.schema import Schema
from feint.data.targets import as_weights, per_row
from feint.game.weights import LossWeights
from feint.inspection.settings import PolicySettings


class RowValues(NamedTuple):
    """What a user may give for each row. None stands for the default."""

    sample_weight: Any = None
    attack_value: Any = None
    false_alarm_cost: Any = None


def as_traffic(traffic: Any, schema: Schema) -> Rows | None:
    if traffic is None:
        return None
    try:
        rows = schema.rows(traffic)
    except InputError as error:
        raise InputError(f"In traffic: {error}") from None
    if not rows.shape[0]:
        raise InputError("traffic has no rows.")
    return rows


def loss_weights(settings: PolicySettings, malicious: Floats, values: RowValues) -> LossWeights:
    count = len(malicious)

    def value(name: str) -> Floats:
        given = getattr(values, name)
        return per_row(name, getattr(settings, name) if given is None else given, count)

    weights = LossWeights(
        malicious,
        as_weights(values.sample_weight, count),
        value("attack_value"),
        value("false_alarm_cost"),
        settings.base_rate,
    )
    if not weights.attacking.any():
        raise InputError("No row is malicious, so there is no attack to measure.")
    if not weights.total_value > 0:
        raise InputError("Every malicious row has an attack value of 0, so nothing is at stake.")
    if weights.base_rate is not None and weights.sample_rate == 1:
        raise InputError("Every row is malicious, and a base rate needs benign rows as well.")
    return weights
