"""From prepared inputs to signals: query the target, and train the shadows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from rich.progress import Progress

from leakaudit.core.preparation import Prepared, wrap_prediction_errors
from leakaudit.errors import InputError
from leakaudit.failures import Failures
from leakaudit.findings import SMALLEST_GROUP
from leakaudit.membership.attacker import Attacker
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.attacks.base import Need
from leakaudit.membership.options import Options
from leakaudit.membership.outsiders.shadow_data import ShadowDataBuilder
from leakaudit.membership.schedule import Stop, train_enough
from leakaudit.models import records
from leakaudit.models.features import as_numbers, comparable, learners_view
from leakaudit.models.linear import LinearRecipe
from leakaudit.models.outputs import final_step
from leakaudit.models.parts import is_made_of_trees
from leakaudit.models.trees.reading import read_trees
from leakaudit.models.trees.wrappers import Learner
from leakaudit.models.white_box import white_box_features_of
from leakaudit.shadows.assembly import Assembly
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.choosing import recipe_for
from leakaudit.shadows.plan import Plan
from leakaudit.shadows.probes import Probes
from leakaudit.shadows.signals import SideKnowledge, Signals
from leakaudit.shadows.training import ShadowLoop
from leakaudit.shadows.workers import workers_for


@dataclass(frozen=True)
class Gathered:
    """`attacks` are those to run. `outsiders` is what built the outsiders' shadows, if any."""

    signals: Signals
    attacker: Attacker
    attacks: Sequence[str]
    loop: ShadowLoop | None = None
    stop: Stop | None = None
    outsiders: ShadowDataBuilder | None = None
    queries: dict[str, int] = field(default_factory=dict)


def gather(
    prepared: Prepared, options: Options, progress: Progress, failures: Failures
) -> Gathered:
    attacker, pool, target = Attacker.of(prepared), prepared.pool, prepared.target
    attacks = attacker.attacks(options)
    candidates = replace(pool.candidates, probes=_probes(prepared, attacks, options))
    with wrap_prediction_errors():
        observed = candidates.observe(target, prepared.outputs, np.float64)
    assembly = Assembly.around(candidates, target, prepared.outputs, observed, options.cores)
    queries = {
        "per_record": max(1, candidates.probes.label_queries) + len(candidates.probes.augmented)
    }
    if min(pool.sizes) < SMALLEST_GROUP:
        return Gathered(assembly.signals(), attacker, attacks, queries=queries)

    known, builder, outside, loop, stop = SideKnowledge(), None, None, None, None
    with workers_for(options.cluster, options.cores) as workers:
        loop_for = partial(
            ShadowLoop, cache=options.cache_folder, workers=workers, progress=progress
        )
        if outsiders := [name for name in attacks if ATTACKS[name].runs == "for outsiders"]:
            halves = partial(loop_for, plan=Plan(0.5, options.seed))
            builder = ShadowDataBuilder.of(prepared, options, halves)
            with failures.of("Training the outsiders' shadows", passing=InputError):
                outside = builder.gather(outsiders, prepared.outputs)
            queries["for_synthesis"] = builder.synthesis_queries
        if (trainer := prepared.trainer) and any(ATTACKS[name].uses_shadows for name in attacks):
            recipe = recipe_for(candidates, trainer, target.classes, options.fleets, observed.phi)
            share = float(pool.is_member.mean()) / options.knows
            loop = loop_for(recipe, Plan.matching(share, options.seed))
            stop = Stop("training failed")
            with failures.of("Training the shadow models"):
                stop = train_enough(
                    loop, lambda: assembly.signals(loop).strongest, options.shadows, options.seconds
                )

    with failures.of("Encoding the records"):
        known = side_knowledge(prepared)
    needs = {need for name in attacks for need in ATTACKS[name].needs}
    y = candidates.y if candidates.regression else candidates.labels
    with failures.of("Reading the model's file"):
        if Need.TREES in needs:
            whole = Learner(target.model, candidates.X, y, float(pool.is_member.mean()))
            files = read_trees(whole, candidates.weights, prepared.trainer, options.knows)
            known = replace(known, tree_files=list(files))
        if Need.WEIGHTS in needs:
            features = white_box_features_of(target, candidates.X, y, prepared.outputs)
            known = replace(known, white_box=features)
    signals = assembly.signals(loop).knowing(replace(known, outside=outside))
    if loop:
        # The signals are a copy of them, and the largest thing in memory.
        loop.observations.clear()
    return Gathered(signals, attacker, attacks, loop, stop, builder, queries)


def side_knowledge(prepared: Prepared) -> SideKnowledge:
    candidates, trainer = prepared.pool.candidates, prepared.trainer
    model = trainer.source if trainer and trainer.kind == "estimator" else prepared.target.model
    X = as_numbers(learners_view(model, candidates.X, candidates.y))
    objective = LinearRecipe.of(final_step(model), candidates.classes)
    return SideKnowledge(
        features=comparable(X),
        linear=(objective, X) if objective and prepared.access != "labels" else None,
        made_of_trees=is_made_of_trees(model),
    )


def _probes(prepared: Prepared, attacks: Sequence[str], options: Options) -> Probes:
    candidates, trainer, changes = prepared.pool.candidates, prepared.trainer, options.augment
    labels_only = prepared.access == "labels"
    if changes is not None and labels_only:
        raise InputError("augment averages scores, but the attacker has only labels. Leave it out.")
    if isinstance(changes, int):
        if not (trainer and trainer.kind == "torch" and trainer.source.augment):
            raise InputError(
                "A number for augment needs a TorchRecipe that has an augment function. Give one,"
                " or give functions as augment."
            )
        views = [trainer.source.augmented(candidates.X, options.seed + n) for n in range(changes)]
    else:
        functions = [changes] if callable(changes) else changes or ()
        views = [_changed(candidates, change) for change in functions]
    label_queries = options.label_queries if "label_only" in attacks else 0
    return Probes(labels_only, label_queries, views, options.seed, options.mask)


def _changed(candidates: Candidates, change: Callable[[Any], Any]) -> Any:
    X = records.copied(candidates.X)
    view = records.as_table(change(records.as_tensor(X) if candidates.tensors else X))
    if view.shape[:1] != X.shape[:1]:
        raise InputError("Each function in augment must return one changed record for each given.")
    return view
