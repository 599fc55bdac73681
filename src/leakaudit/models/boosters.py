"""XGBoost, LightGBM and CatBoost: what a fitted one says about how to train another.

Early stopping needs a validation set that shadows don't have, so they get the number of rounds
that the model stopped at.
"""

import copy
import json
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from leakaudit.models import records
from leakaudit.models.adapters import Adapter

LIGHTGBM_STOPPING = {
    *("early_stopping", "early_stopping_round", "early_stopping_rounds", "n_iter_no_change"),
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
    *("num_rounds", "nrounds", "num_boost_round", "max_iter"),
}
CATBOOST_REPLACED = {
    *("early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model", "eval_fraction"),
    *("n_estimators", "num_boost_round", "num_trees", "eta", "random_seed", "class_names"),
    *("logging_level", "silent", "train_dir", "save_snapshot"),
}


def library_of(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def with_training_settings(model: Any) -> Any:
    """A copy that predicts the same, and whose clones train as it did. Others stay as they are."""
    library = library_of(model)
    if library == "xgboost" and hasattr(model, "best_iteration"):
        model = copy.copy(model)
        model.n_estimators, model.early_stopping_rounds = model.best_iteration + 1, None
        model.callbacks = None
    elif library == "lightgbm" and getattr(model, "best_iteration_", None):
        model = copy.copy(model)
        model.n_estimators = model.best_iteration_
        kept = model._other_params.items()
        model._other_params = {k: v for k, v in kept if k not in LIGHTGBM_STOPPING}
    elif library == "catboost" and model.is_fitted():
        model = copy.copy(model)
        settings = {k: v for k, v in model.get_params().items() if k not in CATBOOST_REPLACED}
        settings |= {
            "iterations": model.tree_count_,
            # Left to itself, it sets the rate from the numbers of rows and rounds.
            "learning_rate": model.learning_rate_,
            "cat_features": model.get_cat_feature_indices() or None,
            "text_features": model.get_text_feature_indices() or None,
            "random_state": 0,
            "thread_count": 1,
            "verbose": False,
            "allow_writing_files": False,
        }
        if isinstance(weights := settings.get("class_weights"), dict):
            settings["class_weights"] = [weights[label] for label in model.classes_]
        # Its constructor copies lists, which `clone` takes for a changed setting.
        model._init_params = {
            k: tuple(v) if isinstance(v, list) else v for k, v in settings.items() if v is not None
        }
    return model


def fit_options(model: Any) -> dict[str, Any]:
    """What was given to `fit`, and not to the constructor."""
    if library_of(model) == "lightgbm" and hasattr(model, "booster_"):
        columns = model.booster_.params.get("categorical_column")
        return {"categorical_feature": columns} if columns else {}
    return {}


def fit_on_subset(learner: Any, X: Any, y: Any, options: dict[str, Any]) -> NDArray[Any] | None:
    """Fit on rows that may lack a class. Return the classes if they had to be renumbered."""
    classes = None
    if library_of(learner) == "xgboost" and is_classifier(learner):
        # XGBoost refuses labels with a gap.
        classes, y = np.unique(y, return_inverse=True)
        if len(classes) == 2 and str(learner.objective).startswith("multi:"):
            learner.set_params(objective="binary:logistic", num_class=None)
    learner.fit(X, y, **options)
    return classes


def native(model: Any) -> Adapter | None:
    """For the `Booster` that a library's own `train` returns."""
    kind = {"lightgbm": LightGbmBooster, "xgboost": XgboostBooster}.get(library_of(model))
    return kind(model) if kind and type(model).__name__ == "Booster" else None


class LightGbmBooster(Adapter):
    name, access, libraries = "LightGBM Booster", "model", ("lightgbm",)

    def __init__(self, booster: Any) -> None:
        self.booster, names = booster, booster.feature_name()
        self.columns = None if names[0] == "Column_0" else names
        settings = {k: v for k, v in booster.params.items() if k not in LIGHTGBM_STOPPING}
        settings = {k: v for k, v in settings.items() if not k.endswith(("seed", "_wise"))}
        rounds = max(booster.best_iteration, 0) or booster.current_iteration()
        if settings.get("objective") not in ("none", "custom"):
            self.train = partial(_train_lightgbm, settings, rounds)

    def raw(self, X: Any) -> Any:
        return self.booster.predict(X)


def _train_lightgbm(
    settings: dict[str, Any], rounds: int, X: Any, y: Any, seed: int, sample_weight: Any = None
) -> Any:
    import lightgbm

    settings = settings | {"seed": seed, "num_threads": 1, "verbosity": -1, "force_row_wise": True}
    categorical = [settings.pop(k, None) for k in ("categorical_column", "categorical_feature")]
    rows = lightgbm.Dataset(
        X,
        _numbered(y, settings.get("objective") in ("binary", "multiclass")),
        weight=sample_weight,
        categorical_feature=next(filter(None, categorical), "auto"),
    )
    return lightgbm.train(settings, rows, rounds)


class XgboostBooster(Adapter):
    name, access, libraries = "XGBoost Booster", "model", ("xgboost",)

    def __init__(self, booster: Any) -> None:
        stopped = booster.attr("best_iteration")
        self.booster, self.columns = booster, booster.feature_names
        self._rounds = booster.num_boosted_rounds() if stopped is None else int(stopped) + 1
        learner = json.loads(booster.save_config())["learner"]
        trees = learner["gradient_booster"]
        # A booster read from a file has its trees, but not the settings that grew them. Only
        # training gives it a metric.
        if learner["metrics"] and "tree_train_param" in trees:
            settings = trees["tree_train_param"] | trees["gbtree_train_param"]
            settings |= learner["learner_train_param"] | learner["objective"].get(
                "reg_loss_param", {}
            )
            settings["num_class"] = learner["learner_model_param"]["num_class"]
            settings["num_parallel_tree"] = trees["gbtree_model_param"]["num_parallel_tree"]
            kept = {k: v for k, v in settings.items() if not k.startswith("updater") and v}
            self.train = partial(_train_xgboost, kept, self._rounds)

    def raw(self, X: Any) -> Any:
        return self.booster.inplace_predict(X, iteration_range=(0, self._rounds))


def _train_xgboost(
    settings: dict[str, Any], rounds: int, X: Any, y: Any, seed: int, sample_weight: Any = None
) -> Any:
    import xgboost

    labels = _numbered(y, settings["objective"].startswith(("binary", "multi")))
    categorical = records.as_frame(X) is not None
    rows = xgboost.DMatrix(X, labels, weight=sample_weight, enable_categorical=categorical)
    return xgboost.train(settings | {"seed": seed, "nthread": 1, "verbosity": 0}, rows, rounds)


def _numbered(y: NDArray[Any], are_classes: bool) -> NDArray[Any]:
    """A booster saved from an estimator numbered its classes in order."""
    as_trained = not are_classes or (y.dtype.kind in "biuf" and y.min() == 0)
    return y if as_trained else np.unique(y, return_inverse=True)[1]
