"""Why a request can't be met, and the nearest one that can."""

import math
from itertools import accumulate

import numpy as np
import pandas as pd

from leakaudit.errors import InputError
from leakaudit.tables.anonymization.problem import Problem
from leakaudit.tables.coding import Integers
from leakaudit.tables.risk.counting import SIZE, Plan, count
from leakaudit.tables.sources.base import PERSON, WEIGHT, Encoded
from leakaudit.tables.sources.memory import OnePart


def refusal(problem: Problem, coarsest: list[Integers], limit: int) -> InputError:
    """Judge the request by the coarsest classes that the method can make."""
    asked = problem.thresholds
    quasi = {f"q{at}": codes for at, codes in enumerate(coarsest)}
    sensitive = {f"s{at}": column for at, column in enumerate(problem.sensitive)}
    values = dict(zip(sensitive, problem.other_codes, strict=False))
    person = {} if problem.person is None else {PERSON: problem.person}
    part = pd.DataFrame(quasi | values | person | {WEIGHT: problem.weights})
    counts = {key: np.bincount(codes, problem.weights).astype(int) for key, codes in values.items()}
    plan = Plan(list(quasi), sensitive, asked, bool(person), with_rows=True)
    tally = count(Encoded({}, counts, OnePart(part)), plan)
    assert tally.rows is not None

    rows_by_size = pd.Series(problem.weights).groupby(tally.rows[SIZE]).sum()
    lost = accumulate(rows_by_size, initial=0)
    k = max(size for size, before in zip(rows_by_size.index, lost, strict=False) if before <= limit)
    nearest = [f"k = {k:,}"] if k < asked.k else []
    if tally.flagged["fails_l", ""]:
        least = tally.worst_of("l_entropy" if asked.diversity == "entropy" else "l")
        most, ratio = max(1, math.floor(100 * least) / 100), tally.worst_of("c")
        if most < asked.diverse:
            nearest.append(f"l = {most:g}")
        elif asked.c and asked.c <= ratio < math.inf:
            nearest.append(f"c = {math.floor(ratio) + 1}")
        else:
            nearest.append("l = 1")
    if tally.flagged["fails_t", ""]:
        nearest.append(f"t = {math.ceil(1000 * tally.worst_of('t')) / 1000:g}")
    message = f"No release of these {tally.people:,} people has {asked}."
    if nearest:
        message += f" The nearest possible request has {' and '.join(nearest)}."
    failing = (tally.rows[SIZE] < asked.k) | tally.rows.filter(like="fails_").any(axis=1)
    if tally.class_sizes.total() > 1:
        share = math.ceil(1000 * problem.weights[failing].sum() / problem.n) / 1000
        suppress = f"allow max_suppression = {share:g}, or " * (share < 1 and asked.t is None)
        message += f" Or {suppress}end every hierarchy with a level of '*'."
    return InputError(message)
