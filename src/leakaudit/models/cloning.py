"""An unfitted copy of a model that can be trained on any subset of the records."""

from typing import Any

from sklearn.base import clone

from leakaudit.errors import InputError
from leakaudit.models.outputs import final_step, is_a

THREAD_SAFE = (
    "lightgbm.",
    "xgboost.",
    "sklearn.compose.",
    "sklearn.ensemble._forest",
    "sklearn.ensemble._gb",
    "sklearn.feature_extraction.",
    "sklearn.impute._base",
    "sklearn.linear_model._logistic",
    "sklearn.pipeline",
    "sklearn.preprocessing.",
    "sklearn.tree.",
)


def retrainable_copy(model: Any) -> Any:
    """Return an unfitted copy, or explain why cloning the model can't give shadows."""
    remedy = "Say how it is trained with train(X, y, seed), or with --train."
    try:
        blank = blank_copy(model)
    except (TypeError, RuntimeError) as problem:
        name = type(model).__name__
        raise InputError(f"The {name} can't be cloned to train shadows. {remedy}") from problem
    learner = final_step(blank)
    candidates = learner, getattr(learner, "estimator", None)
    if any(is_a(part, "FrozenEstimator") for part in candidates):
        raise InputError(
            "The model's classifier is frozen, so a clone would not be retrained and the audit"
            f" would miss its leakage. {remedy}"
        )
    return blank


def blank_copy(model: Any) -> Any:
    """Return a clone that is silent, uses one core, and accepts unknown categories."""
    blank = clone(model)
    _pin_schema(model, blank)
    for part in _estimators(blank):
        settings = part.get_params(deep=False)
        # LogisticRegression ignores n_jobs, and warns if it is set.
        if "n_jobs" in settings and not is_a(part, "LogisticRegression"):
            part.set_params(n_jobs=1)
        if settings.get("verbose") not in (None, 0, -1):
            part.set_params(verbose=False)
        if type(part).__module__.startswith("lightgbm."):
            # By default LightGBM times two layouts, which is slower and not reproducible.
            part.set_params(verbose=-1, force_row_wise=not settings.get("force_col_wise"))
        if type(part).__module__.startswith("catboost."):
            part.set_params(thread_count=1, allow_writing_files=False)
        if settings.get("handle_unknown") == "error":
            if is_a(part, "OneHotEncoder"):
                part.set_params(handle_unknown="ignore")
            elif is_a(part, "OrdinalEncoder"):
                part.set_params(handle_unknown="use_encoded_value", unknown_value=-2)
    return blank


def seeded(blank: Any, seed: int) -> Any:
    """Return a clone in which `seed` decides every random choice."""
    model = clone(blank)
    for offset, part in enumerate(_estimators(model)):
        if "random_state" in part.get_params(deep=False):
            part.set_params(random_state=(seed + offset) % 2**31)
        splitter = getattr(part, "cv", None)
        if splitter is not None and getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed
    return model


def is_thread_safe(model: Any) -> bool:
    """Whether every part is known to keep no global state, and fitting mostly frees the GIL."""
    return all(
        type(part).__module__.startswith(THREAD_SAFE)
        and getattr(part, "solver", None) != "liblinear"
        and not is_a(part, "FunctionTransformer")
        for part in _estimators(model)
    )


def _estimators(model: Any) -> list[Any]:
    """List `model` and its nested estimators, except frozen ones, which belong to the caller."""
    nested = [model, *model.get_params(deep=True).values()]
    return [
        part
        for part in nested
        if hasattr(part, "set_params")
        and not isinstance(part, type)
        and not is_a(part, "FrozenEstimator")
    ]


def _pin_schema(fitted: Any, blank: Any) -> None:
    """Keep the model's choice of columns and category codes.

    A selector by dtype may see other dtypes in a file, and a subset may lack a category.
    """
    if is_a(fitted, "Pipeline"):
        for (_, step), (_, blank_step) in zip(fitted.steps, blank.steps, strict=True):
            _pin_schema(step, blank_step)
    elif is_a(fitted, "ColumnTransformer") and hasattr(fitted, "transformers_"):
        chosen = {name: columns for name, _, columns in fitted.transformers_}
        blank.transformers = [
            (name, step, chosen[name] if is_a(columns, "make_column_selector") else columns)
            for name, step, columns in blank.transformers
        ]
        for name, step, _ in blank.transformers:
            _pin_schema(fitted.named_transformers_[name], step)
    elif is_a(fitted, "OrdinalEncoder") and fitted.handle_unknown == "error":
        blank.categories = getattr(fitted, "categories_", fitted.categories)
    elif is_a(fitted, "CategoricalNB"):
        blank.min_categories = getattr(fitted, "n_categories_", fitted.min_categories)
