"""Reading model files, logs and pages without feint."""

import hashlib
import html
import io
import json
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np


def fingerprint(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]


def array(values):
    """Its type and shape, and its values or, if they are many, a summary that heeds their order."""
    head = f"{values.dtype.str}{list(values.shape)}"
    if values.size <= 24:
        return {head: values}
    if values.dtype.kind != "f":
        return {head: {"sha256": hashlib.sha256(values.tobytes()).hexdigest()[:20]}}
    flat = values.ravel()
    finite = np.where(np.isfinite(flat), flat, 0).astype(float)
    sums = {"sum": finite.sum(), "ramp": finite @ np.linspace(0, 1, len(flat))}
    return {head: {"first": flat[:3], **sums, "not_finite": (~np.isfinite(flat)).sum()}}


def manifest(path):
    """With each array beside its name."""
    with zipfile.ZipFile(path) as file:

        def with_array(entry):
            if "$array" not in entry:
                return entry
            return entry | array(np.load(io.BytesIO(file.read(entry["$array"]))))

        return json.loads(file.read("manifest.json"), object_hook=with_array)


def members(path):
    with zipfile.ZipFile(path) as file:
        return " ".join(file.namelist())


def log(path):
    with closing(sqlite3.connect(path)) as sql:
        sql.row_factory = sqlite3.Row
        entries = sql.execute("SELECT type, name, sql FROM sqlite_master").fetchall()
        found = {
            name: sql.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("user_version", "application_id", "journal_mode")
        }
        found["schema"] = [" ".join((text or name).split()) for _, name, text in entries]
        for table in (name for kind, name, _ in entries if kind == "table"):
            rows = sql.execute(f"SELECT * FROM {table}")
            found[table] = [[column[0] for column in rows.description], *map(_log_row, rows)]
    return found


def _log_row(row):
    row = dict(row)
    if "time" in row:
        row["time"] = f"<{type(row['time']).__name__}>"
    if row.get("profile"):
        row["profile"] = json.loads(row["profile"])
    return list(row.values())


def page_text(path):
    page = " ".join(Path(path).read_text("utf-8").split())
    page = re.sub(r"<style.*?</style>", "", re.sub(r"<svg.*?</svg>", "[plot]<br>", page))
    page = re.sub(r"</(?:h\d|p|tr|li|title|\w*caption|summary|dd)>|<br>", "\n", page)
    page = re.sub(r"<[^>]*>", " ", re.sub(r"</t[dh]>", "|", page))
    lines = (" ".join(html.unescape(line).split()) for line in page.split("\n"))
    return "\n".join(filter(None, lines))
