"""The two models and the three sets of rows: checked, and with the rows to watch chosen."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from leakaudit.core import inputs
from leakaudit.core.pool import candidates_of
from leakaudit.core.preparation import limit_threads_and_warnings, wrap_prediction_errors
from leakaudit.errors import InputError
from leakaudit.findings import SMALLEST_GROUP
from leakaudit.models import records
from leakaudit.models.adapters import Adapter
from leakaudit.models.features import as_numbers, comparable, learners_view
from leakaudit.models.outputs import resolution
from leakaudit.models.predictor import Predictor, adapted, estimator_classes
from leakaudit.models.reading import refuse_swapped_classes
from leakaudit.models.refitting import accepting_unknown_categories
from leakaudit.models.trainer import Trainer
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.observation import Observation
from leakaudit.unlearning.estimators import ForgettingEstimator
from leakaudit.unlearning.guarantees import refuse_frozen
from leakaudit.unlearning.procedures import Retrain
from leakaudit.unlearning.sisa.replay import Replay, own_recipe
from leakaudit.unlearning.verification.options import Options

Positions = NDArray[np.intp]
ROLES = "forgotten rows", "unseen rows", "retained rows"
# With this many, even one forgotten row can stand out, and an FPR of 1% can be read.
FEWEST_SUSPECTS = 200
NEIGHBOURS, FEWEST_NEIGHBOURS, MOST_WATCHED = 5, 50, 4000


class _Rows(Candidates):
    """Only the true label's output is used, so the other classes' are not kept."""

    def observation(self, *arguments: Any, **options: Any) -> Observation:
        seen = super().observation(*arguments, **options)
        return replace(seen, log_p=seen.log_p[:, :0].copy())


@dataclass(frozen=True)
class Case:
    """`everyone` has the forgotten rows, then the unseen, then the retained. The rest index it.

    `suspects` are the forgotten rows and some unseen ones, shuffled. `neighbours` are the other
    rows nearest to the forgotten ones, and `sampled` are retained rows. `model` is the old model
    as it was given.
    """

    model: Any
    trainer: Trainer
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
        """Whether each of the suspects is a forgotten row."""
        return self.suspects < self.sizes[0]

    @cached_property
    def has_retained_copy(self) -> NDArray[np.bool_]:
        """Whether a retained row equals each forgotten row, and then each unseen one."""
        hashes = self.everyone.hashes
        return np.isin(hashes[~self.is_retained], hashes[self.is_retained])

    @cached_property
    def by_class(self) -> dict[int, NDArray[np.bool_]]:
        """Mark the suspects to compare, for each class that has 10 or more forgotten rows.

        They are the class's own, with all the unseen ones if it has too few of those.
        """
        labels, unseen, marks = self.everyone.labels[self.suspects], ~self.is_forgotten, {}
        for label in np.flatnonzero(np.bincount(labels[~unseen]) >= SMALLEST_GROUP):
            own = labels == label
            marks[int(label)] = own if own[unseen].sum() >= SMALLEST_GROUP else own | unseen
        return {} if self.everyone.regression else marks

    @property
    def can_publish(self) -> bool:
        """Whether the forgotten rows are enough for figures about them."""
        return self.sizes[0] >= SMALLEST_GROUP


@contextmanager
def prepare_case(
    before: Any, after: Any, pairs: tuple[Any, ...], options: Options
) -> Iterator[Case]:
    """`pairs` are the sets of rows, in the order of `ROLES`."""
    sets = [inputs.unpack(*pair) for pair in zip(pairs, ROLES, strict=True)]
    with limit_threads_and_warnings(), ExitStack() as in_use:
        for model in (before, after):
            if isinstance(model, Adapter):
                in_use.enter_context(model.in_use(None))
        yield _case((before, after), sets, options)


def _case(models: tuple[Any, Any], sets: list[inputs.RecordSet], options: Options) -> Case:
    if len(sets[1].y) < SMALLEST_GROUP:
        raise InputError("There are fewer than 10 unseen rows. Give a few hundred or more.")
    tensors, kind, classes = sets[0].tensors, options.outputs, options.class_array
    old, new = (_queryable(adapted(model, tensors)) for model in models)
    forgotten, unseen, retained = inputs.model_inputs(old, sets)
    trained = records.stack(forgotten[0], retained[0]), np.concatenate([forgotten[1], retained[1]])
    with wrap_prediction_errors():
        before = Predictor.of(old, *trained, kind, classes)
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
    everyone = _Rows(**vars(replace(everyone, regression=before.classes is None)))
    sizes = len(forgotten[1]), len(unseen[1]), len(retained[1])
    with wrap_prediction_errors():
        outputs = everyone.query(before)
        seen = [everyone.observation(out, np.float64) for out in (outputs, everyone.query(after))]
    if not before.is_estimator and classes is None and before.classes is not None:
        kept = slice(-sizes[2], None)
        refuse_swapped_classes(outputs[kept].argmax(axis=1), everyone.labels[kept])

    rng = np.random.default_rng([options.seed, 2])
    others = sizes[0] + rng.permutation(sizes[1])[: max(3 * sizes[0], FEWEST_SUSPECTS - sizes[0])]
    is_frame = isinstance(sets[0].X, pd.DataFrame)
    case = Case(
        models[0],
        _trainer(models, before, options),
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


def _queryable(model: Any) -> Any:
    if isinstance(model, Adapter):
        return model
    estimator_classes(model)
    return model if isinstance(model, ForgettingEstimator) else accepting_unknown_categories(model)


def _trainer(models: tuple[Any, Any], before: Predictor, options: Options) -> Trainer:
    train = options.train
    if train is None and isinstance(options.unlearn, Retrain):
        train = options.unlearn.train
    trainer = Trainer.for_model(Replay.of(*models) if train is None else train, before)
    trainer = trainer or Trainer.of(own_recipe(models[0]))
    if trainer.kind == "estimator":
        # Otherwise the retrained models would remember the rows too, and the new model would pass.
        refuse_frozen(trainer.source)
    return trainer


def _neighbours(model: Any, everyone: Candidates, forgotten: Positions, count: int) -> Positions:
    pipeline = model.estimator if isinstance(model, ForgettingEstimator) else model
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
