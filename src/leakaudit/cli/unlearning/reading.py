"""Models, procedures and rows from the names on a command line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from leakaudit.cli.loading import imported, module_with_weights, named_model, needs_records
from leakaudit.cli.options import listed
from leakaudit.cli.sets import read_sets
from leakaudit.core.inputs import Labelled
from leakaudit.errors import InputError
from leakaudit.models.predictor import adapted
from leakaudit.models.refitting import is_constant
from leakaudit.models.trainer import Trainer
from leakaudit.unlearning import SISA, CertifiedLinear, load
from leakaudit.unlearning.procedures import procedure


def models_and_sets(
    names: Sequence[str],
    files: Sequence[Path],
    label: str,
    train: Any,
    module: str | None,
    trust: bool,
    columns: str | None,
    ids: str | None,
) -> tuple[list[Any], list[Labelled]]:
    """The files are read as the first model takes them. The last file has training rows."""
    models = [None if needs_records(name) else _model(name, train, trust) for name in names]
    reader = None if models[0] is None else adapted(_fitted_part(models[0]))
    sets = read_sets(reader, files, label, [ids] if ids else [], header=listed(columns))[0]
    return [
        module_with_weights(name, imported(module), train, sets[-1]) if model is None else model
        for name, model in zip(names, models, strict=True)
    ], sets


def _model(name: str, train: Any, trust: bool) -> Any:
    return load(name, train=train, trust=trust) if Path(name).is_dir() else named_model(name, trust)


def _fitted_part(model: Any) -> Any:
    """Return the estimator inside the model that knows its columns and their types."""
    if isinstance(model, CertifiedLinear):
        return model.estimator_
    if isinstance(model, SISA):
        return min(model.estimators_, key=is_constant)
    return model


def named_procedure(name: str | None, train: Any, **options: Any) -> Any:
    """`options` are the method's settings, and None where they were not given."""
    settings = {option: value for option, value in options.items() if value is not None}
    if name is None or ":" in name:
        if settings:
            flags = ", ".join(f"--{option.replace('_', '-')}" for option in settings)
            raise InputError(f"You gave {flags}, which is only for newton, ascent or finetune.")
        return imported(name)
    if name == "retrain":
        return procedure(name, train=train, **settings)
    if name in ("ascent", "finetune") and train is not None and Trainer.of(train).kind == "torch":
        return procedure(name, loss=train.loss, **settings)
    return procedure(name, **settings)
