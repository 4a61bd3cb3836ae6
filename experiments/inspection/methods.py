"""A table of words, and every method's rule on it."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit

from experiments.data import enron_mail, enron_words
from experiments.inspection.rivals import Rivals
from feint import InspectionPolicy, Threat
from feint.api.policy import fitted_policy
from feint.data import inputs
from feint.data.inference import infer
from feint.game.budget import Budget
from feint.game.game import Game, LossWeights
from feint.game.moves import Moves
from feint.inspection.baselines import at_random
from feint.inspection.master import Master
from feint.inspection.parity.basis import ParityBasis
from feint.inspection.parity.construction import choose_parities
from feint.inspection.parity.solver import ParitySolver
from feint.scores.rule import StepRule

CLASSIFIERS = {"NB": "naive_bayes", "SPG": "prediction_game"}
PERIODS = ("70-80%", "80-90%", "90-100%")  # of each mailbox; the fit sees the first 70%


def weights_of(malicious, value):
    ones = np.ones(len(malicious))
    return LossWeights(malicious.astype(float), ones, value * ones, ones)


class Table:
    """`every` thins the mail, and `size` is the number of parities."""

    def __init__(self, words, every=1, size=100):
        self.words, self.size, self._data = words, size, enron_words(words, every)
        self._schema, self._rows = infer(inputs.read(self._data.train, None), None)
        progress = enron_mail().gather_every(every).filter(pl.col("progress") > 0.7)["progress"]
        self._period = np.searchsorted([0.8, 0.9], progress.to_numpy())
        game = self.game(1, 1, Threat())
        self._rivals, self._literal_parities = Rivals(game), {}
        self.nothing = StepRule(
            self._rivals.rule("naive_bayes", game).score, at_random(game.with_budget(share=0.0))
        )
        self.rules = cache(self._rules)

    def game(self, budget, value, threat):
        weights, moves = (
            weights_of(self._data.train_labels, value),
            Moves.resolve(threat, self._schema),
        )
        return Game(self._schema, self._rows, weights, moves, Budget(budget))

    def future(self, value, threat, period=None):
        """On the future, or on one period of it."""
        own = slice(None) if period is None else self._period == PERIODS.index(period)
        weights = weights_of(self._data.test_labels[own], value)
        rows = self._schema.rows(self._data.test[own])
        return replace(self.game(1, value, threat), rows=rows, weights=weights)

    def _rules(self, budget, value, delta):
        """Each method's rule, and its certificate if it has one."""
        threat = Threat(delta=delta)
        game, rules = self.game(budget, value, threat), {}
        size = self.size
        repaired = ParityBasis(size=size)
        literal = ParityBasis.literal(size=size, sample_size=size, search_time_limit=size / 1000)
        for short, name in CLASSIFIERS.items():
            alone = self._rivals.rule(name, game)
            believed = replace(game, weights=weights_of(expit(alone.score(game.rows)), value))
            # Uniform rows lie too far apart for δ to matter, so one search serves every δ.
            key = alone.score, budget, value
            if key not in self._literal_parities:
                self._literal_parities[key] = choose_parities(believed, literal)
            rules[short] = alone, None
            rules[f"Literal AAS({short})"] = aas(believed, self._literal_parities[key], literal)
            rules[f"AAS({short})"] = aas(believed, choose_parities(believed, repaired), repaired)
        policy = InspectionPolicy(
            budget=budget, threat=threat, attack_value=value, false_alarm_cost=1
        )
        policy.fit(self._data.train, self._data.train_labels)
        return rules | {
            "AAS(labels)": aas(game, choose_parities(game, repaired), repaired),
            "Noisy output": (self._rivals.rule("noisy_output", game), None),
            "Bounded weights": (self._rivals.rule("bounded_weights", game), None),
            "feint": (fitted_policy(policy).rule, policy.certificate_),
            "Nothing": (self.nothing, None),
        }


def aas(game, parities, basis):
    solver = ParitySolver(game, parities, basis)
    optimum = Master(solver.program).solve(game.budget.share)
    return solver.rule(optimum.alpha), solver.certificate(optimum)
