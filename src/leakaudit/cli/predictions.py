"""`leakaudit predictions` and `leakaudit plan`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from leakaudit.cli import options as o


def command(
    members: Annotated[Path, Option(metavar=o.FILE, help="The training rows' outputs and labels.")],
    nonmembers: Annotated[Path, Option(metavar=o.FILE, help="The same for rows held out.")],
    label: Annotated[str, Option(metavar=o.COLUMN, help="The column with the true label.")],
    columns: Annotated[
        str | None,
        Option(metavar=o.NAMES, help="The output columns; others are features. Default: all."),
    ] = None,
    names: o.Names = None,
    out: o.Out = o.AUDIT_FOLDER,
    plan: Annotated[
        Path | None, Option(metavar=o.FILE, help="What `leakaudit plan` wrote.")
    ] = None,
    shadow_outputs: Annotated[
        Path | None, Option(metavar="FOLDER", help="A table or .npy file named after each shadow.")
    ] = None,
    attacks: o.Attacks = None,
    outputs: o.Outputs = None,
    classes: o.Classes = None,
    by: o.By = None,
    person: o.Person = None,
    ids: o.Ids = None,
    max_tpr: o.MaxTpr = None,
    at_fpr: o.AtFpr = None,
    fail_on_leak: o.FailOnLeak = False,
    claimed_epsilon: o.ClaimedEpsilon = None,
    member_share: o.MemberShare = 0.1,
    seed: o.Seed = 0,
    n_jobs: o.Jobs = -1,
) -> None:
    """Audit a model from its saved outputs."""
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.cli.saved_outputs import read_outputs, read_shadows
    from leakaudit.membership.predictions import audit_predictions

    check_output_folder(out, [members, nonmembers, plan])
    groups = o.listed(by) or []
    loaded, features = read_outputs(
        [members, nonmembers], label, o.listed(columns), [person, ids], groups, o.listed(names)
    )
    masks, shadows = read_shadows(plan, shadow_outputs, loaded.features)
    report = audit_predictions(
        loaded.sets[0],
        loaded.sets[1],
        features=features,
        plan=masks,
        shadow_outputs=shadows,
        attacks=o.listed(attacks),
        classes=loaded.classes(classes),
        by={name: loaded.pair(name) for name in groups},
        person=loaded.pair(person),
        ids=loaded.pair(ids),
        outputs=outputs,
        max_tpr=max_tpr,
        at_fpr=at_fpr,
        fail_on_leak=fail_on_leak,
        claimed_epsilon=claimed_epsilon,
        member_share=member_share,
        seed=seed,
        n_jobs=n_jobs,
    )
    finish(report, out)


def plan_command(
    members: o.Members,
    nonmembers: o.Nonmembers,
    label: o.Label,
    names: o.Names = None,
    out: Annotated[Path, Option(metavar=o.FILE, help="Where the plan goes.")] = Path("plan.csv"),
    shadows: Annotated[int, Option(help="How many shadow models to plan.")] = 16,
    person: o.Person = None,
    seed: o.Seed = 0,
) -> None:
    """Say which rows each shadow must train on, to train them elsewhere."""
    from leakaudit.cli.sets import read_sets
    from leakaudit.errors import InputError
    from leakaudit.io.atomic import replacing
    from leakaudit.io.spreadsheet import write_csv
    from leakaudit.membership.predictions import shadow_plan

    # Shadows trained on an earlier plan would be useless without it.
    if out.exists() or not out.parent.is_dir():
        raise InputError(f"{out} exists, or its folder doesn't. Give a new file with --out.")
    loaded = read_sets(None, [members, nonmembers], label, [person], header=o.listed(names))
    plan = shadow_plan(
        *(y for _, y in loaded.sets), shadows=shadows, person=loaded.pair(person), seed=seed
    )
    with replacing(out, private=True) as file:
        write_csv(plan.astype(int).reset_index(), file)
    typer.echo(
        f"Wrote {out}. For each shadow_N, train on the rows marked 1, and save its outputs for all"
        f" {len(plan):,} rows, members first, as shadow_N.csv in one folder."
    )
