"""What the scikit-learn estimators that can forget have in common."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_array, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.refitting import is_estimator
from leakaudit.unlearning.guarantees import refuse_frozen
from leakaudit.unlearning.rows import KeepsRows, Rows


@dataclass(frozen=True)
class Schema:
    """What a fitted estimator knows of its input and labels, as the manifest saves it."""

    width: int | None
    names: list[str] | None
    classes: list[Any] | None
    label_type: str


class ForgettingEstimator(MetaEstimatorMixin, BaseEstimator, KeepsRows):  # type: ignore[misc]
    """A classifier or a regressor, as its `estimator` is."""

    estimator: Any

    @abstractmethod
    def predict(self, X: Any) -> NDArray[Any]: ...

    def forget(self, ids: Any) -> Self:
        check_is_fitted(self)
        return super().forget(ids)

    def score(self, X: Any, y: Any) -> float:
        return float((accuracy_score if is_classifier(self) else r2_score)(y, self.predict(X)))

    def _features(self, X: Any, reset: bool = False) -> Any:
        """The values are left for the estimator to check, since it may take text or blanks."""
        if not reset:
            check_is_fitted(self)
        if records.as_frame(X) is not None:
            X = records.as_pandas(X)
        elif not _is_texts(X := records.as_table(X)):
            X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _rows(self, X: Any, y: Any, ids: Any) -> Rows:
        if not is_estimator(self.estimator):
            raise InputError(
                f"A {type(self.estimator).__name__} is not a scikit-learn estimator. Give one, or"
                " use SISARecipe for torch."
            )
        refuse_frozen(self.estimator)
        if y is None:
            raise ValueError("Fitting requires y to be passed, but the target y is None.")
        X = self._features(X, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(X, y)
        if is_classifier(self):
            check_classification_targets(y)
        return Rows.of(X, y if is_classifier(self) else y.astype(np.float64), ids)

    def _schema(self) -> Schema:
        names, classes = getattr(self, "feature_names_in_", None), getattr(self, "classes_", None)
        return Schema(
            getattr(self, "n_features_in_", None),
            None if names is None else names.tolist(),
            None if classes is None else classes.tolist(),
            "" if classes is None else classes.dtype.str,
        )

    def _restore(self, schema: Schema) -> None:
        if schema.width is not None:
            self.n_features_in_ = schema.width
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        if schema.classes is not None:
            self.classes_ = np.array(schema.classes, schema.label_type)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if not hasattr(self.estimator, "__sklearn_tags__"):
            return tags
        inner = get_tags(self.estimator)
        tags.estimator_type, tags.target_tags.required = inner.estimator_type, True
        tags.input_tags = copy.copy(inner.input_tags)
        tags.regressor_tags = copy.copy(inner.regressor_tags)
        tags.classifier_tags = copy.copy(inner.classifier_tags)
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags


def _is_texts(X: Any) -> bool:
    return X.ndim == 1 and X.dtype.kind in "OU"


def classes_in(parts: Sequence[Rows]) -> NDArray[Any]:
    return np.unique(np.concatenate([part.labels for part in parts]))
