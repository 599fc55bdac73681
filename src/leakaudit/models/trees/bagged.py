"""What scikit-learn's trees and forests record of the bag of rows that each tree was grown on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from leakaudit.models.trees.midpoints import midpoint_sets
from leakaudit.numerics.gibbs import Cells, Floats
from leakaudit.numerics.leaf_equations import LeafEquations

# The log-odds against each row that a tree shows and the members lack, or the other way round.
UNEXPLAINED = 5.0
# Without bootstrapping the counts are exact. The trees share this much weight on each miscount,
# since with more the sampler gets stuck.
EXACT_COUNTS = 15.0


@dataclass(frozen=True)
class BaggedTree:
    """`leaf` and `y` have an entry per candidate, and `members` is the number of training rows.

    `rivals` is the number of trees that are read, or 0 if the rows were bootstrapped. The
    candidates include `knows` of the members.
    """

    tree: Any
    leaf: NDArray[np.intp]
    y: NDArray[Any]
    is_classifier: bool
    members: float
    rivals: int
    knows: float = 1.0

    @property
    def miscount(self) -> float:
        return min(UNEXPLAINED, EXACT_COUNTS / max(1, self.rivals))

    def evidence(self, X: NDArray[np.float32] | None) -> tuple[list[Cells], Floats]:
        """Return the counted cells, and the log-odds that each record gets by itself.

        `X` is the candidates as the tree sees them, if its thresholds are midpoints.
        """
        possible = self.could_be_in_bag()
        if not self.tree.n_node_samples.any():
            # Without counts, each leaf still had at least one row in the bag.
            absent, rows = -UNEXPLAINED if self.rivals else -1.0, np.flatnonzero(possible)
            return [Cells(rows, self.leaf[rows], partial(_any_in_bag, absent))], np.where(
                possible, 0, absent
            )
        shares, in_bag = self._composition()
        cells = list(self._cells(np.flatnonzero(possible), shares, shares @ in_bag))
        left_out = np.log(np.maximum(1 - in_bag, np.exp(-UNEXPLAINED)))
        if X is not None:
            any_in_bag = partial(_any_in_bag, left_out.max())
            cells.append(Cells(*midpoint_sets(self.tree, X, possible), any_in_bag))
        return cells, left_out[self._classes()] * ~possible

    def could_be_in_bag(self) -> NDArray[np.bool_]:
        """A leaf rules out the classes that it lacks, and a leaf of one row all other values."""
        values = self.tree.value[self.leaf, 0, self._classes()]
        if self.is_classifier:
            return np.asarray((values > 0) & (self._classes() == self.y))
        is_single = self.tree.n_node_samples[self.leaf] == 1
        return np.asarray(~is_single | np.isclose(values, self.y, rtol=1e-6))

    def unexplained_share(self, is_member: NDArray[np.bool_]) -> float:
        """Return the share of the bag that these members can't account for."""
        if not self.tree.n_node_samples.any():
            return 1.0
        counts = self.tree.n_node_samples * (self.tree.children_left < 0)
        found = np.bincount(self.leaf, is_member & self.could_be_in_bag(), len(counts))
        return float(np.maximum(counts - found, 0).sum() / counts.sum()) - (1 - self.knows)

    def label_equations(self, members: NDArray[np.intp], label: int) -> LeafEquations:
        """A leaf's share of a class is about that among its members, and exactly so with no bag."""
        leaf, shares = self.leaf[members], self.tree.value[:, 0, label]
        totals = shares * np.bincount(leaf, minlength=len(shares))
        rows = {"value": (np.ones(len(leaf)), totals, np.zeros(len(leaf)))}
        spread = (shares * (1 - shares))[np.unique(leaf), None]
        noise = 0 * spread + 1e-4 if self.rivals else spread + 0.05
        return replace(LeafEquations.of(leaf, rows, sampled=1), noise=noise)

    def _classes(self) -> NDArray[np.intp]:
        return np.asarray(self.y.clip(0, self.tree.value.shape[2] - 1), np.intp)

    def _composition(self) -> tuple[Floats, Floats]:
        """Return each node's classes without their weights, and each class's chance of the bag."""
        tree = self.tree
        shares = tree.value[:, 0] if self.is_classifier else np.ones((tree.node_count, 1))
        usual = (np.bincount(self._classes(), minlength=shares.shape[1]) + 0.5) / len(self.y)
        tilt = shares[0] / usual + 1e-12
        draws = -np.log1p(-min(tree.n_node_samples[0] / self.members, 0.999))
        drawn = shares[0] * tree.weighted_n_node_samples[0]
        if np.allclose(drawn, drawn.round()):
            # Whole numbers are draws, so any class weights were chances of being drawn.
            draws = tilt * drawn.sum() / self.members
        in_bag = np.ones(len(tilt)) * (1 if self.rivals else -np.expm1(-draws))
        return shares / tilt / (shares / tilt).sum(axis=1, keepdims=True), in_bag

    def _cells(self, rows: NDArray[np.intp], shares: Floats, in_bag: Floats) -> Iterator[Cells]:
        """A leaf's distinct rows are binomial in its members, and its classes are multinomial."""
        counts, width = self.tree.n_node_samples, shares.shape[1]
        left_out = np.log(np.maximum(1 - in_bag, np.exp(-UNEXPLAINED)))
        draws = 1.5 * counts * (np.count_nonzero(shares, axis=1) > 1) * (self.knows == 1)

        def of_leaf(leaf: NDArray[np.intp], ones: NDArray[np.intp]) -> Floats:
            excess, classes = ones - counts[leaf], -draws[leaf] * np.log(ones + 0.1)
            if self.knows < 1:
                expected = in_bag[leaf] * ones + (1 - self.knows) * counts[leaf] + 0.1
                return np.asarray(counts[leaf] * np.log(expected) - expected)
            if self.rivals:
                return np.asarray(classes - self.miscount * abs(excess))
            spare = np.maximum(excess, 0)
            ways = special.gammaln(counts[leaf] + spare + 1) - special.gammaln(spare + 1)
            return np.asarray(
                classes + ways + spare * left_out[leaf] + UNEXPLAINED * (excess - spare)
            )

        yield Cells(rows, self.leaf[rows], of_leaf)
        rows = rows[draws[self.leaf[rows]] > 0]
        keys, cell = np.unique(self.leaf[rows] * width + self._classes()[rows], return_inverse=True)
        drawn = draws[keys // width] * shares.ravel()[keys]
        yield Cells(rows, cell, lambda cell, ones: drawn[cell] * np.log(ones + 0.05))


def _any_in_bag(left_out: float, _: NDArray[np.intp], ones: NDArray[np.intp]) -> Floats:
    return np.asarray(np.log(1 + np.exp(-UNEXPLAINED) - np.exp(left_out * ones)))
