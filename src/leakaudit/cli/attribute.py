"""`leakaudit attribute` and `leakaudit reconstruct`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from leakaudit.cli import options as o
from leakaudit.errors import InputError


def command(
    model: o.Model,
    members: o.Members,
    nonmembers: o.Nonmembers,
    label: o.Label,
    secret: Annotated[
        str, Option(metavar=o.COLUMN, help="The column to infer, or its one-hot columns as A,B.")
    ],
    names: o.Names = None,
    out: o.Out = o.AUDIT_FOLDER,
    tolerance: Annotated[
        float | None, Option(help="How far a guess of a number may be off.")
    ] = None,
    train: o.Train = None,
    module: o.Module = None,
    trust: o.Trust = False,
    outputs: o.Outputs = None,
    classes: o.Classes = None,
    sample_weight: o.SampleWeight = None,
    person: o.Person = None,
    ids: o.Ids = None,
    fail_on_leak: o.FailOnLeak = False,
    seed: o.Seed = 0,
    n_jobs: o.Jobs = -1,
) -> None:
    """Audit whether a model gives away one column of its training rows."""
    from leakaudit.attribute.audit import audit_attribute
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.cli.sets import load

    check_output_folder(out, [Path(model), members, nonmembers])
    files = [members, nonmembers]
    loaded = load(model, files, label, names, train, module, trust, [person, ids], sample_weight)
    report = audit_attribute(
        loaded.model,
        loaded.sets[0],
        loaded.sets[1],
        secret=[secret] if secret in loaded.features else o.listed(secret) or [secret],
        columns=loaded.features or None,
        classes=loaded.classes(classes),
        tolerance=tolerance,
        train=loaded.train,
        outputs=outputs,
        sample_weight=loaded.weights(sample_weight),
        person=loaded.pair(person),
        ids=loaded.pair(ids),
        fail_on_leak=fail_on_leak,
        seed=seed,
        n_jobs=n_jobs,
    )
    finish(report, out)


def reconstruct_command(
    model: o.Model,
    members: o.Members,
    nonmembers: o.Nonmembers,
    label: o.Label,
    names: o.Names = None,
    out: o.Out = o.AUDIT_FOLDER,
    train: o.Train = None,
    module: o.Module = None,
    shape: Annotated[
        str | None, Option(metavar="H,W", help="A picture's shape, if the records are flat.")
    ] = None,
    classes: o.Classes = None,
    fail_on_leak: o.FailOnLeak = False,
    seed: o.Seed = 0,
) -> None:
    """Reconstruct the classes of a torch image classifier."""
    from leakaudit import audit_reconstruction
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.cli.sets import load

    sides = o.listed(shape) or []
    if not all(side.isdecimal() for side in sides):
        raise InputError(f"--shape is {shape!r}. Give whole numbers, such as 28,28 or 3,32,32.")
    check_output_folder(out, [Path(model), members, nonmembers])
    loaded = load(model, [members, nonmembers], label, names, train, module)
    report = audit_reconstruction(
        loaded.model,
        loaded.sets[0],
        loaded.sets[1],
        train=loaded.train,
        shape=list(map(int, sides)),
        classes=loaded.classes(classes),
        fail_on_leak=fail_on_leak,
        seed=seed,
    )
    finish(report, out)
