"""A boosted model's leaves as linear equations in who was in its training data.

A record's gradient g and Hessian h in each round follow from the earlier trees and its label. The
members in a leaf then sum to its count, their h to its cover, and their g + h v / rate to
-penalty v / rate, where v is the leaf's value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from leakaudit.numerics.leaf_equations import LeafEquations

Floats = NDArray[np.float64]
Loss = Literal["squared", "logistic", "softmax"]
# Libraries keep gradients in single precision.
ROUNDING = 2e-7
LINKS: dict[Loss, Any] = {
    "squared": np.copy,
    "logistic": expit,
    "softmax": partial(softmax, axis=1),
}


@dataclass(frozen=True)
class BoostedTree:
    """The arrays have an entry per leaf, and `values` include the learning rate."""

    output: int
    values: Floats
    counts: Floats | None = None
    covers: Floats | None = None


@dataclass(frozen=True)
class Boosted:
    """`leaves` is records by trees, and `margins` the finished model's raw outputs for them.

    Without a `loss`, only the counts can be used. `hessian_scale` is a library's own factor on the
    Hessian, and each tree was grown on a random `sampled` share of the rows.
    """

    trees: Sequence[BoostedTree]
    leaves: NDArray[Any]
    margins: Floats
    loss: Loss | None = None
    rate: float = 1.0
    penalty: float = 0.0
    hessian_scale: float = 1.0
    sampled: float = 1.0
    positive_weight: float = 1.0
    lifts_rarer_class: bool = False
    counts_are_weighted: bool = False

    def equations(
        self, y: NDArray[Any], weights: Floats | None, knows: float = 1.0
    ) -> Iterator[LeafEquations]:
        """`y` is each record's class number, or its value. `knows` is its share of the members."""
        each = weights if self.counts_are_weighted and weights is not None else np.ones(len(y))
        rounding = ROUNDING * each * (each != 1)
        for tree, leaf, predicted in self._backwards(np.arange(len(y))):
            rows = {} if tree.counts is None else {"count": (each, tree.counts, rounding)}
            if predicted is not None:
                truth = y == tree.output if self.loss == "softmax" else y
                h, terms, errors = self._terms(tree, leaf, predicted, truth, weights)
                rows |= {} if tree.covers is None else {"cover": (h, tree.covers, errors)}
                rows["value"] = terms, -self.penalty * tree.values / self.rate, errors
            if rows:
                yield LeafEquations.of(leaf, rows, self.sampled, knows)

    def label_equations(
        self, members: NDArray[np.intp], label: int, weights: Floats | None, by_class: Floats | None
    ) -> Iterator[LeafEquations]:
        """Given the members, each leaf's value is linear in which of them have this label."""
        weights = np.ones(len(members)) if weights is None else weights[members]
        factors = self._class_factors(label, by_class)
        for tree, leaf, predicted in self._backwards(members):
            if predicted is not None and (self.loss == "logistic" or tree.output == label):
                (_, no, errors), (_, yes, _) = (
                    self._terms(tree, leaf, predicted, truth, weights * factors[truth])
                    for truth in (0, 1)
                )
                totals = -self.penalty * tree.values / self.rate
                totals -= self.sampled * np.bincount(leaf, no, len(totals))
                yield LeafEquations.of(leaf, {"value": (yes - no, totals, errors)}, self.sampled)

    @staticmethod
    def _class_factors(label: int, by_class: Floats | None) -> tuple[float, float]:
        """Return the class weight of a record without this label, and of one with it."""
        return (1, 1) if by_class is None else (np.delete(by_class, label).mean(), by_class[label])

    def _backwards(
        self, rows: NDArray[np.intp]
    ) -> Iterator[tuple[BoostedTree, NDArray[np.intp], Floats | None]]:
        """Yield each tree, these rows' leaves in it, and their predictions before its round."""
        leaves = self.leaves.reshape(len(self.leaves), -1)
        margins = self.margins.reshape(len(leaves), -1)[rows].astype(np.float64)
        for start in reversed(range(0, len(self.trees), margins.shape[1])):
            trees = self.trees[start : start + margins.shape[1]]
            own = leaves[rows, start : start + len(trees)].T.astype(np.intp)
            # The first round's values may include the starting score, so it gives only its counts.
            predicted = None
            if self.loss is not None and start > 0:
                for tree, leaf in zip(trees, own, strict=True):
                    margins[:, tree.output] -= tree.values[leaf]
                predicted = LINKS[self.loss](margins)
            for tree, leaf in zip(trees, own, strict=True):
                # A tree that found no split has nothing to say, and may record nothing.
                if len(tree.values) > 1:
                    yield tree, leaf, None if predicted is None else predicted[:, tree.output]

    def _terms(
        self, tree: BoostedTree, leaf: NDArray[np.intp], predicted: Floats, truth: Any, weights: Any
    ) -> tuple[Floats, Floats, Floats]:
        """Return each record's h, its g + h v / rate, and the size of their rounding errors."""
        weights = np.ones(len(leaf)) if weights is None else weights
        if self.loss == "logistic":
            weights = weights * np.where(truth == 1, self.positive_weight, 1)
        curvature = 1 if self.loss == "squared" else predicted * (1 - predicted)
        g, h = weights * (predicted - truth), weights * curvature * self.hessian_scale
        pull = h * tree.values[leaf] / self.rate
        sizes = weights * (1 + np.abs(predicted)) + np.abs(g) + np.abs(pull)
        return h, g + pull, ROUNDING * sizes
