"""An audit's findings in plain sentences, for the page and for the terminal."""

import math

from feint.core.errors import listed
from feint.evaluation.records import Figures
from feint.inspection.fitted import Fitted
from feint.inspection.rule import Trial
from feint.report.phrases import METHODS, mutable_columns, percent, setting, threat

_NOTICEABLE = 0.005
_SELDOM = 0.25  # of the share that is caught overall


def share(value: float | None) -> str:
    return percent(math.nan if value is None else value)


def interval(ends: list[float] | None) -> str:
    """Nothing, for a figure that no other rows could change."""
    if ends is None or ends[1] - ends[0] < 1e-9:
        return ""
    return "\N{EN DASH}".join(percent(end)[:-1] for end in ends)


def points(gain: float) -> str:
    return f"{round(100 * gain, 1) + 0.0:+.1f}".replace("-", "−")


def segment_name(segment: Figures) -> str:
    if segment["values"] > 1:
        return f"({segment['values']:,} other values)"
    return "(empty)" if segment["value"] is None else str(segment["value"])


def overlaps(figures: Figures) -> list[str]:
    own = "The policy" if figures["kind"] == "policy" else "The model"
    return [
        f"{model} was fitted to {'these very' if part > 0.95 else f'about {part:.0%} of these'} "
        "rows, so the figures flatter it. Audit new rows."
        for model, key in ((own, "overlap"), ("The other model", "against_overlap"))
        if (part := figures[key])
    ]


def findings(figures: Figures, study: Figures) -> list[str]:
    """What the policy buys against one threat, and what it costs if nobody adapts."""
    results, budget = study["results"], figures["budget"]
    before, after = results["policy"]["before"], results["policy"]["after"]
    caught, forfeited = share(after["caught"]), share(after["forfeited"])
    whole = "attacks" if figures["counts_attacks"] else "the attacks' value"
    parts = f"catches {caught}, and they give up {forfeited} to evade it"
    if not after["forfeited"]:
        parts = "catches all of that, since no evasion is worth its cost"
    sentences = [
        f"Once attackers adapt, the policy stops {share(after['stopped'])} of {whole}. It {parts}."
    ]
    if after["caught"] - after["caught_worst"] > _NOTICEABLE:
        sentences.append(
            "Some attackers do as well by evading as not. If they all evade, as much is stopped, "
            f"but only {share(after['caught_worst'])} is caught."
        )
    rivals = [name for name in results if name not in ("policy", "against")]
    rival = max(rivals, key=lambda name: results[name]["after"]["stopped"])
    theirs = results[rival]["after"]
    sentences.append(
        f"The best baseline, {METHODS[rival].lower()}, stops {share(theirs['stopped'])}: "
        f"{share(theirs['caught'])} caught and {share(theirs['forfeited'])} forfeited."
    )
    price = ""
    if "top_scores" in results:
        top = results["top_scores"]["before"]["caught"]
        price = f", where inspecting the top scores would catch {share(top)}"
    sentences.append(f"If nobody adapts, the policy catches {share(before['caught'])}{price}.")
    spent = f"It inspects {share(before['inspected'])} of rows, on a budget of {setting(budget)}"
    least = study["intervals"]["policy"]["before"]["inspected_after"][0]
    over = ", and so overspends: these rows are unlike those that set the budget"
    sentences.append(f"{spent}{over if least > 1.05 * budget else ''}.")
    return sentences


def beside_other(study: Figures) -> str:
    gains = study["against"]
    low, high = gains["stopped"]["interval"]
    verdict = "more than" if low > 0 else "less than" if high < 0 else "about as much as"
    return (
        f"Under attack, this policy stops {verdict} the other model: "
        f"{points(gains['stopped']['gain'])} points (95% interval {points(low)} to {points(high)}),"
        f" of which {points(gains['caught']['gain'])} caught and "
        f"{points(gains['forfeited']['gain'])} forfeited."
    )


def blind_spots(study: Figures) -> list[Figures]:
    """The segments whose attacks are caught far less often than the rest."""
    seldom = _SELDOM * study["results"]["policy"]["after"]["caught"]
    caught = ((s, s["results"]["policy"]["after"]["caught"]) for s in study["segments"] or ())
    return [segment for segment, part in caught if part is not None and part < seldom]


def of_blind_spots(column: str, study: Figures) -> str:
    if not (blind := blind_spots(study)):
        return f"No value of {column!r} hides attacks that are caught far less often than the rest."
    return (
        f"Attacks are seldom or never caught where {column!r} is "
        f"{listed(map(segment_name, blind), 5)}. They are "
        f"{share(sum(segment['share_of_value'] for segment in blind))} of all."
    )


def of_wrong_guess(study: Figures) -> str:
    guess = study["wrong_guess"]
    (least, *_, other), (worst, *_, decayed) = guess["truths"], guess["saved"]
    return (
        f"If δ is really {least['delta']:.3g} and not {other['delta']:.3g}, the saved policy stops "
        f"{share(worst['stopped'])} ({share(worst['caught'])} caught, {share(worst['forfeited'])} "
        f"forfeited). If the decay is {other['decay']}, it stops {share(decayed['stopped'])} "
        f"({share(decayed['caught'])} caught, {share(decayed['forfeited'])} forfeited)."
    )


def is_exact(figures: object) -> bool:
    """Whether every attack behind these figures is a proven best response."""
    if isinstance(figures, dict):
        return bool(figures.get("exact", True)) and all(map(is_exact, figures.values()))
    return not isinstance(figures, list) or all(map(is_exact, figures))


def why_absent(figures: Figures, part: str) -> str:
    if part == "weights":
        return "This score is no sum of one term for each column, so there are no weights to show."
    if figures["scores"]["thresholds"] is None:
        return (
            "A policy on the parity basis has no curve over a score, so nothing can be refitted "
            "short of a whole new fit. To compare, run feint fit with another budget or δ."
        )
    return (
        "These rows are too few to refit a curve to one half and score it on the other. That "
        "takes about ten distinct rows of each class."
    )


def described(figures: Figures, fitted: Fitted, trials: list[Trial]) -> Figures:
    """With each threat in words, and the first one's table at the top."""
    for study, trial in zip(figures["threats"], trials, strict=True):
        study["description"] = threat(trial.moves, fitted.rule.schema)
        study["mutable_columns"] = mutable_columns(trial.moves, fitted.rule.schema)
    first = figures["threats"][0]
    return {key: first[key] for key in ("threat", "mutable_columns", "results")} | figures
