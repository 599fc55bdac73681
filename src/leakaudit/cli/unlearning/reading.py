"""Models, procedures and rows from the names on a command line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from leakaudit.cli.loading import imported, module_with_weights, named_model, needs_records
from leakaudit.cli.sets import read_sets
from leakaudit.core.inputs import Labelled
from leakaudit.errors import InputError
from leakaudit.models.outputs import is_a
from leakaudit.models.predictor import adapted
from leakaudit.unlearning import SISA, CertifiedLinear, load
from leakaudit.unlearning.procedures import procedure


def models_and_sets(
    names: Sequence[str],
    files: Sequence[Path],
    label: str,
    *,
    train: Any,
    module: str | None,
    trust: bool,
    header: Sequence[str] | None,
    ids: str | None,
) -> tuple[list[Any], list[Labelled]]:
    """The files are read as the first model takes them. The last file has training rows."""
    models = [None if needs_records(name) else _model(name, train, trust) for name in names]
    reader = None if models[0] is None else adapted(_that_knows_the_columns(models[0]))
    sets = read_sets(reader, files, label, [ids] if ids else [], header=header)[0]
    return [
        module_with_weights(name, imported(module), train, sets[-1]) if model is None else model
        for name, model in zip(names, models, strict=True)
    ], sets


def _model(name: str, train: Any, trust: bool) -> Any:
    return load(name, train=train, trust=trust) if Path(name).is_dir() else named_model(name, trust)


def _that_knows_the_columns(model: Any) -> Any:
    if isinstance(model, CertifiedLinear):
        return model.estimator_
    if isinstance(model, SISA):
        return min(model.estimators_, key=lambda shard: is_a(shard, "DummyClassifier"))
    return model


def named_procedure(name: str | None, train: Any, **options: Any) -> Any:
    """None if none is named. `options` are its settings, None where they were not given."""
    settings = {option: value for option, value in options.items() if value is not None}
    if name is not None and ":" not in name:
        if name == "retrain":
            settings["train"] = train
        elif name in ("ascent", "finetune"):
            settings["loss"] = getattr(train, "loss", None)
        return procedure(name, **settings)
    if settings:
        flags = ", ".join(f"--{option.replace('_', '-')}" for option in settings)
        raise InputError(f"{flags}: only for newton, ascent or finetune. Name one of those.")
    return imported(name)
