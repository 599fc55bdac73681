"""Everything that an attack may see. The true split is not here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from leakaudit.models.linear import LinearRecipe
from leakaudit.models.trees.reading import TreeFile
from leakaudit.models.white_box import WhiteBoxFeatures
from leakaudit.shadows.moments import InOutStatistics, Moments
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.outside import Outside
from leakaudit.shadows.plan import strata_of

# Beyond this, log-odds are rounding error or log 0, and would only swamp the variances.
LARGEST_PHI = 40.0
MOST_OUTPUT_BYTES = 2**30
Scale = Callable[[NDArray[np.floating]], NDArray[np.float64]]


def with_allowance(phi: NDArray[np.floating], resolution: float) -> NDArray[np.floating]:
    """Log-odds with a coarse output's resolution added to both terms."""
    if resolution:
        return np.asarray(np.log((expit(phi) + resolution) / (expit(-phi) + resolution)))
    # Compressed, not cut, so that order survives.
    excess = np.maximum(np.abs(phi) - LARGEST_PHI, 0)
    return np.asarray(phi - np.sign(phi) * (excess - np.log1p(excess))) if excess.any() else phi


@dataclass(frozen=True, kw_only=True)
class SideKnowledge:
    """What an attacker knows besides the models' outputs.

    `features` are the records as numbers. For a linear model, `linear` has its recipe and the
    records as it sees them. `learned_scores` are the learned attack's, once it has run.
    """

    features: Any = None
    linear: tuple[LinearRecipe, Any] | None = None
    made_of_trees: bool = False
    white_box: WhiteBoxFeatures | None = None
    tree_files: Sequence[TreeFile] = ()
    outside: Outside | None = None
    learned_scores: NDArray[np.floating] | None = None


@dataclass(frozen=True)
class Signals(SideKnowledge):
    """The outputs of the target and of the shadows, one column per record.

    Several `targets` of one recipe can be attacked at once, with the same shadows.
    `masks` is true where a shadow trained on a record. Shadows come in balanced rounds of
    `round_size`; those of `full_rounds` are trained just as the target is. `log_p` has whole
    outputs for each shadow, or is empty. `by_labels` are the signals that the labels of noisy
    copies give.

    For a regression, `values` are the true ones. `phi` is the residual, turned so that it rises
    towards the true value, and `labels` is 1 where that lies above the usual prediction.
    """

    labels: NDArray[np.intp]
    targets: Sequence[Observation]
    resolution: float
    phi: NDArray[np.floating]
    correct: NDArray[np.bool_]
    log_p: Sequence[NDArray[np.float32]]
    masks: NDArray[np.bool_]
    round_size: int
    full_rounds: Sequence[int]
    values: NDArray[np.floating] | None = None
    weights: NDArray[np.floating] | None = None
    by_labels: "Signals | None" = None
    labels_only: bool = False
    workers: int = field(default=1, compare=False)

    @classmethod
    def of(
        cls,
        labels: NDArray[np.intp],
        targets: Sequence[Observation],
        resolution: float,
        shadows: Sequence[Observation],
        masks: Sequence[NDArray[np.bool_]],
        round_size: int,
        thin: Sequence[bool] = (),
        **rest: Any,
    ) -> "Signals":
        shape = len(shadows), len(labels)
        inside = np.array(masks, dtype=bool).reshape(shape)
        is_thin = np.array(thin if any(thin) else [False] * len(shadows), dtype=bool)
        phi = np.empty(shape, np.float32)
        for row, shadow in zip(phi, shadows, strict=True):
            row[:] = shadow.phi
        if is_thin.any():
            _correct_variance(phi, inside, is_thin)
        for row in phi:
            row[:] = with_allowance(row, resolution)
        whole = 0 < targets[0].log_p.nbytes * len(shadows) <= MOST_OUTPUT_BYTES
        return cls(
            labels,
            targets,
            resolution,
            phi,
            np.array([shadow.correct for shadow in shadows], dtype=bool).reshape(shape),
            [shadow.log_p for shadow in shadows] if whole else [],
            inside,
            round_size,
            np.flatnonzero(~is_thin[::round_size]).tolist(),
            **rest,
        )

    def knowing(self, known: SideKnowledge) -> "Signals":
        by_labels = self.by_labels and self.by_labels.knowing(known)
        return replace(self, by_labels=by_labels, **vars(known))

    def of_residuals(self, values: NDArray[np.floating]) -> "Signals":
        """These signals, whose `phi` are residuals, in the unit of `values`, as a regression's."""
        every = self.phi if len(self.phi) else self.targets[0].phi[None]
        above = every.mean(axis=0) < 0
        unit = float(np.abs(every).mean()) or 1.0
        turn = np.where(above, 1 / unit, -1 / unit)
        return replace(
            self,
            labels=above.astype(np.intp),
            targets=[replace(target, phi=target.phi * turn) for target in self.targets],
            phi=(self.phi * turn).astype(np.float32),
            values=values / unit,
        )

    @property
    def probability(self) -> Scale:
        """The confidence in the true label. For a regression, 1 at no error and falling from it."""
        return partial(_probability, self.values is not None)

    @property
    def log_probability(self) -> Scale:
        return partial(_log_probability, self.values is not None)

    @property
    def strongest(self) -> "Signals":
        """Those that say the most about each record."""
        return self.by_labels if self.labels_only and self.by_labels else self

    @property
    def strata(self) -> NDArray[np.intp]:
        return self.labels if self.values is None else strata_of(self.values)

    @property
    def all_log_p(self) -> list[NDArray[np.float32]]:
        return [*self.log_p, *(target.log_p for target in self.targets)]

    @property
    def rounds(self) -> int:
        return len(self.masks) // self.round_size

    @property
    def validation_rounds(self) -> Sequence[int]:
        """The rounds that can play the target, with other rounds left to compare them with."""
        return self.full_rounds if self.rounds > 1 else []

    def rows(self, index: int) -> slice:
        return slice(index * self.round_size, (index + 1) * self.round_size)

    def first(self, rounds: int) -> "Signals":
        """These signals, had training stopped after so many rounds."""
        rows = slice(rounds * self.round_size)
        kept = {name: getattr(self, name)[rows] for name in ("phi", "correct", "log_p", "masks")}
        return replace(self, **kept, full_rounds=[at for at in self.full_rounds if at < rounds])

    def trial(self, held_out: int | None = None) -> "Trial":
        return Trial(self, None if held_out is None else self.rows(held_out))

    @cached_property
    def phi_moments(self) -> Moments:
        return Moments(self.phi, self.masks)

    @cached_property
    def p_moments(self) -> Moments:
        return Moments(self.phi, self.masks, self.probability)

    @cached_property
    def log_p_moments(self) -> Moments:
        return Moments(self.phi, self.masks, self.log_probability)


def _odds_against(is_residual: bool, phi: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(
        np.abs(phi, dtype=np.float64) if is_residual else np.exp(-phi, dtype=np.float64)
    )


def _probability(is_residual: bool, phi: NDArray[np.floating]) -> NDArray[np.float64]:
    return 1 / (1 + _odds_against(is_residual, phi))


def _log_probability(is_residual: bool, phi: NDArray[np.floating]) -> NDArray[np.float64]:
    return -np.log1p(_odds_against(is_residual, phi))


@dataclass(frozen=True)
class Trial:
    """Models under attack, a row each: the target, or the shadows in `held_out`.

    The statistics of IN and OUT shadows never include the models under attack.
    """

    signals: Signals
    held_out: slice | None

    @property
    def rows(self) -> slice:
        """These models' place in anything that lists the shadows and then the targets."""
        return self.held_out or slice(len(self.signals.masks), None)

    @property
    def correct(self) -> NDArray[np.bool_]:
        if self.held_out is None:
            return np.array([target.correct for target in self.signals.targets])
        return self.signals.correct[self.held_out]

    @cached_property
    def phi(self) -> NDArray[np.floating]:
        if self.held_out is None:
            phi = np.array([target.phi for target in self.signals.targets])
            return with_allowance(phi, self.signals.resolution)
        return self.signals.phi[self.held_out]

    @property
    def p(self) -> NDArray[np.float64]:
        return self.signals.probability(self.phi)

    @cached_property
    def phi_statistics(self) -> InOutStatistics:
        return self.signals.phi_moments.without(self.held_out)

    @cached_property
    def p_statistics(self) -> InOutStatistics:
        return self.signals.p_moments.without(self.held_out)


def _correct_variance(
    phi: NDArray[np.float32], masks: NDArray[np.bool_], thin: NDArray[np.bool_]
) -> None:
    """Draw thin shadows towards their IN or OUT mean until they vary as full ones do.

    Few trees give the right mean probability, but add noise of their own.
    """
    few, full = (Moments(phi[rows], masks[rows], expit).without(None) for rows in (thin, ~thin))
    ratio = np.sqrt(min(1.0, float(full.variance.mean() / (few.variance.mean() + 1e-12))))
    for row in np.flatnonzero(thin):
        mean = np.where(masks[row], few.mean_in, few.mean_out)
        p = np.clip(mean + ratio * (expit(phi[row]) - mean), 1e-12, 1 - 1e-12)
        phi[row] = np.log(p / (1 - p))
