"""What `feint fit` prints."""

from pathlib import Path

from feint.evaluation.comparison import FitResult
from feint.evaluation.setting_figures import action_settings
from feint.report.comparison_wording import comparison_paragraphs, of_winning_baseline
from feint.report.threat_wording import threat_in_words
from feint.report.wording import amount, labels_in_words, percent, saving, setting
from feint.scores.rule import needs_model

_WORTH_A_GATE = 0.01  # of the attacks' value


def fit_paragraphs(
    result: FitResult, label: str, target: float | None, output: Path | None
) -> list[str]:
    fitted, settings = result.fitted, result.fitted.settings
    lines = [*filter(None, map(of_winning_baseline, result.held_out))][:1]
    lines.append(labels_in_words(label, result.label_values))
    rows, count = f"held-out rows ({result.held_out_by})", result.held_out_rows
    actions = action_settings(settings.actions, fitted.action_prices)
    for threat, comparison in zip(settings.threats, result.held_out, strict=True):
        lines.append(threat_in_words(fitted.moves(threat), fitted.rule.schema))
        lines += comparison_paragraphs(
            comparison, count, rows, result.held_out_budget, settings.base_rate, actions
        )
        lines += [""] * (len(settings.threats) > 1)
    lines += [*_of_options(result, target), *([] if actions else [_of_budget(result)])]
    return [*lines, *_of_choice(result), _of_final_fit(result, output)]


def _of_budget(result: FitResult) -> str:
    fitted = result.fitted
    settings, price = fitted.settings, fitted.budget_price
    if price > 0:
        gain = f"{price:,.4g} in attack value"
        if result.held_out[0]["money"]:
            gain = f"{amount(price)} in money"
        elif result.counts_attacks:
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
    if (static := fitted.static) is not None:
        sentences.append(
            f"While nobody adapts, the policy catches {percent(static.caught)} and the top scores "
            f"{percent(static.top_scores)}, on rows that their scores did not see. Keeping within "
            f"{100 * (settings.max_static_loss or 0):g} points of them costs "
            f"{100 * static.cost:.1f} points of utility under attack."
        )
    return sentences


def _of_choice(result: FitResult) -> list[str]:
    choice = result.fitted.choice
    if choice is None:
        return []
    if not result.fitted.own_score:
        gain, gated = choice.gate_gain or 0.0, result.fitted.settings.gate
        if gated:
            used = choice.chosen.startswith("gated")
            saved = f"A gate on the locked columns saves {100 * gain:.1f} points, on unseen rows."
            return [saved if used else "No gate pays here, so your model's score is used as it is."]
        if gain < _WORTH_A_GATE:
            return []
        return [
            "A gate would help: always inspecting the rows that the locked columns alone give "
            f"away would save {100 * gain:.1f} points more, on unseen rows. Add --gate."
        ]
    sentence = f"feint chose its {choice.chosen} score"
    if others := [(name, loss) for name, loss in choice.losses.items() if name != choice.chosen]:
        rivals = ", ".join(f"{percent(loss)} for the {name}" for name, loss in others)
        note = ""
        if result.fitted.static is not None:
            note = " Each includes a penalty for any static loss above the limit."
        elif result.ample_budget:
            note = " Each is partly at a smaller budget, which a capacity would fall back on."
        return [
            f"{sentence}. On rows that they did not see, its loss under attack was "
            f"{percent(choice.losses[choice.chosen])}, against {rivals}.{note}"
        ]
    return [
        f"{sentence}, and tried no boosted one, because {choice.skipped}."
        if choice.skipped
        else f"{sentence}."
    ]


def _of_final_fit(result: FitResult, output: Path | None) -> str:
    total, fitted = sum(entry.rows for entry in result.label_values), result.fitted
    done = saving(output)
    if output and needs_model(fitted.rule.score):
        done += " The file cannot hold your model, so give --model to decide, audit and serve too."
    if result.frozen:
        done = f"If your model was trained on any of these rows, the figures flatter it. {done}"
    what = "a score and its curve" if fitted.own_score else "a curve over your model"
    what = what if fitted.settings.basis == "score" else "a mix of parities"
    return (
        f"These figures are of {what}, "
        f"fitted to the other {total - result.held_out_rows:,} rows. The final policy was "
        f"fitted the same way to all {total:,}. {done}"
    )
