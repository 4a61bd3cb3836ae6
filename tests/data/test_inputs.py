import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

import feint
from feint.data import inputs
from feint.data.inference import infer
from feint.data.levels import quantile_levels
from feint.data.schema import Kind
from games import flags, payments

FRAME = payments().drop("ref", "day", "fraud")
LABELS = payments()["fraud"] == "yes"
STRONG = feint.Threat(delta=0.02)


@pytest.fixture(scope="module")
def policy():
    return feint.InspectionPolicy(budget=0.2).fit(FRAME, LABELS)


def test_kinds_ranges_and_gaps_are_inferred():
    schema, _ = infer(inputs.read(FRAME))
    assert schema.kinds.tolist() == [Kind.NUMBER, Kind.FLAG, Kind.CATEGORY, Kind.NUMBER]
    assert schema.missing.tolist() == [False, False, False, True]
    assert (schema.low[0], schema.high[0]) == (FRAME["amount"].min(), FRAME["amount"].max())
    assert schema.labels == {2: ("app", "shop", "web")}


FORMS = {
    "polars": FRAME,
    "polars types": FRAME.cast({"abroad": pl.Boolean, "channel": pl.Categorical, "age": pl.Int16}),
    "polars enum": FRAME.cast({"channel": pl.Enum(["web", "app", "shop"])}),
    "pandas": FRAME.to_pandas().set_axis(range(900, 300, -1)),
    "pandas types": FRAME.to_pandas().astype(
        {"abroad": bool, "channel": "category", "age": "Int64"}
    ),
    "pandas arrow": FRAME.to_pandas(use_pyarrow_extension_array=True),
    "pandas objects": FRAME.to_pandas().astype(object),
    "object array": FRAME.to_numpy(),
    "lists": FRAME.rows(),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_one_policy_and_one_attack(policy, form):
    X = FORMS[form]
    other = feint.InspectionPolicy(budget=0.2).fit(X, LABELS)
    np.testing.assert_array_equal(other.decision_function(X), policy.decision_function(FRAME))
    expected = feint.best_response(policy, FRAME, threat=STRONG)
    attacked = feint.best_response(other, X, threat=STRONG).X
    assert expected.cost.max() >= 3
    np.testing.assert_array_equal(
        policy.decision_function(attacked), policy.decision_function(expected.X)
    )
    np.testing.assert_array_equal(other.decision_function(X), policy.decision_function(FRAME))
    if inputs.is_frame(X):
        assert list(attacked.dtypes) == list(X.dtypes)


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [
        sp.csr_matrix,
        sp.csc_array,
        sp.coo_array,
        lambda X: X.astype(bool),
        lambda X: X.astype(np.float32),
        lambda X: pd.DataFrame(X),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    ],
)
def test_every_form_of_a_matrix_comes_back_as_it_was_given(form):
    X, y = flags()
    expected = feint.best_response(feint.InspectionPolicy().fit(X, y), X, threat=STRONG).X
    given = form(X)
    attacked = feint.best_response(feint.InspectionPolicy().fit(given, y), given, threat=STRONG).X
    assert type(attacked) is type(given)
    assert getattr(attacked, "dtype", None) == getattr(given, "dtype", None)
    np.testing.assert_array_equal(attacked.toarray() if sp.issparse(given) else attacked, expected)
    assert (expected != X).any()


@pytest.mark.slow
def test_sparse_input_is_never_made_dense():
    rng = np.random.default_rng(0)
    y = np.arange(5000) % 2
    words = rng.integers(0, 40_000, (5000, 5))
    words[:, 0] = rng.integers(0, 20, 5000) + 10 * y
    X = sp.csr_array((np.ones(words.size), (np.arange(5000).repeat(5), words.ravel())))
    feint.best_response(feint.InspectionPolicy().fit(X[:50, :50], y[:50]), X[:50, :50])  # compiles
    tracemalloc.start()
    attacked = feint.best_response(feint.InspectionPolicy().fit(X, y), X).X
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sp.issparse(attacked)
    assert peak < X.shape[0] * X.shape[1]  # less than even a dense matrix of bytes


def test_unsorted_and_repeated_sparse_cells_are_summed_in_a_copy():
    X = sp.csr_array(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3]), shape=(1, 2))
    assert inputs.read(X).data.toarray().tolist() == [[2, 4]]
    assert X.indices.tolist() == [1, 0, 1]


def test_frames_are_matched_by_name(policy):
    shuffled = FRAME.select(*reversed(FRAME.columns), extra=pl.lit([1, 2]))
    np.testing.assert_array_equal(
        policy.decision_function(shuffled), policy.decision_function(FRAME)
    )
    with pytest.raises(feint.InputError, match=r"no column 'amount'\. Did you mean 'Amuont'"):
        policy.decision_function(FRAME.rename({"amount": "Amuont"}))
    with pytest.raises(feint.InputError, match="row 0, column 'age': 'old' is not a number"):
        policy.decision_function(FRAME.with_columns(age=pl.lit("old")))


def test_an_unseen_category_scores_as_neutral(policy):
    def score(channel):
        return policy.decision_function(FRAME[:1].with_columns(channel=pl.lit(channel, pl.String)))

    assert score("shop") < score("phone") < score("web")
    assert score("phone") == score("post")
    assert score(None) == score("web")  # the fit saw no blank, so one is most suspect


@pytest.mark.parametrize("form", [pl.DataFrame, pd.DataFrame])
def test_a_number_can_be_declared_a_category(form):
    zips = np.tile([100, 200, 300], 50)
    policy = feint.InspectionPolicy(budget=0.3, columns={"zip": "category"})
    policy.fit(form({"zip": zips}), zips == 200)
    low, unseen, high, also_unseen = policy.decision_function(form({"zip": [100, 199, 200, 0]}))
    assert low < unseen == also_unseen < high
    assert policy.decision_function(form({"zip": ["200"]})) == high
    attacked = feint.best_response(policy, form({"zip": [200]}), threat=STRONG).X
    assert attacked["zip"][0] in (100, 300)


@pytest.mark.slow
def test_dates_are_left_out_with_a_note(policy):
    dated = FRAME.with_columns(sent=datetime.date(2024, 1, 31))
    for X in dated, dated.to_pandas():
        with pytest.warns(feint.FeintWarning, match="leaves out 'sent'"):
            other = feint.InspectionPolicy(budget=0.2, threat=feint.Threat(immutable=["sent"])).fit(
                X, LABELS
            )
        np.testing.assert_array_equal(other.decision_function(X), policy.decision_function(FRAME))


def test_constant_and_empty_columns_are_harmless(policy):
    X = FRAME.with_columns(same=5, blank=None, no_text=pl.lit(None, pl.String))
    other = feint.InspectionPolicy(budget=0.2).fit(X, LABELS)
    assert other.score(X, LABELS) == pytest.approx(policy.score(FRAME, LABELS), abs=0.01)


def test_bins_set_a_common_zero_apart_and_halve_the_ends():
    values = np.concatenate([np.zeros(2000), np.arange(-639, 641) - 0.5])
    schema, rows = infer(inputs.read(values[:, None]))
    levels = quantile_levels(schema, rows, np.ones(len(values)))
    sizes = np.bincount(levels.of(np.zeros(len(values), np.int32), values))
    half = [10, 10, 20, 40] + [80] * 7
    assert sizes.tolist() == [*half, 2000, *half[::-1]]
    typical = levels.typical[:-1]
    assert levels.of(np.zeros(len(typical), np.int32), typical).tolist() == list(range(23))
