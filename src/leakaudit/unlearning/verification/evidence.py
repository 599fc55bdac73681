"""The three kinds of model that an erasure is judged against, and their outputs.

All of them train on every retained row. Retrained models train on nothing else. Replicas also
train on the forgotten rows, and shadows on a random share of the suspects; both then run the
procedure.
"""

import copy
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from leakaudit.errors import as_bad_input
from leakaudit.models.linear import LinearRecipe
from leakaudit.models.outputs import steps_of
from leakaudit.shadows.choosing import recipe_for
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.plan import Plan
from leakaudit.shadows.recipes import Recipe, Shadow
from leakaudit.shadows.workers import Workers
from leakaudit.unlearning.procedures import Newton, Retrain
from leakaudit.unlearning.sisa.replay import Replay
from leakaudit.unlearning.verification.case import Case
from leakaudit.unlearning.verification.options import REPLICAS, Options
from leakaudit.unlearning.verification.shadows import Rehearsal, Rehearsed

Values = NDArray[np.floating]
TRIALS = 3
# Outputs this close differ by rounding alone.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Pairs:
    """Models by rows, before and after the procedure. With none, after retraining."""

    before: Values
    after: Values


@dataclass(frozen=True)
class Evidence:
    """Outputs are each row's `phi`. `masks` say which suspects each shadow forgot."""

    retrained: Values
    retrained_correct: NDArray[np.bool_]
    replicas: Pairs
    shadows: Pairs
    masks: NDArray[np.bool_]
    ran_procedure: bool
    is_deterministic: bool
    retraining_seconds: list[float]
    unlearning_seconds: list[float]
    description: str


class Gathering:
    """Making one tries the training and the procedure once, so that a mistake shows at once."""

    def __init__(self, case: Case, options: Options) -> None:
        self._case, self._options, train = case, options, options.training
        # The linear fleet finds the optimum, and a real fit stops a measurable way short of it.
        is_linear = LinearRecipe.of(steps_of(train)[-1], np.empty(0)) is not None
        self._plain = recipe_for(
            case.everyone, case.before, train, options.fleets and not is_linear
        )
        self._rehearsal = Rehearsal(case, train, options.unlearn, self._plain)
        self._rehearses = not isinstance(options.unlearn, Retrain | None)
        self._rng = np.random.default_rng([options.seed, 3])
        self._first, self._retraining_seconds = [], []
        with _blamed("Training on the retained rows"):
            for shadow in self._alike(case.is_retained, TRIALS):
                seconds, (model,) = _timed(partial(self._rehearsal.trained, [shadow]))
                self._retraining_seconds.append(seconds)
                self._first.append(self._rehearsal.observe(model, shadow))
        self._is_deterministic = np.ptp([seen.phi for seen in self._first], axis=0).max() < ROUNDING
        self._with_forgotten = case.is_retained.copy()
        self._with_forgotten[case.forgotten] = True
        self._unlearning_seconds = self._retraining_seconds if options.unlearn else []
        if self._rehearses:
            self._unlearning_seconds = self._try_procedure()

    def _try_procedure(self) -> list[float]:
        (shadow,) = self._alike(self._with_forgotten, 1)
        with _blamed("Training on the retained and forgotten rows"):
            (model,) = self._rehearsal.trained([shadow])
        with _blamed("The procedure, unlearn(model, forgotten, retained, seed),"):
            runs = [
                _timed(self._rehearsal.unlearning(copy.deepcopy(model), shadow))
                for _ in range(TRIALS)
            ]
            self._rehearsal.observe(runs[0][1], shadow)
        return [seconds for seconds, _ in runs]

    def _alike(self, mask: NDArray[np.bool_], count: int) -> list[Shadow]:
        seeds = self._rng.integers(2**31 - 2, size=count)
        return [Shadow(number, mask, int(seed)) for number, seed in enumerate(seeds)]

    def _planned(self) -> tuple[list[Shadow], NDArray[np.bool_]]:
        case = self._case
        plan = Plan.matching(float(case.is_forgotten.mean()), self._options.seed)
        rounds = range(max(2, -(-self._options.shadows // plan.round_size)))
        masks = np.vstack([plan.masks(case.everyone.strata[case.suspects], at) for at in rounds])
        shadows = self._alike(case.is_retained, len(masks))
        for at, (shadow, own) in enumerate(zip(shadows, masks, strict=True)):
            mask = case.is_retained.copy()
            mask[case.suspects[own]] = True
            shadows[at] = Shadow(at, mask, shadow.seed)
        return shadows, masks

    def evidence(self, workers: Workers, bar: Progress) -> Evidence:
        case, count = self._case, self._options.retrained
        planned, masks = self._planned()
        more = [] if self._is_deterministic else self._alike(case.is_retained, count - TRIALS)
        replicas = self._alike(self._with_forgotten, REPLICAS)
        task = bar.add_task("Training shadows", total=len(more) + len(replicas) + len(planned))
        self._plain.prepare()

        def trained(recipe: Recipe, shadows: Sequence[Shadow]) -> list[Observation]:
            size, done = recipe.batch, dict[int, Observation]()
            batches = [shadows[at : at + size] for at in range(0, len(shadows), size)]
            for batch, observations in workers.train(recipe, batches):
                for shadow, seen in zip(batch, observations, strict=True):
                    done[shadow.number] = replace(seen, log_p=seen.log_p[:, :0].copy())
                bar.advance(task, len(batch))
            return [done[shadow.number] for shadow in shadows]

        is_replay = isinstance(self._options.training, Replay)
        is_newton = isinstance(self._options.unlearn, Newton)
        seen = self._first + trained(self._rehearsal if is_newton else self._plain, more)
        seen = [seen[0]] * count if self._is_deterministic else seen
        retrained = np.array([own.phi for own in seen])
        recipe = self._rehearsal if self._rehearses else self._plain

        def pairs(shadows: Sequence[Shadow]) -> Pairs:
            own = trained(recipe, shadows)
            after = [
                one.after if isinstance(one, Rehearsed) else retrained[at % count]
                for at, one in enumerate(own)
            ]
            return Pairs(np.array([one.phi for one in own]), np.array(after))

        return Evidence(
            retrained,
            np.array([own.correct for own in seen]),
            pairs(replicas),
            pairs(planned),
            masks,
            self._rehearses,
            bool(self._is_deterministic),
            self._retraining_seconds,
            self._unlearning_seconds,
            "SISA, with the model's own shards" if is_replay else self._plain.description,
        )


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _blamed(step: str) -> AbstractContextManager[None]:
    return as_bad_input(
        f"{step} failed",
        "The audit repeats it on shadow models, so it must work on these rows and return a model.",
    )
