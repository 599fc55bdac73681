"""Training rows, rebuilt from nothing but a scikit-learn forest or tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics.gibbs import Floats
from leakaudit.numerics.row_beliefs import Ints, Singles, revise, steps_to_nodes, survey

MOST_TREES, MOST_NODES = 100, 2**20
# A column has fewer bins in a wide table.
MOST_BINS, FEWEST_BINS, BINS_IN_ALL = 32, 4, 1024
# A class of more rows is first divided among crowds of similar rows.
MOST_TOGETHER, MOST_CROWDS = 1600, 16
# Work is counted in visits of a row to a node or a bin. Getting there costs as much as a few rows.
OVERHEAD = 16
WORK_PER_ROW, MOST_WORK, FEWEST_TURNS, MOST_TURNS = 300_000, 1.5e9, 150, 600
# A class or a crowd with a smaller part in a leaf is taken to have none.
LEAST_SHARE = 0.1
# A number's bins share this much of the prior evenly.
EVEN_PRIOR = 0.1
# The rate of learning and of forgetting, in the first turn and in the last.
FIRST_TURN, LAST_TURN = (2, 0.08), (1, 0.01)
CROWD_TURN = 2, 2e-4


@dataclass(frozen=True)
class Rebuilt:
    """`labels` are positions among the classes, or a regressor's values where its leaves show them.

    A column's two `ends` stand for any value up to the first, and any from the second.
    `is_capped` says that the work ran out before every row in the file had a guess.
    """

    rows: Floats
    labels: Floats
    ends: Floats
    is_capped: bool


@dataclass(frozen=True)
class Variable:
    """A column or a run of one-hot columns: the `values` of each bin, and its `prior` weight."""

    values: Floats
    prior: Floats


def rebuild_rows(learner: Any) -> Rebuilt:
    forest = Forest(learner)
    rows, labels = [np.empty((0, learner.n_features_in_))], [np.empty(0)]
    for label, leaves, counts in forest.classes():
        for guesses in forest.guesses(leaves, counts, forest.prior):
            rows.append(guesses)
            labels.append(np.full(len(guesses), label))
    return Rebuilt(np.vstack(rows), np.concatenate(labels), forest.ends(), forest.is_capped)


class Forest:
    """The nodes of all the trees in one sequence, with their thresholds as bins."""

    def __init__(self, learner: Any) -> None:
        trees = [one.tree_ for one in getattr(learner, "estimators_", [learner])[:MOST_TREES]]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        self.roots = roots[roots < MOST_NODES]
        self.trees, self.is_classifier = trees[: len(self.roots)], hasattr(learner, "classes_")
        self.in_bag = 1 - np.exp(-1) if getattr(learner, "bootstrap", False) else 1.0
        self.rng, self.work, self.is_capped = np.random.default_rng(0), 0.0, False

        left, right = self._all("children_left"), self._all("children_right")
        root = np.repeat(self.roots, [tree.node_count for tree in self.trees])
        self.leaves = np.flatnonzero(left < 0)
        left, right = np.where(left < 0, -1, left + root), right + root
        # A leaf holds a row, even if its count was erased.
        self.sizes = np.maximum(self._all("n_node_samples"), 1.0)
        self.variables, variable, cut = self._variables(left, right, learner.n_features_in_)
        self.starts = np.cumsum([0] + [len(one.prior) + 1 for one in self.variables])
        self.prior = np.concatenate([np.append(one.prior, 0) for one in self.variables])
        is_category = np.array([one.values.shape[1] > 1 for one in self.variables])
        self.steps = steps_to_nodes(left, right, variable, cut, self.starts, is_category)

    def ends(self) -> Floats:
        """A column that no tree tests could have any value."""
        ends = np.hstack(
            [[one.values.min(axis=0), one.values.max(axis=0)] for one in self.variables]
        )
        return np.where(np.isin(np.arange(ends.shape[1]), self._all("feature")), ends, np.inf)

    def classes(self) -> Iterator[tuple[float, Ints, Floats]]:
        """Yield each label with its leaves and its rows in them, the rarest label first."""
        values = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in self.trees])
        counts = self.sizes[self.leaves]
        if self.is_classifier:
            at, labels = np.nonzero(values * counts[:, None] > LEAST_SHARE)
            counts = counts[at] * values[at, labels]
        else:
            # Leaves that were grown until they were pure hold the same row if their values agree.
            labels = values[:, 0].astype(np.float32)
            is_pure = self._all("impurity")[self.leaves] <= 1e-9 * values.var()
            if is_pure.mean() < 0.9 or len(np.unique(labels)) > len(labels) / 2:
                labels = np.full(len(labels), np.nan)
            at = np.arange(len(labels))
        names, labels = np.unique(labels, return_inverse=True)
        entries = _positions(labels, len(names))
        for label in np.argsort(np.bincount(labels, counts), kind="stable"):
            yield names[label], self.leaves[at[entries[label]]], counts[entries[label]]

    def guesses(self, leaves: Ints, counts: Floats, prior: Floats) -> Iterator[Floats]:
        """Yield rows that would put these counts in these leaves, until the work runs out."""
        rows = round(counts.sum() / len(self.trees) / self.in_bag)
        self.is_capped |= self.work > MOST_WORK
        if self.is_capped or not rows:
            return
        visits = 4 * len(leaves) / len(self.trees) + len(prior) / 2
        if rows > MOST_TOGETHER:
            crowds = min(MOST_CROWDS, 2 * rows // MOST_TOGETHER)
            shares = np.zeros((len(leaves), crowds), np.float32)
            schedule = np.tile(CROWD_TURN, (2 * MOST_TREES, 1))
            self.work += len(schedule) * visits * (crowds + OVERHEAD)
            beliefs = self._beliefs(leaves, counts * crowds / rows, prior, crowds, schedule, shares)
            shares /= shares.sum(axis=1, keepdims=True)
            for share, belief in zip(shares.T, beliefs.T, strict=True):
                kept = share > LEAST_SHARE / crowds**0.5
                yield from self.guesses(leaves[kept], (counts * share)[kept], belief)
            return
        each_turn = visits * (rows + OVERHEAD)
        turns = int(np.clip(WORK_PER_ROW * rows / each_turn, FEWEST_TURNS, MOST_TURNS))
        self.work += turns * each_turn
        schedule = np.geomspace(FIRST_TURN, LAST_TURN, turns)
        beliefs = self._beliefs(leaves, counts, prior, rows, schedule, np.zeros((0, 0), np.float32))
        yield np.hstack(list(self._read(beliefs)))

    def _beliefs(
        self,
        leaves: Ints,
        counts: Floats,
        prior: Floats,
        rows: int,
        schedule: Floats,
        shares: Singles,
    ) -> Singles:
        start = prior[:, None] * self.rng.exponential(size=(len(prior), rows))
        start /= np.repeat(np.add.reduceat(start, self.starts[:-1]), np.diff(self.starts), 0)
        beliefs, filled, turns = (one.astype(np.float32) for one in (start, counts, schedule))
        bounds = np.unique(np.append(np.searchsorted(leaves, self.roots), len(leaves)))
        odds = self.in_bag / max(1 - self.in_bag, 0.1)
        revise(beliefs, self.starts, self.steps, leaves, filled, bounds, turns, odds, shares)
        return beliefs

    def _read(self, beliefs: Singles) -> Iterator[Floats]:
        """Take each row's likeliest category, and the median of each of its numbers."""
        for one, own in zip(self.variables, np.split(beliefs, self.starts[1:-1]), strict=True):
            is_category = one.values.shape[1] > 1
            yield one.values[(own if is_category else own.cumsum(axis=0) > 0.5).argmax(axis=0)]

    def _variables(self, left: Ints, right: Ints, width: int) -> tuple[list[Variable], Ints, Ints]:
        """Return the variables, and for each node its variable and the bin at which it cuts."""
        column, threshold, sizes = self._all("feature"), self._all("threshold"), self.sizes
        repeats, clash = survey(left, right, column, sizes, width)
        splits = _positions(np.where(left < 0, width, column), width + 1)
        # A split shows how common a range is, and the larger its node the more nearly so.
        weight, rightward = sizes**2, sizes * sizes[right] * (left >= 0)
        high = np.array([rightward[at].sum() / max(1, weight[at].sum()) for at in splits[:-1]])
        bins = max(FEWEST_BINS, min(MOST_BINS, BINS_IN_ALL // max(1, int(repeats.sum()))))
        variables: list[Variable] = []
        variable, cut, first = np.zeros_like(left), np.zeros_like(left), 0
        while first < width:
            last = first + 1
            while last < width and not (repeats[first] or repeats[last]) and clash[last] < first:
                last += 1
            # Rare columns never meet by chance, but one-hot columns also cover all the rows.
            last = last if high[first:last].sum() > 0.8 else first + 1
            for own in range(first, last):
                variable[splits[own]], cut[splits[own]] = len(variables), own - first
            if last > first + 1:
                ends = np.array([_bins(threshold[at], 2)[1][[0, -1]] for at in splits[first:last]])
                values, prior = (
                    np.where(np.eye(len(ends)), ends[:, 1], ends[:, 0]),
                    high[first:last],
                )
            else:
                at = splits[first]
                cut[at], values = _bins(threshold[at], bins if repeats[first] else 2)
                above, total = (
                    np.bincount(cut[at] - 1, w[at], len(values) - 1) for w in (rightward, weight)
                )
                prior = np.diff(np.sort(1 - above / np.maximum(total, 1)), prepend=0, append=1)
                prior += EVEN_PRIOR / len(prior) * repeats[first]
            variables.append(Variable(values.reshape(len(values), -1), prior + 1e-4))
            first = last
        return variables, variable, cut

    def _all(self, name: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, name) for tree in self.trees])


def _positions(keys: Ints, count: int) -> list[Ints]:
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.searchsorted(keys[order], np.arange(1, count)))


def _bins(thresholds: Floats, most: int) -> tuple[Ints, Floats]:
    """Return how many bins lie under each threshold, and a value for each bin."""
    # An infinite threshold parts missing values from the rest.
    known = thresholds[np.isfinite(thresholds)]
    if most == 2 and ((known > 0) & (known < 1)).all():
        known = np.array([0.5])
    # Midpoints of whole numbers are whole or halves.
    if is_whole := (2 * known % 1 == 0).all():
        known, thresholds = np.floor(known) + 0.5, np.floor(thresholds) + 0.5
    edges = np.unique(known) if len(known) else np.array([0.5])
    margin = 0.5 if is_whole else 1e-9 * abs(edges).max()
    ends = edges[0] - margin, edges[-1] + margin
    if len(edges) >= most:
        edges = np.unique(np.quantile(known, np.linspace(0, 1, most - 1), method="nearest"))
    middles = (edges[1:] + edges[:-1]) / 2
    return 1 + np.searchsorted(middles, thresholds), np.r_[ends[0], middles, ends[1]]
