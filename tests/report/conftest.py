import json
from html import unescape

import pytest


@pytest.fixture
def audited(run, table):
    """The JSON and the page of one audit."""

    def invoke(model, *options, data=table, label="fraud"):
        page = table.with_name("audit.html")
        out = run("audit", model, data, "--label", label, "--html", page, "--json", *options).out
        return json.loads(out), " ".join(unescape(page.read_text("utf-8")).split())

    return invoke
