"""Finds the runs of a sorted table that lie within generalized rows."""

import numpy as np

from leakaudit.numerics.compiled import compiled
from leakaudit.tables.coding import Integers

BATCH = 2**20


@compiled
def _first_at_least(column: Integers, start: int, end: int, value: int) -> int:
    while start < end:
        middle = (start + end) // 2
        if column[middle] < value:
            start = middle + 1
        else:
            end = middle
    return start


@compiled
def narrowed(
    columns: Integers,
    labels: Integers,
    firsts: Integers,
    spans: Integers,
    starts: Integers,
    ends: Integers,
    query: int,
) -> tuple[int, Integers]:
    """Match a batch of queries. Return the next query, and the runs as (query, start, end).

    Within a query's `starts` and `ends`, the rows are sorted by `columns`. Its label in a
    column stands for the `spans` from `firsts[label]` to `firsts[label + 1]`.
    """
    found = np.empty((BATCH + columns.shape[1], 3), np.int64)
    stack = np.empty((columns.shape[1] + 1, 3), np.int64)
    n = 0
    while query < len(starts) and n < BATCH:
        stack[0, 0], stack[0, 1], stack[0, 2] = 0, starts[query], ends[query]
        height = 1
        while height:
            height -= 1
            depth, start, end = stack[height, 0], stack[height, 1], stack[height, 2]
            column, label = columns[depth], labels[depth, query]
            for span in range(firsts[label], firsts[label + 1]):
                start = _first_at_least(column, start, end, spans[span, 0])
                if start == end:
                    break
                stop = _first_at_least(column, start, end, spans[span, 1])
                if depth == len(columns) - 1 and start < stop:
                    found[n, 0], found[n, 1], found[n, 2] = query, start, stop
                    n, start = n + 1, stop
                while start < stop:
                    after = _first_at_least(column, start, stop, column[start] + 1)
                    stack[height, 0], stack[height, 1], stack[height, 2] = depth + 1, start, after
                    height, start = height + 1, after
        query += 1
    return query, found[:n]
