"""Wording that the terminal and the page share."""

import math

import numpy as np

from feint.core.errors import listed
from feint.core.types import Bools
from feint.data.schema import Schema
from feint.game.deletion import DeletionThreat
from feint.game.moves import Moves

METHODS = {
    "policy": "feint's policy",
    "hardened": "feint's hardened model",
    "svm": "Linear SVM",
    "larger_class": "Always the larger class",
    "against": "The other model",
    "top_scores": "Top scores",
    "constant_rate": "Constant rate above a cut",
    "at_random": "At random",
}


def percent(share: float) -> str:
    if math.isnan(share):
        return "-"
    return f"{share:.2%}" if 5e-5 < share < 0.00995 else f"{abs(share):.1%}"


def setting(share: float) -> str:
    return f"{100 * share:.3g}%"


def mutable_columns(moves: Moves, schema: Schema) -> list[str | int]:
    return [schema.name(j) for j in np.flatnonzero(_by_input(moves.mutable, schema))]


def _by_input(mask: Bools, schema: Schema) -> Bools:
    """For each of the user's own columns. A text counts if any of its words does."""
    own = mask[: schema.input_width].copy()
    for text in schema.texts:
        own[text.column] = mask[text.span.start : text.span.stop].any()
    return own


def threat(moves: Moves, schema: Schema) -> str:
    rules, mutable, width = moves.threat, _by_input(moves.mutable, schema), schema.input_width

    def names(mask: Bools) -> str:
        return listed(map(schema.name, np.flatnonzero(mask)), 4)

    if not mutable.any():
        return "The attacker may change no column."
    if mutable.all():
        columns = f"all {width:,} columns" if width > 1 else names(mutable)
    elif 2 * mutable.sum() > width:
        columns = f"every column but {names(~mutable)}"
    else:
        columns = f"only {names(mutable)}"
    unusual = _by_input(moves.mutable & (moves.cost != 1), schema)
    change = "each change" if rules.decay == "exponential" else "the first change"
    sentences = [
        f"The attacker may change {columns}.",
        f"At delta = {rules.delta:g}, {change}{' of cost 1' if unusual.any() else ''} costs the "
        f"attacker {1 - moves.decay(np.ones(1))[0]:.0%} of the payoff.",
    ]
    if any(mutable[text.column] for text in schema.texts):
        sentences.insert(1, "In a text, each word added or dropped is one change.")
    if unusual.any():
        sentences.append(f"Other costs apply to {names(unusual)}.")
    if (one_way := _by_input(moves.mutable & (moves.direction != 0), schema)).any():
        sentences.append(f"It can move {names(one_way)} one way only.")
    if rules.max_changes is not None:
        sentences.append(f"An attack changes at most {rules.max_changes} of the columns.")
    if rules.adaptive_share < 1:
        sentences.append(f"{setting(rules.adaptive_share)} of attackers adapt.")
    return " ".join(sentences)


def deleter(threat: DeletionThreat) -> str:
    if threat.unit == 1:
        amount = f"any {threat.spendable:g} of the {threat.total:,.0f} features"
    else:
        amount = f"features worth {threat.deletions:g} of the {threat.total:,g} in all"
    whose = "every row" if threat.attacked == "both" else "each malicious row"
    if threat.noise:
        return (
            f"In {whose}, the attacker may put {amount} anywhere within ±{threat.noise:g}, scaled."
        )
    return f"From {whose}, the attacker may delete {amount}."
