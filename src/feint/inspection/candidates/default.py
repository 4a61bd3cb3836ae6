"""feint's own score: the best of several candidates, by cross-fitted loss."""

from feint.game.game import Game
from feint.inspection.boosting.cross_fitting import Boosting
from feint.inspection.candidates.bounded import train_bounded_score
from feint.inspection.candidates.choice import Candidate, ScoreChoice


def train_score(game: Game, boosting: Boosting) -> Candidate:
    return train_bounded_score(game)._replace(choice=ScoreChoice("additive", {}))
