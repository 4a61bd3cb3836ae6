"""The versions of the libraries that affect the outputs."""

import json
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


def record():
    FILE.write_text(json.dumps({name: installed(name) for name in LIBRARIES}, indent=2) + "\n")


def differences():
    return [
        f"{name} is {installed(name)}, not {recorded}"
        for name, recorded in json.loads(FILE.read_text()).items()
        if installed(name) != recorded
    ]
