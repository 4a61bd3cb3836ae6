"""A threat in plain sentences."""

from collections.abc import Iterable, Sequence

import numpy as np

from feint.core.errors import listed
from feint.core.types import Bools
from feint.data.schema import Schema
from feint.evaluation.figures import PolicyFigures
from feint.game.game import Game
from feint.game.moves import Moves
from feint.report.wording import setting


def mutable_columns(moves: Moves, schema: Schema) -> list[str | int]:
    return [schema.name(j) for j in np.flatnonzero(_by_input(~moves.locked, schema))]


def threat_in_words(moves: Moves, schema: Schema) -> str:
    rules, mutable = moves.threat, _by_input(moves.mutable, schema)
    if moves.locked.all():
        return "The attacker may change no column."
    sentences = [*_of_amount(moves, schema), *_of_columns(moves, schema)]
    if any(mutable[text.column] for text in schema.texts):
        sentences.append(_of_words(rules.padding_cost))
    unusual = _by_input(moves.alone & ((moves.cost != 1) | (moves.per_unit > 0)), schema)
    if mutable.any() or rules.max_split > 1:
        change = "each change" if rules.decay == "exponential" else "the first change"
        priced = unusual.any() or rules.moves or rules.max_split > 1
        sentences.append(
            f"At delta = {rules.delta:g}, {change}{' of cost 1' if priced else ''} costs the "
            f"attacker {1 - moves.decay(np.ones(1))[0]:.0%} of the payoff."
        )
    if unusual.any():
        sentences.append(f"Other costs apply to {_names(unusual, schema)}.")
    if named := [move.name for move in moves.joint if not move.one_hot]:
        sentences.append(f"Several columns change at once in {_kind('move', named)}.")
    if groups := [move.name for move in moves.joint if move.one_hot]:
        sentences.append(f"It picks one category in {_kind('one-hot group', groups)}.")
    if (one_way := _by_input(moves.mutable & (moves.direction != 0), schema)).any():
        sentences.append(f"It can move {_names(one_way, schema)} one way only.")
    if rules.max_changes is not None:
        sentences.append(f"An attack changes at most {rules.max_changes} of the columns.")
    if rules.adaptive_share < 1:
        sentences.append(f"{setting(rules.adaptive_share)} of attackers adapt.")
    return " ".join(sentences)


def described(figures: PolicyFigures, games: Sequence[Game]) -> PolicyFigures:
    """With each threat in words, and the first one's table at the top."""
    for audited, game in zip(figures["threats"], games, strict=True):
        audited["description"] = threat_in_words(game.moves, game.schema)
        audited["mutable_columns"] = mutable_columns(game.moves, game.schema)
    first = figures["threats"][0]
    return {
        "threat": first["threat"],
        "mutable_columns": first["mutable_columns"],
        "results": first["results"],
        "losses": first["losses"],
        "models": first["models"],
        "money": first["money"],
        **figures,
    }


def _of_amount(moves: Moves, schema: Schema) -> Iterable[str]:
    if moves.amount is None:
        return []
    rules, split = moves.threat, ""
    if rules.max_split > 1:
        split = (
            f", and split it into up to {rules.max_split} payments at a cost of "
            f"{rules.split_cost:g} for each further one"
        )
    return [f"The attacker may lower {schema.name(moves.amount)!r}{split}."]


def _of_columns(moves: Moves, schema: Schema) -> Iterable[str]:
    mutable, locked = _by_input(moves.mutable, schema), ~_by_input(~moves.locked, schema)
    subject = "The attacker may" if moves.amount is None else "It may also"
    if not mutable.any():
        return []
    if not locked.any() and moves.amount is not None:
        return [f"{subject} change every other column."]
    if not locked.any():
        every = f"all {len(mutable):,} columns" if len(mutable) > 1 else _names(mutable, schema)
        return [f"{subject} change {every}."]
    if mutable.sum() > locked.sum():
        return [f"{subject} change every column but {_names(locked, schema)}."]
    return [f"{subject} change {'only ' * (moves.amount is None)}{_names(mutable, schema)}."]


def _of_words(padding_cost: float) -> str:
    if padding_cost == 1:
        return "In a text, each word added or dropped is one change."
    adding = f"costs {padding_cost:g} times as much" if padding_cost else "is free"
    return f"In a text, each word dropped is one change, and adding one {adding}."


def _kind(noun: str, names: Sequence[str]) -> str:
    return f"the {noun}{'s' * (len(names) > 1)} {listed(names, 4)}"


def _names(mask: Bools, schema: Schema) -> str:
    return listed(map(schema.name, np.flatnonzero(mask)), 4)


def _by_input(mask: Bools, schema: Schema) -> Bools:
    """For each of the user's own columns. A text counts if any of its words does."""
    own = mask[: schema.input_width].copy()
    for text in schema.texts:
        own[text.column] = mask[text.span.start : text.span.stop].any()
    return own
