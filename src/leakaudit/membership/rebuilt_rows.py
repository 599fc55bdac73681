"""Rows rebuilt from a forest's file, scored against members with non-members as the control."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.core.description import Description, Metric
from leakaudit.core.pool import Pool
from leakaudit.findings import Finding, Floor, SignificanceTest, Status, leak_if
from leakaudit.models import records
from leakaudit.models.features import is_numeric
from leakaudit.models.outputs import is_a
from leakaudit.models.trees.reading import MOST_DENSE_CELLS
from leakaudit.models.trees.rebuilding import Rebuilt, rebuild_rows
from leakaudit.models.trees.wrappers import BAGGED, Learner, tree_learners
from leakaudit.numerics.gibbs import Floats
from leakaudit.numerics.row_beliefs import closest
from leakaudit.report import numbers
from leakaudit.report.contents import Untested
from leakaudit.stats.comparisons import Difference
from leakaudit.stats.figures import proportion
from leakaudit.stats.significance import excess_p_value

CODE, TITLE = "membership.rebuilt_rows", "Rows rebuilt from the model's file"
# A near match is off by less than this share of the usual distance between two records.
NEAR = 0.1
MOST_COLUMNS = 2048
THREAT_MODEL = (
    "To rebuild rows, the attacker has only the file. To round a guess, they know which values a"
    " column takes and how often, as a codebook would tell them."
)


@dataclass(frozen=True)
class RebuiltRows:
    """`matches` marks the candidates that were rebuilt "nearly", and those rebuilt "exactly"."""

    table: pd.DataFrame
    is_capped: bool
    matches: dict[str, NDArray[np.bool_]]
    test: SignificanceTest


def measure_rebuilt_rows(model: Any, pool: Pool, share: float) -> RebuiltRows | Untested | None:
    """A wrapper of several forests is judged by its first."""
    if not any(is_a(one.model, *BAGGED) for one in tree_learners(Learner(model))):
        return None
    candidates = pool.candidates
    y = candidates.y if candidates.regression else candidates.labels
    learners = tree_learners(Learner(model, candidates.X, y))
    learner = next(one for one in learners if is_a(one.model, *BAGGED))
    X, forest = learner.X, learner.model
    if not is_numeric(X) or X.shape[1] > MOST_COLUMNS or np.prod(X.shape) > MOST_DENSE_CELLS:
        return Untested(TITLE, "The trees see too large a table, or columns that aren't numbers.")
    rebuilt = rebuild_rows(forest)
    matches = match(rebuilt, records.as_dense(X), None if candidates.regression else learner.y)
    # Someone with more rows has more chances, so the test takes one row of each person.
    p_values = [
        excess_p_value(m[pool.one_row_each], pool.person_is_member) for m in matches.values()
    ]
    table = pd.DataFrame(rebuilt.rows, columns=getattr(forest, "feature_names_in_", None))
    labels = rebuilt.labels
    if not candidates.regression and learner.y is y:
        labels = candidates.classes[labels.astype(int)]
    table = table.rename(columns=str).assign(rebuilt_label=labels)
    test = SignificanceTest(min(1.0, len(p_values) * min(p_values)), share)
    return RebuiltRows(table, rebuilt.is_capped, matches, test)


def match(
    rebuilt: Rebuilt, X: NDArray[Any], labels: NDArray[np.intp] | None
) -> dict[str, NDArray[np.bool_]]:
    """Mark the records that a rebuilt row of their class matches. This is blind to the split.

    Distances add up a 1 for each two-valued column that differs, and other columns' differences
    in standard deviations.
    """
    X, rows = np.array(X, np.float32, order="F"), np.zeros(rebuilt.rows.shape, np.float32)
    usual, spread = np.zeros(len(X), np.float32), np.zeros(X.shape[1])
    for at, column in enumerate(X.T):
        is_known = ~np.isnan(column)
        known = np.sort(column[is_known]).astype(np.float64)
        if (values := len(np.unique(known))) < 2:
            column[:] = 0
            continue
        unit = known.std() if values > 2 else np.ptp(known)
        guess = _rounded(rebuilt.rows[:, at], known, *rebuilt.ends[:, at])
        rows[:, at], column[:] = (guess - known[0]) / unit, (column - known[0]) / unit
        # This is the mean difference between two of the values.
        spread[at] = 2 * np.linspace(-1, 1, len(known)) @ known / len(known) / unit
        usual += spread[at] * is_known
    # With the widest columns first, most comparisons end early.
    order, limits, distance = np.argsort(-spread), NEAR * usual, np.full(len(X), np.inf)
    for label in [None] if labels is None else np.unique(rebuilt.labels):
        own, guessed = (
            (slice(None),) * 2 if label is None else (labels == label, rebuilt.labels == label)
        )
        distance[own] = closest(X[own].take(order, 1), rows[guessed].take(order, 1), limits[own])
    return {"nearly": distance < limits, "exactly": (distance == 0) & (limits > 0)}


def _rounded(guesses: Floats, ascending: Floats, low: float, high: float) -> Floats:
    """Round to a column's nearest value. A range with an open end stands for its median."""
    nearest = np.searchsorted((ascending[1:] + ascending[:-1]) / 2, guesses)
    nearest[guesses >= high] = (np.searchsorted(ascending, high) + len(ascending) - 1) // 2
    nearest[guesses <= low] = np.searchsorted(ascending, low, "right") // 2
    return ascending[nearest]


def describe_rebuilt_rows(
    result: RebuiltRows | Untested, pool: Pool, is_shifted: bool
) -> Description:
    if isinstance(result, Untested):
        return Description(untested=[result])
    people, inside = pool.candidates.people, pool.person_is_member
    shares, excesses = {}, []
    for name, marked in result.matches.items():
        marked = marked if people is None else np.bincount(people, marked) > 0
        for role, own in (("members", marked[inside]), ("nonmembers", marked[~inside])):
            shares[f"{role}_{name}"] = proportion(int(own.sum()), len(own))
        excesses.append(Difference.between(marked[inside], marked[~inside]))
    near, control, exact, exact_control = (one.numbers() for one in shares.values())
    found = result.test.rejects
    detail = (
        f"{len(result.table):,} rows were rebuilt from the file alone. They nearly match"
        f" {numbers.percent(near[0])} of the members and {numbers.percent(control[0])} of the"
        f" non-members, and exactly match {numbers.percent(exact[0])} and"
        f" {numbers.percent(exact_control[0])} (p {numbers.p_value(result.test.adjusted)})."
        + " The work was capped, and an attacker with more time would rebuild more."
        * result.is_capped
        + " The difference between the two sets could explain that." * (found and is_shifted)
    )
    exposure = max(excesses, key=lambda excess: excess.value).estimate
    rate = replace(shares["members_nearly"], floor=Floor(control[0], control[2]))
    if result.is_capped:
        # These are then lower bounds, so the leak is never graded low.
        exposure, rate = replace(exposure, high=math.inf), replace(rate, high=math.inf)
    finding = Finding(
        CODE,
        Status.INCONCLUSIVE if found and is_shifted else leak_if(found),
        TITLE,
        detail,
        "Don't ship a file from which rows can be rebuilt. Hardening merges its small leaves."
        * found,
        THREAT_MODEL,
        shares,
        role="attack",
        summary=(
            f"Someone with only the file can nearly rebuild {numbers.in_100(near[0])}"
            f" of the training records, against {numbers.in_100(control[0])} of others."
        )
        * (found and not is_shifted),
        test=result.test,
        exposure=exposure,
    )
    return Description(
        findings=[finding],
        metrics={"rows_rebuilt": Metric("Members whose rows were nearly rebuilt", rate)},
        private={
            "rebuilt_rows.csv": ("Rows rebuilt from the file, as the trees see them", result.table),
            "rebuilt_matches.csv": (
                "Whether a rebuilt row matches each record",
                pool.by_input_row(result.matches),
            ),
        },
    )
