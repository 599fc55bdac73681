"""The training rows that a model keeps so that it can forget some of them later."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.features import is_numeric
from leakaudit.unlearning.folder import Files, new_token

Hashes = NDArray[np.uint64]
HASHED_CELLS = 2**22
NO_ROWS = (
    "This copy of the model has no training rows, so it can only predict. Use the folder that has"
    " private/."
)


@dataclass(frozen=True)
class Rows:
    """`ids` are text, `content` hashes each row with its label, and `keys` place it in a shard."""

    X: Any
    y: NDArray[Any]
    ids: NDArray[np.object_]
    content: Hashes
    keys: Hashes
    token: str = field(default_factory=new_token)

    @classmethod
    def of(cls, X: Any, y: NDArray[Any], ids: Any) -> "Rows":
        """Without `ids`, a row's id is its pandas index, or else its position."""
        if ids is None:
            ids = X.index if isinstance(X, pd.DataFrame) else np.arange(len(y))
        names = as_ids(ids)
        if len(names) != len(y):
            raise InputError(f"There are {len(names)} ids for {len(y)} rows. Give one per row.")
        content = content_hashes(X, y)
        return cls(X, y, names, content, content)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        X = records.stack(*(part.X for part in parts))
        columns = zip(*((part.y, part.ids, part.content, part.keys) for part in parts), strict=True)
        return cls(X, *map(np.concatenate, columns))  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def labels(self) -> NDArray[Any]:
        return np.asarray(np.sort(pd.Series(self.y, dtype=self.y.dtype).unique()), self.y.dtype)

    @cached_property
    def id_set(self) -> set[str]:
        return set(self.ids)

    def take(self, at: NDArray[np.intp]) -> "Rows":
        return Rows(
            take_without_trace(self.X, at),
            self.y[at],
            self.ids[at],
            self.content[at],
            self.keys[at],
        )

    def files(self) -> Files:
        return {
            f"private/{self.token}.parquet": self._write_index,
            f"private/{self.token}.rows": partial(_write_features, self.X),
        }

    def _write_index(self, file: BinaryIO) -> None:
        X = self.X
        index = pd.DataFrame(
            {name: getattr(self, name) for name in ("y", "ids", "content", "keys")}
        )
        index.attrs["labels"] = self.y.dtype.str
        if isinstance(X, pd.DataFrame):
            objects = [at for at, kind in enumerate(X.dtypes) if kind == "object"]
            index.attrs |= {"form": "frame", "objects": objects}
        elif sparse.issparse(X):
            index.attrs["form"] = "sparse"
        else:
            index.attrs |= {"form": "objects" if X.dtype == object else "array", "shape": X.shape}
        index.to_parquet(file)

    @classmethod
    def read(cls, folder: Path, token: str) -> "Rows":
        index = pd.read_parquet(folder / f"private/{token}.parquet")
        with (folder / f"private/{token}.rows").open("rb") as file:
            X = _read_features(file, index.attrs)
        y, ids = index["y"].to_numpy(index.attrs["labels"]), index["ids"].to_numpy(object)
        return cls(X, y, ids, index["content"].to_numpy(), index["keys"].to_numpy(), token)


class KeepsRows(ABC):
    """A model that keeps its training rows, and can forget some of them by itself."""

    @property
    @abstractmethod
    def guarantee(self) -> str: ...

    @property
    @abstractmethod
    def has_ids(self) -> bool: ...

    @abstractmethod
    def kept_rows(self) -> Sequence[Rows]: ...

    @abstractmethod
    def remove(self, marked: NDArray[np.bool_]) -> None:
        """Forget the marked rows of `kept_rows`."""

    def forget(self, ids: Any) -> Self:
        """Forget every row with one of these ids. A saved folder changes only with `save`."""
        if (marked := marked_by_id(self.kept_rows(), ids)).any():
            self.remove(marked)
        return self


def _write_features(X: Any, file: BinaryIO) -> None:
    if sparse.issparse(X):
        sparse.save_npz(file, X, compressed=False)
    elif isinstance(X, np.ndarray) and X.dtype != object:
        np.save(file, X, allow_pickle=False)
    else:
        try:
            pd.DataFrame(X).to_parquet(file)
        except pa.ArrowException:
            raise InputError(
                "A column mixes types, such as text and numbers, so the rows can't be saved. Give"
                " each column one type, and fit again."
            ) from None


def _read_features(file: BinaryIO, about: dict[Any, Any]) -> Any:
    if about["form"] == "sparse":
        return sparse.load_npz(file)
    if about["form"] == "array":
        return np.load(file)
    table = pd.read_parquet(file)
    if about["form"] == "objects":
        return table.to_numpy(object).reshape(about["shape"])
    return table.astype(dict.fromkeys(table.columns[about["objects"]], object))


def take_without_trace(X: Any, at: NDArray[np.intp]) -> Any:
    """Take these rows, and drop the categories that only the other rows had."""
    X = records.take(X, at)
    if isinstance(X, pd.DataFrame):
        for name, kind in X.dtypes.items():
            if isinstance(kind, pd.CategoricalDtype):
                X[name] = X[name].cat.remove_unused_categories()
    return X


def as_ids(ids: Any) -> NDArray[np.object_]:
    """Convert ids to text, so that 17, 17.0 and "17" are one id, as are both encodings of "é"."""
    if isinstance(ids, str | int | np.integer):
        return np.array([unicodedata.normalize("NFC", str(ids))], dtype=object)
    is_many = isinstance(ids, set | range | list | tuple)
    names = pd.Series(list(ids) if is_many else np.ravel(np.asarray(ids)))
    if names.isna().any():
        raise InputError("Some ids are missing. Give every row an id.")
    if names.dtype.kind == "f" and not (names % 1).any():
        names = names.astype(np.int64)
    text = names.astype(str)
    return (text if names.dtype.kind in "biuf" else text.str.normalize("NFC")).to_numpy(object)


def content_hashes(X: Any, y: NDArray[Any]) -> Hashes:
    """Hash each row with its label, alike whether its numbers are integers or floats."""
    step = max(1, HASHED_CELLS // int(np.prod(X.shape[1:])))
    if sparse.issparse(X):
        hashes = records.row_hashes(X)
    elif is_numeric(X):
        parts = (X[at : at + step] for at in range(0, len(y), step))
        hashes = np.concatenate([records.row_hashes(_floats(part)) for part in parts])
    else:
        table = records.as_pandas(X)
        kinds = {name: float if t.kind in "biuf" else str for name, t in table.dtypes.items()}
        hashes = records.row_hashes(table.astype(kinds))
    labels = y.astype(np.float64) if y.dtype.kind in "biuf" else y.astype(str).astype(object)
    return np.asarray(hashes ^ pd.util.hash_array(labels))


def _floats(X: Any) -> NDArray[np.float64]:
    # Round to single precision, since a number read back from text may differ in its last bit.
    numbers = X.to_numpy(np.float32) if isinstance(X, pd.DataFrame) else records.as_dense(X)
    return np.asarray(numbers, np.float32).astype(np.float64) + 0.0


def occurrences(content: Hashes) -> Hashes:
    """Number equal rows: 0 for the first, 1 for the second, and so on."""
    return np.asarray(pd.Series(content).groupby(content).cumcount(), np.uint64)


def marked_by_id(parts: Sequence[Rows], ids: Any) -> NDArray[np.bool_]:
    """Mark the rows with these ids, through all of `parts` in turn."""
    wanted = set(given := as_ids(ids))
    found = [wanted & part.id_set for part in parts]
    if unknown := wanted.difference(*found):
        first = next(at for at, name in enumerate(given, 1) if name in unknown)
        raise InputError(
            f"The model has no row for {len(unknown)} of the {len(wanted)} ids, so nothing was"
            f" forgotten. The first is number {first} in the order given. Check the spelling, and"
            " leave out any that are forgotten already."
        )
    marks = [
        pd.Index(part.ids, dtype=object).isin(own) if own else np.zeros(len(part), bool)
        for part, own in zip(parts, found, strict=True)
    ]
    return np.concatenate(marks)


def marked_by_content(
    parts: Sequence[Rows], X: Any, y: NDArray[Any], any_copy: bool
) -> NDArray[np.bool_]:
    """Mark a row of `parts` for each given row. With `any_copy`, any equal row will do."""
    wanted = content_hashes(X, y)
    content = np.concatenate([part.content for part in parts])
    marked = np.isin(content, wanted)
    equal = content[marked]
    marked[marked] = np.isin(equal + occurrences(equal), wanted + occurrences(wanted))
    if missing := len(y) - int(marked.sum()):
        raise InputError(
            f"{missing} of the {len(y)} rows to forget are not among the model's, so nothing was"
            " forgotten. Give them exactly as it was fitted on them, or give their ids."
        )
    if len(equal) > len(y) and not any_copy:
        raise InputError(
            "Some rows to forget equal rows with other ids, so nothing was forgotten. Give the ids"
            " of the rows to forget."
        )
    return marked


def by_part(parts: Sequence[Rows], values: NDArray[Any]) -> list[NDArray[Any]]:
    return np.split(values, np.cumsum([len(part) for part in parts])[:-1])


def refuse_emptying(marked: NDArray[np.bool_]) -> None:
    if marked.all():
        raise InputError("That would forget every row. Delete the model instead.")
