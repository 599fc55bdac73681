"""`audit_sparse`"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from leakaudit.core.conclusion import conclude
from leakaudit.core.description import Question
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.findings import SMALLEST_GROUP
from leakaudit.report.document import Report
from leakaudit.tables.controls import informative_columns, reading_notes
from leakaudit.tables.describing import file_digests
from leakaudit.tables.options import name_list, number, refuse_overlap, whole_number
from leakaudit.tables.sources.memory import load
from leakaudit.tables.sparse.description import describe
from leakaudit.tables.sparse.events import days_of, index_events
from leakaudit.tables.sparse.measurement import measure
from leakaudit.tables.sparse.scoreboard import NOBODY
from leakaudit.tables.sparse.simulation import Attacker

DEFAULT_MAX_SHARE = 0.01
MOST_FACTS, MOST_TRIALS = 100, 100_000
QUESTION = Question(
    "sparse",
    "Do a few facts about a person pick out all their events?",
    "a few facts pick people out",
    "Few people or none were picked out.",
)


def audit_sparse(
    events: Any,
    *,
    person: str,
    item: str,
    value: str | None = None,
    time: str | None = None,
    facts: int = 8,
    wrong: int = 0,
    noise: float = 0.3,
    tolerance: float = 1,
    window: float = 14,
    rarity: bool = True,
    eccentricity: float = 1.5,
    trials: int = 1000,
    max_share: float | None = None,
    fail_on_leak: bool = False,
    seed: int = 0,
    names: Sequence[str] | None = None,
    **unknown: Any,
) -> Report:
    """Simulate an attacker who knows a few of a person's ratings, purchases or visits.

    Args:
        events: A row for each event: a pandas, Polars or Arrow frame, or a file.
        person: The column of pseudonyms.
        item: The column of what was rated, bought or visited.
        value: The column of ratings, amounts or kinds, if there is one.
        time: The column of dates, seconds since 1970 or day numbers, if there is one.
        facts: The most events that the attacker knows about.
        wrong: How many of those facts are someone else's.
        noise: The share of known numeric values that are off by `tolerance`.
        tolerance: How far a numeric value may be off and still match.
        window: How many days a time may be off.
        rarity: Whether rare items weigh more.
        eccentricity: The lead, in standard deviations, that the best score needs to be named.
        trials: How many random people to attack.
        max_share: It is a leak if surely more than this share are identified. By default 0.01.
        fail_on_leak: A policy that the verdict is "none detected". `max_share` implies it.
        seed: Fixes the result.
        names: Every column's name, for a file without a header.

    Raises:
        InputError: For bad input.
    """
    refuse_unknown(audit_sparse, unknown)
    roles = {"person": person, "item": item, "value": value, "time": time}
    columns = {role: name_list(name) for role, name in roles.items()}
    refuse_overlap(**columns)
    if not columns["person"] or not columns["item"] or max(map(len, columns.values())) > 1:
        raise InputError("Name one column each for person and item.")
    facts = whole_number("facts", facts, 1, MOST_FACTS)
    attacker = Attacker(
        facts,
        whole_number("wrong", wrong, 0, facts - 1),
        number("noise", noise, 0, 1),
        number("tolerance", tolerance, 0),
        None if time is None else number("window", window, 0),
        bool(rarity),
        number("eccentricity", eccentricity, 0),
    )
    trials, seed = whole_number("trials", trials, 1, MOST_TRIALS), whole_number("seed", seed, 0)
    threshold = number("max_share", DEFAULT_MAX_SHARE if max_share is None else max_share, 0, 1)

    table = load(events, [name for each in columns.values() for name in each], names)
    people, items = table.people(str(person)), table.coded(str(item))
    values, times = (None if name is None else table.coded(str(name)) for name in (value, time))
    if (count := people.domain.size) < SMALLEST_GROUP:
        raise InputError(f"There are events of {count} people. Give at least {SMALLEST_GROUP}.")
    if values:
        values.refuse_unclear()
    if not values or values.domain.kind != "number":
        attacker = replace(attacker, tolerance=0.0)
    days, unit = days_of(times) if times else (None, "none")
    indexed = index_events(people, items, values, times, days)
    found = measure(indexed, attacker, trials, threshold, seed)

    described = describe(found, bool(values), unit)
    known = [column.domain for column in (items, values, times) if column]
    described.findings += [
        informative_columns("sparse", known),
        *reading_notes("sparse", (), known),
    ]
    targets, named = found.stated.targets, found.stated.named[:, -1]
    outcomes = pd.DataFrame({"person": people.domain.decode(targets)})
    outcomes = outcomes.assign(identified=named == targets, abstained=named == NOBODY)
    described.private["trials.csv"] = "Each trial's target, and its outcome", outcomes
    described.digests = file_digests(events=table.path)
    described.provenance = {
        "data": {"events": len(table.frame), "people": count, "items": items.domain.size},
        "times_read_as": unit,
        "attacker": vars(attacker),
        "trials": trials,
        "seed": seed,
    }
    described.rules = described.rules if fail_on_leak or max_share is not None else []
    return conclude(QUESTION, described)
