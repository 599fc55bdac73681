"""A boosted model's leaves as linear equations in who was in its training data.

A record's gradient g and Hessian h in each round follow from the earlier trees and its label. The
members in a leaf then sum to its count, their h to its cover, and their g + h v / rate to
-penalty v / rate, where v is the leaf's value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from leakaudit.numerics.leaf_equations import LeafEquations

Floats = NDArray[np.float64]
Loss = Literal["squared", "logistic", "softmax"]
# Libraries keep gradients in single precision.
ROUNDING = 2e-7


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

    def equations(self, y: NDArray[Any], weights: Floats | None) -> Iterator[LeafEquations]:
        """Yield each tree's, from the last. `y` is each record's class number, or its value."""
        margins = self.margins.reshape(len(y), -1).astype(np.float64)
        outputs, weights = margins.shape[1], np.ones(len(y)) if weights is None else weights
        if self.loss == "logistic":
            weights = weights * np.where(y == 1, self.positive_weight, 1)
        leaves = self.leaves.reshape(len(y), -1)
        for start in reversed(range(0, len(self.trees), outputs)):
            trees = list(enumerate(self.trees[start : start + outputs], start))
            # The first round's values may include the starting score, so it gives only its counts.
            has_gradients = self.loss is not None and start > 0
            if has_gradients:
                for at, tree in trees:
                    margins[:, tree.output] -= tree.values[leaves[:, at].astype(np.intp)]
                gradients, hessians = (part * weights[:, None] for part in self._slopes(margins, y))
            for at, tree in trees:
                leaf, rows = leaves[:, at].astype(np.intp), {}
                if tree.counts is not None:
                    rows["count"] = np.ones(len(y)), tree.counts, np.zeros(len(y))
                if has_gradients:
                    g, h = gradients[:, tree.output], hessians[:, tree.output] * self.hessian_scale
                    step = tree.values / self.rate
                    if tree.covers is not None:
                        rows["cover"] = h, tree.covers, ROUNDING * weights
                    sizes = weights + np.abs(g) + np.abs(h * step[leaf])
                    rows["value"] = g + h * step[leaf], -self.penalty * step, ROUNDING * sizes
                # A tree that found no split has nothing to say, and may record nothing.
                if rows and len(tree.values) > 1:
                    yield LeafEquations.of(leaf, rows, self.sampled)

    def _slopes(self, margins: Floats, y: NDArray[Any]) -> tuple[Floats, Floats]:
        if self.loss == "squared":
            return margins - y[:, None], np.ones_like(margins)
        p = expit(margins) if self.loss == "logistic" else softmax(margins, axis=1)
        truth = y[:, None] if self.loss == "logistic" else y[:, None] == np.arange(p.shape[1])
        return p - truth, p * (1 - p)
