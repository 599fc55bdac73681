"""Shadows that are trained, and then run the unlearning procedure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models import records
from leakaudit.models.cloning import blank_copy, is_thread_safe, seeded
from leakaudit.models.trainer import fit_like
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.recipes import FunctionRecipe, Recipe, Shadow
from leakaudit.unlearning.procedures import Newton, OwnForget, Procedure
from leakaudit.unlearning.verification.case import Case


@dataclass(frozen=True)
class Rehearsed(Observation):
    """A shadow as it was trained, and `after` the procedure."""

    after: NDArray[np.floating] = field(kw_only=True)


class Rehearsal(FunctionRecipe):
    """Each shadow forgets those of its rows that aren't retained.

    The procedure needs real models, so of the fleets only a torch recipe's can serve.
    """

    def __init__(self, case: Case, train: Any, unlearn: Any, plain: Recipe) -> None:
        everyone, self._is_stacked = case.everyone, hasattr(train, "train_many")
        if hasattr(train, "get_params"):
            blank = blank_copy(train)
            self.threaded = isinstance(unlearn, Procedure) and is_thread_safe(blank)
            train = partial(_fit_clone, blank, train)
        super().__init__(everyone, train, case.before.classes)
        # A shadow's ids mean nothing.
        unlearn = OwnForget(any_copy=True) if isinstance(unlearn, OwnForget) else unlearn
        self._unlearn, self._is_retained = unlearn, case.is_retained
        self._y = everyone.labels if self._is_stacked and not everyone.regression else everyone.y
        self.batch, self.stays_here = plain.batch if self._is_stacked else 1, plain.stays_here

    def train(self, shadows: Sequence[Shadow]) -> list[Observation]:
        observations: list[Observation] = []
        for shadow, model in zip(shadows, self.trained(shadows), strict=True):
            seen = self.observe(model, shadow)
            if not (shadow.mask & ~self._is_retained).any():
                observations.append(seen)
                continue
            after = self.observe(self.unlearning(model, shadow)(), shadow).phi
            observations.append(Rehearsed(seen.phi, seen.correct, seen.log_p, after=after))
        return observations

    def trained(self, shadows: Sequence[Shadow]) -> list[Any]:
        if self._is_stacked:
            rows, seeds = [shadow.rows for shadow in shadows], [shadow.seed for shadow in shadows]
            train: Any = self.function
            return list(train.train_many(self.candidates.X, self._y, rows, seeds))
        return [self.function(*self._rows(shadow.rows, True), shadow.seed) for shadow in shadows]

    def observe(self, model: Any, shadow: Shadow) -> Observation:
        if isinstance(self._unlearn, Newton) and not (shadow.mask & ~self._is_retained).any():
            # Or the solver's own error, which the step corrects, would count as a difference.
            model = self._unlearn.converged(model, self._rows(shadow.rows, False))
        return self.candidates.observe(self.read(model, shadow.rows), dtype=np.float64)

    def unlearning(self, model: Any, shadow: Shadow) -> Any:
        """The procedure with its arguments ready. It may change `model`."""
        rows, is_users = shadow.rows, not isinstance(self._unlearn, Procedure)
        stays = self._is_retained[rows]
        sets = self._rows(rows[~stays], is_users), self._rows(rows[stays], is_users)

        def run() -> Any:
            result = self._unlearn(model, *sets, shadow.seed + 1)
            return model if result is None else result

        return run

    def _rows(self, rows: NDArray[np.intp], as_given: bool) -> tuple[Any, Any]:
        X, y = records.take(self.candidates.X, rows), self._y[rows]
        if as_given and self.candidates.tensors:
            return records.as_tensor(X), records.as_tensor(y)
        return X, y


def _fit_clone(blank: Any, like: Any, X: Any, y: Any, seed: int) -> Any:
    return fit_like(seeded(blank, seed), X, y, like)
