"""Fitting a whole file's decisions into capacities.

The scores alone choose a mixture of each full action's rungs that asks for a little more than there
is room for. Priority sampling then drops the drawn rows that are too many, the least firm first.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from feint.core.draws import uniforms
from feint.core.errors import InputError, warn
from feint.core.kernels import interpreted
from feint.core.types import Bools, Floats, Ints
from feint.runtime.decide import INSPECT, DecisionBatch, choose
from feint.runtime.ladder import Ladder
from feint.runtime.log import DecisionLog
from feint.runtime.priority import OVERRIDDEN, Shortlist, chance_below
from feint.workflows.scoring import Scored

# How much more than the room to draw, in standard deviations. Three fill every place. But a dropped
# row gets no other action either, so among several it is better to leave a place now and then.
_SURPLUS, _SURPLUS_AMONG_ACTIONS = 3.0, 1.0


@dataclass(frozen=True)
class Drawn:
    batch: Scored
    first: int  # the rows of the whole input before these
    decided: DecisionBatch

    @property
    def places(self) -> slice:
        return slice(self.first, self.first + len(self.batch.score))


@dataclass(frozen=True)
class _Rationing:
    """Both tables have a row for each of the ladder's steps, and a column for each action."""

    ladder: Ladder
    probabilities: Floats | None  # None leaves the policy's own
    firmness: Floats

    def redrawn(self, one: Drawn) -> tuple[DecisionBatch, Floats]:
        """The batch's decisions before any is dropped, and its rows' firmness."""
        steps, decided = self.ladder.steps(one.batch.score), one.decided
        if self.probabilities is not None:
            table = self.probabilities[steps]
            decided = replace(decided, probabilities=table, chosen=choose(table, decided.draws))
        return decided, self.firmness[steps]


def rationed(
    drawn: Iterable[Drawn],
    capacities: Mapping[int, int],
    ladder: Ladder,
    key: str | None,
    log: DecisionLog | None,
) -> Iterator[Drawn]:
    """`drawn` is read several times. With a log, an id is one event, decided only once."""
    new, taken = _new_rows(drawn, log, ladder) if log else (None, [0] * len(ladder.names))
    rooms = {action: most - taken[action] for action, most in capacities.items()}
    plan, asked = _plan(drawn, new, rooms, ladder)
    shortlists = {action: Shortlist(max(room, 0)) for action, room in rooms.items()}
    for one in drawn:
        decided, firmness = plan.redrawn(one)
        for action, shortlist in shortlists.items():
            picked = decided.chosen == action
            rows = np.flatnonzero(picked if new is None else picked & new[one.places])
            with interpreted(one.batch.small):
                luck, ties = _luck(one.batch, decided, rows, action, key)
            shortlist.add(one.first + rows, luck, firmness[rows, action], ties)

    lots = {}
    for action, room in rooms.items():
        name = "" if ladder.stops is None else f" for {ladder.names[action]}"
        if room < 0 or (shortlists[action].offered and not room):
            raise InputError(
                f"The log has already picked {taken[action]:,} of these rows{name}, and --capacity "
                f"{capacities[action]} leaves no room beyond them. Give only new rows, or a larger "
                "capacity."
            )
        lots[action] = shortlists[action].ration()
        _explain(name, room, asked.get(action), shortlists[action].offered, lots[action][1].cut)

    for one in drawn:
        decided, firmness = plan.redrawn(one)
        used, chosen = decided.probabilities.copy(), decided.chosen.copy()
        for action, (places, lot) in lots.items():
            here = lot.kept & (places >= one.places.start) & (places < one.places.stop)
            rows, chance = places[here] - one.first, chance_below(lot.cut, firmness[:, action])
            chance[rows] = lot.chance[here]
            used[:, action] *= chance
            chosen[chosen == action] = len(ladder.names)
            chosen[rows] = action
        yield replace(one, decided=replace(decided, probabilities=used, chosen=chosen))


def _new_rows(drawn: Iterable[Drawn], log: DecisionLog, ladder: Ladder) -> tuple[Bools, list[int]]:
    """Whether each row is the first of an id that the log lacks, and each action's places taken."""
    hashes, logged, holders = [], [], [set[str]() for _ in ladder.names]
    # A model without actions has logged the main one as "inspect".
    places = {INSPECT: ladder.main} | {name: a for a, name in enumerate(ladder.names)}
    for one in drawn:
        assert one.batch.ids is not None
        actions = log.actions(one.batch.ids.to_list())
        for name, action in actions.items():
            if action in places:
                holders[places[action]].add(name)
        hashes.append(one.batch.ids.hash())
        logged.append(one.batch.ids.is_in(list(actions)))
    new = pl.concat(hashes).is_first_distinct() & ~pl.concat(logged)
    return new.to_numpy(), list(map(len, holders))


def _plan(
    drawn: Iterable[Drawn], new: Bools | None, rooms: Mapping[int, int], ladder: Ladder
) -> tuple[_Rationing, dict[int, float]]:
    """Also what each action that has smaller curves asks for."""
    scores = ladder.step_scores
    table, asked, settled = ladder.probabilities(scores), {}, 0
    firmness = np.zeros_like(table)
    laddered = [action for action, room in rooms.items() if ladder.stored(action) and room > 0]
    counts, together = _census(drawn, new, ladder) if laddered else (np.empty(0), 1.0)
    surplus = _SURPLUS if len(ladder.names) == 1 else _SURPLUS_AMONG_ACTIONS
    for action, room in rooms.items():
        if action in laddered:
            rungs = ladder.rungs(table, np.arange(len(scores)), action, settled)[:, :-1]
            demand = counts @ rungs[:, :, action]
            q = _mixed(rungs, demand, room)[:, action]
            variance = together * max(float(counts @ (q * (1 - q))), 0.0)
            spread = surplus * math.sqrt(variance) + surplus**2 * together
            table, firm = _mixed(rungs, demand, room + spread), _mixed(rungs, demand, room - spread)
            q = table[:, action]
            np.divide(np.minimum(firm[:, action], q), q, out=firmness[:, action], where=q > 0)
            asked[action] = float(demand[0])
        settled = action + 1
    firmness[ladder.overridden(scores)] = OVERRIDDEN
    return _Rationing(ladder, table if laddered else None, firmness), asked


def _census(drawn: Iterable[Drawn], new: Bools | None, ladder: Ladder) -> tuple[Floats, float]:
    """The new rows on each step, and about how many rows share a draw."""
    counts, rows, draws = np.zeros(len(ladder.step_scores)), 0, list[pl.Series]()
    for one in drawn:
        steps = ladder.steps(one.batch.score)
        counts += np.bincount(steps, None if new is None else new[one.places], len(counts))
        if one.batch.units is not None:
            rows += len(steps)
            draws = [pl.concat([*draws, pl.Series(one.decided.draws)]).unique()]
    return counts, rows / len(draws[0]) if draws else 1.0


def _mixed(rungs: Floats, demand: Floats, supply: float) -> Floats:
    """The mixture of two neighbours that asks for the supply, or else the first or the last."""
    k = int(np.argmax(demand <= supply)) if demand[-1] <= supply else len(demand) - 1
    if k == 0 or demand[k] > supply:
        return rungs[:, k]
    weight = (supply - demand[k]) / (demand[k - 1] - demand[k])
    return rungs[:, k] + weight * (rungs[:, k - 1] - rungs[:, k])


def _luck(
    batch: Scored, decided: DecisionBatch, rows: Ints, action: int, key: str | None
) -> tuple[Floats, Floats]:
    """Of these rows, which drew the action. Also the draws that break their ties."""
    ids = None if batch.ids is None else batch.ids.gather(rows)
    if batch.units is None:
        table = decided.probabilities[rows]
        luck = (decided.draws[rows] - table[:, :action].sum(axis=1)) / table[:, action]
    else:  # a unit's rows differ in that, but must share their luck
        luck = uniforms(len(rows), ids, f"{key}\0rank", batch.units.gather(rows))
    ties = uniforms(len(rows), ids, None if ids is None or key is None else f"{key}\0tie")
    return np.clip(luck, 0, np.nextafter(1, 0)), ties


def _explain(name: str, room: int, asked: float | None, offered: int, cut: float) -> None:
    if asked is None and 0 <= cut < 1:
        warn(
            f"The policy drew {offered:,} rows for {room:,} places{name}, so the capacity cut "
            f"its probabilities to {cut:.1%} of themselves. That weakens it against evasion: a fit "
            "with a smaller budget would use the same capacity better."
        )
    elif (wanted := max(round(asked or 0), offered)) > room:
        warn(
            f"The policy asked for about {wanted:,} rows for {room:,} places{name}, so the "
            "capacity shed the least useful first. That weakens it against evasion, as a smaller "
            "budget would."
        )
