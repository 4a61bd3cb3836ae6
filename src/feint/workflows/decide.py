"""A saved model's decisions on a file of any size."""

import pickle
import secrets
import tempfile
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from feint.core import progress
from feint.core.errors import InputError, warn
from feint.io.tables import blaming
from feint.model_file.file import ModelFile
from feint.runtime.decide import INSPECT, DecisionBatch, decide
from feint.runtime.log import DecisionLog, LogEvents
from feint.runtime.log_format import table_digests
from feint.runtime.priority import Shortlist, priority_limit, rank_rows
from feint.workflows.cluster import Cluster
from feint.workflows.sample import Unseen
from feint.workflows.scoring import Scored, Scorer

_IDS_COMPARED = 1_000_000  # repeats are looked for in runs of this many rows, to bound memory


@dataclass(frozen=True)
class _Drawn:
    batch: Scored
    first: int  # the rows of the whole input before these
    decided: DecisionBatch


def decisions(
    saved: ModelFile,
    scorer: Scorer,
    data: Path,
    key: str | None = None,
    capacity: int | None = None,
    log_file: Path | None = None,
    cluster: Cluster | None = None,
) -> Generator[pl.DataFrame]:
    """Batches of `id`, `score`, `probability`, `inspect` and the appended columns, in order."""
    if log_file and not scorer.id_column:
        raise InputError("--log needs --id, since the log knows an event by its id.")
    if key is None and (scorer.id_column or scorer.unit_column) and not log_file:
        warn("FEINT_KEY is not set, so the draws are fresh and another run will decide otherwise.")
    elif key is None and scorer.unit_column:
        warn("FEINT_KEY is not set, so a unit's events share a draw only within this run.")
    if key is None and scorer.unit_column:
        key = secrets.token_hex()  # a unit's rows may lie in several batches

    with ExitStack() as stack:
        log = stack.enter_context(DecisionLog(log_file)) if log_file else None
        if log:
            scorer = replace(scorer, logged=tuple(log.columns()))
        scored = stack.enter_context(closing(scorer.batches(data, cluster)))
        drawn: Iterable[_Drawn] = _drawn(scored, key, Unseen(scorer.rule.schema), log is not None)
        if capacity is not None or log:
            # Every row is read before any is settled, so a bad cell leaves the log as it was.
            drawn = stack.enter_context(closing(_Spool(drawn)))
        if capacity is not None:
            drawn = _rationed(drawn, capacity, key, log)
        if log:
            log.register(saved.fingerprint, scorer.rule.schema, saved.model.histogram)
            drawn = (_settled(one, log, saved.fingerprint) for one in drawn)
        yield from map(_frame, drawn)


def _drawn(
    batches: Iterable[Scored], key: str | None, unseen: Unseen, logged: bool
) -> Iterator[_Drawn]:
    rows, repeats, recent = 0, 0, list[pl.Series]()
    with ExitStack() as shown:
        for batch in batches:
            yield _Drawn(batch, rows, decide(batch.probability, batch.ids, batch.units, key))
            rows += len(batch.score)
            unseen.merge(batch.unseen)
            if batch.ids is not None and (key or logged):
                if sum(map(len, recent)) >= _IDS_COMPARED:
                    repeats, recent = repeats + _repeats(recent), []
                recent.append(batch.ids.hash())
            shown.close()  # a stream's length is unknown, so its progress is a count
            shown.enter_context(progress.task(f"Scored {rows:,} rows"))
    unseen.warn()
    if repeats := repeats + _repeats(recent):
        count = f"{'at least ' * (rows > _IDS_COMPARED)}{repeats:,} of {rows:,}"
        warn(f"Ids repeat in {count} rows. Rows with one id share one draw.")


def _repeats(hashes: list[pl.Series]) -> int:
    return sum(map(len, hashes)) - pl.concat(hashes).n_unique() if hashes else 0


class _Spool:
    """Batches kept in a private temporary file, to be read more than once."""

    def __init__(self, batches: Iterable[_Drawn]) -> None:
        self._count = 0
        with ExitStack() as stack:
            self._file = stack.enter_context(tempfile.TemporaryFile())
            for batch in batches:
                pickle.dump(batch, self._file)
                self._count += 1
            self.close = stack.pop_all().close

    def __iter__(self) -> Iterator[_Drawn]:
        self._file.seek(0)
        for _ in progress.track(range(self._count), "Settling"):
            yield pickle.load(self._file)


def _rationed(
    drawn: Iterable[_Drawn], capacity: int, key: str | None, log: DecisionLog | None
) -> Iterator[_Drawn]:
    """With a log, an id is one event, and one that the log has already inspected takes a place."""
    shortlist, taken = Shortlist(capacity), set[str]()
    for one in drawn:
        batch, open_ = one.batch, one.decided.inspect
        if log and batch.ids is not None:
            actions = log.actions(batch.ids.to_list())
            taken.update(name for name, action in actions.items() if action == INSPECT)
            open_ = open_ & ~batch.ids.is_in(list(actions)).to_numpy()
        rows = np.flatnonzero(open_)
        events = batch.ids.gather(rows) if log and batch.ids is not None else None
        ranks = rank_rows(one.decided, rows, batch.ids, batch.units, key)
        shortlist.add(one.first + rows, *ranks, events)

    room = capacity - len(taken)
    if room < 0 or (shortlist.offered and not room):
        raise InputError(
            f"The log has already picked {len(taken):,} of these rows, and --capacity {capacity} "
            "leaves no room beyond them. Give only new rows, or a larger capacity."
        )
    places, rationed = shortlist.ration(room)
    if (cut := rationed.cut) < 1:
        warn(
            f"The policy drew {shortlist.offered:,} rows for {room:,} places, so the capacity cut "
            f"its probabilities to {cut:.1%} of themselves. That weakens it against evasion: a fit "
            "with a smaller budget would use the same capacity better."
        )
    for one in drawn:
        yield replace(one, decided=priority_limit(places, rationed, one.first)(one.decided))


def _settled(one: _Drawn, log: DecisionLog, model: str) -> _Drawn:
    """The batch with the log's answers, which are its own for every new id."""
    batch = one.batch
    assert batch.ids is not None
    assert batch.features is not None
    units = None if batch.units is None else batch.units.to_list()
    events = LogEvents(
        batch.ids.to_list(), units, time.time(), partial(table_digests, batch.features)
    )
    with blaming(batch.file, batch.offset):
        answers = log.settle(model, events, lambda new: (batch.score[new], one.decided.take(new)))
    decided = replace(
        one.decided,
        probabilities=np.array([answer.probability for answer in answers])[:, None],
        chosen=np.array([answer.action != INSPECT for answer in answers], np.int64),
    )
    return _Drawn(
        replace(batch, score=np.array([answer.score for answer in answers])), one.first, decided
    )


def _frame(one: _Drawn) -> pl.DataFrame:
    batch, probability, inspect = one.batch, one.decided.probability, one.decided.inspect
    ids = np.arange(len(inspect)) + one.first + 1 if batch.ids is None else batch.ids
    own = {"id": ids, "score": batch.score, "probability": probability, "inspect": inspect}
    return pl.DataFrame(own).hstack(batch.appended)
