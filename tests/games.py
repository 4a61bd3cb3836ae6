"""Small seeded games, and their solution by enumeration. Only feint's public names are used."""

from dataclasses import dataclass, replace
from itertools import compress, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import linprog

import feint

TIE = 1e-6
PORTS = ["port_22", "port_80", "port_443"]


def slow_after(count, cases):
    """Parameters of which the quick tests run only the first few."""
    return [
        pytest.param(case, marks=pytest.mark.slow if place >= count else ())
        for place, case in enumerate(cases)
    ]


def payments(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    fraud = rng.random(rows) < 0.2
    return pl.DataFrame(
        {
            "ref": [f"{i:05d}" for i in range(rows)],
            "day": np.arange(rows) // 30,
            "amount": np.round(rng.lognormal(4 + fraud, 0.8), 2),
            "abroad": (rng.random(rows) < 0.1 + 0.5 * fraud).astype(int),
            "channel": np.where(
                rng.random(rows) < 0.2 + 0.5 * fraud, "web", rng.choice(["shop", "app"], rows)
            ),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.poisson(9 - 4 * fraud)),
            "fraud": np.where(fraud, "yes", "no"),
        },
        nan_to_null=True,
    )


def flags(rows=400, width=8, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.3).astype(int)
    return (rng.random((rows, width)) < rng.uniform(0.05, 0.8, (2, width))[y]).astype(float), y


def telling_flags(rows, width):
    """Enough evidence for each class that a hardened model does not collapse."""
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.45).astype(int)
    usual = (np.arange(width) + y[:, None]) % 2 == 0
    return (rng.random((rows, width)) < np.where(usual, 0.75, 0.15)).astype(float), y


def mixed_table(rng, rows=60):
    y = np.arange(rows) % 3 == 0

    def column(values):
        odds = rng.dirichlet(np.ones(len(values)), 2)
        return [values[rng.choice(len(values), p=odds[int(label)])] for label in y]

    X = pd.DataFrame(
        {
            "word_a": column([0, 1]),
            "word_b": column([0, 1, np.nan][: rng.integers(2, 4)]),
            "kind": column(["x", "y", "z", None][: rng.integers(3, 5)]),
            "size": column([-2.0, 0.0, 1.5, 7.0, np.nan][: rng.integers(4, 6)]),
            "count": column([1, 2, 5]),
        }
    )
    return X, y.astype(int)


class Formula:
    def __init__(self, decision_function):
        self.decision_function = decision_function


def tangle(width, seed):
    """A small random network, in which no column's effect is the same in any two rows."""
    random = np.random.default_rng(seed)
    inner, outer = random.normal(size=(width, 12)), random.normal(size=12)
    return Formula(lambda X: np.tanh((np.asarray(X) - 0.5) @ inner / 2) @ outer)


def random_threat(rng, X):
    names = list(X.columns)
    ordered = [name for name in names if name != "kind"]
    way = {name: rng.choice([0, 1, -1], p=[0.6, 0.2, 0.2]) for name in ordered}
    locked = [name for name in names if rng.random() < 0.15]
    lock = rng.choice(["immutable", "mutable"])
    prices = [[1.0], [0.0, 0.5, 1.0, 2.0], rng.uniform(0.1, 3, 9)][rng.integers(3)]
    return feint.Threat(
        delta=rng.choice([0.05, 0.3, 1.0]),
        decay=str(rng.choice(["exponential", "polynomial"])),
        adaptive_share=rng.choice([1.0, 1.0, 0.6, 0.0]),
        costs={name: rng.choice(prices) for name in names},
        increase_only=[name for name in ordered if way[name] > 0],
        decrease_only=[name for name in ordered if way[name] < 0],
        max_changes=[None, None, 0, 1, 2, 3][rng.integers(6)],
        **{lock: locked if lock == "immutable" else sorted(set(names) - set(locked))},
    )


def decay(threat, cost):
    scaled = threat.delta * cost
    return np.exp(-scaled) if threat.decay == "exponential" else 1 / (1 + scaled)


def change_costs(threat, rows, others, fit=None, one_hot=()):
    """The cost from each of `rows` to each of `others`; infinite where the threat forbids it.

    Moves copy from the rows `fit`. `one_hot` has the names of each group's columns.
    """
    moves = [(move.cost, *_outcome_of(move, others, fit)) for move in threat.moves]
    for group in one_hot:
        if not any(name in names for _, names, _ in moves for name in group):
            price = max(threat.costs.get(name, 1.0) for name in group if _is_open(threat, name))
            moves.append((price, set(group), True))
    tied = {name for _, names, _ in moves for name in names}
    cost, changes = np.zeros((2, len(rows), len(others)))
    changed = {}
    for name in rows:
        old, new = rows[name].to_numpy()[:, None], others[name].to_numpy()[None, :]
        changed[name] = (old != new) & ~(pd.isna(old) & pd.isna(new))
        allowed, price = _is_open(threat, name), threat.costs.get(name, 1.0)
        if name in threat.increase_only:
            allowed = allowed & (new > old)
        if name in threat.decrease_only:
            allowed = allowed & (new < old)
        if name in threat.per_unit:
            price = threat.costs.get(name, 0.0) + threat.per_unit[name] * abs(new - old)
            allowed = allowed & ~np.isnan(price)
        cost += np.where(changed[name], np.where(allowed, 0 if name in tied else price, np.inf), 0)
        changes += changed[name] & (name not in tied)

    least = np.full(cost.shape, np.inf)
    for made in product([False, True], repeat=len(moves)):
        made = list(compress(moves, made))
        named = [name for _, names, _ in made for name in names]
        possible = np.full(cost.shape, len(named) == len(set(named)))
        for _, _, is_outcome in made:
            possible &= is_outcome
        for name in tied.difference(named):
            possible &= ~changed[name]
        if threat.max_changes is not None:
            possible &= changes + len(made) <= threat.max_changes
        least[possible] = np.minimum(least[possible], sum(price for price, _, _ in made))
    for group in one_hot:
        least[:, others[list(group)].sum(axis=1) != 1] = np.inf
    return cost + least


def _is_open(threat, name):
    return name not in threat.immutable and (threat.mutable is None or name in threat.mutable)


def _outcome_of(move, others, fit):
    """The move's columns, and whether it can lead to each of `others`."""

    def cells(table, names):
        plain = table[list(names)].astype(object)
        return list(map(tuple, plain.where(plain.notna(), None).to_numpy()))

    possible = np.array([own == tuple(move.set.values()) for own in cells(others, move.set)])
    if move.columns:
        seen = set(cells(fit, move.columns))
        possible &= [own in seen for own in cells(others, move.columns)]
    return {*move.set, *move.columns}, possible


def linked_table(rng, rows=90):
    """With a one-hot group, and whole numbers whose range is small enough to enumerate."""
    X, y = mixed_table(rng, rows)
    X["size"] = X["size"].replace({1.5: 1.0, 7.0: 3.0})
    port = rng.choice(3, rows, p=[0.2, 0.3, 0.5])
    port = np.where(y & (rng.random(rows) < 0.5), 0, port)
    return X.drop(columns="word_a").assign(**{n: 1 * (port == k) for k, n in enumerate(PORTS)}), y


def linked_space(X):
    space = every_row(X, {"size": range(-2, 4), "count": range(1, 6)})
    return space[space[PORTS].sum(axis=1) == 1].reset_index(drop=True)


def linked_threat(rng, X):
    """With moves that overlap, distances, and the rules of `random_threat`."""
    threat = random_threat(rng, X)
    free = [name for name in X if _is_open(threat, name) and name not in PORTS]
    distant = [name for name in ("size", "count") if name in free and rng.random() < 0.5]
    named = [name for name in free if name not in distant]
    moves = []
    for k in range(rng.integers(4) if named else 0):
        own = rng.permutation(named)[: rng.integers(1, 4)].tolist()
        cut, row = rng.integers(len(own) + 1), X.iloc[rng.integers(len(X))]
        if all(_is_open(threat, name) for name in PORTS) and rng.random() < 0.2:
            own += PORTS
        values = {name: None if pd.isna(row[name]) else row[name] for name in own[:cut]}
        cost = rng.choice([0.0, 0.5, 1.0, 1.7])
        moves.append(feint.Move(f"move {k}", cost=cost, set=values, columns=own[cut:]))
    return replace(
        threat,
        moves=moves,
        per_unit={name: rng.choice([0.2, 0.37, 1.0]) for name in distant},
        costs={name: cost for name, cost in threat.costs.items() if rng.random() < 0.6},
        **{} if threat.mutable is None else {"mutable": [*threat.mutable, PORTS[0]]},
        immutable=[name for name in threat.immutable if name != PORTS[0]],
    )


def every_row(X, extra=None):
    """All combinations of the values that an attacker may choose."""
    options = {}
    for name in X:
        values = [*X[name].drop_duplicates(), *(extra or {}).get(name, [])]
        if X[name].dropna().isin([0, 1]).all():
            values += [0, 1]
        options[name] = pd.Series(values).drop_duplicates()
    return pd.DataFrame(product(*options.values()), columns=list(options))


@dataclass
class Enumerated:
    payoff: np.ndarray
    cost: np.ndarray  # of the cheapest evasion that ties with the best
    caught: np.ndarray
    least_caught: np.ndarray


def enumerate_attacks(inspect, threat, rows, space, **linked):
    cost, q = change_costs(threat, rows, space, **linked), inspect(space)
    payoff = np.where(np.isfinite(cost), decay(threat, cost) * (1 - q), -1)
    tied = payoff >= payoff.max(axis=1, keepdims=True) - TIE
    cheapest = np.where(tied, cost, np.inf).argmin(axis=1)
    return Enumerated(
        payoff.max(axis=1),
        cost[np.arange(len(rows)), cheapest],
        q[cheapest],
        np.where(tied, q, np.inf).min(axis=1),
    )


def full_lp(basis, threat, X, y, space, **terms):
    """The least 1 − utility of program 4, with a constraint for every row and every evasion."""
    return full_regret_lp(basis, [threat], [0.0], X, y, space, **terms)


def full_regret_lp(
    basis,
    threats,
    best,
    X,
    y,
    space,
    *,
    budget,
    weight,
    V,
    G,
    floor=0.0,
    traffic=None,
    sure=None,
    one_hot=(),
):
    """The least z with each threat's 1 − utility ≤ best + z, and q = 1 on the rows `sure`."""
    attacks = y == 1
    own, value, alarms = basis(X), (weight * V)[attacks], (weight * G)[~attacks]
    spend = weight @ own / weight.sum() if traffic is None else basis(traffic).mean(axis=0)
    size, count, total = own.shape[1], attacks.sum(), value.sum() + alarms.sum()
    evaded, payoffs = basis(space), np.eye(len(threats) * count).reshape(len(threats), count, -1)
    rows, limits = [], []

    def at_most(limit, alpha, theta=0.0, z=0.0):
        alpha = np.atleast_2d(alpha)
        theta = np.broadcast_to(theta, (len(alpha), payoffs.shape[2]))
        rows.append(np.hstack([alpha, theta, np.full((len(alpha), 1), z)]))
        limits.append(np.broadcast_to(limit, len(alpha)))

    at_most([budget, 1], np.stack([spend, np.ones(size)]))
    if sure is not None:
        at_most(-1, -basis(sure))
    for threat, payoff, least in zip(threats, payoffs, best, strict=True):
        cost, adaptive = change_costs(threat, X[attacks], space, X, one_hot), threat.adaptive_share
        i, k = np.nonzero(np.isfinite(cost))
        kept = decay(threat, cost[i, k])
        at_most(-kept, -kept[:, None] * evaded[k], -payoff[i])
        static = alarms @ own[~attacks] - (1 - adaptive) * value @ own[attacks]
        at_most(
            least * total - (1 - adaptive) * value.sum(), static, adaptive * value @ payoff, -total
        )
    result = linprog(
        np.eye(rows[0].shape[1])[-1],
        A_ub=np.vstack(rows),
        b_ub=np.concatenate(limits),
        bounds=[(floor, None)] + [(0, None)] * (rows[0].shape[1] - 2) + [(None, None)],
    )
    assert result.success
    return result.fun
