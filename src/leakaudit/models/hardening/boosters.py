"""LightGBM, XGBoost and CatBoost, each rewritten through its own text format."""

import copy
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.hardening.editor import Editor, Floats, refuse_unknown_fields

LIGHTGBM_SUMS = (
    *("split_gain", "leaf_weight", "leaf_count"),
    *("internal_value", "internal_weight", "internal_count"),
)
LIGHTGBM_NEEDED = (
    *("num_leaves", "num_cat", "split_feature", "threshold", "decision_type", "left_child"),
    *("right_child", "leaf_value", "cat_boundaries", "cat_threshold", "is_linear", "shrinkage"),
)
XGBOOST_SUMS = "base_weights", "loss_changes", "sum_hessian"
XGBOOST_NEEDED = (
    *("categories", "categories_nodes", "categories_segments", "categories_sizes", "default_left"),
    *("id", "left_children", "parents", "right_children", "split_conditions", "split_indices"),
    *("split_type", "tree_param"),
)
CATBOOST_NEEDED = "features_info", "model_info", "oblivious_trees", "trees", "scale_and_bias"


def of_lightgbm(booster: Any, editor: Editor) -> Any:
    text, _, rest = booster.model_to_string().partition("end of trees")
    header, *trees = (
        dict(line.partition("=")[::2] for line in block.splitlines() if line)
        for block in re.split(r"\nTree=\d+\n", text)
    )
    # The sizes are offsets into the text, and the infos are each column's range or categories.
    del header["tree_sizes"]
    header["feature_infos"] = " ".join(["none"] * len(header["feature_infos"].split()))
    if names := _new_names(editor, booster.feature_name()):
        header["feature_names"] = " ".join(name.replace(" ", "_") for name in names)
    values, thresholds, columns, kinds = (
        np.array(" ".join(tree[name] for tree in trees).split(), float)
        for name in ("leaf_value", "threshold", "split_feature", "decision_type")
    )
    numeric, values = kinds % 2 == 0, editor.noisy_leaves(values)
    thresholds[numeric] = editor.rounded(columns[numeric].astype(int), thresholds[numeric], float)
    blocks, end = ["\n".join(f"{k}={v}" if v else k for k, v in header.items())], 0
    for at, tree in enumerate(trees):
        refuse_unknown_fields(tree, LIGHTGBM_SUMS + LIGHTGBM_NEEDED)
        start, end = end, end + int(tree["num_leaves"])
        tree |= {name: " ".join("0" * len(tree[name].split())) for name in LIGHTGBM_SUMS}
        tree["leaf_value"] = " ".join(map(repr, values[start:end].tolist()))
        tree["threshold"] = " ".join(map(repr, thresholds[start - at : end - at - 1].tolist()))
        blocks.append("\n".join([f"Tree={at}", *map("=".join, tree.items())]))
    settings = re.sub(r"(?m)^\[(\w*seed|valid): .*\n", "", rest[rest.index("parameters:") :])
    # It keeps no notes of a user's, so the stamp takes the place of the training file's name.
    settings = re.sub(r"(?m)^\[data: .*", f"[data: {editor.hardening.stamp}]", settings)
    edited = type(booster)(model_str="\n\n".join([*blocks, "\nend of trees", settings]))
    edited.params = {k: v for k, v in booster.params.items() if not _is_seed(k)}
    edited.pandas_categorical = booster.pandas_categorical
    return edited


def sizes_in_lightgbm(booster: Any) -> Floats:
    # A tree without a split may list no sum for its one leaf.
    sums = re.findall(r"(?m)^leaf_weight=(.*)", booster.model_to_string())
    return np.array(" ".join(own or "0" for own in sums).split(), float)


def of_xgboost(booster: Any, editor: Editor) -> Any:
    settings = json.loads(booster.save_config())
    saved = _saved_xgboost(booster)
    learner, trees = saved["learner"], _xgboost_trees(saved)
    if not trees or any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
        raise InputError("Only XGBoost's trees with one value in each leaf can be hardened.")
    learner["attributes"] = {"hardened": editor.hardening.stamp}
    learner["feature_names"] = _new_names(editor, own := learner["feature_names"]) or own
    start = learner["learner_model_param"]
    start["base_score"] = json.dumps(
        editor.noisy_start(json.loads(start["base_score"]), True).tolist()
    )
    numbers, columns, kinds, left = (
        np.concatenate([tree[name] for tree in trees])
        for name in ("split_conditions", "split_indices", "split_type", "left_children")
    )
    # A leaf keeps its value where a split keeps its threshold. A value at that goes right.
    numeric = (left >= 0) & (kinds == 0) & (numbers != 0)
    below = np.nextafter(numbers[numeric].astype(np.float32), -np.inf)
    rounded = editor.rounded(columns[numeric], below, np.float32)
    numbers[numeric] = np.where(rounded == below, numbers[numeric], rounded)
    numbers[left < 0] = editor.noisy_leaves(numbers[left < 0])
    ends = np.cumsum([len(tree["split_indices"]) for tree in trees])
    for tree, own in zip(trees, np.split(numbers, ends), strict=False):
        refuse_unknown_fields(tree, XGBOOST_SUMS + XGBOOST_NEEDED)
        tree |= {name: [0.0] * len(tree[name]) for name in XGBOOST_SUMS}
        tree["split_conditions"] = own.tolist()
    edited = type(booster)(model_file=bytearray(json.dumps(saved).encode()))
    settings["learner"]["learner_model_param"] = start
    # These include the seed and the generator's state.
    settings["learner"]["generic_param"] = json.loads(edited.save_config())["learner"][
        "generic_param"
    ]
    edited.load_config(json.dumps(settings))
    return edited


def sizes_in_xgboost(booster: Any) -> Floats:
    trees = _xgboost_trees(_saved_xgboost(booster))
    nodes = (pair for t in trees for pair in zip(t["sum_hessian"], t["left_children"], strict=True))
    return np.array([size for size, left in nodes if left < 0])


def _saved_xgboost(booster: Any) -> Any:
    """Its wrapper predicts with the rounds up to the best one, and the others would only leak."""
    best = booster.attr("best_iteration")
    return json.loads((booster if best is None else booster[: int(best) + 1]).save_raw("json"))


def _xgboost_trees(saved: dict[str, Any]) -> list[dict[str, Any]]:
    inner = saved["learner"]["gradient_booster"]
    return list(inner.get("gbtree", inner)["model"].get("trees", ()))


def refuse_unsuitable_catboost(model: Any) -> None:
    if model.get_all_params().get("grow_policy", "SymmetricTree") != "SymmetricTree":
        raise InputError("Only CatBoost's symmetric trees, its default, can be hardened.")
    if model.get_cat_feature_indices() or model.get_text_feature_indices():
        raise InputError(
            "CatBoost predicts from each category's or word's exact counts of labels, so those"
            " can't be removed. Encode such columns in a Pipeline before it."
        )


def of_catboost(model: Any, editor: Editor) -> Any:
    edited = copy.deepcopy(model) if editor.X is None else _stripped_catboost(model, editor)
    # A copy's values are read-only until its trees are cut, here to all of them.
    edited.shrink(edited.tree_count_)
    values = edited.get_leaf_values().reshape(edited.get_tree_leaf_counts().sum(), -1)
    edited.set_leaf_values(editor.noisy_leaves(values).ravel())
    scale, bias = edited.get_scale_and_bias()
    edited.set_scale_and_bias(scale, editor.noisy_start(np.ravel(bias)).tolist())
    edited.get_metadata()["hardened"] = editor.hardening.stamp
    return edited


def _stripped_catboost(model: Any, editor: Editor) -> Any:
    def without_counts(part: dict[str, Any]) -> dict[str, Any]:
        if "leaf_weights" in part:
            part["leaf_weights"] = [0] * len(part["leaf_weights"])
        part |= dict.fromkeys(part.keys() & {"weight", "random_seed", "random_state"}, 0)
        return part

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json")
        saved = json.loads(path.read_bytes(), object_hook=without_counts)
        refuse_unknown_fields(saved, CATBOOST_NEEDED)
        refuse_unknown_fields(saved["features_info"], ["float_features"])
        notes = saved["model_info"]
        saved["model_info"] = {k: notes[k] for k in notes.keys() & {"params", "class_params"}}
        saved["model_info"]["output_options"] = "{}"
        names = _new_names(editor, model.feature_names_)
        for feature in saved["features_info"]["float_features"]:
            at, borders = feature["flat_feature_index"], feature.get("borders") or []
            # Splits refer to borders by their places, so the number and the order are kept.
            rounded = editor.rounded([at] * len(borders), borders, np.float32)
            feature["borders"] = np.sort(rounded).tolist()
            feature |= {"feature_id": names[at]} if names else {}
        path.write_text(json.dumps(saved))
        edited = type(model)().load_model(str(path), format="json")
    edited._init_params = {k: v for k, v in model._init_params.items() if not _is_seed(k)}
    return edited


def _new_names(editor: Editor, old: list[str]) -> list[str] | None:
    """An encoder's columns are named after its categories, some of which are gone."""
    frame = None if editor.X is None else records.as_frame(editor.X)
    return None if frame is None or not old else list(map(str, frame.columns))


def _is_seed(setting: str) -> bool:
    return setting.endswith(("seed", "random_state"))
