"""Checking the sets of records against the model, before any work starts."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.errors import InputError, listing
from leakaudit.findings import SMALLEST_GROUP
from leakaudit.models import records
from leakaudit.models.schema import input_columns, input_width

Labelled = tuple[Any, NDArray[Any]]
ROLES = "members", "non-members"
# Beyond this share, labels that the model lacks are a spelling problem, not a rare class.
MOST_UNKNOWN_LABELS = 0.5


@dataclass(frozen=True)
class RecordSet:
    """`X` has the columns that the caller gave. `tensors` is whether it was given as a tensor."""

    X: Any
    y: NDArray[Any]
    role: str
    tensors: bool = False


def unpack(pair: Any, role: str) -> RecordSet:
    pair = records.as_pair(pair)
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"The {role} must be a pair. Give (X, y): features and labels.")
    X = records.as_table(pair[0])
    y = records.as_dense(records.as_table(pair[1]) if records.is_tensor(pair[1]) else pair[1])
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim != 1 or not X.shape:
        raise InputError(
            f"The {role} need a table X and one label per record in y; y has shape {y.shape}. For"
            " one-hot labels, give y.argmax(axis=1). Several labels per record can't be audited"
            " as one; audit each by itself."
        )
    if X.shape[0] != len(y):
        raise InputError(
            f"The {role} have {X.shape[0]} rows but {len(y)} labels. Give one label per row."
        )
    if not len(y):
        raise InputError(f"There are no {role}. Give at least a few hundred records in each set.")
    if (missing := np.flatnonzero(pd.isna(y))).size:
        raise InputError(
            f"{missing.size} of the {role} have no label, first record number {missing[0] + 1}. "
            "Fill the labels in, or remove those records."
        )
    return RecordSet(X, y, role, records.is_tensor(pair[0]))


def model_inputs(
    model: Any,
    sets: Collection[RecordSet],
    unused: Collection[Any] = (),
    maybe_unused: Collection[Any] = (),
) -> list[Labelled]:
    """Return each set with the model's columns, in the model's order.

    A model without column names gets all columns except `unused`. `maybe_unused` is dropped too
    if that leaves the number of features that the model takes.
    """
    tables = [part.X for part in sets]
    frames = list(map(records.as_frame, tables))
    if len({None if frame is None else frame.implementation for frame in frames}) > 1:
        kinds = " and a ".join(type(X).__module__.partition(".")[0] + " table" for X in tables)
        raise InputError(f"The sets are a {kinds}. Give all in one form.")
    expected = input_width(model)
    if frames[0] is not None:
        columns = input_columns(model) or [c for c in frames[0].columns if c not in unused]
        if len(fewer := [c for c in columns if c not in maybe_unused]) == expected:
            columns = fewer
        tables = [records.select(part.X, columns, part.role) for part in sets]
    for part, X in zip(sets, tables, strict=True):
        if len(X.shape) == 2 and expected not in (None, X.shape[1]):
            raise InputError(
                f"The model takes {expected} features, but the {part.role} have {X.shape[1]}. "
                "Give exactly the features that it was fitted on, without the label."
            )
        if X.shape[1:] != tables[0].shape[1:]:
            raise InputError(
                f"The {part.role} have shape {X.shape} and the others {tables[0].shape}. "
                "Give the same features for all."
            )
    return [(X, part.y) for part, X in zip(sets, tables, strict=True)]


def check_labels(part: RecordSet, classes: NDArray[Any] | None, were_trained_on: bool) -> None:
    y, role = part.y, part.role
    if classes is None:
        values = pd.to_numeric(pd.Series(y), errors="coerce").astype(float)
        if not np.isfinite(values).all():
            raise InputError(
                f"The model is a regressor, but the {role} have labels that aren't numbers."
            )
        return
    unknown = records.positions(y, classes) < 0
    if unknown.mean() > (0 if were_trained_on else MOST_UNKNOWN_LABELS):
        # If the wrong column was given as the label, a rare value is somebody's record.
        counts = pd.Series(y[unknown]).value_counts()
        common = listing(counts.index[counts >= SMALLEST_GROUP], 5)
        raise InputError(
            f"{unknown.sum()} of the {role} have a label that the model doesn't know"
            f"{': ' * bool(common)}{common}. Its classes are {classes.tolist()[:12]}. "
            "Give the labels exactly as the model was fitted on them."
        )
