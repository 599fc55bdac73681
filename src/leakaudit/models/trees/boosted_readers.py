"""Each library's boosted trees in one form. A reader gives None for what it doesn't know."""

import copy
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from leakaudit.models import records
from leakaudit.models.trees.boosted import Boosted, BoostedTree

# The most records times trees that are read. The first trees are a model in their own right.
MOST_LEAVES = 2**23
LOSSES: dict[str, Any] = {
    **dict.fromkeys(("binary", "cross_entropy", "binary:logistic", "reg:logistic"), "logistic"),
    **dict.fromkeys(("multiclass", "multi:softprob", "multi:softmax"), "softmax"),
    **dict.fromkeys(("regression", "reg:squarederror", "squared_error"), "squared"),
}


def _rounds(X: Any, outputs: int, available: int) -> int:
    return min(available, max(2, MOST_LEAVES // (int(X.shape[0]) * outputs)))


def of_lightgbm(booster: Any, X: Any) -> Boosted:
    outputs = booster.num_model_per_iteration()
    rounds = _rounds(X, outputs, booster.current_iteration())
    text, _, settings = booster.model_to_string(rounds).partition("end of trees")
    lines = (line[1:-1].partition(": ") for line in settings.splitlines() if line[:1] == "[")
    given, trees = {name: value for name, _, value in lines}, []
    for at, block in enumerate(text.split("\nTree=")[1:]):
        fields = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
        values, counts, covers = (
            np.array(fields[f"leaf_{name}"].split(), float) for name in ("value", "count", "weight")
        )
        trees.append(BoostedTree(at % outputs, values, counts, covers))
    is_plain = given.get("boosting") == "gbdt" and given.get("linear_tree") == "0"
    loss = LOSSES.get(given["objective"]) if is_plain else None
    return Boosted(
        trees,
        booster.predict(X, num_iteration=rounds, pred_leaf=True),
        booster.predict(X, num_iteration=rounds, raw_score=True),
        loss,
        rate=float(given.get("learning_rate", 1)),
        penalty=float(given.get("lambda_l2", 0)),
        hessian_scale=outputs / (outputs - 1) if loss == "softmax" else 1.0,
        sampled=float(given["bagging_fraction"]) if int(given.get("bagging_freq", 0)) else 1.0,
        positive_weight=float(given.get("scale_pos_weight", 1)),
        lifts_rarer_class=given.get("is_unbalance") == "1",
    )


def of_xgboost(booster: Any, X: Any, given: Mapping[str, Any]) -> Boosted | None:
    """A booster from a file has lost its settings, so any that are `given` come first."""
    import xgboost

    learner = json.loads(booster.save_raw("json"))["learner"]
    model, loss = learner["gradient_booster"].get("model", {}), learner["objective"]["name"]
    outputs = max(1, int(learner["learner_model_param"]["num_class"]))
    if loss not in LOSSES or len(model.get("trees", ())) != outputs * booster.num_boosted_rounds():
        return None
    settings = json.loads(booster.save_config())["learner"]["gradient_booster"]["tree_train_param"]
    names = {"learning_rate": "eta", "reg_lambda": "lambda", "subsample": "subsample"}
    settings |= {own: given[name] for name, own in names.items() if given.get(name) is not None}
    rows = xgboost.DMatrix(
        X, missing=given.get("missing", np.nan), enable_categorical=records.as_frame(X) is not None
    )
    rounds = 0, _rounds(X, outputs, booster.num_boosted_rounds())
    # A leaf keeps its value where a split keeps its threshold.
    trees = [
        BoostedTree(
            at % outputs, np.array(one["split_conditions"]), None, np.array(one["sum_hessian"])
        )
        for at, one in enumerate(model["trees"][: rounds[1] * outputs])
    ]
    return Boosted(
        trees,
        booster.predict(rows, iteration_range=rounds, pred_leaf=True),
        booster.predict(rows, iteration_range=rounds, output_margin=True),
        LOSSES[loss],
        rate=float(settings["eta"]),
        penalty=float(settings["lambda"]),
        hessian_scale=2.0 if outputs > 1 else 1.0,
        sampled=float(settings["subsample"]),
        positive_weight=float(
            learner["objective"].get("reg_loss_param", {}).get("scale_pos_weight", 1)
        ),
    )


def of_catboost(model: Any, X: Any) -> Boosted:
    """Its leaf values take several Newton steps, so only the counts are used."""
    rounds = _rounds(X, 1, model.tree_count_)
    counts = np.split(catboost_counts(model), np.cumsum(model.get_tree_leaf_counts()))[:rounds]
    leaves = model.calc_leaf_indexes(X, ntree_end=rounds, thread_count=1)
    trees = [BoostedTree(0, own, own) for own in counts]
    return Boosted(trees, leaves, np.zeros(X.shape[0]), counts_are_weighted=True)


def catboost_counts(model: Any) -> Any:
    if len(model.get_leaf_values()) == model.get_tree_leaf_counts().sum():
        return model.get_leaf_weights()
    # That method fails with more than two classes.
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := f"{folder}/model.json", format="json")
        trees = json.loads(Path(path).read_bytes()).get("oblivious_trees", ())
    return np.array([weight for tree in trees for weight in tree["leaf_weights"]], float)


def of_gradient_boosting(model: Any, X: Any) -> Boosted:
    outputs, first = model.estimators_.shape[1], copy.copy(model)
    first.estimators_ = model.estimators_[: _rounds(X, outputs, len(model.estimators_))]
    trees = [
        BoostedTree(
            at % outputs, one.tree_.value[:, 0, 0] * model.learning_rate, one.tree_.n_node_samples
        )
        for at, one in enumerate(first.estimators_.flat)
    ]
    return Boosted(
        trees,
        first.apply(X),
        getattr(first, "decision_function", first.predict)(X),
        _loss(model, outputs),
        rate=model.learning_rate,
        hessian_scale=outputs / (outputs - 1) if outputs > 1 else 1.0,
        sampled=model.subsample,
    )


def of_histogram_boosting(model: Any, X: Any) -> Boosted:
    """It can't be asked for leaves, so copies of its trees predict their leaves' numbers."""
    outputs, X = model.n_trees_per_iteration_, model._preprocess_X(X, reset=False)
    categories, trees, leaves = model._bin_mapper.make_known_categories_bitsets(), [], []
    margins = np.zeros((len(X), outputs)) + model._baseline_prediction
    for predictors in model._predictors[: _rounds(X, outputs, model.n_iter_)]:
        for output, predictor in enumerate(predictors):
            nodes, numbered = predictor.nodes, copy.deepcopy(predictor)
            numbered.nodes["value"] = np.arange(len(nodes))
            leaves.append(numbered.predict(X, *categories, n_threads=1).astype(np.int32))
            margins[:, output] += nodes["value"][leaves[-1]]
            trees.append(BoostedTree(output, nodes["value"], nodes["count"]))
    loss, rate = _loss(model, outputs), model.learning_rate
    return Boosted(trees, np.column_stack(leaves), margins, loss, rate, model.l2_regularization)


def _loss(model: Any, outputs: int) -> Any:
    if model.loss == "log_loss":
        return "logistic" if outputs == 1 else "softmax"
    return LOSSES.get(model.loss)
