"""Checks on the trees in a skops file, since scikit-learn follows their indices unchecked."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models.outputs import is_a
from leakaudit.models.parts import parts

TREES = {
    "sklearn.tree._tree.Tree",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
}
BITSET_WORDS = 8


def check_trees(model: Any) -> tuple[bool, bool]:
    """Rebuild search trees. Return whether the rest are sound, and whether all were reached."""
    verdicts = [(id(tree), is_sound) for part in parts(model) for tree, is_sound in _owned(part)]
    names = {name.rpartition(".")[2] for name in TREES}
    every = {id(part) for part in parts(model) if is_a(part, *names)}
    return all(is_sound for _, is_sound in verdicts), every <= dict(verdicts).keys()


def _owned(part: Any) -> Iterator[tuple[Any, bool]]:
    """Yield each tree that `part` owns, and whether its paths all end and read real columns."""
    width = getattr(part, "n_features_in_", 0)
    if is_a(part, "BaseHistGradientBoosting"):
        for tree in (tree for trees in getattr(part, "_predictors", ()) for tree in trees):
            yield tree, _histogram_tree_is_sound(tree, part._bin_mapper.is_categorical_, width)
    elif is_a(part, "BaseForest", "BaseGradientBoosting"):
        # These hand their input to their trees without the trees checking its width.
        for tree in np.ravel(getattr(part, "estimators_", ())):
            yield tree, tree.n_features_in_ <= width
    elif is_a(tree := getattr(part, "tree_", None), "Tree") and tree is not None:
        yield tree, 0 < tree.node_count <= tree.capacity and _tree_is_sound(tree, width)
    elif is_a(part, "NeighborsBase") and getattr(part, "_tree", None) is not None:
        metric = {"metric": part.effective_metric_, **part.effective_metric_params_}
        part._tree = type(part._tree)(part._fit_X, part.leaf_size, **metric)
        yield part._tree, True


def _tree_is_sound(tree: Any, width: int) -> bool:
    left, width = tree.children_left, min(width, tree.n_features)
    return _paths_are_sound(left, tree.children_right, tree.feature, left != -1, width)


def _histogram_tree_is_sound(tree: Any, has_categories: NDArray[Any], width: int) -> bool:
    nodes, bitsets = tree.nodes, tree.raw_left_cat_bitsets
    splits, width = nodes["is_leaf"] == 0, min(width, len(has_categories))
    by_category = nodes[splits & (nodes["is_categorical"] != 0)]
    return bool(
        _paths_are_sound(nodes["left"], nodes["right"], nodes["feature_idx"], splits, width)
        and bitsets.shape[1:] == (BITSET_WORDS,)
        and (by_category["bitset_idx"] < len(bitsets)).all()
        and has_categories[by_category["feature_idx"]].all()
    )


def _paths_are_sound(
    left: NDArray[Any], right: NDArray[Any], column: NDArray[Any], splits: NDArray[Any], width: int
) -> bool:
    forward = np.minimum(left, right) > np.arange(len(left))
    inside = (np.maximum(left, right) < len(left)) & (column >= 0) & (column < width)
    return len(left) > 0 and bool((forward & inside)[splits].all())
