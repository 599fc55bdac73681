"""Tables of features, kept in the kind of container that the model was given."""

import sys
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.errors import InputError, listing
from leakaudit.spellings import spelling


def as_frame(X: Any) -> Any:
    """Return a narwhals view of a pandas, Polars or Arrow table, or None for anything else."""
    if isinstance(X, np.ndarray):
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def as_table(X: Any) -> Any:
    """Convert `X` to a frame, a CSR matrix or an array. Texts become an array of objects."""
    if sparse.issparse(X):
        return X.tocsr()
    if as_frame(X) is not None:
        return X
    if is_tensor(X):
        from leakaudit.models.pytorch.tensors import as_array

        return as_array(X)
    if isinstance(X, list | tuple) and any(
        isinstance(cell, str) for row in X[:1] for cell in (row if isinstance(row, list) else [row])
    ):
        return np.array(X, dtype=object)
    return np.asarray(X)


def as_pair(given: Any) -> Any:
    """Turn a torch Dataset or DataLoader into (X, y), and leave anything else as it is."""
    data = sys.modules.get("torch.utils.data")
    if data is None or not isinstance(given, data.Dataset | data.DataLoader):
        return given
    from leakaudit.models.pytorch.tensors import dataset_pair

    return dataset_pair(given)


def positions(values: Any, among: Any) -> NDArray[np.intp]:
    """Return the position of each value in `among`, or -1 where it is absent."""
    known = pd.Index(among, dtype=object)
    return np.asarray(known.get_indexer(pd.Index(values, dtype=object)))


def is_tensor(X: Any) -> bool:
    return "torch" in sys.modules and isinstance(X, sys.modules["torch"].Tensor)


def as_tensor(X: Any) -> Any:
    """Convert numbers back to a tensor, for a caller whose functions expect one."""
    return sys.modules["torch"].tensor(X) if X.dtype.kind in "biuf" else X


def as_dense(X: Any) -> NDArray[Any]:
    return np.asarray(X.toarray() if sparse.issparse(X) else pandas_if_frame(X))


def pandas_if_frame(X: Any) -> Any:
    return X if as_frame(X) is None else as_pandas(X)


def from_dense(original: Any, values: NDArray[Any]) -> Any:
    """Convert `values` to the same kind of frame or sparse matrix as `original`."""
    if sparse.issparse(original):
        return type(original)(values)
    return like(original, pd.DataFrame(values, columns=as_frame(original).columns))


def like(original: Any, table: pd.DataFrame) -> Any:
    """Convert a pandas frame to the same kind of frame as `original`."""
    if isinstance(original, pd.DataFrame):
        return table
    frame = as_frame(original)
    converted = nw.from_arrow(nw.from_native(table).to_arrow(), backend=frame.implementation)
    typed = [nw.col(name).cast(kind) for name, kind in frame.schema.items()]
    return converted.select(typed).to_native()


def select(X: Any, columns: list[Any], role: str) -> Any:
    """Return the named columns of a frame, in that order."""
    frame = as_frame(X)
    # LightGBM and ONNX converters respell the names that they are given.
    respelled = {spelling(name): name for name in frame.columns}
    columns = [
        name if name in frame.columns else respelled.get(spelling(name), name) for name in columns
    ]
    if missing := [name for name in columns if name not in frame.columns]:
        raise InputError(
            f"The {role} lack the column(s) {listing(missing)}. They have "
            f"{listing(frame.columns)}. Give every column that the model was fitted on."
        )
    return X[columns] if isinstance(X, pd.DataFrame) else frame.select(columns).to_native()


def take(X: Any, rows: NDArray[np.intp]) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.take(rows).reset_index(drop=True)
    frame = as_frame(X)
    return X[rows] if frame is None else frame[rows].to_native()


def copied(X: Any) -> Any:
    """Copy `X` before a model gets it, because the model's steps may work in place."""
    return take(X, np.arange(X.shape[0]))


def stack(*tables: Any) -> Any:
    top = tables[0]
    if any(map(sparse.issparse, tables)):
        return sparse.vstack(list(map(sparse.csr_matrix, tables)), format="csr")
    if isinstance(top, pd.DataFrame):
        both = pd.concat(tables, ignore_index=True)
        # pandas forgets that a column is categorical when the two sets of categories differ.
        lost = [name for name in top if top[name].dtype == "category" != both[name].dtype]
        return both.astype(dict.fromkeys(lost, "category"))
    if (frame := as_frame(top)) is not None:
        backend = nw.get_native_namespace(frame)
        if frame.implementation.is_polars():
            return backend.concat(tables, how="vertical_relaxed")
        return backend.concat_tables(tables, promote_options="permissive")
    return np.concatenate(tables)


def as_pandas(X: Any) -> pd.DataFrame:
    """Convert any dense table to a pandas frame."""
    if (frame := as_frame(X)) is not None:
        return pd.DataFrame(frame.to_pandas())
    return pd.DataFrame(X.reshape(len(X), -1)).infer_objects()


def row_hashes(X: Any) -> NDArray[np.uint64]:
    """Hash each row by its values, in the same way on every run."""
    if sparse.issparse(X):
        X = X.astype(np.float64)
        X.sum_duplicates()
        X.eliminate_zeros()
        entries = np.column_stack([X.indices, X.data])
        rows: Any = np.split(entries, X.indptr[1:-1])
    elif isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        rows = np.ascontiguousarray(X.reshape(len(X), -1))
    else:
        table = as_pandas(X)
        table = table.astype({name: str for name in table if table[name].dtype == object})
        return np.asarray(pd.util.hash_pandas_object(table, index=False), dtype=np.uint64)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), np.uint64, X.shape[0])


def layout(X: Any) -> str:
    """Describe what a model may notice besides the values: the container, names and types."""
    if isinstance(X, pd.DataFrame):
        types = [(t.categories.tolist(), t.ordered) if t == "category" else t for t in X.dtypes]
        return repr((list(X.columns), types))
    frame = as_frame(X)
    return repr((type(X), X.shape, X.dtype if frame is None else frame.schema))
