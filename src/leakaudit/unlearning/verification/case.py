"""The two models and the three sets of rows: checked, and with the rows to watch chosen."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from leakaudit.core import inputs
from leakaudit.core.pool import candidates_of
from leakaudit.core.preparation import wrap_prediction_errors
from leakaudit.errors import InputError
from leakaudit.findings import SMALLEST_GROUP
from leakaudit.models import records
from leakaudit.models.adapters import Adapter
from leakaudit.models.features import as_numbers, comparable, learners_view
from leakaudit.models.outputs import is_a, resolution
from leakaudit.models.parts import parts
from leakaudit.models.predictor import Predictor, adapted, estimator_classes
from leakaudit.models.reading import Kind, refuse_swapped_classes
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.observation import Observation
from leakaudit.unlearning.estimators import Forgetful

Positions = NDArray[np.intp]
ROLES = "forgotten rows", "unseen rows", "retained rows"
# So that even one forgotten row can stand out, and an FPR of 1% can be read.
FEWEST_SUSPECTS = 200
NEIGHBOURS, FEWEST_NEIGHBOURS, MOST_WATCHED = 5, 50, 4000


@dataclass(frozen=True)
class Case:
    """`everyone` has the forgotten rows, then the unseen, then the retained. The rest index it.

    `suspects` are the forgotten rows and some unseen ones, shuffled. `neighbours` are the other
    rows nearest to the forgotten ones, and `sampled` are retained rows.
    """

    before: Predictor
    after: Predictor
    everyone: Candidates
    sizes: tuple[int, int, int]
    suspects: Positions
    neighbours: Positions
    sampled: Positions
    seen_before: Observation
    seen_after: Observation
    resolution: float
    index: "pd.Index[Any]"

    @property
    def forgotten(self) -> Positions:
        return np.arange(self.sizes[0])

    @property
    def unseen(self) -> Positions:
        return self.sizes[0] + np.arange(self.sizes[1])

    @cached_property
    def is_retained(self) -> NDArray[np.bool_]:
        return np.arange(sum(self.sizes)) >= self.sizes[0] + self.sizes[1]

    @cached_property
    def is_forgotten(self) -> NDArray[np.bool_]:
        """For each of the suspects."""
        return self.suspects < self.sizes[0]

    @cached_property
    def has_retained_copy(self) -> NDArray[np.bool_]:
        """For the forgotten rows, then the unseen."""
        hashes = self.everyone.hashes
        return np.isin(hashes[~self.is_retained], hashes[self.is_retained])

    @property
    def can_publish(self) -> bool:
        """Whether the forgotten rows are enough for figures about them."""
        return self.sizes[0] >= SMALLEST_GROUP


def examine(
    models: tuple[Any, Any], given: tuple[Any, Any, Any], kind: Kind | None, classes: Any, seed: int
) -> Case:
    """`models` are before and after, and `given` the sets in the order of `ROLES`."""
    sets = [inputs.unpack(*pair) for pair in zip(given, ROLES, strict=True)]
    if len(sets[1].y) < SMALLEST_GROUP:
        raise InputError("There are fewer than 10 unseen rows. Give a few hundred or more.")
    tensors = sets[0].tensors
    old, new = (_tolerant(adapted(model, tensors)) for model in models)
    for model in (old, new):
        if not isinstance(model, Adapter):
            estimator_classes(model)
    forgotten, unseen, retained = inputs.model_inputs(old, sets)
    trained_y = np.concatenate([forgotten[1], retained[1]])
    classes = None if classes is None else np.asarray(classes)
    with wrap_prediction_errors():
        before = Predictor.of(
            old, records.stack(forgotten[0], retained[0]), trained_y, kind, classes
        )
        after = Predictor.of(new, *retained, kind, before.classes)
    for part in sets:
        inputs.check_labels(part, before.classes, were_trained_on=part is not sets[1])
    if before.classes is not None:
        # No forgotten row can have a label that the model lacks, so these are no comparison.
        known = np.flatnonzero(pd.Index(unseen[1], dtype=object).isin(before.classes.tolist()))
        unseen = records.take(unseen[0], known), unseen[1][known]

    X = records.stack(forgotten[0], unseen[0], retained[0])
    y = np.concatenate([forgotten[1], unseen[1], retained[1]], dtype=object)
    everyone = candidates_of(X, y, before.classes, tensors)  # type: ignore[arg-type]
    everyone = replace(everyone, regression=before.classes is None)
    sizes = len(forgotten[1]), len(unseen[1]), len(retained[1])
    with wrap_prediction_errors():
        outputs = everyone.query(before)
        seen = [everyone.observation(out, np.float64) for out in (outputs, everyone.query(after))]
    if not before.is_estimator and classes is None and before.classes is not None:
        kept = slice(-sizes[2], None)
        refuse_swapped_classes(outputs[kept].argmax(axis=1), everyone.labels[kept])

    rng = np.random.default_rng([seed, 2])
    others = sizes[0] + rng.permutation(sizes[1])[: max(3 * sizes[0], FEWEST_SUSPECTS - sizes[0])]
    is_frame = isinstance(sets[0].X, pd.DataFrame)
    case = Case(
        before,
        after,
        everyone,
        sizes,
        suspects=rng.permutation(np.r_[: sizes[0], others]),
        neighbours=_neighbours(old, everyone, rng.permutation(sizes[0]), sizes[0]),
        sampled=sizes[0] + sizes[1] + rng.permutation(sizes[2])[:MOST_WATCHED],
        seen_before=seen[0],
        seen_after=seen[1],
        resolution=0.0 if everyone.regression else resolution(old, outputs),
        index=sets[0].X.index if is_frame else pd.RangeIndex(sizes[0]),
    )
    _refuse_overlap(case)
    return case


def _tolerant(model: Any) -> Any:
    """A model that has forgotten a category must still answer for the row that had it."""
    if isinstance(model, Adapter | Forgetful) or not any(map(_is_strict, parts(model))):
        return model
    model = copy.deepcopy(model)
    for encoder in list(filter(_is_strict, parts(model))):
        encoder.handle_unknown = "ignore"
    return model


def _is_strict(part: Any) -> bool:
    return is_a(part, "OneHotEncoder") and part.handle_unknown == "error"


def _neighbours(model: Any, everyone: Candidates, forgotten: Positions, count: int) -> Positions:
    pipeline = model.estimator if isinstance(model, Forgetful) else model
    space = comparable(as_numbers(learners_view(pipeline, everyone.X, everyone.y)))
    each = min(max(NEIGHBOURS, -(-FEWEST_NEIGHBOURS // count)), space.shape[0] - count)
    search = NearestNeighbors(n_neighbors=each, algorithm="brute").fit(space[count:])
    nearest = search.kneighbors(space[forgotten[: MOST_WATCHED // each]], return_distance=False)
    return np.asarray(count + np.unique(nearest))


def _refuse_overlap(case: Case) -> None:
    """Different people can have equal rows, but not nearly all of one set and few of the other."""
    shares = [part.mean() for part in np.split(case.has_retained_copy, [case.sizes[0]])]
    for role, own, other in zip(ROLES, shares, shares[::-1], strict=False):
        if own > 0.9 and other < (0.5 if case.can_publish else 0.01 * (role == ROLES[0])):
            raise InputError(
                f"The {role} are also among the retained rows. Give as retained only the training"
                " rows that stay, and as unseen only rows that neither model was trained on."
            )
    hashes = case.everyone.hashes
    if np.isin(hashes[case.unseen], hashes[case.forgotten]).all() and shares[1] < 0.5:
        raise InputError("The unseen rows are the forgotten ones. Give rows held out of training.")
