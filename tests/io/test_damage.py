"""Damaged input gives a result or an InputError, and never another exception."""

import contextlib
import io
import random

import polars as pl
import pytest

from damage import TRIALS, damaged
from feint import InputError
from feint.io.cell_types import as_times, typed_columns
from feint.io.messages import read_message
from feint.io.tables import read_table
from games import payments
from packing import archived, packed

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::feint.core.errors.FeintWarning"),
]

MESSAGE = b"""From z@example.org Wed Jan 31 10:00:00 2024
Received: by example.org; Wed, 31 Jan 2024 10:00:00 +0100
Subject: =?utf-8?b?R3LDvMOfZQ==?= =?koi8-r?q?=F0?=
Content-Type: multipart/mixed; boundary="b"

--b
Content-Type: text/html; charset="utf-7"
Content-Transfer-Encoding: quoted-printable

<p>caf&eacute; &#x41; <a href=3D"x">+AOk-</a><![if x]></p>
--b
Content-Type: application/pdf; name*=utf-8''%C3%A9.pdf
Content-Transfer-Encoding: base64

aGk=
--b--

"""
OTHERS = {
    "log": b"#separator \\x09\n#fields\ta\tb\n#types\tcount\tbool\n1\tT\n-\tF\n#close\n",
    "arff": b"@relation r\n@attribute a real\n@attribute 'b' {x,'y z',3}\n@data\n1,x\n{1 'y z'}\n",
    "libsvm": b"1 1:0.5 3:2 # a\n-1 qid:2 2:1e3\n",
    "json": b'{"a": {"b": 1.5, "c": {"d": [1]}}, "e": "1,5"}\n{"a": null, "a.b": 2}\n{"a": {}}\n',
}


def sound(name):
    frame = payments()[:12].with_columns(sent=pl.date(2024, 1, pl.int_range(12) + 10))
    form, _, packing = name.partition(".")
    if form == "mail":
        return archived({"ham/1": MESSAGE, "spam/é" * 20: MESSAGE * 2}, packing)
    if form == "mbox":
        return packed(MESSAGE * 3, packing)
    if form in OTHERS:
        return OTHERS[form]
    buffer = io.BytesIO()
    if form in ("csv", "tsv"):
        frame.write_csv(buffer, separator=";" if form == "csv" else "\t", decimal_comma=True)
    else:
        getattr(frame, f"write_{'excel' if form == 'xlsx' else form}")(buffer)
    return packed(buffer.getvalue(), packing, f"t.{form}")


@pytest.mark.parametrize(
    "name",
    [
        *("csv", "tsv", "ndjson", "parquet", "xlsx", "mbox", *OTHERS),
        *("csv.gz", "csv.bz2", "ndjson.xz", "csv.zip", "mbox.gz"),
        *("mail.zip", "mail.tar", "mail.tar.gz"),
    ],
)
def test_readers(tmp_path, name):
    content, path, refused = sound(name), tmp_path / f"t.{name}", 0
    for seed in range(TRIALS):
        path.write_bytes(damaged(content, random.Random(seed)))
        try:
            table = read_table(path, wanted=["fraud"] * (seed % 2))
        except InputError as error:
            refused += str(error).startswith(str(path))
            continue
        assert table.frame.height
        for column in table.frame:
            with contextlib.suppress(InputError):
                assert typed_columns(table, [column.name], ()).height == table.frame.height
            if column.name in ("sent", "date"):
                with contextlib.suppress(InputError):
                    assert as_times(column).count() == table.frame.height
    assert refused or name == "mbox"


def test_any_message_gives_text():
    for seed in range(20 * TRIALS):
        found = read_message(damaged(MESSAGE, random.Random(seed)))
        texts = [found.body, found.subject, found.sender, found.date, found.message_id]
        assert pl.Series(texts).to_list() == texts
