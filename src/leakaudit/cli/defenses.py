"""`leakaudit defenses` and `leakaudit epsilon`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from leakaudit.cli import options as o


@o.with_groups
def command(
    inputs: o.ModelInputs,
    defenses: Annotated[
        str | None,
        Option(
            metavar=o.NAMES,
            help="hardening, regularization, dropout, stacking, data, masking, onion, dp, or your"
            " own recipe as module:name. Default: all that suit.",
        ),
    ] = None,
    max_tpr: Annotated[
        float | None, Option(help="Recommend the most accurate defense that is surely below this.")
    ] = None,
    at_fpr: o.AtFpr = None,
    access: o.Access = None,
    more: Annotated[
        Path | None, Option(metavar=o.FILE, help="Further rows that could be trained on.")
    ] = None,
    shadows: o.Shadows = None,
    seed: o.Seed = 0,
    n_jobs: o.Jobs = -1,
    cluster: o.Cluster = None,
) -> None:
    """Compare defenses by utility and leakage, and recommend one."""
    from leakaudit.cli.loading import imported
    from leakaudit.cli.output import check_output_folder, finish, refuse_overwriting, say
    from leakaudit.cli.sets import load
    from leakaudit.defenses.comparison import compare_defenses
    from leakaudit.defenses.description import RECOMMENDED
    from leakaudit.models.hardening.rewriting import has_leaves
    from leakaudit.models.hardening.saving import saved_like
    from leakaudit.models.saving import model_file

    out, paths = inputs.out, [*inputs.paths, more]
    check_output_folder(out, paths)
    refuse_overwriting(out / RECOMMENDED, paths)
    loaded, asked = load(inputs, more), o.listed(defenses)
    report = compare_defenses(
        *loaded.positional,
        defenses=asked and [{name: imported(name)} if ":" in name else name for name in asked],
        more=loaded.sets[2] if more else None,
        cache=out / "private",
        train=loaded.train,
        person=loaded.pair(inputs.person),
        ids=loaded.pair(inputs.ids),
        sample_weight=loaded.weights(inputs.sample_weight),
        max_tpr=max_tpr,
        at_fpr=at_fpr,
        access=access,
        shadows=shadows,
        seed=seed,
        n_jobs=n_jobs,
        cluster=cluster,
    )
    if report.model_report and report.model is not loaded.model:
        saved = model_file(report.model)
        if saved is None and has_leaves(report.model):
            saved = saved_like(report.model, Path(inputs.model))
        if saved:
            report.model_report.attach(saved[0], "The recommended model", saved[1])
            say(f"Model: {out / RECOMMENDED / 'private' / saved[0]}")
        else:
            say("The recommended model has no file format of its own. Get it from Python.")
    finish(report, out)


def epsilon_command(
    train: Annotated[str, typer.Argument(metavar=o.FUNCTION, help="Your train(X, y, seed).")],
    members: o.Members,
    label: o.Label,
    names: o.Names = None,
    out: o.Out = o.AUDIT_FOLDER,
    claimed_epsilon: o.ClaimedEpsilon = None,
    canaries: Annotated[int, Option(help="More can show a larger epsilon.")] = 500,
    seed: o.Seed = 0,
) -> None:
    """Test a claim of differential privacy by one training run with canaries."""
    from leakaudit.cli.loading import imported
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.cli.sets import read_sets
    from leakaudit.defenses.one_run import audit_epsilon

    check_output_folder(out, [members])
    recipe = imported(train)
    (rows,) = read_sets(None, [members], label, header=o.listed(names)).sets
    report = audit_epsilon(
        recipe, rows, claimed_epsilon=claimed_epsilon, canaries=canaries, seed=seed
    )
    finish(report, out)
