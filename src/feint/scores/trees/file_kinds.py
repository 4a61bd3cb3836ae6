"""Telling a boosting library's model file by its first bytes, without importing the library."""

import os
import re
from pathlib import Path

IN_CODE = re.compile(r"[\w.]+:[\w.]+")  # module:object, for a model that is in no file
_OPENINGS = {
    "LightGBM": rb"tree\s+version=",
    "XGBoost": rb'{\s*"(learner|version)"\s*:\s*[\[{]|{[LiU][\0-\x07]+(learner|version)',
    "CatBoost": rb'CBM1|{\s*"(ctr_data|(features|model)_info|\w*trees|scale_and_bias)"\s*:',
}


def library_of(path: str | os.PathLike[str]) -> str | None:
    """The library whose `save_model` wrote the file, if any did."""
    with Path(path).open("rb") as file:
        opening = file.read(1 << 12).removeprefix(b"\xef\xbb\xbf").lstrip()
    return next((name for name, start in _OPENINGS.items() if re.match(start, opening)), None)
