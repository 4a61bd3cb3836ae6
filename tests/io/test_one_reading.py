"""One table gets the same decisions in every format, in Python and from the service."""

import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import feint
from serving import KEY, serving

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parents[1] / "fixtures"
CODES, SHOPS = [742, 5411, 7995], ["web", "Joe's café", "a, b"]
ACCOUNTS = [2**60, 2**60 + 1]
NAMES = ["id", "unit", "pay.amount", "pay.share", "mcc", "account", "shop"]
FEATURES = NAMES[2:]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("model") / "policy.feint"
    columns = [rng.uniform(0, 3000, 500), rng.random(500)]
    picks = [rng.integers(len(own), size=500) for own in (CODES, ACCOUNTS, SHOPS)]
    odds = columns[0] / 1000 + 3 * columns[1] + picks[0] + 1.5 * picks[1] - picks[2] - 4
    columns += [np.array(own)[k] for own, k in zip((CODES, ACCOUNTS, SHOPS), picks, strict=True)]
    X = pl.DataFrame(dict(zip(FEATURES, columns, strict=True))).cast({"mcc": pl.String})
    threat, kinds = feint.Threat(delta=0.9), {"account": "category"}
    policy = feint.InspectionPolicy(budget=0.6, floor=0.4, threat=threat, columns=kinds)
    policy.fit(X, rng.logistic(size=500) < odds).save(path)
    first = X[:1]
    for name in FEATURES:  # or a misreading of that column could not show
        varied = first.drop(name).join(X[:, [name]], how="cross")
        assert len(set(policy.decision_function(varied))) > 1
    with serving(path) as server:
        yield policy, path, server


def spelt(values, *spellings):
    """Pairs of a value and one of the ways to write it."""
    pairs = st.tuples(values, st.sampled_from(spellings))
    return pairs.map(lambda pair: (pair[0], pair[1](pair[0])))


def same(value):
    return value


GAP = st.tuples(st.none(), st.sampled_from([None, "NA", "-", "?", "null"]))
AMOUNTS = st.integers(1, 3_000_000).map(lambda thousandths: thousandths / 1000)
ROWS = st.tuples(
    spelt(st.sampled_from(["u1", "u2"]), same) | GAP,
    spelt(AMOUNTS, same, "${:,.4f}".format, "NGN {:.4f}".format, "{:.6e}".format)
    | spelt(st.integers(1, 3000), same, hex)
    | st.just((1e9, "Infinity"))
    | GAP,
    spelt(st.integers(0, 100).map(lambda k: k / 100), same, "{:.0%}".format),
    spelt(st.sampled_from(CODES), same, float, str, "{}.00".format),
    spelt(st.sampled_from(ACCOUNTS), same, str),
    spelt(st.sampled_from(SHOPS), same, str.upper, lambda shop: shop.replace("'", "’")) | GAP,
)


def nested(row):
    event = dict(zip(NAMES, row, strict=True))
    pay = {"amount": event.pop("pay.amount"), "share": event.pop("pay.share")}
    return event | {"pay": pay}


def write_every_format(folder, clean, written):
    """`clean` is a frame of the values, and `written` has the rows as they were spelt."""
    rows = [[None if cell is None else str(cell) for cell in row] for row in written]
    texts = pl.DataFrame(rows, dict.fromkeys(NAMES, pl.String), orient="row")
    texts.write_csv(folder / "t.csv")
    texts.write_parquet(folder / "texts.parquet")
    (folder / "parts").mkdir()
    for number, part in enumerate(texts.iter_slices(3)):
        part.write_csv(folder / f"parts/{number}.csv")
    (folder / "t.jsonl").write_text("".join(json.dumps(nested(row)) + "\n" for row in written))
    with xlsxwriter.Workbook(folder / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([NAMES, *written]):  # a workbook's numbers are floats
            sheet.write_row(place, 0, [str(cell) if cell in ACCOUNTS else cell for cell in row])
    typed = clean.with_columns(
        id=pl.Series([uuid.UUID(one).bytes for one in clean["id"]]),
        mcc=pl.Series([Decimal(f"{code}.0") for code in clean["mcc"]]),
        pay=pl.struct(amount="pay.amount", share="pay.share"),
    )
    typed.drop("pay.amount", "pay.share").write_parquet(folder / "typed.parquet")
    zeek = texts.write_csv(separator="\t", null_value="-", quote_style="never")
    (folder / "t.log").write_text(f"#separator \\x09\n#fields\t{zeek}#close\n", "utf-8")
    head = "@relation t\n" + "".join(f"@attribute {name} string\n" for name in NAMES)
    cells = texts.write_csv(include_header=False, null_value="?", quote_style="non_numeric")
    (folder / "t.arff").write_text(f"{head}@data\n{cells}", "utf-8")
    return texts


@settings(
    max_examples=6,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(ROWS, min_size=15, max_size=30))
def test_every_format_gets_the_same_decisions(served, run, monkeypatch, tmp_path_factory, rows):
    (policy, model, server), folder = served, tmp_path_factory.mktemp("formats")
    monkeypatch.setenv("FEINT_KEY", KEY)
    ids = [str(uuid.uuid5(uuid.NAMESPACE_OID, f"{k}{row}")) for k, row in enumerate(rows)]
    values, written = (
        [[one, *(cell[side] for cell in row)] for one, row in zip(ids, rows, strict=True)]
        for side in (0, 1)
    )
    kinds = [pl.String, pl.String, pl.Float64, pl.Float64, pl.Int64, pl.Int64, pl.String]
    clean = pl.DataFrame(values, dict(zip(NAMES, kinds, strict=True)), orient="row")

    def in_python(X):
        inspect = policy.decide(X, ids=ids, units=X["unit"], key=KEY)
        return list(zip(ids, policy.decision_function(X), inspect, strict=True))

    expected, texts = in_python(clean), write_every_format(folder, clean, written)
    assert in_python(texts) == in_python(texts.to_pandas()) == expected
    for path in folder.iterdir():
        out = run("decide", model, path, "--id", "id", "--unit", "unit").out
        assert pl.read_csv(out.encode())["id", "score", "inspect"].rows() == expected, path.name
    events = [{"id": row[0], "unit": row[1], "features": nested(row)} for row in written]
    assert [(one["id"], one["score"], one["inspect"]) for one in server.decide(events)] == expected


@pytest.mark.parametrize("data", ["nested.jsonl", "spellings.csv"])
def test_a_stored_model_keeps_the_reading_that_it_was_fitted_to(run, data):
    """Format 2 read an object as one text, and "-", "0x16" and "NGN 5.00" as categories."""
    path = FIXTURES / f"format-2-{data}"
    scores = json.loads((FIXTURES / "format-2-readings.json").read_text())[data.partition(".")[0]]
    decided = pl.read_csv(run("decide", path.with_suffix(".feint"), path).out.encode())
    assert decided["score"].to_list() == pytest.approx(scores, abs=1e-12)


def test_the_service_gives_a_stored_model_an_object_as_one_text():
    lines = (FIXTURES / "format-2-nested.jsonl").read_text("utf-8").splitlines()
    events = [{"id": k, "features": json.loads(line)} for k, line in enumerate(lines)]
    with serving(FIXTURES / "format-2-nested.feint") as server:
        scores = [one["score"] for one in server.decide(events)]
    assert scores == pytest.approx(
        json.loads((FIXTURES / "format-2-readings.json").read_text())["nested"]
    )
