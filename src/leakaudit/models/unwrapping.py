"""The plainest estimator that predicts as a fitted one does.

Its clones train quickly, and attacks that know a kind of model can recognize it.
"""

import copy
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from leakaudit.models import boosters
from leakaudit.models.outputs import is_a, is_exactly

TUNED = {
    "LogisticRegressionCV": "LogisticRegression",
    "RidgeClassifierCV": "RidgeClassifier",
    "RidgeCV": "Ridge",
}


def unwrapped(model: Any, has_file: bool) -> Any:
    """Strip searches and tuning, and calibrators too if the attacker has the model's file."""
    if type(model) is Pipeline:
        name, last = model.steps[-1]
        return Pipeline([*model.steps[:-1], (name, unwrapped(last, has_file))])
    if is_a(model, "BaseSearchCV") and hasattr(model, "best_estimator_"):
        return unwrapped(model.best_estimator_, has_file)
    if has_file and is_a(model, "FrozenEstimator"):
        return unwrapped(model.estimator, has_file)
    if has_file and len(calibrated := getattr(model, "calibrated_classifiers_", [])) == 1:
        return unwrapped(calibrated[0].estimator, has_file)
    if is_exactly(model, *TUNED) and hasattr(model, "coef_") and getattr(model, "refit", True):
        return _with_chosen_penalty(model)
    return boosters.with_training_settings(model)


def _with_chosen_penalty(tuned: Any) -> Any:
    from sklearn import linear_model

    plain = getattr(linear_model, TUNED[type(tuned).__name__])()
    shared = plain.get_params().keys() & tuned.get_params().keys()
    plain.set_params(**{name: copy.deepcopy(getattr(tuned, name)) for name in shared})
    for name in ("l1_ratio", "alpha" if hasattr(tuned, "alpha_") else "C"):
        if (chosen := np.array(getattr(tuned, f"{name}_", None)).flat[0]) is not None:
            plain.set_params(**{name: float(chosen)})
    fitted = "coef_", "intercept_", "classes_", "n_features_in_", "feature_names_in_"
    vars(plain).update({k: v for k, v in vars(tuned).items() if k in (*fitted, "_label_binarizer")})
    return plain
