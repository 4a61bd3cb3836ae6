"""A saved model's decisions on a file of any size."""

import pickle
import secrets
import tempfile
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from feint.core import progress
from feint.core.errors import InputError, counting_among, warn
from feint.core.kernels import interpreted
from feint.core.types import Ints
from feint.data.cells import as_numbers
from feint.io.tables import blaming
from feint.model_file.file import ModelFile
from feint.runtime.decide import ALLOW, decide
from feint.runtime.event_fields import amount_column
from feint.runtime.log import DecisionLog, LogEvents
from feint.runtime.log_format import Layout, table_digests
from feint.workflows.cluster import Cluster
from feint.workflows.rationing import Drawn, rationed
from feint.workflows.sample import Unseen
from feint.workflows.scoring import Scored, Scorer

_IDS_COMPARED = 1_000_000  # repeats are looked for in runs of this many rows, to bound memory
_UNREADABLE = bytes(16)  # what the log holds in place of such a row's hash


def decisions(
    saved: ModelFile,
    scorer: Scorer,
    data: Path,
    key: str | None = None,
    capacities: Mapping[int, int] | None = None,
    log_file: Path | None = None,
    cluster: Cluster | None = None,
) -> Generator[pl.DataFrame]:
    """Batches of `id`, `score`, `probability`, `inspect` and the appended columns, in order."""
    if log_file and not scorer.id_column:
        raise InputError("--log needs --id, since the log knows an event by its id.")
    if not log_file and (scorer.time_column or scorer.amount_column):
        warn("--time and --amount only go into the log, so without --log they are not kept.")
    if key is None and (scorer.id_column or scorer.unit_column) and not log_file:
        warn("FEINT_KEY is not set, so the draws are fresh and another run will decide otherwise.")
    elif key is None and scorer.unit_column:
        warn("FEINT_KEY is not set, so a unit's events share a draw only within this run.")
    if key is None and scorer.unit_column:
        key = secrets.token_hex()  # a unit's rows may lie in several batches

    with ExitStack() as stack:
        log, ladder = (
            stack.enter_context(DecisionLog(log_file)) if log_file else None,
            scorer.ladder,
        )
        if log:
            scorer = replace(scorer, logged=tuple(log.columns()))
        scored = stack.enter_context(closing(scorer.batches(data, cluster)))
        drawn: Iterable[Drawn] = _drawn(scored, scorer, key, log is not None)
        if capacities or log:
            # Every row is read before any is settled, so a bad cell leaves the log as it was.
            drawn = stack.enter_context(closing(_Spool(drawn)))
        if capacities:
            drawn = rationed(drawn, capacities, ladder, key, log)
        if log:
            log.register(saved.fingerprint, scorer.rule.schema, saved.model.histogram, ladder.stops)
        amount = amount_column(saved.model) if log else None
        for one in drawn:
            answers = _settled(one, log, saved.fingerprint, amount) if log else _answers(one)
            yield _frame(one, answers, named=ladder.stops is not None)


def _drawn(
    batches: Iterable[Scored], scorer: Scorer, key: str | None, logged: bool
) -> Iterator[Drawn]:
    rows, repeats, recent = 0, 0, list[NDArray[np.uint64]]()
    unseen, names, unread, example = Unseen(scorer.rule.schema), scorer.ladder.names, 0, ""
    with ExitStack() as shown:
        for batch in batches:
            with interpreted(batch.small):
                decided = decide(batch.probabilities, batch.ids, batch.units, key, names=names)
            yield Drawn(batch, rows, decided)
            rows += len(batch.score)
            unseen.merge(batch.unseen)
            if batch.problems is not None:
                row = batch.problems.is_not_null().arg_true()[0]
                place = f"{batch.file}, row {batch.offset + row + 1}, {batch.problems[row]}"
                unread, example = unread + batch.problems.count(), example or place
            if batch.ids is not None and (key or logged):
                if sum(map(len, recent)) >= _IDS_COMPARED:
                    repeats, recent = repeats + _repeats(recent), []
                recent.append(batch.ids.hash().to_numpy())
            shown.close()  # a stream's length is unknown, so its progress is a count
            shown.enter_context(progress.task(f"Scored {rows:,} rows"))
    unseen.warn()
    if unread:
        warn(
            f"{unread:,} of {rows:,} rows could not be read, so they have no score and are picked "
            f"for inspection. The first is {example}"
        )
    if repeats := repeats + _repeats(recent):
        count = f"{'at least ' * (rows > _IDS_COMPARED)}{repeats:,} of {rows:,}"
        warn(f"Ids repeat in {count} rows. Rows with one id share one draw.")


def _repeats(hashes: list[NDArray[np.uint64]]) -> int:
    ordered = np.concatenate([np.empty(0, np.uint64), *hashes])
    ordered.sort()  # twice as fast as Polars counts distinct values
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


class _Spool:
    """Batches kept in a private temporary file, to be read more than once."""

    def __init__(self, batches: Iterable[Drawn]) -> None:
        self._count = 0
        with ExitStack() as stack:
            self._file = stack.enter_context(tempfile.TemporaryFile())
            for batch in batches:
                pickle.dump(batch, self._file)
                self._count += 1
            self.close = stack.pop_all().close

    def __iter__(self) -> Iterator[Drawn]:
        self._file.seek(0)
        for _ in progress.track(range(self._count), "Settling"):
            yield pickle.load(self._file)


def _answers(one: Drawn) -> pl.DataFrame:
    decided = one.decided
    answers = {"score": one.batch.score, "probability": decided.probability}
    names = pl.Series([*decided.names, ALLOW], dtype=pl.Enum([*decided.names, ALLOW]))
    return pl.DataFrame(answers | {"inspect": decided.inspect, "action": names[decided.chosen]})


def _settled(one: Drawn, log: DecisionLog, model: str, amount: str | None) -> pl.DataFrame:
    """The log's answers, which are the batch's own for every new id."""
    batch, count = one.batch, len(one.batch.score)
    assert batch.ids is not None
    readable = np.arange(count)
    if batch.problems is not None:
        readable = readable[batch.problems.is_null().to_numpy()]
    scores, amounts = np.full(count, np.inf), batch.amounts  # a log cannot hold NaN
    scores[readable] = batch.score[readable]
    if amounts is None and amount is not None and batch.features is not None:
        amounts = np.full(count, np.nan)
        amounts[readable] = as_numbers(batch.features[amount], amount).to_numpy()
        amounts[np.isinf(amounts)] = np.nan
    events = LogEvents(
        batch.ids.to_list(),
        None if batch.units is None else batch.units.to_list(),
        time.time(),
        partial(_digests, batch.features, readable),
        None if batch.times is None else batch.times.tolist(),
        None if amounts is None else amounts.tolist(),
    )
    with blaming(batch.file, batch.offset):
        answers = log.settle(model, events, lambda new: (scores[new], one.decided.take(new)))
    scores = np.array([answer.score for answer in answers])
    actions = pl.Series([answer.action for answer in answers], dtype=pl.String)
    return pl.DataFrame(
        {
            "score": np.where(scores == np.inf, np.nan, scores),
            "probability": [answer.probability for answer in answers],
            "inspect": actions != ALLOW,
            "action": actions,
        }
    )


def _digests(
    features: pl.DataFrame | None, readable: Ints, layout: Layout, rows: list[int]
) -> list[bytes]:
    """Of these rows. The `features` are those of the `readable` ones."""
    found = [_UNREADABLE] * len(rows)
    if features is not None and len(some := np.flatnonzero(np.isin(rows, readable))):
        places = np.searchsorted(readable, np.take(rows, some)).tolist()
        with counting_among(some):
            hashes = table_digests(features, layout, places)
        for k, digest in zip(some.tolist(), hashes, strict=True):
            found[k] = digest
    return found


def _frame(one: Drawn, answers: pl.DataFrame, named: bool) -> pl.DataFrame:
    batch = one.batch
    ids = pl.Series(np.arange(answers.height) + one.first + 1) if batch.ids is None else batch.ids
    score, probability, inspect, action = answers
    if batch.problems is not None:
        score = score.fill_nan(None)
    own = ids.alias("id"), score, probability, inspect
    return pl.DataFrame([*own, *batch.appended, *[action] * named])
