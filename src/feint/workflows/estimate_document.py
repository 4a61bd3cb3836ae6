"""An estimate as the JSON of `feint estimate`. Its sentences and its page are made from this."""

from typing import Any

import numpy as np

from feint.evaluation.figures import known
from feint.runtime.drift import Watched
from feint.runtime.estimate import Estimator, Totals
from feint.runtime.excess import Excess
from feint.runtime.intervals import Interval
from feint.runtime.log_format import TIMES
from feint.runtime.log_reader import DAY
from feint.workflows.estimate import EstimateResult, moment


def estimate_document(result: EstimateResult, weight: str | None) -> dict[str, Any]:
    """The figures count events, or else the column `weight`. Those under `money` count amounts."""
    tally, evidence = result.tally, (result.detection, result.labelled, result.tally)
    counts = tally.counts()
    main = Estimator(*evidence, "events" if weight is None else "weight")
    money = Estimator(*evidence, "amount") if result.span.with_amount else None

    def figures(period: int | None = None, action: int | None = None) -> dict[str, Any]:
        in_money = money and _totals(money.totals(period, action))
        return _totals(main.totals(period, action)) | {"money": in_money}

    def overall(estimator: Estimator) -> dict[str, Any]:
        totals = estimator.totals()
        shares = {"recall": totals.recall, "base_rate": estimator.base_rate(totals)}
        return _totals(totals) | {name: _interval(share) for name, share in shares.items()}

    def of_action(place: int, name: str) -> dict[str, Any]:
        own = tally.counts(action=place)
        sizes = {"events": int(own.events), "verdicts": int(own.verdicts)}
        return {"action": name} | sizes | figures(action=place)

    def of_period(period: int) -> dict[str, Any]:
        own = tally.counts(period=period)
        arrived = own.reports_arrived / own.events if result.detection.delays else None
        sizes = {"events": int(own.events), "unseen": int(own.unseen), "reports_arrived": arrived}
        return {"start": _day(period)} | sizes | figures(period)

    without_amount = result.span.events - result.span.with_amount
    drifting = any(one.drift.alarm for one in result.watched)
    return {
        "first": moment(result.span.first).isoformat(),
        "last": moment(result.span.last).isoformat(),
        "events": int(counts.events),
        "unseen": int(counts.unseen),
        "unjudged": int(counts.unjudged),
        "inspected": int(counts.inspected),
        "verdicts": int(counts.verdicts),
        "pending": int(counts.pending if counts.verdicts else counts.inspected),
        "unanswered": int(counts.unanswered),
        "found": int((result.labelled.verdict == 1).sum()),
        "weight": weight,
        **overall(main),
        "money": money and overall(money) | {"without_amount": without_amount},
        "units": result.units,
        "rationed": result.rationed,
        "outcomes": _outcomes(result),
        "actions": [
            of_action(place, name)
            for place, name in enumerate(result.actions)
            if tally.counts(action=place).events
        ],
        "by": "day" if result.calendar.days == 1 else "week",
        "periods": list(map(of_period, sorted({period for _, period in tally.cells}))),
        "alarm": drifting or any(one.alarm for one in result.excesses),
        "drift": list(map(_drift, result.watched)),
        "excess": [_excess(result, one) for one in result.excesses],
    }


def _day(period: int) -> str:
    return moment(max(period * DAY, TIMES[0])).date().isoformat()


def _interval(own: Interval) -> dict[str, float | None]:
    return {"estimate": known(own.estimate), "low": known(own.low), "high": known(own.high)}


def _totals(totals: Totals) -> dict[str, Any]:
    missed, caught = _interval(totals.missed), _interval(totals.caught)
    return {"caught": caught, "missed": missed, "reported": totals.reported}


def _outcomes(result: EstimateResult) -> dict[str, Any] | None:
    if result.outcomes is None:
        return None
    counts, delays, events = result.outcomes.counts, result.detection.delays, result.labelled
    everything = result.tally.counts()
    return {
        "rows": counts.rows,
        "unknown": counts.unknown,
        "repeats": counts.repeats,
        "early": counts.early,
        "later": counts.later,
        "undecided": counts.undecided,
        "attacks": counts.attacks,
        "benign": counts.benign,
        "got_through": int(events.got_through.sum()),
        "stopped": int((events.reported & ~events.got_through).sum()),
        "too_young": int((events.got_through & ~result.detection.detected(events)).sum()),
        "as_of": moment(result.calendar.as_of).isoformat(),
        "maturity_days": delays and delays.maturity / DAY,
        "maturity_given": result.settings.maturity is not None,
        "reports_arrived": delays and everything.reports_arrived / everything.events,
        "report_rate": delays and _interval(result.detection.rate),
        "report_rate_given": result.settings.report_rate is not None,
    }


def _drift(one: Watched) -> dict[str, Any]:
    return {
        "model": one.model,
        "period": one.period,
        "events": one.drift.events,
        "shift": one.drift.shift,
        "inspected": one.drift.inspected,
        "fit_inspected": one.drift.fit_inspected,
        "scores_alarm": one.drift.scores_alarm,
        "rate_alarm": one.drift.rate_alarm,
    }


def _excess(result: EstimateResult, one: Excess) -> dict[str, Any]:
    name, model = list(result.models.items())[one.model]
    assert model.histogram is not None
    edges, shares = [None, *model.histogram.edges, None], model.histogram.shares
    bands = [
        {
            "from": edges[k],
            "to": edges[k + 1],
            "traffic": shares[k],
            "missed": float(one.missed[k]),
            "predicted": float(one.predicted[k]),
        }
        for k in range(len(shares))
    ]
    return {
        "model": name,
        "period": "all" if one.period is None else _day(one.period),
        "missed": float(np.sum(one.missed)),
        "predicted": float(np.sum(one.predicted)),
        "chance": one.chance,
        "alarm": one.alarm,
        "bands": bands if one.alarm or one.period is None else None,
    }
