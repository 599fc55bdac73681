"""Measures a table's risk, given the roles of its columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from leakaudit.errors import InputError, listing
from leakaudit.tables.coding import Domain
from leakaudit.tables.hierarchies import hierarchy
from leakaudit.tables.matching import Matcher
from leakaudit.tables.options import by_column, choice, name_list, refuse_overlap
from leakaudit.tables.risk.counting import Plan, Tally, count
from leakaudit.tables.risk.diversity import Sensitive
from leakaudit.tables.risk.drivers import Drivers, drivers
from leakaudit.tables.screening import Screening, listed_in_sets, repeated_person_keys, screen
from leakaudit.tables.sources.base import Source
from leakaudit.tables.sources.memory import load
from leakaudit.tables.thresholds import Thresholds

DISTANCES = ("equal", "ordered", "hierarchical")
MOST_QUASI = 200


@dataclass(frozen=True)
class Request:
    """The options of `audit_table` that decide what is counted."""

    quasi: list[str]
    sensitive: list[str]
    thresholds: Thresholds
    person: str | None
    keep: list[str]
    withheld: list[str]
    distance: str | Mapping[str, str] | None
    hierarchies: Mapping[str, Any] | None
    attacker: str = "prosecutor"
    population: Any = None
    population_count: str | None = None

    def __post_init__(self) -> None:
        measured = {"quasi": self.quasi, "sensitive": self.sensitive}
        refuse_overlap(**measured, keep=self.keep, withheld=self.withheld)
        refuse_overlap(**measured, person=name_list(self.person))
        if self.population is None and (self.attacker == "journalist" or self.population_count):
            raise InputError(
                "The journalist attacker, like population_count, needs the population. Give its"
                " table as population."
            )

    @property
    def named(self) -> list[str]:
        person = name_list(self.person)
        return name_list(self.quasi + self.sensitive + person + self.keep + self.withheld)

    @property
    def trees(self) -> dict[str, Any]:
        """The hierarchies that were given, by the names that their columns have here."""
        return by_column("hierarchies", self.hierarchies, self.quasi + self.sensitive)

    def sensitive_column(self, domain: Domain) -> Sensitive:
        """By default t's distance follows the column's hierarchy, or else its order."""
        if not len(domain.values):
            raise InputError(f"The sensitive column {domain.name!r} is blank. Name another.")
        given = (
            self.distance
            if isinstance(self.distance, str)
            else by_column("distance", self.distance, self.sensitive).get(domain.name)
        )
        tree = self.trees.get(domain.name)
        has_order = domain.kind != "text" or domain.has_given_order
        usual = "hierarchical" if tree is not None else "ordered" if has_order else "equal"
        name = usual if given is None else choice("distance", given, DISTANCES)
        if name == "ordered" and not has_order and domain.size > 1:
            raise InputError(
                f"The values of {domain.name!r} have no order. Give numbers, dates or an ordered"
                " pandas category, or choose another distance."
            )
        if name == "hierarchical" and tree is None:
            raise InputError(f"The hierarchical distance needs a hierarchy for {domain.name!r}.")
        levels = hierarchy(domain, tree)[1:] if name == "hierarchical" else []
        # The top level has one group, in which nothing can differ.
        below_top = levels[:-1] if levels and levels[-1].size == 1 else levels
        return Sensitive(name, [level.of for level in below_top], len(domain.values))


@dataclass(frozen=True)
class Assessment:
    """A table's measured risk. `domains` is keyed as the plan's columns are.

    `drivers` is None if no class is too small, or if there is one quasi-identifier.
    """

    request: Request
    source: Source
    domains: dict[str, Domain]
    rows: int
    plan: Plan
    tally: Tally
    drivers: Drivers | None
    screening: Screening
    is_guessed: bool

    @property
    def sizes(self) -> dict[int, int]:
        """The number of people at each class size, as the stated attacker sees the classes."""
        is_journalist = self.request.attacker == "journalist"
        return self.tally.population_sizes if is_journalist else self.tally.sizes

    @property
    def at_risk(self) -> int:
        return sum(people for size, people in self.sizes.items() if size < self.plan.thresholds.k)


def assess(source: Source, request: Request, *, is_release: bool = False) -> Assessment:
    """Count a table's classes. A release's labels are compared exactly as they are written."""
    sample, person = source.sample, request.person
    others = sample.drop(columns=[*request.quasi, *request.withheld])
    people = sample[person].nunique() if person else len(sample)
    found = screen(others, [*request.sensitive, *request.keep, *name_list(person)], people)
    found.repeated_keys = [] if person else repeated_person_keys(sample)
    if is_guessed := not request.quasi:
        request = replace(request, quasi=found.quasi or found.plain)
        found = replace(found, quasi=[], plain=found.plain if found.quasi else [])
    if not 0 < len(request.quasi) <= MOST_QUASI:
        raise InputError(
            f"Name from 1 to {MOST_QUASI} quasi-identifiers: the columns that someone else could"
            f" know. The table has {listing(sample.columns, 30)}."
        )
    trees, folded = request.trees, source.reading(folded=True)
    reading = None if is_release else source.reading()
    quasi = {f"q{at}": (name, reading) for at, name in enumerate(request.quasi)}
    sensitive = {f"s{at}": (name, folded) for at, name in enumerate(request.sensitive)}
    table = source.encode({**quasi, **sensitive}, person)
    known = [table.domains[key] for key in quasi]
    found.direct |= listed_in_sets(known)
    plan = Plan(
        list(quasi),
        {key: request.sensitive_column(table.domains[key]) for key in sensitive},
        request.thresholds,
        has_person=bool(person),
        population=None if request.population is None else _population(request, known, trees).sizes,
        with_rows=not is_release and source.engine == "memory",
    )
    tally, rows = count(table, plan), int(table.counts["q0"].sum())
    is_risky = min(tally.sizes) < plan.thresholds.k and len(quasi) > 1
    driving = drivers(table, plan, tally) if is_risky else None
    return Assessment(request, source, table.domains, rows, plan, tally, driving, found, is_guessed)


def _population(request: Request, domains: list[Domain], trees: dict[str, Any]) -> Matcher:
    counted, weights = request.population_count, None
    population = load(request.population, [*request.quasi, *name_list(counted)])
    if counted:
        counts = population.coded(counted)
        values = counts.domain.values.to_numpy()
        is_filled = counts.domain.kind == "number" and not counts.domain.has_missing
        if not is_filled or (values < 0).any() or (values % 1).any():
            raise InputError(f"The population's {counted!r} must be a whole number in every row.")
        weights = values.astype(int)[counts.codes]
    return Matcher(domains, [population.coded(name) for name in request.quasi], trees, weights)
