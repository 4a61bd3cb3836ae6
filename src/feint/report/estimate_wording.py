"""An estimate in sentences and tables, from its JSON."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import accumulate, combinations
from typing import Any, TypeAlias

from feint.core.errors import counted

Part: TypeAlias = Mapping[str, Any]
_MOST_PERIODS, _MOST_OF_THE_EXCESS = 31, 2 / 3


def in_words(f: Part) -> list[str]:
    """The paragraphs that the command prints."""
    said = [opening(f), *outcome_sentences(f)]
    if f["missed"]["estimate"] is None:
        said.append(headline(f))
    else:
        said.append(_summary(f))
        if has_actions(f):
            said.append(_breakdown(f, "Action", [(one["action"], one) for one in f["actions"]]))
        if len(periods := f["periods"]) > 1:
            shown = [(one["start"], one) for one in periods[-_MOST_PERIODS:]]
            said.append(_breakdown(f, "Day" if f["by"] == "day" else "Week of", shown))
            if len(periods) > _MOST_PERIODS:
                said.append(f"These are the last {len(shown)}. --json and --html have them all.")
    return [*said, *caveats(f), *drift_sentences(f), *excess_sentences(f)]


def has_actions(f: Part) -> bool:
    return any(one["action"] not in ("inspect", "allow") for one in f["actions"])


def unit(f: Part) -> str:
    return "events" if f["weight"] is None else repr(f["weight"])


def number(value: float | None, form: str = ",.0f") -> str:
    return "?" if value is None else format(value, form)


def limits(figure: Part, form: str = ",.0f") -> str:
    return f"{number(figure['low'], form)} to {number(figure['high'], form)}"


def summary_rows(part: Part) -> list[tuple[str, Part, str]]:
    """The name, figure and format of each line."""
    return [
        ("Attacks missed", part["missed"], ",.0f"),
        ("Attacks caught", part["caught"], ",.0f"),
        ("Recall", part["recall"], ".1%"),
        (
            "Base rate",
            part["base_rate"],
            ".2%" if (part["base_rate"]["high"] or 1) > 1e-3 else ".4%",
        ),
    ]


def opening(f: Part) -> str:
    units = f" of {counted(f['units'], 'unit')}" if f["units"] < f["events"] else ""
    drawn = f"{counted(f['inspected'], 'was', 'were')} drawn for inspection"
    if has_actions(f):
        drawn = f"{f['inspected']:,} met an action"
    return (
        f"The log has {counted(f['events'], 'event')}{units}, from {_minute(f['first'])} to "
        f"{_minute(f['last'])} UTC. {drawn}, {counted(f['verdicts'], 'has', 'have')} a verdict, "
        f"and {counted(f['found'], 'of those is an attack', 'of those are attacks')}."
    )


def headline(f: Part) -> str:
    if (missed := f["missed"]["estimate"]) is not None:
        what = "attacks" if f["weight"] is None else f"in {unit(f)}"
        worth = f["money"] and f", worth {number(f['money']['missed']['estimate'])}"
        return f"About {missed:,.0f} {what} got through ({limits(f['missed'])}){worth or ''}."
    if f["outcomes"] and f["outcomes"]["report_rate"]:
        return "No event has had a chance of a verdict or a report, so nothing can be estimated."
    return "Without a verdict, nothing can be estimated."


def outcome_sentences(f: Part) -> Iterator[str]:
    if not (outcomes := f["outcomes"]):
        return
    kinds = {
        "unknown": "with an unknown id (left out)",
        "repeats": "repeating an id (the latest counts)",
        "early": "dated before the event (kept)",
        "later": "dated after --as-of (left out)",
        "undecided": "with an empty 'malicious' (left out)",
        "benign": "on honest events",
        "stopped": "on attacks that were stopped (counted as caught)",
    }
    odd = [f"{outcomes[key]:,} {words}" for key, words in kinds.items() if outcomes[key]]
    count, rows = outcomes["got_through"], outcomes["rows"]
    reported = "is reported as an attack" if count == 1 else "are reported as attacks"
    yield (
        f"As of {_minute(outcomes['as_of'])} UTC, {count:,} of these events {reported} that got "
        f"through. There {'is' if rows == 1 else 'are'} {counted(rows, 'outcome')} in all"
        f"{', with ' * bool(odd)}{', '.join(odd)}."
    )
    if not (rate := outcomes["report_rate"]):
        return
    share = f"{rate['estimate']:.0%} of the attacks that get through are"
    if outcomes["report_rate_given"]:
        said = f"{share} taken to be reported."
    elif rate["low"]:
        said = (
            f"By the verdicts, {share} reported ({limits(rate, '.0%')}), and the intervals allow "
            "for that doubt. --report-rate would narrow them."
        )
    else:
        said = (
            "No verdict can show what share of attacks is reported, so the estimates take it to be "
            "all, and may be far too low. Give --report-rate, or review the inspections at a floor."
        )
    if days := outcomes["maturity_days"]:
        source = "" if outcomes["maturity_given"] else ", the longest delay seen"
        said += (
            f" Reports take up to {days:.3g} days{source}. About {outcomes['reports_arrived']:.0%} "
            "have come, and the figures allow for the rest."
        )
    yield said


def caveats(f: Part) -> Iterator[str]:
    outcomes = f["outcomes"] or {}
    if f["unseen"]:
        events = f"{counted(f['unseen'], 'event')} ({f['unseen'] / f['events']:.1%})"
        floor = "To see all traffic, fit with a floor, as in --floor 0.01."
        if outcomes.get("report_rate"):
            are = "is" if f["unseen"] == 1 else "are"
            yield (
                f"The {events} that had no chance of a verdict and {are} too young for reports "
                f"{are} in the upper limits, but not in the estimates. {floor}"
            )
        else:
            yield (
                f"Nothing is known of the {events} that had probability 0"
                f"{' of a verdict' * has_actions(f)}, and the figures leave them out. Successful "
                f"evasion ends up there. {floor}"
            )
    if f["unjudged"]:
        yield (
            f"{counted(f['unjudged'], 'event was', 'events were')} sure to be stopped, with no "
            "verdict. The attacks among them are in the upper limits of those caught and of "
            "recall, but not in the estimates."
        )
    if f["pending"] and f["verdicts"]:
        have = counted(f["pending"], "inspection has", "inspections have")
        yield (
            f"{have} no verdict yet. {'It is' if f['pending'] == 1 else 'They are'} taken to be "
            "like the reviewed ones of about the same probability."
        )
        if f["unanswered"]:
            yield (
                f"For {f['unanswered']:,} of them there is no such verdict, so the attacks that "
                "they stand for are in the intervals, but not in the estimates. Review some of "
                "each probability."
            )
    if outcomes.get("too_young"):
        yield (
            f"{counted(outcomes['too_young'], 'report is', 'reports are')} on events too young to "
            "tell what share of their reports has come. They serve only as a lower bound. To learn "
            "the delays, feint needs the column 'time' in the outcomes, and reports on mature "
            "events."
        )
    if outcomes.get("early", 0) > outcomes.get("rows", 0) / 2:
        yield (
            "Most outcomes predate their event. Their times must be dates or seconds since 1970. "
            "To replay past events, give decide --time."
        )
    if f["money"] and f["money"]["without_amount"]:
        forms = "event has no amount, and counts", "events have no amount, and count"
        yield f"{counted(f['money']['without_amount'], *forms)} as 0 in money."
    if f["rationed"]:
        yield (
            f"A capacity lowered the probability of {counted(f['rationed'], 'event')}, which "
            "weakened the policy. The figures allow for that."
        )


def drift_sentences(f: Part) -> Iterator[str]:
    return map(_drift, f["drift"])


def _drift(drift: Part) -> str:
    where = f"model {drift['model'][:12]}{' in the last day' * (drift['period'] != 'all')}"
    live, fitted, shift = drift["inspected"], drift["fit_inspected"], drift["shift"]
    rate = f"the policy asks for {live:.1%} of events, against {fitted:.1%}"
    if not (drift["scores_alarm"] or drift["rate_alarm"]):
        return f"No drift under {where}: {rate} in the fit."
    way = "higher" if shift > 0 else "lower"
    scores = f"{abs(shift):.0%} of traffic has moved to {way} scores, and "
    quiet = live < fitted if drift["rate_alarm"] else shift < 0
    return (
        f"ALARM: drift under {where}: {scores * drift['scores_alarm']}{rate} in the fit. "
        f"{'Successful evasion looks like this. ' * quiet}Audit recent rows, and refit."
    )


def excess_sentences(f: Part) -> Iterator[str]:
    if f["missed"]["estimate"] is None:
        return
    for model in dict.fromkeys(one["model"] for one in (*f["drift"], *f["excess"])):
        if not (tests := [one for one in f["excess"] if one["model"] == model]):
            yield (
                f"Model {model[:12]} keeps no held-out figures to compare the misses with. A new "
                "`feint fit` stores them."
            )
        elif not (alarms := alarming(tests)):
            yield (
                f"No clear excess of misses under model {model[:12]}: its fit predicts "
                f"{tests[0]['predicted']:,.0f} missed attacks in these events."
            )
        else:
            missed, predicted = (sum(one[key] for one in alarms) for key in ("missed", "predicted"))
            days = [one["period"] for one in alarms]
            shown = days if len(days) <= 4 else [*days[:2], "...", days[-1]]
            when = f" in the {f['by']}{'s' * (len(days) > 1)} of {', '.join(shown)}"
            yield (
                f"ALARM: more gets through model {model[:12]} than its fit predicts: about "
                f"{missed:,.0f} attacks{when * (days != ['all'])}, against {predicted:,.0f}. "
                f"{_source(summed_bands(alarms))} "
                f"{'A capacity may be the cause. ' * bool(f['rationed'])}Look at those events, "
                "and refit with --export."
            )


def alarming(tests: Sequence[Part]) -> list[Part]:
    """Of one model's tests, the periods with an alarm, or else the whole if it has one."""
    alarms = [one for one in tests if one["alarm"]]
    return [one for one in alarms if one["period"] != "all"] or alarms


def summed_bands(tests: Sequence[Part]) -> list[Part]:
    return [
        {**same[0], **{key: sum(one[key] for one in same) for key in ("missed", "predicted")}}
        for same in zip(*(test["bands"] for test in tests), strict=True)
    ]


def _source(bands: Sequence[Part]) -> str:
    """The narrowest run of score bands that holds most of the excess."""
    excess = [0.0, *accumulate(one["missed"] - one["predicted"] for one in bands)]
    traffic = [0.0, *accumulate(one["traffic"] for one in bands)]
    runs = combinations(range(len(excess)), 2)
    first, stop = min(
        (
            run
            for run in runs
            if excess[run[1]] - excess[run[0]] >= _MOST_OF_THE_EXCESS * excess[-1]
        ),
        key=lambda run: (run[1] - run[0], excess[run[0]] - excess[run[1]]),
    )
    ends = ("from", bands[first]["from"]), ("below", bands[stop - 1]["to"])
    scores = " and ".join(f"{word} {edge:.4g}" for word, edge in ends if edge is not None)
    if not scores:
        return "The excess is spread over all scores."
    missed, predicted = (sum(b[key] for b in bands[first:stop]) for key in ("missed", "predicted"))
    return (
        f"Most of the excess is in the band of scores {scores}, which is percentiles "
        f"{100 * traffic[first]:.0f} to {100 * traffic[stop]:.0f} of the fit's traffic: "
        f"{missed:,.0f} attacks, against {predicted:,.0f}."
    )


def _minute(time: str) -> str:
    return f"{datetime.fromisoformat(time):%F %H:%M}"


def _summary(f: Part) -> str:
    text = ""
    for title, part in (f"In {unit(f)}", f), ("In money", f["money"]):
        if part:
            text += f"\n{title:16}{'Estimate':>10}   95% interval\n"
            for name, figure, form in summary_rows(part):
                text += (
                    f"{name:16}{number(figure['estimate'], form):>10}   {limits(figure, form)}\n"
                )
    return text


def _breakdown(f: Part, heading: str, parts: Sequence[tuple[str, Part]]) -> str:
    def cell(figure: Part) -> str:
        if figure["low"] == figure["high"]:
            return number(figure["estimate"])
        return f"{number(figure['estimate'])} ({limits(figure)})"

    columns = {heading: [name for name, _ in parts]}
    columns["Events"] = [f"{one['events']:,}" for _, one in parts]
    if parts[0][1].get("reports_arrived") is not None:
        columns["Reports in"] = [f"{one['reports_arrived']:.0%}" for _, one in parts]
    for key in ("missed", "caught") if heading == "Action" else ("missed",):
        columns[f"{key.title()}, in {unit(f)}"] = [cell(one[key]) for _, one in parts]
        if f["money"]:
            columns[f"{key.title()}, in money"] = [cell(one["money"][key]) for _, one in parts]
    widths = [max(map(len, [title, *cells])) for title, cells in columns.items()]
    lines = (
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in (columns, *zip(*columns.values(), strict=True))
    )
    return "\n".join(lines) + "\n"
