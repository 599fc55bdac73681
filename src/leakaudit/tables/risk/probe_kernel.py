"""Counts, for many subsets of the columns at once, the people who match each of a few probes.

A subset of a row is hashed as the sum of a random 64-bit mark for each of its values.
"""

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics.compiled import compiled
from leakaudit.tables.coding import Integers

Marks = NDArray[np.uint64]
BLOCK = 2**13
SLOTS, SLOT_SHIFT = 2**13, np.uint64(51)
FILTER, FILTER_SHIFT = 2**17, np.uint64(47)


@compiled
def _marked(codes: Integers, start: int, end: int, marks: Marks, offsets: Integers) -> Marks:
    """Return the rows' hashes for each column, and in a last line their sum."""
    marked = np.zeros((len(codes) + 1, end - start), np.uint64)
    for column in range(len(codes)):
        for row in range(start, end):
            mark = marks[offsets[column] + codes[column, row]]
            marked[column, row - start] = mark
            marked[-1, row - start] += mark
    return marked


@compiled
def _hashed(marked: Marks, chosen: NDArray[np.bool_]) -> Marks:
    most = 2 * chosen.sum() > len(chosen)
    hashes = marked[-1].copy() if most else np.zeros(marked.shape[1], np.uint64)
    for column in range(len(chosen)):
        if most and not chosen[column]:
            for row in range(len(hashes)):
                hashes[row] -= marked[column, row]
        elif chosen[column] and not most:
            for row in range(len(hashes)):
                hashes[row] += marked[column, row]
    return hashes


@compiled
def _slot(table: Marks, key: np.uint64) -> int:
    slot = int(np.int64(key >> SLOT_SHIFT))
    while table[slot] != key and table[slot] != 0:
        slot = (slot + 1) % SLOTS
    return slot


@compiled
def count_alike(
    rows: Integers,
    person: Integers,
    weights: Integers,
    probes: Integers,
    marks: Marks,
    offsets: Integers,
    chosen: NDArray[np.bool_],
    enough: int,
) -> Integers:
    """Count the people like each probe in each subset, up to `enough`. Sort the rows by person."""
    subsets, n = len(chosen), rows.shape[1]
    tables = np.zeros((subsets, SLOTS), np.uint64)
    wanted = np.zeros((subsets, FILTER), np.uint8)
    slots = np.empty((subsets, probes.shape[1]), np.int64)
    unsettled = np.zeros(subsets, np.int64)
    marked = _marked(probes, 0, probes.shape[1], marks, offsets)
    for subset in range(subsets):
        for probe, key in enumerate(_hashed(marked, chosen[subset])):
            slot = slots[subset, probe] = _slot(tables[subset], key)
            if tables[subset, slot] != key:
                tables[subset, slot] = key
                wanted[subset, key >> FILTER_SHIFT] += 1
                unsettled[subset] += 1
    counts = np.zeros((subsets, SLOTS), np.int64)
    last = np.full((subsets, SLOTS), -1, np.int64)
    for start in range(0, n, BLOCK):
        marked = _marked(rows, start, min(n, start + BLOCK), marks, offsets)
        for subset in range(subsets):
            if not unsettled[subset]:
                continue
            table, hint = tables[subset], wanted[subset]
            for at, key in enumerate(_hashed(marked, chosen[subset])):
                if not hint[key >> FILTER_SHIFT]:
                    continue
                slot, row = _slot(table, key), start + at
                is_new = last[subset, slot] != person[row]
                if table[slot] == key and is_new and counts[subset, slot] < enough:
                    last[subset, slot] = person[row]
                    counts[subset, slot] += weights[row]
                    if counts[subset, slot] >= enough:
                        hint[key >> FILTER_SHIFT] -= 1
                        unsettled[subset] -= 1
    for subset in range(subsets):
        for probe in range(slots.shape[1]):
            slots[subset, probe] = counts[subset, slots[subset, probe]]
    return slots
