"""Which columns, and which combinations of them, leave people in small classes."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from leakaudit.findings import Estimate
from leakaudit.tables.coding import Integers
from leakaudit.tables.describing import counted
from leakaudit.tables.groups import group
from leakaudit.tables.risk.counting import PROBES, Plan, Tally, person_codes
from leakaudit.tables.sources.base import PERSON, WEIGHT, Encoded
from leakaudit.tables.sources.memory import OnePart

Columns = tuple[str, ...]
EXACT_UP_TO_ROWS = 200_000
PAIRS_AMONG, TRIPLES_AMONG = 8, 5


@dataclass(frozen=True)
class Drivers:
    """The share in classes under k if an attacker knew only some of the columns."""

    shares: dict[Columns, Estimate]
    quasi: Columns
    sampled: bool

    def alone(self, key: str) -> Estimate:
        return self.shares[(key,)]

    def without(self, key: str) -> Estimate:
        return self.shares[tuple(other for other in self.quasi if other != key)]

    def riskiest(self, size: int) -> list[Columns]:
        """Rank the combinations of that size that are riskier than each of their parts."""
        value = {columns: share.numbers()[0] for columns, share in self.shares.items()}
        return [
            columns
            for columns in sorted(value, key=lambda columns: -value[columns])
            if len(columns) == size
            and all(value[columns] > value.get(part, 0) for part in combinations(columns, size - 1))
        ]


def drivers(table: Encoded, plan: Plan, tally: Tally) -> Drivers:
    quasi = tuple(plan.quasi)
    # The columns with the most evenly spread values tell people apart best.
    informative = sorted(
        quasi, key=lambda key: float(np.square(table.counts[key], dtype=float).sum())
    )
    subsets = [(key,) for key in quasi] + list(combinations(quasi, len(quasi) - 1))
    for size, among in ((2, PAIRS_AMONG), (3, TRIPLES_AMONG)):
        subsets += combinations([key for key in quasi if key in informative[:among]], size)
    wanted = list(dict.fromkeys(subsets))
    frame = table.parts.frame if isinstance(table.parts, OnePart) else None
    if frame is not None and len(frame) <= EXACT_UP_TO_ROWS:
        return Drivers(dict(zip(wanted, _exact(frame, plan, wanted), strict=True)), quasi, False)
    return Drivers(dict(zip(wanted, _probed(table, plan, tally, wanted), strict=True)), quasi, True)


def _exact(part: pd.DataFrame, plan: Plan, subsets: list[Columns]) -> list[Estimate]:
    codes: dict[str, Integers] = {key: part[key].to_numpy() for key in plan.quasi}
    if plan.has_person:
        codes[PERSON] = person_codes(part)
    alike = group(codes.values())
    codes, weights = {key: column[alike.example] for key, column in codes.items()}, alike.sizes()
    total = alike.count if plan.has_person else len(part)
    shares = []
    for columns in subsets:
        classes = group(codes[key] for key in columns)
        if plan.has_person:
            members = classes.of[group([classes.of, codes[PERSON]]).example]
            small = (np.bincount(members) < plan.thresholds.k)[classes.of].sum()
        else:
            sizes = classes.sizes(weights)
            small = sizes[sizes < plan.thresholds.k].sum()
        shares.append(counted(small / total, total, "rate"))
    return shares


def _probed(table: Encoded, plan: Plan, tally: Tally, subsets: list[Columns]) -> list[Estimate]:
    """Count random people's classes in the whole table, in one pass for all the subsets."""
    from leakaudit.stats.figures import proportion

    rng = np.random.default_rng(0)
    drawn = pd.concat(tally.probes)
    parts = rng.multinomial(PROBES, [p[WEIGHT].sum() / drawn[WEIGHT].sum() for p in tally.probes])
    probes = pd.concat([part[:n] for part, n in zip(tally.probes, parts, strict=True)])
    offsets = np.cumsum([0, *(len(table.counts[key]) for key in plan.quasi)])
    marks = rng.integers(2**64, size=offsets[-1], dtype=np.uint64)
    chosen = np.array([[key in columns for key in plan.quasi] for columns in subsets])
    count = partial(_count_alike, plan, (_stacked(probes, plan), marks, offsets, chosen))
    sizes = np.sum(table.parts.each([PERSON] if plan.has_person else plan.quasi, count), axis=0)
    return [proportion(int(small), PROBES) for small in (sizes < plan.thresholds.k).sum(axis=1)]


def _count_alike(plan: Plan, sought: tuple[np.ndarray, ...], part: pd.DataFrame) -> Integers:
    from leakaudit.tables.risk.probe_kernel import count_alike

    person, weights = np.arange(len(part)), np.ones(len(part), np.int64)
    if plan.has_person:
        order = np.argsort(codes := person_codes(part), kind="stable")
        part, person = part.iloc[order], codes[order].astype(np.int64)
    elif WEIGHT in part:
        weights = np.array(part[WEIGHT])
    probes, marks, offsets, chosen = sought
    rows, k = _stacked(part, plan), plan.thresholds.k
    return count_alike(rows, person, weights, probes, marks, offsets, chosen, k)


def _stacked(part: pd.DataFrame, plan: Plan) -> Integers:
    return np.stack([part[key].to_numpy(np.int32) for key in plan.quasi])
