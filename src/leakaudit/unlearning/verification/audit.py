"""`audit_unlearning`"""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from leakaudit.core.conclusion import conclude
from leakaudit.core.policy import Policy
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.io.progress import progress_bar
from leakaudit.models.reading import Kind
from leakaudit.report.document import Report
from leakaudit.shadows.workers import workers_for
from leakaudit.unlearning.procedures import OwnForget, procedure
from leakaudit.unlearning.rows import KeepsRows
from leakaudit.unlearning.verification.case import prepare_case
from leakaudit.unlearning.verification.description import QUESTION, describe
from leakaudit.unlearning.verification.measurement import measure
from leakaudit.unlearning.verification.options import Options
from leakaudit.unlearning.verification.training import train_references


def audit_unlearning(
    before: Any,
    after: Any,
    *,
    forgotten: Any,
    retained: Any,
    unseen: Any,
    unlearn: Any = None,
    train: Any = None,
    shadows: int = 32,
    retrained: int = 64,
    tolerance: float = 0.1,
    before_released: bool = True,
    fail_on_leak: bool = False,
    fleets: bool = True,
    outputs: Kind | None = None,
    classes: Sequence[Any] | None = None,
    cache: str | PathLike[str] | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    cluster: Any = None,
    progress: bool = True,
    **unknown: Any,
) -> Report:
    """Test whether a model that has unlearned some rows can be told from one retrained without.

    It trains `shadows + retrained + 17` models. A pass is not proof of erasure.

    Args:
        before: The model as it was trained, of any kind that `audit_model` takes.
        after: The model after the erasure. Neither is changed.
        forgotten: `(X, y)` or a torch Dataset: the rows that were erased.
        retained: The same for all of the other training rows.
        unseen: The same for rows from the same source that neither model saw.
        unlearn: How `after` was made: a method's name as for `forget`, a `Procedure`, or your own
            `unlearn(model, forgotten, retained, seed)`. Shadows run it too. By default, a SISA
            or certified model's own; otherwise U-LiRA is left out and nothing passes.
        train: How `before` was trained: `train(X, y, seed)`, a `TorchRecipe`, or an estimator to
            clone. By default, as an estimator was trained.
        shadows: Models that train on other rows and forget them, for the attacks to learn from.
        retrained: Models trained on the retained rows alone, as the reference. Fewer than 64 are
            rounded up.
        tolerance: Where retraining always gives the same model, the share of the rows' effect
            that may remain.
        before_released: False if nobody outside could ever query the old model. What comparing
            the two models reveals is then left off the first screen. It never sets the verdict.
        fail_on_leak: A policy that the verdict is "none detected".
        fleets: False trains every model by its own library, one by one.
        outputs: As for `audit_model`.
        classes: As for `audit_model`.
        cache: A folder for the trained models' outputs, so that a later audit can reuse them.
        seed: Fixes the result, but for the timings.
        n_jobs: Cores to use, or -1 for all.
        cluster: The address of a Dask scheduler, or a client, to train on.
        progress: Whether to show a progress bar in a terminal or notebook.

    Raises:
        InputError: For bad input, or if the training or the procedure fails on its first try.
    """
    refuse_unknown(audit_unlearning, unknown)
    if unlearn is None and isinstance(before, KeepsRows):
        unlearn = OwnForget()
    options = Options(
        unlearn=None if unlearn is None else procedure(unlearn),
        train=train,
        shadows=shadows,
        retrained=retrained,
        tolerance=tolerance,
        before_released=before_released,
        policy=Policy(fail_on_leak=fail_on_leak),
        fleets=fleets,
        outputs=outputs,
        classes=classes,
        cache=cache,
        seed=seed,
        n_jobs=n_jobs,
    )
    failures, references = Failures("unlearning"), None
    with prepare_case(before, after, (forgotten, unseen, retained), options) as case:
        with (
            workers_for(cluster, options.cores) as workers,
            progress_bar(progress) as bar,
            failures.of("Training the shadows", passing=InputError),
        ):
            references = train_references(case, options, workers, bar)
        result = measure(case, references, options, failures)
        return conclude(QUESTION, describe(result), options.policy, failures)
