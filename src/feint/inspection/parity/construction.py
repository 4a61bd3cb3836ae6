"""ConstructBasis (section 3.1.1): the parities that best describe the best policy on a sample."""

import math

import numpy as np
from scipy.special import expit

from feint.columns.bins import quantile_levels
from feint.columns.levels import Levels
from feint.columns.schema import Kind
from feint.core.types import Bools, Floats, Ints
from feint.inspection.game import Game
from feint.inspection.parity import fourier
from feint.inspection.parity.basis import ParityBasis
from feint.inspection.parity.bayes import level_totals, naive_bayes
from feint.inspection.parity.sampled import Sample, solve_program_3
from feint.scores.parities import Parities, distinct, last_level_of

_MOST_BITS = 2048
_MOST_SETS = 25_000_000  # in an exhaustive search


def choose_parities(game: Game, basis: ParityBasis) -> Parities:
    levels = quantile_levels(game.schema, game.rows, game.counts)
    reader = Parities.singles(levels, _candidate_bits(game, levels, basis))
    bits, target = fourier_target(game, reader, basis)
    # Of bits that the sample cannot tell apart, the first is the most telling in all the rows.
    _, first = np.unique(np.packbits(bits ^ bits[0], axis=0), axis=1, return_index=True)
    kept = np.sort(first[(bits != bits[0]).any(axis=0)[first]])
    bits, both = bits[:, kept], basis.signs == "both"
    if basis.search == "milp":
        terms = fourier.milp(bits, target, basis.size, basis.degree, both, basis.search_time_limit)
    else:
        assert basis.degree is not None
        terms = fourier.exhaustive(bits, target, basis.size, basis.degree, both)
    sets = [np.sort(reader.bits[kept[own]]) for own in terms.sets]
    return Parities.of(levels, sets, terms.coefficients < 0)


def fourier_target(game: Game, reader: Parities, basis: ParityBasis) -> tuple[Bools, Floats]:
    """The sample's bits, and its best q times each row's weight."""
    draw = _from_data if basis.sample == "data" else _uniformly
    drawn = draw(game, reader, basis.sample_size, np.random.default_rng(game.seed))
    cells, which = distinct(drawn.cells)
    traffic, value, alarms = (np.bincount(which, mass) / drawn.traffic.sum() for mass in drawn[1:])
    q = solve_program_3(Sample(cells, traffic, value, alarms), reader, game.moves, game.budget)
    return reader.values(cells), traffic * (q - basis.centre * (traffic @ q))


def _candidate_bits(game: Game, levels: Levels, basis: ParityBasis) -> Ints:
    """The bits that vary, in order of how well each alone parts the attacks from benign rows."""
    stakes, every = game.stakes, np.arange(levels.count)
    ordered = (game.schema.kinds != Kind.CATEGORY)[levels.column]
    lowest = ordered & (every == levels.start[levels.column])  # "at least this" says nothing
    bits = np.flatnonzero(levels.reachable & ~lowest)
    contrast = stakes.value - stakes.benign / (stakes.benign.sum() or 1.0)
    running = np.append(0, np.cumsum(level_totals(levels, game.rows, contrast)))
    telling = np.abs(running[last_level_of(levels, bits) + 1] - running[bits]).round(9)
    most = _MOST_BITS
    while basis.search == "exhaustive" and math.comb(most, basis.degree or 1) > _MOST_SETS:
        most -= 1
    return bits[np.argsort(-telling, kind="stable")[:most]]


def _from_data(game: Game, reader: Parities, size: int, random: np.random.Generator) -> Sample:
    """Attacks and benign rows get half of the draws each, and weights that undo that."""
    stakes, count = game.stakes, game.rows.shape[0]
    rows, scale = np.arange(count), np.ones(count)
    if count > size:
        chance = stakes.attacks / stakes.attacks.sum() + stakes.benign / (stakes.benign.sum() or 1)
        rows = random.choice(count, size, p=chance / chance.sum())
        scale = 1 / chance[rows]
    masses = (scale * mass[rows] for mass in (stakes.traffic, stakes.value, stakes.alarms))
    return Sample(reader.cells(game.rows[rows]), *masses)


def _uniformly(game: Game, reader: Parities, size: int, random: np.random.Generator) -> Sample:
    """Such rows have no label. As in the paper, naive Bayes gives their p(x)."""
    stakes, levels, own = game.stakes, reader.levels, reader.own_levels
    allowed = np.flatnonzero(levels.reachable[own])
    ends = np.append(reader.columns, game.schema.width)
    starts = np.searchsorted(levels.column[own[allowed]], ends)
    cells = allowed[random.integers(starts[:-1], starts[1:], (size, len(reader.columns)))]

    total = game.counts.sum()
    bayes = naive_bayes(levels, game.rows, total * stakes.attacks, total * stakes.benign)
    p = expit(bayes.intercept + bayes.weights[own[cells]].sum(axis=1))
    false_alarm = stakes.alarms.sum() / (stakes.benign.sum() or 1.0)
    return Sample(
        cells.astype(np.int32), np.ones(size), p / stakes.live_rate, (1 - p) * false_alarm
    )
