"""The one place that knows which tree models can be read, and by which reader."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models import records
from leakaudit.models.boosters import LightGbmBooster, XgboostBooster, library_of
from leakaudit.models.features import is_numeric
from leakaudit.models.outputs import is_a, steps_of
from leakaudit.models.trees import boosted_readers as readers
from leakaudit.models.trees.bagged import UNEXPLAINED, BaggedTree
from leakaudit.models.trees.boosted import Boosted
from leakaudit.numerics.gibbs import Cells, Floats
from leakaudit.numerics.leaf_equations import LeafEquations
from leakaudit.numerics.leaf_system import affordable

BAGGED = "BaseForest", "BaseDecisionTree"
MOST_BAGGED_TREES, MOST_DENSE_CELLS = 200, 2**27
# The true members may miss the equations by this many times their noise, or lack this share of
# the rows that a forest counts.
LARGEST_MISFIT, MOST_UNEXPLAINED = 4, 0.01


@dataclass(frozen=True)
class TreeFile:
    """A file's evidence about each candidate. `members` is the size of the training set.

    A boosted model gives `equations`. A forest gives `cells`, and log-odds for each record `alone`.
    """

    members: int
    equations: list[LeafEquations] = field(default_factory=list)
    bagged: list[BaggedTree] = field(default_factory=list)
    cells: list[Cells] = field(default_factory=list)
    alone: Floats | float = 0.0

    @property
    def tempering(self) -> float:
        """The share of their true weight that the counts are given."""
        return self.bagged[0].miscount / UNEXPLAINED if self.bagged else 1.0

    def is_explained_by(self, is_member: NDArray[np.bool_]) -> bool:
        """Whether the true members give the numbers in the file, as its reader says they must."""
        if self.equations:
            return bool(
                np.mean([tree.misfit(is_member) for tree in self.equations]) < LARGEST_MISFIT
            )
        shares = [tree.unexplained_share(is_member) for tree in self.bagged]
        return bool(shares and np.mean(shares) <= MOST_UNEXPLAINED)


def has_readable_trees(model: Any) -> bool:
    learner = steps_of(model)[-1]
    return (
        isinstance(learner, LightGbmBooster | XgboostBooster)
        or library_of(learner) in ("lightgbm", "xgboost", "catboost")
        or is_a(learner, *BAGGED, "BaseGradientBoosting", "BaseHistGradientBoosting")
    )


def read_trees(
    model: Any, X: Any, y: NDArray[Any], weights: Floats | None, members: int
) -> TreeFile:
    """`y` is each candidate's position among the model's classes, or its value."""
    *transformers, learner = steps_of(model)
    for transformer in transformers:
        X = transformer.transform(records.copied(X))
    if is_a(learner, *BAGGED):
        return _bagged(learner, X, y, members)
    boosted = _boosted(learner, X)
    return TreeFile(members, list(affordable(boosted.equations(y, weights))) if boosted else [])


def _boosted(learner: Any, X: Any) -> Boosted | None:
    if isinstance(learner, LightGbmBooster):
        return readers.of_lightgbm(learner.booster, X)
    if isinstance(learner, XgboostBooster):
        return readers.of_xgboost(learner.booster, X)
    if library_of(learner) == "lightgbm":
        return readers.of_lightgbm(learner.booster_, X)
    if library_of(learner) == "xgboost":
        return readers.of_xgboost(learner.get_booster(), X, learner.missing)
    if library_of(learner) == "catboost":
        return readers.of_catboost(learner, X)
    if is_a(learner, "BaseGradientBoosting"):
        return readers.of_gradient_boosting(learner, X)
    return readers.of_histogram_boosting(learner, X)


def _bagged(learner: Any, X: Any, y: NDArray[Any], members: int) -> TreeFile:
    count = min(MOST_BAGGED_TREES, max(1, readers.MOST_LEAVES // len(y)))
    if is_a(learner, "BaseForest"):
        learner = copy.copy(learner)
        learner.estimators_, learner.n_jobs = learner.estimators_[:count], 1
    trees = getattr(learner, "estimators_", [learner])
    rivals = 0 if getattr(learner, "bootstrap", False) else len(trees)
    bagged = [
        BaggedTree(one.tree_, leaf, y, hasattr(learner, "classes_"), members, rivals)
        for one, leaf in zip(trees, learner.apply(X).reshape(len(y), -1).T, strict=True)
    ]
    has_midpoints = trees[0].splitter == "best" and is_numeric(X)
    dense = None
    if has_midpoints and np.prod(X.shape) <= MOST_DENSE_CELLS:
        dense = np.ascontiguousarray(records.as_dense(X), np.float32)
    cells: list[Cells] = []
    alone = np.zeros(len(y))
    for tree in bagged:
        own, log_odds = tree.evidence(dense)
        cells, alone = cells + own, alone + log_odds
    return TreeFile(members, bagged=bagged, cells=cells, alone=alone)
