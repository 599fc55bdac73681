"""Loading a model file without running code that the user hasn't vouched for."""

import zipfile
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from leakaudit.errors import InputError, listing
from leakaudit.io.archives import check_archive
from leakaudit.models.outputs import is_a
from leakaudit.models.parts import parts

BOOSTER_FILES = {".json": "xgboost", ".ubj": "xgboost", ".txt": "lightgbm", ".cbm": "catboost"}
# skops distrusts these because scikit-learn follows their indices unchecked. Decision trees
# are checked here, and search trees are built afresh.
TREES = {
    "sklearn.tree._tree.Tree",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
}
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
        if not _trees_are_sound(part):
            raise InputError(f"{path} holds a damaged decision tree. Save the model again.")
        if is_a(part, "NeighborsBase") and getattr(part, "_tree", None) is not None:
            metric = {"metric": part.effective_metric_, **part.effective_metric_params_}
            part._tree = type(part._tree)(part._fit_X, part.leaf_size, **metric)
    return model


def _untrusted_error(path: Path, names: list[str]) -> InputError:
    return InputError(
        f"{path} refers to {listing(names)}, which could run code when loaded or queried. If you"
        " trust its source, add --trust."
    )


def _trees_are_sound(part: Any) -> bool:
    """Whether every path through the trees that `part` owns ends, and reads real columns."""
    width = getattr(part, "n_features_in_", 0)
    if is_a(part, "BaseHistGradientBoosting"):
        nodes = [tree.nodes for trees in getattr(part, "_predictors", ()) for tree in trees]
        return all(
            _sound(n["left"], n["right"], n["feature_idx"], n["is_leaf"] == 0, width) for n in nodes
        )
    if is_a(part, "BaseForest", "BaseGradientBoosting"):
        # These hand their input to their trees without the trees checking its width.
        return all(
            tree.n_features_in_ <= width for tree in np.ravel(getattr(part, "estimators_", ()))
        )
    if is_a(tree := getattr(part, "tree_", None), "Tree") and tree is not None:
        if not 0 < tree.node_count <= tree.capacity:
            return False
        left = tree.children_left
        return _sound(left, tree.children_right, tree.feature, left != -1, width)
    return True


def _sound(
    left: NDArray[Any], right: NDArray[Any], column: NDArray[Any], splits: NDArray[Any], width: int
) -> bool:
    forward = np.minimum(left, right) > np.arange(len(left))
    inside = (np.maximum(left, right) < len(left)) & (column >= 0) & (column < width)
    return len(left) > 0 and bool((forward & inside)[splits].all())
