"""Loading a model file without running code that the user hasn't vouched for."""

import zipfile
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
from sklearn.utils import check_array

from leakaudit.errors import InputError, listing
from leakaudit.io.archives import check_archive
from leakaudit.models.parts import parts
from leakaudit.models.tree_checks import TREES, check_trees

BOOSTER_FILES = {".json": "xgboost", ".ubj": "xgboost", ".txt": "lightgbm", ".cbm": "catboost"}
# Histogram boosting with categories holds a partial of check_array. No other partial is allowed.
INPUT_CHECK = {"functools.partial", "sklearn.utils.validation.check_array"}
# Parts of standard fitted models that hold settings and numbers only.
PLAIN_PARTS = {
    "leakaudit.defenses.stacking.StackedClassifier",
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.utils._bunch.Bunch",
}


def load_model(path: Path, *, trust: bool) -> Any:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give the path of a saved model.")
    is_skops = zipfile.is_zipfile(path) and path.suffix.lower() not in (".pt", ".pth")
    if not is_skops and (library := BOOSTER_FILES.get(path.suffix.lower())):
        return _load_booster(path, library)
    if path.suffix.lower() in (".pt", ".pth"):
        raise InputError(
            f"{path} is one of torch's pickles. Save the weights with safetensors.torch.save_model,"
            " and give that file with --train."
        )
    if not is_skops and not trust and path.suffix != ".skops":
        raise InputError(
            f"{path} is not a skops file. Loading a pickle or joblib file runs any code in it. "
            "If you trust its source, add --trust; or save the model with skops.io.dump."
        )
    try:
        return _load_skops(path, trust) if is_skops or not trust else joblib.load(path)
    except InputError:
        raise
    except Exception as problem:
        raise InputError(
            f"Can't load the model in {path} ({type(problem).__name__}: {problem}). Give a whole "
            "skops, pickle or joblib file, and install the libraries that it was saved with."
        ) from problem


def _load_booster(path: Path, library: str) -> Any:
    try:
        module = import_module(library)
        if library != "catboost":
            return module.Booster(model_file=path)
        loss = module.CatBoost().load_model(str(path)).get_all_params()["loss_function"]
        is_classifier = loss.startswith(("Logloss", "CrossEntropy", "MultiClass"))
        kind = module.CatBoostClassifier if is_classifier else module.CatBoostRegressor
        return kind().load_model(str(path))
    except Exception as problem:
        cause = str(problem).strip().partition("\n")[0]
        raise InputError(
            f"Can't load {path} as a {library} model ({cause}). Install {library}, and give a"
            " whole file from its save_model."
        ) from None


def _load_skops(path: Path, trust: bool) -> Any:
    import skops.io

    check_archive(path)
    unusual = skops.io.get_untrusted_types(file=path)
    if not trust and (foreign := sorted(set(unusual) - TREES - PLAIN_PARTS - INPUT_CHECK)):
        raise _untrusted_error(path, foreign)
    model = skops.io.load(path, trusted=unusual)
    for part in parts(model):
        if not trust and isinstance(part, partial) and part.func is not check_array:
            raise _untrusted_error(path, ["functools.partial"])
    are_sound, were_all_reached = check_trees(model)
    if not are_sound:
        raise InputError(f"{path} holds a damaged decision tree. Save the model again.")
    if not (were_all_reached or trust):
        raise _untrusted_error(path, ["a tree that can't be checked"])
    return model


def _untrusted_error(path: Path, names: list[str]) -> InputError:
    return InputError(
        f"{path} refers to {listing(names)}, which could run code when loaded or queried. If you"
        " trust its source, add --trust."
    )
