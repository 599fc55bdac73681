"""`leakaudit harden`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leakaudit.cli import options as o


def command(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A skops or booster file, or a pickle with --trust.")
    ],
    members: o.Members,
    label: o.Label,
    nonmembers: Annotated[
        Path | None,
        Option(
            metavar=o.FILE, help="Rows held out of training. Without them, nothing is measured."
        ),
    ] = None,
    names: o.Names = None,
    out: o.Out = Path("hardened"),
    max_loss: Annotated[
        float, Option(help="The AUC, Brier skill score or R squared that may be lost.")
    ] = 0.003,
    train: o.Train = None,
    trust: o.Trust = False,
    shadows: o.Shadows = None,
    sample_weight: o.SampleWeight = None,
    person: o.Person = None,
    ids: o.Ids = None,
    max_tpr: o.MaxTpr = None,
    at_fpr: o.AtFpr = None,
    fail_on_leak: o.FailOnLeak = False,
    seed: Annotated[int, Option(help="Fixes the amount of noise, and never the noise.")] = 0,
    n_jobs: o.Jobs = -1,
    cluster: o.Cluster = None,
) -> None:
    """Make a copy of a model whose file gives away less, and attack it again."""
    from leakaudit.cli.loading import is_url, needs_records
    from leakaudit.cli.output import check_output_folder, finish, say
    from leakaudit.cli.sets import load
    from leakaudit.errors import InputError
    from leakaudit.hardening.audit import harden
    from leakaudit.models.hardening.saving import saved_like

    if is_url(model) or needs_records(model):
        raise InputError("Endpoints and networks can't be hardened. Give a skops or booster file.")
    check_output_folder(out, [Path(model), members, nonmembers])
    files = [members, nonmembers]
    loaded = load(model, files, label, names, train, None, trust, [person, ids], sample_weight)
    hardened = harden(
        loaded.model,
        *loaded.sets,
        max_loss=max_loss,
        train=loaded.train,
        shadows=shadows,
        sample_weight=loaded.weights(sample_weight),
        person=loaded.pair(person),
        ids=loaded.pair(ids),
        max_tpr=max_tpr,
        at_fpr=at_fpr,
        fail_on_leak=fail_on_leak,
        cache=out / "private",
        seed=seed,
        n_jobs=n_jobs,
        cluster=cluster,
    )
    name, contents = saved_like(hardened.model, Path(model))
    hardened.report.attach(name, "The hardened model", contents)
    say(f"Model: {out / 'private' / name}")
    finish(hardened.report, out)
