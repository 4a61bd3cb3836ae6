"""An attack on one stump. Run as a program, it compiles the searches for any trees."""

import numpy as np

from feint.attacks.trees.attacker import TreeAttacker
from feint.core.kernels import interpreted
from feint.data import inputs
from feint.data.inference import infer
from feint.game.moves import Moves
from feint.game.threat import Threat
from feint.scores.trees.score import TreeScore


def attack_a_stump() -> None:
    with interpreted():
        schema, rows = infer(inputs.read(np.array([[0.0], [1.0]])))
    column, start, slot, edge_start, edges = (
        np.array(part, np.int32) for part in ([0], [0, 3], [0, -1, -1], [0, 1, 1, 1], [1])
    )
    top, leaf = np.array([0.5, np.inf, np.inf]), np.array([0.0, -1.0, 1.0])
    stump = TreeScore(
        schema, column, column, start, top, top > 0, 1, slot, edge_start, edges, leaf, 0.0
    )
    attacker, ones = TreeAttacker(stump, Moves.resolve(Threat(), schema)), np.ones(2)
    attacker.frontiers(rows, ones)
    attacker.prove(rows, ones, ones, 0)


if __name__ == "__main__":
    attack_a_stump()
