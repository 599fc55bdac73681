"""Training the three kinds of model that an erasure is judged against.

All of them train on every retained row. Retrained models train on nothing else. Replicas also
train on the forgotten rows, and shadows on a random share of the suspects; both then run the
procedure.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from leakaudit.errors import as_bad_input
from leakaudit.models.linear import LinearRecipe
from leakaudit.models.outputs import steps_of
from leakaudit.shadows.choosing import recipe_for
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.plan import PartialPlan, Plan
from leakaudit.shadows.recipes import Recipe
from leakaudit.shadows.training import ShadowLoop
from leakaudit.shadows.workers import Workers
from leakaudit.unlearning.procedures import Newton, Retrain
from leakaudit.unlearning.verification.case import Case
from leakaudit.unlearning.verification.options import FEWEST_RETRAINED, REPLICAS, Options
from leakaudit.unlearning.verification.recipe import TRIALS, Unlearned, UnlearningRecipe

Values = NDArray[np.floating]
# Outputs this close differ by rounding alone.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Pairs:
    """Outputs by model and row, before and after the procedure, or else after retraining."""

    before: Values
    after: Values


@dataclass(frozen=True)
class References:
    """The models' outputs are each row's `phi`. `masks` say which suspects each shadow forgot."""

    retrained: Values
    retrained_correct: NDArray[np.bool_]
    replicas: Pairs
    shadows: Pairs
    masks: NDArray[np.bool_]
    ran_procedure: bool
    is_deterministic: bool
    retraining_seconds: Values
    unlearning_seconds: Values | None
    description: str
    cache: str


def train_references(case: Case, options: Options, workers: Workers, bar: Progress) -> References:
    """A few trials come first, on one core. They give the timings, and show a mistake at once."""
    unlearn, retained = options.unlearn, case.is_retained
    rng = np.random.default_rng([options.seed, 3])
    runs_procedure, loops = not isinstance(unlearn, Retrain | None), list[ShadowLoop]()
    with_forgotten = retained | (np.arange(sum(case.sizes)) < case.sizes[0])
    balanced = Plan.matching(float(case.is_forgotten.mean()), options.seed)

    def train(fixed: NDArray[np.bool_], count: int, unlearns: bool, varied: Any = ()) -> list[Any]:
        seeds, is_trial = rng.integers(2**31 - 2, size=count), count <= TRIALS
        plan = PartialPlan(balanced.share, options.seed, fixed, np.array(varied, np.intp), seeds)
        plain, kind = _plain_recipe(case, options), Unlearned if unlearns else Observation
        recipe = UnlearningRecipe(case, unlearn, plain, is_trial) if unlearns else plain
        place = Workers(1) if is_trial else workers
        loops.append(loop := ShadowLoop(recipe, plan, options.cache_folder, place, bar, kind))
        loop.train_first(count)
        return [loop.observations[number] for number in range(count)]

    def pairs(seen: list[Any]) -> Pairs:
        before = np.array([one.phi for one in seen])
        after = [one.after for one in seen] if runs_procedure else np.resize(phi, before.shape)
        return Pairs(before, np.array(after))

    with _wrap_errors("Training on the retained rows"):
        retrained = train(retained, TRIALS, unlearns=True)
    retraining = np.concatenate([one.seconds for one in retrained])
    unlearning = None if unlearn is None else retraining
    if runs_procedure:
        with _wrap_errors("The procedure, unlearn(model, forgotten, retained, seed),"):
            unlearning = train(with_forgotten, 1, unlearns=True)[0].seconds[1:]
    count = options.shadows + -options.shadows % balanced.round_size
    shadows = train(retained, count, runs_procedure, case.suspects)
    masks = np.array([shadow.mask[case.suspects] for shadow in loops[-1].shadows[:count]])
    count = max(options.retrained, FEWEST_RETRAINED)
    if is_deterministic := bool(np.ptp([one.phi for one in retrained], axis=0).max() < ROUNDING):
        retrained = retrained[:1] * count
    else:
        retrained += train(retained, count - TRIALS, isinstance(unlearn, Newton))
    phi = np.array([one.phi for one in retrained])
    replicas = train(with_forgotten, REPLICAS, runs_procedure)
    return References(
        phi,
        np.array([one.correct for one in retrained]),
        pairs(replicas),
        pairs(shadows),
        masks,
        runs_procedure,
        is_deterministic,
        retraining,
        unlearning,
        loops[-1].recipe.description,
        loops[-1].cache.state,
    )


def _plain_recipe(case: Case, options: Options) -> Recipe:
    # The linear fleet finds the optimum, and a real fit stops a measurable way short of it.
    is_linear = LinearRecipe.of(steps_of(case.trainer.source)[-1], np.empty(0)) is not None
    fleets = options.fleets and not is_linear
    return recipe_for(
        case.everyone, case.trainer, case.before.classes, fleets, case.seen_before.phi
    )


def _wrap_errors(step: str) -> AbstractContextManager[None]:
    return as_bad_input(
        f"{step} failed",
        "The audit repeats it on shadow models, so it must work on these rows and return a model.",
    )
