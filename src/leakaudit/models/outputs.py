"""A classifier's outputs as log-probabilities, taken from its logits where it has any."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

# This stands for log 0. It is finite, but below the log of any positive float64.
LOG_ZERO = -750.0
XGBOOST_LOGITS = ("binary:logistic", "multi:softprob", "multi:softmax")


def final_step(model: Any) -> Any:
    return final_step(model[-1]) if isinstance(model, Pipeline) else model


def steps_of(model: Any) -> list[Any]:
    """List a Pipeline's active steps. A subclass may resample rows, so it isn't taken apart."""
    if type(model) is not Pipeline:
        return [model]
    return [
        inner
        for _, step in model.steps
        if step not in (None, "passthrough")
        for inner in steps_of(step)
    ]


def is_a(estimator: Any, *names: str) -> bool:
    """Check `isinstance` for scikit-learn's classes by name, without importing them."""
    return any(
        kind.__name__ in names and kind.__module__.startswith("sklearn.")
        for kind in type(estimator).__mro__
    )


def is_exactly(estimator: Any, *names: str) -> bool:
    """Check like `is_a`, but exclude subclasses, which may train in their own way."""
    kind = type(estimator)
    return kind.__name__ in names and kind.__module__.startswith("sklearn.")


def log_softmax(logits: NDArray[Any]) -> NDArray[np.float64]:
    """Convert logits to log-probabilities. A single logit scores the second of two classes."""
    logits = np.asarray(logits, dtype=np.float64).reshape(len(logits), -1)
    if logits.shape[1] == 1:
        # This is several times as fast as logaddexp, and as exact.
        log_p = np.array([-logits[:, 0], logits[:, 0]])
        shared = np.minimum(*log_p)
        np.log1p(np.exp(shared, out=shared), out=shared)
        np.minimum(log_p, 0, out=log_p)
        log_p -= shared
        return log_p.T
    if logits.shape[1] == 2:
        return log_softmax(logits[:, 1] - logits[:, 0])
    logits = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))


def safe_log(probabilities: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.maximum(np.log(np.asarray(probabilities, dtype=np.float64)), LOG_ZERO)


def log_probabilities(model: Any, X: Any) -> NDArray[np.float64]:
    """Return one column per entry of `model.classes_`."""
    *transformers, model = steps_of(model)
    for transformer in transformers:
        X = transformer.transform(X)
    if is_a(model, "MLPClassifier"):
        linear = copy.copy(model)
        linear.out_activation_ = "identity"
        return log_softmax(linear.predict_proba(X)[:, -model.n_outputs_ :])
    if is_a(model, "_BaseNB"):
        return np.maximum(log_softmax(model.predict_joint_log_proba(X)), LOG_ZERO)
    if type(model).__module__.startswith("xgboost.") and model.objective in XGBOOST_LOGITS:
        # Its float32 probabilities round to 1 long before its logits stop differing.
        return log_softmax(model.predict(X, output_margin=True))
    if _decides_by_logits(model):
        return log_softmax(model.decision_function(X))
    if hasattr(model, "predict_proba"):
        probabilities = np.asarray(model.predict_proba(X), dtype=np.float64)
        if probabilities.size == len(probabilities):
            positive = probabilities.ravel()
            probabilities = np.column_stack([1 - positive, positive])
        return safe_log(probabilities)
    if hasattr(model, "decision_function"):
        if getattr(model, "decision_function_shape", None) == "ovo":
            model = copy.copy(model)
            model.decision_function_shape = "ovr"
        return log_softmax(model.decision_function(X))
    return safe_log(np.asarray(model.predict(X))[:, None] == np.asarray(model.classes_))


def _decides_by_logits(model: Any) -> bool:
    if is_a(model, "GradientBoostingClassifier", "HistGradientBoostingClassifier"):
        return bool(model.loss == "log_loss")
    return is_a(model, "LogisticRegression", "LinearDiscriminantAnalysis")


def aligned(
    log_p: NDArray[np.float64], columns: NDArray[np.intp], width: int
) -> NDArray[np.float64]:
    """Move the outputs to `columns` out of `width`. The other classes get probability 0."""
    if log_p.shape[1] != len(columns):
        raise ValueError(f"Got {log_p.shape[1]} outputs per record for {len(columns)} classes.")
    if np.array_equal(columns, np.arange(width)):
        return log_p
    full = np.full((len(log_p), width), LOG_ZERO)
    full[:, columns] = log_p
    return full


def as_labels(log_p: NDArray[np.float64]) -> NDArray[np.float64]:
    """Keep only the predicted label, as log-probabilities."""
    return safe_log(log_p.argmax(axis=1)[:, None] == np.arange(log_p.shape[1]))


def resolution(model: Any, log_p: NDArray[np.float64]) -> float:
    """Return half the step between a model's probabilities if they are coarse, and else 0."""
    estimator = final_step(model)
    if is_a(estimator, "ForestClassifier", "BaggingClassifier"):
        return 0.5 / len(estimator.estimators_)
    if not (log_p == LOG_ZERO).any():
        return 0.0
    smallest = float(np.exp(log_p[log_p > LOG_ZERO].min()))
    # If some probabilities are tiny, the zeros come from underflow and not from coarse votes.
    return min(0.005, smallest / 2) if smallest > 1e-7 else 0.0
