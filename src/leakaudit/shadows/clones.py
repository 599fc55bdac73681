"""The default recipe: a clone of the whole model, trained by a fleet where one reproduces it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.cloning import blank_copy, seeded
from leakaudit.models.features import as_numbers, is_numeric
from leakaudit.models.linear import LinearRecipe
from leakaudit.models.outputs import aligned, is_a, is_exactly, steps_of
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.fleets import forest, mlp, preprocessing
from leakaudit.shadows.fleets.linear import LinearFleet
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.recipes import Recipe, Shadow

LINEAR_BATCH = 8
# The linear fleet is used if it is this close to a real fit, in units of two shadows' difference.
LINEAR_AGREEMENT = 0.05


class CloneRecipe(Recipe):
    def __init__(self, candidates: Candidates, model: Any, *, fleets: bool = True) -> None:
        super().__init__(candidates)
        try:
            self.blank = blank_copy(model)
        except (TypeError, RuntimeError) as problem:
            raise InputError(
                f"The {type(model).__name__} can't be cloned to train shadows. Say how it is "
                "trained with train(X, y, seed), or with --train."
            ) from problem
        *self.transformers, self.learner = steps_of(self.blank)
        if is_a(self.learner, "FrozenEstimator") or is_a(
            getattr(self.learner, "estimator", None), "FrozenEstimator"
        ):
            raise InputError(
                "The model's classifier is frozen, so a clone would not be retrained and the audit"
                " would miss its leakage. Say how it is trained with train(X, y, seed), or with"
                " --train."
            )
        self.fleets = fleets
        self.fleet: Any = next(
            (f for f in (mlp, forest) if fleets and f.reproduces(self.learner)), None
        )
        self.can_thin = fleets and forest.can_thin(self.learner)
        shared = preprocessing.leading_row_wise(self.transformers) if fleets else 0
        self._shared, self.transformers = self.transformers[:shared], self.transformers[shared:]
        self._linear = LinearRecipe.of(self.learner, candidates.classes)
        if self._linear and fleets and not self.transformers and self.learner.solver != "liblinear":
            self.batch = LINEAR_BATCH
        own_code = all(map(preprocessing.is_thread_safe, self.transformers))
        boosted = type(self.learner).__module__.startswith(("lightgbm.", "xgboost."))
        self.threaded = own_code and bool(
            self.fleet
            or self.batch > 1
            or boosted
            or is_exactly(self.learner, "LogisticRegression", "GradientBoostingClassifier")
        )
        self.description = "clones of the model"
        self._solver: LinearFleet | None = None

    def identity(self) -> object:
        return self.blank, self.fleets

    def prepare(self) -> None:
        self._X = self.candidates.X
        for transformer in self._shared:
            self._X = clone(transformer).fit_transform(self._X)
        if self.fleets and self.transformers:
            self._X, self.transformers[0] = preprocessing.read_once(self._X, self.transformers[0])
        self._prepared = None if self.transformers else self._for_fleet(self._X)
        if self.batch > 1 and self._linear and self._linear.penalty and is_numeric(self._X):
            self._solver = self._checked_solver(self._linear)
        in_fleet = self._solver or self._prepared is not None or (self.fleet and self.transformers)
        self.description = f"clones of the model, {'as a fleet' if in_fleet else 'one by one'}"

    def train(self, shadows: Sequence[Shadow]) -> list[Observation]:
        masks = np.array([shadow.mask for shadow in shadows])
        if self._solver is None or not all(map(self._has_every_class, masks)):
            return super().train(shadows)
        return [
            Observation.of(log_p, self.candidates.labels) for log_p in self._solver.train(masks)
        ]

    def train_one(self, shadow: Shadow, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        queries, X = self._X, None
        for offset, blank in enumerate(self.transformers, 1):
            transformer = seeded(blank, shadow.seed + 1000 * offset)
            X = transformer.fit_transform(
                records.take(queries, rows) if X is None else X, self.candidates.y[rows]
            )
            queries = transformer.transform(queries)
        learner = seeded(self.learner, shadow.seed)
        if shadow.thin:
            forest.make_thin(learner)
        prepared = self._prepared if X is None else self._for_fleet(queries)
        if prepared is None:
            learner.fit(records.take(queries, rows) if X is None else X, self.candidates.y[rows])
            return self.candidates.query(learner, queries)
        X = prepared[rows] if X is None else self.fleet.prepare(as_numbers(X))
        seen, labels = np.unique(self.candidates.labels[rows], return_inverse=True)
        log_p = self.fleet.train(learner, X, labels, prepared, shadow.seed)
        return aligned(log_p, seen, len(self.candidates.classes))

    def _for_fleet(self, X: Any) -> Any:
        return self.fleet.prepare(as_numbers(X)) if self.fleet and is_numeric(X) else None

    def _has_every_class(self, mask: NDArray[np.bool_]) -> bool:
        return len(np.unique(self.candidates.labels[mask])) == len(self.candidates.classes)

    def _checked_solver(self, linear: LinearRecipe) -> LinearFleet | None:
        """The fleet finds the optimum. A solver that stops well short of it is another recipe."""
        labels = self.candidates.labels
        half = np.empty(len(labels), dtype=bool)
        half[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % 2 == 0
        if not (self._has_every_class(half) and self._has_every_class(~half)):
            return None
        solver = LinearFleet(linear, as_numbers(self._X), labels)
        ours, other = solver.train(np.array([half, ~half]))
        theirs = self.outputs(Shadow(0, half, seed=0))
        close = np.linalg.norm(np.exp(ours) - np.exp(theirs)) <= LINEAR_AGREEMENT * np.linalg.norm(
            np.exp(ours) - np.exp(other)
        )
        return solver if close else None
