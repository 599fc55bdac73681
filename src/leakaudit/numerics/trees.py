"""A random forest's votes, from Gini trees grown as scikit-learn grows them.

Columns are ranked once for the whole forest, two-valued ones need no sorting, and the queries
are split along with the training rows, so that no tree is ever stored.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics.compiled import compiled

Rows = NDArray[np.uint32]
Counts = NDArray[np.int64]
Columns = NDArray[np.float32]
# scikit-learn doesn't split between values closer than this.
SAME_VALUE = 1e-7
INSERTION_SORT_UP_TO = 40


@dataclass(frozen=True)
class Growth:
    """Limits on a tree. As in scikit-learn, sizes count distinct rows of the bootstrap sample."""

    features: int
    depth: int
    smallest_split: int
    smallest_leaf: int
    bootstrap: bool


def forest_votes(
    X: Columns, y: NDArray[np.intp], queries: Columns, trees: int, growth: Growth, seed: int
) -> NDArray[np.float64]:
    """Mean class shares for the queries. `X` and `queries` have one row per feature."""
    ranks, top_rank = _ranks(X)
    rng = np.random.default_rng(seed)
    votes = np.zeros((queries.shape[1], y.max() + 1))
    limits = growth.features, growth.depth, growth.smallest_split, growth.smallest_leaf
    for _ in range(trees):
        draws = rng.integers(len(y), size=len(y)) if growth.bootstrap else np.arange(len(y))
        weights = np.bincount(draws, minlength=len(y))
        rows = np.flatnonzero(weights).astype(np.uint32)
        asked = np.arange(len(votes), dtype=np.uint32)
        _grow(
            X,
            ranks,
            top_rank,
            y,
            weights,
            rows,
            queries,
            asked,
            votes,
            limits,
            int(rng.integers(2**62)),
        )
    return votes / trees


def _ranks(X: Columns) -> tuple[Rows, Counts]:
    low, high = X.min(axis=1, keepdims=True), X.max(axis=1, keepdims=True)
    ranks = (low + SAME_VALUE < X).astype(np.uint32)
    for column in np.flatnonzero(((low != X) & (high != X)).any(axis=1)):
        order = np.argsort(X[column])
        ranks[column, order[1:]] = np.cumsum(np.diff(X[column, order]) > SAME_VALUE)
    return ranks, ranks.max(axis=1).astype(np.int64)


@compiled
def _sort_by_rank(
    rows: Rows, rank: Rows, top: int, keys: NDArray[np.int64], buckets: Counts
) -> int:
    """Puts rank << 32 | row, sorted, in one of the two rows of `keys`, and says which."""
    n = len(rows)
    if n <= INSERTION_SORT_UP_TO:
        for i in range(n):
            key, at = np.int64(rank[rows[i]]) << 32 | rows[i], i
            while at > 0 and keys[0, at - 1] > key:
                keys[0, at] = keys[0, at - 1]
                at -= 1
            keys[0, at] = key
        return 0
    for i in range(n):
        keys[0, i] = np.int64(rank[rows[i]]) << 32 | rows[i]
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
            keys[1 - source, buckets[digit]] = keys[source, i]
            buckets[digit] += 1
        source, shift, top = 1 - source, shift + 8, top >> 8
    return source


@compiled
def _partition(rows: Rows, values: Columns, threshold: float) -> int:
    """Moves the rows at or below `threshold` to the front, without branching, and counts them."""
    front = np.uint32(0)
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[front] = rows[front], row
        front = np.uint32(front + (values[row] <= threshold))
    return int(front)


@compiled
def _grow(
    X: Columns, ranks: Rows, top_rank: Counts, y: Counts, weights: Counts, rows: Rows,
    queries: Columns, asked: Rows, votes: NDArray[np.float64], limits: tuple[int, int, int, int],
    random: int,
) -> None:  # fmt: skip
    tried, deepest, smallest_split, smallest_leaf = limits
    width, classes = len(X), votes.shape[1]
    total, side, buckets = (
        np.zeros(classes, np.int64),
        np.zeros(classes, np.int64),
        np.zeros(257, np.int64),
    )
    keys, features = np.zeros((2, len(rows)), np.int64), np.arange(width)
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
            if end <= constant_until[f] or top_rank[f] == 0:
                continue
            for k in range(classes):
                side[k] = 0
            size, left, right = 0, 0, squares
            if top_rank[f] == 1:
                count = 0
                for row in node:
                    if ranks[f, row]:
                        side[y[row]] += weights[row]
                        count += 1
                if count == 0 or count == n:
                    constant_until[f] = end
                    continue
                varied, right = True, 0
                for k in range(classes):
                    size, left, right = (
                        size + side[k],
                        left + side[k] ** 2,
                        right + (total[k] - side[k]) ** 2,
                    )
                gain = left / size + right / (weight - size)
                if gain > best and smallest_leaf <= count <= n - smallest_leaf:
                    at = 1
                    while ranks[f, node[at]] == ranks[f, node[0]]:
                        at += 1
                    best, column, threshold = gain, f, X[f, node[0]] / 2 + X[f, node[at]] / 2
                continue
            half = _sort_by_rank(node, ranks[f], top_rank[f], keys, buckets)
            if keys[half, 0] >> 32 == keys[half, n - 1] >> 32:
                constant_until[f] = end
                continue
            varied = True
            for i in range(n - smallest_leaf):
                key, after = keys[half, i], keys[half, i + 1]
                k, w = y[np.uint32(key)], weights[np.uint32(key)]
                left, right = (
                    left + w * (2 * side[k] + w),
                    right - w * (2 * (total[k] - side[k]) - w),
                )
                side[k], size = side[k] + w, size + w
                if key >> 32 != after >> 32 and i + 1 >= smallest_leaf:
                    gain = left / size + right / (weight - size)
                    if gain > best:
                        best, column = gain, f
                        threshold = X[f, np.uint32(key)] / 2 + X[f, np.uint32(after)] / 2

        here = asked[first_asked:last_asked]
        if column < 0:
            for k in range(classes):
                if total[k]:
                    for query in here:
                        votes[query, k] += total[k] / weight
            continue
        middle = start + _partition(node, X[column], threshold)
        middle_asked = first_asked + _partition(here, queries[column], threshold)
        waiting.append((middle, end, middle_asked, last_asked, depth + 1))
        waiting.append((start, middle, first_asked, middle_asked, depth + 1))
