"""On real clusters of local processes, which listen on loopback."""

import os
import signal
import time

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

import feint
from feint.attacks.choice import evasions_of
from feint.io import writing
from feint.model_file.file import read_model
from feint.workflows.cluster import Cluster, on_threads
from feint.workflows.distributed_attack import attack_in_blocks
from games import payments

pytestmark = pytest.mark.slow

FEATURES = ["amount", "abroad", "channel", "age"]
OPTIONS = "--id", "ref", "--keep", "day", "--reasons", "2"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path, rows = tmp_path_factory.mktemp("model") / "p.feint", payments()
    feint.InspectionPolicy(budget=0.3).fit(rows[FEATURES], rows["fraud"] == "yes").save(path)
    return path


@pytest.fixture
def folder(tmp_path, run, monkeypatch):
    monkeypatch.setenv("FEINT_KEY", "secret")
    (tmp_path / "parts").mkdir()
    rows = payments(6000, seed=1)
    rows = rows.with_columns(rows["channel"].scatter([5, 5000], "phone"))
    for k, part in enumerate(rows.iter_slices(250)):
        part.write_parquet(tmp_path / "parts" / f"{k:02}.parquet")
    return tmp_path / "parts"


@pytest.fixture(scope="module")
def client():
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=quiet
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_threads_keep_the_order_and_read_only_a_little_ahead():
    items = iter(range(100))
    results = on_threads(lambda k: time.sleep(0.002 * (k % 2 == 0)) or k, items)
    assert [next(results) for _ in range(10)] == list(range(10))
    assert next(items) < 20
    results.close()


def test_a_cluster_of_our_own_gives_one_processs_decisions(run, model, folder):
    alone = run("decide", model, folder, *OPTIONS, "--capacity", 99)
    assert "'phone' in 2 of 6,000 rows" in alone.err
    assert run("decide", model, folder, *OPTIONS, "--capacity", 99, "--workers", 1) == alone


def test_a_bad_cell_on_a_worker_names_its_file(run, model, folder, client, table):
    payments(9).with_columns(amount=pl.lit("12O")).write_parquet(folder / "13.parquet")
    on_cluster = "--scheduler", client.scheduler.address
    result = run("decide", model, folder, *on_cluster, code=2)
    assert "13.parquet, row 1, column 'amount'" in result.err
    assert result.out == ""
    assert "folder of Parquet files" in run("decide", model, table, *on_cluster, code=2).err


def test_an_attack_spread_over_workers_is_the_same_attack(model, client):
    saved = read_model(model)
    rows, moves = saved.model.rule.schema.rows(payments(1200, seed=2)), saved.model.moves()
    rule = saved.model.rule
    alone, found = (
        evasions_of(rule, rows, moves),
        attack_in_blocks(Cluster(client), rule, rows, moves),
    )
    for part in "decay", "probability", "least_probability", "exact":
        np.testing.assert_array_equal(getattr(found, part), getattr(alone, part))
    sent = [one.edits().of_rows(rows).toarray() for one in (found, alone)]
    np.testing.assert_array_equal(*sent)
    assert (found.decay < 1).any()


def test_an_audit_on_a_cluster_is_the_same_audit(run, model, folder, client):
    command = "audit", model, folder, "--label", "fraud"
    done = len(client.get_task_stream())
    assert run(*command, "--scheduler", client.scheduler.address) == run(*command)
    assert len(client.get_task_stream()) > done


def test_a_worker_killed_part_way_loses_and_doubles_no_row(run, model, folder, client, monkeypatch):
    alone = run("decide", model, folder, *OPTIONS)
    pids, write = client.run(os.getpid), writing.write_csv

    def killing(frames):
        for count, frame in enumerate(frames, start=1):
            if count == 6:
                holder = max(client.has_what().items(), key=lambda pair: len(pair[1]))
                assert holder[1]  # it holds results that have not been fetched
                os.kill(pids[holder[0]], signal.SIGKILL)
            yield frame

    monkeypatch.setattr(writing, "write_csv", lambda frames, file: write(killing(frames), file))
    found = run("decide", model, folder, *OPTIONS, "--scheduler", client.scheduler.address)
    assert found.out == alone.out
    assert pl.read_csv(found.out.encode())["id"].to_list() == list(range(6000))
    deadline = time.monotonic() + 30  # the scheduler hears of the death in its own time
    while set(pids) <= set(client.nthreads()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
