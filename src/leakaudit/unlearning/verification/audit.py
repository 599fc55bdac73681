"""`audit_unlearning`"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from joblib import effective_n_jobs

from leakaudit.core.preparation import limit_threads_and_warnings
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.io.progress import progress_bar
from leakaudit.membership.options import Options as MembershipOptions
from leakaudit.models.adapters import Adapter
from leakaudit.models.reading import Kind
from leakaudit.report.document import Report
from leakaudit.shadows.workers import workers_for
from leakaudit.unlearning.procedures import OwnForget, Retrain, can_forget, own_training, procedure
from leakaudit.unlearning.sisa.replay import Replay
from leakaudit.unlearning.verification.case import examine
from leakaudit.unlearning.verification.conclusion import conclude
from leakaudit.unlearning.verification.evidence import Gathering
from leakaudit.unlearning.verification.options import Options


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
            or certified model's own; otherwise U-LiRA is left out.
        train: How `before` was trained: `train(X, y, seed)`, a `TorchRecipe`, or an estimator to
            clone. By default, as an estimator was trained.
        shadows: Models that train on other rows and forget them, for the attacks to learn from.
        retrained: Models trained on the retained rows alone, as the reference. At least 60.
        tolerance: Where retraining always gives the same model, the share of the rows' effect
            that may remain.
        before_released: False if nobody outside could ever query the old model. The comparison
            of before and after is then reported, but doesn't count towards the verdict.
        fail_on_leak: A policy that the verdict is "none detected".
        fleets: False trains every model by its own library, one by one.
        outputs: As for `audit_model`.
        classes: As for `audit_model`.
        seed: Fixes the result, but for the timings.
        n_jobs: Cores to use, or -1 for all.
        cluster: The address of a Dask scheduler, or a client, to train on.
        progress: Whether to show a progress bar in a terminal or notebook.

    Raises:
        InputError: For bad input, or if the training or the procedure fails on its first try.
    """
    refuse_unknown(audit_unlearning, unknown)
    MembershipOptions(train=train, outputs=outputs, n_jobs=n_jobs)
    if unlearn is None and can_forget(before):
        unlearn = OwnForget()
    unlearn = None if unlearn is None else procedure(unlearn)
    failures, evidence = Failures("unlearning"), None
    with limit_threads_and_warnings(), ExitStack() as in_use:
        for model in (before, after):
            if isinstance(model, Adapter):
                in_use.enter_context(model.in_use(None))
        case = examine((before, after), (forgotten, unseen, retained), outputs, classes, seed)
        if train is None and isinstance(unlearn, Retrain):
            train = unlearn.train
        if train is None:
            train = Replay.of(before, after) or getattr(case.before.model, "train", None)
            train = own_training(before) if train is None else train
        options = Options(
            unlearn=unlearn,
            training=train,
            shadows=shadows,
            retrained=retrained,
            tolerance=tolerance,
            before_released=before_released,
            fail_on_leak=fail_on_leak,
            fleets=fleets,
            seed=seed,
        )
        gathering = Gathering(case, options)
        with (
            workers_for(cluster, effective_n_jobs(n_jobs or -1)) as workers,
            progress_bar(progress) as bar,
            failures.of("Training the shadows", passing=InputError),
        ):
            evidence = gathering.evidence(workers, bar)
        return conclude(case, evidence, options, failures)
