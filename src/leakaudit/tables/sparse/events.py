"""Ratings, purchases or log lines, indexed by item and by person."""

from typing import NamedTuple

import numpy as np

from leakaudit.errors import InputError
from leakaudit.tables.coding import Coded, Floats, Integers
from leakaudit.tables.groups import group

SECONDS_IN_A_DAY = 86_400
# What a number must be, from its size, if it is a time between 1973 and 2286.
EPOCH_UNITS = {"nanoseconds": 1e17, "microseconds": 1e14, "milliseconds": 1e11, "seconds": 1e8}


class Events(NamedTuple):
    """Events sorted by item and then time. A missing value or day is NaN.

    An item's events start at `item_starts[item]`, and `support` is its number of people.
    `by_person` lists the events of each person from `person_starts[person]`.
    """

    person: Integers
    item: Integers
    value: Floats
    day: Floats
    item_starts: Integers
    support: Integers
    by_person: Integers
    person_starts: Integers


def index_events(
    person: Coded, item: Coded, value: Coded | None, time: Coded | None, days: Floats | None
) -> Events:
    """Repeats of the very same event are kept once."""
    if item.domain.has_missing:
        raise InputError(f"Some rows have no value in {item.domain.name!r}. Remove those rows.")
    rows = group(column.codes for column in (item, time, person, value) if column).example
    who, what = person.codes[rows], item.codes[rows]
    values, when = np.full(len(rows), np.nan), np.full(len(rows), np.nan)
    if value:
        is_number, distinct = value.domain.kind == "number", value.domain.values
        known = distinct.to_numpy(np.float64) if is_number else np.arange(len(distinct))
        values = np.append(known, np.nan)[value.codes[rows]]
    if time and days is not None:
        when = np.append(days, np.nan)[time.codes[rows]]
    keys = np.sort(who.astype(np.int64) << 32 | np.arange(len(rows)))
    by_person = (keys & (2**32 - 1)).astype(np.int32)
    # Within a person, the events of one item are together.
    owners, items = who[by_person], what[by_person]
    is_first = np.append(True, (owners[1:] != owners[:-1]) | (items[1:] != items[:-1]))
    return Events(
        who,
        what,
        values,
        when,
        np.append(0, np.cumsum(np.bincount(what))),
        np.bincount(items[is_first]),
        by_person,
        np.append(0, np.cumsum(np.bincount(who))),
    )


def with_planted_person(events: Events, count: int) -> Events:
    """Add a last person, with `count` items that nobody else has."""
    n, new, unknown = len(events.person), np.arange(count), np.full(count, np.nan)
    who, what = np.full(count, len(events.person_starts) - 1), len(events.support) + new
    added = who, what, unknown, unknown, n + 1 + new, np.ones(count), n + new, [n + count]
    return Events(
        *(np.append(a, np.asarray(b, a.dtype)) for a, b in zip(events, added, strict=True))
    )


def days_of(time: Coded) -> tuple[Floats, str]:
    """Return each distinct time in days, and the unit that it was read in."""
    time.refuse_unclear()
    domain = time.domain
    if domain.kind == "date":
        return (domain.values.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D"), "dates"
    numbers = domain.values.to_numpy(np.float64) if domain.kind == "number" else np.array([np.inf])
    if not np.isfinite(numbers).all() or 1e6 < abs(middle := np.median(numbers)) < 1e8:
        raise InputError(
            f"The column {domain.name!r} is not a time. Give dates such as 2024-01-31, seconds"
            " since 1970, or a number of days."
        )
    for unit, smallest in EPOCH_UNITS.items():
        if middle >= smallest:
            return numbers / (smallest / 1e8) / SECONDS_IN_A_DAY, f"{unit} since 1970"
    return numbers, "days"
