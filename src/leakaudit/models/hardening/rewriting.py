"""The one place that knows which models can be hardened, and how each is."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from leakaudit.errors import InputError
from leakaudit.models import records
from leakaudit.models.adapters import Adapter
from leakaudit.models.boosters import library_of
from leakaudit.models.hardening import boosters, categories, scikit
from leakaudit.models.hardening.editor import Editor, Hardening
from leakaudit.models.outputs import is_a, steps_of
from leakaudit.models.parts import is_made_of_trees, parts
from leakaudit.models.stored import ROW_STORES
from leakaudit.models.trees.boosted_readers import catboost_counts

BAGGED = "ForestClassifier", "ForestRegressor", "BaseDecisionTree"
BOOSTERS = "lightgbm", "xgboost", "catboost"
# What fitting leaves behind and prediction doesn't need: scores on training rows, arrays with an
# entry per row, and the state that says which rows were drawn.
LEFT_BEHIND = (
    *("oob_decision_function_", "oob_prediction_", "oob_score_", "oob_scores_", "oob_improvement_"),
    *("train_score_", "validation_score_", "validation_scores_", "best_validation_score_"),
    *("loss_", "loss_curve_", "best_loss_", "_optimizer", "_best_coefs", "_best_intercepts"),
    *("cv_results_", "best_score_", "scores_", "coefs_paths_", "mse_path_", "evals_result_"),
    *("_sample_weight", "_n_samples", "_n_samples_bootstrap", "n_samples_seen_"),
    *("_rng", "_random_seed", "_random_state", "_feature_subsample_rng"),
)


def learner_of(model: Any) -> Any:
    """The last step of a Pipeline, or of a search's best model."""
    return _steps(model)[-1]


def has_leaves(model: Any) -> bool:
    """Whether it ends in trees that can be given noise."""
    learner = learner_of(model)
    is_booster = library_of(learner) in BOOSTERS
    return is_booster or is_a(learner, *BAGGED, "BaseGradientBoosting", "BaseHistGradientBoosting")


def is_bagged(model: Any) -> bool:
    return is_a(learner_of(model), *BAGGED)


def hardening_of(model: Any) -> Hardening | None:
    """What its file says was done to it. That is believed only if its counts are gone."""
    if not has_leaves(model):
        return None
    learner = learner_of(model)
    booster, stamp = getattr(learner, "_Booster", learner), getattr(learner, "hardened_", None)
    if library_of(learner) == "lightgbm":
        stamp = booster.model_to_string(num_iteration=1)
    elif library_of(learner) == "xgboost":
        stamp = booster.attr("hardened")
    elif library_of(learner) == "catboost":
        stamp = dict(learner.get_metadata()).get("hardened")
    # Training a hardened model again may leave the stamp on it.
    hardening = Hardening.from_stamp(stamp)
    return None if hardening is None or _sizes(learner).any() else hardening


def can_get_noise(model: Any) -> bool:
    try:
        refuse_unsuitable(model)
    except InputError:
        return False
    return has_leaves(model)


def refuse_unsuitable(model: Any) -> None:
    *transformers, learner = _steps(model)
    name, serve = type(learner).__name__, "Serve its predictions, and keep the file."
    if not has_leaves(model) and (isinstance(learner, Adapter) or library_of(learner) != "sklearn"):
        raise InputError(
            "Only scikit-learn's, LightGBM's, XGBoost's and CatBoost's own models can be hardened."
            " If this one was exported from such a model, harden that and export it again."
        )
    start = getattr(learner, "init_", None)
    if is_made_of_trees([transformers, start]) or (
        is_made_of_trees(learner) and not has_leaves(model)
    ):
        raise InputError(
            f"This {name} has trees that can't be hardened where they are. Give a tree model alone,"
            " or at the end of a Pipeline or search."
        )
    if library_of(learner) == "catboost":
        boosters.refuse_unsuitable_catboost(learner)
    for part in parts(model):
        if is_a(part, *ROW_STORES):
            raise InputError(
                f"A {type(part).__name__} predicts from training rows that it keeps, so they can't"
                f" be removed. {serve}"
            )
    if hardening_of(model):
        raise InputError("This model is hardened already. Audit it, or harden the original.")


@dataclass(frozen=True)
class Stripped:
    """A `model` with all but the noise done to it. It has lost `dropped` names, and its `sizes`."""

    model: Any
    fewest: int
    dropped: int
    sizes: Any

    def with_noise(self, noise: float, rng: np.random.Generator) -> Any:
        editor = Editor(Hardening(self.fewest, noise), rng, sizes=self.sizes)
        return _edited(copy.deepcopy(self.model), editor)


def stripped(model: Any, X: Any, fewest: int, person: Any = None) -> Stripped:
    """`X` is the members' features. Names are counted in one row of each `person`."""
    rows = np.arange(X.shape[0])
    rows = rows if person is None else rows[~person.duplicated().to_numpy()]
    sizes = _sizes(learner_of(model)) if has_leaves(model) and not is_bagged(model) else 0
    model, dropped = copy.deepcopy(_own(model)), 0
    *transformers, learner = _steps(model)
    for step in transformers:
        dropped += categories.merge_rare(step, records.take(X, rows), max(2, fewest))
        X = step.transform(records.copied(X))
    if library_of(learner) == "lightgbm":
        booster = getattr(learner, "_Booster", learner)
        dropped += categories.merge_rare_in_lightgbm(booster, records.take(X, rows), max(2, fewest))
    else:
        dropped += categories.merge_rare(learner, records.take(X, rows), max(2, fewest))
    model = _edited(model, Editor(Hardening(fewest, 0), np.random.default_rng(), X))
    for part in list(parts(model)):
        if library_of(part) in ("sklearn", "lightgbm", "xgboost") and hasattr(part, "get_params"):
            for name in LEFT_BEHIND:
                # A selector of features predicts by its scores.
                if name != "scores_" or not hasattr(part, "transform"):
                    vars(part).pop(name, None)
            if "random_state" in vars(part):
                part.random_state = None
    return Stripped(model, fewest, dropped, sizes)


def hardened(model: Any, X: Any, hardening: Hardening, rng: np.random.Generator) -> Any:
    """Harden a model that was trained on `X`, unless its own recipe has done so."""
    if hardening_of(model):
        return model
    return stripped(model, X, hardening.fewest).with_noise(hardening.noise, rng)


def _sizes(learner: Any) -> Any:
    booster = getattr(learner, "_Booster", learner)
    if library_of(learner) == "catboost":
        return catboost_counts(learner)
    readers = {"lightgbm": boosters.sizes_in_lightgbm, "xgboost": boosters.sizes_in_xgboost}
    return readers.get(library_of(learner), scikit.sizes_in)(booster)


def _own(model: Any) -> Any:
    """The library's own object, where an adapter stands for it."""
    return getattr(model, "booster", model) if isinstance(model, Adapter) else model


def _steps(model: Any) -> list[Any]:
    *transformers, last = steps_of(_own(model))
    is_search = is_a(last, "BaseSearchCV") and hasattr(last, "best_estimator_")
    return [*transformers, *(_steps(last.best_estimator_) if is_search else [last])]


def _edited(model: Any, editor: Editor) -> Any:
    """`model` is a copy, and is changed in place where it can be."""
    if not has_leaves(model):
        return model
    learner = learner_of(model)
    if library_of(learner) == "catboost":
        vars(learner).update(vars(boosters.of_catboost(learner, editor)))
    elif library_of(learner) in BOOSTERS:
        is_lightgbm = library_of(learner) == "lightgbm"
        edit = boosters.of_lightgbm if is_lightgbm else boosters.of_xgboost
        if not hasattr(learner, "_Booster"):
            return edit(learner, editor)
        learner._Booster = edit(learner._Booster, editor)
        if is_lightgbm:
            learner._evals_result, learner._best_score = {}, {}
        else:
            learner.n_estimators = learner._Booster.num_boosted_rounds()
            learner.early_stopping_rounds = learner.callbacks = None
    else:
        scikit.edit(learner, editor)
    return model
