"""`leakaudit sisa` and `leakaudit certified`: train a model so that it can forget later."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from leakaudit.cli import options as o
from leakaudit.cli.unlearning.options import Ids
from leakaudit.errors import InputError, as_bad_input

Recipe = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="What to train: a skops file, or module:name of an estimator or a TorchRecipe.",
    ),
]


@dataclass(frozen=True)
class TrainingInputs:
    model: Recipe
    members: o.Members
    label: o.Label
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the model goes.")]
    ids: Ids = None
    names: o.Names = None
    trust: o.Trust = False


@o.with_groups
def sisa_command(
    inputs: TrainingInputs,
    shards: Annotated[int, Option(help="More make a removal cheaper, and each model weaker.")] = 4,
    slices: Annotated[int, Option(help="Checkpoints per shard, if the learner can continue.")] = 1,
    epochs: Annotated[int, Option(help="Passes in all, for an estimator with slices.")] = 20,
    seed: o.Seed = 0,
    n_jobs: o.Jobs = 1,
) -> None:
    """Train a model in shards, so that it can forget exactly and cheaply."""
    from leakaudit.models.trainer import Trainer
    from leakaudit.unlearning import SISA

    recipe, X, y, row_ids = _read(inputs)
    if Trainer.of(recipe, "MODEL").kind == "torch":
        from leakaudit.unlearning.sisa.pytorch import SISARecipe

        trained: Any = SISARecipe(recipe, shards, slices)(X, y, seed, ids=row_ids)
    else:
        blank = SISA(
            recipe, shards=shards, slices=slices, epochs=epochs, random_state=seed, n_jobs=n_jobs
        )
        trained = _fitted(blank, X, y, row_ids)
    _finish(trained, inputs.out)


@o.with_groups
def certified_command(
    inputs: TrainingInputs,
    noise: Annotated[float, Option(help="More allows more removals, and costs accuracy.")] = 1.0,
    epsilon: Annotated[float, Option(help="How far it may differ from a retrained model.")] = 1.0,
    delta: Annotated[float, Option(help="The probability that this bound fails.")] = 1e-4,
) -> None:
    """Train a linear or logistic model that forgets by a certified Newton step."""
    from leakaudit.unlearning import CertifiedLinear

    recipe, X, y, row_ids = _read(inputs)
    blank = CertifiedLinear(recipe, noise=noise, epsilon=epsilon, delta=delta)
    _finish(_fitted(blank, X, y, row_ids), inputs.out)


def read_ids(file: Path, column: str, header: list[str] | None) -> Any:
    """Read the ids as text, so that 007 and 7 stay apart."""
    from leakaudit.cli.sets import read_arrays
    from leakaudit.io.cells import Column
    from leakaudit.io.tables import read_table
    from leakaudit.unlearning.rows import as_ids

    if file.suffix.lower() == ".npz":
        return as_ids(read_arrays(file, [column])[column])
    cells = read_table(file, {column: Column(free_text=True)}, names=header)[column]
    if cells.dtype.kind not in "biuf":
        cells = cells.astype(str).str.strip().replace("", None)
    if cells.isna().any():
        raise InputError(f"{file}: Row {cells.isna().idxmax()} has no {column!r}. Fill it in.")
    return as_ids(cells)


def _read(inputs: TrainingInputs) -> tuple[Any, Any, Any, Any]:
    from leakaudit.cli.loading import named_model
    from leakaudit.cli.sets import read_sets
    from leakaudit.core.inputs import unpack
    from leakaudit.models.refitting import knows_its_features, takes_texts
    from leakaudit.models.trainer import Trainer
    from leakaudit.unlearning.folder import is_unused

    if not is_unused(inputs.out):
        raise InputError(f"{inputs.out} is in use. Give a new or empty folder with --out.")
    recipe = named_model(inputs.model, inputs.trust)
    file, ids, header = inputs.members, inputs.ids, o.listed(inputs.names)
    if isinstance(recipe, type) or Trainer.of(recipe, "MODEL").kind == "function":
        recipe = recipe()
    # Only a fitted model knows the columns and types to read.
    fitted = recipe if knows_its_features(recipe) else None
    read = read_sets(fitted, [file], inputs.label, [ids], header=header)
    if ids in read.features:
        raise InputError(f"The model takes {ids!r} as a feature. Give a column of ids with --ids.")
    X, y = read.sets[0][0], unpack(read.sets[0], "training rows").y
    if len(read.features) == 1 and takes_texts(recipe):
        X = read.tables[0][read.features[0]].to_numpy()
    elif read.features:
        # Bare row numbers as ids could be taken for a customer's number.
        X = read.tables[0][read.features].rename(index="row-{}".format)
    return recipe, X, y, read_ids(file, ids, header) if ids else None


def _fitted(model: Any, X: Any, y: Any, ids: Any) -> Any:
    remedy = "Give the features that it takes, and name any column of ids with --ids."
    with as_bad_input("The model can't be fitted on these rows", remedy):
        return model.fit(X, y, ids=ids)


def _finish(model: Any, out: Path) -> None:
    model.save(out)
    typer.echo(f"Model: {out}")
    typer.echo(f"{out / 'private'} has the training rows. Pass the folder on only without it.")
