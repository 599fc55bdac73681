"""Perturbed and synthetic records that are still valid inputs for the model."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.models import records

Generator = np.random.Generator
# A numeric column with at most this many distinct values is treated as categorical.
MOST_CODES = 3
SAMPLE = 2000


class Variation(ABC):
    """Changes fields: columns, groups of one-hot columns, words or entries of a sparse row."""

    fields: int

    @abstractmethod
    def mixed(self, X: Any, share: Any, rng: Generator) -> Any:
        """Replace each field, with probability `share`, by that of a random record.

        `share` is one number, or one per row.
        """

    def noisy(self, X: Any, deviations: float, rng: Generator) -> Any:
        """Add noise of about `deviations` standard deviations to each column."""
        # Swapping a share of the values adds twice that share of their variance.
        return self.mixed(X, deviations**2 / 2, rng)


def variation_of(X: Any) -> Variation:
    if sparse.issparse(X):
        return _Entries(X)
    if isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "OU":
        return _Words(X)
    return _Columns(X)


class _Columns(Variation):
    def __init__(self, X: Any) -> None:
        self._blocks = _split(X)
        self._field = np.concatenate([_field_starts(block) for block in self._blocks]).cumsum() - 1
        self.fields = int(self._field[-1]) + 1
        self._scales = [_Scale(block) for block in self._blocks]

    def mixed(self, X: Any, share: Any, rng: Generator) -> Any:
        return _joined(X, self._swapped(_split(X), share, rng, continuous_too=True))

    def noisy(self, X: Any, deviations: float, rng: Generator) -> Any:
        blocks = self._swapped(_split(X), deviations**2 / 2, rng, continuous_too=False)
        for block, scale in zip(blocks, self._scales, strict=True):
            scale.add_noise(block, deviations, rng)
        return _joined(X, blocks)

    def _swapped(
        self, blocks: list[Any], share: Any, rng: Generator, continuous_too: bool
    ) -> list[Any]:
        shape = len(blocks[0]), self.fields
        swap = rng.random(shape, np.float32) < np.reshape(share, (-1, 1))
        donor = np.zeros(shape, np.int32)
        donor[swap] = rng.integers(len(self._blocks[0]), size=np.count_nonzero(swap))
        changed, at = [], 0
        for block, source, scale in zip(blocks, self._blocks, self._scales, strict=True):
            field = self._field[at : at + block.shape[1]]
            rows, columns = np.nonzero(swap[:, field] & (continuous_too | ~scale.is_continuous))
            changed.append(block.copy())
            changed[-1][rows, columns] = source[donor[rows, field[columns]], columns]
            at += block.shape[1]
        return changed


class _Scale:
    """Knows which columns of a block are continuous, and the values that they can take."""

    def __init__(self, block: NDArray[Any]) -> None:
        self.is_continuous = np.zeros(block.shape[1], bool)
        if block.dtype.kind not in "iuf":
            return
        ordered = np.sort(block[:SAMPLE], axis=0)
        self.is_continuous = (ordered[1:] > ordered[:-1]).sum(axis=0) >= MOST_CODES
        values = block[:, self.is_continuous]
        values = np.where(np.isfinite(values), values, np.nan).astype(np.float64)
        self._deviation = np.nanstd(values, axis=0).astype(np.float32)
        self._range = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        self._is_whole = ~(values % 1 > 0).any(axis=0)

    def add_noise(self, block: NDArray[Any], deviations: float, rng: Generator) -> None:
        if self.is_continuous.any():
            values = block[:, self.is_continuous]
            noise = rng.standard_normal(values.shape, np.float32) * (deviations * self._deviation)
            whole = noise[:, self._is_whole]
            noise[:, self._is_whole] = np.floor(whole + rng.random(whole.shape, np.float32))
            block[:, self.is_continuous] = np.clip(values + noise, *self._range)


def _split(X: Any) -> list[NDArray[Any]]:
    """Split into blocks of one type: a single block if possible, and else one per column."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return [X.reshape(len(X), -1)]
    table = records.as_pandas(X)
    if len(set(table.dtypes)) == 1 and table.iloc[:0].to_numpy().dtype.kind in "biuf":
        return [table.to_numpy()]
    return [
        column.to_numpy(object if column.dtype == "category" else None)[:, None]
        for _, column in table.items()
    ]


def _joined(like: Any, blocks: list[NDArray[Any]]) -> Any:
    if isinstance(like, np.ndarray):
        return np.hstack(blocks, dtype=like.dtype, casting="unsafe").reshape(like.shape)
    table = records.as_pandas(like)
    columns = dict(zip(table.columns, (c for block in blocks for c in block.T), strict=True))
    return records.like(like, pd.DataFrame(columns).astype(table.dtypes.to_dict()))


def _field_starts(block: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the first column of each field. Adjacent exclusive indicators form one field."""
    starts = np.ones(block.shape[1], bool)
    if block.dtype.kind not in "biuf":
        return starts
    is_indicator, taken = ((block == 0) | (block == 1)).all(axis=0), None
    for column in range(block.shape[1]):
        is_set = block[:, column] == 1 if is_indicator[column] else None
        if is_set is not None and taken is not None and not (taken & is_set).any():
            starts[column], taken = False, taken | is_set
        else:
            taken = is_set
    return starts


def _redrawn(lengths: NDArray[Any], share: Any, supply: int, rng: Generator) -> tuple[Any, Any]:
    """Choose which of the rows' concatenated items to replace, and a donor for each."""
    chosen = rng.random(lengths.sum()) < np.repeat(np.broadcast_to(share, len(lengths)), lengths)
    return chosen, rng.integers(max(1, supply), size=np.count_nonzero(chosen))


class _Entries(Variation):
    def __init__(self, X: Any) -> None:
        self._X, self.fields = X, max(1, X.nnz // X.shape[0])
        lengths = sparse.linalg.norm(X, axis=1)
        self._is_normalized = bool(np.allclose(lengths[lengths > 0], 1, atol=1e-4))
        self._is_binary = bool((X.data == 1).all())

    def mixed(self, X: Any, share: Any, rng: Generator) -> Any:
        from sklearn.preprocessing import normalize

        indices, data = X.indices.copy(), X.data.copy()
        chosen, donors = _redrawn(np.diff(X.indptr), share, self._X.nnz, rng)
        indices[chosen], data[chosen] = self._X.indices[donors], self._X.data[donors]
        X = type(X)((data, indices, X.indptr.copy()), X.shape)
        X.sum_duplicates()
        if self._is_binary:
            X.data[:] = 1
        return normalize(X) if self._is_normalized else X


class _Words(Variation):
    def __init__(self, texts: NDArray[Any]) -> None:
        self._words = self._tokenized(texts)[0]
        self.fields = max(1, len(self._words) // len(texts))

    def mixed(self, X: Any, share: Any, rng: Generator) -> Any:
        words, lengths = self._tokenized(X)
        chosen, donors = _redrawn(lengths, share, len(self._words), rng)
        words[chosen] = self._words[donors]
        ends = pairwise([0, *lengths.cumsum()])
        return np.array([" ".join(words[start:end]) for start, end in ends], dtype=object)

    @staticmethod
    def _tokenized(texts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
        split = [str(text).split() for text in texts]
        words = np.array([word for text in split for word in text], dtype=object)
        return words, np.array(list(map(len, split)), dtype=np.intp)
