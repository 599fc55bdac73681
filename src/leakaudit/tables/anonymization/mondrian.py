"""Mondrian: cut the table into classes, and give each the narrowest labels that cover it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from leakaudit.io.batches import TEXT
from leakaudit.tables import labels
from leakaudit.tables.anonymization import mondrian_kernel as kernel
from leakaudit.tables.anonymization.problem import Cover, Problem, QuasiIdentifier, Solution
from leakaudit.tables.coding import Coded, Domain, Integers, code
from leakaudit.tables.groups import group
from leakaudit.tables.hierarchies import Level

Labelled = tuple[Cover, Callable[[], Coded]]


class Mondrian:
    """A column with a hierarchy gets its labels. Other columns get ranges or sets."""

    limit = 0

    def __init__(self, problem: Problem, hierarchies: list[list[Level] | None]) -> None:
        self.problem, self.is_quick = problem, problem.is_small
        self._columns = list(map(_labeller, problem.columns, hierarchies))
        offsets = np.cumsum([0, *(column.domain.size for column in problem.columns)])
        trees = {at: c for at, c in enumerate(self._columns) if isinstance(c, _Tree)}
        shape = max((len(tree.parents) for tree in trees.values()), default=0), offsets[-1]
        parents, penalties = np.zeros(shape, np.int32), np.ones(shape)
        codes = np.empty((problem.rows.count, len(hierarchies)), np.int32)
        for at, column in enumerate(problem.codes):
            codes[:, at] = trees[at].rank[column] if at in trees else column
        for at, tree in trees.items():
            own = np.s_[: len(tree.parents), offsets[at] : offsets[at + 1]]
            parents[own], penalties[own] = tree.parents, tree.cover.penalty[tree.parents]
        self._space = kernel.Space(
            codes,
            problem.weights,
            np.array([column.kind for column in self._columns]),
            offsets,
            np.concatenate([column.positions for column in problem.columns]),
            parents,
            penalties,
        )

    def solve(self, k: int) -> Solution | None:
        rows, starts = kernel.partition(self._space, self._node(), self.problem.rule(k))
        if not len(starts):
            return None
        sizes = np.diff(starts, append=len(rows))
        classes = np.repeat(np.arange(len(starts), dtype=np.int32), sizes)
        class_of = np.empty(len(rows), np.int32)
        class_of[rows] = classes
        codes = self._space.codes.take(rows, axis=0)
        each = (one.label(codes[:, at], classes, starts) for at, one in enumerate(self._columns))
        covers, namers = zip(*each, strict=True)
        return Solution(class_of, list(covers), lambda: [name() for name in namers])

    def coarsest(self) -> list[Integers]:
        return [np.zeros(self.problem.rows.count, np.int32)]

    def _node(self) -> kernel.Node:
        d, values, buckets = len(self._columns), self._space.offsets[-1] + 1, kernel.BUCKETS
        return kernel.Node(
            active=np.zeros(d, np.int64),
            buckets=np.zeros(d, np.int64),
            bucket_of=np.zeros(values, np.int64),
            tally=np.zeros(values, np.int64),
            held=np.zeros(values, np.int64),
            keys=np.zeros(values, np.int64),
            edges=np.zeros((d, 2, buckets), np.int64),
            steps=np.zeros(d),
            sizes=np.zeros((d, buckets), np.int64),
            masks=np.zeros((d + 1, buckets + 3, d), np.uint64),
            cuts=np.zeros((2 * d * buckets, 4), np.int64),
            prices=np.zeros(2 * d * buckets),
        )


class _Set:
    kind = kernel.SET

    def __init__(self, column: QuasiIdentifier) -> None:
        self._column = column

    def label(self, codes: Integers, classes: Integers, starts: Integers) -> Labelled:
        pairs = group([classes, codes]).example
        held = classes[pairs], codes[pairs]
        return self._column.cover_of(*held), partial(self._name, *held)

    def _name(self, classes: Integers, codes: Integers) -> Coded:
        domain, count = self._column.domain, int(classes[-1]) + 1
        if len(codes) == count:
            return Coded(domain, codes.astype(np.int32))
        known = codes < len(domain.values)
        members, sizes = domain.texts.take(codes[known]), np.bincount(classes[known], None, count)
        firsts = codes[np.searchsorted(classes, np.arange(count))]
        alone = domain.texts.take(firsts.clip(max=len(domain.values) - 1))
        names = labels.sets(members, sizes).where(sizes > 1, alone.reset_index(drop=True))
        return _with_missing(names, sizes > 0, np.bincount(classes[~known], minlength=count) > 0)


class _Range:
    kind = kernel.RANGE

    def __init__(self, column: QuasiIdentifier) -> None:
        self._column, self._before = column, np.append(0, np.cumsum(column.counts))

    def label(self, codes: Integers, classes: Integers, starts: Integers) -> Labelled:
        column, missing = self._column, len(self._column.domain.values)
        lows, tops = np.minimum.reduceat(codes, starts), np.maximum.reduceat(codes, starts)
        mixed = (tops == missing) & (lows < missing)
        highs = tops
        if mixed.any():
            known = np.where(codes < missing, codes, 0)
            highs = np.where(mixed, np.maximum.reduceat(known, starts), tops)
        rows = self._before[highs + 1] - self._before[lows] + mixed * column.counts[-1]
        cover = column.cover(lows, tops, highs - lows + 1 + mixed, rows)
        return cover, partial(self._name, lows, highs, tops)

    def _name(self, lows: Integers, highs: Integers, tops: Integers) -> Coded:
        domain = self._column.domain
        if (lows == tops).all():
            return Coded(domain, lows.astype(np.int32))
        ranges, missing = group([lows, highs, tops]), len(domain.values)
        lows, highs, tops = (codes[ranges.example] for codes in (lows, highs, tops))
        low, high = (domain.texts.take(codes.clip(max=missing - 1)) for codes in (lows, highs))
        names = labels.intervals(low, high).where(lows < highs, low.reset_index(drop=True))
        coded = _with_missing(names, lows < missing, tops == missing)
        return Coded(coded.domain, coded.codes[ranges.of])


class _Tree:
    """Values are renumbered so that each label of the hierarchy covers a run of them."""

    kind = kernel.TREE

    def __init__(self, column: QuasiIdentifier, levels: list[Level]) -> None:
        domain = column.domain
        if levels[-1].size > 1:
            star = Domain("", pd.Index([labels.ANY]), False)
            levels = [*levels, Level(np.zeros(domain.size, np.intp), star)]
        order = np.lexsort([level.of for level in levels])
        self.rank = np.argsort(order)
        firsts = np.cumsum([0, *(level.size for level in levels)])
        self.parents = np.array(
            [level.of[order] + first for level, first in zip(levels, firsts, strict=False)]
        )
        self.cover = column.cover_of(self.parents.ravel(), np.tile(order, len(levels)))
        named = (level.labels or domain for level in levels)
        names = [each.texts.reindex(range(each.size)) for each in named]
        self._names = code(pd.concat(names).astype(TEXT), None)

    def label(self, codes: Integers, classes: Integers, starts: Integers) -> Labelled:
        lows, highs = (
            self.parents[:, end.reduceat(codes, starts)] for end in (np.minimum, np.maximum)
        )
        label = lows[(lows == highs).argmax(axis=0), np.arange(len(starts))]
        return self.cover.take(label), lambda: Coded(self._names.domain, self._names.codes[label])


def _labeller(column: QuasiIdentifier, levels: list[Level] | None) -> _Tree | _Range | _Set:
    if levels:
        return _Tree(column, levels)
    return _Range(column) if column.has_range or column.domain.is_postcode else _Set(column)


def _with_missing(names: "pd.Series[str]", has_value: np.ndarray, has_missing: np.ndarray) -> Coded:
    if has_missing.any():
        names = names.mask(has_missing, names + labels.OR_MISSING).where(has_value)
    return code(names, None)
