"""`audit_sparse`"""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from leakaudit.errors import InputError, refuse_unknown
from leakaudit.findings import SMALLEST_GROUP
from leakaudit.numerics.threads import in_threads
from leakaudit.report.document import Report
from leakaudit.report.numbers import percent
from leakaudit.tables.draft import file_hashes
from leakaudit.tables.notes import reading_notes
from leakaudit.tables.options import name_list, number, refuse_overlap, whole_number
from leakaudit.tables.sources.memory import load
from leakaudit.tables.sparse.events import days_of, index_events
from leakaudit.tables.sparse.reporting import MAIN, draft_of
from leakaudit.tables.sparse.scoreboard import NOBODY
from leakaudit.tables.sparse.simulation import Attacker, Simulation

DEFAULT_MAX_SHARE = 0.01
MOST_FACTS, MOST_TRIALS = 100, 100_000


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
    if people.domain.size < SMALLEST_GROUP:
        raise InputError(
            f"There are events of {people.domain.size} people. Give at least {SMALLEST_GROUP}."
        )
    if values:
        values.refuse_doubt()
    if not values or values.domain.kind != "number":
        attacker = replace(attacker, tolerance=0.0)
    days, unit = days_of(times) if times else (None, "none")
    simulation = Simulation(index_events(people, items, values, times, days), facts, trials, seed)
    attackers = _attackers(attacker)
    results = dict(
        zip(
            attackers,
            in_threads(simulation.run, attackers.values(), os.cpu_count() or 1),
            strict=True,
        )
    )

    draft = draft_of(attackers, results, _knowledge(attacker, bool(values), unit), threshold)
    domains = [column.domain for column in (items, values) if column]
    draft.findings += reading_notes("sparse", (), domains)
    named = results[MAIN].named[:, -1]
    outcomes = {
        "person": people.domain.decode(simulation.targets),
        "identified": named == simulation.targets,
        "abstained": named == NOBODY,
    }
    draft.private["trials.csv"] = (
        "Each trial's target, and its outcome with every fact",
        pd.DataFrame(outcomes),
    )
    draft.provenance = {
        "data": {
            "events": len(table.frame),
            "people": people.domain.size,
            "items": items.domain.size,
        },
        "times_read_as": unit,
        "attacker": vars(attacker),
        "trials": trials,
        "seed": seed,
        **file_hashes(events=table.path),
    }
    return draft.report(
        "sparse",
        "Do a few facts about a person pick out all their events?",
        f"This is a simulation of {trials:,} attacks on random people; the 95% interval allows for"
        f" that. The threshold is {percent(threshold)}.",
        f"Surely at most {percent(threshold)} identified"
        if fail_on_leak or max_share is not None
        else None,
    )


def _attackers(stated: Attacker) -> dict[str, Attacker]:
    others = {MAIN: stated}
    if stated.window is not None:
        others["Without times"] = replace(stated, window=None)
    if stated.wrong + 2 < stated.facts:
        others[f"With {stated.wrong + 2} facts wrong"] = replace(stated, wrong=stated.wrong + 2)
    weights = "Without" if stated.by_rarity else "With"
    return others | {
        f"{weights} weights for rare items": replace(stated, by_rarity=not stated.by_rarity)
    }


def _knowledge(attacker: Attacker, has_values: bool, unit: str) -> str:
    parts = ["A fact is an item"]
    if has_values:
        off = f", off by {attacker.tolerance:g} in {percent(attacker.noise)} of cases"
        parts.append("its value" + off * bool(attacker.tolerance and attacker.noise))
    if attacker.window is not None:
        parts.append(f"its time, to within {attacker.window:g} days (times were read as {unit})")
    return (
        "; ".join(parts)
        + "."
        + f" Of the facts, {attacker.wrong} are wrong." * bool(attacker.wrong)
    )
