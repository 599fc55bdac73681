"""`leakaudit harden`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leakaudit.cli import options as o


@dataclass(frozen=True, kw_only=True)
class Inputs(o.ModelInputs):
    model: Annotated[
        str, Argument(metavar="MODEL", help="A skops or booster file, or a pickle with --trust.")
    ]
    nonmembers: Annotated[
        Path | None,
        Option(metavar=o.FILE, help="Rows held out of training. Without them, it isn't audited."),
    ] = None  # type: ignore[assignment]
    out: o.Out = Path("hardened")


@o.with_groups
def command(
    inputs: Inputs,
    max_loss: Annotated[
        float, Option(help="The AUC, Brier skill score or R squared that may be lost.")
    ] = 0.003,
    shadows: o.Shadows = None,
    max_tpr: o.MaxTpr = None,
    at_fpr: o.AtFpr = None,
    fail_on_leak: o.FailOnLeak = False,
    seed: Annotated[int, Option(help="Fixes the amount of noise, and never the noise.")] = 0,
    n_jobs: o.Jobs = -1,
    cluster: o.Cluster = None,
) -> None:
    """Make a copy of a model whose file gives away less, and attack it again."""
    from leakaudit.cli.output import check_output_folder, finish, say
    from leakaudit.cli.sets import load
    from leakaudit.hardening.audit import harden
    from leakaudit.models.hardening.saving import saved_like

    check_output_folder(out := inputs.out, inputs.paths)
    loaded = load(inputs)
    hardened = harden(
        loaded.model,
        *loaded.sets,
        max_loss=max_loss,
        train=loaded.train,
        shadows=shadows,
        sample_weight=loaded.weights(inputs.sample_weight),
        person=loaded.pair(inputs.person),
        ids=loaded.pair(inputs.ids),
        max_tpr=max_tpr,
        at_fpr=at_fpr,
        fail_on_leak=fail_on_leak,
        cache=out / "private",
        seed=seed,
        n_jobs=n_jobs,
        cluster=cluster,
    )
    name, contents = saved_like(hardened.model, Path(inputs.model))
    hardened.report.attach(name, "The hardened model", contents)
    say(f"Model: {out / 'private' / name}")
    finish(hardened.report, out)
