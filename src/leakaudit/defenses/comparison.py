"""`compare_defenses`"""

from os import PathLike
from typing import Any

import pandas as pd

from leakaudit.core import inputs
from leakaudit.core.preparation import Prepared, prepare_inputs
from leakaudit.defenses.menu import Facts, menu
from leakaudit.defenses.reporting import Comparison, comparison
from leakaudit.defenses.rows import MEMBER, NONMEMBER, Records
from leakaudit.defenses.search import Search, held_out
from leakaudit.defenses.trials import Trial
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.io.progress import progress_bar
from leakaudit.membership.options import Options
from leakaudit.models.adapters import Access
from leakaudit.models.features import is_numeric, learners_view
from leakaudit.stats.figures import tpr_figure


def compare_defenses(
    model: Any,
    members: Any,
    nonmembers: Any,
    *,
    defenses: Any = None,
    max_tpr: float | None = None,
    at_fpr: float | None = None,
    train: Any = None,
    access: Access | None = None,
    more: Any = None,
    shadows: int | None = None,
    sample_weight: Any = None,
    person: Any = None,
    ids: Any = None,
    cache: str | PathLike[str] | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    cluster: Any = None,
    progress: bool = True,
    **unknown: Any,
) -> Comparison:
    """Retrain under each defense, attack it with shadows that use it too, and compare.

    Options that aren't described here are those of `audit_model`.

    Args:
        defenses: A list of families ("regularization", "dropout", "stacking", "data",
            "masking", "onion", "dp") and of mappings from a name to your own recipe. By
            default, every family that suits the model.
        max_tpr: The policy. With it, the most accurate defense that meets it is chosen on half
            of the rows, trained on all, and confirmed on the other half. Without it, every
            defense is audited in full on all rows, and none is recommended.
        access: Masking is recommended only if this is "scores": a file can't be masked.
        more: `(X, y)`, further rows that could be trained on.

    Returns:
        A report that also has `recommended`, `model`, `model_report` and `table`.
    """
    given = locals()
    refuse_unknown(compare_defenses, unknown)
    options, failures = Options.among(given), Failures("defenses")
    with (
        prepare_inputs(model, members, nonmembers, options) as prepared,
        progress_bar(progress) as bar,
    ):
        everyone = Records.of(prepared, _more(prepared, more, options), seed)
        _refuse_too_few(everyone, options)
        candidates, untested = menu(_facts(prepared, everyone, options), defenses)
        unseen = held_out(everyone) if max_tpr else everyone.where(everyone.role == NONMEMBER)
        original = Trial.of(candidates[0], everyone.used_by("same"), unseen, seed, model)
        original.audit(options)
        search = Search(everyone, original, options, failures, bar)
        search.run(candidates)
        return comparison(search, untested)


def _facts(prepared: Prepared, everyone: Records, options: Options) -> Facts:
    target, train = prepared.target, options.train
    if not prepared.setting.has_shadows:
        raise InputError(
            "Defenses retrain the model. Say how it is trained with train(X, y, seed), a"
            " TorchRecipe or --train."
        )
    if train is None:
        train = target.model if target.is_estimator else target.model.train
    return Facts(
        train,
        classes=0 if target.classes is None else len(target.classes),
        is_numeric=is_numeric(learners_view(train, everyone.X, everyone.y)),
        has_weights=everyone.weights is not None,
        has_duplicates=pd.Index(everyone.hashes[everyone.role == MEMBER]).has_duplicates,
        has_more=len(everyone.y) > len(prepared.pool.position),
        access=prepared.setting.access,
    )


def _more(prepared: Prepared, more: Any, options: Options) -> inputs.Labelled | None:
    if more is None:
        return None
    if options.person is not None or options.sample_weight is not None:
        raise InputError("more has no people or weights. Leave it out, or those.")
    known = inputs.RecordSet(prepared.pool.candidates.X, prepared.pool.candidates.y, "members")
    further = inputs.unpack(more, "further records")
    inputs.check_labels(further, prepared.target.classes, were_trained_on=True)
    return inputs.model_inputs(prepared.target.model, [known, further])[1]


def _refuse_too_few(everyone: Records, options: Options) -> None:
    """The halves are random, and one defense halves them again."""
    fpr = options.policy.at_fpr
    needed = tpr_figure(fpr).needs * (5 if options.max_tpr else 3)
    if (have := len(set(everyone.lot[everyone.role == NONMEMBER]))) < needed:
        raise InputError(
            f"Comparing defenses at an FPR of {fpr:g} takes {needed:,} non-members, and there are"
            f" {have:,}. Give more, or a max_tpr with a higher at_fpr."
        )
