"""Model stacking, the second defense of ML-Leaks (Salem et al. 2019)."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler
from sklearn.utils import check_random_state, column_or_1d, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leakaudit.models import records
from leakaudit.models.outputs import aligned, final_step
from leakaudit.models.parts import is_made_of_trees
from leakaudit.models.predictor import Predictor, adapted
from leakaudit.models.regularization import with_final_step
from leakaudit.models.trainer import Trainer


class StackedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Two models whose probabilities feed a third. Each trains on its own third of the rows.

    The last model sees the first two only on rows that are new to them, so it learns not to
    trust their confidence.

    Args:
        first: An estimator, a `TorchRecipe` or `train(X, y, seed)`. By default an MLP.
        second: The same. By default a random forest.
        final: An estimator. By default a logistic regression.
        random_state: Decides the thirds, and seeds the three models.
    """

    def __init__(
        self, first: Any = None, second: Any = None, final: Any = None, random_state: Any = None
    ) -> None:
        self.first, self.second, self.final, self.random_state = first, second, final, random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, **self._checks())
        X, y = indexable(records.as_table(X), column_or_1d(y, warn=True))
        check_classification_targets(y)
        if len(y) < 3:
            raise ValueError(f"Stacking needs 3 rows or more, but got {len(y)} sample(s).")
        self.classes_, labels = np.unique(y, return_inverse=True)
        rng = check_random_state(self.random_state)
        order = np.lexsort((rng.random_sample(len(y)), labels))
        thirds = [rng.permutation(order[start::3]) for start in range(3)]
        seeds = rng.randint(2**31 - 1, size=3).tolist()
        self.first_layer_ = [
            _fitted(learner, records.take(X, rows), labels[rows], seed)
            for learner, rows, seed in zip(self._first_layer(), thirds, seeds, strict=False)
        ]
        self.seen_ = [np.unique(labels[rows]) for rows in thirds]
        final = LogisticRegression(max_iter=1000) if self.final is None else self.final
        joined = self._joined(records.take(X, thirds[2]))
        self.final_ = _fitted(final, joined, labels[thirds[2]], seeds[2])
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        X = records.as_table(validate_data(self, X, reset=False, **self._checks()))
        return self._posteriors(self.final_, self._joined(X), self.seen_[2])

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = all(
            Trainer.of(part).kind != "estimator" or get_tags(part).input_tags.sparse
            for part in self._first_layer()
        )
        return tags

    def _first_layer(self) -> list[Any]:
        usual = MLPClassifier(128, "tanh", learning_rate_init=0.003), RandomForestClassifier()
        given = self.first, self.second
        return [a if b is None else b for a, b in zip(usual, given, strict=True)]

    def _checks(self) -> dict[str, Any]:
        """The user's own models may take frames with text, or images. The usual ones can't."""
        if self.first is None or self.second is None:
            return {"accept_sparse": "csr"}
        return {"skip_check_array": True}

    def _joined(self, X: Any) -> NDArray[np.float64]:
        models = zip(self.first_layer_, self.seen_, strict=False)
        return np.hstack([self._posteriors(model, X, seen) for model, seen in models])

    def _posteriors(self, model: Any, X: Any, seen: NDArray[np.intp]) -> NDArray[np.float64]:
        if model is None:
            return np.asarray(
                np.tile(np.arange(len(self.classes_)) == seen, (X.shape[0], 1)), float
            )
        predictor = Predictor.of(adapted(model), X, seen)
        columns = np.asarray(predictor.classes, np.intp)
        width = max(len(self.classes_), len(columns))
        return np.exp(aligned(predictor.outputs(X), columns, width))[:, : len(self.classes_)]


def _fitted(learner: Any, X: Any, labels: NDArray[np.intp], seed: int) -> Any:
    """Return None for a single class, which most learners refuse."""
    return Trainer.of(learner).fit(X, labels, seed) if np.ptp(labels) else None


def stacked(trainer: Trainer) -> Any:
    """Stack the trainer's model with one of another kind."""
    first, second = final_step(trainer.source), RandomForestClassifier()
    if is_made_of_trees(first):
        second = make_pipeline(SimpleImputer(), MaxAbsScaler(), LogisticRegression(max_iter=300))
    elif trainer.kind == "torch":
        second = make_pipeline(FunctionTransformer(_flattened), second)
    return with_final_step(trainer.source, StackedClassifier(first, second))


def _flattened(X: Any) -> Any:
    return X.reshape(len(X), -1) if X.ndim > 2 else X
