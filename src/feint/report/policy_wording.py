"""The audit of a policy in plain sentences and tables, for the terminal and for the page."""

import math

from feint.core.errors import counted, listed
from feint.evaluation.figures import (
    EvaluationFigures,
    Gains,
    PolicyFigures,
    PolicyUnderThreat,
    SegmentShares,
)
from feint.report.comparison_wording import (
    HEADINGS,
    best_baseline,
    budget_in_words,
    comparison_paragraphs,
    losses_under_attack,
    method_names,
    of_split_payments,
    of_winning_baseline,
    pays_for_alarms,
    whole,
)
from feint.report.wording import percent, points, segment_name, segment_table, setting

_NOTICEABLE = 0.005
_SELDOM = 0.25  # of the share that is caught overall


def audit_paragraphs(figures: PolicyFigures) -> tuple[list[str], list[str]]:
    """Those that must be read first, and the tables."""
    lines, own_model = list[str](), figures["own_model"] is not None
    for audited in figures["threats"]:
        lines += [""] * bool(lines)
        lines.append(audited["description"])
        limits = figures["budget"], figures["base_rate"], figures["actions"]
        lines += comparison_paragraphs(audited, figures["rows"], "rows", *limits, own_model)
        lines += filter(None, [of_retries(audited)])
        if audited["against"]:
            lines += ["", beside_other(audited["against"], figures)]
        if audited["segments"]:
            segments = [(own, own["results"]["policy"]["after"]) for own in audited["segments"]]
            lines.append(segment_table(segments, "After they adapt", HEADINGS))
            lines.append(of_blind_spots(figures["by"], audited))
    if own_model:
        return [" ".join(findings(figures, figures["threats"][0])), ""], lines
    return [*filter(None, map(of_winning_baseline, figures["threats"]))][:1], lines


def subject(figures: PolicyFigures) -> str:
    return "the policy" if figures["own_model"] is None else "your model"


def findings(figures: PolicyFigures, audited: PolicyUnderThreat) -> list[str]:
    """What the policy buys against one threat, and what it costs if nobody adapts."""
    if figures["own_model"] is not None:
        return _of_own_model(figures, audited)
    results, names = audited["results"], method_names(audited)
    before, after = results["policy"]["before"], results["policy"]["after"]
    caught, forfeited = percent(after["caught"]), percent(after["forfeited"])
    parts = f"catches {caught}, and they give up {forfeited} to evade it"
    if not after["forfeited"]:
        parts = "catches all of that, since no evasion is worth its cost"
    sentences = [
        f"Once attackers adapt, the policy stops {percent(after['stopped'])} of "
        f"{whole(audited['money'], figures['counts_attacks'])}. It {parts}."
    ]
    if winner := of_winning_baseline(audited):
        sentences.append(winner)
    else:
        theirs = results[rival := best_baseline(audited)]["after"]
        sentences.append(
            f'The best baseline, "{names[rival]}", stops {percent(theirs["stopped"])}: '
            f"{percent(theirs['caught'])} caught and {percent(theirs['forfeited'])} forfeited."
        )
        if pays_for_alarms(audited):
            losses = losses_under_attack(audited)
            sentences.append(
                f"With the cost of false alarms, its loss is {percent(losses[rival])}, and the "
                f"policy's {percent(losses['policy'])}."
            )
    if after["caught"] - after["caught_worst"] > _NOTICEABLE:
        sentences.append(
            "Some attackers do as well by evading as not. If they all evade, as much is stopped, "
            f"but only {percent(after['caught_worst'])} is caught."
        )
    price = ""
    if tops := [name for name in results if name.endswith(("top_scores", "thresholds"))]:
        top = max(results[name]["before"]["caught"] for name in tops)
        price = f", where inspecting the top scores would catch {percent(top)}"
    sentences.append(f"If nobody adapts, the policy catches {percent(before['caught'])}{price}.")
    budget, actions = figures["budget"], figures["actions"]
    spent = f"It {'acts on' if actions else 'inspects'} {percent(before['inspected'])} of rows, on "
    least, _ = audited["intervals"]["policy"]["before"]["inspected_after"] or (0.0, 0.0)
    over = ", and so overspends: these rows are unlike those that set the budget"
    over *= least > 1.05 * budget and not actions
    sentences.append(f"{spent}{budget_in_words(budget, actions)}{over}.")
    return [*sentences, *filter(None, [of_split_payments(audited)])]


def _of_own_model(figures: PolicyFigures, audited: PolicyUnderThreat) -> list[str]:
    results, used = audited["results"], figures["own_model"]
    assert used is not None
    before, after = results["policy"]["before"], results["policy"]["after"]
    how = f"With its top {setting(figures['budget'])} of rows inspected"
    if used["cut"] is not None:
        scale = "probability" if used["cut_is_probability"] else "score"
        how = f"With a cut at a {scale} of {used['cut']:g}"
    sentences = [
        f"{how}, your model catches {percent(before['caught'])} of "
        f"{whole(audited['money'], figures['counts_attacks'])} today, and "
        f"{percent(after['caught'])} once attackers adapt.",
        f"They give up {percent(after['forfeited'])} to evade it, so it then stops "
        f"{percent(after['stopped'])}.",
    ]
    theirs = results[rival := best_baseline(audited)]["after"]
    if theirs["stopped"] > after["stopped"] + _NOTICEABLE:
        sentences.append(
            f'On the same budget, "{method_names(audited)[rival]}" stops '
            f"{percent(theirs['stopped'])}, and catches {percent(theirs['caught'])}."
        )
    return sentences


def of_retries(audited: PolicyUnderThreat) -> str:
    once, *more = audited["retries"]
    if once["by_id"] - more[-1]["by_id"] < 1e-9:
        return ""
    falls = " and ".join(f"{percent(own['by_id'])} in {own['tries']}" for own in more)
    return (
        f"If a sender repeats an attack until it passes, caught falls from "
        f"{percent(once['by_id'])} in one try to {falls}, when each id has its own draw. With one "
        f"draw for each unit, such as an account, it stays at {percent(more[-1]['by_unit'])}."
    )


def retry_rows(audited: PolicyUnderThreat, figures: PolicyFigures) -> list[list[str]]:
    tries = audited["retries"]
    head = f"Caught, of {whole(audited['money'], figures['counts_attacks'])}"
    return [
        [head, *(counted(own["tries"], "try", "tries") for own in tries)],
        ["A draw for each id", *(percent(own["by_id"]) for own in tries)],
        ["A draw for each unit", *(percent(own["by_unit"]) for own in tries)],
    ]


def one_change_rows(audited: PolicyUnderThreat) -> list[list[str]]:
    rows = [["Column or move", "cost", "pays above", "largest fall", "pays"]]
    for own in audited["one_change"]:
        fall = math.inf if own["fall"] is None else own["fall"]
        figures = (f"{x:.3g}".replace("inf", "∞") for x in (own["cost"], own["allowed"], fall))
        pays = "yes" if fall > own["allowed"] + 1e-6 else "no" if own["exact"] else "not found"
        rows.append([str(own["column"]), *figures, pays])
    return rows


def beside_other(gains: Gains, figures: PolicyFigures) -> str:
    low, high = gains["stopped"]["interval"]
    verdict = "more than" if low > 0 else "less than" if high < 0 else "about as much as"
    return (
        f"Under attack, {subject(figures)} stops {verdict} the other model: "
        f"{points(gains['stopped']['gain'])} points (95% interval {points(low)} to {points(high)}),"
        f" of which {points(gains['caught']['gain'])} caught and "
        f"{points(gains['forfeited']['gain'])} forfeited."
    )


def blind_spots(audited: PolicyUnderThreat) -> list[SegmentShares]:
    """The segments whose attacks are caught far less often than the rest."""
    seldom = _SELDOM * audited["results"]["policy"]["after"]["caught"]
    caught = ((s, s["results"]["policy"]["after"]["caught"]) for s in audited["segments"] or ())
    return [segment for segment, part in caught if part is not None and part < seldom]


def of_blind_spots(column: str | None, audited: PolicyUnderThreat) -> str:
    if not (blind := blind_spots(audited)):
        return f"No value of {column!r} hides attacks that are caught far less often than the rest."
    return (
        f"Attacks are seldom or never caught where {column!r} is "
        f"{listed(map(segment_name, blind), 5)}. They are "
        f"{percent(sum(segment['share_of_value'] for segment in blind))} of all."
    )


def of_wrong_guess(audited: PolicyUnderThreat, figures: PolicyFigures) -> str:
    guess = audited["wrong_guess"]
    (least, *_, other), (worst, *_, decayed) = guess["truths"], guess["saved"]

    def stopped(own: EvaluationFigures) -> str:
        parts = f"{percent(own['caught'])} caught, {percent(own['forfeited'])} forfeited"
        return f"{percent(own['stopped'])} ({parts})"

    return (
        f"If δ is really {least['delta']:.3g} and not {other['delta']:.3g}, {subject(figures)} "
        f"stops {stopped(worst)}. If the decay is {other['decay']}, it stops {stopped(decayed)}."
    )


def why_absent(figures: PolicyFigures, part: str) -> str:
    if part == "weights":
        return "This score does not add up one term for each column, so it has no weights to show."
    if figures["scores"]["thresholds"] is None:
        return (
            "A policy on the parity basis has no curve over a score, so nothing can be refitted "
            "short of a whole new fit. To compare, run feint fit with another budget or δ."
        )
    return (
        "These rows are too few to refit a curve to one half and score it on the other. That "
        "takes about ten distinct rows of each class."
    )
