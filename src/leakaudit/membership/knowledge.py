"""How the leak falls for attackers who have less of the model, or less of the data."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress
from scipy.special import expit

from leakaudit.core.description import Description
from leakaudit.core.preparation import Prepared
from leakaudit.failures import Failures
from leakaudit.findings import SMALLEST_GROUP, Estimate
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.attacks.base import Need, Scores
from leakaudit.membership.evaluation import run_attacks
from leakaudit.membership.gathering import gather
from leakaudit.membership.options import Options
from leakaudit.numerics.threads import in_threads
from leakaudit.report.numbers import in_100, percent
from leakaudit.report.sections import Section, Table
from leakaudit.shadows.choosing import recipe_for
from leakaudit.shadows.recipes import Shadow
from leakaudit.shadows.signals import Signals
from leakaudit.stats.figures import tpr_figure

# TPRs by the share of the pool that the attacker holds, and then by their access.
Knowledge = dict[float, dict[str, Estimate]]
QUICK_ATTACKS, QUICK_SHADOWS = ("loss", "rmia", "lira", "tree_file"), 4
ROWS = {"labels": "Labels, one query each", "scores": "Scores", "model": "The file"}


def measure_knowledge(
    prepared: Prepared, signals: Signals, scores: Mapping[str, Scores], options: Options, fpr: float
) -> Knowledge:
    """Attackers with less data cost more shadows, which are trained only if that is cheap."""
    table = {options.knows: _by_access(prepared, _with_labels(signals, scores), fpr)}
    is_cheap = prepared.trainer and prepared.trainer.kind == "estimator"
    is_usual = options.knows == 1 and not (options.shadows or options.budget)
    if not (is_cheap and is_usual and min(prepared.pool.sizes) >= 20 * SMALLEST_GROUP):
        return table
    half, failures = prepared.knowing(0.5), Failures("membership")
    attacks = [name for name in QUICK_ATTACKS if name in scores]
    quick = replace(options, knows=0.5, attacks=attacks, shadows=QUICK_SHADOWS, outsider=None)
    signals = gather(half, quick, Progress(disable=True), failures).signals
    runs = run_attacks(attacks, signals, half.pool.candidates.hashes, failures)
    if failures.findings:
        raise RuntimeError(failures.tracebacks)
    found = {name: run.scores for name, run in runs.items()}
    table[0.5] = _by_access(half, _with_labels(signals, found), fpr)
    table[0.0] = _by_access(prepared, _with_no_members(prepared, scores, options), fpr)
    return table


def _with_labels(signals: Signals, scores: Mapping[str, Scores]) -> dict[str, Scores]:
    """Add an attack on one label per record: right, where shadows without it are wrong."""
    if signals.values is not None or not signals.rounds:
        return dict(scores)
    usual = signals.correct.mean(axis=0, where=~signals.masks)
    return {**scores, "labels": signals.trial().correct[0] - usual}


def _with_no_members(
    prepared: Prepared, scores: Mapping[str, Scores], options: Options
) -> dict[str, Scores]:
    """Two reference models train on halves of the non-members, and each judges the other half."""
    pool, candidates = prepared.pool, prepared.pool.candidates
    assert prepared.trainer is not None
    recipe = recipe_for(candidates, prepared.trainer, prepared.target.classes, options.fleets)
    recipe.prepare()
    is_first = pool.random_share(0.5)
    shadows = [
        [Shadow(0, ~pool.is_member & half, options.seed % 2**31)] for half in (is_first, ~is_first)
    ]
    (first,), (second,) = in_threads(recipe.train, shadows, options.cores if recipe.threaded else 1)
    target = candidates.observation(prepared.outputs)

    def reference(one: NDArray[np.generic], other: NDArray[np.generic]) -> Scores:
        return np.where(is_first, other, one).astype(float)

    found = {"loss": scores["loss"]}
    if candidates.regression:
        return found | {"calibrated": np.abs(reference(first.phi, second.phi)) - np.abs(target.phi)}
    p, usual = expit(target.phi), expit(reference(first.phi, second.phi))
    correct = target.correct - reference(first.correct, second.correct)
    return found | {"rmia_offline": p / (1 + usual), "labels": correct}


def _by_access(prepared: Prepared, scores: Mapping[str, Scores], fpr: float) -> dict[str, Estimate]:
    """Whoever has more access can also run the attacks that need less."""
    best: dict[str, Estimate] = {}
    for name, own in scores.items():
        rate = tpr_figure(fpr).estimate(prepared.pool.roc(own))
        needs = set(ATTACKS[name].needs) if name in ATTACKS else set()
        least = 2 if needs & {Need.TREES, Need.WEIGHTS} else int(name != "labels")
        for access in list(ROWS)[least:]:
            if access not in best or (rate.value or 0) > (best[access].value or 0):
                best[access] = rate
    return best


def describe_knowledge(table: Knowledge, knows: float, fpr: float) -> Description:
    def holding(share: float) -> str:
        named = {1.0: "the whole pool", 0.5: "half of the pool", 0.0: "the suspect's record alone"}
        return named.get(share, f"{percent(share)} of the pool")

    rows: list[list[str | Estimate]] = [
        [title, *(rates[access] for rates in table.values())]
        for access, title in ROWS.items()
        if access in table[knows]
    ]
    text = (
        f"The share of members found at {percent(fpr)} FPR by the best attack that each attacker"
        " was given. The pool is the members and non-members together, unmarked. The verdict is"
        f" about the attacker with the file and {holding(knows)}. The others got only quick"
        " attacks, so their figures are lower bounds."
    )
    columns = ["The attacker gets", *(f"With {holding(share)}" for share in table)]
    section = Section("What the attacker knows", text, Table(columns, rows, len(rows) - 1))
    certainty = f" This attacker has the model's file and {holding(knows)} of records."
    if (weakest := table.get(0.0, {}).get("scores")) and weakest.value is not None:
        certainty += (
            f" One with only scores and a suspect's record finds about {in_100(weakest.value)}."
        )
    return Description(sections=[section], certainty=certainty)
