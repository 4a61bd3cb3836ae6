import numpy as np
import pytest

import feint
from feint.attacks.parity import approximate, branch
from games import decay, flags
from parity_games import flag_rule, game_of, parity_rows_of

COSTS = np.array([0, 0.25, 1, 7.5, np.inf])


@pytest.mark.parametrize("kind", ["exponential", "polynomial"])
def test_the_decay_its_inverse_and_the_kernels_copies_agree(kind):
    threat = feint.Threat(delta=0.3, decay=kind)
    game, expected = game_of(*flags(40, 2), threat), decay(threat, COSTS)
    assert game.moves.decay(COSTS) == pytest.approx(expected, rel=1e-14)
    assert game.moves.decay.cost_keeping(expected) == pytest.approx(COSTS, rel=1e-14)
    problem = parity_rows_of(flag_rule(game, [[0]], [True], [0, 1]), game).problem
    for kernels in approximate, branch:
        assert [kernels._decay(problem, cost) for cost in COSTS] == pytest.approx(
            expected, rel=1e-14
        )
