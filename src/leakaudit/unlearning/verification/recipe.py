"""The recipe for shadows that are trained and then run the unlearning procedure."""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models import records
from leakaudit.models.cloning import is_thread_safe
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.recipes import FunctionRecipe, Recipe, Shadow
from leakaudit.unlearning.procedures import Newton, OwnForget, Procedure
from leakaudit.unlearning.verification.case import Case

TRIALS = 3


@dataclass(frozen=True)
class Unlearned(Observation):
    """A shadow as it was trained, with its outputs `after` the procedure if it forgot any rows.

    `seconds` has the time of its training, and then that of each run of the procedure.
    """

    after: NDArray[np.floating] = field(kw_only=True)
    seconds: NDArray[np.float64] = field(kw_only=True)


class UnlearningRecipe(FunctionRecipe):
    """Each shadow forgets those of its rows that aren't retained. `plain` would only train it.

    The procedure needs real models, so only a torch recipe's are trained as a fleet. A `timed`
    recipe trains one at a time, and repeats the procedure.
    """

    def __init__(self, case: Case, unlearn: Any, plain: Recipe, timed: bool = False) -> None:
        super().__init__(case.everyone, case.trainer, case.before.classes)
        # A shadow's rows have other ids than the model's.
        self._unlearn = OwnForget(any_copy=True) if isinstance(unlearn, OwnForget) else unlearn
        self._is_retained, self._runs = case.is_retained, TRIALS if timed else 1
        self.description = plain.description
        self._training, self._target = plain.identity(), case.seen_after.phi
        is_torch, everyone = case.trainer.kind == "torch", case.everyone
        self._y = everyone.labels if is_torch and not everyone.regression else everyone.y
        self.batch, self.stays_here = plain.batch if is_torch and not timed else 1, plain.stays_here
        if case.trainer.kind == "estimator" and isinstance(unlearn, Procedure):
            self.threaded = is_thread_safe(case.trainer.source)

    def identity(self) -> object:
        # The procedure may read settings from a file. If those changed, so has the new model.
        return self._training, self._unlearn, self._target, self._is_retained, self._runs

    def train(self, shadows: Sequence[Shadow]) -> list[Observation]:
        rows, seeds = [shadow.rows for shadow in shadows], [shadow.seed for shadow in shadows]
        start, candidates = time.perf_counter(), self.candidates
        models = self.trainer.fit_many(candidates.X, self._y, rows, seeds, candidates.tensors)
        seconds = (time.perf_counter() - start) / len(models)
        return [self._unlearned(*each, [seconds]) for each in zip(models, rows, seeds, strict=True)]

    def _unlearned(
        self, model: Any, rows: NDArray[np.intp], seed: int, seconds: list[float]
    ) -> Unlearned:
        stays = self._is_retained[rows]
        if stays.all() and isinstance(self._unlearn, Newton):
            # The step corrects the solver's own error, which mustn't count as a difference.
            model = self._unlearn.converged(model, self._take(rows))
        seen, result = self._observe(model, rows), None
        for _ in range(0 if stays.all() else self._runs):
            own = copy.deepcopy(model) if self._runs > 1 else model
            sets, start = (self._take(rows[~stays]), self._take(rows[stays])), time.perf_counter()
            result = self._unlearn(own, *sets, seed + 1)
            seconds.append(time.perf_counter() - start)
            result = own if result is None else result
        after = seen if result is None else self._observe(result, rows)
        return Unlearned(**vars(seen), after=after.phi, seconds=np.array(seconds))

    def _observe(self, model: Any, rows: NDArray[np.intp]) -> Observation:
        return self.candidates.observe(self.read(model, rows), dtype=np.float64)

    def _take(self, rows: NDArray[np.intp]) -> tuple[Any, Any]:
        """The user's own procedure gets tensors if the user gave tensors."""
        X, y = records.take(self.candidates.X, rows), self._y[rows]
        if self.candidates.tensors and not isinstance(self._unlearn, Procedure):
            return records.as_tensor(X), records.as_tensor(y)
        return X, y
