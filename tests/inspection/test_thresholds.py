"""The ladder of thresholds, when it spares its attacker most searches."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator

import feint
from amount_games import payment_table
from feint.attacks.frontiers import Frontiers
from feint.attacks.measure import AttackedScores, measure
from feint.inspection.preparation import prepare
from feint.inspection.settings import PolicySettings, RowValues
from feint.inspection.thresholds import threshold_ladder
from feint.scores.rule import StepRule
from games import slow_after

ACTIONS = (
    feint.Action("block", false_alarm_cost=300.0),
    feint.Action("review", budget=0.1),
    feint.Action("challenge", budget=0.2, stops=0.6, false_alarm_cost=5.0),
)


@pytest.mark.parametrize("seed", slow_after(0, range(3)))
def test_it_is_as_good_as_if_every_ladder_were_attacked_in_full(seed, monkeypatch):
    X, y = payment_table(np.random.default_rng(seed), 300)
    model = FrozenEstimator(HistGradientBoostingClassifier(max_iter=15).fit(X, y))
    threat = feint.Threat(delta=0.5, amount="amount", max_split=3, split_cost=0.3)
    settings = PolicySettings(budget=1.0, actions=ACTIONS, threat=threat)
    prepared = prepare(settings, model, X, y, RowValues(), None)
    game, score = prepared.game, prepared.model.candidate(prepared.game).score
    respond, settled = Frontiers.respond, []

    def loss(least_searches):
        def responding(frontiers, curve, searches):
            responses = respond(frontiers, curve, max(searches, least_searches))
            settled.append(responses.settled)
            return responses

        with monkeypatch.context() as patch:
            patch.setattr(Frontiers, "respond", responding)
            ladder = threshold_ladder(game, AttackedScores.of(score, game))
        return measure(StepRule(score, ladder), game).loss()

    in_full = loss(np.inf)
    assert all(settled)
    assert loss(0) == pytest.approx(in_full, abs=1e-9)
    assert not all(settled)
