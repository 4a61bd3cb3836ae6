"""Small seeded games with an amount, solved by enumeration. Only feint's public names are used."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from scipy.sparse import csr_array, hstack, vstack

import feint
from games import TIE, change_costs, decay, every_row, random_threat


def payment_table(rng, rows=60):
    y = np.arange(rows) % 3 == 0

    def column(values):
        odds = rng.dirichlet(np.ones(len(values)), 2)
        return [values[rng.choice(len(values), p=odds[int(label)])] for label in y]

    sizes = np.array([-20.0, 0.0, 8.0, 15.0, 40.0, 90.0, 250.0, 900.0])
    place = np.clip(rng.normal(3.2 + 2 * y, 1.5).round().astype(int), 0, len(sizes) - 1)
    X = {"abroad": column([0, 1]), "amount": sizes[place], "new": column([0, 1])}
    return pd.DataFrame(X | {"count": column([1, 2, 5])}), y.astype(int)


def others(X):
    return X.drop(columns="amount")


def amount_threat(rng, X):
    return replace(
        random_threat(rng, others(X)),
        amount="amount",
        max_split=int(rng.choice([1, 2, 5])),
        split_cost=rng.choice([0.0, 0.1, 1.0]),
    )


def linked_amount_threat(rng, X):
    """With moves that overlap, and a price for distance."""
    moves = [
        feint.Move("new device", cost=rng.choice([0.0, 0.4, 1.0]), set={"new": 0}),
        feint.Move("proxy", cost=rng.choice([0.5, 1.3]), columns=["abroad", "new"]),
        feint.Move("go home", cost=rng.choice([0.3, 2.0]), set={"abroad": 0}),
    ]
    linked = {"moves": moves, "per_unit": {"count": rng.choice([0.1, 0.37])}}
    return replace(amount_threat(rng, X), immutable=[], mutable=None, **linked)


def sizes_that_matter(step_of, space, amounts, most_pieces):
    """Each row of `space` at every even split of the amounts, and just under each of its steps."""
    splits = np.unique(amounts[amounts > 0, None] / np.arange(1, most_pieces + 1))
    grid = np.union1d(splits, np.geomspace(1e-7, amounts.max(), 150))
    row, size = np.arange(len(space)).repeat(len(grid)), np.tile(grid, len(space))

    def at(row, size):
        return space.iloc[row].assign(amount=size).reset_index(drop=True)

    step, within = step_of(at(row, size)), row[1:] == row[:-1]
    ends = [part[within] for part in (row[1:], size[:-1], size[1:], step[:-1], step[1:])]
    for _ in range(36):  # halve every interval whose ends differ
        own, low, high, first, last = (part[ends[3] != ends[4]] for part in ends)
        middle = (low + high) / 2
        between = step_of(at(own, middle)) if len(own) else first
        halves = (own, low, middle, first, between), (own, middle, high, between, last)
        ends = list(map(np.concatenate, zip(*halves, strict=True)))
    jumps, even = ends[3] != ends[4], np.isin(size, splits)
    return at(np.append(row[even], ends[0][jumps]), np.append(size[even], ends[1][jumps]))


@dataclass
class Options:
    """Every evasion: for each row, each payment that it could send, and each number of pieces."""

    payments: pd.DataFrame
    share: np.ndarray  # of the amount that is sent
    kept: np.ndarray  # 0 where the threat forbids it


def every_evasion(step_of, threat, rows, X):
    amounts = rows["amount"].to_numpy()
    space = every_row(others(X), {"count": range(1, 6)} if threat.per_unit else None)
    payments = sizes_that_matter(lambda t: step_of(t[X.columns]), space, amounts, threat.max_split)
    cost = change_costs(threat, others(rows), others(payments), others(X))[:, :, None]
    pieces = np.arange(1, threat.max_split + 1)
    share = pieces * payments["amount"].to_numpy()[:, None] / amounts[:, None, None]
    kept = share * decay(threat, cost + threat.split_cost * (pieces - 1))
    return Options(payments[X.columns], share, np.where(share <= 1 + 1e-13, kept, 0))


def best_evasions(inspect, threat, rows, X):
    """Each row's best payoff, and the share and the pieces of the evasion that wins a tie."""
    options = every_evasion(inspect, threat, rows, X)
    payoff = options.kept * (1 - inspect(options.payments))[:, None]
    best = payoff.max(axis=(1, 2))
    share = np.where((payoff >= best[:, None, None] - TIE) & (options.kept > 0), options.share, 0)
    largest = share.max(axis=(1, 2))
    return best, largest, (share >= largest[:, None, None] - 1e-9).any(axis=1).argmax(axis=1) + 1


def least_loss(step_of, steps, threat, X, y, budget, false_alarm_cost):
    """The least 1 − utility of any rising q on the steps, with a constraint for every evasion."""
    attacks = (y == 1) & (X["amount"] > 0).to_numpy()
    value, own, adaptive = X["amount"].to_numpy()[attacks], step_of(X), threat.adaptive_share
    options = every_evasion(step_of, threat, X[attacks], X)
    row, payment, _ = cells = np.nonzero(options.kept)
    kept, each = options.kept[cells], np.arange(len(row))
    on_step = csr_array((kept, (each, step_of(options.payments)[payment])), (len(row), steps))
    of_row = csr_array((np.ones(len(row)), (each, row)), (len(row), len(value)))
    rising = np.eye(steps - 1, steps) - np.eye(steps - 1, steps, 1)
    limits = np.vstack([rising, np.bincount(own, minlength=steps) / len(y)])
    cost = false_alarm_cost * np.bincount(own[y == 0], minlength=steps)
    cost = cost - (1 - adaptive) * np.bincount(own[attacks], value, steps)
    result = linprog(
        np.append(cost, adaptive * value),
        A_ub=vstack([-hstack([on_step, of_row]), np.pad(limits, ((0, 0), (0, len(value))))]),
        b_ub=np.concatenate([-kept, np.zeros(steps - 1), [budget]]),
        bounds=(0, 1),
    )
    assert result.success
    loss = result.fun + (1 - adaptive) * value.sum()
    return loss / (value.sum() + false_alarm_cost * (y == 0).sum())
