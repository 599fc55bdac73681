"""Mondrian's recursive cuts, each chosen to leave the least certainty penalty.

Within a node, a column's values fall into at most 64 buckets, so the values of any set of rows
are a bit mask for each column. One sweep over the buckets then prices every cut.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics.compiled import compiled
from leakaudit.tables.anonymization.constraints import NO_T, Rule, satisfies, set_reference
from leakaudit.tables.coding import Floats, Integers

Masks = NDArray[np.uint64]
SET, RANGE, TREE = range(3)
BUCKETS = 64
ROWS_JUDGED = 512
CUTS_TRIED = 48
ONE = np.uint64(1)


class Space(NamedTuple):
    """`codes` is by row and column. A column's values start at `offsets[column]` in the rest.

    `positions` place the values of a range. For a tree, `parents` and `penalties` are by level.
    """

    codes: Integers
    weights: Integers
    kinds: Integers
    offsets: Integers
    positions: Floats
    parents: Integers
    penalties: Floats


class Node(NamedTuple):
    """Working space. `active` lists the columns that vary; most arrays follow its order."""

    active: Integers
    buckets: Integers
    bucket_of: Integers
    tally: Integers
    held: Integers
    keys: Integers
    edges: Integers
    steps: Floats
    sizes: Integers
    masks: Masks
    cuts: Integers
    prices: Floats


@compiled
def _bits(mask: np.uint64) -> int:
    mask -= (mask >> ONE) & np.uint64(0x5555555555555555)
    mask = (mask & np.uint64(0x3333333333333333)) + (
        (mask >> np.uint64(2)) & np.uint64(0x3333333333333333)
    )
    mask = (mask + (mask >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((mask * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@compiled
def _highest(mask: np.uint64) -> int:
    for shift in (1, 2, 4, 8, 16, 32):
        mask |= mask >> np.uint64(shift)
    return _bits(mask) - 1


@compiled
def _fill_buckets(space: Space, node: Node, rows: Integers) -> int:
    """Sort each column's values into buckets, and return how many columns vary."""
    codes, weights, offsets, kinds = space.codes, space.weights, space.offsets, space.kinds
    tally, held, keys, bucket_of = node.tally, node.held, node.keys, node.bucket_of
    active, edges, sizes, masks = node.active, node.edges, node.sizes, node.masks
    varying = 0
    for column in range(len(kinds)):
        offset, found = offsets[column], 0
        for row in rows:
            value = offset + codes[row, column]
            held[found] = value
            found += tally[value] == 0
            tally[value] += weights[row]
        # Ranges and trees keep their order. Categories go from the commonest down.
        for at in range(found):
            rank = 2**31 - tally[held[at]] if kinds[column] == SET else 0
            key = np.int64(rank) << 31 | held[at]
            tally[held[at]] = 0
            while at and found <= BUCKETS and keys[at - 1] > key:
                keys[at] = keys[at - 1]
                at -= 1
            keys[at] = key
        if found == 1:
            continue
        if found > BUCKETS:
            keys[:found].sort()
        buckets, last = min(found, BUCKETS), -1
        for at in range(found):
            value = keys[at] & (2**31 - 1)
            bucket = at if found <= BUCKETS else at * BUCKETS // found
            bucket_of[value] = bucket
            if bucket != last:
                edges[varying, 0, bucket], last = value, bucket
            edges[varying, 1, bucket] = value
        active[varying], node.buckets[varying] = column, buckets
        node.steps[varying] = found / buckets / (offsets[column + 1] - offset - 1)
        varying += 1
    for at in range(varying):
        for bucket in range(node.buckets[at]):
            sizes[at, bucket] = 0
            for other in range(varying):
                masks[at, bucket, other] = 0
    own = masks[-1, 0]
    for row in rows:
        for at in range(varying):
            held[at] = bucket_of[offsets[active[at]] + codes[row, active[at]]]
            own[at] = ONE << np.uint64(held[at])
        for at in range(varying):
            bucket = held[at]
            sizes[at, bucket] += weights[row]
            for other in range(varying):
                masks[at, bucket, other] |= own[other]
    return varying


@compiled
def _price_cuts(space: Space, node: Node, varying: int, k: int) -> int:
    """List and price the cuts, each as a column, one side's first and last bucket and its size."""
    kinds, positions = space.kinds, space.positions
    parents, penalties = space.parents, space.penalties
    active, edges, steps, sizes, masks = node.active, node.edges, node.steps, node.sizes, node.masks
    cuts, prices = node.cuts, node.prices
    # Each bucket's successors, and below them the buckets so far and a scratch row.
    after, before, rest = masks[-1], BUCKETS + 1, BUCKETS + 2

    def penalty(plane: int, line: int) -> float:
        total = 0.0
        for at in range(varying):
            mask, kind = masks[plane, line, at], kinds[active[at]]
            if kind == SET:
                total += (_bits(mask) - 1) * steps[at]
                continue
            low, high = edges[at, 0, _bits((mask - ONE) & ~mask)], edges[at, 1, _highest(mask)]
            if kind == RANGE:
                total += min(1.0, positions[high] - positions[low])
                continue
            level = 0
            while parents[level, low] != parents[level, high]:
                level += 1
            total += penalties[level, low]
        return total

    count = 0
    for at in range(varying):
        buckets, total, so_far = node.buckets[at], 0, 0
        for other in range(varying):
            after[buckets, other] = after[before, other] = 0
        for bucket in range(buckets - 1, -1, -1):
            total += sizes[at, bucket]
            for other in range(varying):
                after[bucket, other] = after[bucket + 1, other] | masks[at, bucket, other]
        for bucket in range(buckets):
            size = sizes[at, bucket]
            if kinds[active[at]] == SET and 0 < bucket < buckets - 1 and k <= size <= total - k:
                for other in range(varying):
                    after[rest, other] = after[before, other] | after[bucket + 1, other]
                prices[count] = size * penalty(at, bucket) + (total - size) * penalty(-1, rest)
                cuts[count] = at, bucket, bucket, size
                count += 1
            so_far += size
            for other in range(varying):
                after[before, other] |= masks[at, bucket, other]
            if k <= so_far <= total - k:
                below, above = penalty(-1, before), penalty(-1, bucket + 1)
                prices[count] = so_far * below + (total - so_far) * above
                cuts[count] = at, 0, bucket, so_far
                count += 1
    return count


@compiled
def _cut(
    space: Space, node: Node, cut: int, rows: Integers, judged: Integers, out: Integers
) -> int:
    """Write one side of a cut and then the other to `out`, and return the first one's length."""
    at, first, last = node.cuts[cut, 0], node.cuts[cut, 1], node.cuts[cut, 2]
    column, codes, chosen = node.active[at], space.codes, node.tally
    offset, is_set = space.offsets[column], space.kinds[column] == SET
    top = node.edges[at, 1, last] - offset
    if is_set:
        for row in judged:
            value = offset + codes[row, column]
            chosen[value] = first <= node.bucket_of[value] <= last
    left, right = 0, len(rows) - 1
    for row in rows:
        code = codes[row, column]
        goes_left = chosen[offset + code] != 0 if is_set else code <= top
        out[left] = out[right] = row
        left += goes_left
        right -= not goes_left
    if is_set:
        for row in judged:
            chosen[offset + codes[row, column]] = 0
    return left


@compiled
def partition(space: Space, node: Node, rule: Rule) -> tuple[Integers, Integers]:
    """Return the rows class by class, and where each class starts: none if the table fails."""
    n = len(space.weights)
    rows, out = np.arange(n).astype(np.int32), np.empty(n, np.int32)
    if rule.t != NO_T:
        set_reference(rule, rows, space.weights)
    starts, ends = np.empty(n, np.int32), np.empty(n + 1, np.int32)
    if not satisfies(rule, rows, space.weights, True):
        return rows, starts[:0]
    start = classes = 0
    ends[0], height, weights = n, 1, space.weights
    while height:
        own = rows[start : ends[height - 1]]
        stride, middle, total = max(1, len(own) // max(ROWS_JUDGED, 16 * rule.k)), 0, 0
        for row in own[: 2 * rule.k]:
            total += weights[row]
        while total >= 2 * rule.k and len(own) > 1:
            # A large node is judged by a spread of its rows, unless that finds no cut.
            judged = own if stride == 1 else own[::stride].copy()
            count = _price_cuts(space, node, _fill_buckets(space, node, judged), rule.k)
            prices = node.prices[:count]
            for _ in range(min(count, max(CUTS_TRIED, 10**5 // len(own)))):
                cut = int(prices.argmin())
                prices[cut] = np.inf
                middle = _cut(space, node, cut, own, judged, out)
                left, right = out[:middle], out[middle : len(own)]
                if rule.only_size or (
                    satisfies(rule, left, weights[left], True)
                    and satisfies(rule, right, weights[right], True)
                ):
                    break
                middle = 0
            if middle or stride == 1:
                break
            stride = 1
        if middle:
            for at in range(len(own)):
                own[at] = out[at]
            ends[height] = start + middle
            height += 1
        else:
            starts[classes] = start
            classes, height, start = classes + 1, height - 1, ends[height - 1]
    return rows, starts[:classes]
