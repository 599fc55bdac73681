"""Checking a model and its two sets of records before any work starts."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from leakaudit.errors import InputError, listing
from leakaudit.models import records
from leakaudit.models.outputs import final_step
from leakaudit.models.schema import input_columns

Labelled = tuple[Any, NDArray[Any]]
# Beyond this share, labels that the model lacks are a spelling problem, not a rare class.
MOST_UNKNOWN_LABELS = 0.5


def model_classes(model: Any) -> NDArray[Any]:
    """The labels of a fitted, single-output classifier. Anything else is refused."""
    name = type(final_step(model)).__name__
    if not any(
        hasattr(model, method) for method in ("predict_proba", "decision_function", "predict")
    ):
        raise InputError(f"A {name} makes no predictions. Give a fitted scikit-learn classifier.")
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class. Give a fitted instance of it.")
    if isinstance(model, BaseEstimator) and not hasattr(model, "classes_"):
        if is_regressor(model):
            raise InputError(f"{name} is a regressor. Only classifiers can be audited.")
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError(
                f"The {name} is not fitted. Fit it on the members, and audit the fitted model."
            ) from None
    if not hasattr(model, "classes_"):
        raise InputError(f"The {name} has no `classes_`. Give a fitted scikit-learn classifier.")
    if np.ndim(model.classes_[0]):
        raise InputError(f"The {name} predicts several labels. Audit a model for one label.")
    if len(model.classes_) < 2:
        raise InputError(f"The {name} was fitted on one class. Fit it on two or more.")
    return np.asarray(model.classes_)


def checked_sets(model: Any, members: Any, nonmembers: Any) -> tuple[Labelled, Labelled]:
    """Both sets, with the model's columns in the model's order and labels that it knows."""
    classes = model_classes(model)
    (X_in, y_in), (X_out, y_out) = _unpack(members, "members"), _unpack(nonmembers, "non-members")
    frames = [records.as_frame(X) for X in (X_in, X_out)]
    if len({None if frame is None else frame.implementation for frame in frames}) > 1:
        kinds = " and a ".join(
            type(X).__module__.partition(".")[0] + " table" for X in (X_in, X_out)
        )
        raise InputError(f"The two sets are a {kinds}. Give both in one form.")
    if frames[0] is not None:
        columns = input_columns(model) or frames[0].columns
        X_in = records.select(X_in, columns, "members")
        X_out = records.select(X_out, columns, "non-members")
    expected = getattr(model, "n_features_in_", None)
    for role, X in (("members", X_in), ("non-members", X_out)):
        if len(X.shape) == 2 and expected not in (None, X.shape[1]):
            raise InputError(
                f"The model takes {expected} features, but the {role} have {X.shape[1]}. "
                "Give exactly the features that it was fitted on, without the label."
            )
    if X_in.shape[1:] != X_out.shape[1:]:
        raise InputError(
            f"The members have shape {X_in.shape} and the non-members {X_out.shape}. "
            "Give the same features for both."
        )
    _check_labels(y_in, classes, "members", most_unknown=0)
    _check_labels(y_out, classes, "non-members", MOST_UNKNOWN_LABELS)
    return (X_in, y_in), (X_out, y_out)


def _unpack(pair: Any, role: str) -> Labelled:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"The {role} must be a pair. Give (X, y): features and labels.")
    X, y = records.as_table(pair[0]), np.asarray(pair[1])
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim != 1 or not X.shape:
        raise InputError(
            f"The {role} need a table X and one label per record in y; y has shape {y.shape}."
        )
    if X.shape[0] != len(y):
        raise InputError(
            f"The {role} have {X.shape[0]} rows but {len(y)} labels. Give one label per row."
        )
    if not len(y):
        raise InputError(f"There are no {role}. Give at least a few hundred records in each set.")
    if (missing := np.flatnonzero(pd.isna(y))).size:
        raise InputError(
            f"{missing.size} of the {role} have no label, first record number {missing[0] + 1}. "
            "Fill the labels in, or remove those records."
        )
    return X, y


def _check_labels(y: NDArray[Any], classes: NDArray[Any], role: str, most_unknown: float) -> None:
    unknown = pd.Index(classes, dtype=object).get_indexer(pd.Index(y, dtype=object)) < 0
    if unknown.mean() > most_unknown:
        raise InputError(
            f"{unknown.sum()} of the {role} have a label that the model doesn't know: "
            f"{listing(pd.unique(y[unknown]), 5)}. Its classes are {classes.tolist()[:12]}. "
            "Give the labels exactly as the model was fitted on them."
        )
