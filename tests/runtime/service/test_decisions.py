import asyncio
from contextlib import closing
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from feint import InspectionPolicy
from feint.core import bisection
from feint.core.errors import CellError
from feint.model_file.file import read_model
from feint.runtime.capacity import Capacity
from feint.runtime.decide import INSPECT
from feint.runtime.log import DecisionLog, IdError
from feint.runtime.log_format import digests, table_digests, unnamed
from feint.runtime.service.batcher import Batcher
from feint.runtime.service.decisions import DecisionService, ServedModel
from feint.runtime.service.events import Event, read_cells
from feint.runtime.service.messages import MOST_EVENTS
from games import flags, payments

FEATURES = {"amount": 500, "abroad": 1, "channel": "web", "age": 1}


def served(policy, tmp_path):
    policy.save(tmp_path / "policy.feint")
    return ServedModel(read_model(tmp_path / "policy.feint"))


def assert_reads_alike(model, policy, events, table):
    layout = model.encoder.layout
    cells = read_cells(events, layout)
    assert model.scores(cells).tolist() == policy.decision_function(table).tolist()
    assert digests(*cells) == table_digests(table, layout, range(len(events)))


@pytest.mark.slow
@pytest.mark.parametrize("kinds", [{}, {"channel": "text"}, {"abroad": "category"}])
@pytest.mark.parametrize(
    "cells",
    [
        {},
        {"channel": (None, ""), "age": (None, "")},
        {"channel": ("", ""), "age": (float("nan"), "NA")},
        {"channel": (" WEB", " WEB"), "abroad": (True, "yes")},
        {"channel": ("cafe\u0301", "café"), "amount": ("1e2", "100")},
        {"channel": (7.0, "7"), "amount": (-0.0, "0")},
        {"channel": (True, "true"), "amount": (10**30, "1e30")},
    ],
)
def test_json_and_a_file_give_one_score_and_one_hash(tmp_path, kinds, cells):
    rows = payments(200)
    policy = InspectionPolicy(pos_label="yes", columns=kinds).fit(
        rows[list(FEATURES)], rows["fraud"]
    )
    event = FEATURES | {name: sent for name, (sent, _) in cells.items()}
    text = {name: str(value) for name, value in FEATURES.items()}
    table = pl.DataFrame([text, text | {name: written for name, (_, written) in cells.items()}])
    assert_reads_alike(served(policy, tmp_path), policy, [FEATURES, event], table)


def test_the_columns_of_an_array_are_numbered_from_1(tmp_path):
    X, y = flags()
    policy = InspectionPolicy(LogisticRegression()).fit(X, y)
    model, table = served(policy, tmp_path), pl.DataFrame(X, schema=unnamed(8))
    assert_reads_alike(model, policy, table.to_dicts(), table)
    with pytest.raises(CellError, match="row 0, column '3'"):
        model.scores(read_cells([table.row(0, named=True) | {"3": None}], model.encoder.layout))


@pytest.mark.slow
def test_a_bad_request_fails_alone(policies, tmp_path):
    requests = [[Event(f"{i}-{j}", None, FEATURES) for j in range(2)] for i in range(7)]
    requests[2][1] = Event("bad", None, FEATURES | {"age": "old"})
    requests[5][1] = Event("0-0", None, FEATURES | {"age": 2})
    model, capacity = ServedModel(read_model(policies[0])), {None: Capacity(1000, 60)}

    async def together(batcher):
        return await asyncio.gather(*map(batcher.decide, requests), return_exceptions=True)

    service = DecisionService(model, b"key", tmp_path / "log", capacity)
    with closing(service), DecisionLog(tmp_path / "log") as log:
        results = asyncio.run(together(Batcher(service)))
        assert list(map(type, results)) == [list, list, CellError, list, list, IdError, list]
        assert results[2].row == results[5].row == 1
        assert log.frame().height == 10
        assert service.capacity_used() == {INSPECT: log.frame()["inspect"].sum()}


@pytest.mark.slow
def test_large_requests_that_wait_together_compile_nothing(policies, monkeypatch):
    sizes = [MOST_EVENTS - 1] * 3 + [MOST_EVENTS] * 2
    requests = [[Event(f"{i}-{j}", None, FEATURES) for j in range(n)] for i, n in enumerate(sizes)]
    service = DecisionService(ServedModel(read_model(policies[0])), b"key")
    calls = []  # of the one kernel that the service's start does not compile
    monkeypatch.setattr(bisection, "_bisect", lambda *_: calls.append(1))

    async def together(batcher):
        return await asyncio.gather(*map(batcher.decide, requests))

    assert list(map(len, asyncio.run(together(Batcher(service))))) == sizes
    assert not calls


@pytest.mark.slow
@pytest.mark.parametrize("unit", [None, "account"])
def test_programs_that_share_a_log_share_its_cap(policies, tmp_path, unit):
    now, model = 0.0, ServedModel(read_model(policies[0]))
    service = partial(
        DecisionService,
        model,
        b"key",
        tmp_path / "log",
        capacities={None: Capacity(50, 3600)},
        clock=lambda: now,
    )
    with closing(service()) as one, closing(service()) as other:
        services, times = (one, other), []
        for minute in range(120):
            now = 60.0 * minute
            events = [Event(f"{minute}-{i}", unit and f"{i % 9}", FEATURES) for i in range(20)]
            times += [now for made in services[minute % 2].decide(events) if made.action == INSPECT]
    in_window = np.searchsorted(times, np.add(times, 3600), "right") - np.arange(len(times))
    assert 35 < in_window.max() <= 50
