"""The links that an attacker would make, in each direction, and which of them are right."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.tables.coding import Coded, Integers
from leakaudit.tables.groups import group
from leakaudit.tables.matching import Candidates, Matcher
from leakaudit.tables.relation import equal_codes

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class LinkTable:
    """The `rows` of a table that take part: one for each person and set of values."""

    columns: list[Coded]
    rows: Integers
    truth: Coded | None

    @classmethod
    def of(
        cls, columns: list[Coded], person: Coded | None, truth: Coded | None, usable: Flags
    ) -> "LinkTable":
        rows = np.flatnonzero(usable)
        if who := person or truth:
            # A row whose owner is unknown is nobody's repeat.
            unknown = who.codes[rows] == len(who.domain.values)
            owners = who.codes[rows] + unknown * np.arange(len(rows))
            alike = group([owners, *(column.codes[rows] for column in columns)])
            rows = rows[np.sort(alike.example)]
        kept = [Coded(column.domain, column.codes[rows]) for column in columns]
        return cls(kept, rows, truth and Coded(truth.domain, truth.codes[rows]))

    @property
    def codes(self) -> list[Integers]:
        return [column.codes for column in self.columns]


@dataclass(frozen=True)
class Direction:
    """The outcome for each row that the attacker starts from. The flags need the truth.

    A row is `present` if its person is in the other table, `covered` if they are among its
    candidates, and `correct` if they are the only one.
    """

    candidates: Candidates
    present: Flags | None = None
    covered: Flags | None = None
    correct: Flags | None = None

    @property
    def count(self) -> Integers:
        return self.candidates.count

    @property
    def matched(self) -> Flags:
        """Whether a row has candidates, with its own person among them if the truth is known."""
        return self.count > 0 if self.covered is None else self.covered


@dataclass(frozen=True)
class Linkage:
    """The links from `people` to records, and from `records` to names.

    Attributes:
        narrowed: The people who match at least one record and fewer than k.
        unmatched: By column, the share of cells that match nothing, in the table with fewer such.
        rare_unmatched: If nobody is narrowed, the records in classes under k that were not matched
            although their owners may be listed. Only there can a missed link be a leak.
    """

    release: LinkTable
    outside: LinkTable
    k: int
    people: Direction
    records: Direction
    narrowed: int
    unmatched: dict[str, float]
    rare_unmatched: int

    @property
    def targets(self) -> Flags:
        """The outside rows whose people may be in the release."""
        present = self.people.present
        return np.ones(len(self.outside.rows), bool) if present is None else present


def link(release: LinkTable, outside: LinkTable, trees: Mapping[str, Any], k: int) -> Linkage:
    matcher = Matcher([column.domain for column in release.columns], outside.columns, trees)
    for_records, for_people = matcher.match(release.codes)
    people, records = Direction(for_people), Direction(for_records)
    if release.truth and outside.truth:
        ours, theirs = _same_person(release.truth, outside.truth)
        agree = matcher.agree([codes[ours] for codes in release.codes], theirs)
        people = _judged(for_people, theirs, ours, agree)
        records = _judged(for_records, ours, theirs, agree)
    unmatched = {}
    for own, other, relation in zip(
        release.columns, outside.columns, matcher.relations, strict=True
    ):
        is_used = np.bincount(relation.labels, minlength=own.domain.size) > 0
        shares = is_used[own.codes].mean(), (relation.cover > 0)[other.codes].mean()
        unmatched[own.domain.name] = float(1 - max(shares))
    narrowed, rare = int((people.matched & (people.count < k)).sum()), 0
    missed = ~records.matched if records.present is None else ~records.matched & records.present
    if missed.any() and not narrowed:
        classes = group(release.codes)
        rare = int((classes.sizes()[classes.of[missed]] < k).sum())
    return Linkage(release, outside, k, people, records, narrowed, unmatched, rare)


def _same_person(release: Coded, outside: Coded) -> tuple[Integers, Integers]:
    """Return every pair of a released row and an outside row that belong to one person."""
    equal = equal_codes(release.domain, outside.domain)
    equal[len(release.domain.values) :] = -1
    wanted, order = equal[release.codes], np.argsort(outside.codes, kind="stable")
    ends = np.append(np.cumsum(outside.counts), 0)[wanted]
    lengths = np.append(outside.counts, 0)[wanted]
    ours = np.repeat(np.arange(len(wanted)), lengths)
    return ours, order[np.arange(len(ours)) + np.repeat(ends - np.cumsum(lengths), lengths)]


def _judged(candidates: Candidates, own: Integers, other: Integers, agree: Flags) -> Direction:
    n = len(candidates.count)
    present, covered, correct = (
        np.bincount(own[chosen], minlength=n) > 0
        for chosen in (slice(None), agree, candidates.only[own] == other)
    )
    return Direction(candidates, present, covered, correct)
