"""`anonymize`"""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from leakaudit.core.conclusion import conclude
from leakaudit.core.description import Question
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.tables.anonymization.description import describe_release
from leakaudit.tables.anonymization.full_domain import FullDomain, Search
from leakaudit.tables.anonymization.mondrian import Mondrian
from leakaudit.tables.anonymization.problem import Problem, Utility
from leakaudit.tables.anonymization.refusal import refusal
from leakaudit.tables.anonymization.release import Release, Verifier, released
from leakaudit.tables.coding import Coded, as_text
from leakaudit.tables.describing import file_digests
from leakaudit.tables.hierarchies import CATEGORIES, hierarchy, is_keyword
from leakaudit.tables.options import Names, choice, name_list, number, whole_number
from leakaudit.tables.risk.assessment import MOST_QUASI, Request
from leakaudit.tables.risk.description import describe
from leakaudit.tables.screening import person_keys, repeated_person_keys
from leakaudit.tables.sources.memory import Loaded, load
from leakaudit.tables.thresholds import DEFAULT_K, Thresholds

__all__ = ["Release", "anonymize"]

OBJECTIVES = ("discernibility", "entropy", "loss")
USUAL_KS = (5, 10, 20, 50, 100)
QUESTION = Question(
    "release",
    "Can the people in this release be singled out?",
    "anyone in this release can be singled out",
    "Everyone is among enough other people who look like them.",
)


def anonymize(
    table: Any,
    *,
    quasi: Names,
    k: int = DEFAULT_K,
    method: str | None = None,
    hierarchies: Mapping[str, Any] | None = None,
    max_suppression: float = 0,
    objective: str | None = None,
    sensitive: Names = None,
    keep: Names = None,
    person: str | None = None,
    l: float | None = None,  # noqa: E741
    t: float | None = None,
    diversity: str = "distinct",
    c: float | None = None,
    distance: str | Mapping[str, str] | None = None,
    charge_suppression: bool = True,
    effort: float = 1,
    trade_off: Sequence[int] | None = None,
    fail_on_leak: bool = False,
    names: Sequence[str] | None = None,
    **unknown: Any,
) -> Release:
    """Generalize a table until every class has k people, and audit the result.

    Args:
        table: A pandas, Polars or Arrow frame, or a CSV, Excel or Parquet file.
        quasi: The columns to generalize.
        k: The smallest class.
        method: "mondrian" or "full-domain". By default Mondrian, unless `max_suppression`,
            `objective` or a hierarchy is given.
        hierarchies: By column: a file or frame in ARX's format, widths of bands such as
            `[5, 10, 20]`, "prefix" or "categories". By default they are built.
        max_suppression: The share of rows that full-domain may leave out.
        objective: What full-domain minimizes: "discernibility" (the default), "entropy" or "loss".
        sensitive: Columns that are released unchanged, and that l and t are about.
        keep: Other columns that are released unchanged. The rest are dropped.
        person: The column that says whose row it is, so that k counts people.
        l: The fewest sensitive values in a class. Not enforced unless given.
        t: The furthest that a class's sensitive values may be from the release's.
        diversity: How l is measured: "distinct", "entropy" or "recursive".
        c: The constant of recursive diversity.
        distance: For t, "equal", "ordered" or "hierarchical", for all columns or by column.
        charge_suppression: False makes suppressed rows free for entropy and loss.
        effort: Multiplies the work after which full-domain's search stops being exact.
        trade_off: Other values of k to report on. By default a few, where that is quick.
        fail_on_leak: A policy that the release's verdict is "none detected".
        names: Every column's name, for a file without a header.

    Raises:
        InputError: For bad input, or for an impossible request, with the nearest possible one.
    """
    refuse_unknown(anonymize, unknown)
    sensitive, kept = name_list(sensitive), name_list(keep)
    thresholds = Thresholds.checked(k, l, diversity, c, t, sensitive)
    person = None if person is None else str(person)
    withheld = [person] if person and person not in kept else []
    to_audit = thresholds.for_audit(default_l=l is None and bool(sensitive))
    quasi = name_list(quasi)
    request = Request(quasi, sensitive, to_audit, person, kept, withheld, distance, hierarchies)
    if not 0 < len(quasi) <= MOST_QUASI:
        raise InputError(f"Name from 1 to {MOST_QUASI} quasi-identifiers to generalize.")
    given = list(map(request.trees.get, quasi))
    search = Search(
        choice("objective", objective or OBJECTIVES[0], OBJECTIVES),
        number("max_suppression", max_suppression, 0, 1),
        bool(charge_suppression),
        number("effort", effort, 1e-6, 1e6),
    )
    if method is None:
        is_full_domain = bool(max_suppression or objective or any(map(_is_tree, given)))
    else:
        is_full_domain = choice("method", method, ("mondrian", "full-domain")) == "full-domain"
    others = [whole_number("trade_off", other, 1, 2**31 - 1) for other in trade_off or ()]

    source = load(table, request.named, names)
    columns = [_quasi(source, name, tree) for name, tree in zip(quasi, given, strict=True)]
    measured = [source.coded(name, folded=True) for name in sensitive]
    paired = [(column, request.sensitive_column(column.domain)) for column in measured]
    is_enforced = thresholds.asks_diversity or t is not None
    people = source.people(person) if person else None
    problem = Problem(columns, paired if is_enforced else [], people, thresholds)
    solver = _solver(problem, given, search if is_full_domain else None)
    ks = {*(USUAL_KS if trade_off is None and solver.is_quick else others)} - {thresholds.k}

    distances = {column.domain.name: how.distance for column, how in paired}
    failures = Failures("anonymize")
    with _utilities(solver, ks) as utilities:
        if (solution := solver.solve(thresholds.k)) is None:
            raise refusal(problem, solver.coarsest(), solver.limit)
        release, rows = released(source, problem, solution, sensitive + kept)
        owners = people.codes[rows] if people else None
        verifier = Verifier(replace(request, distance=distances), thresholds, owners)
        found = verifier.assess(release)
        by_k: dict[int, Utility | None] = {}
        with failures.of("Trying other values of k"):
            by_k.update(utilities)
    # A dropped column can still show that rows were counted in place of people.
    if not person and (keys := person_keys(source.columns)):
        found.screening.repeated_keys = repeated_person_keys(load(table, keys, names).frame)

    dropped = [name for name in source.columns if name not in release]
    audited = describe(found, [c.domain for c in columns], [c.domain for c in measured])
    described = describe_release(audited, solver, solution, by_k, dropped)
    described.digests = file_digests(table=source.path)
    described.rules = described.rules if fail_on_leak else []
    report = conclude(QUESTION, described, failures=failures)
    read = [table, *(hierarchies or {}).values()]
    inputs = [Path(file).resolve() for file in read if isinstance(file, str | os.PathLike)]
    levels = solution.levels and dict(zip(quasi, solution.levels, strict=True))
    return Release(release, report, dropped, levels or None, verifier, inputs)


def _is_tree(given: Any) -> bool:
    return given is not None and not is_keyword(given, CATEGORIES)


def _solver(problem: Problem, given: list[Any], search: Search | None) -> FullDomain | Mondrian:
    pairs = list(zip((column.domain for column in problem.columns), given, strict=True))
    if search:
        return FullDomain(problem, [hierarchy(*pair) for pair in pairs], search)
    return Mondrian(problem, [hierarchy(*pair) if _is_tree(pair[1]) else None for pair in pairs])


@contextmanager
def _utilities(
    solver: FullDomain | Mondrian, ks: set[int]
) -> Iterator[Iterator[tuple[int, Utility | None]]]:
    """Solve other values of k on the other cores while the release is made."""

    def utility_at(k: int) -> tuple[int, Utility | None]:
        found = solver.solve(k)
        return k, Utility.of(solver.problem, found) if found else None

    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        yield pool.map(utility_at, sorted(ks))
    finally:
        pool.shutdown(cancel_futures=True)


def _quasi(source: Loaded, name: str, tree: Any) -> Coded:
    column = source.coded(name)
    if is_keyword(tree, CATEGORIES):
        return as_text(column)
    if tree is None:
        column.refuse_unclear(
            f"To treat them as categories, give the hierarchy {name}={CATEGORIES}."
        )
    if column.domain.kind == "number" and not np.isfinite(column.domain.values).all():
        raise InputError(f"The column {name!r} holds an infinite number. Leave such cells empty.")
    return column
