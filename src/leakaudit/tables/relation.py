"""Which values of one table's column each value of another's stands for."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.tables.coding import Domain, Integers, fold_spelling
from leakaudit.tables.labels import ANY, BETWEEN_MEMBERS, OR_MISSING

Span = tuple[int, int]
NUMBER = r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?"
DATE = r"\d{4}(?:-\d\d(?:-\d\d(?:[ t]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?)?)?"
END = rf"\d{{4}}-\d\d-\d\d(?:[ t][\d:.]+)?|{NUMBER}"
BRACKETED = re.compile(r"([\[(\]]) ?(.+?) ?(?:, |; ?|,) ?(.+?) ?([\])\[])")
RANGE = re.compile(rf"([\[(]?)({END}) ?(?:-|\N{{EN DASH}}|~|\.\.|to) ?({END})([\])\[]?)")
ONE_SIDED = re.compile(rf"(<=?|>=?|≤|≥|under|over)? ?({END})(\+| (?:or|and) (?:more|over|older))?")


@dataclass(frozen=True)
class Relation:
    """Value `labels[i]` stands for the codes from `lows[i]` up to `highs[i]`. Sorted, disjoint."""

    labels: Integers
    lows: Integers
    highs: Integers
    size: int

    @classmethod
    def of(cls, spans: Integers, size: int) -> "Relation":
        """Merge spans of (label, first code, end code), given in any order."""
        spans = spans[spans[:, 1] < spans[:, 2]]
        lows, highs = (spans[:, 0] * np.int64(size + 1) + spans[:, at] for at in (1, 2))
        order = np.argsort(lows)
        lows, highs = lows[order], np.maximum.accumulate(highs[order])
        first = np.append(True, lows[1:] > highs[:-1])[: len(lows)]
        labels, lows = np.divmod(lows[first], size + 1)
        return cls(labels, lows, highs[np.roll(first, -1)] % (size + 1), size)

    @cached_property
    def cover(self) -> Integers:
        """How many labels stand for each code."""
        return self.sum_over_codes(np.ones(len(self.labels), np.int64))

    def sum_over_codes(self, values: Integers) -> Integers:
        steps = [np.bincount(edge, values, self.size + 1) for edge in (self.lows, self.highs)]
        return np.cumsum(steps[0] - steps[1])[:-1].astype(np.int64)

    def holds(self, labels: Integers, codes: Integers) -> NDArray[np.bool_]:
        base = np.int64(self.size + 1)
        edges = np.stack([self.labels * base + edge for edge in (self.lows, self.highs)], axis=1)
        passed = np.searchsorted(edges.ravel(), labels * base + codes, "right")
        return np.asarray(passed % 2 == 1)


def relate(labels: Domain, values: Domain, known: Integers | None = None) -> Relation:
    """Relate two columns, either of which may be generalized. `known` has a hierarchy's spans."""
    equal = _identical(labels, values)
    matched = np.flatnonzero(equal >= 0)
    spans = [np.stack([matched, equal[matched], equal[matched] + 1], axis=1)]
    unread = equal < 0
    if known is not None:
        spans.append(known)
        unread[known[:, 0]] = False
    if labels.kind == "text":
        unread[: len(labels.values)] |= (labels.texts == ANY).to_numpy(bool)
    spans.append(_read(labels, unread | _are_days(labels, values), values))
    uncovered = Relation.of(np.concatenate(spans), values.size).cover == 0
    code, low, high = _read(values, uncovered | _are_days(values, labels), labels).T
    code, width = np.repeat(code, high - low), high - low
    label = np.arange(len(code)) + np.repeat(low - np.cumsum(width) + width, width)
    spans.append(np.stack([label, code, code + 1], axis=1))
    return Relation.of(np.concatenate(spans), values.size)


def equal_codes(some: Domain, other: Domain) -> Integers:
    """Return the code in `other` of each of `some`'s values, however it is spelled, or -1."""
    equal = _identical(some, other)
    if (unmatched := np.flatnonzero(equal[: len(some.values)] < 0)).size:
        finder = _Finder(other)
        for at, text in zip(unmatched, fold_spelling(some.texts.iloc[unmatched]), strict=True):
            if len(spans := list(finder.equal(text))) == 1 and spans[0][1] == spans[0][0] + 1:
                equal[at] = spans[0][0]
    return equal


def _identical(some: Domain, other: Domain) -> Integers:
    if some.kind == other.kind != "text":
        equal = other.values.get_indexer(some.values)
    else:
        equal = pd.Index(other.texts).get_indexer(pd.Index(some.texts))
    missing = [len(other.values) if other.has_missing else -1] * some.has_missing
    return np.append(equal, missing).astype(np.int64)


def _are_days(labels: Domain, values: Domain) -> bool:
    """Test whether `labels` has whole days while `values` has times within days."""
    timed = [
        d.kind == "date" and (d.values != d.values.to_numpy().astype("M8[D]")).any()
        for d in (labels, values)
    ]
    return bool(labels.kind == "date" and not timed[0] and timed[1])


def _read(labels: Domain, which: NDArray[np.bool_], values: Domain) -> Integers:
    """Parse the chosen labels into spans of (label, first code, end code)."""
    plain = labels.kind == values.kind != "text" and not _are_days(labels, values)
    chosen = np.flatnonzero(which[: 0 if plain else len(labels.values)])
    finder = _Finder(values)
    texts = fold_spelling(labels.texts.iloc[chosen]).tolist() if len(chosen) else []
    spans = [
        (at, *span) for at, text in zip(chosen, texts, strict=True) for span in finder.find(text)
    ]
    return np.array(spans, np.int64).reshape(-1, 3)


class _Sorted:
    """Some of a domain's codes, in the order of a key."""

    def __init__(self, keys: NDArray[Any]) -> None:
        usable = np.flatnonzero(pd.notna(keys))
        self._codes = usable[np.argsort(keys[usable], kind="stable")]
        self._keys = keys[self._codes]
        self._in_order = bool((self._codes == np.arange(len(usable))).all())

    def between(self, low: Any, high: Any, closed: tuple[bool, bool] = (True, True)) -> list[Span]:
        keys = self._keys
        start = 0 if low is None else keys.searchsorted(low, "left" if closed[0] else "right")
        side: Literal["left", "right"] = "right" if closed[1] else "left"
        end = len(keys) if high is None else keys.searchsorted(high, side)
        if self._in_order:
            return [(int(start), int(end))] * bool(start < end)
        return [(code, code + 1) for code in self._codes[start:end].tolist()]


class _Finder:
    """Finds the codes that a label stands for. Labels must have been through `fold_spelling`."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._padded: dict[int, _Sorted] = {}

    def find(self, label: str) -> Iterator[Span]:
        domain = self._domain
        if label == ANY:
            yield 0, domain.size
        elif label.endswith(OR_MISSING):
            yield len(domain.values), domain.size
            yield from self.find(label.removesuffix(OR_MISSING))
        elif spans := self.equal(label):
            yield from spans
        elif label.endswith(ANY) or (domain.is_postcode and label.isalnum()):
            yield from self._starting(label)
        elif label.startswith("{") and label.endswith("}"):
            between = BETWEEN_MEMBERS if BETWEEN_MEMBERS in label else ","
            for member in label[1:-1].split(between):
                yield from self.equal(member.strip().replace(r"\|", "|").rstrip("."))
        elif found := BRACKETED.fullmatch(label) or RANGE.fullmatch(label):
            opening, low, high, closing = found.groups()
            yield from self._between(low, high, (opening in "[", closing in "]"))
        elif (found := ONE_SIDED.fullmatch(label)) and (found[1] or found[3]):
            is_top = found[1] in ("<", "<=", "≤", "under")
            closed = found[1] in (None, "<=", ">=", "≤", "≥")
            least, most = (None, found[2]) if is_top else (found[2], None)
            yield from self._between(least, most, (closed, closed))
        elif all(members := [self.equal(part.strip()) for part in re.split("[,~|]", label)]):
            yield from (span for member in members for span in member)

    def equal(self, text: str) -> list[Span]:
        """A year or a month is equal to every date in it."""
        if self._domain.kind == "text" and (spans := self._texts(0).between(text, text)):
            return spans
        is_ordered = re.fullmatch(f"{DATE}|{NUMBER}", text)
        return self._between(text, text, (True, True)) if is_ordered else []

    def _between(self, low: str | None, high: str | None, closed: tuple[bool, bool]) -> list[Span]:
        with suppress(ValueError):
            if self._domain.kind == "date":
                # The end of a year, month or day is the start of the next.
                first = low and _later(np.datetime64(low.upper()), not closed[0])
                after = high and _later(np.datetime64(high.upper()), closed[1])
                return self._values.between(first, after, (True, False))
            return self._values.between(low and float(low), high and float(high), closed)
        return self._texts(0).between(low, high, closed) if self._domain.kind == "text" else []

    def _starting(self, label: str) -> list[Span]:
        prefix = label[: (label + ANY).index(ANY)]
        width = len(label) if ANY in label else self._longest
        texts = self._texts(width if self._domain.kind == "number" else 0)
        return texts.between(prefix, prefix + "\U0010ffff")

    @cached_property
    def _longest(self) -> int:
        return int(self._domain.texts.str.len().to_numpy(int).max(initial=0))

    @cached_property
    def _values(self) -> _Sorted:
        if self._domain.kind == "text":
            numbers = self._domain.texts.where(self._domain.texts.str.fullmatch(NUMBER))
            return _Sorted(numbers.astype("Float64").to_numpy(np.float64, na_value=np.nan))
        values = self._domain.values
        # A narrow float is compared as it is written.
        return _Sorted(
            self._domain.texts.to_numpy(str).astype(float)
            if values.dtype == np.float32
            else values.to_numpy(None if self._domain.kind == "date" else np.float64)
        )

    def _texts(self, width: int) -> _Sorted:
        if width not in self._padded:
            padded = fold_spelling(self._domain.texts).str.pad(width, "left", "0")
            self._padded[width] = _Sorted(padded.to_numpy(object))
        return self._padded[width]


def _later(time: np.datetime64, by_one: bool) -> Any:
    """Step forward in the unit that the time was written in."""
    return time + np.array(int(by_one), time.dtype.str.replace("M8", "m8"))
