"""The training rows that a model's file keeps outright."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from leakaudit.models import records
from leakaudit.models.boosters import library_of
from leakaudit.models.contents import Contents, is_a_number
from leakaudit.models.onnx_graph import OnnxModel
from leakaudit.models.outputs import is_a
from leakaudit.models.trees.boosted_readers import catboost_counts
from leakaudit.models.views import inputs_of

# Where scikit-learn's estimators keep training rows, perhaps after steps that we can't repeat.
ROW_STORES = {
    "NeighborsBase": "_fit_X",
    "KNNImputer": "_fit_X",
    "BaseLibSVM": "support_vectors_",
    "GaussianProcessRegressor": "X_train_",
    "_BinaryGaussianProcessClassifierLaplace": "X_train_",
    "KernelRidge": "X_fit_",
    "KernelPCA": "X_fit_",
    "Nystroem": "components_",
    "BaseLabelPropagation": "X_",
}
# A stored table may have this many columns around the features: an id, a constant, the label.
MOST_EXTRA_COLUMNS = 4
# Rows match within this share of each column's spread, since exporters round to single precision.
TOLERANCE = 3e-5
CHUNK_CELLS = 2**20


@dataclass(frozen=True)
class StoredRows:
    """`kept` is the most rows in one known store. `found` marks the records seen in any table.

    `chance` is how often the least ordinary match would arise if columns were independent.
    """

    kept: int
    keepers: list[str]
    found: NDArray[np.bool_]
    chance: float
    by_table: list[NDArray[np.bool_]]


def stored_rows(
    model: Any, everything: list[Any], X: Any, inputs: list[tuple[Any, Any]] | None = None
) -> StoredRows:
    """`everything` is the model's parts, and `inputs` what they receive, if already known."""
    stores = [
        (type(part).__name__, rows)
        for part in everything
        if hasattr(part, "get_params")
        for kind, name in ROW_STORES.items()
        if is_a(part, kind) and (rows := vars(part).get(name)) is not None
    ]
    views = {id(view): view for _, view in inputs or inputs_of(model, X)}
    if isinstance(model, OnnxModel) and (vectors := model.support_vectors()) is not None:
        stores.append(("A support vector machine", vectors))
    tables, matches, chance = list(_tables(Contents.of(model))), [], 1.0
    for view in views.values():
        for columns, alike in _comparable(tables, view).items():
            numbers = _numbers(records.as_pandas(view)[list(columns)] if columns else view)
            for table, found in zip(alike, _matches(numbers, alike), strict=True):
                if found.any():
                    matches.append(found)
                    chance = min(chance, _chance(numbers, found) * table.shape[0] * len(found))
    found = np.any([np.zeros(X.shape[0], bool), *matches], axis=0)
    kept = max((rows.shape[0] for _, rows in stores), default=0)
    return StoredRows(kept, sorted({name for name, _ in stores}), found, chance, matches)


def _tables(contents: Contents) -> Iterator[Any]:
    """Lists or vectors of one length may be the rows or the columns of a table."""
    yield from (table for table in contents.tables if table.ndim == 2 and all(table.shape))
    yield from contents.arrays
    by_shape: dict[tuple[int, bool], list[Any]] = defaultdict(list)
    for array in contents.arrays:
        if array.ndim != 2 or len(array) == 1:
            by_shape[array.size, True].append(array.ravel())
    for cells in contents.lists:
        by_shape[len(cells), False].append(cells)
    for (size, is_numeric), rows in by_shape.items():
        if size > 1 and len(rows) * size < 16 * CHUNK_CELLS:
            yield np.array(rows, dtype=None if is_numeric else object)


def _comparable(tables: list[Any], view: Any) -> dict[tuple[Any, ...], list[Any]]:
    """Each way to read a table as rows of `view`, under the columns it covers if not all."""
    width, frame = int(np.prod(view.shape[1:])), records.as_frame(view)
    alike = defaultdict(list)
    for table in tables if width > 1 else ():
        if isinstance(table, pd.DataFrame) and frame is not None and table.columns.is_unique:
            named = [name for name in frame.columns if name in table.columns]
            if len(named) > 1 and not isinstance(table.columns, pd.RangeIndex):
                alike[() if len(named) == width else tuple(named)].append(table[named])
        if isinstance(table, np.ndarray) and table.ndim != 2:
            is_rows = table.ndim == 1 or width in np.cumprod(table.shape[::-1])
            table = table.reshape(-1, width) if is_rows and table.size % width == 0 else None
        # Exporters may store rows as columns.
        for rows in (table, table.T) if isinstance(table, np.ndarray) else (table,):
            if rows is not None and 0 <= (extra := rows.shape[1] - width) <= MOST_EXTRA_COLUMNS:
                rows = _numbers(rows)
                alike[()] += [rows[:, at : at + width] for at in range(extra + 1)]
    return alike


def _numbers(table: Any) -> Any:
    """A dense or CSR matrix, in which a hash stands for each cell that isn't a number."""
    if sparse.issparse(table):
        return sparse.csr_array(table)
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return table.reshape(len(table), -1)
    columns = []
    for _, column in records.as_pandas(table).items():
        if column.dtype.kind in "biuf":
            columns.append(column.to_numpy(np.float64, na_value=np.nan))
        else:
            codes, cells = pd.factorize(column if column.dtype != object else column.map(_plain))
            columns.append(np.array([*map(_number, cells), np.nan])[codes])
    return np.column_stack(columns)


def _plain(cell: Any) -> Any:
    return cell if pd.api.types.is_scalar(cell) else None


def _number(cell: Any) -> float:
    return float(cell) if is_a_number(cell) else float(zlib.crc32(ascii(str(cell)).encode()))


def _matches(view: Any, tables: list[Any]) -> Iterator[NDArray[np.bool_]]:
    """Mark the rows of `view` in each table, by comparing a few random projections of them."""
    step = max(1, int(np.prod(view.shape)) // CHUNK_CELLS)
    sample = np.ma.masked_invalid(records.as_dense(view[::step]).astype(np.float64))
    unit = np.ma.filled(sample.std(axis=0) + abs(sample.mean(axis=0)) / 100, 0)
    unit[unit == 0] = 1
    directions = np.random.default_rng(0).normal(size=(len(unit), 4)) / len(unit) ** 0.5

    def projected(table: Any) -> NDArray[np.float64]:
        cells = table.nnz if sparse.issparse(table) else table.size
        size, chunks = max(1, table.shape[0] * CHUNK_CELLS // max(cells, 1)), []
        for at in range(0, table.shape[0], size):
            rows = table[at : at + size].astype(np.float64)
            values = rows.data if sparse.issparse(rows) else rows
            is_missing = ~(abs(values) < 1e100)
            values[is_missing] = (np.pi * unit)[
                rows.indices[is_missing] if sparse.issparse(rows) else is_missing.nonzero()[1]
            ]
            chunks.append(rows @ (directions / unit[:, None]))
        return np.concatenate(chunks)

    ours = projected(view)
    line = np.sort(ours[:, 0])
    for table in tables:
        theirs = projected(_numbers(table))
        # Most tables are weights, and one projection rules out nearly all of their rows.
        low, high = np.searchsorted(line, theirs[:, 0] + [[-TOLERANCE], [TOLERANCE]])
        found = np.zeros(len(ours), bool)
        if len(theirs := np.unique(theirs[low < high], axis=0)):
            found = KDTree(theirs).query(ours, p=np.inf, distance_upper_bound=TOLERANCE)[0] < np.inf
        yield found


def _chance(view: Any, found: NDArray[np.bool_]) -> float:
    """The chance of the rarest of the first rows found, from how common each of its cells is."""
    step = max(1, int(np.prod(view.shape)) // CHUNK_CELLS)
    sample = records.as_dense(view[::step])
    shares = (
        np.maximum(((sample == row) | (row != row)).sum(axis=0), 1) / len(sample)
        for row in records.as_dense(view[np.flatnonzero(found)[:8]])
    )
    return min(float(share.prod()) for share in shares)


def leaf_sizes(everything: list[Any]) -> NDArray[np.intp] | None:
    """The training rows in each leaf of every tree, where the file counts them."""
    sizes = []
    for part in everything:
        if (tree := getattr(part, "__dict__", {}).get("tree_")) is not None and is_a(tree, "Tree"):
            sizes.append(tree.n_node_samples[tree.children_left == -1])
        elif type(part).__name__ == "TreePredictor":
            sizes.append(part.nodes["count"][part.nodes["is_leaf"] == 1])
        elif library_of(part) == "lightgbm" and type(part).__name__ == "Booster":
            lines = part.model_to_string().splitlines()
            counts = [line.partition("=")[2] for line in lines if line.startswith("leaf_count=")]
            sizes.append(np.array(" ".join(counts).split(), dtype=np.intp))
        elif library_of(part) == "catboost" and hasattr(part, "is_fitted") and part.is_fitted():
            rows = catboost_counts(part)
            sizes.append(rows[rows > 0].round().astype(np.intp))
    # A hardened file's counts are all 0.
    return np.concatenate(sizes) if any(map(np.any, sizes)) else None
