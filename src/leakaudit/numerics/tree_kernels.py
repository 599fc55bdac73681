"""The compiled loops behind `Forest`."""

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics.compiled import compiled

Rows = NDArray[np.uint32]
Counts = NDArray[np.int64]
Columns = NDArray[np.float32]
Bits = NDArray[np.uint8]
INSERTION_SORT_UP_TO = 40


@compiled
def _sort_by_rank(rows: Rows, rank: Rows, top: int, keys: Counts, buckets: Counts) -> int:
    """Puts rank << 32 | row, sorted, in one of the two rows of `keys`, and says which."""
    n = len(rows)
    for i in range(n):
        keys[0, i] = np.int64(rank[rows[i]]) << 32 | rows[i]
    if n <= INSERTION_SORT_UP_TO:
        for i in range(1, n):
            key, at = keys[0, i], i
            while at > 0 and keys[0, at - 1] > key:
                keys[0, at] = keys[0, at - 1]
                at -= 1
            keys[0, at] = key
        return 0
    source, shift = 0, 32
    while top > 0:
        for digit in range(257):
            buckets[digit] = 0
        for i in range(n):
            buckets[(keys[source, i] >> shift & 255) + 1] += 1
        for digit in range(min(top, 255)):
            buckets[digit + 1] += buckets[digit]
        for i in range(n):
            digit = keys[source, i] >> shift & 255
            keys[1 - source, np.uint64(buckets[digit])] = keys[source, i]
            buckets[digit] += 1
        source, shift, top = 1 - source, shift + 8, top >> 8
    return source


@compiled
def _partition(
    rows: Rows, values: Columns, bits: Bits, column: int, threshold: float, spare: Rows
) -> int:
    """Moves the rows that go left to the front, and counts them.

    It doesn't branch on the data, and keeps the rows in order so that memory is read in order.
    """
    flag = column - len(values)
    front, back = np.uint32(0), np.uint32(0)
    for row in rows:
        right = (
            values[column, row] > threshold
            if flag < 0
            else bits[row, flag >> 3] >> (flag & 7) & 1 != 0
        )
        rows[front], spare[back] = row, row
        front, back = np.uint32(front + 1 - right), np.uint32(back + right)
    for at in range(back):
        rows[front + at] = spare[at]
    return int(front)


@compiled
def grow(
    values: Columns, ranks: Rows, top_rank: Counts, bits: Bits, y: Rows, weights: NDArray[np.int32],
    rows: Rows, asked_values: Columns, asked_bits: Bits, asked: Rows, votes: NDArray[np.float64],
    limits: tuple[int, int, int, int, int], random: int,
) -> NDArray[np.int32]:  # fmt: skip
    """Grows one tree on `rows`, and adds its class shares for the rows `asked` to `votes`.

    If `votes` has no rows, it returns their leaves.
    """
    leaves = np.zeros(len(asked) - len(votes), np.int32)
    width, tried, deepest, smallest_split, smallest_leaf = limits
    classes = votes.shape[1]
    total, side = np.zeros(classes, np.int64), np.zeros(classes, np.int64)
    keys, buckets = np.zeros((2, len(rows)), np.int64), np.zeros(257, np.int64)
    spare, features = np.empty(max(len(rows), len(asked)), np.uint32), np.arange(width)
    # Nodes are visited left to right, so a column constant in one stays so until `end` passes it.
    constant_until = np.zeros(width, np.int64)
    waiting = [(0, len(rows), 0, len(asked), 0)]
    while waiting:
        start, end, first_asked, last_asked, depth = waiting.pop()
        node, n, weight, squares = rows[start:end], end - start, 0, 0
        for k in range(classes):
            total[k] = 0
        for row in node:
            total[y[row]] += weights[row]
        for k in range(classes):
            weight, squares = weight + total[k], squares + total[k] ** 2

        # Lowest Gini impurity is the highest sum, over both sides, of squared counts / size.
        best, column, threshold = -1.0, -1, 0.0
        splits = depth < deepest and n >= max(smallest_split, 2 * smallest_leaf)
        drawn, varied = 0, False
        while splits and squares < weight**2 and drawn < width and (drawn < tried or not varied):
            random = random * 6364136223846793005 + 1442695040888963407
            pick = drawn + ((random >> 33 & 0x7FFFFFFF) * (width - drawn) >> 31)
            f = features[pick]
            features[pick], features[drawn], drawn = features[drawn], f, drawn + 1
            if end <= constant_until[f]:
                continue
            for k in range(classes):
                side[k] = 0
            size, left, right = 0, 0, squares
            if f >= len(values):
                byte, bit, count = np.uint32((f - len(values)) >> 3), 1 << (f - len(values) & 7), 0
                for row in node:
                    if bits[row, byte] & bit:
                        side[y[row]] += weights[row]
                        count += 1
                if count == 0 or count == n:
                    constant_until[f] = end
                    continue
                varied, right = True, 0
                for k in range(classes):
                    size, left = size + side[k], left + side[k] ** 2
                    right += (total[k] - side[k]) ** 2
                gain = left / size + right / (weight - size)
                if gain > best and smallest_leaf <= count <= n - smallest_leaf:
                    best, column = gain, f
                continue
            half = _sort_by_rank(node, ranks[f], top_rank[f], keys, buckets)
            if keys[half, 0] >> 32 == keys[half, n - 1] >> 32:
                constant_until[f] = end
                continue
            varied = True
            for i in range(n - smallest_leaf):
                key, after = keys[half, i], keys[half, i + 1]
                label, w = y[np.uint32(key)], weights[np.uint32(key)]
                left += w * (2 * side[label] + w)
                right -= w * (2 * (total[label] - side[label]) - w)
                side[label], size = side[label] + w, size + w
                if key >> 32 != after >> 32 and i + 1 >= smallest_leaf:
                    gain = left / size + right / (weight - size)
                    if gain > best:
                        best, column = gain, f
                        threshold = values[f, np.uint32(key)] / 2 + values[f, np.uint32(after)] / 2

        here = asked[first_asked:last_asked]
        if column < 0 and len(leaves):
            for query in here:
                leaves[query] = start
            continue
        if column < 0:
            for k in range(classes):
                if total[k]:
                    for query in here:
                        votes[query, k] += total[k] / weight
            continue
        middle = start + _partition(node, values, bits, column, threshold, spare)
        asked_left = _partition(here, asked_values, asked_bits, column, threshold, spare)
        waiting.append((middle, end, first_asked + asked_left, last_asked, depth + 1))
        waiting.append((start, middle, first_asked, first_asked + asked_left, depth + 1))
    return leaves
