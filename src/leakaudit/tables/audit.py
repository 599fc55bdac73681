"""`audit_table`"""

from collections.abc import Mapping, Sequence
from typing import Any

from leakaudit.core.conclusion import conclude
from leakaudit.core.description import Question
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.report.document import Report
from leakaudit.tables.options import Names, choice, name_list, number
from leakaudit.tables.risk.assessment import Request, assess
from leakaudit.tables.risk.description import describe, describe_population
from leakaudit.tables.sources import open_source
from leakaudit.tables.thresholds import Thresholds

QUESTION = Question(
    "table",
    "Can the people in this table be singled out?",
    "anyone in this table can be singled out",
    "Everyone is among enough other people who look like them.",
)


def audit_table(
    table: Any,
    *,
    quasi: Names = None,
    sensitive: Names = None,
    person: str | None = None,
    keep: Names = None,
    withheld: Names = None,
    k: int | None = None,
    l: float | None = None,  # noqa: E741
    t: float | None = None,
    diversity: str = "distinct",
    c: float | None = None,
    distance: str | Mapping[str, str] | None = None,
    hierarchies: Mapping[str, Any] | None = None,
    attacker: str = "prosecutor",
    population: Any = None,
    population_count: str | None = None,
    population_size: float | None = None,
    sampling_fraction: float | None = None,
    fail_on_leak: bool = False,
    names: Sequence[str] | None = None,
    out_of_core: bool | None = None,
    **unknown: Any,
) -> Report:
    """Measure how well the people in a table can be singled out, and what that reveals.

    Args:
        table: A pandas, Polars, Arrow or Dask frame, or a CSV, Excel or Parquet file.
        quasi: The columns that someone else could know. By default they are guessed.
        sensitive: The columns that an attacker wants to learn.
        person: The column that says whose row it is, if people have several.
        keep: Columns that are released and that you judge harmless.
        withheld: Columns that won't be released.
        k: The smallest class allowed. By default 5.
        l: The fewest sensitive values allowed in a class. By default 2.
        t: The furthest that a class's sensitive values may be from the table's.
        diversity: How l is measured: "distinct", "entropy" or "recursive".
        c: The constant of recursive diversity.
        distance: For t, "equal", "ordered" or "hierarchical", for all columns or by column.
        hierarchies: By column, a file or frame in ARX's format.
        attacker: "prosecutor" applies k to the table's classes, "journalist" to the population's.
        population: A table of everyone that the rows were drawn from.
        population_count: Its column of counts, if it has a row for each class.
        population_size: For a random sample, to estimate the population's uniqueness.
        sampling_fraction: The same, as the share of the population that is in the table.
        fail_on_leak: A policy that the verdict is "none detected". Giving k, l or t implies it.
        names: Every column's name, for a file without a header.
        out_of_core: Whether to count a file on disk. By default, when it is large.

    Raises:
        InputError: For bad input.
    """
    refuse_unknown(audit_table, unknown)
    thresholds = Thresholds.checked(k, l, diversity, c, t, name_list(sensitive))
    request = Request(
        name_list(quasi),
        name_list(sensitive),
        thresholds.for_audit(default_l=l is None and bool(name_list(sensitive))),
        None if person is None else str(person),
        name_list(keep),
        name_list(withheld),
        distance,
        hierarchies,
        choice("attacker", attacker, ("prosecutor", "journalist")),
        population,
        population_count,
    )
    if sampling_fraction is not None and population_size is not None:
        raise InputError("Give population_size or sampling_fraction, not both.")
    if sampling_fraction is not None:
        sampling_fraction = number("sampling_fraction", sampling_fraction, 1e-9, 1)

    with open_source(table, request.named, names, out_of_core) as source:
        found = assess(source, request)
    known = [found.domains[key] for key in found.plan.quasi]
    described, failures = describe(found, known, [*found.domains.values()]), Failures("table")
    if sampling_fraction or population_size is not None:
        from leakaudit.tables.risk.population import population_uniques

        sampled = sum(size * classes for size, classes in found.tally.class_sizes.items())
        size = sampled / sampling_fraction if sampling_fraction else population_size
        size = number("population_size", size, sampled)
        with failures.of("Estimating the population's uniqueness"):
            estimates = population_uniques(found.tally.class_sizes, size)
            described += describe_population(estimates, size)
    if not fail_on_leak and (k, l, t) == (None, None, None):
        described.rules = []
    return conclude(QUESTION, described, failures=failures)
