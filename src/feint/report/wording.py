"""Wording that both learners share, in the terminal and on the page."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

from feint.core.errors import counted, listed
from feint.data.table_options import LabelValue
from feint.evaluation.classifier_figures import ClassifierFigures
from feint.evaluation.figures import PolicyFigures, Segment, Shares

METHODS = {
    "policy": "feint's policy",
    "hardened": "feint's hardened model",
    "svm": "Linear SVM",
    "larger_class": "Always the larger class",
    "against": "The other model",
    "top_scores": "Top scores",
    "boosted_top_scores": "Top scores",
    "locked_top_scores": "Top scores",
    "thresholds": "Thresholds",
    "own_thresholds": "Thresholds",
    "locked_thresholds": "Thresholds",
    "constant_rate": "Constant rate",
    "best_curve": "feint's curve",
    "at_random": "At random",
}


def percent(share: float | None) -> str:
    if share is None or math.isnan(share):
        return "-"
    return f"{share:.2%}" if 5e-5 < share < 0.00995 else f"{abs(share):.1%}"


def setting(share: float) -> str:
    return f"{100 * share:.3g}%"


def amount(value: float) -> str:
    """Money, or attack value."""
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def interval(ends: list[float] | None) -> str:
    """Nothing, for a figure that no other rows could change."""
    if ends is None or ends[1] - ends[0] < 1e-9:
        return ""
    return "\N{EN DASH}".join(percent(end)[:-1] for end in ends)


def points(gain: float) -> str:
    return f"{round(100 * gain, 1) + 0.0:+.1f}".replace("-", "−")


def segment_name(segment: Segment) -> str:
    if segment["values"] > 1:
        return f"({segment['values']:,} other values)"
    return "(empty)" if segment["value"] is None else str(segment["value"])


def is_exact(figures: object) -> bool:
    """Whether every attack behind these figures is a proven best response."""
    if isinstance(figures, dict):
        return bool(figures.get("exact", True)) and all(map(is_exact, figures.values()))
    return not isinstance(figures, list) or all(map(is_exact, figures))


def labels_in_words(column: str, values: list[LabelValue]) -> str:
    parts = []
    for meaning in "malicious", "benign", "unlabelled":
        if own := [entry for entry in values if entry.meaning == meaning]:
            names = listed((entry.value for entry in own), 25)
            rows = counted(sum(entry.rows for entry in own), "row")
            parts.append(f"{names} as {meaning} ({rows})")
    return f"In {column!r}, read {'; '.join(parts)}."


def overlaps(figures: PolicyFigures | ClassifierFigures) -> list[str]:
    own = "The policy" if figures["kind"] == "policy" else "The model"
    return [
        f"{model} was fitted to {'these very' if part > 0.95 else f'about {part:.0%} of these'} "
        "rows, so the figures flatter it. Audit new rows."
        for model, part in (
            (own, figures["overlap"]),
            ("The other model", figures["against_overlap"]),
        )
        if part
    ]


def table_line(title: str, cells: Iterable[str], width: int = 10, first: int = 28) -> str:
    return f"{title:{first}}" + "".join(f"{cell:>{width}}" for cell in cells)


def segment_table(
    segments: Iterable[tuple[Segment, Shares]], title: str, headings: Mapping[str, str]
) -> str:
    """Each segment with its figures. `headings` has the title of each figure."""
    lines = [table_line(title, [*headings.values(), "attacks"])]
    for segment, own in segments:
        name = segment_name(segment)
        name = name if name.isprintable() else repr(name)
        cells = [*(percent(own[key]) for key in headings), f"{segment['attacks']:,}"]
        lines.append(table_line(f"  {name:.26}", cells))
    return "\n" + "\n".join(lines) + "\n"


def saving(output: Path | None) -> str:
    return f"Saved to {output}." if output else "Add -o FILE to save it."
