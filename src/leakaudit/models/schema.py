"""What a fitted model says about the columns it was trained on."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline

from leakaudit.io.cells import Column
from leakaudit.models.outputs import is_a


def input_columns(model: Any) -> list[str] | None:
    """The columns that the model must be given, or None if it was fitted without names."""
    names = getattr(model, "feature_names_in_", None)
    if names is None:
        return None
    # LightGBM makes up names for the columns of an array.
    made_up = list(names) == [f"Column_{position}" for position in range(len(names))]
    return None if made_up else [str(name) for name in names]


def describe_columns(model: Any, names: Sequence[str]) -> dict[str, Column]:
    """The categories or free text that the model expects in those of `names` it tells of."""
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
    if is_a(model, "_BaseHeterogeneousEnsemble"):
        return {
            k: v for inner in model.estimators_ for k, v in describe_columns(inner, names).items()
        }
    return {}
