"""Full-domain generalization: one level for each column, and suppression of the rows left over."""

import math
from dataclasses import dataclass, replace

import numpy as np

from leakaudit.tables.anonymization.constraints import surviving
from leakaudit.tables.anonymization.lattice_kernel import Lattice, Work, search
from leakaudit.tables.anonymization.problem import SUPPRESSED, Cover, Problem, Solution
from leakaudit.tables.coding import Coded, Floats, Integers
from leakaudit.tables.groups import group
from leakaudit.tables.hierarchies import Level

# The search's budget is in rows read, not seconds, so that its result can be repeated.
BUDGET, BUDGET_PER_ROW = 10**9, 1000
COLUMNS_FREED = 5


@dataclass(frozen=True)
class Search:
    objective: str
    max_suppression: float
    charge_suppression: bool
    effort: float


@dataclass(frozen=True)
class Levels:
    """A column's code in each row, and each level's labels, cost and cost of suppression."""

    codes: Integers
    parents: list[Integers]
    costs: list[float]
    extras: list[Floats]


class FullDomain:
    def __init__(self, problem: Problem, hierarchies: list[list[Level]], how: Search) -> None:
        self.problem, self.hierarchies, self.how = problem, hierarchies, how
        self.limit = math.floor(how.max_suppression * problem.n + 1e-9)
        self.size = math.prod(map(len, hierarchies))
        self._budget = int(how.effort * max(BUDGET, BUDGET_PER_ROW * problem.rows.count))
        self._covers = [
            [column.cover_of(level.of, np.arange(len(level.of))) for level in levels]
            for column, levels in zip(problem.columns, hierarchies, strict=True)
        ]
        self._levels = [self._levels_of(at) for at in range(len(hierarchies))]
        # Coarsening the columns with the most values first shrinks the table soonest.
        sizes = [column.domain.size for column in problem.columns]
        self._order = sorted(range(len(sizes)), key=lambda at: -sizes[at])
        self._whole = self._lattice([self._levels[at] for at in self._order])
        self.is_quick = problem.is_small and self.size * problem.rows.count <= BUDGET

    def solve(self, k: int) -> Solution | None:
        found, cost, left, tested = self._search(self._whole, k, math.inf, self._budget // 2 + 1)
        levels = np.array([len(levels) - 1 for levels in self.hierarchies])
        if found[0] >= 0:
            levels[self._order] = found
        if left <= 0:
            cost, more = self._improve(levels, k, cost)
            tested += more
        if cost == math.inf:
            return None
        solution = self._solution(levels.tolist(), k)
        return replace(solution, is_optimal=left > 0, tested=tested, cost=cost)

    def coarsest(self) -> list[Integers]:
        return [
            levels[-1].of[codes]
            for levels, codes in zip(self.hierarchies, self.problem.codes, strict=True)
        ]

    def _improve(self, levels: Integers, k: int, cost: float) -> tuple[float, int]:
        """Search a few random columns exactly, holding the others, until the budget is spent."""
        rng, budget, tested = np.random.default_rng(0), self._budget // 2, 0
        d = len(levels)
        while budget > 0:
            freed = rng.choice(d, min(d, COLUMNS_FREED), replace=False)
            free = [at for at in self._order if at in freed]
            held = self._held(levels, [at for at in range(d) if at not in free])
            columns = [held, *(self._levels[at] for at in free)]
            found, cost, budget, more = self._search(self._lattice(columns), k, cost, budget)
            budget, tested = budget - 4 * d * self.problem.rows.count, tested + more
            if found[0] >= 0:
                levels[free] = found[1:]
        return cost, tested

    def _held(self, levels: Integers, columns: list[int]) -> Levels:
        """Merge columns at fixed levels into one column with one level."""
        held = [(self._levels[at], levels[at]) for at in columns]
        nothing = [np.zeros(self.problem.rows.count, np.int32)]
        classes = group([column.parents[level][column.codes] for column, level in held] or nothing)
        extras = np.zeros(classes.count)
        for column, level in held:
            extras += column.extras[level][column.codes[classes.example]]
        cost = sum(column.costs[level] for column, level in held)
        return Levels(classes.of, [np.arange(classes.count)], [cost], [extras])

    def _levels_of(self, at: int) -> Levels:
        column, parents = self.problem.columns[at], [level.of for level in self.hierarchies[at]]
        cells = [
            self._cell_costs(cover.take(of))
            for cover, of in zip(self._covers[at], parents, strict=True)
        ]
        star = {"entropy": math.log2(self.problem.n), "loss": 1}.get(self.how.objective, 0)
        return Levels(
            self.problem.codes[at],
            parents,
            [float(column.counts @ (costs - cells[0])) for costs in cells],
            [(star - costs) * self.how.charge_suppression for costs in cells],
        )

    def _cell_costs(self, cover: Cover) -> Floats:
        if self.how.objective == "entropy":
            return np.log2(cover.rows.astype(np.float64))
        return cover.loss * (self.how.objective == "loss")

    def _lattice(self, columns: list[Levels]) -> Lattice:
        problem, d = self.problem, len(columns)
        tails = np.zeros((d, problem.rows.count), np.int32)
        tails[-1] = group([tails[-1], *problem.other_codes]).of
        for at in range(d - 1, 0, -1):
            tails[at - 1] = group([columns[at].codes, tails[at]]).of
        heights = np.array([len(column.parents) for column in columns])
        offsets, costs = np.zeros((d, heights.max()), np.int64), np.zeros((d, heights.max()))
        parents = [parent for column in columns for parent in column.parents]
        used = np.arange(heights.max()) < heights[:, None]
        offsets[used] = np.cumsum([0, *map(len, parents[:-1])])
        costs[used] = [cost for column in columns for cost in column.costs]
        return Lattice(
            np.array([column.codes for column in columns], np.uint32),
            tails.view(np.uint32),
            problem.weights,
            heights,
            offsets,
            np.concatenate(parents).astype(np.uint32),
            np.concatenate([extras for column in columns for extras in column.extras]),
            costs,
        )

    def _search(
        self, lattice: Lattice, k: int, best: float, budget: int
    ) -> tuple[Integers, float, int, int]:
        d, n = lattice.codes.shape
        shapes = (
            *[(d + 1, n)] * 2,
            (d + 1, min(n, self.problem.n // k) + 2),
            (2, min(n, self.limit) + 1),
            (3, n),
            (3, int(lattice.parents.max()) + 2),
            (n,),
        )
        # Unsigned indexes spare the compiled code its checks for negative ones.
        work = Work(np.zeros((d + 1, 3), np.int64), *(np.zeros(s, np.uint32) for s in shapes))
        per_row = float(self.problem.n * (self.how.objective == "discernibility"))
        return search(lattice, self.problem.rule(k), work, self.limit, per_row, best, budget)

    def _solution(self, heights: list[int], k: int) -> Solution:
        problem = self.problem
        levels = [each[height] for each, height in zip(self.hierarchies, heights, strict=True)]
        labels = [
            level.of.astype(np.int32)[codes]
            for level, codes in zip(levels, problem.codes, strict=True)
        ]
        classes = group(labels)
        rule = problem.rule(k)
        if rule.only_size:
            alive = classes.sizes(problem.weights) >= k
        else:
            rows = np.argsort(classes.of, kind="stable").astype(np.int32)
            bounds = np.append(0, np.cumsum(classes.sizes())).astype(np.int32)
            alive = surviving(rule, rows, problem.weights[rows], bounds, self.limit)
        labels = [of[classes.example[alive]] for of in labels]

        def named() -> list[Coded]:
            return [
                Coded(level.labels or column.domain, of)
                for column, level, of in zip(problem.columns, levels, labels, strict=True)
            ]

        class_of = np.where(alive, np.cumsum(alive) - 1, SUPPRESSED)[classes.of]
        covers = [self._covers[at][heights[at]].take(of) for at, of in enumerate(labels)]
        return Solution(class_of, covers, named, heights)
