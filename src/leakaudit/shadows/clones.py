"""The default recipe: a clone of the whole model, trained by a fleet where one reproduces it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from leakaudit.models import records
from leakaudit.models.boosters import fit_on_subset, fit_options
from leakaudit.models.cloning import is_thread_safe, retrainable_copy, seeded
from leakaudit.models.features import as_numbers, is_numeric
from leakaudit.models.fleets import forest, linear, mlp, preprocessing
from leakaudit.models.linear import LinearRecipe
from leakaudit.models.outputs import aligned, steps_of
from leakaudit.models.predictor import Predictor, estimator_classes
from leakaudit.numerics.network import is_mostly_zero
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.recipes import Recipe, Shadow

AS_A_FLEET = "clones of the model, as a fleet"
# The linear fleet may differ from a real fit by this share of the difference between two shadows.
LINEAR_AGREEMENT = 0.1
# The fleet holds about a hundred copies of the coefficients.
MOST_COEFFICIENTS = 2**19


def clone_recipe(candidates: Candidates, model: Any, *, fleets: bool = True) -> Recipe:
    blank = retrainable_copy(model)
    *transformers, learner = steps_of(blank)
    options = fit_options(steps_of(model)[-1])
    # Fleets can't answer extra queries or weight the rows.
    needs_more = options or candidates.probes.has_extra_queries or candidates.weights is not None
    if needs_more or not fleets:
        return PlainClones(candidates, blank, options)
    objective = None if candidates.regression else LinearRecipe.of(learner, candidates.classes)
    is_stateless = preprocessing.count_stateless(transformers) == len(transformers)
    if objective and objective.penalty and is_stateless and linear.reproduces(learner):
        return LinearClones(candidates, blank, objective)
    return FleetClones(candidates, blank)


class PlainClones(Recipe):
    """Trains each step with its own `fit`. Subclasses replace the parts that they can speed up."""

    description = "clones of the model, one by one"

    def __init__(self, candidates: Candidates, blank: Any, options: dict[str, Any]) -> None:
        super().__init__(candidates)
        self._blank, self._X, self._fit_options = blank, candidates.X, options
        *self._transformers, self._learner = steps_of(blank)
        self.threaded = is_thread_safe(blank)

    def identity(self) -> object:
        return self._blank, self._fit_options, type(self).__name__

    def fit(self, shadow: Shadow) -> Predictor:
        steps, X = self._preprocessed(shadow)
        learner = self._fit_learner(seeded(self._learner, shadow.seed), X, shadow.rows)
        return replace(learner, model=make_pipeline(*steps, learner.model)) if steps else learner

    def _preprocessed(self, shadow: Shadow) -> tuple[list[Any], Any]:
        """Fit the transformers on the shadow's rows, and return them with the transformed rows."""
        rows, steps = shadow.rows, []
        X = records.take(self._X, rows)
        for offset, blank in enumerate(self._transformers, 1):
            steps.append(seeded(blank, shadow.seed + 1000 * offset))
            X = steps[-1].fit_transform(X, self.candidates.y[rows])
        return steps, X

    def _fit_learner(self, learner: Any, X: Any, rows: NDArray[np.intp]) -> Predictor:
        y, weights = self.candidates.y[rows], self.weights(rows)
        options = self._fit_options | ({} if weights is None else {"sample_weight": weights})
        classes = fit_on_subset(learner, X, y, options)
        return Predictor(learner, estimator_classes(learner) if classes is None else classes)


class FleetClones(PlainClones):
    """Runs stateless preprocessing only once, and trains forests and MLPs with compiled code."""

    def __init__(self, candidates: Candidates, blank: Any) -> None:
        super().__init__(candidates, blank, {})
        self._fleet: Any = next((f for f in (mlp, forest) if f.reproduces(self._learner)), None)
        self.can_thin = forest.can_thin(self._learner)
        if self._fleet:
            self.threaded = all(map(is_thread_safe, self._transformers))

    def prepare(self) -> None:
        for _ in range(preprocessing.count_stateless(self._transformers)):
            self._X = clone(self._transformers.pop(0)).fit_transform(records.copied(self._X))
        if self._transformers:
            first = self._transformers[0]
            self._X, self._transformers[0] = preprocessing.tokenize_once(self._X, first)
        self._prepared = None if self._transformers else self._for_fleet(self._X)

    def _for_fleet(self, X: Any) -> Any:
        return self._fleet.prepare(as_numbers(X)) if self._fleet and is_numeric(X) else None

    def train(self, shadows: Sequence[Shadow]) -> list[Observation]:
        return [self.candidates.observation(self.outputs(shadow)) for shadow in shadows]

    def outputs(self, shadow: Shadow) -> NDArray[np.float64]:
        if self.sees_one_class(shadow):
            return self.candidates.query(self.model(shadow))
        rows, learner = shadow.rows, seeded(self._learner, shadow.seed)
        steps, X = self._preprocessed(shadow)
        queries = records.copied(self._X) if steps else self._X
        for step in steps:
            queries = step.transform(queries)
        if shadow.thin:
            forest.make_thin(learner)
        prepared = self._for_fleet(queries) if steps else self._prepared
        if prepared is None or (own := self._for_fleet(X) if steps else prepared[rows]) is None:
            return self.candidates.query(self._fit_learner(learner, X, rows), queries)
        self.description = AS_A_FLEET
        seen, labels = np.unique(self.candidates.labels[rows], return_inverse=True)
        log_p = self._fleet.train(learner, own, labels, prepared, shadow.seed)
        return aligned(log_p, seen, len(self.candidates.classes))


class LinearClones(FleetClones):
    """Fits several linear shadows in one solve, after checking that against a real fit."""

    batch = 4

    def __init__(self, candidates: Candidates, blank: Any, objective: LinearRecipe) -> None:
        super().__init__(candidates, blank)
        self._objective, self.threaded = objective, True

    def prepare(self) -> None:
        super().prepare()
        self._X = as_numbers(self._X)
        if linear.ignores_zeros(self._learner) and is_mostly_zero(self._X):
            # A sparse copy gives the same fit in less time.
            self._X = sparse.csr_array(self._X)
        self._solver = self._checked_solver()
        if self._solver:
            self.description = AS_A_FLEET

    def train(self, shadows: Sequence[Shadow]) -> list[Observation]:
        masks = np.array([shadow.mask for shadow in shadows])
        if self._solver is None or not all(map(self._has_every_class, masks)):
            return super().train(shadows)
        return [self.candidates.observation(out) for out in self._solver.train(masks)]

    def _has_every_class(self, mask: NDArray[np.bool_]) -> bool:
        return len(np.unique(self.candidates.labels[mask])) == len(self.candidates.classes)

    def _checked_solver(self) -> linear.LinearFleet | None:
        """Return the fleet, which finds the optimum, unless the real solver stops short of it."""
        labels = self.candidates.labels
        if self._X.shape[1] * len(self.candidates.classes) > MOST_COEFFICIENTS:
            return None
        half = np.empty(len(labels), dtype=bool)
        half[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % 2 == 0
        if not (self._has_every_class(half) and self._has_every_class(~half)):
            return None
        solver = linear.LinearFleet(self._objective, self._X, labels)
        ours, other = np.exp(solver.train(np.array([half, ~half])))
        theirs = np.exp(self.outputs(Shadow(0, half, seed=0)))
        close = np.linalg.norm(ours - theirs) <= LINEAR_AGREEMENT * np.linalg.norm(ours - other)
        return solver if close else None
