"""Finding the most accurate defense that meets a policy, and confirming it."""

from dataclasses import dataclass, field
from typing import Literal

from rich.progress import Progress

from leakaudit.defenses.catalog import Defense
from leakaudit.defenses.rows import NONMEMBER, Records
from leakaudit.defenses.seeds import release_seed
from leakaudit.defenses.trials import Audit, Trial
from leakaudit.failures import Failures
from leakaudit.membership.options import Options


@dataclass
class Search:
    """`original` is the user's own model, and `baseline` is its audit on all rows.

    With a policy, `trials` are trained on half of the rows, and `finalists` on all of them.
    """

    everyone: Records
    original: Trial
    baseline: Audit
    options: Options
    failures: Failures
    trials: list[Trial] = field(default_factory=list)
    finalists: list[Trial] = field(default_factory=list)
    recommended: Trial | None = None

    def compare(self, defenses: list[Defense], progress: Progress) -> None:
        options, plain, chooses = self.options, self.original, bool(self.options.policy.max_tpr)
        rows = self.everyone.where(~self.everyone.confirms) if chooses else self.everyone
        unseen = rows.with_role(NONMEMBER)
        if chooses:
            plain = Trial.of(plain.defense, rows.used_by("same"), unseen, options.seed)
            plain.audit_fully(options)
        self.trials.append(plain)
        for defense in progress.track(defenses, description="Trying defenses"):
            with self.failures.of(f"The defense {defense.name!r}"):
                trial = _trained(defense, rows, unseen, options.seed, plain)
                # The onion's next layer and a claimed epsilon show only to the strong attacks.
                if defense.family == "onion" or defense.trainer.epsilon or not chooses:
                    trial.audit_fully(options)
                else:
                    masked = (one.tpr for one in self.trials if one.defense.mask and defense.mask)
                    trial.audit_quickly(options, by_labels=next(masked, None))
                self.trials.append(trial)
        for trial in self.trials:
            inherits = trial is not plain and trial.defense.trainer is plain.defense.trainer
            if trial.audit and trial.defense.trainer.epsilon and not inherits:
                with self.failures.of(f"Testing the epsilon of {trial.defense.name!r}"):
                    trial.bound_epsilon(trial.audit, options.seed)

    def choose(self) -> None:
        """Make two tries, each of which is wrongly confirmed in at most 2.5% of cases.

        The final model has twice the rows and tends to leak less, so the first try is bold.
        """
        if self.baseline.doubts:
            return
        if self.baseline.outcome().passed and not self.exclusion(self.original.defense):
            self.recommended = self.original
            return
        eligible = [trial for trial in self.trials[1:] if not self.exclusion(trial.defense)]
        waiting = iter(sorted(eligible, key=lambda trial: -trial.utility_by_row.mean()))
        for surely in (False, True):
            if trial := next((one for one in waiting if self._is_promising(one, surely)), None):
                with self.failures.of(f"The defense {trial.defense.name!r}"):
                    self._confirm(trial.defense)
            if self.recommended:
                return

    def exclusion(self, defense: Defense) -> Literal["onion", "mask", "epsilon"] | None:
        """Name what rules a defense out whatever its figures are, if anything does."""
        if defense.family == "onion":
            return "onion"
        if defense.mask and self.baseline.result.prepared.access == "model":
            return "mask"
        bounds = [
            bound.numbers()[0]
            for trial in self.trials
            if trial.defense.trainer is defense.trainer
            for bound in trial.epsilon_bounds.values()
        ]
        claimed = defense.trainer.epsilon
        return "epsilon" if claimed and (not bounds or max(bounds) > claimed) else None

    def fails(self, trial: Trial, surely: bool = False) -> bool:
        """Whether it breaks the policy or, with `surely`, isn't shown to meet it."""
        if trial.audit is None:
            tpr = trial.tpr.high if surely else trial.tpr.value
            return tpr is None or tpr > (self.options.policy.max_tpr or 0)
        outcome = trial.audit.provisional.outcome()
        return not outcome.passed if surely else any(r.outcome == "failed" for r in outcome.rules)

    def _is_promising(self, trial: Trial, surely: bool) -> bool:
        if not trial.audit and not self.fails(trial, surely):
            with self.failures.of(f"The defense {trial.defense.name!r}"):
                trial.audit_fully(self.options)
        is_sound = trial.audit is not None and not trial.audit.provisional.doubts
        return is_sound and not self.fails(trial, surely)

    def _confirm(self, defense: Defense) -> None:
        seed = release_seed(defense.trainer, self.options.seed)
        final = _trained(defense, self.everyone, self.everyone.held_out, seed, self.original)
        audit = final.audit_fully(self.options)
        self.finalists.append(final)
        if audit.outcome().passed and audit.rule_among(final.rows.confirms).outcome == "met":
            self.recommended = final


def _trained(
    defense: Defense, rows: Records, unseen: Records, seed: int | None, plain: Trial
) -> Trial:
    """`plain` is the undefended model of these rows, which ranks their risk and can be masked."""
    quantiles = plain.audit.risk_quantiles() if plain.audit and defense.rows == "safest" else None
    used = rows.used_by(defense.rows, quantiles)
    is_retrained = not defense.mask and defense.family != "hardening"
    return Trial.of(defense, used, unseen, seed, None if is_retrained else plain.model)
