"""Branch and bound over generalization levels, one column at a time.

Fixing a column's level splits the classes so far, and merges the rows of a class that agree on
all later columns, so the table shrinks on the way down. A class that is too small is suppressed
at once, since later columns can only split it further.
"""

from typing import NamedTuple

import numpy as np

from leakaudit.numerics.compiled import compiled
from leakaudit.tables.anonymization.constraints import (
    NO_T,
    Rule,
    satisfies,
    set_reference,
    surviving,
)
from leakaudit.tables.coding import Floats, Integers

TIE = 1e-12


class Lattice(NamedTuple):
    """`codes` and `tails` are by column and row; a tail numbers the row's later columns.

    A level's `parents`, and what suppressing a cell would add to its cost (`extras`), start
    at `offsets[column, level]`. `costs` has each level's cost with nothing suppressed.
    """

    codes: Integers
    tails: Integers
    weights: Integers
    heights: Integers
    offsets: Integers
    parents: Integers
    extras: Floats
    costs: Floats


class Work(NamedTuple):
    """Working space. The first four arrays hold the table as it is at each depth."""

    state: Integers
    rows: Integers
    weights: Integers
    bounds: Integers
    dropped: Integers
    by_row: Integers
    by_label: Integers
    slot_of_tail: Integers


CLASSES, SUPPRESSED, DROPPED = range(3)


@compiled
def _split(lattice: Lattice, rule: Rule, work: Work, depth: int, level: int, limit: int) -> float:
    """Fill the next depth. Return a lower bound on its discernibility, or -1 if over `limit`."""
    rows, weights, bounds = work.rows[depth], work.weights[depth], work.bounds[depth]
    out_rows, out_weights = work.rows[depth + 1], work.weights[depth + 1]
    out_bounds = work.bounds[depth + 1]
    codes, tails, slot_of = lattice.codes[depth], lattice.tails[depth], work.slot_of_tail
    parent = lattice.parents[lattice.offsets[depth, level] :]
    label_of, order, out_tails = work.by_row[0], work.by_row[1], work.by_row[2]
    cursor, sizes, labels = work.by_label[0], work.by_label[1], work.by_label[2]
    dropped, k = work.dropped, rule.k
    suppressed, n_dropped = work.state[depth, SUPPRESSED], work.state[depth, DROPPED]
    # Without suppression every part of a class must pass, and then so does the whole.
    in_full = limit == 0 and len(rule.units) == 0
    out = classes = 0
    floor = 0.0
    for old in range(work.state[depth, CLASSES]):
        found = 0
        for at in range(bounds[old], bounds[old + 1]):
            label = label_of[at] = parent[codes[rows[at]]]
            order[at] = at
            labels[found] = label
            found += cursor[label] == 0
            cursor[label] += 1
            sizes[label] += weights[at]
        end = np.int64(bounds[old])
        for nth in range(found):
            cursor[labels[nth]], end = end, end + cursor[labels[nth]]
        if found == 1:
            cursor[labels[0]] = end
        else:
            for at in range(bounds[old], bounds[old + 1]):
                order[cursor[label_of[at]]] = at
                cursor[label_of[at]] += 1
        end = np.int64(bounds[old])
        for nth in range(found):
            label = labels[nth]
            start, end, size = end, np.int64(cursor[label]), np.int64(sizes[label])
            cursor[label] = sizes[label] = 0
            if suppressed > limit:
                continue
            first = out
            for position in range(start, end):
                at = order[position]
                tail = tails[rows[at]]
                # Whether a row is new can't be predicted, so this is written without branches.
                slot = slot_of[tail]
                is_new = (slot < first) | (slot >= out) | (out_tails[slot] != tail)
                out_rows[out], out_weights[out], out_tails[out] = rows[at], 0, tail
                slot_of[tail] = out if is_new else slot
                out_weights[slot_of[tail]] += weights[at]
                out += is_new
            if size >= k and (
                rule.only_size
                or satisfies(rule, out_rows[first:out], out_weights[first:out], in_full)
            ):
                classes += 1
                out_bounds[classes] = out
                for slot in range(first, out):
                    floor += float(out_weights[slot]) * max(out_weights[slot], k)
                continue
            suppressed += size
            for slot in range(first, out if suppressed <= limit else first):
                dropped[0, n_dropped], dropped[1, n_dropped] = out_rows[slot], out_weights[slot]
                n_dropped += 1
            out = first
        if suppressed > limit:
            return -1.0
    state = work.state[depth + 1]
    state[CLASSES], state[SUPPRESSED], state[DROPPED] = classes, suppressed, n_dropped
    return floor if classes else -1.0


@compiled
def _extra(lattice: Lattice, levels: Integers, rows: Integers, weights: Integers) -> float:
    extra = 0.0
    for column in range(len(levels)):
        codes, offset = lattice.codes[column], lattice.offsets[column, levels[column]]
        for at in range(len(rows)):
            extra += weights[at] * lattice.extras[offset + codes[rows[at]]]
    return extra


@compiled
def _cost(
    lattice: Lattice, rule: Rule, work: Work, levels: Integers, limit: int, per_row: float
) -> float:
    """Return a complete choice's discernibility if `per_row`, or else what suppression adds."""
    classes, suppressed, n_dropped = work.state[-1, 0], work.state[-1, 1], work.state[-1, 2]
    bounds = work.bounds[-1, : classes + 1]
    rows, weights = work.rows[-1, : bounds[-1]], work.weights[-1, : bounds[-1]]
    if rule.only_size:
        alive = np.ones(classes, np.bool_)
    else:
        alive = surviving(rule, rows, weights, bounds, limit - suppressed)
        if not alive.any():
            return np.inf
    if per_row:
        cost = suppressed * per_row
        for at in range(classes):
            size = 0.0
            for slot in range(bounds[at], bounds[at + 1]):
                size += weights[slot]
            cost += size * (size if alive[at] else per_row)
        return float(cost)
    cost = _extra(lattice, levels, work.dropped[0, :n_dropped], work.dropped[1, :n_dropped])
    for at in range(classes):
        if not alive[at]:
            start, end = bounds[at], bounds[at + 1]
            cost += _extra(lattice, levels, rows[start:end], weights[start:end])
    return float(cost)


@compiled
def search(
    lattice: Lattice, rule: Rule, work: Work, limit: int, per_row: float, best: float, budget: int
) -> tuple[Integers, float, int, int]:
    """Return the cheapest levels under `best` (or -1s), their cost, the budget left and tests.

    `per_row` is the table's size for discernibility, and otherwise 0. The budget is in rows
    read, and the search was complete if some of it is left.
    """
    d, n = lattice.codes.shape
    for row in range(n):
        work.rows[0, row], work.weights[0, row] = row, lattice.weights[row]
    work.bounds[0, 1], work.state[0, CLASSES] = n, 1
    if rule.t != NO_T:
        set_reference(rule, work.rows[0], work.weights[0])
    levels, chosen, spent = lattice.heights.copy(), np.full(d, -1), np.zeros(d + 1)
    depth = tested = 0
    while depth >= 0 and budget > 0:
        levels[depth] -= 1
        if levels[depth] < 0:
            levels[depth] = lattice.heights[depth]
            depth -= 1
            continue
        spent[depth + 1] = spent[depth] + lattice.costs[depth, levels[depth]]
        if spent[depth + 1] > best * (1 + TIE):
            continue
        budget -= work.bounds[depth, work.state[depth, CLASSES]] + 20
        tested += 1
        floor = _split(lattice, rule, work, depth, levels[depth], limit)
        if floor < 0:
            # Finer levels would suppress at least as much.
            levels[depth] = 0
        elif per_row and floor + per_row * work.state[depth + 1, SUPPRESSED] > best:
            continue
        elif depth + 1 < d:
            depth += 1
        else:
            cost = float(spent[d]) + _cost(lattice, rule, work, levels, limit, per_row)
            is_tie = cost <= best * (1 + TIE) and levels.sum() < chosen.sum()
            if cost < best * (1 - TIE) or is_tie:
                best, chosen = cost, levels.copy()
    return chosen, best, budget, tested
