"""Counts classes. Each part of a table is tallied, and the tallies add up.

A class is the rows that share their quasi-identifiers. It never spans two parts.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.tables.coding import Floats, Integers
from leakaudit.tables.groups import Groups, group
from leakaudit.tables.risk.diversity import Sensitive, ValueCounts, diversity
from leakaudit.tables.sources.base import PERSON, WEIGHT, Encoded
from leakaudit.tables.thresholds import Thresholds

SIZE, POPULATION, TRAIL, CLASSES = "class_size", "population_size", "trail", "classes"
FLAGS = ("homogeneous", "fails_l", "fails_t")
LOWER_IS_WORSE = ("l", "l_entropy")
PROBES = 2000


@dataclass(frozen=True)
class Plan:
    """`quasi` and the keys of `sensitive` are columns of the parts.

    `population` gives the population's count for each row of an array of codes.
    """

    quasi: list[str]
    sensitive: dict[str, Sensitive]
    thresholds: Thresholds
    has_person: bool
    population: Callable[[list[Integers]], Integers] | None = None
    with_rows: bool = False


@dataclass
class Tally:
    """The counts of one part of a table, or of several added up.

    Attributes:
        class_sizes: The number of classes of each size.
        sizes: The number of people by the size of their smallest class.
        flagged: The number of people by flag and sensitive column, with "" for any column.
        worst: Each part's worst l, entropy l, c and t, as (figure, sensitive column, value).
        rare_trails: The people in several classes, whose set of classes fewer than k share.
        probes: The quasi-identifiers of random people, weighted by how many each stands for.
    """

    class_sizes: Counter[int] = field(default_factory=Counter)
    sizes: Counter[int] = field(default_factory=Counter)
    population_sizes: Counter[int] = field(default_factory=Counter)
    flagged: Counter[tuple[str, str]] = field(default_factory=Counter)
    worst: list[tuple[str, str, float]] = field(default_factory=list)
    beyond_population: int = 0
    rare_trails: int = 0
    probes: list[pd.DataFrame] = field(default_factory=list)
    rows: pd.DataFrame | None = None

    def __add__(self, other: "Tally") -> "Tally":
        sums = {name: own + vars(other)[name] for name, own in vars(self).items() if name != "rows"}
        return Tally(**sums, rows=other.rows if self.rows is None else self.rows)

    def worst_of(self, figure: str, column: str = "") -> float:
        values = [
            value for name, key, value in self.worst if name == figure and column in ("", key)
        ]
        return min(values) if figure in LOWER_IS_WORSE else max(values)

    @property
    def people(self) -> int:
        return self.sizes.total()


def count(table: Encoded, plan: Plan) -> Tally:
    parts, counts = table.parts, table.counts
    if plan.has_person and plan.sensitive:
        sizes = {key: len(counts[key]) for key in plan.sensitive}
        each = parts.each([PERSON], partial(_people_with_values, sizes))
        counts = {key: np.sum([part[key] for part in each], axis=0) for key in plan.sensitive}
    shares = {key: counts[key] / counts[key].sum() for key in plan.sensitive}
    tallies = parts.each(plan.quasi, partial(_tally_classes, plan, shares))
    if plan.has_person:
        memberships = parts.then(plan.quasi, partial(_memberships, plan, shares))
        people = memberships.then([PERSON], _worst_of_each_person)
        tallies += people.each([TRAIL], partial(_tally_people, plan))
    return reduce(Tally.__add__, tallies)


def person_codes(part: pd.DataFrame) -> Integers:
    return pd.factorize(part[PERSON].to_numpy())[0]


class _Classes:
    def __init__(self, plan: Plan, shares: dict[str, Floats], part: pd.DataFrame) -> None:
        self.groups = group(part[key].to_numpy() for key in plan.quasi)
        self._weights = part[WEIGHT].to_numpy() if WEIGHT in part else None
        self.person = person_codes(part) if plan.has_person else None
        self.sizes = self._people_in(self.groups)
        self.exposure: dict[str, Integers | np.ndarray] = {SIZE: self.sizes}
        self.worst: list[tuple[str, str, float]] = []
        self.beyond_population = 0
        if plan.population:
            codes = [part[key].to_numpy()[self.groups.example] for key in plan.quasi]
            found = plan.population(codes)
            self.beyond_population = int(self.sizes[found < self.sizes].sum())
            self.exposure[POPULATION] = np.maximum(found, self.sizes)
        for key in plan.sensitive:
            self._measure(plan, key, part[key].to_numpy(), shares[key])

    def _people_in(self, groups: Groups, rows: slice | NDArray[np.bool_] = np.s_[:]) -> Integers:
        of, weights = groups.of[rows], None if self._weights is None else self._weights[rows]
        if self.person is not None:
            of, weights = of[group([of, self.person[rows]]).example], None
        return Groups(of, groups.count).sizes(weights)

    def _measure(self, plan: Plan, key: str, values: Integers, shares: Floats) -> None:
        column, limits = plan.sensitive[key], plan.thresholds
        pairs = group([self.groups.of, values])
        rows = pairs.example
        counts = ValueCounts(self.groups.of[rows], values[rows], self._people_in(pairs))
        is_filled = values != column.blank
        people = self.sizes if is_filled.all() else self._people_in(self.groups, is_filled)
        found = diversity(counts, people, shares, column, limits.recursive_l)
        figures = {
            "l": found.distinct,
            "l_entropy": found.entropy_l,
            "c": found.ratio,
            "t": found.t,
        }
        for name, each in figures.items() if len(rows) else ():
            self.worst.append(
                (name, key, float(each.min() if name in LOWER_IS_WORSE else each.max()))
            )
        flags = found.homogeneous, found.fails_l(limits), found.fails_t(limits)
        self.exposure |= {f"{name}:{key}": flag for name, flag in zip(FLAGS, flags, strict=True)}


def _tally_classes(plan: Plan, shares: dict[str, Floats], part: pd.DataFrame) -> Tally:
    if part.empty:
        return Tally()
    classes = _Classes(plan, shares, part)
    exposure = pd.DataFrame(classes.exposure | {WEIGHT: classes.sizes}, copy=False)
    tally = Tally() if plan.has_person else _tally_people(plan, exposure)
    tally.class_sizes = _histogram(classes.sizes)
    tally.worst, tally.beyond_population = classes.worst, classes.beyond_population
    running = np.cumsum(classes.sizes)
    people = np.random.default_rng(0).integers(running[-1], size=PROBES)
    drawn = np.searchsorted(running, people, "right")
    probes = part[plan.quasi].iloc[classes.groups.example[drawn]]
    tally.probes = [probes.assign(**{WEIGHT: running[-1] / PROBES})]
    if plan.with_rows:
        by_row = {name: each[classes.groups.of] for name, each in classes.exposure.items()}
        tally.rows = pd.DataFrame(by_row, copy=False)
    return tally


def _memberships(plan: Plan, shares: dict[str, Floats], part: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each person and class that they are in."""
    classes = _Classes(plan, shares, part)
    rows = group([classes.groups.of, person_codes(part)]).example
    of = classes.groups.of[rows]
    marks = pd.util.hash_pandas_object(part[plan.quasi].iloc[rows], index=False).to_numpy()
    known = {PERSON: part[PERSON].to_numpy()[rows], TRAIL: pd.util.hash_array(marks)}
    return pd.DataFrame({name: values[of] for name, values in classes.exposure.items()} | known)


def _worst_of_each_person(part: pd.DataFrame) -> pd.DataFrame:
    """A trail is a hash of the set of classes that a person is in."""
    ways = {
        name: "min" if name in (SIZE, POPULATION) else "max"
        for name in part.columns.difference([PERSON, WEIGHT])
    }
    people = part.groupby(PERSON, sort=False)
    worst = people.agg(ways | {TRAIL: "sum"})
    worst[CLASSES], worst[WEIGHT] = people.size(), 1
    return worst.reset_index(drop=True)


def _tally_people(plan: Plan, part: pd.DataFrame) -> Tally:
    weights = part[WEIGHT].to_numpy()
    tally = Tally(sizes=_histogram(part[SIZE].to_numpy(), weights))
    if plan.population:
        tally.population_sizes = _histogram(part[POPULATION].to_numpy(), weights)
    for name in FLAGS if plan.sensitive else ():
        flags = {key: part[f"{name}:{key}"].to_numpy(bool) for key in plan.sensitive}
        flags[""] = reduce(np.logical_or, flags.values())
        tally.flagged.update({(name, key): int(weights @ flag) for key, flag in flags.items()})
    if plan.has_person:
        several = part[CLASSES].to_numpy() > 1
        alike = part.groupby(TRAIL, sort=False)[WEIGHT].transform("sum").to_numpy()
        tally.rare_trails = int(weights @ (several & (alike < plan.thresholds.k)))
    return tally


def _people_with_values(sizes: dict[str, int], part: pd.DataFrame) -> dict[str, Integers]:
    person, values = person_codes(part), {key: part[key].to_numpy() for key in sizes}
    return {
        key: np.bincount(values[key][group([person, values[key]]).example], minlength=size)
        for key, size in sizes.items()
    }


def _histogram(sizes: Integers, weights: Integers | None = None) -> Counter[int]:
    groups = group([sizes])
    present, totals = sizes[groups.example].tolist(), groups.sizes(weights).tolist()
    return Counter(dict(zip(present, totals, strict=True)))
