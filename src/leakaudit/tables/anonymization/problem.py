"""What both methods start from and what they deliver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from leakaudit.tables.anonymization.constraints import Rule, rule_of
from leakaudit.tables.coding import Coded, Floats, Integers
from leakaudit.tables.groups import group
from leakaudit.tables.risk.diversity import Sensitive
from leakaudit.tables.thresholds import Thresholds

SUPPRESSED = -1
FEW_CELLS = 10**6
# Far enough from every value that a range which mixes the two counts as the whole column.
MISSING_POSITION = 2.0


class Problem:
    """The table's distinct rows, in an order that depends only on their values."""

    def __init__(
        self,
        quasi: list[Coded],
        sensitive: list[tuple[Coded, Sensitive]],
        person: Coded | None,
        thresholds: Thresholds,
    ) -> None:
        self.columns, self.thresholds = [QuasiIdentifier(column) for column in quasi], thresholds
        others = [column for column, _ in sensitive] + ([person] if person else [])
        by_size = sorted(quasi, key=lambda column: -column.domain.size)
        self.rows = group(column.codes for column in by_size + others)
        example = self.rows.example
        self.n, self.weights = len(self.rows.of), self.rows.sizes().astype(np.int32)
        self.codes = [column.codes[example] for column in quasi]
        self.other_codes = [column.codes[example] for column in others]
        self.sensitive = [how for _, how in sensitive]
        self.person = self.other_codes[-1] if person else None
        self.is_small = self.rows.count * len(quasi) <= FEW_CELLS

    def rule(self, k: int) -> Rule:
        sensitive = list(zip(self.other_codes, self.sensitive, strict=False))
        return rule_of(replace(self.thresholds, k=k), sensitive, self.person, self.rows.count)


@dataclass(frozen=True)
class Cover:
    """What each of some labels stands for.

    `penalty` is its share of the column's range, `loss` its share of the values, and `rows`
    the number of rows that have one of those values.
    """

    penalty: Floats
    loss: Floats
    rows: NDArray[np.number]

    def take(self, labels: Integers) -> "Cover":
        return Cover(self.penalty[labels], self.loss[labels], self.rows[labels])


class QuasiIdentifier:
    """A quasi-identifier, and how much of it a label covers."""

    def __init__(self, column: Coded) -> None:
        self.domain, self.counts = column.domain, column.counts
        self.has_range = self.domain.kind != "text" and not self.domain.is_postcode

    @cached_property
    def positions(self) -> Floats:
        """Each value's place from 0 to 1."""
        values = self.domain.values.to_numpy()
        if not self.has_range or not len(values):
            return np.linspace(0, 1, self.domain.size)
        numbers = (values.view(np.int64) if self.domain.kind == "date" else values).astype(float)
        places = (numbers - numbers[0]) / ((numbers[-1] - numbers[0]) or 1)
        return np.append(places, [MISSING_POSITION] * self.domain.has_missing)

    @cached_property
    def own_bits(self) -> float:
        """The sum over rows of the log of their value's count."""
        return float(self.counts @ np.log2(self.counts))

    def cover(
        self, lows: Integers, highs: Integers, values: Integers, rows: NDArray[np.number]
    ) -> Cover:
        loss = (values - 1) / max(1, self.domain.size - 1)
        if not self.has_range:
            return Cover(loss, loss, rows)
        return Cover(np.minimum(1, self.positions[highs] - self.positions[lows]), loss, rows)

    def cover_of(self, labels: Integers, codes: Integers) -> Cover:
        """Measure what labels cover. `labels[i]`, numbered from 0, stands for `codes[i]`."""
        values = np.bincount(labels)
        lows, highs = np.full(len(values), self.domain.size), np.zeros(len(values), np.intp)
        np.minimum.at(lows, labels, codes.astype(np.intp))
        np.maximum.at(highs, labels, codes.astype(np.intp))
        return self.cover(lows, highs, values, np.bincount(labels, self.counts[codes]))


@dataclass(frozen=True)
class Solution:
    """`class_of` has each distinct row's class. `covers` and `labels` have an item per column.

    The rest is for full-domain, where `cost` is what the search minimized.
    """

    class_of: Integers
    covers: list[Cover]
    labels: Callable[[], list[Coded]]
    levels: list[int] | None = None
    is_optimal: bool = False
    tested: int = 0
    cost: float = 0


@dataclass(frozen=True)
class Utility:
    """A suppressed row costs what a row of stars would. `penalties` is by column."""

    suppressed: int
    discernibility: int
    penalties: list[float]
    loss: float
    entropy: float

    @classmethod
    def of(cls, problem: Problem, solution: Solution) -> "Utility":
        n, covers = problem.n, solution.covers
        counts = np.bincount(solution.class_of - SUPPRESSED, problem.weights).astype(np.int64)
        suppressed, sizes = int(counts[0]), counts[1:]
        bits = sum(sizes @ np.log2(cover.rows) + suppressed * np.log2(n) for cover in covers)
        return cls(
            suppressed,
            int(sizes @ sizes) + suppressed * n,
            [float(sizes @ cover.penalty + suppressed) / n for cover in covers],
            float(np.mean([sizes @ cover.loss + suppressed for cover in covers])) / n,
            max(0.0, float(bits - sum(column.own_bits for column in problem.columns))),
        )

    @property
    def penalty(self) -> float:
        return float(np.mean(self.penalties))
