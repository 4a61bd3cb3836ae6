"""feint's own trees: their conversion, their sums, their blanks and their stored form."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from boosted_games import LOCKED, SMALL, game_of, orders, small_trees
from feint.data.levels import quantile_levels
from feint.inspection.boosting import trees
from feint.inspection.boosting.cross_fitting import Boosting
from feint.model_file.scores import read_score, score_state
from feint.scores.additive import AdditiveScore
from feint.scores.gated import GatedScore
from feint.scores.tree_sums import as_trees, weighted_sum
from games import every_row, mixed_table, payments


def mixed_game(seed=0):
    X, y = mixed_table(np.random.default_rng(seed), 300)
    return X, game_of(X, y, columns={"count": "category"})


@pytest.mark.parametrize("seed", range(3))
def test_the_stored_trees_score_as_scikit_learn_does(seed, monkeypatch):
    seen, fit = [], HistGradientBoostingClassifier.fit

    def spy(model, X, *others):
        seen.append(fit(model, X, *others).decision_function(X))

    monkeypatch.setattr(HistGradientBoostingClassifier, "fit", spy)
    table = payments(300, seed)
    numeric = game_of(table.drop("ref", "fraud"), table["fraud"] == "yes")
    for game in mixed_game(seed)[1], numeric:
        score = trees.boost(Boosting(game).fit().table(), np.ones(300, bool), SMALL, 0)
        by_class = np.argsort(game.weights.malicious, kind="stable")
        assert score(game.rows)[by_class] == pytest.approx(seen[-1])
        assert len(set(seen[-1])) > 8


def test_a_sum_of_trees_and_of_an_additive_score_is_their_sum():
    X, game = mixed_game()
    levels = quantile_levels(game.schema, game.rows, game.counts)
    additive = AdditiveScore(levels, np.random.default_rng(0).normal(size=levels.count), 0.3)
    first, second = small_trees(game).plain, small_trees(game, ["size", "kind"]).plain
    unseen = {"kind": ["new", None], "count": [0, 3, 9, np.nan], "size": [-9, 0.7, 99, np.nan]}
    rows = game.schema.rows(every_row(X, unseen))
    assert as_trees(additive)(rows) == pytest.approx(additive(rows))
    total = weighted_sum([first, as_trees(additive), second], [0.5, 2.0, -1.0])
    expected = 0.5 * first(rows) + 2 * additive(rows) - second(rows)
    assert read_score(score_state(total), game.schema)(rows) == pytest.approx(expected)


@pytest.mark.parametrize("names", [["rush"], ["region"], ["history", "gift"]])
def test_blanks_score_as_the_highest_way_to_fill_them(names, monkeypatch):
    X, y = orders(600)
    game = game_of(X, y)
    score, space = small_trees(game), every_row(X)
    others = [space[name] for name in X if name not in names]
    filled = space.assign(score=score(game.schema.rows(space)))["score"]
    highest = filled.groupby(others).transform("max").to_numpy()
    blanked = game.schema.rows(space.assign(**dict.fromkeys(names)))
    assert score(blanked) == pytest.approx(highest)
    assert (score.plain(blanked) <= highest + 1e-12).all()
    monkeypatch.setattr("feint.scores.boosted._MOST_FILLINGS", 1)
    assert (score(blanked) >= highest - 1e-12).all()


def test_a_monotone_score_only_rises():
    X, y = orders(600)
    game, space = game_of(X, y), every_row(X)
    score = Boosting(game, 2).fit(monotone=np.array([-1, 0, 1, 0, 0]), tuning=SMALL).final
    before = score(game.schema.rows(space))
    assert (score(game.schema.rows(space.assign(rush=1))) >= before).all()
    assert (score(game.schema.rows(space.assign(history=0))) > before).any()


def test_the_gate_puts_its_rows_above_all_others_in_the_order_of_the_locked_score():
    game = game_of(*orders(600))
    locked, inner = small_trees(game, LOCKED), small_trees(game)
    stored = score_state(GatedScore(locked, inner, 0.0, -1.5, -1.0))
    scores, inside = read_score(stored, game.schema)(game.rows), locked(game.rows) >= -1.5
    assert scores[inside] == pytest.approx(locked(game.rows)[inside] + 1.5)
    assert scores[~inside] == pytest.approx(np.minimum(inner(game.rows), -1.0)[~inside])
    assert 0 < inside.mean() < 1


@pytest.mark.parametrize(
    "damage",
    [
        {"lean": -1.0},
        {"lean": float("nan")},
        {"gate": {"cut": float("nan"), "ceiling": 0.0}},
        {"gate": {"cut": 0.0, "ceiling": 1e300}},
        {"locked": {"kind": "additive"}},
        {"inner": {"kind": "gated"}},
    ],
)
def test_a_damaged_gate_is_refused(damage):
    game = game_of(*orders(200))
    state = score_state(GatedScore(*[small_trees(game)] * 2, 0.0, 0.0, 0.0))
    with pytest.raises(ValueError, match=next(iter(damage))):
        read_score(state | damage, game.schema)
