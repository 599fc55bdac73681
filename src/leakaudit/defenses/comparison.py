"""`compare_defenses`"""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from leakaudit.core import inputs
from leakaudit.core.conclusion import conclude
from leakaudit.core.policy import Policy
from leakaudit.core.preparation import Prepared, prepare_inputs
from leakaudit.defenses.catalog import TITLES, Defense, defenses_for
from leakaudit.defenses.description import QUESTION, RECOMMENDED, describe
from leakaudit.defenses.rows import MEMBER, NONMEMBER, Records
from leakaudit.defenses.search import Search
from leakaudit.defenses.trials import Trial
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.findings import SMALLEST_GROUP
from leakaudit.io.progress import progress_bar
from leakaudit.membership.description import report_on
from leakaudit.membership.options import Options
from leakaudit.models.adapters import Access
from leakaudit.report.contents import Untested
from leakaudit.report.document import Report
from leakaudit.stats.figures import tpr_figure


class Comparison(Report):
    """`model` is trained with the `recommended` defense, and `model_report` is its own audit."""

    model: Any = None
    model_report: Report | None = None

    @classmethod
    def _concluding(cls, search: Search, untested: list[Untested]) -> "Comparison":
        described = describe(search)
        described.untested += untested
        report = conclude(QUESTION, described)
        comparison = cls._holding(report, report.private, report.private_files)
        if (chosen := search.recommended) and chosen.audit:
            comparison.model = chosen.deployable
            comparison.model_report = report_on(chosen.audit.result, chosen.audit.failures)
            comparison.model_report.provenance["defense"] = chosen.defense.name
        return comparison

    @property
    def recommended(self) -> str | None:
        name: str | None = self.provenance[RECOMMENDED]
        return name

    @property
    def table(self) -> pd.DataFrame:
        """A row per defense, with its utility and TPR."""
        return pd.DataFrame(self.private.get("defenses.csv"))

    def save(self, folder: str | PathLike[str]) -> Path:
        """The recommended model's own report goes in `recommended/`."""
        if self.model_report:
            self.model_report.save(Path(folder) / RECOMMENDED)
        else:
            Report.remove(Path(folder) / RECOMMENDED)
        return super().save(folder)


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
        defenses: A list of families ("hardening", "regularization", "dropout", "stacking",
            "data", "masking", "onion", "dp") and of mappings from a name to your own recipe.
            By default, every family that suits the model.
        max_tpr: The policy. Unless your model meets it, the most accurate defense that does is
            chosen on half of the rows, trained on all, and confirmed on the other half. Without
            it, every defense is audited in full on all rows, and none is recommended.
        access: Give "scores" if the model's file is never shared. A file gives away more, and
            can't be masked, so tree models are hardened before they are attacked.
        more: `(X, y)`, further rows that could be trained on.

    Returns:
        A report that also has `recommended`, `model`, `model_report` and `table`.
    """
    refuse_unknown(compare_defenses, unknown)
    options = Options(
        policy=Policy(max_tpr, at_fpr),
        train=train,
        access=access,
        shadows=shadows,
        sample_weight=sample_weight,
        person=person,
        ids=ids,
        cache=cache,
        seed=seed,
        n_jobs=n_jobs,
        cluster=cluster,
    )
    with (
        prepare_inputs(model, members, nonmembers, options) as prepared,
        progress_bar(progress) as bar,
    ):
        if prepared.trainer is None:
            raise InputError(
                "Defenses retrain the model. Say how it is trained with train(X, y, seed), a"
                " TorchRecipe or --train."
            )
        everyone = Records.of(prepared, _further_records(prepared, more, options), seed)
        _refuse_too_few(everyone, options.policy)
        candidates, untested = defenses_for(prepared, prepared.trainer, everyone, defenses)
        unseen = everyone.held_out if max_tpr else everyone.with_role(NONMEMBER)
        undefended = Defense(TITLES["none"], "none", prepared.trainer)
        original = Trial.of(undefended, everyone.used_by("same"), unseen, seed, model)
        search = Search(
            everyone, original, original.audit_fully(options), options, Failures("defenses")
        )
        search.compare(candidates, bar)
        if max_tpr:
            bar.add_task("Choosing", total=None)
            search.choose()
        return Comparison._concluding(search, untested)


def _further_records(prepared: Prepared, more: Any, options: Options) -> inputs.RecordSet | None:
    if more is None:
        return None
    if options.person is not None or options.sample_weight is not None:
        raise InputError(
            "`more` can't be combined with `person` or `sample_weight`. Remove one of them."
        )
    further = prepared.further_records(more, "further records")
    inputs.check_labels(further, prepared.target.classes, were_trained_on=True)
    return further


def _refuse_too_few(everyone: Records, policy: Policy) -> None:
    """A policy splits the rows in two at random, and one defense halves them again."""
    for role, name, fewest in (
        (NONMEMBER, "non-members", tpr_figure(policy.fpr).needs),
        (MEMBER, "members", SMALLEST_GROUP),
    ):
        needed = fewest * (5 if policy.max_tpr else 3)
        if (have := len(set(everyone.split_key[everyone.role == role]))) < needed:
            raise InputError(
                f"Comparing defenses at an FPR of {policy.fpr:g} takes {needed:,} {name}, and there"
                f" are {have:,}. Give more, or a max_tpr with a higher at_fpr."
            )
