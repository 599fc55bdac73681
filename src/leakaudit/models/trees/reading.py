"""From a model to the evidence in its trees, by the reader for each library."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models import records
from leakaudit.models.boosters import LightGbmBooster, XgboostBooster, library_of
from leakaudit.models.features import is_numeric
from leakaudit.models.hardening.evidence import HardenedBoosted, HardenedTree
from leakaudit.models.hardening.rewriting import hardening_of
from leakaudit.models.onnx_graph import OnnxModel
from leakaudit.models.outputs import final_step, is_a
from leakaudit.models.trainer import Trainer
from leakaudit.models.trees import boosted_readers as readers
from leakaudit.models.trees.bagged import UNEXPLAINED, BaggedTree
from leakaudit.models.trees.boosted import Boosted
from leakaudit.models.trees.class_weights import class_weights
from leakaudit.models.trees.onnx_reader import of_onnx
from leakaudit.models.trees.wrappers import BAGGED, Learner, tree_learners
from leakaudit.numerics.gibbs import Cells, Floats
from leakaudit.numerics.leaf_equations import LeafEquations
from leakaudit.numerics.leaf_system import affordable

# Two folds of a calibrator hold every member between them, and each further model adds time.
MOST_MODELS, MOST_BAGGED_TREES, MOST_DENSE_CELLS = 3, 200, 2**27
# The true members may miss the equations by this many times their noise, or lack this share of
# the rows that a forest counts.
LARGEST_MISFIT, MOST_UNEXPLAINED = 4, 0.01


@dataclass(frozen=True)
class TreeFile:
    """One model's evidence about each candidate, of whom about `share` are its training rows.

    A `boosted` model gives `equations`. A forest's `bagged` trees give `cells`, and log-odds for
    each record `alone`. It `is_partial` if the model has numbers that these leave out.
    """

    share: float
    is_alone: bool
    boosted: Boosted | None = None
    class_weights: Floats | None = None
    equations: list[LeafEquations] = field(default_factory=list)
    bagged: list[BaggedTree] = field(default_factory=list)
    cells: list[Cells] = field(default_factory=list)
    alone: Floats | float = 0.0
    is_partial: bool = False

    @property
    def tempering(self) -> float:
        """The share of their true weight that the counts are given."""
        return self.bagged[0].miscount / UNEXPLAINED if self.bagged else 1.0

    def is_explained_by(self, is_member: NDArray[np.bool_]) -> bool:
        """Whether it is the whole file, and the true members give its numbers as they must."""
        if self.equations:
            fits = np.mean([tree.misfit(is_member) for tree in self.equations]) < LARGEST_MISFIT
        else:
            fits = (
                np.mean([one.unexplained_share(is_member) for one in self.bagged])
                <= MOST_UNEXPLAINED
            )
        return self.is_alone and not self.is_partial and bool(fits)


def has_readable_trees(model: Any) -> bool:
    return any(tree_learners(Learner(model)))


def read_trees(
    whole: Learner, weights: Floats | None, trainer: Trainer | None, knows: float
) -> Iterator[TreeFile]:
    """`whole.share` of the candidates are members, and they are `knows` of all the members."""
    is_estimator = trainer is not None and trainer.kind == "estimator"
    settings = final_step(trainer.source).get_params() if trainer and is_estimator else {}
    for learner in islice(tree_learners(whole), MOST_MODELS):
        read, file = (
            _read(learner.model, learner.X, settings),
            TreeFile(learner.share, learner.is_alone),
        )
        if isinstance(read, Boosted):
            if hardening := hardening_of(learner.model):
                read = HardenedBoosted.of(read, learner.model, learner.X, hardening, learner.share)
            own, by_class = weights, class_weights(learner.model, read, learner.y)
            if by_class is not None:
                own = by_class[learner.y] * (1 if weights is None else weights)
            file, every = (
                replace(file, class_weights=by_class),
                read.equations(learner.y, own, knows),
            )
            if equations := list(affordable(every)):
                is_cut = any(every) or _fills_memory(len(read.trees), learner)
                is_partial = is_cut or read.loss is None
                yield replace(file, boosted=read, equations=equations, is_partial=is_partial)
        elif read:
            yield _bagged(file, learner, read, knows)


def _read(
    model: Any, X: Any, settings: Mapping[str, Any]
) -> Boosted | list[tuple[Any, Any]] | None:
    """Return a boosted model, or a forest's trees with each record's leaf in them."""
    if isinstance(model, OnnxModel):
        return of_onnx(model, X, settings)
    if isinstance(model, LightGbmBooster):
        return readers.of_lightgbm(model.booster, X)
    if isinstance(model, XgboostBooster):
        return readers.of_xgboost(model.booster, X, settings)
    if library_of(model) == "lightgbm":
        return readers.of_lightgbm(model.booster_, X)
    if library_of(model) == "xgboost":
        return readers.of_xgboost(model.get_booster(), X, model.get_params())
    if library_of(model) == "catboost":
        return readers.of_catboost(model, X)
    if is_a(model, "BaseGradientBoosting"):
        return readers.of_gradient_boosting(model, X)
    if not is_a(model, *BAGGED):
        return readers.of_histogram_boosting(model, X)
    if is_a(model, "BaseForest"):
        model, count = copy.copy(model), min(MOST_BAGGED_TREES, readers.MOST_LEAVES // X.shape[0])
        model.estimators_, model.n_jobs = model.estimators_[: max(1, count)], 1
    trees = [one.tree_ for one in getattr(model, "estimators_", [model])]
    return list(zip(trees, model.apply(X).reshape(X.shape[0], -1).T, strict=True))


def _bagged(
    file: TreeFile, learner: Learner, trees: list[tuple[Any, Any]], knows: float
) -> TreeFile:
    model, X, y = learner.model, learner.X, learner.y
    is_onnx, members = isinstance(model, OnnxModel), learner.share * len(y) / knows
    rivals = 0 if is_onnx or getattr(model, "bootstrap", False) else len(trees)
    is_classifier = is_onnx or hasattr(model, "classes_")
    bagged = [BaggedTree(*tree, y, is_classifier, members, rivals, knows) for tree in trees]
    if hardening := hardening_of(model):
        bagged = [HardenedTree.of(tree, model, hardening) for tree in bagged]
    # With part of the pool, a pair that fits a threshold is too often the wrong one.
    has_midpoints = (
        not is_onnx and knows == 1 and getattr(model, "estimator_", model).splitter == "best"
    )
    dense = None
    if has_midpoints and is_numeric(X) and np.prod(X.shape) <= MOST_DENSE_CELLS:
        dense = np.ascontiguousarray(records.as_dense(X), np.float32)
    cells: list[Cells] = []
    alone = np.zeros(len(y))
    for tree in bagged:
        own, log_odds = tree.evidence(dense)
        cells, alone = cells + own, alone + log_odds
    is_partial = len(trees) < len(getattr(model, "estimators_", trees))
    return replace(file, bagged=bagged, cells=cells, alone=alone, is_partial=is_partial)


def _fills_memory(trees: int, learner: Learner) -> bool:
    """Whether a reader, which takes whole rounds, may have stopped before the model's end."""
    return 2 * trees * len(learner.y) > readers.MOST_LEAVES
