"""Values as JSON that reads well in a diff."""

import dataclasses
import json

import numpy as np

WIDTH = 160


def plain(value):
    """As JSON's types, in the same order, with floats to 12 digits."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, float):
        return float(f"{value:.12g}")
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return plain({"class": type(value).__name__} | attributes(value))
    return value


def attributes(value):
    found = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
    return {name: item for name, item in found.items() if not callable(item)}


def size(value):
    """A width that does not depend on any float's digits, so that lines break alike everywhere."""
    if isinstance(value, dict):
        return sum(len(str(key)) + 6 + size(item) for key, item in value.items())
    if isinstance(value, list):
        return sum(2 + size(item) for item in value)
    return len(value) + 2 if isinstance(value, str) else 6


def laid_out(value, indent=""):
    if not isinstance(value, dict | list) or size(value) <= WIDTH:
        return json.dumps(value, ensure_ascii=False)
    inner = indent + " "
    if isinstance(value, dict):
        ends = "{}"
        lines = [f"{json.dumps(key)}: {laid_out(item, inner)}" for key, item in value.items()]
    elif any(isinstance(item, dict | list) for item in value):
        ends, lines = "[]", [laid_out(item, inner) for item in value]
    else:
        runs = (value[first : first + 10] for first in range(0, len(value), 10))
        ends, lines = "[]", [json.dumps(run, ensure_ascii=False)[1:-1] for run in runs]
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(lines) + ends[1]
