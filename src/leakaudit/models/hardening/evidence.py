"""What a hardened file still says of its members, to someone who knows what was done to it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from leakaudit.models.boosters import library_of
from leakaudit.models.hardening.editor import Floats, Hardening
from leakaudit.models.trees.bagged import UNEXPLAINED, BaggedTree
from leakaudit.models.trees.boosted import LINKS, ROUNDING, Boosted, BoostedTree
from leakaudit.numerics.gibbs import Cells
from leakaudit.numerics.leaf_equations import LeafEquations

# How many of the earlier trees stand for all of them, in the noise that they add to a margin.
EARLIER = 4
# The rows in a leaf that a rounded threshold or a merged category sent there, or took away.
MOVED = 0.1
# A tree is grown to fit its bag, so its shares say as much as this many draws for each member.
BAG_DRAWS = 1.5
CATBOOST_LOSSES: dict[str, Any] = {
    "Logloss": "logistic",
    "MultiClass": "softmax",
    "RMSE": "squared",
}


@dataclass(frozen=True, kw_only=True)
class HardenedBoosted(Boosted):
    """`share` of the candidates are members, and its leaves' values took so many Newton `steps`.

    With `is_joint`, a step was taken for all of the classes at once. The noise in a leaf depends on
    its Hessian sum if the file had those, and otherwise on its count.
    """

    hardening: Hardening
    share: float
    by_cover: bool
    steps: int = 1
    is_joint: bool = False

    @classmethod
    def of(
        cls, read: Boosted, model: Any, X: Any, hardening: Hardening, share: float
    ) -> "HardenedBoosted":
        trees = [BoostedTree(one.output, one.values) for one in read.trees]
        fields: dict[str, Any] = vars(read) | {"trees": trees}
        fields |= _of_catboost(read, model, X) if library_of(model) == "catboost" else {}
        by_cover = read.trees[0].covers is not None
        return cls(**fields, hardening=hardening, share=share, by_cover=by_cover)

    def equations(
        self, y: NDArray[Any], weights: Floats | None, knows: float = 1.0
    ) -> Iterator[LeafEquations]:
        everyone = np.arange(len(y))
        for tree, leaf, terms, totals, misses in self._leaves(everyone, y, weights, knows):
            _, coefficients, errors = terms(
                y == tree.output if self.loss == "softmax" else y, weights
            )
            yield self._allowing(leaf, coefficients, totals, errors, misses, knows)

    def label_equations(
        self, members: NDArray[np.intp], label: int, weights: Floats | None, by_class: Floats | None
    ) -> Iterator[LeafEquations]:
        weights = np.ones(len(members)) if weights is None else weights[members]
        factors = self._class_factors(label, by_class)
        for tree, leaf, terms, totals, misses in self._leaves(members, 0, weights, self.share):
            if self.loss == "logistic" or tree.output == label:
                (_, no, errors), (_, yes, _) = (
                    terms(truth, weights * factors[truth]) for truth in (0, 1)
                )
                left = totals - self.sampled * np.bincount(leaf, no, len(totals))
                yield self._allowing(leaf, yes - no, left, errors, misses, 1)

    def _allowing(
        self,
        leaf: NDArray[np.intp],
        terms: Floats,
        totals: Floats,
        errors: Floats,
        misses: Floats,
        knows: float,
    ) -> LeafEquations:
        exact = LeafEquations.of(leaf, {"value": (terms, totals, errors)}, self.sampled, knows)
        counts, squares = (np.bincount(leaf, each, len(totals)) for each in (None, terms**2))
        added = misses / (squares + ROUNDING**2) + MOVED * (self.hardening.fewest > 1) / (
            counts + 1
        )
        return replace(exact, noise=exact.noise + added[counts > 0, None])

    def _leaves(
        self, rows: NDArray[np.intp], y: Any, weights: Floats | None, knows: float
    ) -> Iterator[tuple[BoostedTree, NDArray[np.intp], Any, Floats, Floats]]:
        """Yield each tree, the rows' leaves, a function for their terms, totals and variances.

        A leaf's equation is off by its own noise, and by the earlier trees' in its rows' margins.
        """
        # Several steps end near the point at which the gradients cancel.
        is_past, rng = self.steps > 1 or self.is_joint, np.random.default_rng(0)
        earlier: dict[int, list[tuple[NDArray[np.intp], Floats]]] = defaultdict(list)
        for tree, leaf, predicted in self._forwards(rows, is_past):
            left = replace(tree, values=0 * tree.values) if is_past else tree
            terms = partial(self._terms, left, leaf, predicted)
            totals = -self.penalty * tree.values / self.rate / (2 * self.steps - 1)
            h, before = terms(y, weights)[0] * self.share / knows, earlier[tree.output]
            counts, covers = (np.bincount(leaf, each, len(totals)) for each in (None, h))
            sizes = covers if self.by_cover else counts * self.share / knows
            own = self.hardening.deviations(sizes * self.sampled) ** 2
            misses = own * ((covers + self.penalty / self.steps) / self.rate) ** 2
            for at in rng.integers(len(before), size=EARLIER) if before else ():
                theirs, variances = before[at]
                shared = sparse.csr_array((h, (leaf, theirs)), (len(totals), len(variances)))
                misses += shared**2 @ variances * len(before) / EARLIER
            before.append((leaf, own))
            yield tree, leaf, terms, totals, misses + is_past * totals**2

    def _forwards(
        self, rows: NDArray[np.intp], is_past: bool
    ) -> Iterator[tuple[BoostedTree, NDArray[np.intp], Floats]]:
        """Yield each tree, the leaves in it, and the predictions before or past its full step."""
        if self.loss is None:
            return
        leaves = self.leaves.reshape(len(self.leaves), -1)[rows].T.astype(np.intp)
        margins = self.margins.reshape(len(self.leaves), -1)[rows].astype(np.float64)
        trees, outputs = list(zip(self.trees, leaves, strict=True)), margins.shape[1]
        # The first round's values may include the starting score.
        for tree, leaf in trees[outputs:]:
            margins[:, tree.output] -= tree.values[leaf]
        for start in range(outputs, len(trees), outputs):
            own = trees[start : start + outputs]
            values = np.column_stack([tree.values[leaf] for tree, leaf in own])
            predicted = LINKS[self.loss](margins + is_past * values / self.rate)
            margins += values
            yield from ((t, leaf, predicted[:, t.output]) for t, leaf in own if len(t.values) > 1)


def _of_catboost(read: Boosted, model: Any, X: Any) -> dict[str, Any]:
    """With the counts there, its values are never needed."""
    settings, rounds = model.get_all_params(), len(read.trees)
    sizes = model.get_tree_leaf_counts()
    values = np.split(model.get_leaf_values().reshape(sizes.sum(), -1), np.cumsum(sizes))[:rounds]
    outputs = values[0].shape[1]
    is_newton = settings["leaf_estimation_method"] == "Newton"
    return {
        "trees": [BoostedTree(at, tree[:, at]) for tree in values for at in range(outputs)],
        "leaves": np.repeat(read.leaves, outputs, axis=1),
        "margins": model.predict(X, prediction_type="RawFormulaVal", ntree_end=rounds),
        "loss": CATBOOST_LOSSES.get(settings["loss_function"]) if is_newton else None,
        "rate": settings["learning_rate"],
        "penalty": settings["l2_leaf_reg"],
        "steps": settings["leaf_estimation_iterations"],
        "is_joint": outputs > 1,
    }


@dataclass(frozen=True, kw_only=True)
class HardenedTree(BaggedTree):
    """Its leaves each had so many members at least, and their values are noisy means of those.

    `is_fully_grown` is whether each leaf has one label.
    """

    hardening: Hardening
    is_fully_grown: bool

    @classmethod
    def of(cls, read: BaggedTree, model: Any, hardening: Hardening) -> "HardenedTree":
        limits = "max_depth", "max_leaf_nodes", "ccp_alpha", "min_impurity_decrease"
        is_free = not any(getattr(model, name) for name in (*limits, "min_weight_fraction_leaf"))
        is_fine = (hardening.fewest, model.min_samples_leaf, model.min_samples_split) == (1, 1, 2)
        return cls(**vars(read), hardening=hardening, is_fully_grown=is_free and is_fine)

    @property
    def miscount(self) -> float:
        return UNEXPLAINED

    def evidence(self, X: NDArray[np.float32] | None) -> tuple[list[Cells], Floats]:
        possible, in_bag = self.could_be_in_bag(), 0.99 if self.rivals else -np.expm1(-1)
        rows, fewest = np.flatnonzero(possible), max(1, int(self.hardening.fewest * self.knows))
        enough = stats.binom.sf(fewest - 1, np.arange(len(rows) + 2), in_bag)
        log_enough = np.log(enough + np.exp(-UNEXPLAINED))
        cells = [Cells(rows, self.leaf[rows], lambda _, ones: log_enough[ones])]
        if self.is_fully_grown:
            return cells, np.log1p(-in_bag) * ~possible
        if self.is_classifier:
            return [*cells, *self._drawn_classes()], np.zeros(len(possible))
        return cells, self._pull_on_mean()

    def could_be_in_bag(self) -> NDArray[np.bool_]:
        if not self.is_fully_grown:
            return np.ones(len(self.y), bool)
        values = self.tree.value[self.leaf, 0, self._classes()]
        if self.is_classifier:
            return np.asarray((values > 0) & (self._classes() == self.y))
        return np.asarray(np.isclose(values, self.y, rtol=1e-6, atol=4 * self.hardening.noise))

    def unexplained_share(self, is_member: NDArray[np.bool_]) -> float:
        """Return the share of leaves with under half of the members that they should have."""
        found = np.bincount(self.leaf, is_member & self.could_be_in_bag())[np.unique(self.leaf)]
        return float(np.mean(2 * found < self.hardening.fewest * self.knows)) - (1 - self.knows)

    def label_equations(self, members: NDArray[np.intp], label: int) -> LeafEquations:
        exact = super().label_equations(members, label)
        leaves, counts = np.unique(self.leaf[members], return_counts=True)
        drawn = self.tree.value[leaves, 0, label] * self.hardening.draws
        share = (drawn + 0.5) / (self.hardening.draws + 1)
        added = counts * share * (1 - share) / self.hardening.draws * (not self.is_fully_grown)
        return replace(exact, noise=exact.noise + added[:, None])

    def _members(self) -> Floats:
        """The number to expect in each leaf."""
        expected = np.bincount(self.leaf) * self.members / len(self.y)
        return np.maximum(expected, self.hardening.fewest)

    def _drawn_classes(self) -> list[Cells]:
        """The bag is a sample of the leaf's members, and the shares are a sample of the bag."""
        shares, classes, members = self.tree.value[:, 0], self._classes(), self._members()
        draws = 1 / (1 / self.hardening.draws + 1 / (BAG_DRAWS * members))
        rows, width = np.arange(len(self.y)), shares.shape[1]
        keys, cell = np.unique(self.leaf * width + classes, return_inverse=True)
        drawn = draws[keys // width] * shares.ravel()[keys]
        return [
            Cells(rows, self.leaf, lambda leaf, ones: -draws[leaf] * np.log(ones + 0.5 * width)),
            Cells(rows, cell, lambda cell, ones: drawn[cell] * np.log(ones + 0.5)),
        ]

    def _pull_on_mean(self) -> Floats:
        """The members' distances from their leaf's value sum to 0, but for chance and noise."""
        gaps, share = (
            self.y - self.tree.value[self.leaf, 0, 0],
            self.knows * self.members / len(self.y),
        )
        others = share * (np.bincount(self.leaf, gaps)[self.leaf] - gaps)
        chance = share * np.bincount(self.leaf, gaps**2) * (2 - share - bool(self.rivals))
        variance = (chance + (self._members() * self.hardening.noise) ** 2 + 1e-30)[self.leaf]
        return np.asarray(-gaps * (others + gaps / 2) / variance)
