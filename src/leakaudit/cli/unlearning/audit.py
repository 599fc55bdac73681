"""`leakaudit unlearning`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leakaudit.cli import options as o
from leakaudit.cli.unlearning import options as u


@o.with_groups
def command(
    *,
    before: Annotated[
        str,
        Argument(help="The old model: as for `leakaudit model`, or a SISA or certified folder."),
    ],
    after: Annotated[str, Argument(help="The model after the erasure.")],
    forgotten: Annotated[Path, Option(metavar=o.FILE, help="The rows that were erased.")],
    retained: Annotated[Path, Option(metavar=o.FILE, help="All of the other training rows.")],
    unseen: Annotated[Path, Option(metavar=o.FILE, help="Rows that neither model saw.")],
    label: o.Label,
    unlearn: Annotated[
        str | None,
        Option(metavar="METHOD", help=f"How they were erased: {u.METHODS}. A pass needs it."),
    ] = None,
    settings: u.MethodSettings,
    names: o.Names = None,
    ids: u.Ids = None,
    out: o.Out = o.AUDIT_FOLDER,
    train: o.Train = None,
    module: o.Module = None,
    trust: o.Trust = False,
    shadows: Annotated[int, Option(help="Models that train on other rows and forget them.")] = 32,
    retrained: Annotated[int, Option(help="Retrained models to compare with.")] = 64,
    tolerance: Annotated[
        float, Option(help="For a deterministic learner, the share of the effect that may remain.")
    ] = 0.1,
    before_released: Annotated[
        bool, Option(help="Whether anyone outside could ever query the old model.")
    ] = True,
    fail_on_leak: o.FailOnLeak = False,
    fleets: o.Fleets = True,
    outputs: o.Outputs = None,
    seed: o.Seed = 0,
    n_jobs: o.Jobs = -1,
    cluster: o.Cluster = None,
) -> None:
    """Audit whether a model has forgotten some of its training rows."""
    from leakaudit.cli.loading import imported
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.cli.unlearning.reading import models_and_sets, named_procedure
    from leakaudit.errors import InputError
    from leakaudit.unlearning.rows import KeepsRows
    from leakaudit.unlearning.verification.audit import audit_unlearning

    files = [forgotten, unseen, retained]
    check_output_folder(out, [Path(before), Path(after), *files])
    if out.resolve() in (Path(before).resolve(), Path(after).resolve()):
        raise InputError(f"{out} holds a model. Give another folder with --out.")
    recipe = imported(train)
    method = named_procedure(unlearn, recipe, settings)
    models, sets = models_and_sets([before, after], files, label, recipe, module, trust, names, ids)
    report = audit_unlearning(
        models[0],
        models[1],
        forgotten=sets[0],
        unseen=sets[1],
        retained=sets[2],
        unlearn=method,
        # For a folder, the recipe is one shard's.
        train=None if isinstance(models[0], KeepsRows) else recipe,
        shadows=shadows,
        retrained=retrained,
        tolerance=tolerance,
        before_released=before_released,
        fail_on_leak=fail_on_leak,
        fleets=fleets,
        outputs=outputs,
        cache=out / "private",
        seed=seed,
        n_jobs=n_jobs,
        cluster=cluster,
    )
    finish(report, out)
