"""A policy's results in plain sentences and tables, for the terminal and for the page."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from feint.core.errors import listed
from feint.core.types import Bools
from feint.data.schema import Schema
from feint.evaluation.comparison import FitResult
from feint.evaluation.figures import (
    EvaluationFigures,
    Gains,
    PolicyFigures,
    PolicyUnderThreat,
    Results,
    SegmentShares,
)
from feint.game.game import Game
from feint.game.moves import Moves
from feint.report.wording import (
    METHODS,
    is_exact,
    labels_in_words,
    percent,
    points,
    saving,
    segment_name,
    segment_table,
    setting,
    table_line,
)
from feint.scores.rule import needs_model

_HEADINGS = {
    "caught": "caught",
    "forfeited": "forfeited",
    "stopped": "stopped",
    "inspected_after": "inspected",
    "precision": "precision",
}
_NOTICEABLE = 0.005
_SELDOM = 0.25  # of the share that is caught overall


def mutable_columns(moves: Moves, schema: Schema) -> list[str | int]:
    return [schema.name(j) for j in np.flatnonzero(_by_input(moves.mutable, schema))]


def _by_input(mask: Bools, schema: Schema) -> Bools:
    """For each of the user's own columns. A text counts if any of its words does."""
    own = mask[: schema.input_width].copy()
    for text in schema.texts:
        own[text.column] = mask[text.span.start : text.span.stop].any()
    return own


def threat_in_words(moves: Moves, schema: Schema) -> str:
    rules, mutable, width = moves.threat, _by_input(moves.mutable, schema), schema.input_width

    def names(mask: Bools) -> str:
        return listed(map(schema.name, np.flatnonzero(mask)), 4)

    if not mutable.any():
        return "The attacker may change no column."
    if mutable.all():
        columns = f"all {width:,} columns" if width > 1 else names(mutable)
    elif 2 * mutable.sum() > width:
        columns = f"every column but {names(~mutable)}"
    else:
        columns = f"only {names(mutable)}"
    unusual = _by_input(moves.mutable & (moves.cost != 1), schema)
    change = "each change" if rules.decay == "exponential" else "the first change"
    sentences = [
        f"The attacker may change {columns}.",
        f"At delta = {rules.delta:g}, {change}{' of cost 1' if unusual.any() else ''} costs the "
        f"attacker {1 - moves.decay(np.ones(1))[0]:.0%} of the payoff.",
    ]
    if any(mutable[text.column] for text in schema.texts):
        sentences.insert(1, "In a text, each word added or dropped is one change.")
    if unusual.any():
        sentences.append(f"Other costs apply to {names(unusual)}.")
    if (one_way := _by_input(moves.mutable & (moves.direction != 0), schema)).any():
        sentences.append(f"It can move {names(one_way)} one way only.")
    if rules.max_changes is not None:
        sentences.append(f"An attack changes at most {rules.max_changes} of the columns.")
    if rules.adaptive_share < 1:
        sentences.append(f"{setting(rules.adaptive_share)} of attackers adapt.")
    return " ".join(sentences)


def described(figures: PolicyFigures, games: Sequence[Game]) -> PolicyFigures:
    """With each threat in words, and the first one's table at the top."""
    for audited, game in zip(figures["threats"], games, strict=True):
        audited["description"] = threat_in_words(game.moves, game.schema)
        audited["mutable_columns"] = mutable_columns(game.moves, game.schema)
    first = figures["threats"][0]
    return {
        "threat": first["threat"],
        "mutable_columns": first["mutable_columns"],
        "results": first["results"],
        **figures,
    }


def fit_paragraphs(
    result: FitResult, label: str, target: float | None, output: Path | None
) -> list[str]:
    fitted, lines = result.fitted, [labels_in_words(label, result.label_values)]
    settings, rows = fitted.settings, f"held-out rows ({result.held_out_by})"
    for threat, results in zip(settings.threats, result.held_out, strict=True):
        lines.append(threat_in_words(fitted.moves(threat), fitted.rule.schema))
        lines += _comparison(
            results, result.held_out_rows, rows, result.held_out_budget, settings.base_rate
        )
        lines += [""] * (len(settings.threats) > 1)
    return [*lines, *_of_options(result, target), _of_budget(result), _of_final_fit(result, output)]


def audit_paragraphs(figures: PolicyFigures) -> list[str]:
    lines = list[str]()
    for audited in figures["threats"]:
        lines += [""] * bool(lines)
        lines.append(audited["description"])
        lines += _comparison(
            audited["results"], figures["rows"], "rows", figures["budget"], figures["base_rate"]
        )
        if audited["against"]:
            lines += ["", beside_other(audited["against"])]
        if audited["segments"]:
            segments = [(own, own["results"]["policy"]["after"]) for own in audited["segments"]]
            lines.append(segment_table(segments, "After they adapt", _HEADINGS))
            lines.append(of_blind_spots(figures["by"], audited))
    return lines


def findings(figures: PolicyFigures, audited: PolicyUnderThreat) -> list[str]:
    """What the policy buys against one threat, and what it costs if nobody adapts."""
    results, budget = audited["results"], figures["budget"]
    before, after = results["policy"]["before"], results["policy"]["after"]
    caught, forfeited = percent(after["caught"]), percent(after["forfeited"])
    whole = "attacks" if figures["counts_attacks"] else "the attacks' value"
    parts = f"catches {caught}, and they give up {forfeited} to evade it"
    if not after["forfeited"]:
        parts = "catches all of that, since no evasion is worth its cost"
    sentences = [
        f"Once attackers adapt, the policy stops {percent(after['stopped'])} of {whole}. "
        f"It {parts}."
    ]
    if after["caught"] - after["caught_worst"] > _NOTICEABLE:
        sentences.append(
            "Some attackers do as well by evading as not. If they all evade, as much is stopped, "
            f"but only {percent(after['caught_worst'])} is caught."
        )
    rivals = [name for name in results if name not in ("policy", "against")]
    rival = max(rivals, key=lambda name: results[name]["after"]["stopped"])
    theirs = results[rival]["after"]
    sentences.append(
        f"The best baseline, {METHODS[rival].lower()}, stops {percent(theirs['stopped'])}: "
        f"{percent(theirs['caught'])} caught and {percent(theirs['forfeited'])} forfeited."
    )
    price = ""
    if "top_scores" in results:
        top = results["top_scores"]["before"]["caught"]
        price = f", where inspecting the top scores would catch {percent(top)}"
    sentences.append(f"If nobody adapts, the policy catches {percent(before['caught'])}{price}.")
    spent = f"It inspects {percent(before['inspected'])} of rows, on a budget of {setting(budget)}"
    least, _ = audited["intervals"]["policy"]["before"]["inspected_after"] or (0.0, 0.0)
    over = ", and so overspends: these rows are unlike those that set the budget"
    sentences.append(f"{spent}{over if least > 1.05 * budget else ''}.")
    return sentences


def beside_other(gains: Gains) -> str:
    low, high = gains["stopped"]["interval"]
    verdict = "more than" if low > 0 else "less than" if high < 0 else "about as much as"
    return (
        f"Under attack, this policy stops {verdict} the other model: "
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


def of_wrong_guess(audited: PolicyUnderThreat) -> str:
    guess = audited["wrong_guess"]
    (least, *_, other), (worst, *_, decayed) = guess["truths"], guess["saved"]

    def stopped(own: EvaluationFigures) -> str:
        parts = f"{percent(own['caught'])} caught, {percent(own['forfeited'])} forfeited"
        return f"{percent(own['stopped'])} ({parts})"

    return (
        f"If δ is really {least['delta']:.3g} and not {other['delta']:.3g}, the saved policy stops "
        f"{stopped(worst)}. If the decay is {other['decay']}, it stops {stopped(decayed)}."
    )


def why_absent(figures: PolicyFigures, part: str) -> str:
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


def _comparison(
    results: Results, count: int, rows: str, budget: float, base_rate: float | None
) -> list[str]:
    lines = []
    for title, adapted in ("Before attackers adapt", False), ("After they adapt", True):
        lines.append(table_line(title, _HEADINGS.values()))
        for name, both in results.items():
            own = both["after"] if adapted else both["before"]
            shares = own["caught"], own["forfeited"], own["stopped"], own["inspected_after"]
            lines.append(
                table_line(f"  {METHODS[name]}", map(percent, (*shares, own["precision"])))
            )
    policy, noise = results["policy"], 3 * math.sqrt(budget * (1 - budget) / count)
    notes = (
        "Caught is attack value that is inspected. Forfeited is what attackers give up to evade, "
        "and rests on the assumed delta. If ties between evasions go against it, feint catches "
        f"{percent(policy['after']['caught_worst'])}. "
        + ("Every attack is exact." if is_exact(results) else "The attacks are not exact.")
    )
    if policy["before"]["inspected"] > 1.2 * budget + noise:
        notes += " The policy overspends here: these rows are unlike those that set its budget."
    rate = "" if base_rate is None else f", reweighted to {setting(base_rate)} attacks"
    heading = f"On {count:,} {rows}{rate}, with a budget of {setting(budget)}:"
    return ["", heading, "\n" + "\n".join(lines) + "\n", notes]


def _of_budget(result: FitResult) -> str:
    fitted = result.fitted
    settings, price = fitted.settings, fitted.budget_price
    if price > 0:
        gain = f"{price:,.4g} in attack value"
        if result.counts_attacks:
            gain = f"{percent(price)} of an attack"
        net = ", net of false alarms" if result.pays_for_alarms else ""
        first = f"The budget is spent, and the last review stops {gain}{net}."
    else:
        why = (
            "would cost more in false alarms than they stop"
            if result.pays_for_alarms
            else "would stop no more attacks"
        )
        first = f"The policy inspects {percent(result.spent)} of rows"
        left = settings.budget - result.spent > 1e-6 and settings.budget_confidence is None
        first += f"{', and leaves budget' if left else ''}: more reviews {why}."
    return f"{first} A budget of {setting(fitted.sufficient_budget)} does within one point as well."


def _of_options(result: FitResult, target: float | None) -> list[str]:
    fitted, sentences = result.fitted, []
    settings = fitted.settings
    if target is not None:
        sentences.append(
            f"The smallest budget that stops {setting(target)} of the attacks' value, on the "
            f"rows of the fit, is {setting(settings.budget)}."
        )
    if len(settings.threats) > 1:
        sentences.append(
            f"Under none of the {len(settings.threats)} threats does the policy give up more than "
            f"{100 * fitted.certificate.upper:.1f} points of utility beside that threat's own best."
        )
    if settings.budget_confidence is not None:
        sentences.append(
            f"So that the budget holds on new traffic with {setting(settings.budget_confidence)} "
            f"confidence, the policy inspects {percent(result.spent)} of these rows."
        )
    if settings.override is not None:
        sentences.append(
            f"Every row that scores {settings.override:g} or more is inspected, which costs "
            f"{100 * fitted.override_cost:.1f} points of utility."
        )
    return sentences


def _of_final_fit(result: FitResult, output: Path | None) -> str:
    total, fitted = sum(entry.rows for entry in result.label_values), result.fitted
    done = saving(output)
    if output and needs_model(fitted.rule.score):
        done += " The file cannot hold your model, so give --model to decide, audit and serve too."
    if result.frozen:
        done = f"If your model was trained on any of these rows, the figures flatter it. {done}"
    what = "a bounded score and its curve" if fitted.own_score else "a curve over your model"
    what = what if fitted.settings.basis == "score" else "a mix of parities"
    return (
        f"These figures are of {what}, "
        f"fitted to the other {total - result.held_out_rows:,} rows. The final policy was "
        f"fitted the same way to all {total:,}. {done}"
    )
