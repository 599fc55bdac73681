"""From signals and the true split to the numbers of a membership audit."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from leakaudit.core.attack_results import AttackComparison
from leakaudit.core.claims import bound_over_attacks
from leakaudit.core.controls import reversed_auc
from leakaudit.core.preparation import Prepared
from leakaudit.core.split_control import SplitControl
from leakaudit.failures import Failures
from leakaudit.findings import SMALLEST_GROUP, Estimate
from leakaudit.membership import controls, evaluation
from leakaudit.membership.attacks.base import Scores
from leakaudit.membership.controls import ShadowFit
from leakaudit.membership.evaluation import CrossValidation, Run
from leakaudit.membership.gathering import Gathered
from leakaudit.membership.knowledge import Knowledge, measure_knowledge
from leakaudit.membership.labels import LabelRecovery, recover_labels
from leakaudit.membership.model_file import FileContents, search_file
from leakaudit.membership.options import Options
from leakaudit.membership.rebuilt_rows import RebuiltRows, measure_rebuilt_rows
from leakaudit.membership.risk.groups import Grouping, measure_groups
from leakaudit.membership.risk.outcomes import Outcomes
from leakaudit.membership.risk.ranking import Risk
from leakaudit.membership.risk.reasons import reasons
from leakaudit.models.white_box import is_fully_read
from leakaudit.report.contents import Untested

# How the tests that can raise an alarm divide the error budget.
ATTACKS_SHARE, GROUPS_SHARE, CLAIM_SHARE, FILE_SHARE, ROWS_SHARE = 0.8, 0.1, 0.02, 0.04, 0.04


@dataclass
class Attacked:
    """What the attacks show. A part is None if it doesn't apply, or if its step failed.

    `mislabelled` is the set that behaves like the other, if the model leaks less than its recipe.
    """

    comparison: AttackComparison
    outcomes: Outcomes
    fit: ShadowFit | None
    reversed_auc: float | None
    recipe: CrossValidation | None = None
    mislabelled: Literal["members", "non-members"] | None = None
    split: SplitControl | None = None
    epsilon: Estimate | None = None
    groupings: list[Grouping] = field(default_factory=list)
    reasons: NDArray[np.str_] | None = None
    risk: Risk | None = None

    @property
    def is_shifted(self) -> bool:
        return self.split is not None and self.split.shifted

    @property
    def stands(self) -> bool:
        """Whether an attack beats chance by more than any shift between the sets explains."""
        roc = self.comparison.rocs[self.comparison.headline]
        return self.comparison.test.rejects and not (self.split and self.split.could_explain(roc))


@dataclass(frozen=True)
class MembershipResult:
    """`attacked` is None with too few records, or no attack that ran.

    `missing_attacks` and `file_is_unread` are what the stated attacker has and this audit lacked.
    """

    prepared: Prepared
    gathered: Gathered
    options: Options
    scores: dict[str, Scores]
    attacked: Attacked | None
    file: FileContents | None
    missing_attacks: list[str]
    file_is_unread: bool
    labels: LabelRecovery | None = None
    knowledge: Knowledge | None = None
    rebuilt: RebuiltRows | Untested | None = None


def measure(
    prepared: Prepared, gathered: Gathered, options: Options, failures: Failures
) -> MembershipResult:
    pool, target, file, attacked = prepared.pool, prepared.target, None, None
    runs = evaluation.run_attacks(
        gathered.attacks, gathered.signals, pool.candidates.hashes, failures
    )
    if runs and min(pool.sizes) >= SMALLEST_GROUP:
        attacked = _attacked(runs, prepared, gathered, options, failures)
    unread = options.access is None and not target.is_estimator and target.model.hides_file
    if prepared.access == "model":
        explained = any(one.is_explained_by(pool.is_member) for one in gathered.signals.tree_files)
        unread = not is_fully_read(target.model, explained)
    if prepared.access == "model" or unread:
        with failures.of("Searching the model's file"):
            is_fitted = attacked is not None and attacked.stands
            file = search_file(
                prepared.model, prepared.whole_pool or pool, FILE_SHARE, is_fitted=is_fitted
            )
    needed = gathered.attacker.needed_for_a_pass(target.gives_labels)
    missing = [name for name in needed if name not in runs and not (unread and name == "tree_file")]
    scores = {name: run.scores for name, run in runs.items()}
    return MembershipResult(prepared, gathered, options, scores, attacked, file, missing, unread)


def with_other_attackers(result: MembershipResult, failures: Failures) -> MembershipResult:
    """Add what else the file gives away, and how the leak depends on what the attacker has."""
    prepared, signals, attacked = result.prepared, result.gathered.signals, result.attacked
    if attacked and signals.tree_files and result.options.knows == 1:
        with failures.of("Reading the labels from the file"):
            result = replace(result, labels=recover_labels(signals.tree_files[0], prepared))
    if attacked and prepared.access == "model":
        with failures.of("Rebuilding rows from the file"):
            pool = prepared.whole_pool or prepared.pool
            rebuilt = measure_rebuilt_rows(prepared.target.model, pool, ROWS_SHARE)
            result = replace(result, rebuilt=rebuilt)
    if attacked and attacked.stands and prepared.access == "model" and not result.options.asked:
        with failures.of("Measuring weaker attackers"):
            fpr = attacked.comparison.fpr
            table = measure_knowledge(prepared, signals, result.scores, result.options, fpr)
            result = replace(result, knowledge=table)
    return result


def _attacked(
    runs: dict[str, Run],
    prepared: Prepared,
    gathered: Gathered,
    options: Options,
    failures: Failures,
) -> Attacked:
    pool, signals, policy_fpr = prepared.pool, gathered.signals, options.policy.fpr
    rocs = {name: pool.roc(run.scores) for name, run in runs.items()}
    fit = ShadowFit.of(signals.strongest, pool.is_member) if signals.rounds else None
    is_alike = fit is None or fit.is_alike
    picked = evaluation.pick_on_shadows(runs, is_alike)
    comparison = AttackComparison(rocs, picked, ATTACKS_SHARE, policy_fpr, options.member_share)
    headline = runs[comparison.headline]
    outcomes = Outcomes(pool.per_person(headline.scores), pool.person_is_member, comparison.fpr)
    attacked = Attacked(comparison, outcomes, fit, reversed_auc(rocs.values()))
    # A shadow can't be the target of every attack, and the recipe is checked all the same.
    validated = comparison.headline if headline.strength is not None else picked
    if runs[validated].strength is not None:
        with failures.of("Measuring the training recipe"):
            attacked.recipe = CrossValidation.of(
                validated, runs[validated].scorer, signals, comparison.figures, pool
            )
            own = comparison.metrics[validated]
            if controls.falls_short_of_recipe(own, attacked.recipe.metrics, options.knows):
                seen = controls.nonmembers_look_trained_on(signals.strongest, pool.is_member)
                attacked.mislabelled = "non-members" if seen else "members"
    with failures.of("Comparing members with non-members"):
        attacked.split = controls.split_control(signals, pool)
    if options.claimed_epsilon:
        attacked.epsilon = bound_over_attacks(rocs, CLAIM_SHARE)
    with failures.of("Finding who is at risk"):
        transfers = is_alike and not attacked.mislabelled and validated == comparison.headline
        shadows = attacked.recipe if transfers else None
        attacked.groupings = measure_groups(pool, outcomes, shadows, policy_fpr, GROUPS_SHARE)
        attacked.reasons = reasons(signals.strongest, pool.copies)
        attacked.risk = Risk.of(signals.strongest) if signals.rounds else None
    return attacked
