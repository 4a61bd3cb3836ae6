"""An audit or an estimate as one page of HTML, with no script and nothing to fetch."""

import io
import re
import warnings
from collections.abc import Callable
from itertools import count

import jinja2
import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

from feint import __version__
from feint.evaluation.comparison import MOST_TREE_ATTACKS
from feint.report import classifier_wording, comparison_wording, policy_wording, wording
from feint.report.audit import Audit

_WIDTH = 4.5  # inches; a phone shrinks its text only a little
_ROW, _FRAME = 0.235, 0.85  # the height of a named row, and of what surrounds the rows
_FONTS = "-apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', 'Liberation Sans', sans-serif"


def render(audit: Audit) -> str:
    return filled(f"{audit.figures['kind']}.html", audit=audit, f=audit.figures)


def filled(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("feint.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "share": wording.percent,
        "interval": wording.interval,
        "points": wording.points,
        "setting": wording.setting,
        "by_moment": classifier_wording.by_moment,
        "count": "{:,}".format,
        "number": "{:.4g}".format,
    }
    numbers = count()

    def plot(draw: Callable[..., object], rows: float = 10, **options: object) -> Markup:
        return _svg(lambda ax: draw(ax, **options), _FRAME + _ROW * rows, next(numbers))

    environment.globals |= {
        "wording": wording,
        "policy": policy_wording,
        "comparison": comparison_wording,
        "classifier": classifier_wording,
        "methods": wording.METHODS,
        "most_tree_attacks": MOST_TREE_ATTACKS,
        "plot": plot,
    }
    return environment.get_template(template).render(
        values, version=__version__, fonts=Markup(_FONTS)
    )


def _svg(draw: Callable[..., object], height: float, number: int) -> Markup:
    """Text stays text, which Matplotlib escapes and the browser sets in its own fonts."""
    settings = {"svg.fonttype": "none", "svg.hashsalt": str(number)}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, text = Figure((_WIDTH, height), layout="constrained"), io.StringIO()
        draw(figure.add_subplot())
        nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", metadata=nothing, transparent=True)
    svg = text.getvalue()
    # Every plot names its groups alike, and an id may appear once in a page.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))
