"""Putting a target's and its shadows' observations together as signals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from leakaudit.models.outputs import resolution
from leakaudit.models.predictor import Predictor
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.recipes import Shadow
from leakaudit.shadows.signals import Signals
from leakaudit.shadows.training import ShadowLoop


@dataclass(frozen=True)
class Assembly:
    candidates: Candidates
    target: Observation
    resolution: float
    workers: int

    @classmethod
    def around(
        cls,
        candidates: Candidates,
        target: Predictor,
        outputs: NDArray[np.float64],
        observed: Observation,
        workers: int,
    ) -> "Assembly":
        step = 0.0
        if target.classes is not None:
            shown = outputs[:, : len(target.classes)]
            step = resolution(target.model, candidates.probes.shown(shown))
        return cls(candidates, observed, step, workers)

    def signals(self, loop: ShadowLoop | None = None) -> Signals:
        if loop is None:
            return self.with_shadows([], [], 2)
        size = loop.plan.round_size
        shadows = loop.shadows[: loop.rounds * size]
        return self.with_shadows(shadows, [loop.observations[s.number] for s in shadows], size)

    def with_shadows(
        self, shadows: Sequence[Shadow], observed: Sequence[Observation], round_size: int
    ) -> Signals:
        candidates = self.candidates
        assemble = partial(
            Signals.of,
            candidates.labels,
            masks=[shadow.mask for shadow in shadows],
            round_size=round_size,
            thin=[shadow.thin for shadow in shadows],
            weights=candidates.weights,
            workers=self.workers,
        )
        signals = assemble([self.target], self.resolution, observed)
        if candidates.regression:
            return signals.of_residuals(candidates.y / candidates.scale)
        if not self.target.robustness.size:
            return signals
        target, *others = (one.by_labels() for one in (self.target, *observed))
        by_labels = assemble([target], 0.0, others)
        return replace(signals, by_labels=by_labels, labels_only=candidates.probes.labels_only)
