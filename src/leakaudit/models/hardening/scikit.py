"""scikit-learn's trees, forests and both kinds of boosting, changed in place."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.models.hardening.editor import Editor, Floats, refuse_unknown_fields
from leakaudit.models.outputs import is_a
from leakaudit.numerics.compiled import compiled

TREE_SUMS = "impurity", "n_node_samples", "weighted_n_node_samples"
TREE_NEEDED = (
    *("left_child", "right_child", "feature", "threshold", "missing_go_to_left"),
    *("left_cat_bitset", "split_kind"),
)
HISTOGRAM_SUMS = "count", "gain", "bin_threshold"
HISTOGRAM_NEEDED = (
    *("value", "feature_idx", "num_threshold", "missing_go_to_left", "left", "right", "depth"),
    *("is_leaf", "is_categorical", "bitset_idx"),
)


def edit(model: Any, editor: Editor) -> None:
    model.hardened_ = editor.hardening.stamp
    if is_a(model, "BaseHistGradientBoosting"):
        _edit_histogram_boosting(model, editor)
        return
    is_boosted, trees, X = is_a(model, "BaseGradientBoosting"), _trees(model), editor.X
    if X is not None and is_a(model, "BaseForest"):
        X = model._validate_X_predict(X)
    elif X is not None:
        X = trees[0]._validate_X_predict(X, check_input=True)
    for one in trees if X is not None else ():
        one.tree_ = _stripped(one.tree_, replace(editor, X=X), is_boosted)
    if not editor.hardening.noise:
        return
    leaves = [one.tree_.children_left < 0 for one in trees]
    values = np.concatenate([one.tree_.value[own] for one, own in zip(trees, leaves, strict=True)])
    if is_boosted:
        values = editor.noisy_leaves(values * model.learning_rate) / model.learning_rate
    elif hasattr(model, "classes_"):
        values = editor.resampled(values)
    else:
        values = editor.noisy_leaves(values)
    ends = np.cumsum([own.sum() for own in leaves])
    for one, own, noisy in zip(trees, leaves, np.split(values, ends), strict=False):
        one.tree_.value[own] = noisy
    if is_a(start := getattr(model, "init_", None), "DummyRegressor"):
        model.init_.constant_ = editor.noisy_start(model.init_.constant_)
    elif is_a(start, "DummyClassifier"):
        shares = editor.noisy_start(model.init_.class_prior_, may_be_shares=True)
        model.init_.class_prior_ = shares / shares.sum()


def sizes_in(model: Any) -> Floats:
    if is_a(model, "BaseHistGradientBoosting"):
        nodes = np.concatenate([one.nodes for trees in model._predictors for one in trees])
        return np.asarray(nodes["count"][nodes["is_leaf"] == 1], float)
    trees = [one.tree_ for one in _trees(model)]
    return np.concatenate([one.n_node_samples[one.children_left < 0] for one in trees], dtype=float)


def _trees(model: Any) -> list[Any]:
    trees = getattr(model, "estimators_", [model])
    return list(trees.flat if isinstance(trees, np.ndarray) else trees)


def _stripped(original: Any, editor: Editor, is_boosted: bool) -> Any:
    kind, arguments, state = original.__reduce__()
    old, values = state["nodes"], state["values"]
    refuse_unknown_fields(old.dtype.names, TREE_SUMS + TREE_NEEDED)
    left, right, kept = old["left_child"], old["right_child"], np.arange(len(old))
    if not is_boosted and (fewest := editor.hardening.fewest) > 1:
        sizes, weights = old["n_node_samples"].copy(), old["weighted_n_node_samples"].copy()
        means = values.reshape(len(old), -1)
        kept, left, right, means = _pruned(left.copy(), right.copy(), sizes, weights, means, fewest)
        values = means.reshape(-1, *values.shape[1:])
    nodes, is_leaf = np.zeros(len(kept), old.dtype), left < 0
    for name in set(TREE_NEEDED) & set(old.dtype.names):
        nodes[name][~is_leaf] = old[name][kept][~is_leaf]
    nodes["left_child"], nodes["right_child"] = left, right
    nodes["feature"][is_leaf] = nodes["threshold"][is_leaf] = -2
    # An inner node's value is the mean of its leaves', weighted by their counts.
    values = np.where(is_leaf[:, None, None], values, 0)
    tree, splits = kind(*arguments), np.flatnonzero(~is_leaf)
    tree.__setstate__(state | {"nodes": nodes, "values": values, "node_count": len(nodes)})
    paths = sparse.csc_array(tree.decision_path(editor.X))[:, splits]
    columns, thresholds = nodes["feature"][splits], nodes["threshold"][splits]
    tree.threshold[splits] = editor.rounded(columns, thresholds, np.float32, paths)
    return tree


@compiled
def _pruned(
    left: NDArray[np.intp],
    right: NDArray[np.intp],
    sizes: NDArray[np.intp],
    weights: Floats,
    means: Floats,
    fewest: int,
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp], Floats]:
    """Drop each split that has a side of under `fewest` rows, and keep what is under the other.

    The small side's rows are spread over the leaves that take its place, so no mean is biased.
    Return the nodes that are kept, their new children, and their new means.
    """
    kept, children, count = np.zeros(len(left), np.intp), np.full((2, len(left)), -1), 1
    # What was spread over each kept node from above: its share of the weight, and its sum.
    spread, sums = np.zeros(len(left)), np.zeros(means.shape)
    for at in range(len(left)):
        if at == count:
            break
        node = kept[at]
        while left[node] >= 0:
            small, large = left[node], right[node]
            if sizes[small] > sizes[large]:
                small, large = large, small
            if sizes[large] < fewest:
                break
            if sizes[small] >= fewest:
                for side, child in enumerate((left[node], right[node])):
                    kept[count], children[side, at] = child, count
                    spread[count], sums[count], count = spread[at], sums[at], count + 1
                break
            share = (1 - spread[at]) * weights[small] / weights[node]
            sums[at] += share * means[small]
            spread[at], node = spread[at] + share, large
        kept[at] = node
        sums[at] += (1 - spread[at]) * means[node]
    return kept[:count], children[0, :count], children[1, :count], sums[:count]


def _edit_histogram_boosting(model: Any, editor: Editor) -> None:
    trees = [one for trees in model._predictors for one in trees]
    nodes = np.concatenate([one.nodes for one in trees])
    refuse_unknown_fields(nodes.dtype.names or (), HISTOGRAM_SUMS + HISTOGRAM_NEEDED)
    for name in HISTOGRAM_SUMS:
        nodes[name] = 0
    is_leaf = nodes["is_leaf"] == 1
    nodes["value"][is_leaf], nodes["value"][~is_leaf] = (
        editor.noisy_leaves(nodes["value"][is_leaf]),
        0,
    )
    if editor.X is not None:
        seen = replace(editor, X=model._preprocess_X(editor.X, reset=False))
        numeric = (nodes["is_leaf"] | nodes["is_categorical"]) == 0
        columns, thresholds = nodes["feature_idx"][numeric], nodes["num_threshold"][numeric]
        nodes["num_threshold"][numeric] = seen.rounded(columns, thresholds, float)
    ends = np.cumsum([len(one.nodes) for one in trees])
    for one, own in zip(trees, np.split(nodes, ends), strict=False):
        one.nodes = own.copy()
    model._baseline_prediction = editor.noisy_start(model._baseline_prediction)
    # Prediction needs the bins only for their codes of categories.
    bins = model._bin_mapper
    bins.n_bins_non_missing_ = bins.n_bins_non_missing_ * bins.is_categorical_
    bins.bin_thresholds_ = [
        edges if is_categorical else np.empty(0)
        for edges, is_categorical in zip(bins.bin_thresholds_, bins.is_categorical_, strict=True)
    ]
