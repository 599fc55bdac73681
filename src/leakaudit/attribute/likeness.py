"""How much the pictures resemble their classes' reconstructions: that audit's numbers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.attribute.gaps import MemberGaps, measure_gaps
from leakaudit.attribute.inversion import invert
from leakaudit.core.preparation import Prepared
from leakaudit.failures import Failures
from leakaudit.findings import Estimate
from leakaudit.models import records
from leakaudit.shadows.choosing import recipe_for
from leakaudit.shadows.recipes import Shadow
from leakaudit.stats.figures import AUC, proportion
from leakaudit.stats.roc import Roc
from leakaudit.stats.significance import separation_p_value

# The test of the split looks at about this many evenly spaced pixels.
SPLIT_PIXELS = 64


@dataclass(frozen=True)
class ReconstructionResult:
    """`pictures` has the reconstructions and the two sets' class means, with a row per class."""

    pictures: list[NDArray[Any]]
    recognizable: Estimate
    reference_recognizable: Estimate | None
    gaps: MemberGaps


def measure(prepared: Prepared, seed: int, failures: Failures) -> ReconstructionResult:
    candidates, is_member = prepared.pool.candidates, prepared.pool.is_member
    X = records.as_dense(candidates.X)
    flat = X.reshape(len(X), -1) - X.mean(axis=0, dtype=np.float32).ravel()
    own = invert(prepared.target, X)
    rows, labels = np.arange(len(X)), np.minimum(candidates.labels, len(own) - 1)
    in_class = candidates.labels == np.arange(len(own))[:, None]
    seen, unseen, overall = (
        inside.astype(np.float32) @ flat / np.maximum(1, inside.sum(axis=1, keepdims=True))
        for inside in (in_class & is_member, in_class & ~is_member, in_class)
    )

    def likeness(pictures: NDArray[Any]) -> NDArray[Any]:
        """Project each record on its class's picture, and subtract the class's mean projection."""
        projected = (flat @ _unit(pictures).astype(np.float32).T)[rows, labels]
        usual = np.bincount(labels, projected) / np.maximum(1, np.bincount(labels))
        return np.asarray(projected - usual[labels])

    references, recipe = [], None
    if prepared.trainer:
        with failures.of("Training the reference model"):
            training = recipe_for(candidates, prepared.trainer, prepared.target.classes, False)
            references = [invert(training.model(Shadow(0, ~is_member, seed % 2**31)), X)]
            recipe = partial(_auc, likeness(references[0]), ~is_member)
    gaps = measure_gaps(
        prepared,
        rows,
        _compare,
        attacks={"projection": likeness(own)},
        blind={
            "their likeness to their class's mean": likeness(overall),
            "their contrast": X.reshape(len(X), -1).std(axis=1, dtype=np.float32),
        },
        planted=likeness(_unit(own) + _unit(seen - overall)),
        recipe=recipe,
        groups={},
        features=flat[:, :: flat.shape[1] // SPLIT_PIXELS | 1],
    )
    reference = _recognizable(references[0], seen) if references else None
    pictures = [own, *references, seen, unseen]
    return ReconstructionResult(pictures, _recognizable(own, unseen), reference, gaps)


def _compare(scores: NDArray[Any], is_member: NDArray[np.bool_]) -> tuple[Estimate, float]:
    roc = Roc.of(scores, is_member)
    return AUC.estimate(roc), separation_p_value(roc)


def _auc(scores: NDArray[Any], trained_on: NDArray[np.bool_], rows: NDArray[np.intp]) -> Estimate:
    return AUC.estimate(Roc.of(scores[rows], trained_on[rows]))


def _unit(rows: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))


def _recognizable(pictures: NDArray[Any], means: NDArray[Any]) -> Estimate:
    nearest = (_unit(pictures) @ _unit(means).T).argmax(axis=1)
    return proportion(int((nearest == np.arange(len(means))).sum()), len(means), of_people=False)
