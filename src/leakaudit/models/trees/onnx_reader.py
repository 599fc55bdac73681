"""The trees of an ONNX file. It keeps their leaves' values, and no counts."""

import copy
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.extras import require
from leakaudit.models.onnx_graph import OnnxModel
from leakaudit.models.trees.boosted import Boosted, BoostedTree
from leakaudit.models.trees.boosted_readers import MOST_LEAVES

LOSSES: dict[bytes, Any] = {b"LOGISTIC": "logistic", b"SOFTMAX": "softmax"}


def ensemble_node(file: Any) -> Any:
    kinds = "TreeEnsembleClassifier", "TreeEnsembleRegressor"
    nodes = [node for node in file.graph.node if node.op_type in kinds]
    return nodes[0] if len(nodes) == 1 else None


def of_onnx(
    model: OnnxModel, X: Any, settings: Mapping[str, Any]
) -> Boosted | list[tuple[Any, NDArray[np.intp]]] | None:
    """Return a boosted model, or a classification forest's trees with each record's leaves.

    The file lacks the training `settings`. LightGBM's and scikit-learn's defaults fill any gaps.
    """
    onnx, file = require("onnx", "onnx"), copy.deepcopy(model.graph)
    node = ensemble_node(file)
    given = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
    kind = "class" if node.op_type.endswith("Classifier") else "target"
    if f"{kind}_weights" not in given:
        return None
    tree, leaf, output, weight = (
        np.array(given[f"{kind}_{name}"]) for name in ("treeids", "nodeids", "ids", "weights")
    )
    outputs, loss = int(output.max()) + 1, LOSSES.get(given.get("post_transform", b""))
    total = int(tree.max()) + 1
    count = min(total, max(2, MOST_LEAVES // X.shape[0] // outputs) * outputs)
    values = [np.zeros((leaf[tree == at].max() + 1, outputs)) for at in range(count)]
    for at, own in enumerate(values):
        own[leaf[tree == at], output[tree == at]] = weight[tree == at]
    leaves = _leaves(file, node, given, np.unique(np.c_[tree, leaf][tree < count], axis=0), X)
    if kind == "class" and loss is None:
        shares = [
            one * total if outputs > 1 else np.c_[1 - one * total, one * total] for one in values
        ]
        return [(_uncounted(one), own) for one, own in zip(shares, leaves.T, strict=True)]
    trees = [BoostedTree(at % outputs, own[:, at % outputs]) for at, own in enumerate(values)]
    margins = sum(own[at] for own, at in zip(values, leaves.T, strict=True))
    is_xgboost = "reg_lambda" in settings and "num_leaves" not in settings
    return Boosted(
        trees,
        leaves,
        margins + np.array(given.get("base_values") or [0.0])[:outputs],
        loss or "squared",
        rate=settings.get("learning_rate") or (0.3 if is_xgboost else 0.1),
        penalty=_first_given(settings, ("reg_lambda", "l2_regularization"), float(is_xgboost)),
        hessian_scale=_hessian_scale(outputs, is_xgboost, "l2_regularization" in settings),
        sampled=(settings.get("subsample") or 1) if settings.get("subsample_freq", 1) else 1,
    )


def _first_given(settings: Mapping[str, Any], names: tuple[str, ...], default: float) -> float:
    return next((settings[name] for name in names if settings.get(name) is not None), default)


def _hessian_scale(outputs: int, is_xgboost: bool, is_histogram: bool) -> float:
    return 1.0 if outputs == 1 or is_histogram else 2.0 if is_xgboost else outputs / (outputs - 1)


def _uncounted(shares: NDArray[np.float64]) -> Any:
    """Stand in for a scikit-learn tree whose counts were removed."""
    nothing = np.zeros(len(shares))
    return SimpleNamespace(
        value=np.where(shares > 1e-6, shares, 0)[:, None], n_node_samples=nothing
    )


def _leaves(
    file: Any, node: Any, given: Mapping[str, Any], pairs: NDArray[np.intp], X: Any
) -> NDArray[np.intp]:
    """Run the same trees with each leaf's number as its value, and an output for each tree."""
    onnx, (tree, leaf) = require("onnx", "onnx"), pairs.T.tolist()
    numbered = onnx.helper.make_node(
        "TreeEnsembleRegressor",
        node.input,
        ["leaf_numbers"],
        domain=node.domain,
        n_targets=max(tree) + 1,
        target_treeids=tree,
        target_ids=tree,
        target_nodeids=leaf,
        target_weights=list(map(float, leaf)),
        **{name: value for name, value in given.items() if name.startswith("nodes_") and value},
    )
    file.graph.node.append(numbered)
    file.graph.output.append(onnx.ValueInfoProto(name="leaf_numbers"))
    return np.asarray(OnnxModel(file, "leaf_numbers").raw(X), np.intp)
