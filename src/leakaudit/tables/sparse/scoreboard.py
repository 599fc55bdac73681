"""Narayanan and Shmatikov's Scoreboard: score everyone against what is known of one person."""

import numpy as np

from leakaudit.numerics.compiled import compiled
from leakaudit.tables.coding import Floats, Integers
from leakaudit.tables.sparse.events import Events

NOBODY = -1
NEAR = 1e-9


@compiled
def _named(best: int, tops: Floats, sums: Floats, people: int, eccentricity: float) -> int:
    """`tops` has the two highest scores, and `sums` the sum of all and of their squares."""
    deviation = np.sqrt(max(0.0, sums[1] / people - (sums[0] / people) ** 2))
    return best if tops[0] - tops[1] > max(NEAR, eccentricity * deviation) else NOBODY


@compiled
def scoreboard(
    events: Events,
    targets: Integers,
    items: Integers,
    values: Floats,
    days: Floats,
    has_item: Integers,
    tolerance: float,
    window: float,
    by_rarity: bool,
    eccentricity: float,
) -> Integers:
    """Return who is named after each fact of each trial, with the target present and absent.

    A fact's item is -1 once the target has no more, and its value or day NaN if unknown.
    `has_item` says whether the target has that item, which leaving makes rarer.
    """
    people = len(events.person_starts) - 1
    named = np.full((2, *items.shape), NOBODY)
    scores, credited = np.zeros((people, 2)), np.full(people, -1, np.int32)
    touched = np.empty(people + 1, np.int32)
    best, tops, sums = np.empty(2, np.int64), np.empty((2, 2)), np.empty((2, 2))
    for trial, target in enumerate(targets):
        best[:], tops[:], sums[:], count = NOBODY, 0, 0, 0
        for fact, item in enumerate(items[trial]):
            start = end = 0
            if item >= 0:
                start, end = events.item_starts[item], events.item_starts[item + 1]
            value, day = values[trial, fact], days[trial, fact]
            stamp = trial * items.shape[1] + fact
            if not np.isnan(day):
                when = events.day[start:end]
                end = start + np.searchsorted(when, day + window + NEAR, side="right")
                start += np.searchsorted(when, day - window - NEAR)
            weights = (1.0, 1.0)
            if by_rarity:
                # An item with one person is as informative as an item can be, not infinitely so.
                support = events.support[item]
                without = support - has_item[trial, fact]
                weights = 1 / np.log(max(2, support)), 1 / np.log(max(2, without))
            for event in range(start, end):
                person = events.person[event]
                is_near = np.isnan(value) or abs(events.value[event] - value) <= tolerance + NEAR
                if not is_near or credited[person] == stamp:
                    continue
                credited[person], touched[count] = stamp, person
                count += scores[person, 0] == 0
                for world in range(1 if person == target else 2):
                    old = scores[person, world]
                    new = scores[person, world] = old + weights[world]
                    sums[world, 0] += weights[world]
                    sums[world, 1] += new * new - old * old
                    if person == best[world]:
                        tops[world, 0] = new
                    elif new > tops[world, 0]:
                        best[world], tops[world, 1], tops[world, 0] = person, tops[world, 0], new
                    elif new > tops[world, 1]:
                        tops[world, 1] = new
            for world in range(2):
                who = _named(best[world], tops[world], sums[world], people - world, eccentricity)
                named[world, trial, fact] = who
        for person in touched[:count]:
            scores[person, 0] = scores[person, 1] = 0
    return named
