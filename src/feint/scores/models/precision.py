"""Telling from a pipeline's trees whether it was trained in single precision."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from feint.core.errors import InputError
from feint.core.types import Rows
from feint.data.inputs import is_pandas
from feint.scores.models.forms import NARROW, Form
from feint.scores.models.opaque import QueriedModel
from feint.scores.models.pipeline_parts import parts_of
from feint.scores.trees.importing import split_points
from feint.scores.trees.sources import is_tree_model


def in_trained_precision(queried: QueriedModel, rows: Rows) -> Form:
    """The form in double precision, or a narrower one under which more inputs lie on split points.

    A file does not say in which types its rows were once held. But boosters split on values that
    they saw, and a scaler rounds most of those otherwise in another precision.
    """
    form, (steps, final) = queried.form, parts_of(queried.model)
    wider = {kind: "plain" if "float" in kind else "whole" for kind in NARROW}
    wide = replace(form, types=tuple(wider.get(kind, kind) for kind in form.types))
    if not steps or not is_tree_model(final):
        return wide
    schema = queried.schema
    kept = {*schema.categories, *(text.column for text in schema.texts)}
    single = tuple(
        "float32" if kind in ("plain", "whole") and j not in kept else kind
        for j, kind in enumerate(wide.types)
    )
    points, cast = split_points(final)

    def on_points(own: Form) -> int:
        try:
            encoded = replace(queried, form=own).encoded(rows)
        except InputError:
            return -1
        numbers = encoded.select_dtypes("number") if is_pandas(encoded) else encoded
        cells = numbers.tocsr().data if sp.issparse(numbers) else np.asarray(numbers)
        return 0 if cells.dtype.kind != "f" else int(np.isin(cast(cells), points).sum())

    return max(dict.fromkeys([wide, form, replace(form, types=single)]), key=on_points)
