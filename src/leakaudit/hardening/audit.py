"""`harden`"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from os import PathLike
from typing import Any

from rich.progress import Progress

from leakaudit.core import inputs
from leakaudit.core.annotations import annotations, named_columns
from leakaudit.core.conclusion import conclude
from leakaudit.core.policy import Policy
from leakaudit.core.preparation import (
    limit_threads_and_warnings,
    prepare_inputs,
    wrap_prediction_errors,
)
from leakaudit.errors import refuse_unknown
from leakaudit.failures import Failures
from leakaudit.hardening.choosing import MAX_LOSS, choose
from leakaudit.hardening.description import QUESTION, describe
from leakaudit.io.progress import progress_bar
from leakaudit.membership.gathering import gather
from leakaudit.membership.measurement import MembershipResult, measure, with_other_attackers
from leakaudit.membership.options import Options
from leakaudit.models import records
from leakaudit.models.adapters import Adapter
from leakaudit.models.hardening.editor import Hardening
from leakaudit.models.hardening.rewriting import refuse_unsuitable
from leakaudit.models.predictor import Predictor, adapted, estimator_classes
from leakaudit.models.unwrapping import unwrapped
from leakaudit.report.document import Report


@dataclass(frozen=True)
class Hardened:
    """The hardened `model`, of the same type as the original, and the `report` on it."""

    model: Any
    report: Report


@dataclass(frozen=True, kw_only=True)
class HardeningOptions(Options):
    max_loss: float = MAX_LOSS

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if not (isinstance(self.max_loss, Real) and 0 < float(self.max_loss) <= 0.5):
            yield f"max_loss is {self.max_loss!r}. Give more than 0 and at most 0.5, such as 0.003."


def harden(
    model: Any,
    members: Any,
    nonmembers: Any = None,
    *,
    max_loss: float = MAX_LOSS,
    train: Any = None,
    shadows: int | None = None,
    sample_weight: Any = None,
    person: Any = None,
    ids: Any = None,
    max_tpr: float | None = None,
    at_fpr: float | None = None,
    fail_on_leak: bool = False,
    cache: str | PathLike[str] | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    cluster: Any = None,
    progress: bool = True,
    **unknown: Any,
) -> Hardened:
    """Make a copy of a model whose file gives away less, and attack it again.

    Training statistics and rare categories' names are removed, thresholds are rounded, a forest's
    smallest leaves are merged, and leaves get secret noise. That is no formal guarantee. Options
    that aren't described here are those of `audit_model`.

    Args:
        model: A fitted model of scikit-learn, LightGBM, XGBoost or CatBoost. It is not changed.
        nonmembers: Rows that it never saw, on which its utility and leakage are measured. Without
            them neither can be, so the report is inconclusive.
        max_loss: The utility that may be lost: AUC for two classes, the Brier skill score for more,
            and R squared for a regression.
        seed: Fixes the amount of noise and the shadows. The noise itself differs in every call.

    Returns:
        An object with the hardened `model`, which loads without leakaudit, and its `report`.
    """
    refuse_unknown(harden, unknown)
    options = HardeningOptions(
        max_loss=max_loss,
        train=train,
        access="model",
        shadows=shadows,
        sample_weight=sample_weight,
        person=person,
        ids=ids,
        policy=Policy(max_tpr, at_fpr, fail_on_leak),
        cache=cache,
        seed=seed,
        n_jobs=n_jobs,
        cluster=cluster,
    )
    failures, audits = Failures("membership"), []
    with limit_threads_and_warnings(), progress_bar(progress) as bar:
        (own, *unseen), person = _checked(adapted(model), members, nonmembers, options)
        bar.add_task("Choosing the noise", total=None)
        choice = choose(adapted(model), own, next(iter(unseen), None), max_loss, seed, person)
        for one, hardening in ((model, None), (choice.model, choice.hardening)) if unseen else ():
            audits.append(_audit(one, (members, nonmembers), hardening, options, bar, failures))
        described = describe(choice, max_loss, *audits)
    # A step that failed for both models is told once.
    failures.findings = list({one.title: one for one in failures.findings}.values())
    return Hardened(choice.model, conclude(QUESTION, described, options.policy, failures))


def _checked(
    model: Any, members: Any, nonmembers: Any, options: Options
) -> tuple[list[inputs.Labelled], Any]:
    """Return the sets as the model takes them, and each member's person if there is one."""
    if not isinstance(model, Adapter):
        estimator_classes(model)
    refuse_unsuitable(model)
    given = [members] if nonmembers is None else [members, nonmembers]
    sets = [inputs.unpack(*pair) for pair in zip(given, inputs.ROLES, strict=False)]
    labelled = inputs.model_inputs(unwrapped(model, True), sets, *named_columns(options))
    with wrap_prediction_errors():
        target = Predictor.of(model, *labelled[0])
        for part, (X, _) in zip(sets, labelled, strict=True):
            inputs.check_labels(part, target.classes, were_trained_on=part is sets[0])
            target.outputs(records.copied(X))
    person = annotations(sets, options).person
    return labelled, None if person is None else person[: len(sets[0].y)]


def _audit(
    model: Any,
    sets: tuple[Any, Any],
    hardening: Hardening | None,
    options: Options,
    bar: Progress,
    failures: Failures,
) -> MembershipResult:
    with prepare_inputs(model, *sets, options) as prepared:
        trainer = prepared.trainer and replace(prepared.trainer, hardening=hardening)
        prepared = replace(prepared, trainer=trainer)
        result = measure(prepared, gather(prepared, options, bar, failures), options, failures)
        return with_other_attackers(result, failures) if hardening else result
