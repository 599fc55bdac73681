"""`audit_model`"""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from leakaudit.core.policy import Policy
from leakaudit.core.preparation import prepare_inputs
from leakaudit.errors import refuse_unknown
from leakaudit.failures import Failures
from leakaudit.io.progress import progress_bar
from leakaudit.membership.description import report_on
from leakaudit.membership.gathering import gather
from leakaudit.membership.measurement import measure, with_other_attackers
from leakaudit.membership.options import Options
from leakaudit.membership.outsiders.settings import Outsider
from leakaudit.models.adapters import Access
from leakaudit.models.reading import Kind
from leakaudit.report.document import Report


def audit_model(
    model: Any,
    members: Any,
    nonmembers: Any,
    *,
    train: Any = None,
    access: Access | None = None,
    knows: float = 1.0,
    attacks: str | Sequence[str] | None = None,
    outsider: Outsider | bool | None = None,
    shadows: int | None = None,
    budget: float | str | None = None,
    fleets: bool = True,
    label_queries: int = 64,
    augment: Any = None,
    outputs: Kind | None = None,
    classes: Sequence[Any] | None = None,
    sample_weight: Any = None,
    by: Any = None,
    person: Any = None,
    ids: Any = None,
    max_tpr: float | None = None,
    at_fpr: float | None = None,
    fail_on_leak: bool = False,
    claimed_epsilon: float | None = None,
    member_share: float = 0.1,
    cache: str | PathLike[str] | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    cluster: Any = None,
    progress: bool = True,
    **unknown: Any,
) -> Report:
    """Test whether a fitted model gives away who was in its training data.

    `sample_weight`, `by`, `person` and `ids` are each a column's name, or a pair of arrays:
    the members' values and the non-members'.

    Args:
        model: A fitted estimator or booster, a torch module, the path of an ONNX file, an
            `Endpoint`, or a function from records to outputs. It is not changed.
        members: `(X, y)` or a torch Dataset: all of the rows that it was trained on.
        nonmembers: The same for rows from the same source that it never saw.
        train: How to train the shadows: `train(X, y, seed)` returning a fitted model, a
            `TorchRecipe`, or an estimator to clone. By default, as an estimator was trained.
        access: What the attacker gets: "labels", "scores" or "model", the file. By default,
            all that `model` gives.
        knows: The share of the members and non-members that the attacker holds, unmarked. Only
            those records are scored. By default they hold all, which is the cautious choice.
        attacks: Names of the attacks to run. By default, those that suit the access; with
            fewer, the figures are lower bounds and nothing passes.
        outsider: True, or an `Outsider`, adds the attacks of ML-Leaks and Shokri et al.
        shadows: How many shadow models to use, rounded up to a balanced number. By default
            they are added until more stop helping.
        budget: The time to spend, in seconds or as "90s", "5m" or "2h".
        fleets: False trains every shadow in full, one by one.
        label_queries: Queries per record for the label-only attack.
        augment: Functions from records to changed ones, whose outputs are averaged with the
            records' own; or a number of draws from a `TorchRecipe`'s augmentation.
        outputs: "logits", "probabilities", "labels" or "values", for a model that returns
            bare numbers. By default it is inferred: values between 0 and 1 are probabilities,
            and others logits.
        classes: The label of each of such a model's outputs. By default 0, 1, ... or the
            members' labels in sorted order.
        sample_weight: The weights that `fit` was given, and those that non-members would
            have had; or "balanced".
        by: Subgroups to compare. Several are a list of names, or a dict.
        person: Whose each row is, where a person may have several.
        ids: Your name for each row, in the list of records at risk. By default, the index.
        max_tpr: A policy that every attack's TPR at `at_fpr` is surely at most this, and that
            no class or group is over it.
        at_fpr: The FPR for `max_tpr`. By default 0.01.
        fail_on_leak: A policy that the verdict is "none detected".
        claimed_epsilon: The differential privacy that training is said to give, to be tested.
        member_share: The share of members among an attacker's suspects, for precision.
        cache: A folder for the shadows' signals, so that a later audit can reuse them.
        seed: Fixes the result, whatever `n_jobs` is.
        n_jobs: Cores to use, or -1 for all.
        cluster: The address of a Dask scheduler, or a client, to train the shadows on.
        progress: Whether to show a progress bar in a terminal or notebook.

    Raises:
        InputError: For bad input, before any training.
    """
    refuse_unknown(audit_model, unknown)
    options = Options(
        train=train,
        access=access,
        knows=knows,
        attacks=attacks,
        outsider=outsider,
        shadows=shadows,
        budget=budget,
        fleets=fleets,
        label_queries=label_queries,
        augment=augment,
        outputs=outputs,
        classes=classes,
        sample_weight=sample_weight,
        by=by,
        person=person,
        ids=ids,
        policy=Policy(max_tpr, at_fpr, fail_on_leak),
        claimed_epsilon=claimed_epsilon,
        member_share=member_share,
        cache=cache,
        seed=seed,
        n_jobs=n_jobs,
        cluster=cluster,
    )
    failures = Failures("membership")
    with (
        prepare_inputs(model, members, nonmembers, options) as prepared,
        progress_bar(progress) as bar,
    ):
        prepared = prepared.knowing(knows)
        gathered = gather(prepared, options, bar, failures)
        bar.add_task("Attacking", total=None)
        result = measure(prepared, gathered, options, failures)
        return report_on(with_other_attackers(result, failures), failures)
