"""What the caller says of each row besides features and label: person, groups, name and weight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.core.inputs import RecordSet
from leakaudit.core.model_options import ModelOptions
from leakaudit.errors import InputError
from leakaudit.models import records


@dataclass(frozen=True)
class Annotations:
    """Each field has an entry per input row, with the members first."""

    ids: "pd.Series[Any]"
    person: "pd.Series[Any] | None"
    groups: dict[str, "pd.Series[Any]"]
    weights: NDArray[np.float64] | None


def named_columns(options: ModelOptions) -> tuple[list[str], list[str]]:
    """List the named columns that are never features, and those that may be."""
    single = options.person, options.ids, options.sample_weight
    groups = _group_specs(options.by).values()
    return [s for s in single if isinstance(s, str)], [s for s in groups if isinstance(s, str)]


def annotations(sets: Sequence[RecordSet], options: ModelOptions) -> Annotations:
    person = None if options.person is None else _column(options.person, sets, "person")
    if person is not None and person.isna().any():
        raise InputError(f"{person.isna().sum()} rows have no person. Give each row its person.")
    indexes = tuple(
        part.X.index.to_flat_index() if isinstance(part.X, pd.DataFrame) else range(len(part.y))
        for part in sets
    )
    return Annotations(
        _column(indexes if options.ids is None else options.ids, sets, "ids"),
        person,
        {str(name): _column(spec, sets, "by") for name, spec in _group_specs(options.by).items()},
        None if options.sample_weight is None else _weights(options.sample_weight, sets),
    )


def _group_specs(by: Any) -> Mapping[str, Any]:
    if by is None or isinstance(by, Mapping):
        return by or {}
    names = [by] if isinstance(by, str) else by
    # A long list of strings is each row's group, not a list of columns.
    is_short_list = isinstance(names, list | tuple) and len(names) < 20
    if is_short_list and all(isinstance(name, str) for name in names):
        return {name: name for name in names}
    return {getattr(by, "name", None) or "group": by}


def _column(spec: Any, sets: Sequence[RecordSet], option: str) -> "pd.Series[Any]":
    """Read an option that is a column's name, a pair of arrays, or one array for both sets."""
    sizes = [len(part.y) for part in sets]
    if isinstance(spec, str):
        if records.as_frame(sets[0].X) is None:
            raise InputError(
                f"{option} names a column, but the records aren't a frame. Give a pair of arrays:"
                " the members' values and the non-members'."
            )
        spec = [records.as_pandas(records.select(p.X, [spec], p.role)).iloc[:, 0] for p in sets]
    is_pair = (
        isinstance(spec, list | tuple)
        and len(spec) == len(sets)
        and np.ndim(spec[0][:1] if hasattr(spec[0], "__len__") else 0)
    )
    try:
        parts = [
            pd.Series(records.as_table(p) if records.is_tensor(p) else p)
            for p in (spec if is_pair else [spec])
        ]
    except (TypeError, ValueError):
        parts = []
    if list(map(len, parts)) not in (sizes, [sum(sizes)]):
        raise InputError(
            f"{option} must have a value for each of the {' and '.join(map(str, sizes))} rows. Give"
            " a column's name, or a pair of arrays: the members' values and the non-members'."
        )
    return pd.concat(parts, ignore_index=True)


def _weights(spec: Any, sets: Sequence[RecordSet]) -> NDArray[np.float64]:
    if isinstance(spec, str) and spec == "balanced":
        counts = pd.Series(sets[0].y).value_counts()
        by_label = counts.sum() / len(counts) / counts
        spec = [pd.Series(part.y).map(by_label).fillna(1) for part in sets]
    weights = pd.to_numeric(_column(spec, sets, "sample_weight"), errors="coerce").to_numpy(float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(
            "Every sample weight must be a number from 0 up. Give non-members the weights that they"
            " would have had in training."
        )
    return weights
