"""Finding verbatim runs in a corpus, exactly, with an index smaller than the corpus.

Short grams are indexed at every `stride`-th byte only. Any run of the least length covers one of
them, and each candidate is checked against the corpus itself, so nothing is missed or made up.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from leakaudit.language.corpus.packed import Packed
from leakaudit.numerics.compiled import compiled

SHORTEST_RUN = 32
NO_LIMIT = 2**62
COSTLY = 16
_MIX = np.uint64(0x9E3779B97F4A7C15)
_POSITION = np.uint64(2**32 - 1)
Bytes = NDArray[np.uint8]
Entries = NDArray[np.uint64]
Indices = NDArray[np.int64]


class Corpus:
    """The distinct texts, in order of first appearance, with the number of copies of each."""

    def __init__(self, rows: Sequence[str], shortest_run: int = SHORTEST_RUN) -> None:
        self.rows, counted = rows, Counter(text for text in rows if text and not text.isspace())
        self.texts = list(counted)
        self.copies = np.fromiter(counted.values(), np.int64, len(counted))
        self.packed = Packed(self.texts)
        self.shortest_run = shortest_run
        stride = shortest_run * 2 // 5
        gram = shortest_run - stride + 1
        entries = _entries(self.packed.data, gram, stride)
        entries.sort()
        self._index = self.packed.data, self.packed.starts, entries, gram, stride

    def __len__(self) -> int:
        return len(self.texts)

    def digest(self) -> str:
        digest = hashlib.sha256(self.packed.buffer)
        digest.update(self.copies.tobytes())
        return digest.hexdigest()

    def draw(self, count: int, skipped: Collection[str], rng: np.random.Generator) -> list[int]:
        """Number at least `count` random texts, or all, leaving out the `skipped` ones."""
        order = rng.permutation(len(self))[: count + len(skipped)].tolist()
        return [row for row in order if self.texts[row] not in skipped]

    def holders(self, passage: str) -> Indices:
        """The distinct texts that contain it."""
        encoded = passage.encode()
        if len(encoded) >= self.shortest_run:
            return np.unique(_holders(*self._index, np.frombuffer(encoded, np.uint8)))
        found, at = [], 0
        while encoded and (at := self.packed.buffer.find(encoded, at)) >= 0:
            following = int(np.searchsorted(self.packed.starts, at, "right"))
            if at + len(encoded) < self.packed.starts[following]:
                found.append(following - 1)
            at = self.packed.starts[following]
        return np.array(found, np.int64)

    def documents_with(self, passage: str) -> int:
        """The number of texts that contain it, copies included."""
        return int(self.copies[self.holders(passage)].sum())

    def quick_count(self, passage: str) -> int:
        """The same, but 0 for a passage too short for the index where a scan would be slow."""
        slow = len(passage.encode()) < self.shortest_run and len(self.packed.data) > 2**24
        return 0 if slow else self.documents_with(passage)

    def runs(
        self, text: bytes, length: int, *, besides: int = -1, limit: int = NO_LIMIT
    ) -> Indices:
        """Start and end of runs from the corpus that cover all those of `length` bytes or more.

        The text numbered `besides` is left out. `limit` caps the places tried for each gram.
        """
        if length < self.shortest_run:
            raise ValueError(f"This index finds runs of {self.shortest_run} bytes or more.")
        return _runs(*self._index, np.frombuffer(text, np.uint8), length, besides, limit)

    def coverage(self, text: str, besides: int = -1) -> float:
        """The share of a text that lies in runs from the corpus."""
        encoded = text.encode()
        starts, ends = self.runs(encoded, self.shortest_run, besides=besides, limit=32).T
        return float((ends - np.maximum(starts, np.append(0, ends[:-1]))).sum() / len(encoded))


@compiled
def _key(data: Bytes, at: int, gram: int) -> np.uint64:
    key = np.uint64(0)
    for offset in range(gram):
        key = (key + np.uint64(data[at + offset])) * _MIX
    return key & ~_POSITION


@compiled
def _place(entry: np.uint64) -> int:
    return np.int64(entry & _POSITION)  # type: ignore[return-value]


@compiled
def _entries(data: Bytes, gram: int, stride: int) -> Entries:
    entries = np.empty(max(0, (len(data) - gram) // stride + 1), np.uint64)
    for number in range(len(entries)):
        entries[number] = _key(data, number * stride, gram) | np.uint64(number * stride)
    return entries


@compiled
def _lookups(entries: Entries, gram: int, text: Bytes) -> Indices:
    """For the gram at each offset, its range of entries."""
    ranges = np.empty((max(0, len(text) - gram + 1), 2), np.int64)
    for at in range(len(ranges)):
        key = _key(text, at, gram)
        first = ranges[at, 0] = ranges[at, 1] = np.searchsorted(entries, key)
        if first < len(entries) and entries[first] <= key | _POSITION:
            ranges[at, 1] = np.searchsorted(entries, key | _POSITION, side="right")
    return ranges


@compiled
def _rarest(ranges: Indices, first: int, last: int, stride: int) -> int:
    """Grams a stride apart are all indexed if one is, so the rarest has every candidate."""
    best = first
    for at in range(first, last + 1, stride):
        if ranges[at, 1] - ranges[at, 0] < ranges[best, 1] - ranges[best, 0]:
            best = at
    return best


@compiled
def _match(data: Bytes, starts: Indices, place: int, text: Bytes, least: int) -> tuple[int, int]:
    """How far `text` agrees with the corpus at `place`, and in which text; 0 if under `least`."""
    length = 0
    while 0 <= place < len(data) - length and length < len(text):
        if data[place + length] != text[length]:
            break
        length += 1
    if length < least:
        return 0, -1
    holder = np.searchsorted(starts, place, side="right") - 1
    length = min(length, starts[holder + 1] - 1 - place)
    return (length, holder) if length >= least else (0, -1)  # type: ignore[return-value]


@compiled
def _holders(
    data: Bytes, starts: Indices, entries: Entries, gram: int, stride: int, text: Bytes
) -> Indices:
    ranges, found = _lookups(entries, gram, text), []
    for phase in range(stride):
        at = _rarest(ranges, phase, len(ranges) - 1, stride)
        for entry in entries[ranges[at, 0] : ranges[at, 1]]:
            length, holder = _match(data, starts, _place(entry) - at, text, len(text))
            if length:
                found.append(holder)
    return np.array(found, np.int64)


@compiled
def _runs(
    data: Bytes,
    starts: Indices,
    entries: Entries,
    gram: int,
    stride: int,
    text: Bytes,
    least: int,
    besides: int,
    limit: int,
) -> Indices:
    ranges = _lookups(entries, gram, text)
    runs, count, start = np.empty((len(text), 2), np.int64), 0, 0
    # A row of dashes nearly matches much of the corpus at every byte, so failures are remembered.
    failed = {np.uint64(1): 0}  # No key is odd; this entry only tells Numba the types.
    while start + least <= len(text):
        length = tried = 0
        earlier = failed.get(_key(text, start, least), start) if len(failed) > 1 else start
        if earlier < start and (text[earlier:][:least] == text[start:][:least]).all():
            start += 1
            continue
        for phase in range(start, start + stride):
            at = _rarest(ranges, phase, start + least - gram, stride)
            for number in range(ranges[at, 0], min(ranges[at, 1], ranges[at, 0] + limit)):
                place, tried = _place(entries[number]) - (at - start), tried + 1
                reach, holder = _match(data, starts, place, text[start:], least)
                if reach and holder != besides:
                    length = max(length, reach)
                    break
        if length:
            runs[count, 0], runs[count, 1] = start, start + length
            count += 1
        elif tried > COSTLY:
            failed[_key(text, start, least)] = start
        start += max(1, length - least + 1)
    return runs[:count]
