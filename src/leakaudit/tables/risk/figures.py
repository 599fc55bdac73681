"""A table's metrics, and the tables and charts that explain them."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from leakaudit.core.description import Metric
from leakaudit.findings import Estimate
from leakaudit.report.sections import Axis, Chart, Section, Series, Table
from leakaudit.tables.describing import Row, counted, in_words, metric
from leakaudit.tables.risk.assessment import Assessment
from leakaudit.tables.risk.counting import FLAGS
from leakaudit.tables.risk.drivers import Drivers

# The names of the bands of class sizes, by the largest size in each.
SIZE_BANDS = {0: "", 1: "1", 2: "2", 4: "3 to 4", 9: "5 to 9", 19: "10 to 19", 99: "20 to 99"}
CHARTED_SIZES = [1.0, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 70, 100, 200, 500, 1000]
COMBINATIONS_SHOWN = 3


def metrics(found: Assessment) -> dict[str, Metric]:
    tally, k = found.tally, found.plan.thresholds.k
    n, sizes, population = tally.people, tally.sizes, tally.population_sizes or tally.sizes
    assumed = "" if tally.population_sizes else ", at most"
    figures = {
        "people": metric("People", n, n, worse=None),
        "classes": metric("Classes of lookalikes", tally.class_sizes.total(), n, worse=None),
        "k": metric("Smallest class (k)", min(tally.class_sizes), n, worse="lower"),
        "uniques": metric("People alone in their class", sizes[1], n),
        "at_risk": metric(f"People in classes under {k}", found.at_risk, n),
    }
    if tally.population_sizes:
        figures["alone_in_population"] = metric("People alone in the population", population[1], n)
    rates = {
        "unique_share": ("Share alone in their class", sizes[1] / n),
        "at_risk_share": (f"Share in classes under {k}", found.at_risk / n),
        "prosecutor_risk": ("Prosecutor risk, highest", 1 / min(sizes)),
        "mean_risk": ("Prosecutor risk, mean", _mean_risk(sizes)),
        "journalist_risk": (f"Journalist risk, highest{assumed}", 1 / min(population)),
        "marketer_risk": (f"Marketer risk{assumed}", _mean_risk(population)),
    }
    figures |= {name: metric(title, rate, n, "rate") for name, (title, rate) in rates.items()}
    return figures | (_diversity(found, "") if found.plan.sensitive else {})


def sections(found: Assessment) -> Iterator[Section]:
    yield _class_sizes(found)
    rows: list[Row] = [
        [found.domains[key].name, one.distance]
        + [figure.estimate for figure in _diversity(found, key).values()]
        for key, one in found.plan.sensitive.items()
    ]
    if rows:
        header = ["Column", "Distance for t", "Distinct l", "Entropy l", "Recursive c", "t"]
        yield Section(
            "Sensitive columns",
            "l is how many values the least varied class has, not counting blanks. t is how far"
            " the most skewed class is from the whole table, from 0 to 1. Recursive c has no value"
            " where a class has fewer than l values.",
            Table([*header, "Exposed"], rows),
        )
    if found.drivers:
        yield from _drivers(found, found.drivers)


def by_row(found: Assessment) -> pd.DataFrame | None:
    if (rows := found.tally.rows) is None:
        return None
    keys = found.plan.sensitive
    names = {f"{flag}:{key}": f"{flag}:{found.domains[key].name}" for flag in FLAGS for key in keys}
    return rows.rename(columns=names).rename_axis("row")


def _class_sizes(found: Assessment) -> Section:
    tally, n = found.tally, found.tally.people
    rows: list[Row] = []
    for low, high in pairwise([*SIZE_BANDS, n + max(SIZE_BANDS)]):
        classes, people = (
            _up_to(c, high) - _up_to(c, low) for c in (tally.class_sizes, tally.sizes)
        )
        figures = counted(classes, n), counted(people, n), counted(people / n, n, "rate")
        rows.append([SIZE_BANDS.get(high, f"{low + 1} or more"), *figures])
    curves = {"In the table": tally.sizes, "In the population": tally.population_sizes}
    series: list[Series] = []
    for name, sizes in curves.items():
        shares = [_up_to(sizes, size) / n for size in CHARTED_SIZES]
        series += [Series(name, CHARTED_SIZES, shares, "steps", main=not series)] * bool(sizes)
    return Section(
        "Class sizes",
        "A class is the people who look alike: they share every quasi-identifier, the columns that"
        " someone else could know. Those narrow a person down to their class, and no further.",
        Table(["People in the class", "Classes", "People", "Share"], rows),
        Chart(
            Axis("People in the class", "count", log=True, low=1, high=1000),
            Axis("People in classes up to that size", low=0, high=1),
            series,
        ),
    )


def _drivers(found: Assessment, drivers: Drivers) -> Iterator[Section]:
    k, n, domains = found.plan.thresholds.k, found.tally.people, found.domains
    rows: list[Row] = [
        [domains[key].name, counted(domains[key].size, n), drivers.alone(key), drivers.without(key)]
        for key in sorted(found.plan.quasi, key=lambda key: drivers.without(key).numbers()[0])
    ]
    how = (
        " It is estimated from random people, whose classes are counted in full." * drivers.sampled
    )
    how += " A person counts once for each class that they are in." * found.plan.has_person
    yield Section(
        "Columns that drive the risk",
        f"The share of people in classes under {k} if an attacker knew only that column, or all"
        f" but that one. Dropping or coarsening the first helps most.{how}",
        Table(["Column", "Values", "This alone", "All but this"], rows, highlight=0),
    )
    shown: list[Row] = [
        [in_words(domains[key].name for key in keys), drivers.shares[keys]]
        for size in (2, 3)
        for keys in drivers.riskiest(size)[:COMBINATIONS_SHOWN]
    ]
    if shown:
        yield Section(
            "Combinations that drive the risk",
            "The riskiest pairs and triples among the columns that best tell people apart.",
            Table(["Known columns", f"Share in classes under {k}"], shown),
        )


def _up_to(sizes: Counter[int], largest: float) -> int:
    return sum(count for size, count in sizes.items() if size <= largest)


def _mean_risk(sizes: Counter[int]) -> float:
    return math.fsum(people / size for size, people in sizes.items()) / sizes.total()


def _diversity(found: Assessment, key: str) -> dict[str, Metric]:
    """Return the figures of one sensitive column, or for "" the worst of all."""
    tally, n = found.tally, found.tally.people
    distinct, entropy, ratio, t = (tally.worst_of(f, key) for f in ("l", "l_entropy", "c", "t"))
    c = Estimate(None, None, None, n, "no c would do", unit="count")
    c = counted(math.floor(ratio) + 1, n) if math.isfinite(ratio) else c
    exposed, recursive_l = tally.flagged["homogeneous", key], found.plan.thresholds.recursive_l
    return {
        "l": metric("Fewest sensitive values in a class (l)", distinct, n, worse="lower"),
        "l_entropy": metric("Entropy l", entropy, n, "number", "lower"),
        "c_recursive": Metric(f"Smallest whole c for recursive l = {recursive_l}", c),
        "t": metric("Largest distance from the table (t)", t, n, "number"),
        "homogeneous": metric("People whose class gives away their value", exposed, n),
    }
