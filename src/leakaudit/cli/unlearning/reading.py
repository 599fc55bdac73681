"""Models, procedures and rows from the names on a command line."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from leakaudit.cli import loading
from leakaudit.cli.options import listed
from leakaudit.cli.sets import read_sets
from leakaudit.cli.unlearning.options import MethodSettings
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
    """Load the models, and read the files as the first takes them. The last has training rows."""
    models = [None if loading.holds_only_weights(n) else _model(n, train, trust) for n in names]
    reader = None if models[0] is None else adapted(_fitted_part(models[0]))
    sets = read_sets(reader, files, label, [ids], header=listed(columns)).sets
    for at, name in enumerate(names):
        if models[at] is None:
            models[at] = loading.module_with_weights(name, module, train, sets[-1])
    return models, sets


def _model(name: str, train: Any, trust: bool) -> Any:
    is_folder = Path(name).is_dir()
    return load(name, train=train, trust=trust) if is_folder else loading.named_model(name, trust)


def _fitted_part(model: Any) -> Any:
    """Return the estimator inside the model that knows its columns and their types."""
    if isinstance(model, CertifiedLinear):
        return model.estimator_
    if isinstance(model, SISA):
        return min(model.estimators_, key=is_constant)
    return model


def named_procedure(name: str | None, train: Any, given: MethodSettings) -> Any:
    settings = {option: value for option, value in asdict(given).items() if value is not None}
    if name is None or ":" in name:
        if settings:
            flags = loading.as_flags(settings)
            raise InputError(f"You gave {flags}, which is only for newton, ascent or finetune.")
        return loading.imported(name)
    if name == "retrain":
        return procedure(name, train=train, **settings)
    if name in ("ascent", "finetune") and train is not None and Trainer.of(train).kind == "torch":
        return procedure(name, loss=train.loss, **settings)
    return procedure(name, **settings)
