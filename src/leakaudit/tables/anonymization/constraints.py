"""Tests a class against k, l and t for both searches. Other code checks the release again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics.compiled import compiled
from leakaudit.tables.coding import Floats, Integers
from leakaudit.tables.groups import group
from leakaudit.tables.risk.diversity import Sensitive
from leakaudit.tables.thresholds import SLACK, Thresholds

NO_T = 2.0


class Rule(NamedTuple):
    """Arrays have a row for each sensitive column. Those from `shares` on are working space.

    With people, `units` numbers each pair of a person and a value so that it counts once; its
    last row numbers the people. `parents` maps values to the groups of each level.
    """

    k: int
    only_size: bool
    diverse: float
    by_entropy: bool
    c: float
    t: float
    values: Integers
    units: Integers
    blanks: Integers
    ordered: NDArray[np.bool_]
    heights: Integers
    parents: Integers
    shares: Floats
    ranks: Integers
    cumulative: Floats
    counts: Floats
    held: Integers
    seen: NDArray[np.bool_]


def rule_of(
    thresholds: Thresholds,
    sensitive: Sequence[tuple[Integers, Sensitive]],
    person: Integers | None,
    n: int,
) -> Rule:
    s, m = len(sensitive), max((int(codes.max()) + 1 for codes, _ in sensitive), default=0)
    heights = np.array([1 + len(column.levels) for _, column in sensitive], np.int64)
    parents = np.zeros((s, heights.max(initial=1), m), np.int32)
    for at, (_, column) in enumerate(sensitive):
        for height, parent in enumerate([np.arange(m), *column.levels]):
            parents[at, height, : len(parent)] = parent
    units = (
        [] if person is None else [*(group([person, codes]).of for codes, _ in sensitive), person]
    )
    return Rule(
        thresholds.k,
        not sensitive and person is None,
        float(thresholds.diverse),
        thresholds.diversity == "entropy",
        thresholds.c or 0.0,
        NO_T if thresholds.t is None else thresholds.t,
        np.array([codes for codes, _ in sensitive], np.int32).reshape(s, n),
        np.array(units, np.int32).reshape(len(units), n),
        np.array([column.blank for _, column in sensitive], np.int64),
        np.array([column.distance == "ordered" for _, column in sensitive], bool),
        heights,
        parents,
        np.zeros(parents.shape),
        np.zeros((s, m + 1), np.int64),
        np.zeros((s, 2, m + 1)),
        np.zeros((2, m + 1)),
        np.zeros(m, np.int32),
        np.zeros(n if units else 0, bool),
    )


@compiled
def _tally(rule: Rule, column: int, rows: Integers, weights: Integers) -> int:
    """Fill `counts[0]` for the values listed in `held`, and return how many there are."""
    values, counts, held, seen = rule.values[column], rule.counts[0], rule.held, rule.seen
    has_people, distinct = len(rule.units) > 0, 0
    for at, row in enumerate(rows):
        if has_people:
            if seen[rule.units[column, row]]:
                continue
            seen[rule.units[column, row]] = True
        if counts[values[row]] == 0:
            held[distinct] = values[row]
            distinct += 1
        counts[values[row]] += 1 if has_people else weights[at]
    if has_people:
        for row in rows:
            seen[rule.units[column, row]] = False
    return distinct


@compiled
def _people(rule: Rule, rows: Integers, weights: Integers) -> int:
    people = 0
    if len(rule.units) == 0:
        for weight in weights:
            people += weight
        return people
    person, seen = rule.units[-1], rule.seen
    for row in rows:
        people += not seen[person[row]]
        seen[person[row]] = True
    for row in rows:
        seen[person[row]] = False
    return people


@compiled
def set_reference(rule: Rule, rows: Integers, weights: Integers) -> None:
    """Make these rows the table that t is measured from."""
    counts, shares = rule.counts[0], rule.shares
    shares[:] = 0
    for column in range(len(rule.values)):
        _tally(rule, column, rows, weights)
        total, rank = counts.sum(), 0
        below, summed = rule.cumulative[column, 0], rule.cumulative[column, 1]
        for value in range(shares.shape[2]):
            rule.ranks[column, value] = rank
            if counts[value]:
                share = counts[value] / total
                for height in range(rule.heights[column]):
                    shares[column, height, rule.parents[column, height, value]] += share
                below[rank] = share + (below[rank - 1] if rank else 0.0)
                summed[rank + 1] = summed[rank] + below[rank]
                rank, counts[value] = rank + 1, 0
        rule.ranks[column, -1] = rank


@compiled
def _ordered_distance(rule: Rule, column: int, held: Integers, total: float) -> float:
    ranks, counts = rule.ranks[column], rule.counts[0]
    below, summed = rule.cumulative[column, 0], rule.cumulative[column, 1]
    held.sort()
    distance, level = summed[ranks[held[0]]], 0.0
    for at, value in enumerate(held):
        level += counts[value] / total
        start, end = ranks[value], ranks[held[at + 1] if at + 1 < len(held) else -1]
        cross = start + np.searchsorted(below[start:end], level)
        distance += (
            level * (2 * cross - start - end) + summed[start] + summed[end] - 2 * summed[cross]
        )
    return float(distance / max(1, ranks[-1] - 1))


@compiled
def _tree_distance(rule: Rule, column: int, held: Integers, total: float) -> float:
    counts, merged, distance = rule.counts[0], rule.counts[1], 0.0
    for height in range(rule.heights[column]):
        parent, shares = rule.parents[column, height], rule.shares[column, height]
        for value in held:
            merged[parent[value]] += counts[value] / total
        for value in held:
            distance += max(0.0, merged[parent[value]] - shares[parent[value]])
            merged[parent[value]] = 0
    return float(distance / rule.heights[column])


@compiled
def _is_diverse(rule: Rule, held: Integers, people: int) -> bool:
    """`held` has no blank, and `people` counts those who have one of its values."""
    counts, total, most, entropy = rule.counts[0], 0.0, 0.0, 0.0
    for value in held:
        total, most = total + counts[value], max(most, counts[value])
    if rule.diverse > 1 and most == people:
        return False
    if rule.by_entropy:
        for value in held:
            entropy -= counts[value] / total * np.log(counts[value] / total)
        if np.exp(entropy) < rule.diverse - SLACK / 2:
            return False
    if not rule.c:
        return True
    tail = np.sort(counts[held])[: len(held) - int(rule.diverse) + 1].sum()
    return bool(tail > 0 and most / tail < rule.c)


@compiled
def satisfies(rule: Rule, rows: Integers, weights: Integers, in_full: bool) -> bool:
    """Test a class. Unless `in_full`, test only what no part of a failing class could pass."""
    people = _people(rule, rows, weights)
    if people < rule.k:
        return False
    for column, blank in enumerate(rule.blanks):
        held = rule.held[: _tally(rule, column, rows, weights)]
        known, with_value = held, people
        if rule.counts[0, blank]:
            is_filled = rule.values[column][rows] != blank
            known = held[held != blank]
            with_value = _people(rule, rows[is_filled], weights[is_filled])
        passes = max(1, len(known)) >= rule.diverse - SLACK
        passes = passes and (not in_full or _is_diverse(rule, known, with_value))
        if passes and in_full and rule.t != NO_T:
            total = rule.counts[0][held].sum()
            if rule.ordered[column]:
                passes = _ordered_distance(rule, column, held, total) <= rule.t + SLACK / 2
            else:
                passes = _tree_distance(rule, column, held, total) <= rule.t + SLACK / 2
        for value in held:
            rule.counts[0, value] = 0
        if not passes:
            return False
    return True


@compiled
def surviving(
    rule: Rule, rows: Integers, weights: Integers, bounds: Integers, allowance: int
) -> NDArray[np.bool_]:
    """Flag the classes that pass, or none if more than `allowance` rows would be suppressed.

    Suppression changes the table that t is measured from, so it is repeated until it settles.
    """
    alive = np.ones(len(bounds) - 1, np.bool_)
    left, left_weights = rows.copy(), weights.copy()
    count = len(rows)
    # The first round removes the classes that fail whatever t is.
    in_full = False
    while True:
        if in_full and rule.t != NO_T:
            set_reference(rule, left[:count], left_weights[:count])
        before, count = count, 0
        for at in range(len(alive)):
            start, end = bounds[at], bounds[at + 1]
            if alive[at] and not satisfies(rule, rows[start:end], weights[start:end], in_full):
                alive[at] = False
                allowance -= int(weights[start:end].sum())
                if allowance < 0:
                    return np.zeros(len(alive), np.bool_)
            for row in range(start, end if alive[at] else start):
                left[count], left_weights[count] = rows[row], weights[row]
                count += 1
        if count == 0 or (in_full and (count == before or rule.t == NO_T)):
            return alive
        in_full = True
