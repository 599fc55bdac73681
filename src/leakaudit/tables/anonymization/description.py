"""What a release's report adds to the audit of it: what was done, and what that cost."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from leakaudit.core.description import Description, Metric
from leakaudit.findings import Finding, Status
from leakaudit.report.contents import Untested
from leakaudit.report.numbers import percent
from leakaudit.report.sections import Axis, Chart, Section, Series, Table
from leakaudit.tables.anonymization.full_domain import FullDomain
from leakaudit.tables.anonymization.mondrian import Mondrian
from leakaudit.tables.anonymization.problem import SUPPRESSED, Solution, Utility
from leakaudit.tables.describing import Row, counted, in_words, metric

KNOWN_METHOD = Untested(
    "Knowledge of the method",
    "An attacker who knows everyone's quasi-identifiers and how the release was made can"
    " sometimes learn from what was and wasn't generalized.",
)


def describe_release(
    described: Description,
    method: FullDomain | Mondrian,
    solution: Solution,
    other_ks: Mapping[int, Utility | None],
    dropped: list[str],
) -> Description:
    """Add to `described`, the release's audit. A k that can't be met has no utility."""
    problem, how = method.problem, "Mondrian"
    n, k, utility = problem.n, problem.thresholds.k, Utility.of(problem, solution)
    described.metrics |= _metrics(utility, n)
    described.provenance |= {"input_rows": n, "dropped": ", ".join(dropped) or "none"}
    described.provenance["method"] = "mondrian" if isinstance(method, Mondrian) else "full-domain"
    if isinstance(method, FullDomain):
        described += _search(method, solution)
        best = "the best" if solution.is_optimal else "the best found"
        choices = f"{method.size:,} choices for {method.how.objective}"
        how = f"Full-domain generalization, with {best} of {choices},"
    cost = f"leaves out {utility.suppressed:,} of {n:,} rows and loses {percent(utility.penalty)}"
    left_out = f"Dropped: {in_words(dropped)}." if dropped else "No column was dropped."
    finding = Finding(
        "anonymize.release",
        Status.NONE_DETECTED,
        "The release",
        f"{how} gave {problem.thresholds}. It {cost} of the quasi-identifiers' detail. {left_out}"
        " The rows are sorted by their released values.",
        "Share only this version: two releases of the same people can be combined.",
        role="note",
        summary=f"The release {cost} of the detail in the columns that it coarsens.",
    )
    described += Description(findings=[finding], untested=[KNOWN_METHOD])
    if utility.suppressed:
        rows = pd.DataFrame(
            {"row": np.flatnonzero(solution.class_of[problem.rows.of] == SUPPRESSED)}
        )
        described.private["suppressed.csv"] = "The input's rows that were left out", rows
    if other_ks:
        described.sections.insert(0, _trade_off({**other_ks, k: utility}, k, n))
    else:
        why = "Other values of k are tried by default only where that is quick. Give `trade_off`."
        described.untested.append(Untested("The trade-off across k", why))
    described.sections.insert(0, _by_column(method, solution, utility))
    return described


def _search(method: FullDomain, solution: Solution) -> Description:
    problem, objective = method.problem, method.how.objective
    names = (column.domain.name for column in problem.columns)
    levels = dict(zip(names, solution.levels or (), strict=True))
    search = {"objective": objective, "optimal": solution.is_optimal, "tests": solution.tested}
    described = Description(provenance={"levels": levels, "search": search})
    if not method.how.charge_suppression and objective != "discernibility":
        cost = solution.cost / (problem.n * len(levels) if objective == "loss" else 1)
        title = f"The {objective} without suppression"
        described.metrics[f"{objective}_of_levels"] = metric(title, cost, problem.n, "number", None)
    if not solution.is_optimal:
        described.findings = [
            Finding(
                "anonymize.bounded_search",
                Status.NONE_DETECTED,
                "Bounded search",
                f"The {method.size:,} combinations of levels were too many to search in full. The"
                " release meets its thresholds, but another may lose less.",
                "Raise `effort`, use fewer columns or levels, or use Mondrian.",
                role="note",
            )
        ]
    return described


def _metrics(cost: Utility, n: int) -> dict[str, Metric]:
    return {
        "suppressed": metric("Rows suppressed", cost.suppressed, n, worse=None),
        "certainty_penalty": metric(
            "Detail lost (certainty penalty)", cost.penalty, n, "rate", None
        ),
        "discernibility": metric("Discernibility", cost.discernibility, n, worse=None),
        "loss": metric("Share of values covered (loss)", cost.loss, n, "rate", None),
        "entropy": metric("Non-uniform entropy, in bits", cost.entropy, n, "number", None),
    }


def _by_column(method: FullDomain | Mondrian, solution: Solution, utility: Utility) -> Section:
    domains, n = (column.domain for column in method.problem.columns), method.problem.n
    rows: list[Row] = [
        [domain.name, "postcode" if domain.is_postcode else domain.kind, counted(lost, n, "rate")]
        for domain, lost in zip(domains, utility.penalties, strict=True)
    ]
    columns = ["Column", "Read as", "Detail lost"]
    if isinstance(method, FullDomain) and solution.levels is not None:
        columns.append("Level")
        for row, level, levels in zip(rows, solution.levels, method.hierarchies, strict=True):
            row.append(f"{level} of {len(levels) - 1}")
    return Section(
        "What each column lost",
        "The share of the column's range, or of its categories, that an average cell now covers:"
        " 0% is unchanged, and 100% says nothing.",
        Table(columns, rows),
    )


def _trade_off(by_k: Mapping[int, Utility | None], chosen: int, n: int) -> Section:
    ks, lost = sorted(by_k), {}
    rows: list[Row] = []
    for k in ks:
        cells: Row = ["not possible"] * 3
        if cost := by_k[k]:
            lost[float(k)] = cost.penalty
            penalty = counted(cost.penalty, n, "rate")
            cells = [counted(cost.suppressed, n), penalty, counted(cost.discernibility, n)]
        rows.append([f"k = {k:,}", *cells])
    columns = ["Threshold", "Rows suppressed", "Detail lost", "Discernibility"]
    curve = Series("Detail lost", list(lost), list(lost.values()), main=True)
    point = Series("This release", [float(chosen)], [lost[chosen]], "points")
    axes = Axis("k", "count", log=True), Axis("Detail lost (certainty penalty)", low=0)
    return Section(
        "The trade-off across k",
        "The same method and settings at other values of k. No record can be picked out with a"
        " chance above 1 in k.",
        Table(columns, rows, ks.index(chosen)),
        Chart(*axes, [curve, point]),
    )
