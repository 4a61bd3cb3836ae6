"""ConstructBasis (section 3.1.1): the parities that best describe the best policy on a sample."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from feint.core.highs import LinearProgram
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.levels import Levels, quantile_levels
from feint.data.rows import chunk
from feint.data.schema import Kind
from feint.game.game import Game
from feint.game.moves import Moves
from feint.inspection.parity import fourier
from feint.inspection.parity.basis import ParityBasis
from feint.scores.additive import AdditiveScore
from feint.scores.parities import Cells, Parities, distinct, last_level_of

_MOST_BITS = 2048
_MOST_SETS = 15_000_000  # in one exhaustive search, or in the first 100 of the residual together
_VIOLATION = 1e-7
_REVIEW_PRICE = 1e-5  # of equally good targets, take the one that inspects least


class SampledRows(NamedTuple):
    """Distinct rows, with their part of the like-named arrays of `LossWeights`."""

    cells: Cells
    traffic: Floats
    value: Floats
    alarms: Floats


class SampledPolicy(NamedTuple):
    """Program 3's policy on the distinct rows of a sample."""

    bits: Bools
    names: Ints  # the level behind each column of `bits`
    weight: Floats
    q: Floats


def choose_parities(game: Game, basis: ParityBasis) -> Parities:
    levels = quantile_levels(game.schema, game.rows, game.counts)
    target = sampled_target(game, levels, basis)
    terms = _choose_terms(target, basis)
    sets = [np.sort(target.names[list(term.bits)]) for term in terms]
    return Parities.of(levels, sets, np.array([term.coefficient < 0 for term in terms]))


def sampled_target(game: Game, levels: Levels, basis: ParityBasis) -> SampledPolicy:
    reader = Parities.singles(levels, _candidate_bits(game, levels, basis))
    draw = _from_data if basis.sample == "data" else _uniformly
    drawn = draw(game, reader, basis.sample_size, np.random.default_rng(game.seed))
    cells, which = distinct(drawn.cells)
    weight, value, alarms = (np.bincount(which, mass) / drawn.traffic.sum() for mass in drawn[1:])
    q = solve_program_3(
        SampledRows(cells, weight, value, alarms), reader, game.moves, game.budget.share
    )
    bits = reader.values(cells)
    # Of bits that the sample cannot tell apart, the first is the most telling in all the rows.
    _, first = np.unique(np.packbits(bits ^ bits[0], axis=0), axis=1, return_index=True)
    kept = np.sort(first[(bits != bits[0]).any(axis=0)[first]])
    return SampledPolicy(np.asfortranarray(bits[:, kept]), reader.bits[kept], weight, q)


def _choose_terms(target: SampledPolicy, basis: ParityBasis) -> list[fourier.Term]:
    bits, weight, both = target.bits, target.weight, basis.signs == "both"

    def largest(values: Floats, size: int, known: list[fourier.Term]) -> list[fourier.Term]:
        problem = bits, weight * (values - basis.centre * (weight @ values)), size, known
        if basis.search == "milp":
            limit = basis.search_time_limit
            return fourier.milp(*problem, degree=basis.degree, both_signs=both, time_limit=limit)
        assert basis.degree is not None
        return fourier.exhaustive(*problem, degree=basis.degree, both_signs=both)

    if not basis.residual:
        return largest(target.q, basis.size, [])
    # On real rows parities are far from orthogonal: the largest coefficients are mostly those of
    # one strong bit, paired with bits that are seldom set. So each is chosen for what a mixture of
    # those before it leaves of q. The mixture takes Frank and Wolfe's steps.
    terms: list[fourier.Term] = []
    mixture = np.zeros(len(weight))
    while len(terms) < basis.size and (found := largest(target.q - mixture, 1, terms)):
        terms += found
        chosen, odd = found[0].function
        phi = bits[:, list(chosen)].sum(axis=1) % 2 == odd
        mixture += (phi - mixture) * 2 / (len(terms) + 2)
    return terms


def _candidate_bits(game: Game, levels: Levels, basis: ParityBasis) -> Ints:
    """The bits that vary, in order of how well each alone parts the attacks from benign rows."""
    weights, every = game.weights, np.arange(levels.count)
    ordered = (game.schema.kinds != Kind.CATEGORY)[levels.column]
    lowest = ordered & (every == levels.start[levels.column])  # "at least this" says nothing
    bits = np.flatnonzero(levels.reachable & ~lowest)
    contrast = weights.value - weights.benign / (weights.benign.sum() or 1.0)
    running = np.append(0, np.cumsum(level_totals(levels, game.rows, contrast)))
    telling = np.abs(running[last_level_of(levels, bits) + 1] - running[bits]).round(9)
    most, most_sets = _MOST_BITS, _MOST_SETS / (min(basis.size, 100) if basis.residual else 1)
    while basis.search == "exhaustive" and math.comb(most, basis.degree or 1) > most_sets:
        most -= 1
    return bits[np.argsort(-telling, kind="stable")[:most]]


def _from_data(game: Game, reader: Parities, size: int, random: np.random.Generator) -> SampledRows:
    """Attacks and benign rows get half of the draws each, and weights that undo that."""
    weights, count = game.weights, game.rows.shape[0]
    rows, scale = np.arange(count), np.ones(count)
    if count > size:
        attacks, benign = weights.attacks, weights.benign
        chance = attacks / attacks.sum() + benign / (benign.sum() or 1)
        rows = random.choice(count, size, p=chance / chance.sum())
        scale = 1 / chance[rows]
    masses = (scale * mass[rows] for mass in (weights.traffic, weights.value, weights.alarms))
    return SampledRows(reader.cells(game.rows[rows]), *masses)


def _uniformly(game: Game, reader: Parities, size: int, random: np.random.Generator) -> SampledRows:
    """Such rows have no label. As in the paper, naive Bayes gives their p(x)."""
    weights, levels, own = game.weights, reader.levels, reader.own_levels
    allowed = np.flatnonzero(levels.reachable[own])
    ends = np.append(reader.columns, game.schema.width)
    starts = np.searchsorted(levels.column[own[allowed]], ends)
    cells = allowed[random.integers(starts[:-1], starts[1:], (size, len(reader.columns)))]

    total = game.counts.sum()
    bayes = naive_bayes(levels, game.rows, total * weights.attacks, total * weights.benign)
    p = expit(bayes.intercept + bayes.weights[own[cells]].sum(axis=1))
    false_alarm = weights.alarms.sum() / (weights.benign.sum() or 1.0)
    return SampledRows(
        cells.astype(np.int32), np.ones(size), p / weights.live_rate, (1 - p) * false_alarm
    )


def level_totals(levels: Levels, rows: Rows, mass: Floats) -> Floats:
    """The mass of the rows at each level."""
    indptr, columns, values = chunk(rows, 0, rows.shape[0])
    stored = mass.repeat(np.diff(indptr))
    totals = np.bincount(levels.of(columns, values), stored, levels.count).astype(float)
    totals[levels.of_zero] += mass.sum() - np.bincount(columns, stored, rows.shape[1])
    return totals


def naive_bayes(
    levels: Levels, rows: Rows, malicious: Floats, benign: Floats, smoothing: float = 1.0
) -> AdditiveScore:
    """The paper's classifier, from each row's count in each class. An unseen level is neutral."""
    logs, seen = [], levels.reachable
    for mass in malicious, benign:
        counts = np.maximum(level_totals(levels, rows, mass), 0) + smoothing
        in_column = np.add.reduceat(counts * seen, levels.start[:-1])[levels.column]
        logs.append(np.log(counts / np.where(seen, in_column, counts)))
    prior = np.log(np.maximum([malicious.sum(), benign.sum()], np.finfo(float).tiny))
    return AdditiveScore(levels, logs[0] - logs[1], float(prior[0] - prior[1]))


def solve_program_3(sample: SampledRows, reader: Parities, moves: Moves, budget: float) -> Floats:
    """The best q of each row, if attackers can send only sampled rows. `reader` made the cells."""
    count, adaptive = len(sample.cells), moves.threat.adaptive_share
    attackers = np.flatnonzero(adaptive * sample.value > 0)
    # The variables are each row's q, then each attacker's payoff.
    alone = sample.alarms - (1 - adaptive) * sample.value + _REVIEW_PRICE * sample.traffic
    cost = count * np.append(alone, adaptive * sample.value[attackers])
    program = LinearProgram(cost, np.zeros(len(cost)), np.ones(len(cost)))
    spend = np.append(sample.traffic, np.zeros(len(attackers)))
    program.add_rows(-count * spend[None], np.array([-count * budget]))

    typical, columns = reader.levels.typical[reader.own_levels], reader.columns
    price, direction = moves.cheapest[columns], moves.direction[columns]
    costs = _costs(sample.cells, attackers, typical, price, direction, moves.most_changes)
    decay = moves.decay(costs)
    violated, sent = np.arange(len(attackers)), attackers
    while True:
        # Constraint 3c: payoff + decay · q(sent) ≥ decay.
        kept, each = decay[violated, sent], np.arange(len(violated))
        places = np.tile(each, 2), np.append(sent, count + violated)
        rows = sp.csr_array((np.append(kept, np.ones(len(kept))), places), (len(kept), len(cost)))
        program.add_rows(rows, kept)
        q, payoff = np.split(program.solve().x, [count])
        payoffs = decay * (1 - q)
        violated = np.flatnonzero(payoffs.max(axis=1) > payoff + _VIOLATION)
        if not len(violated):
            return q
        sent = payoffs[violated].argmax(axis=1)


@kernel
def _costs(
    cells: Cells, attackers: Ints, typical: Floats, price: Floats, direction: Ints, limit: int
) -> Floats:
    """From each attacker's row to every row; infinite where the threat forbids it."""
    costs = np.empty((len(attackers), len(cells)))
    one_way = np.flatnonzero(direction)
    for at, i in enumerate(attackers):
        own = cells[i]
        for k in range(len(cells)):
            other, cost, changes = cells[k], 0.0, 0
            for c in range(len(own)):
                cost += price[c] if own[c] != other[c] else 0.0
                changes += own[c] != other[c]
            for j in one_way:
                step = typical[other[j]] - typical[own[j]]  # NaN to or from a missing cell
                if own[j] != other[j] and not direction[j] * step > 0:
                    cost = np.inf
            costs[at, k] = cost if changes <= limit else np.inf
    return costs
