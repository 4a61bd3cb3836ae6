"""What to note of a fitted model."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import feint
from golden import reading
from golden.transcript import KEY


def bits(flags):
    return "".join(str(int(flag)) for flag in flags)


def note_fitted(golden, model):
    golden.text("repr", f"{model!r}\n{model.certificate_!r}")
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    fitted = {name: getattr(model, name) for name in names}
    if fitted.get("estimator_") is not None:
        fitted["estimator_"] = type(model.estimator_).__name__
    golden.value("fitted attributes", fitted)


def note_response(golden, title, *arguments, **options):
    response = golden.call(title, feint.best_response, *arguments, **options)
    fields = {name: getattr(response, name) for name in ("cost", "payoff", "exact", "certificate")}
    X = response.X
    rows = X.toarray() if hasattr(X, "toarray") else X
    rows = rows.rows() if hasattr(rows, "rows") else np.asarray(rows)
    golden.value(title, fields | {"edits": response.edits, "type": type(X).__name__, "X": rows})


def note_saved(golden, model, X, without=(), **loading):
    model.save("model.feint")
    golden.model_file("model.feint", without)
    loaded = feint.load("model.feint", **loading)
    loaded.save("again.feint")
    np.testing.assert_allclose(loaded.decision_function(X), model.decision_function(X), atol=1e-9)
    same = Path("again.feint").read_bytes() == Path("model.feint").read_bytes()
    golden.text("loaded", f"{loaded!r}\nsaved again, the file is the same: {same}")


def note_policy(golden, policy, X, y, without=(), **loading):
    """On rows that the fit did not see."""
    note_fitted(golden, policy)
    golden.value("scores", reading.array(policy.decision_function(X)))
    golden.value("probabilities", reading.array(policy.inspection_probability(X)))
    golden.text("decisions", bits(policy.decide(X, ids=range(len(y)), key=KEY)))
    golden.value("evaluate", golden.call("evaluate", feint.evaluate, policy, X, y))
    golden.value("score", policy.score(X, y))
    attacks = np.flatnonzero(y)[:6]
    rows = [X[row] for row in attacks] if isinstance(X, list) else getattr(X, "iloc", X)[attacks]
    note_response(golden, "best response", policy, rows, threat=feint.Threat(delta=0.137))
    note_saved(golden, policy, X, without, **loading)


def note_classifier(golden, model, X, y):
    note_fitted(golden, model)
    golden.value("scores", reading.array(model.decision_function(X)))
    golden.text("predictions", bits(model.predict(X)))
    golden.value("certify", reading.array(model.certify(X)))
    golden.value("evaluate", feint.evaluate(model, X, y))
    note_response(golden, "best response", model, X[:5], y[:5])
    note_saved(golden, model, X)


def note_audit(golden, *arguments, **options):
    report = golden.call("audit", feint.audit, *arguments, **options)
    golden.value("audit", report.figures)
    return report


def note_plots(golden, report):
    ax = Figure().subplots()
    for name in (name for name in dir(report) if name.startswith("plot_")):
        if golden.call(name, getattr(report, name), ax):
            golden.value(name, [ax.get_xlabel(), ax.get_ylabel(), len(ax.lines), len(ax.patches)])
            ax = Figure().subplots()
