"""SISA as a scikit-learn estimator."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from leakaudit.errors import InputError
from leakaudit.models import records, refitting
from leakaudit.models.cloning import blank_copy, seeded
from leakaudit.models.files import load_model
from leakaudit.unlearning import folder as saving
from leakaudit.unlearning import guarantees
from leakaudit.unlearning.estimators import ForgettingEstimator, Schema, classes_in
from leakaudit.unlearning.rows import Rows
from leakaudit.unlearning.sisa.shards import Ensemble, Layout, Scheme, Sharded, epochs_per_slice


@dataclass(frozen=True)
class EstimatorLearner:
    """With `passes`, it learns by `partial_fit`, which must be told all the `classes`."""

    blank: Any
    passes: int | None
    classes: NDArray[Any] | None = None
    trust: bool = False
    suffix = "skops"

    def for_rows(self, parts: Sequence[Rows]) -> "EstimatorLearner":
        if not (self.passes and is_classifier(self.blank)):
            return self
        classes = classes_in(parts)
        is_same = self.classes is not None and np.array_equal(classes, self.classes)
        return self if is_same else replace(self, classes=classes)

    def advance(self, checkpoint: Any, rows: Rows, seen: int, seed: int) -> Any:
        if not self.passes:
            return refitting.fit_any_classes(seeded(self.blank, seed), rows.X, rows.y)
        model = seeded(self.blank, seed) if checkpoint is None else copy.deepcopy(checkpoint)
        return refitting.continue_fit(model, rows.X, rows.y, seen, self.passes, self.classes)

    def read(self, path: Path) -> Any:
        return load_model(path, trust=self.trust)


@dataclass(frozen=True)
class Saved:
    ensemble: Layout
    schema: Schema
    epochs: int


class SISA(ForgettingEstimator, Sharded):
    """An ensemble of models on disjoint shards, which forgets exactly by refitting a shard.

    It keeps its training rows. Pass on `released()`, or a saved folder without `private/`.

    Args:
        estimator: A classifier, regressor or Pipeline. Each shard fits a whole clone.
        shards: More shards make a removal cheaper, and each model weaker.
        slices: Checkpoints per shard, for an estimator with `partial_fit`. A removal starts
            from the last checkpoint that never saw the rows.
        epochs: With slices, the training's total length, in passes over the rows.
        random_state: Decides the shards and the estimator's own random choices.
        n_jobs: Shards to fit at a time.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        shards: int = 4,
        slices: int = 1,
        epochs: int = 20,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator, self.shards, self.slices, self.epochs = estimator, shards, slices, epochs
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any, ids: Any = None) -> Self:
        """`ids` name the rows for `forget`, and the rows of one id share a shard.

        By default they are a pandas frame's index, or else the rows' positions.
        """
        rows = self._rows(X, y, ids)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = np.random.default_rng(seed).integers(2**31 - 1)
        scheme = Scheme(self.shards, self.slices, int(seed), by_id=ids is not None)
        self._adopt(Ensemble.fit(self._learner(), scheme, rows, self.n_jobs))
        return self

    def _learner(self) -> EstimatorLearner:
        # It is cloned first, so that nothing that a fitted estimator learned is carried over.
        blank = blank_copy(clone(self.estimator))
        if self.slices == 1:
            return EstimatorLearner(blank, None)
        if not refitting.can_continue(blank):
            raise InputError("Slices need a learner that has partial_fit. Give slices=1.")
        return EstimatorLearner(blank, epochs_per_slice(self.epochs, self.slices))

    def _adopt(self, ensemble: Ensemble) -> None:
        if is_classifier(self) and ensemble.rows:
            self.classes_ = classes_in(ensemble.rows)
        self.ensemble_ = ensemble

    @property
    def estimators_(self) -> list[Any]:
        """The fitted model of each shard that has rows."""
        return self.ensemble_.models

    @property
    def guarantee(self) -> str:
        return guarantees.unless_frozen(guarantees.EXACT_SHARDS, self.estimator)

    def remove(self, marked: NDArray[np.bool_]) -> None:
        self._adopt(self.ensemble_.without(marked, self.n_jobs))

    @available_if(is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Average the shards' probabilities, or their votes if they have no probabilities."""
        X = self._features(X)
        total = np.zeros((X.shape[0], len(self.classes_)))
        for model in self.estimators_:
            columns = np.searchsorted(self.classes_, model.classes_)
            total[:, columns] += refitting.probabilities_or_votes(model, records.copied(X))
        return total / len(self.estimators_)

    def predict(self, X: Any) -> NDArray[Any]:
        if is_classifier(self):
            likeliest = self.predict_proba(X).argmax(axis=1)
            return np.asarray(self.classes_[likeliest])
        X = self._features(X)
        each = [model.predict(records.copied(X)) for model in self.estimators_]
        return np.asarray(np.mean(each, axis=0))

    def released(self) -> Self:
        """Return a copy that predicts the same, without the rows and the checkpoints."""
        check_is_fitted(self)
        release = copy.copy(self)
        release.estimator, release.ensemble_ = clone(self.estimator), self.ensemble_.released()
        return release

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a folder, and delete from it whatever has been forgotten since the last save."""
        check_is_fitted(self)
        ensemble = self.ensemble_
        files = ensemble.files()
        files[f"{ensemble.history[0]}.skops"] = partial(saving.write_model, clone(self.estimator))
        saved = Saved(ensemble.layout(), self._schema(), self.epochs)
        saving.write(Path(folder), "sisa", ensemble.history, saved, files)

    @classmethod
    def load(cls, folder: str | PathLike[str], *, trust: bool = False) -> Self:
        """`trust` allows types that skops doesn't know to be harmless."""
        with saving.opened(folder := Path(folder)) as manifest:
            saved = msgspec.convert(manifest.layout, Saved)
            scheme = saved.ensemble.scheme
            model = cls(
                load_model(folder / f"{manifest.history[0]}.skops", trust=trust),
                shards=scheme.shards,
                slices=scheme.slices,
                epochs=saved.epochs,
                random_state=scheme.seed,
            )
            model._restore(saved.schema)
            learner = replace(model._learner(), trust=trust)
            model._adopt(Ensemble.read(folder, saved.ensemble, learner, manifest.history))
            return model
