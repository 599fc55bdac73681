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
    """The training and the procedure are first timed on one core, so a mistake shows at once."""
    unlearn, seeds = options.unlearn, np.random.default_rng([options.seed, 3])
    runs_procedure, loops = not isinstance(unlearn, Retrain | None), list[ShadowLoop]()
    with_forgotten = case.is_retained | (np.arange(sum(case.sizes)) < case.sizes[0])

    def plan(fixed: NDArray[np.bool_], share: float = 0.5, varied: Any = ()) -> Plan:
        return PartialPlan(share, int(seeds.integers(2**63)), fixed, np.array(varied, np.intp))

    def train(plan: Plan, count: int, unlearns: bool, timed: bool = False) -> list[Any]:
        recipe, kind = _plain_recipe(case, options), Observation
        if unlearns:
            recipe, kind = UnlearningRecipe(case, unlearn, recipe, timed), Unlearned
        place = Workers(1) if timed else workers
        loops.append(loop := ShadowLoop(recipe, plan, options.cache_folder, place, bar, kind))
        loop.train_first(count)
        return [loop.observations[number] for number in range(count)]

    def pairs(plan: Plan, count: int) -> Pairs:
        seen = train(plan, count, runs_procedure)
        before = np.array([one.phi for one in seen])
        after = [one.after for one in seen] if runs_procedure else np.resize(phi, before.shape)
        return Pairs(before, np.array(after))

    with _wrap_errors("Training on the retained rows"):
        retrained = train(plan(case.is_retained), TRIALS, unlearns=True, timed=True)
    retraining = np.concatenate([one.seconds for one in retrained])
    unlearning = None if unlearn is None else retraining
    if runs_procedure:
        with _wrap_errors("The procedure, unlearn(model, forgotten, retained, seed),"):
            unlearning = train(plan(with_forgotten), 1, unlearns=True, timed=True)[0].seconds[1:]
    count = max(options.retrained, FEWEST_RETRAINED)
    if is_deterministic := bool(np.ptp([one.phi for one in retrained], axis=0).max() < ROUNDING):
        retrained = retrained[:1] * count
    else:
        retrained += train(plan(case.is_retained), count - TRIALS, isinstance(unlearn, Newton))
    phi = np.array([one.phi for one in retrained])
    replicas = pairs(plan(with_forgotten), REPLICAS)
    balanced = Plan.matching(float(case.is_forgotten.mean()), options.seed)
    count = options.shadows + -options.shadows % balanced.round_size
    shadows = pairs(plan(case.is_retained, balanced.share, case.suspects), count)
    return References(
        phi,
        np.array([one.correct for one in retrained]),
        replicas,
        shadows,
        np.array([shadow.mask[case.suspects] for shadow in loops[-1].shadows[:count]]),
        runs_procedure,
        is_deterministic,
        retraining,
        unlearning,
        _plain_recipe(case, options).description
        if runs_procedure
        else loops[-1].recipe.description,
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
