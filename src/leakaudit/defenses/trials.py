"""One defense at a time: train with it, measure its utility, and attack it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from leakaudit.core.claims import bound_over_attacks
from leakaudit.core.conclusion import judge
from leakaudit.core.description import Description, Tprs
from leakaudit.core.preparation import Prepared, prepare_inputs
from leakaudit.defenses.canaries import Canaries
from leakaudit.defenses.catalog import Defense
from leakaudit.defenses.masking import Masked
from leakaudit.defenses.rows import MEMBER, NONMEMBER, Records
from leakaudit.failures import Failures
from leakaudit.findings import Estimate, Finding
from leakaudit.hardening.choosing import MAX_LOSS, choose
from leakaudit.membership.attacker import Attacker
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.description import describe
from leakaudit.membership.evaluation import run_attacks
from leakaudit.membership.gathering import gather
from leakaudit.membership.measurement import Attacked, MembershipResult, measure
from leakaudit.membership.options import Options
from leakaudit.models import records
from leakaudit.models.hardening.rewriting import can_get_noise
from leakaudit.models.predictor import Predictor, adapted
from leakaudit.report.contents import PolicyResult, RuleResult
from leakaudit.stats.figures import mean, proportion, tpr_figure, tpr_name

# A quick audit can show that a defense fails. It is never taken to show that one works.
QUICK_ATTACKS = ("loss", "calibrated", "rmia", "lira", "tree_file", "label_only")
QUICK_SHADOWS, QUICK_LABEL_QUERIES = 4, 8


@dataclass(frozen=True)
class Audit:
    """A full membership audit that has not been concluded."""

    result: MembershipResult
    attacked: Attacked
    described: Description
    failures: Failures

    @property
    def doubts(self) -> list[Finding]:
        return [one for one in self.described.findings + self.failures.findings if one.is_doubt]

    @property
    def provisional(self) -> "Audit":
        """Leave out what only an audit of all the rows can settle.

        That is whether the data is sound, and whether a stored value is one person's alone.
        """
        kept = [
            one
            for one in self.described.findings
            if one.checks != "data" and one.code != "membership.stored_values"
        ]
        return replace(self, described=replace(self.described, findings=kept))

    def outcome(self) -> PolicyResult:
        """Judge the model as its own report would."""
        rules = self.result.options.policy.rules(self.described.findings, self.described.tprs)
        outcome = judge(list(rules), self.doubts)
        assert outcome is not None
        return outcome

    def rule_among(self, rows: NDArray[np.bool_]) -> RuleResult:
        """Judge the limit on the TPR by these input rows alone."""
        pool, policy = self.result.prepared.pool, self.result.options.policy
        people, figure = rows[pool.source][pool.one_row_each], tpr_figure(policy.fpr)
        rates = {
            ATTACKS[name].title: figure.estimate(pool.roc(scores, people))
            for name, scores in self.result.scores.items()
        }
        return next(policy.rules([], Tprs(rates, codes=())))

    def risk_quantiles(self) -> NDArray[np.float64]:
        """Place each input row between the riskiest, near 0, and the safest, at 1."""
        assert self.attacked.risk is not None
        rank = np.argsort(self.attacked.risk.order) + 1
        return rank[self.result.prepared.pool.position] / len(rank)

    def accused_rows(self) -> NDArray[np.bool_]:
        pool, accused = self.result.prepared.pool, self.attacked.outcomes.accused
        people = pool.candidates.people
        return (accused if people is None else accused[people])[pool.position]


@dataclass
class Trial:
    """A model trained with a defense. `tpr` is its strongest attack's, in the latest audit."""

    defense: Defense
    rows: Records
    model: Any
    predictor: Predictor
    utility_by_row: NDArray[Any]
    is_hardened: bool
    tpr: Estimate = field(init=False)
    audit: Audit | None = None
    epsilon_bounds: dict[str, Estimate] = field(default_factory=dict)

    @classmethod
    def of(
        cls, defense: Defense, rows: Records, unseen: Records, seed: int | None, model: Any = None
    ) -> "Trial":
        """Train a model, unless one is given, and measure its utility on the `unseen` rows."""
        own, X = rows.with_role(MEMBER), records.copied(unseen.X)
        if model is None:
            model = defense.trainer.fit(own.X, own.y, seed, own.weights, own.tensors)
        if is_hardened := defense.hardens and can_get_noise(adapted(model, own.tensors)):
            # The rows that confirm a recommendation play no part in setting its noise either.
            others = rows.where((rows.role == NONMEMBER) & ~rows.confirms)
            model = choose(model, own.pair, others.pair, MAX_LOSS, seed or 0).model
        predictor = Predictor.of(adapted(model, own.tensors), own.X, own.y)
        if predictor.classes is None:
            utility = 1 - (predictor.outputs(X) - unseen.y) ** 2 / (unseen.y.var() or 1)
        else:
            utility = predictor.classes[predictor.served_labels(X).argmax(axis=1)] == unseen.y
        return cls(defense, rows, model, predictor, utility, is_hardened)

    @property
    def deployable(self) -> Any:
        return Masked(self.predictor, self.defense.mask) if self.defense.mask else self.model

    @property
    def utility(self) -> Estimate:
        """The accuracy, or R squared for a regression."""
        each = self.utility_by_row
        return proportion(int(each.sum()), len(each)) if each.dtype == bool else mean(each)

    def audit_fully(self, options: Options) -> Audit:
        failures = Failures("membership")
        with self._prepared(options) as (prepared, options):
            gathered = gather(prepared, options, Progress(disable=True), failures)
            result = measure(prepared, gathered, options, failures)
        if result.attacked is None:
            raise RuntimeError(f"No attack could be measured. {failures.tracebacks}")
        name = tpr_name(options.policy.fpr)
        self.tpr = _highest(one[name] for one in result.attacked.comparison.metrics.values())
        self.audit = Audit(result, result.attacked, describe(result), failures)
        return self.audit

    def audit_quickly(self, options: Options, by_labels: Estimate | None = None) -> None:
        """`by_labels` saves running the label-only attack again behind another mask."""
        failures, figure = Failures("membership"), tpr_figure(options.policy.fpr)
        with self._prepared(options) as (prepared, options):
            attacks = [name for name in QUICK_ATTACKS if name in (options.asked or ())]
            attacks = [name for name in attacks if not (by_labels and name == "label_only")]
            options = replace(
                options, attacks=attacks, shadows=QUICK_SHADOWS, label_queries=QUICK_LABEL_QUERIES
            )
            signals = gather(prepared, options, Progress(disable=True), failures).signals
            runs = run_attacks(attacks, signals, prepared.pool.candidates.hashes, failures)
        if failures.findings:
            raise RuntimeError(failures.tracebacks)
        rates = [figure.estimate(prepared.pool.roc(run.scores)) for run in runs.values()]
        self.tpr = _highest([*rates, by_labels] if by_labels else rates)

    def bound_epsilon(self, audit: Audit, seed: int) -> None:
        """The attacks and the canaries each get half of the error rate."""
        own = self.rows.with_role(MEMBER)
        canaries = Canaries.trained_on(self.defense.trainer, own.X, own.y, own.tensors, seed)
        attacks = bound_over_attacks(audit.attacked.comparison.rocs, share=0.5)
        self.epsilon_bounds = {"attacks": attacks, "canaries": canaries.bound(share=0.5)}

    @contextmanager
    def _prepared(self, options: Options) -> Iterator[tuple[Prepared, Options]]:
        rows, mask = self.rows, self.defense.mask
        options = replace(
            options,
            train=self.defense.trainer,
            access=options.access if not mask else "labels" if mask.top == 0 else "scores",
            mask=mask,
            claimed_epsilon=self.defense.trainer.epsilon,
            ids=rows.ids,
            person=rows.person,
            sample_weight=rows.weights,
        )
        members, nonmembers = (rows.with_role(role).pair for role in (MEMBER, NONMEMBER))
        with prepare_inputs(self.model, members, nonmembers, options) as prepared:
            # Hiding scores earns no credit for what the labels still show.
            attacks = Attacker.of(prepared).attacks(options) + ["label_only"] * bool(mask)
            yield prepared, replace(options, attacks=attacks)


def _highest(rates: Iterable[Estimate]) -> Estimate:
    """A defense must stop every attack."""
    return max(rates, key=lambda rate: (rate.value or 0, rate.high or 0))
