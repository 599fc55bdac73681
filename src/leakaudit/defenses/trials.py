"""One defense at a time: train with it, measure its utility, and attack it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from leakaudit.core.pool import Pool
from leakaudit.core.preparation import Prepared, prepare_inputs
from leakaudit.defenses.masking import Masked
from leakaudit.defenses.menu import Defense
from leakaudit.defenses.rows import MEMBER, NONMEMBER, Records
from leakaudit.failures import Failures
from leakaudit.findings import Estimate
from leakaudit.membership.conclusion import conclude
from leakaudit.membership.evaluation import run_attacks
from leakaudit.membership.gathering import gather
from leakaudit.membership.options import Options
from leakaudit.models import records
from leakaudit.models.predictor import Predictor, adapted
from leakaudit.models.trainer import fitted
from leakaudit.report.contents import AttackResult, PolicyResult
from leakaudit.report.document import Report
from leakaudit.stats.figures import mean, proportion, tpr_figure, tpr_name

# Enough to show that a defense fails. It is never taken to show that one works.
QUICK_ATTACKS = ("loss", "calibrated", "rmia", "lira", "label_only")
QUICK_SHADOWS, QUICK_LABEL_QUERIES = 4, 8


@dataclass(frozen=True)
class Audited:
    """`attacks` are those of `report`, measured on the rows that count."""

    report: Report
    pool: Pool
    attacks: dict[str, AttackResult]
    options: Options

    @property
    def tpr(self) -> Estimate:
        name = tpr_name(self.options.policy.at_fpr)
        return _highest(attack.metrics[name] for attack in self.attacks.values())

    @property
    def outcome(self) -> PolicyResult | None:
        return self.options.policy.judge(self.report.findings, self.attacks)

    @property
    def obstacle(self) -> str:
        """What would fail the policy at any TPR."""
        # A value can be one person's in half of the rows, and not in all.
        findings = [one for one in self.report.findings if one.code != "membership.stored_values"]
        outcome = replace(self.options.policy, max_tpr=1.0).judge(findings, self.attacks)
        return "" if outcome is None or outcome.passed else outcome.reason

    def among(self, rows: NDArray[np.bool_]) -> "Audited":
        pool, fpr = self.pool, self.options.policy.at_fpr
        people, attacks = rows[pool.source][pool.one_row_each], {}
        for name, attack in self.attacks.items():
            roc = pool.roc(self.report.scores[name].to_numpy()[pool.source], people)
            attacks[name] = replace(attack, metrics={tpr_name(fpr): tpr_figure(fpr).estimate(roc)})
        return replace(self, attacks=attacks)


@dataclass
class Trial:
    """`merits` has the utility on each of the non-members."""

    defense: Defense
    rows: Records
    model: Any
    merits: NDArray[Any]
    audited: Audited | None = None
    quick_tpr: Estimate | None = None

    @classmethod
    def of(
        cls, defense: Defense, rows: Records, unseen: Records, seed: Any, model: Any = None
    ) -> "Trial":
        """Trains a model, unless one is given."""
        own = rows.where(rows.role == MEMBER)
        if model is None:
            model = fitted(defense.train, own.X, own.y, seed, own.weights, own.tensors)
        predictor = Predictor.of(adapted(model, own.tensors), own.X, own.y)
        outputs = predictor.outputs(records.copied(unseen.X))
        if predictor.classes is None:
            merits = 1 - (outputs - unseen.y) ** 2 / (unseen.y.var() or 1)
        else:
            merits = predictor.classes[outputs.argmax(axis=1)] == unseen.y
        return cls(defense, rows, model, merits)

    @property
    def deployable(self) -> Any:
        if self.defense.mask is None:
            return self.model
        own = self.rows.where(self.rows.role == MEMBER)
        return Masked(
            Predictor.of(adapted(self.model, own.tensors), own.X, own.y), self.defense.mask
        )

    @property
    def utility(self) -> Estimate:
        """Accuracy, or R squared."""
        if self.merits.dtype == bool:
            return proportion(int(self.merits.sum()), len(self.merits))
        return mean(self.merits)

    @property
    def tpr(self) -> Estimate:
        tpr = self.audited.tpr if self.audited else self.quick_tpr
        assert tpr is not None
        return tpr

    def audit(self, options: Options) -> Audited:
        failures = Failures("membership")
        with self._examined(options) as (prepared, options):
            gathered = gather(prepared, options, Progress(disable=True), failures)
            report = conclude(prepared, gathered, options, failures)
        if not report.attacks:
            raise RuntimeError(f"No attack could be measured. {report.errors}")
        report.provenance["defense"] = self.defense.name
        self.audited = Audited(report, prepared.pool, report.attacks, options)
        return self.audited

    def audit_quickly(self, options: Options, by_labels: Estimate | None = None) -> None:
        """`by_labels` saves running the label-only attack again behind another mask."""
        failures, figure = Failures("membership"), tpr_figure(options.policy.at_fpr)
        with self._examined(options) as (prepared, options):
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
        self.quick_tpr = _highest([*rates, by_labels] if by_labels else rates)

    @contextmanager
    def _examined(self, options: Options) -> Iterator[tuple[Prepared, Options]]:
        defense, mask = self.defense, self.defense.mask
        sets = [self.rows.where(self.rows.role == role) for role in (MEMBER, NONMEMBER)]
        options = replace(
            options,
            train=defense.train,
            access=options.access if not mask else "labels" if mask.top == 0 else "scores",
            mask=mask,
            claimed_epsilon=defense.epsilon,
            ids=self.rows.ids,
            person=self.rows.person,
            sample_weight=self.rows.weights,
        )
        with prepare_inputs(self.model, sets[0].pair, sets[1].pair, options) as prepared:
            # Hiding scores earns no credit for what the labels still show.
            also = ["label_only"] * bool(mask)
            yield prepared, replace(options, attacks=prepared.setting.attacks(options) + also)


def _highest(rates: Iterable[Estimate]) -> Estimate:
    """A defense must stop every attack."""
    return max(rates, key=lambda rate: (rate.value or 0, rate.high or 0))
