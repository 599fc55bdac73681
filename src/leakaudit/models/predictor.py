"""One interface to any model, from records to log-probabilities or predicted values."""

import sys
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from leakaudit.errors import InputError
from leakaudit.models import boosters, reading, records
from leakaudit.models.adapters import Access, Adapter, Function
from leakaudit.models.outputs import final_step, log_probabilities, safe_log, steps_of
from leakaudit.models.reading import Kind

# This many rows show the outputs' width, and whether they are whole numbers.
SAMPLE_ROWS = 32


@dataclass
class Predictor:
    """`classes` names the output columns, and is None for a regression.

    An adapter's `kind` of output is settled by its first full query, if it wasn't given.
    """

    model: Any
    classes: NDArray[Any] | None
    kind: Kind | None = None

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        y: NDArray[Any],
        kind: Kind | None = None,
        classes: NDArray[Any] | None = None,
    ) -> "Predictor":
        """Wrap the result of `adapted`. `X` and `y` are the model's training records."""
        if not isinstance(model, Adapter):
            return cls(model, estimator_classes(model))
        raw = model.raw(records.take(X, np.arange(min(SAMPLE_ROWS, len(y)))))
        return cls(model, reading.classes_of(raw, y, kind, classes), kind)

    @property
    def is_estimator(self) -> bool:
        return not isinstance(self.model, Adapter)

    @property
    def access(self) -> Access:
        """The strongest access that this model allows."""
        if self.is_estimator:
            return "model"
        access: Access = self.model.access
        return "labels" if self.gives_labels and access != "model" else access

    @property
    def gives_labels(self) -> bool:
        if not self.is_estimator or self.classes is None:
            return self.kind == "labels"
        return not any(hasattr(self.model, way) for way in ("predict_proba", "decision_function"))

    @property
    def name(self) -> str:
        """The names of its classes. Its settings are left out, as they can hold training data."""
        if not self.is_estimator:
            return str(self.model.name)
        return " > ".join(type(step).__name__ for step in steps_of(self.model))

    @property
    def libraries(self) -> list[str]:
        of_steps = map(boosters.library_of, steps_of(self.model))
        return [*of_steps, *getattr(self.model, "libraries", ())]

    def served_labels(self, X: Any) -> NDArray[np.float64]:
        """Return the predicted labels as outputs. With a threshold they aren't the top scores."""
        assert self.classes is not None
        if self.is_estimator:
            served = self.model.predict(X) if hasattr(self.model, "predict") else None
            classes = np.asarray(self.model.classes_)
        else:
            served, classes = self.model.served_labels(X), self.classes
        if served is None:
            return self.outputs(X)
        labels = reading.as_columns(served)
        if labels.dtype == classes.dtype and (is_class := labels == classes).any(axis=1).all():
            return safe_log(is_class)
        return reading.as_log_probabilities(labels, "labels", classes)

    def outputs(self, X: Any) -> NDArray[np.float64]:
        if self.is_estimator and self.classes is not None:
            return log_probabilities(self.model, X)
        raw = self.model.predict(X) if self.is_estimator else self.model.raw(X)
        outputs = reading.as_columns(raw)
        if len(outputs) != X.shape[0]:
            raise InputError(f"The model gave {len(outputs)} outputs for {X.shape[0]} records.")
        if self.classes is None:
            if outputs.shape[1] > 1:
                raise InputError("The model predicts several targets. Audit a model for one.")
            return outputs[:, 0].astype(np.float64)
        self.kind = self.kind or reading.kind_of(outputs, self.classes)
        return reading.as_log_probabilities(outputs, self.kind, self.classes)


def adapted(model: Any, tensors: bool = False) -> Any:
    """Return a scikit-learn estimator unchanged, and wrap any other model in an `Adapter`."""
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class. Give a fitted instance of it.")
    if isinstance(model, str | PathLike) or type(model).__module__.startswith("onnx"):
        return _onnx(model)
    if isinstance(model, Adapter) or hasattr(model, "classes_") or hasattr(model, "get_params"):
        return model
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        from leakaudit.models.pytorch.module import TorchModel

        return TorchModel(model)
    if native := boosters.native(model):
        return native
    for function in (getattr(model, "predict_proba", None), getattr(model, "predict", model)):
        if callable(function):
            return Function(function, tensors, getattr(model, "predict", None))
    raise InputError(
        f"A {type(model).__name__} makes no predictions. Give a fitted estimator, a torch module,"
        " an ONNX file, an Endpoint, or a function from records to outputs."
    )


def _onnx(model: Any) -> Adapter:
    if isinstance(model, str | PathLike) and Path(model).suffix.lower() != ".onnx":
        raise InputError(
            "Only an .onnx file can be given by name. Load other models first, and give a URL as"
            " Endpoint(url)."
        )
    from leakaudit.models.onnx_graph import OnnxModel

    return OnnxModel(model)


def estimator_classes(model: Any) -> NDArray[Any] | None:
    """Return the labels of a fitted, single-output estimator, or None for a regressor."""
    name = type(final_step(model)).__name__
    if not any(hasattr(model, way) for way in ("predict_proba", "decision_function", "predict")):
        raise InputError(f"A {name} makes no predictions. Give a fitted classifier or regressor.")
    if isinstance(model, BaseEstimator) and not hasattr(model, "classes_"):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError(
                f"The {name} is not fitted. Fit it on the members, and audit the fitted model."
            ) from None
    if hasattr(model, "__sklearn_tags__") and is_regressor(model):
        return None
    if getattr(model, "classes_", None) is None:
        raise InputError(f"The {name} has no `classes_`. Give a fitted classifier or regressor.")
    if len(model.classes_) and np.ndim(model.classes_[0]):
        raise InputError(f"The {name} predicts several labels. Audit a model for one label.")
    if len(model.classes_) < 2:
        raise InputError(f"The {name} was fitted on one class. Fit it on two or more.")
    return np.asarray(model.classes_)
