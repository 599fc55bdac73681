"""Refusing to forget rows that are still among the retained rows."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, spatial, special

from leakaudit.core.inputs import Labelled
from leakaudit.errors import InputError
from leakaudit.findings import CONTROL_ALPHA
from leakaudit.models import records
from leakaudit.unlearning.rows import content_hashes

# Rows this close in every column, in its deviations, may be one row with other rounding.
RADII = 1e-4, 1e-3, 1e-2, 1e-1
# Chance is measured at this multiple of a radius, so that it is not underestimated.
MARGIN = 3
MOST_COLUMNS, MOST_SAMPLED = 16, 2000


def refuse_shared_ids(forgotten: Any, retained: Any, remedy: str = "") -> None:
    if count := int(pd.Index(forgotten).isin(retained).sum()):
        raise InputError(
            f"The ids of {count} of the rows to forget are also among the retained rows, so the"
            f" model would keep those people. Take them out of the retained rows.{remedy}"
        )


def refuse_shared_index(*tables: Any) -> None:
    """A pandas index holds ids, unless it is unnamed and merely counts a table's rows."""
    indexes = [X.index for X in tables if isinstance(X, pd.DataFrame)]
    are_ids = [any(index.names) or not index.equals(pd.RangeIndex(len(index))) for index in indexes]
    if sum(are_ids) == len(tables):
        refuse_shared_ids(indexes[0], indexes[1], " If the index holds no ids, reset it.")


def refuse_shared_rows(forgotten: Labelled, retained: Labelled) -> None:
    """Different people can have equal rows, and the retained rows show how often they do."""
    X, y = records.stack(forgotten[0], retained[0]), np.concatenate([forgotten[1], retained[1]])
    gone, kept = np.split(content_hashes(X, y), [len(forgotten[1])])
    _refuse_beyond_chance(np.isin(gone, kept), pd.Index(kept).duplicated(keep=False))
    if sparse.issparse(X):
        return
    points, others = np.split(_coordinates(X, y), [len(gone)])
    tree = spatial.KDTree(others, balanced_tree=False)
    nearest = tree.query(points, p=np.inf, distance_upper_bound=RADII[-1])[0]
    if np.isfinite(nearest).any():
        sample = others[:: len(kept) // MOST_SAMPLED + 1]
        usual = tree.query(sample, [2], p=np.inf, distance_upper_bound=MARGIN * RADII[-1])[0]
        for radius in RADII:
            _refuse_beyond_chance(nearest <= radius, usual <= MARGIN * radius)


def _coordinates(X: Any, y: NDArray[Any]) -> NDArray[np.float64]:
    """Standardize the most varied numeric columns, and add one that tells other values apart."""
    table = records.as_pandas(X)
    is_number = np.array([kind.kind in "biuf" for kind in table.dtypes])
    numbers = table.loc[:, is_number]
    varied = np.argsort(-numbers[:MOST_SAMPLED].nunique().to_numpy())[:MOST_COLUMNS]
    values = numbers.iloc[:, varied].to_numpy(np.float64, na_value=np.nan)
    values = np.nan_to_num(np.c_[values, y] if y.dtype.kind == "f" else values, posinf=0, neginf=0)
    others = table.loc[:, ~is_number].assign(_label=0 if y.dtype.kind == "f" else y)
    codes = pd.factorize(records.row_hashes(others))[0]
    return np.column_stack([values / (values.std(axis=0) + 1e-300), codes])


def _refuse_beyond_chance(matched: NDArray[np.bool_], by_chance: NDArray[np.bool_]) -> None:
    count = int(matched.sum())
    if count and special.bdtrc(count - 1, len(matched), by_chance.mean()) <= CONTROL_ALPHA:
        raise InputError(
            f"{count} of the {len(matched)} rows to forget are also among the retained rows,"
            " exactly or with other rounding, so the model would keep them. Take them, and any"
            " copies, out of the retained rows."
        )
