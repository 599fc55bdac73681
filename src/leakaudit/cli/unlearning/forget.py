"""`leakaudit forget`"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from leakaudit.cli import options as o
from leakaudit.cli.unlearning import options as u
from leakaudit.errors import InputError


@o.with_groups
def command(
    *,
    model: Annotated[
        str, Argument(help="A SISA or certified folder, or a skops or safetensors file.")
    ],
    forgotten: Annotated[
        Path | None, Option(metavar=o.FILE, help="The rows to forget, or for a folder their ids.")
    ] = None,
    id_: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="For a folder: an id to forget.")
    ] = None,
    ids: u.Ids = None,
    retained: Annotated[
        Path | None, Option(metavar=o.FILE, help="For a file: all of the other training rows.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar=o.COLUMN, help="The column that the model predicts.")
    ] = None,
    method: Annotated[
        str | None,
        Option(
            "--method", metavar="METHOD", help=f"{u.METHODS}. Default: a folder's own, or retrain."
        ),
    ] = None,
    settings: u.MethodSettings,
    names: o.Names = None,
    out: Annotated[
        Path | None, Option(metavar="PATH", help="The new model. Default: a folder is updated.")
    ] = None,
    train: o.Train = None,
    module: o.Module = None,
    trust: o.Trust = False,
    seed: o.Seed = 0,
) -> None:
    """Make a model forget some of its training rows."""
    from leakaudit.cli.loading import imported
    from leakaudit.cli.unlearning.reading import models_and_sets, named_procedure
    from leakaudit.cli.unlearning.training import read_ids
    from leakaudit.io.atomic import replacing
    from leakaudit.models.records import copied
    from leakaudit.unlearning import CertifiedLinear, OwnForget, Procedure, forget, load
    from leakaudit.unlearning.folder import is_unused, write_model
    from leakaudit.unlearning.overlap import refuse_shared_ids

    is_folder, recipe, header = Path(model).is_dir(), imported(train), o.listed(names)
    method = method or ("sisa" if is_folder else "retrain")
    unlearn = named_procedure(method, recipe, settings)
    if is_folder and not isinstance(unlearn, OwnForget):
        raise InputError(f"{model} forgets in its own way. Leave out --method.")
    if is_folder and out and out.resolve() != Path(model).resolve() and not is_unused(out):
        raise InputError(f"{out} is in use. Give a new or empty folder with --out.")
    if not is_folder and (id_ or not (forgotten and retained and label and out)):
        raise InputError(
            "A model file keeps no rows or ids. Give --forgotten, --retained, --label and --out;"
            " or give the folder of `leakaudit sisa` or `leakaudit certified`."
        )
    if is_folder and (id_ or (forgotten and ids)):
        if forgotten and not ids:
            raise InputError(f"Name the column of ids in {forgotten} with --ids.")
        listed = read_ids(forgotten, ids, header) if forgotten and ids else []
        wanted = [*(name.strip() for name in id_ or []), *listed]
        new = load(model, train=recipe, trust=trust)
        had = _row_count(new)
        count = had - _row_count(new.forget(wanted))
    elif forgotten and label:
        files = [forgotten] if is_folder or retained is None else [forgotten, retained]
        (old,), sets = models_and_sets([model], files, label, recipe, module, trust, names, ids)
        if ids and len(files) > 1:
            refuse_shared_ids(*(read_ids(file, ids, header) for file in files))
        # The index only numbers each file's rows, so it must not be taken for ids.
        sets = [(copied(X), y) for X, y in sets]
        if out and not is_folder:
            _check_output_file(out, old, [Path(model), *files])
        new, count = forget(old, *sets, method=unlearn, seed=seed), len(sets[0][1])
    else:
        raise InputError("Say what to forget: --id, or --forgotten with --ids or with --label.")
    out = out or Path(model)
    if is_folder:
        new.save(out)
    else:
        with replacing(out) as file:
            write_model(new, file)
    guarantee = unlearn.guarantee(new) if isinstance(unlearn, Procedure) else "Not known."
    typer.echo(f"Forgot {count:,} row(s). Guarantee: {guarantee}")
    if isinstance(new, CertifiedLinear):
        typer.echo(
            f"Budget spent: {new.spent_ / new.budget_:.1%}. Retrainings so far: {new.retrainings_}."
        )
    typer.echo(f"Model: {out}")
    if out.resolve() != Path(model).resolve():
        typer.echo(f"{model} has not forgotten them. Delete it once the new model is audited.")


def _row_count(model: Any) -> int:
    return sum(map(len, model.kept_rows()))


def _check_output_file(out: Path, model: Any, inputs: list[Path]) -> None:
    from leakaudit.models.refitting import is_estimator, is_module

    suffix = ".skops" if is_estimator(model) else ".safetensors"
    if not (is_estimator(model) or is_module(model)):
        raise InputError("Only a scikit-learn estimator or a torch module can be made to forget.")
    if out.suffix != suffix or out.is_dir() or not out.absolute().parent.is_dir():
        raise InputError(f"Can't write {out}. Give a {suffix} file in an existing folder.")
    if out.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"That would overwrite {out}, which an audit needs. Give another --out.")
