"""Joins a release with another table where either may hold generalized values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.tables.coding import Coded, Domain, Integers, Reading, code
from leakaudit.tables.groups import group
from leakaudit.tables.hierarchies import is_table, read_hierarchy, rows_for
from leakaudit.tables.relation import equal_codes, relate


@dataclass(frozen=True)
class Candidates:
    """For each row of one table, how many of the other's match, and which if only one does."""

    count: Integers
    only: Integers


class Matcher:
    """`weights` is the number of people that each row of the outside table stands for."""

    def __init__(
        self,
        release: Sequence[Domain],
        outside: Sequence[Coded],
        hierarchies: Mapping[str, Any],
        weights: Integers | None = None,
    ) -> None:
        self.relations = []
        for labels, column in zip(release, outside, strict=True):
            known = _known(labels, column.domain, hierarchies.get(labels.name))
            self.relations.append(relate(labels, column.domain, known))
        self._sizes = [domain.size for domain in release]
        self._outside = [column.codes for column in outside]
        self._weights = weights

    def sizes(self, release: list[Integers]) -> Integers:
        return self.match(release)[0].count if len(release[0]) else np.zeros(0, np.int64)

    def match(self, release: Sequence[Integers]) -> tuple[Candidates, Candidates]:
        """Return the candidates for each released row, and those for each outside row."""
        plain = [at for at, relation in enumerate(self.relations) if relation.cover.max() <= 1]
        # Narrow labels first: they cut the search down soonest.
        wide = sorted(set(range(len(release))) - set(plain), key=lambda at: self._breadth(at))
        n = len(release[0])
        # Where each outside value has one label at most, giving it that label makes an exact join.
        both = [np.concatenate([release[at], self._labelled(at)]) for at in plain]
        key = group(both or [np.zeros(n + len(self._outside[0]), np.int32)]).of
        ours = group([key[:n], *(release[at] for at in wide)])
        theirs = group([key[n:], *(self._outside[at] for at in wide)])
        sorted_keys = key[n:][theirs.example]
        sought = key[ours.example]
        starts, ends = sorted_keys.searchsorted(sought), sorted_keys.searchsorted(sought, "right")
        tallies = _Tallies(ours.sizes(), theirs.sizes(self._weights))
        if not wide:
            tallies.add(np.arange(ours.count), starts, ends)
        else:
            from leakaudit.tables.matching_kernel import narrowed

            spans: list[Integers] = []
            firsts: list[Integers] = []
            labels = []
            for at in wide:
                relation = self.relations[at]
                labels.append(release[at][ours.example] + sum(map(len, firsts)))
                first = np.searchsorted(relation.labels, np.arange(self._sizes[at] + 1))
                firsts.append(first + sum(map(len, spans)))
                spans.append(np.stack([relation.lows, relation.highs], axis=1))
            columns = np.stack([self._outside[at][theirs.example] for at in wide])
            search = np.stack(labels).astype(np.int64), np.concatenate(firsts), np.vstack(spans)
            done = 0
            while done < ours.count:
                done, found = narrowed(columns, *search, starts, ends, done)
                tallies.add(*found.T)
        names, which_name, records, which_record = tallies.result()
        for_release = _by_row(names, which_name, ours.of, theirs.example)
        return for_release, _by_row(records, which_record, theirs.of, ours.example)

    def agree(self, release: Sequence[Integers], rows: Integers) -> NDArray[np.bool_]:
        """Test whether each released row matches the outside row at the same place in `rows`."""
        columns = zip(self.relations, release, self._outside, strict=True)
        holding = (relation.holds(ours, theirs[rows]) for relation, ours, theirs in columns)
        return reduce(np.logical_and, holding)

    def _breadth(self, at: int) -> float:
        return float(self.relations[at].cover.sum() / self._sizes[at])

    def _labelled(self, at: int) -> Integers:
        relation = self.relations[at]
        label = relation.sum_over_codes(relation.labels)
        label[relation.cover == 0] = self._sizes[at]
        return label.astype(np.int32)[self._outside[at]]


class _Tallies:
    """Sums over matches, each between a released class and a run of outside classes."""

    def __init__(self, records: Integers, names: Integers) -> None:
        self._records, self._names_before = records, np.append(0, np.cumsum(names))
        self._ours = np.zeros((2, len(records)), np.int64)
        self._steps = np.zeros((2, len(names) + 1), np.int64)

    def add(self, ours: Integers, starts: Integers, ends: Integers) -> None:
        np.add.at(self._ours[0], ours, self._names_before[ends] - self._names_before[starts])
        self._ours[1, ours] = starts
        # Where one record matches in all, the sum of the classes' numbers is its class.
        for steps, values in zip(self._steps, (self._records[ours], ours), strict=True):
            np.add.at(steps, starts, values)
            np.subtract.at(steps, ends, values)

    def result(self) -> tuple[Integers, Integers, Integers, Integers]:
        records, which = np.cumsum(self._steps, axis=1)[:, :-1]
        return self._ours[0], self._ours[1], records, which


def _by_row(count: Integers, which: Integers, class_of: Integers, example: Integers) -> Candidates:
    only = np.where(count == 1, example[np.where(count == 1, which, 0)], -1)
    return Candidates(count[class_of], only[class_of])


def _known(labels: Domain, values: Domain, given: Any) -> Integers | None:
    """Return the spans (label, first code, end code) that a given hierarchy defines."""
    if not is_table(given):
        return None
    table = read_hierarchy(labels.name, given)
    rows = rows_for(values, table)
    codes = np.flatnonzero(rows >= 0)
    levels = []
    for _, cells in table.items():
        level = code(cells, Reading())
        label = equal_codes(level.domain, labels)[level.codes]
        spans = np.stack([label[rows[codes]], codes, codes + 1], axis=1)
        levels.append(spans[spans[:, 0] >= 0])
        # A word may be a label at two levels. A release that keeps to one level means that one.
        if np.isin(np.arange(len(labels.values)), label).all():
            return levels[-1]
    return np.concatenate(levels)
