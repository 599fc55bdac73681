"""The records as the parts of a model receive them, which is the form in which parts keep them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from leakaudit.models import records
from leakaudit.models.boosters import library_of
from leakaudit.models.contents import CELLS, held_by
from leakaudit.models.onnx_graph import OnnxModel
from leakaudit.models.outputs import is_a


def inputs_of(model: Any, X: Any) -> Iterator[tuple[Any, Any]]:
    """Each part with its input. Unless a holder routes its input, its parts get the same one."""
    waiting, seen = [(model, X)], {}
    while waiting:
        part, X = waiting.pop()
        is_data = isinstance(part, np.ndarray) and part.dtype != object
        if is_data or isinstance(part, (*CELLS, pd.DataFrame, pd.Series)) or id(part) in seen:
            continue
        seen[id(part)] = part
        yield part, X
        # A part that refuses the input, such as an unfitted template, is still searched as it is.
        routed: list[tuple[Any, Any]] = []
        with suppress(Exception):
            for inner, view in _routed(part, X):
                if view.shape[0] == X.shape[0]:
                    routed.append((inner, view))
        waiting.extend(reversed(routed))


def _routed(part: Any, X: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(part, OnnxModel):
        yield from ((object(), view) for view in part.inner_inputs(X))
    elif is_a(part, "Pipeline"):
        *steps, last = (step for _, step in part.steps)
        for step in steps:
            yield step, X
            # A sampler has no `transform`, and leaves the records alone when predicting.
            X = _transformed(step, X) if hasattr(step, "transform") else X
        yield last, X
    elif is_a(part, "ColumnTransformer"):
        table, names = records.as_pandas(X), list(getattr(part, "feature_names_in_", ()))
        for name, inner, chosen in part.transformers_:
            if at := part._transformer_to_input_indices[name]:
                columns = table[[names[i] for i in at]] if names else table.iloc[:, at]
                yield inner, columns.iloc[:, 0] if np.isscalar(chosen) else columns
    elif not records.is_tensor(part):
        yield from ((inner, X) for inner in held_by(part))
        # Another library's class, or the user's, may keep rows that it has transformed itself.
        for inner in (
            getattr(part, "__dict__", {}).values() if library_of(part) != "sklearn" else ()
        ):
            if is_a(inner, "TransformerMixin", "Pipeline"):
                with suppress(Exception):
                    yield object(), _transformed(inner, X)


def _transformed(step: Any, X: Any) -> Any:
    """Steps may work in place."""
    output = step.transform(X.copy() if isinstance(X, pd.Series) else records.copied(X))
    return output if isinstance(output, pd.Series) else records.as_table(output)
