"""The attacker of tree ensembles, against enumeration."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import feint
from feint.attacks import proofs
from feint.attacks.frontiers import Frontiers
from feint.attacks.trees import beam, bounding
from feint.attacks.trees.attacker import TreeAttacker
from feint.attacks.trees.warm_up import attack_a_stump
from feint.core.errors import InputError
from feint.game.moves import Moves
from feint.model_file.scores import read_score, score_state
from feint.scores.rule import Curve
from games import (
    change_costs,
    decay,
    enumerate_attacks,
    every_row,
    mixed_table,
    random_threat,
    slow_after,
)
from tree_models import MODELS, WITH_CATEGORIES, imported, lightgbm, own_score, split_points


def ceiling_of(frontiers, curve):
    """A proven bound on each row's best payoff."""
    missed, best = frontiers.verify(curve).missed, frontiers.respond(curve).best
    return missed + best.decay * (1 - curve(best.score))


def small_game(seed):
    """A model's score, rows, a threat, and a row for each way through the model's splits."""
    rng = np.random.default_rng(seed)
    name = list(MODELS)[seed % len(MODELS)]
    X, y = mixed_table(rng)
    X = X.astype({"kind": "category"})
    if name not in WITH_CATEGORIES:
        X["kind"] = X["kind"].cat.codes
    if name == "boosting":
        X = X.fillna(0)
    model = MODELS[name]().fit(X, y)
    extra = {}
    for j, points in split_points(model).items():
        cells = X.iloc[:, j]
        if not cells.dropna().isin([0, 1]).all():
            ends = np.unique(np.clip([-np.inf, *points, np.inf], cells.min(), cells.max()))
            extra[cells.name] = (ends[1:] + ends[:-1]) / 2
    space = every_row(X, extra)
    space = space.astype({"kind": X["kind"].dtype}) if name in WITH_CATEGORIES else space
    score = imported(model, X)
    assert score(score.schema.rows(space)) == pytest.approx(own_score(model, space), abs=1e-5)
    return score, X.drop_duplicates()[:25], random_threat(rng, X), space


def parity_game(seed):
    """No single change shows the way, so a narrow beam often misses it."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(2, size=(300, 9)), columns=list("abcdefghi"))
    y = (X["a"] ^ X["b"] ^ X["c"]) | (X["d"] & (X["e"] ^ X["f"])) ^ (rng.random(300) < 0.2)
    score = imported(lightgbm(n_estimators=20).fit(X, y * 1), X)
    threat = replace(random_threat(rng, X), max_changes=None, delta=0.2)
    return score, X[:40], threat if seed % 2 else feint.Threat(delta=0.2), every_row(X)


GAMES = [partial(small_game, n) for n in range(35)] + [partial(parity_game, n) for n in range(8)]


def random_curve(scores, seed):
    rng = np.random.default_rng(seed)
    thresholds = np.unique(np.quantile(scores, rng.random(4) ** 2, method="higher"))
    rises = rng.dirichlet(np.ones(len(thresholds) + 2))[:-1] * (
        rng.random(len(thresholds) + 1) < 0.8
    )
    return Curve.from_rises(thresholds, rises / (rises.sum() if seed % 2 and rises.any() else 1))


def setting(game, width=1):
    score, X, threat, space = game()
    moves = Moves.resolve(threat, score.schema)
    attacker = TreeAttacker(score, moves, width=width)
    return score, X, threat, space, moves, attacker


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES)
def test_the_exact_search_equals_enumeration(game):
    score, X, threat, space, _, attacker = setting(game)
    rows, scores = score.schema.rows(X), score(score.schema.rows(space))
    cost = change_costs(threat, X, space)
    for budget in 0, 1, 2, 3.3, 99:
        least = np.where(cost <= budget + 1e-9, scores, np.inf).min(axis=1)
        within, anything = np.full(len(X), budget, float), np.full(len(X), np.inf)
        proof = attacker.prove(rows, within, anything, 10**9)
        assert (proof.points.score[np.cumsum(proof.points.counts) - 1] == least).all()
        assert (proof.floor == least).all()
        assert (attacker.prove(rows, within, anything, 0).floor <= least).all()
    assert (attacker.lowest(rows) <= least).all()


@pytest.mark.parametrize("game", slow_after(3, GAMES))
def test_responses_are_proven_and_equal_enumeration(game):
    score, X, threat, space, moves, attacker = setting(game)
    rows = score.schema.rows(X)
    frontiers = Frontiers(rows, moves, [attacker])
    for seed in range(3):
        curve = random_curve(score(score.schema.rows(space)), seed)

        def inspect(table, curve=curve):
            return curve(score(score.schema.rows(table)))

        best, found = enumerate_attacks(inspect, threat, X, space), frontiers.evasions(curve)
        assert found.exact
        assert found.decay == pytest.approx(decay(threat, best.cost))
        assert found.least_probability == pytest.approx(best.least_caught)
        assert ceiling_of(frontiers, curve) == pytest.approx(best.payoff)
        sent = found.edits().of_table(X, score.schema)
        assert change_costs(threat, X, sent).diagonal() == pytest.approx(best.cost)
        assert inspect(sent) == pytest.approx(found.probability)
        assert found.decay * (1 - found.probability) == pytest.approx(best.payoff, abs=1e-6)


def hard_case():
    score, X, threat, space, moves, attacker = setting(partial(parity_game, 0))
    scores = score(score.schema.rows(space))
    curve = Curve(np.quantile(scores, [0.01]), np.array([0.0, 1.0]))
    best = enumerate_attacks(lambda _: curve(scores), threat, X, space).payoff
    return Frontiers(score.schema.rows(X), moves, [attacker]), curve, best


def test_proofs_correct_a_beam_that_missed():
    frontiers, curve, best = hard_case()
    assert (frontiers.respond(curve).best.decay < best - 0.01).any()
    verdict = frontiers.verify(curve)
    assert (verdict.exact, verdict.improved, verdict.missed.any()) == (True, True, False)
    assert frontiers.respond(curve).best.decay == pytest.approx(best)


def test_frontiers_serve_another_decay_and_stay_as_they_were():
    frontiers, curve, best = hard_case()
    frontiers.verify(curve)
    score, _, threat, *_ = setting(partial(parity_game, 0))
    steeper = frontiers.under(Moves.resolve(replace(threat, delta=0.4), score.schema))
    assert ceiling_of(steeper, curve) == pytest.approx(best**2)
    assert ceiling_of(frontiers, curve) == pytest.approx(best)


def test_a_search_that_runs_out_of_effort_gives_a_bound_and_says_so(monkeypatch):
    monkeypatch.setattr(proofs, "_STEPS_IN_ALL", 0)
    frontiers, curve, best = hard_case()
    assert not frontiers.evasions(curve).exact
    ceiling = ceiling_of(frontiers, curve)
    assert (ceiling >= best - 1e-12).all()
    assert (ceiling[best < np.exp(-0.3)] <= np.exp(-0.4)).all()  # single changes are ruled out


def test_edits_are_the_nearest_values_as_the_column_writes_them():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"amount": rng.uniform(0, 999, 300).round(2), "links": np.arange(300) % 9})
    model = MODELS["tree"]().fit(X, (X["amount"] > 480) & (X["links"] > 3))
    score, cut = imported(model, X), split_points(model)[0][0]
    attack = pd.DataFrame({"amount": [900.0], "links": [8]})
    for column, expected in ("amount", [np.floor(cut * 100) / 100, 8]), ("links", [900, 3]):
        moves = Moves.resolve(feint.Threat(mutable=[column]), score.schema)
        frontiers = Frontiers(score.schema.rows(attack), moves, [TreeAttacker(score, moves)])
        edits = frontiers.evasions(Curve(np.array([0.5]), np.array([0.0, 1.0]))).edits()
        assert edits.of_table(attack, score.schema).iloc[0].tolist() == expected


@pytest.mark.slow
def test_damaged_trees_are_refused_or_stay_within_their_arrays():
    score, X, *_ = small_game(5)
    rows, moves = score.schema.rows(X), Moves.resolve(feint.Threat(), score.schema)
    rng, outcomes = np.random.default_rng(0), set()
    parts = [part for part, value in score_state(score).items() if isinstance(value, np.ndarray)]
    for _ in range(400):
        state, part = score_state(score), rng.choice(parts)
        values = state[part] = state[part].copy()
        at = rng.integers(len(values))
        odd = [np.nan, np.inf, -np.inf] if values.dtype.kind == "f" else [2**31 - 1, -(2**31)]
        values[at] = rng.choice([*odd, -1, 0, values[at] + 1.0, values[at - 1], rng.choice(values)])
        try:
            damaged = read_score(state, score.schema)
            frontiers = Frontiers(rows, moves, [TreeAttacker(damaged, moves)])
        except ValueError as error:
            refused = "malformed" in str(error) or isinstance(error, InputError)
            outcomes.add("refused" if refused else error)
        else:
            frontiers.evasions(random_curve(damaged(rows), 1))
            outcomes.add("ran")
    assert outcomes == {"refused", "ran"}


def test_a_repeated_word_can_be_dropped_but_not_thinned_out():
    counts = np.arange(90)[:, None] % 3
    score = imported(MODELS["tree"]().fit(counts, counts[:, 0] != 1), counts.clip(0, 1))
    moves = Moves.resolve(feint.Threat(), score.schema)
    frontiers = Frontiers(score.schema.rows([[0], [2]]), moves, [TreeAttacker(score, moves)])
    found = frontiers.evasions(Curve(np.array([0.5]), np.array([0.0, 0.9])))
    assert (found.exact, found.probability.tolist()) == (True, [0, 0.9])


def test_the_warm_up_compiles_the_very_searches_that_a_model_needs():
    frontiers, curve, _ = hard_case()
    assert frontiers.verify(curve).improved
    searches = [own.compiled() for own in (beam.search, bounding._search)]
    before = [own.signatures for own in searches]
    attack_a_stump()
    assert [own.signatures for own in searches] == before
