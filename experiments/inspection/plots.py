"""The results as pictures and as Markdown."""

import polars as pl
from matplotlib.figure import Figure

# A colour for each kind of method, and a line for each source of p(x).
STYLES = {
    "NB": "C0o-",
    "SPG": "C0s--",
    "Literal AAS(NB)": "C3o-",
    "Literal AAS(SPG)": "C3s--",
    "AAS(NB)": "C1o-",
    "AAS(SPG)": "C1s--",
    "AAS(labels)": "C1^:",
    "Noisy output": "C4v-",
    "Bounded weights": "C9v-",
    "feint": "C2D-",
    "Nothing": "k:",
}


def attackers(timings, path):
    by_delta = timings.partition_by("delta")
    figure = Figure((9, 3 * len(by_delta)), layout="constrained")
    for (payoff, seconds), own in zip(figure.subplots(len(by_delta), 2), by_delta, strict=True):
        for line, style in zip(own.partition_by("attacker"), ("o-", "x--", "+:"), strict=False):
            payoff.plot(line["parities"], line["payoff"], style, label=line["attacker"][0])
            seconds.plot(line["parities"], line["microseconds"], style)
        shared = {"title": f"δ = {own['delta'][0]:g}", "xlabel": "Parities", "xscale": "log"}
        payoff.set(ylabel="Mean payoff", **shared)
        seconds.set(ylabel="µs a row", yscale="log", **shared)
    figure.axes[0].legend()
    figure.suptitle("Figure 1: the three attackers, on unseen spam")
    figure.savefig(path)


def methods(results, path):
    panels = results.filter(pl.col("period") != "all").partition_by("budget", "value")
    figure = Figure((2.5 + 3.2 * len(panels), 4.2), layout="constrained")
    for axes, own in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for line in own.partition_by("method"):
            name = line["method"][0]
            axes.plot(line["period"], line["utility"], STYLES[name], label=name, markersize=4)
        axes.set_title(f"Budget {own['budget'][0]:g}, V = {own['value'][0]:g}")
        axes.set_xlabel("Part of each mailbox")
    figure.axes[0].set_ylabel("Utility")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.suptitle(_heading(results))
    figure.savefig(path)


def tables(results):
    lines = ["# Utility (share caught, share inspected) on the whole future", ""]
    lines.append("A star marks an attack that is not proven to be the best.")
    for own in results.filter(period="all").partition_by("words", "figure"):
        panels = own.select("budget", "value").unique(maintain_order=True).rows()
        heads = [f"Budget {budget:g}, V = {value:g}" for budget, value in panels]
        lines += ["", f"## {_heading(own)}", "", _row("Method", *heads)]
        lines.append(_row("---", *["--:"] * len(heads)))
        for line in own.partition_by("method"):
            figures = line.select("utility", "caught", "inspected", "exact").rows()
            cells = [f"{u:.3f}{'' if e else '*'} ({c:.0%}, {i:.0%})" for u, c, i, e in figures]
            lines.append(_row(line["method"][0], *cells))
    return "\n".join(lines) + "\n"


def _heading(results):
    number, title, words, delta = results.select("figure", "title", "words", "delta").row(0)
    return f"{f'Figure {number}' if number else 'Also'}: {title}, {words} words, δ = {delta:g}"


def _row(*cells):
    return f"| {' | '.join(cells)} |"
