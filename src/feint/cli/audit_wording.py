"""An audit's tables, for the terminal."""

import math
from pathlib import Path

from feint.attacks.measure import Evaluation
from feint.cli import hardened as hardened_wording
from feint.cli import wording
from feint.evaluation.contest import Contest
from feint.evaluation.records import Figures
from feint.report import hardened, summary
from feint.workflows.audit import AuditResult
from feint.workflows.comparison import Comparison, Outcome

_HEADINGS = {"inspected_after": "inspected"}
_NAME_WIDTH = 26


def paragraphs(result: AuditResult, html: Path | None) -> list[str]:
    figures, lines = result.figures, [wording.labels(result.label, result.label_values)]
    for number, study in enumerate(figures["threats"]):
        lines += [""] if number else []
        lines += (
            _of_hardened(result.contest, study) if result.contest else _of_policy(figures, study)
        )
    last = f"Wrote {html}." if html else "Add --html FILE for intervals, plots and sample evasions."
    return [*lines, "", last]


def _of_policy(figures: Figures, study: Figures) -> list[str]:
    lines = [study["description"], *_comparison(figures, study)]
    if study["against"]:
        lines += ["", summary.beside_other(study)]
    if study["segments"]:
        keys = "caught", "forfeited", "stopped", "inspected_after", "precision"
        lines.append(_segments(study["segments"], "policy", "After they adapt", keys))
        lines.append(summary.of_blind_spots(figures["by"], study))
    return lines


def _of_hardened(contest: Contest, study: Figures) -> list[str]:
    lines = hardened_wording.paragraphs(contest)
    if study["against"]:
        lines += ["", hardened.beside_other(study)]
    if study["segments"]:
        segments, keys = (
            list(map(hardened.by_moment, study["segments"])),
            ("all", "malicious", "benign"),
        )
        lines.append(_segments(segments, "hardened", "Error under attack", keys).rstrip())
    return lines


def _comparison(figures: Figures, study: Figures) -> list[str]:
    def evaluation(own: Figures) -> Evaluation:
        figures: Figures = {key: math.nan if value is None else value for key, value in own.items()}
        return Evaluation(**figures)

    outcomes = {
        name: Outcome(evaluation(both["before"]), evaluation(both["after"]))
        for name, both in study["results"].items()
    }
    comparison = Comparison(figures["rows"], figures["attacks"], outcomes)
    return wording.comparison(comparison, "rows", figures["budget"], figures["base_rate"])


def _segments(segments: list[Figures], method: str, title: str, keys: tuple[str, ...]) -> str:
    headings = "".join(f"{_HEADINGS.get(key, key):>10}" for key in keys)
    lines = [f"{title:{_NAME_WIDTH + 2}}{headings}{'attacks':>10}"]
    for segment in segments:
        own, name = segment["results"][method]["after"], summary.segment_name(segment)
        name = name if name.isprintable() else repr(name)
        cells = "".join(f"{summary.share(own[key]):>10}" for key in keys)
        lines.append(f"  {name:{_NAME_WIDTH}.{_NAME_WIDTH}}{cells}{segment['attacks']:>10,}")
    return "\n" + "\n".join(lines) + "\n"
