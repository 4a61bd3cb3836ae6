"""The plots, and the page in a real browser, for a table, a text and a hardened model."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import feint
from games import flags, payments, telling_flags

pytestmark = pytest.mark.slow

MARKUP, FORMULA = "<script>alert(1)</script>", r"$\frac{$ & 貨"
POLICY = {"budget", "delta", "wrong_guess", "limited", "curve", "weights", "changes", "locks"}
PLOTS = {
    "table": POLICY | {"segments"},
    "text": POLICY,
    "hardened": {"errors", "certificates", "changes", "segments"},
}
FIGURES = {"table": 9, "text": 8, "hardened": 5}


def of_table():
    rows = payments(1200).with_columns(pl.col("channel").replace({"web": MARKUP, "app": FORMULA}))
    X = rows.drop("ref", "day", "fraud").rename({"amount": FORMULA, "channel": MARKUP})
    y = rows["fraud"] == "yes"
    new, old = (feint.InspectionPolicy(budget=0.2).fit(X[:n], y[:n]) for n in (600, 300))
    return feint.audit(new, X[600:], y[600:], by=MARKUP, against=old)


def of_text():
    X, y = flags(800, 10)
    words = np.array(re.split(" ", "free cash lunch meeting winner bill offer agenda prize notes"))
    texts = [" ".join(["hello", *words[row == 1]]) for row in X]
    policy = feint.InspectionPolicy(budget=0.2).fit(texts[:400], y[:400])
    return feint.audit(policy, texts[400:], y[400:])


def of_hardened():
    X, y = telling_flags(600, 7)
    X = pl.DataFrame(X, [MARKUP, FORMULA, *"cdefg"])
    model = feint.DeletionRobustClassifier(deletions=1).fit(X[:300], y[:300])
    return feint.audit(model, X[300:], y[300:], by=np.resize([MARKUP, FORMULA], 300))


@pytest.fixture(scope="module", params=PLOTS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def audit(kind):
    return {"table": of_table, "text": of_text, "hardened": of_hardened}[kind]()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


def test_each_plot_draws_on_the_given_axes_or_says_why_not(audit, kind):
    for name in set().union(*PLOTS.values()):
        plot, ax = getattr(audit, f"plot_{name}"), Figure().add_subplot()
        if name in PLOTS[kind]:
            assert plot(ax) is ax
            assert ax.has_data()
        else:
            with pytest.raises(feint.InputError, match=r"This plot is of|no segments"):
                plot(ax)


def test_a_browser_shows_the_plots_with_no_error_and_no_request(browser, audit, kind, tmp_path):
    audit.save_html(path := tmp_path / "audit.html")
    page, problems, requests = browser.new_page(offline=True), [], []
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda problem: problems.append(problem))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")

    assert page.locator("figure svg").count() == FIGURES[kind]
    for width in 1200, 360:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        boxes = page.locator("svg").evaluate_all(
            "all => all.map(svg => svg.getBoundingClientRect())"
        )
        assert all(box["width"] > 300 and box["height"] > 80 for box in boxes)
    assert (problems, requests) == ([], [path.as_uri()])

    labels = page.locator("svg text").all_text_contents()
    assert page.locator("script").count() == 0
    if kind == "text":
        assert any(
            line.startswith(("add ", "drop ")) for line in page.locator("li").all_inner_texts()
        )
    else:
        assert MARKUP in page.locator("summary .name").all_text_contents()
        assert FORMULA in labels
        assert any(label.startswith("<script>") for label in labels)
    page.close()
