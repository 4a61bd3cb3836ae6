"""The service's capacities: a pacer for each, kept in step with the model and with the log."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from feint.core.draws import uniforms
from feint.core.types import Floats
from feint.runtime.capacity import Capacity, by_action
from feint.runtime.daily_cycle import DAY, DAYS_KEPT, HOUR, DailyCycle
from feint.runtime.decide import INSPECT, DecisionBatch, Limit, choose
from feint.runtime.ladder import Ladder
from feint.runtime.log import DecisionLog
from feint.runtime.pacing import Pacer, PacerState


class Capacities:
    def __init__(self, capacities: Mapping[str | None, Capacity], ladder: Ladder) -> None:
        self._named = {name: Pacer(capacity) for name, capacity in capacities.items()}
        # Within a shorter window, the time of day changes too little to plan for.
        self._cycles = {
            pacer: DailyCycle(DAY * pacer.capacity.count / pacer.capacity.seconds)
            for pacer in self._named.values()
            if pacer.capacity.seconds > HOUR
        }
        self.longest = max(capacity.seconds for capacity in capacities.values())
        self.follow(ladder)

    def require_actions(self, ladder: Ladder) -> None:
        by_action(self._named, ladder.names, ladder.main)

    def follow(self, ladder: Ladder) -> None:
        """Go on with another model. The windows keep their counts."""
        self._pacers, self._ladder = by_action(self._named, ladder.names, ladder.main), ladder

    @property
    def state(self) -> list[PacerState]:
        return [pacer.state for pacer in self._named.values()]

    def restore(self, state: list[PacerState]) -> None:
        for pacer, earlier in zip(self._named.values(), state, strict=True):
            pacer.state = earlier

    def used(self, now: float) -> dict[str, int]:
        """Each action's count in its window that ends now."""
        return {self._ladder.names[a]: pacer.used(now) for a, pacer in self._pacers.items()}

    def limit(
        self,
        now: float,
        scores: Floats,
        ids: Sequence[str],
        units: Sequence[str | None],
        key: bytes,
    ) -> Limit:
        """For events that arrive together. The actions are paced in their order."""

        def paced(drawn: DecisionBatch) -> DecisionBatch:
            for pacer, cycle in self._cycles.items():
                cycle.add(now, float(drawn.policy_probabilities.sum()))
                pacer.cycle = cycle.knots(now)
            ladder, table, settled = self._ladder, drawn.policy_probabilities, 0
            steps, own, picked = ladder.steps(scores), None, drawn.chosen
            shared = np.array([unit is not None for unit in units]) if any(units) else None
            for action, pacer in self._pacers.items():
                rungs = ladder.rungs(table, steps, action, settled)
                if shared is not None:  # see `Pacer.pace`: these events can only lose an action
                    lowered = np.minimum(rungs[shared, :, action], table[shared, action, None])
                    rungs[shared] = table[shared, None]
                    rungs[shared, :, action] = lowered
                    own = np.where(
                        picked == action, uniforms(len(ids), ids, key + b"\xffpacing"), 1
                    )
                    own[~shared] = np.nan
                overrides = ladder.override is not None and action == ladder.main
                table, taken = pacer.pace(now, rungs, action, drawn.draws, own, overrides)
                settled = action + 1
                if shared is not None:
                    picked = np.where((picked == action) & ~taken, len(ladder.names), picked)
            chosen = choose(table, drawn.draws)
            if shared is not None:
                chosen[shared] = picked[shared]
            return replace(drawn, probabilities=table, chosen=chosen)

        return paced

    def learn_cycle(self, log: DecisionLog, now: float) -> None:
        """From the days before a start."""
        hours = log.demand(now - DAYS_KEPT * DAY - HOUR, HOUR).tolist() if self._cycles else []
        for pacer, cycle in self._cycles.items():
            for start, _, demand in hours:
                cycle.add(start, demand)
            pacer.cycle = cycle.knots(now)

    def remember(self, history: Iterable[pl.DataFrame], model: str, now: float) -> None:
        """Count decisions of the log, from before a restart or from another program."""
        for block in history:
            times = np.minimum(block["time"].to_numpy(), now)
            for action, pacer in self._pacers.items():
                # A model without actions has logged the main one as "inspect".
                names = {self._ladder.names[action], *[INSPECT] * (action == self._ladder.main)}
                taken = block["action"].is_in(list(names)).to_numpy()
                pacer.remember(times, self._asked(block, action, names, model), taken)

    def _asked(self, block: pl.DataFrame, action: int, names: set[str], model: str) -> Floats:
        """Each rung's demand. Another model's scores say nothing of ours, so it falls evenly."""
        ladder, ours = self._ladder, (block["model"] == model).to_numpy()
        columns = [name for name in block.columns if name in {f"asked:{name}" for name in names}]
        top = block[columns].to_numpy().sum(axis=1) if columns else np.zeros(len(block))
        asked = np.outer(top, np.append(np.linspace(1, 0, ladder.stored(action) + 2), 0))
        scores = block["score"].to_numpy()[ours]
        rungs = ladder.rungs(ladder.probabilities(scores), ladder.steps(scores), action)
        asked[ours] = rungs[:, :, action]
        return asked
