"""The kind of system, and the versions of the libraries, that affect the outputs."""

import json
import platform
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

FILE = Path(__file__).parent / "expected" / "versions.json"
LIBRARIES = [
    "fastapi",
    "highspy",
    "lightgbm",
    "matplotlib",
    "numba",
    "numpy",
    "pandas",
    "polars",
    "prometheus-client",
    "pydantic",
    "rich",
    "scikit-learn",
    "scipy",
    "treelite",
    "typer",
]


def installed(name):
    try:
        return version(name)
    except PackageNotFoundError:
        return "absent"


def current():
    system = f"{platform.system()} {platform.machine()}"
    return {"system": system} | {name: installed(name) for name in LIBRARIES}


def record():
    FILE.write_text(json.dumps(current(), indent=2) + "\n")


def differences():
    now = current()
    return [
        f"{name} is {now[name]}, not {recorded}"
        for name, recorded in json.loads(FILE.read_text()).items()
        if now[name] != recorded
    ]
