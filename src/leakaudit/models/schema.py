"""What a fitted model says about the columns it was trained on."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline

from leakaudit.errors import InputError
from leakaudit.io.cells import Column
from leakaudit.models.adapters import Adapter
from leakaudit.models.boosters import library_of
from leakaudit.models.outputs import is_a


def input_width(model: Any) -> int | None:
    return getattr(model, "n_features_in_", None) or None


def input_columns(model: Any) -> list[str] | None:
    """List the columns that the model needs, or return None if it was fitted without names."""
    if isinstance(model, Adapter):
        return model.columns
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    if names is None:
        return None
    # LightGBM and CatBoost make up names for the columns of an array.
    stems = [str(name).removeprefix("Column_") for name in names]
    synthetic = stems == list(map(str, range(len(names))))
    return None if synthetic else [str(name) for name in names]


def describe_columns(model: Any, names: Sequence[str]) -> dict[str, Column]:
    """Return the categories or free text that the model expects in `names`, where it says."""
    if isinstance(model, Pipeline):
        # An imputer passes the columns on as they are.
        steps = (step for _, step in model.steps if not is_a(step, "SimpleImputer"))
        return describe_columns(next(steps, None), names)
    if is_a(model, "ColumnTransformer"):
        columns: dict[str, Column] = {}
        for name, transformer, _ in model.transformers_:
            chosen = [names[at] for at in model._transformer_to_input_indices[name]]
            columns |= describe_columns(transformer, chosen)
        return columns
    if is_a(model, "_BaseEncoder") and len(getattr(model, "categories_", ())) == len(names):
        return {
            name: Column(tuple(known.tolist()))
            for name, known in zip(names, model.categories_, strict=True)
        }
    if is_a(model, "_VectorizerMixin"):
        return dict.fromkeys(names, Column(free_text=True))
    if is_a(model, "BaseHistGradientBoosting"):
        encoded = describe_columns(model._preprocessor, names)
        return {name: Column(c.categories, categorical_dtype=True) for name, c in encoded.items()}
    for wrapped in ("best_estimator_", "estimator_"):
        if hasattr(inner := getattr(model, wrapped, None), "n_features_in_"):
            return describe_columns(inner, names)
    if is_a(model, "CalibratedClassifierCV"):
        return describe_columns(model.calibrated_classifiers_[0].estimator, names)
    if is_a(model, "_BaseHeterogeneousEnsemble") or library_of(model) == "leakaudit":
        members = getattr(model, "estimators_", getattr(model, "first_layer_", ()))
        return {k: v for inner in members for k, v in describe_columns(inner, names).items()}
    return {}


def own_categoricals(model: Any, names: Sequence[str]) -> dict[str, tuple[Column, Any]]:
    """Find the columns that a booster or an ONNX graph encodes by itself.

    Each has a `Column` and a missing value: "" if the model takes text, None if pandas categories.
    """
    model = getattr(model, "best_estimator_", model)
    text, library = Column(free_text=True), getattr(model, "libraries", [library_of(model)])
    if "catboost" in library:
        at = [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]
        return {names[position]: (text, "") for position in at}
    if "onnxruntime" in library:
        return dict.fromkeys(set(model.text_inputs) & set(names), (text, ""))
    if "xgboost" in library:
        booster = model.get_booster() if hasattr(model, "get_booster") else model.booster
        if "c" not in (booster.feature_types or ()):
            return {}
        # Only the categories' type is read: the library garbles those that aren't ASCII.
        known = booster.get_categories(export_to_arrow=True).to_arrow()
        return {
            name: (text if values.type == "string" else Column(), None)
            for name, (_, values) in zip(names, known, strict=True)
            if values is not None
        }
    if "lightgbm" in library:
        booster = model.booster_ if hasattr(model, "booster_") else model.booster
        at = booster.params.get("categorical_column") or booster.params.get("categorical_feature")
        known = booster.pandas_categorical or []
        if known and len(known) != len(at or ()):
            raise InputError(
                "This LightGBM model doesn't say which columns were pandas categories. Audit it"
                " from Python, with the frames that it was fitted on."
            )
        return {
            names[i]: (Column(tuple(values)), None)
            for i, values in zip(at or (), known, strict=False)
        }
    return {}
