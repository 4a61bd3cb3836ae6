"""Each study's results as a picture."""

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from experiments.deletion.methods import DELETION_SVM, LP, ONLINE, SINGLE_PASS, SVM

_STYLES = {LP: "C2D-", ONLINE: "C0o-", SINGLE_PASS: "C0o:", DELETION_SVM: "C1s--", SVM: "C3v-"}
_OTHERS = ("C4o-", "C9s--", "C5v-", "C6^:")
_ERROR = "Test error under attack"


def against_deletions(results):
    figure = Figure((9, 7), layout="constrained")
    for axes, own in zip(figure.subplots(2, 2).flat, results.partition_by("table"), strict=True):
        _lines(axes, own, "method", "N", "attacked")
        axes.set(title=own["table"][0], xlabel="Features deleted, N", ylabel=_ERROR)
        axes.set_xticks(own["N"].unique())
    figure.axes[0].legend()
    return figure


def margins(results):
    figure = Figure((9, 3.2), layout="constrained")
    tables = results.partition_by("table")
    for axes, own in zip(figure.subplots(1, len(tables), sharey=True), tables, strict=True):
        _lines(axes, own, "method", "split", "attacked", linestyle="none")
        axes.set(title=f"{own['table'][0]}, N = {own['N'][0]}", xlabel="Split", ylim=(0, 0.55))
    figure.axes[0].set_ylabel(_ERROR)
    figure.axes[0].legend()
    return figure


def unequal_values(results):
    labels = {"xlabel": "Value deleted, N", "title": "Spambase, valued by mutual information"}
    return _single(results, "method", "N", "attacked", ylabel=_ERROR, **labels)


def corruption(results):
    labels = {"xlabel": "Redundant features", "title": "A tenth of the features are attacked"}
    return _single(results, "attack", "features", "attacked", xscale="log", ylabel=_ERROR, **labels)


def norms(results):
    labels = {"xlabel": "Features that hold 90% of Σ|w|", "ylabel": "Test error at N = 10"}
    title = "USPS, trained at N = 2, for five radii of each ball"
    return _single(results, "norm", "features", "attacked", title=title, **labels)


def generalization(results):
    names = {"gap": "Test less training error", "rate": "The bound's rate"}
    lines = results.select("rows", *(pl.col(old).alias(new) for old, new in names.items()))
    labels = {"xlabel": "Training rows", "title": "Spambase under attack, N = 2", "xscale": "log"}
    figure = _single(lines.unpivot(index="rows"), "variable", "rows", "value", **labels)
    figure.axes[0].set_yscale("log")
    return figure


def _single(results, by, x, y, **labels):
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    _lines(axes, results, by, x, y)
    axes.set(**labels)
    axes.legend()
    return figure


def _lines(axes, results, by, x, y, **options):
    for place, line in enumerate(results.partition_by(by)):
        style = _STYLES.get(line[by][0]) or _OTHERS[place]
        drawn = axes.plot(line[x], line[y], style, label=line[by][0], markersize=4)
        drawn[0].set(**options)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
