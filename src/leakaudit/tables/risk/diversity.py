"""How much each class's sensitive values vary (l), and how far they are from the table's (t)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakaudit.tables.coding import Floats, Integers
from leakaudit.tables.groups import group
from leakaudit.tables.thresholds import SLACK, Thresholds


@dataclass(frozen=True)
class Sensitive:
    """How a sensitive column is measured.

    `distance` is t's ground distance, whose `levels` map codes to ever coarser groups. `blank` is
    the code of a missing value, which adds no diversity.
    """

    distance: str
    levels: Sequence[Integers]
    blank: int


class ValueCounts(NamedTuple):
    """The count of each class and value that occur together, sorted by both."""

    classes: Integers
    values: Integers
    counts: Integers


@dataclass(frozen=True)
class Diversity:
    """Each array has a figure per class. Recursive diversity's c must exceed `ratio`."""

    distinct: Integers
    entropy_l: Floats
    ratio: Floats
    t: Floats
    homogeneous: NDArray[np.bool_]

    def fails_l(self, thresholds: Thresholds) -> NDArray[np.bool_]:
        short = self.homogeneous & (thresholds.diverse > 1)
        if thresholds.c is not None:
            return short | (self.ratio >= thresholds.c)
        have = self.entropy_l if thresholds.diversity == "entropy" else self.distinct
        return short | (np.maximum(have, 1) < thresholds.diverse - SLACK)

    def fails_t(self, thresholds: Thresholds) -> NDArray[np.bool_]:
        return self.t > (1 if thresholds.t is None else thresholds.t) + SLACK


def diversity(
    pairs: ValueCounts, people: Integers, shares: Floats, column: Sensitive, recursive_l: int
) -> Diversity:
    """`people` is how many in each class have a value, and `shares` the table's distribution."""
    n, t = len(people), _distance(pairs, len(people), shares, column).round(12)
    classes, counts = (each[pairs.values != column.blank] for each in (pairs.classes, pairs.counts))
    distinct = np.bincount(classes, minlength=n)
    within = counts / np.bincount(classes, counts, n)[classes]
    entropy_l = np.exp(-_sums(classes, within * np.log(within), n)).round(9) * (distinct > 0)

    base = int(counts.max(initial=0)) + 1
    descending = base - 1 - np.sort(classes * np.int64(base) + (base - 1 - counts)) % base
    rank = np.arange(len(counts)) - (np.cumsum(distinct) - distinct)[classes]
    most = _sums(classes, descending * (rank == 0), n)
    tail = _sums(classes, descending * (rank >= recursive_l - 1), n)
    ratio = np.divide(most, tail, out=np.full(n, np.inf), where=tail > 0)
    return Diversity(distinct, entropy_l, ratio, t, (most == people) & (people > 0))


def _distance(pairs: ValueCounts, n: int, shares: Floats, column: Sensitive) -> Floats:
    """Return each class's earth mover's distance from the table."""
    classes, values, counts = pairs
    totals = _sums(classes, counts, n)
    if column.distance == "ordered":
        return _ordered_distance(pairs, totals, shares)
    within = counts / totals[classes]
    t = _half_l1(classes, within, shares[values], n)
    for parent in column.levels:
        merged = group([classes, parent[values]])
        expected = _sums(parent, shares)[parent[values[merged.example]]]
        t += _half_l1(classes[merged.example], _sums(merged.of, within), expected, n)
    return t / (1 + len(column.levels))


def _half_l1(classes: Integers, within: Floats, expected: Floats, n: int) -> Floats:
    """Only values that a class holds can be over-represented in it."""
    return _sums(classes, np.maximum(within - expected, 0), n)


def _sums(groups: Integers, values: Floats | Integers, n: int = 0) -> Floats:
    return np.bincount(groups, values, n).astype(np.float64, copy=False)


def _ordered_distance(pairs: ValueCounts, totals: Floats, shares: Floats) -> Floats:
    """A class's cumulative share is flat between its values, so each stretch is summed at once."""
    (classes, values, counts), m = pairs, len(shares)
    starts = np.flatnonzero(np.diff(classes, prepend=-1))
    cumulative = np.cumsum(shares)
    summed = np.concatenate([[0], np.cumsum(cumulative)])
    running = np.cumsum(counts)
    level = (running - (running - counts)[starts][classes]) / totals[classes]
    ends = np.roll(values, -1)
    ends[starts - 1] = m
    crossing = np.clip(np.searchsorted(cumulative, level), values, ends)
    above = level * (crossing - values) - (summed[crossing] - summed[values])
    below = summed[ends] - summed[crossing] - level * (ends - crossing)
    distance: Floats = np.bincount(classes, above + below, len(starts)) + summed[values[starts]]
    return np.maximum(distance, 0) / max(1, m - 1)
