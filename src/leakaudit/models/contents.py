"""The tables, lists and bytes that any object holds, read without knowing its class."""

import gc
import inspect
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from logging import Logger
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.models import records
from leakaudit.models.boosters import library_of
from leakaudit.models.onnx_graph import OnnxModel, constants

CELLS = (str, int, float, date, np.number, np.bool_, np.datetime64, type(None))
# A saved model refers to these by name, and they lead to everything else in the process.
NOT_SAVED = (type, ModuleType, Logger, FrameType, CodeType)
# Split thresholds and leaf values are left to the attacks on trees.
TREE_NODES = ("sklearn.tree._tree", "sklearn.ensemble._hist_gradient_boosting.predictor")
BOOSTERS = ("lightgbm", "xgboost", "catboost")


@dataclass
class Contents:
    """`arrays` are numeric, `tables` are frames or sparse, and `lists` hold single cells."""

    arrays: list[NDArray[Any]] = field(default_factory=list)
    tables: list[Any] = field(default_factory=list)
    lists: list[list[Any]] = field(default_factory=list)
    blobs: list[bytes] = field(default_factory=list)

    @classmethod
    def of(cls, model: Any) -> "Contents":
        # What has been seen is kept alive, so that its id is not used again.
        found, waiting, seen = cls(), deque([model]), {}
        while waiting:
            part = waiting.popleft()
            if id(part) in seen:
                continue
            seen[id(part)] = part
            if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
                found.arrays += [np.atleast_1d(np.asarray(part))] if part.size else []
            elif isinstance(part, bytes | bytearray):
                found.blobs.append(bytes(part))
            else:
                if sparse.issparse(part) or isinstance(part, pd.DataFrame):
                    found.tables.append(part)
                held = held_by(part)
                waiting.extend(one for one in held if not isinstance(one, CELLS))
                if cells := [one for one in held if isinstance(one, CELLS)]:
                    found.lists.append(cells)
        return found


def is_a_number(cell: Any) -> bool:
    """Python's integers can be too large for any array."""
    is_real = isinstance(cell, float | np.integer | np.floating | np.bool_)
    return is_real or (isinstance(cell, int) and cell.bit_length() < 128)


def held_by(part: Any) -> list[Any]:
    """What `part` refers to directly. No method that the model's author wrote is called."""
    if isinstance(part, NOT_SAVED) or type(part).__module__ in TREE_NODES:
        return []
    if isinstance(part, dict):
        is_namespace = "__builtins__" in part
        own = getattr(part, "__dict__", None)
        return [] if is_namespace else [list(dict.keys(part)), list(dict.values(part)), own]
    if type(part) in (list, tuple, set, frozenset):
        return list(part)
    if isinstance(part, FunctionType):
        return [part.__closure__, part.__defaults__, part.__kwdefaults__]
    if isinstance(part, OnnxModel):
        return list(constants(part.graph))
    if sparse.issparse(part):
        return [part.tocoo().data]
    if records.is_tensor(part):
        with suppress(RuntimeError, TypeError, ValueError):
            return [records.as_table(part)]
    if isinstance(part, np.ndarray | pd.DataFrame | pd.Series | pd.Index):
        return list(_unpacked(part))
    if isinstance(part, pd.api.extensions.ExtensionArray):
        return [np.asarray(part), getattr(part, "categories", None)]
    if library_of(part) in ("polars", "pyarrow") and hasattr(part, "to_pandas"):
        return [part.to_pandas()]
    return [*gc.get_referents(part), *_native_state(part)]


def _unpacked(part: Any) -> Iterator[Any]:
    if isinstance(part, pd.DataFrame):
        yield from (part.index, part.columns, *(column.array for _, column in part.items()))
    elif isinstance(part, pd.Series):
        yield from (part.index, part.array)
    elif isinstance(part, pd.Index):
        yield part.to_numpy()
    elif part.dtype.names:
        yield pd.DataFrame({name: part[name].ravel().tolist() for name in part.dtype.names})
    elif part.ndim > 1:
        yield records.as_pandas(np.asarray(part)) if part.size else None
    else:
        for cell in np.asarray(part).flat:
            yield cell.decode(errors="ignore") if part.dtype.kind == "S" else cell


def _native_state(part: Any) -> Iterator[Any]:
    """What compiled code keeps out of the garbage collector's sight, as it would be saved."""
    kind = type(part)
    if library_of(part) in BOOSTERS:
        if kind.__name__ == "Booster" or hasattr(kind, "_serialize_model"):
            yield part.__getstate__()
        if kind.__name__ == "Booster" and hasattr(kind, "get_categories"):
            # XGBoost runs its categories together, so that short ones can't be told apart.
            yield part.get_categories(export_to_arrow=True).to_arrow()
    elif kind.__module__.startswith("torch.jit") and hasattr(kind, "state_dict"):
        yield part.state_dict()
    else:
        ways = [getattr(kind, way) for way in ("__reduce_ex__", "__reduce__", "__getstate__")]
        is_custom = ways[1:] != [object.__reduce__, object.__getstate__]
        if is_custom and not any(map(inspect.isfunction, ways)):
            with suppress(Exception):
                yield part.__reduce_ex__(4)[1:3]
