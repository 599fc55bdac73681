"""Rows that share their codes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Groups:
    """`of` is each row's group. Groups are numbered in the order of their codes."""

    of: Integers
    count: int

    @cached_property
    def example(self) -> NDArray[np.intp]:
        """A row of each group."""
        rows = np.empty(self.count, np.intp)
        rows[self.of] = np.arange(len(self.of))
        return rows

    def sizes(self, weights: Integers | None = None) -> NDArray[np.int64]:
        return np.bincount(self.of, weights, self.count).astype(np.int64, copy=False)


def group(columns: Iterable[Integers]) -> Groups:
    """Group rows exactly, by reading a row's codes as the digits of one number."""
    first, *rest = columns
    keys, span = first.astype(np.int64), int(first.max(initial=0)) + 1
    for codes in rest:
        radix = int(codes.max(initial=0)) + 1
        if span * radix >= 2**62:
            so_far = _numbered(keys, span)
            keys, span = so_far.of.astype(np.int64), so_far.count
        keys *= radix
        keys += codes
        span *= radix
    return _numbered(keys, span)


def _numbered(keys: NDArray[np.int64], span: int) -> Groups:
    n = len(keys)
    if span <= 4 * n + 1:
        present = np.zeros(span, bool)
        present[keys] = True
        ranks = np.cumsum(present, dtype=np.int32)
        return Groups(ranks[keys] - 1, int(ranks[-1]))
    bits = n.bit_length()
    if span.bit_length() + bits < 63:
        # Sorting keys with the row in their low bits is several times as fast as argsort.
        keys <<= bits
        keys |= np.arange(n)
        keys.sort()
        order = keys & (2**bits - 1)
        keys >>= bits
    else:
        order = np.argsort(keys)
        keys = keys[order]
    ranks = np.zeros(n, np.int32)
    np.cumsum(keys[1:] != keys[:-1], out=ranks[1:])
    of = np.empty(n, np.int32)
    of[order] = ranks
    return Groups(of, int(ranks[-1]) + 1)
