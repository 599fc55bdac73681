"""`leakaudit attribute` and `leakaudit reconstruct`"""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from leakaudit.cli import options as o
from leakaudit.errors import InputError


@o.with_groups
def command(
    inputs: o.ModelInputs,
    secret: Annotated[
        str, Option(metavar=o.COLUMN, help="The column to infer, or its one-hot columns as A,B.")
    ],
    tolerance: Annotated[float | None, Option(help="How far off a guessed number may be.")] = None,
    outputs: o.Outputs = None,
    classes: o.Classes = None,
    fail_on_leak: o.FailOnLeak = False,
    seed: o.Seed = 0,
    n_jobs: o.Jobs = -1,
) -> None:
    """Audit whether a model gives away one column of its training rows."""
    from leakaudit.attribute.audit import audit_attribute
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.cli.sets import load

    check_output_folder(inputs.out, inputs.paths)
    loaded = load(inputs)
    report = audit_attribute(
        *loaded.positional,
        secret=[secret] if secret in loaded.features else o.listed(secret) or [secret],
        columns=loaded.features or None,
        classes=loaded.classes(classes),
        tolerance=tolerance,
        train=loaded.train,
        outputs=outputs,
        sample_weight=loaded.weights(inputs.sample_weight),
        person=loaded.pair(inputs.person),
        ids=loaded.pair(inputs.ids),
        fail_on_leak=fail_on_leak,
        seed=seed,
        n_jobs=n_jobs,
    )
    finish(report, inputs.out)


@o.with_groups
def reconstruct_command(
    files: o.ModelFiles,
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
    check_output_folder(files.out, files.paths)
    loaded = load(o.ModelInputs(**asdict(files)))
    report = audit_reconstruction(
        *loaded.positional,
        train=loaded.train,
        shape=list(map(int, sides)),
        classes=loaded.classes(classes),
        fail_on_leak=fail_on_leak,
        seed=seed,
    )
    finish(report, files.out)
