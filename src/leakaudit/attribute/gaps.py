"""The member gap, by which both audits decide: how much better an attack does on members."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from leakaudit.core import controls
from leakaudit.core.preparation import Prepared
from leakaudit.core.split_control import MARGIN, BlindTest, SplitControl, record_tests
from leakaudit.findings import SMALLEST_GROUP, Estimate, SignificanceTest
from leakaudit.models.features import as_numbers, comparable
from leakaudit.stats.intervals import TAIL
from leakaudit.stats.roc import Roc

Scores = Mapping[str, NDArray[Any]]
# From scores and who is a member to the size of the gap and its one-sided p-value.
Compare = Callable[[NDArray[Any], NDArray[np.bool_]], tuple[Estimate, float]]

# How everyone together, and the classes and groups, divide the error budget.
WHOLE_SHARE, GROUPS_SHARE = 0.8, 0.2
# A recipe counts as leaking if its gap is surely this far above chance.
RECIPE_MARGIN = 0.01


@dataclass(frozen=True)
class Gap:
    """One attack on one group. It `stands` if neither chance nor a shifted split explains it."""

    attack: str
    group: str
    roc: Roc
    estimate: Estimate
    test: SignificanceTest
    stands: bool


@dataclass(frozen=True)
class RecipeGap:
    """A reference model's gap between the rows that it was and wasn't trained on."""

    group: str
    estimate: Estimate
    leaks: bool


@dataclass(frozen=True)
class MemberGaps:
    """`worst` is the most exposed class or group, and `planted` a leak put there on purpose."""

    whole: Gap
    worst: Gap | None
    planted: Gap
    recipe: RecipeGap | None
    split: SplitControl
    reversed_auc: float | None

    @property
    def measured(self) -> list[Gap]:
        return [self.whole, self.worst] if self.worst else [self.whole]

    @property
    def leak(self) -> Gap | None:
        return max((gap for gap in self.measured if gap.stands), key=_strength, default=None)

    @property
    def test(self) -> SignificanceTest:
        return SignificanceTest(min(gap.test.adjusted for gap in self.measured), share=1)


def measure_gaps(
    prepared: Prepared,
    rows: NDArray[np.intp],
    compare: Compare,
    *,
    attacks: Scores,
    blind: Scores,
    planted: NDArray[Any],
    recipe: Callable[[NDArray[np.intp]], Estimate] | None,
    groups: Scores,
    features: Any,
) -> MemberGaps:
    """Compare the pool's `rows`, one per person.

    `blind` scores owe nothing to the model. `recipe` gives a reference model's gap on some rows.
    """
    candidates, is_member = prepared.pool.candidates, prepared.pool.is_member
    split = SplitControl(
        record_tests(
            comparable(as_numbers(features))[rows], candidates.strata[rows], is_member[rows]
        )
        | {name: BlindTest.of(scores[rows], is_member[rows]) for name, scores in blind.items()}
    )

    def gaps(attacks: Scores, groups: Scores, share: float) -> Iterator[Gap]:
        for group, own in groups.items():
            shifts = [
                compare(one[own], is_member[own])[0] for one in blind.values() if split.shifted
            ]
            bar = max((max(_excess(s)[2], MARGIN * _excess(s)[0]) for s in shifts), default=-1)
            for attack, scores in attacks.items():
                estimate, p_value = compare(scores[own], is_member[own])
                test = SignificanceTest(min(1.0, p_value * len(attacks) * len(groups)), share)
                stands = test.rejects and _excess(estimate)[1] > bar
                yield Gap(
                    attack, group, Roc.of(scores[own], is_member[own]), estimate, test, stands
                )

    if not candidates.regression:
        classes = range(len(candidates.classes))
        groups = {
            **{candidates.class_name(at): candidates.labels == at for at in classes},
            **groups,
        }
    large = {
        name: own
        for name, own in ((name, rows[inside[rows]]) for name, inside in groups.items())
        if np.bincount(is_member[own], minlength=2).min() >= SMALLEST_GROUP
    }
    overall = list(gaps(attacks, {"everyone": rows}, WHOLE_SHARE))
    phi = candidates.observation(prepared.outputs).phi[rows]
    confidence = -np.abs(phi) if candidates.regression else phi
    return MemberGaps(
        max(overall, key=_strength),
        max(gaps(attacks, large, GROUPS_SHARE), key=_strength, default=None),
        next(gaps({"planted": planted}, {"everyone": rows}, WHOLE_SHARE / len(attacks))),
        _recipe_gap(recipe, rows, large) if recipe else None,
        split,
        controls.reversed_auc([Roc.of(confidence, is_member[rows]), *(g.roc for g in overall)]),
    )


def _recipe_gap(recipe: Callable[..., Estimate], rows: Any, groups: Scores) -> RecipeGap:
    """Give the first group in which the recipe leaks, if it doesn't for everyone together."""
    gaps = []
    for group, own in {"everyone": rows, **groups}.items():
        estimate, tries = recipe(own), 1 if own is rows else len(groups) / GROUPS_SHARE
        value, low, _ = _excess(estimate)
        margin = (value - low) * ndtri(TAIL / tries) / ndtri(TAIL)
        gaps.append(RecipeGap(group, estimate, value - margin > RECIPE_MARGIN))
    return max(gaps, key=lambda gap: gap.leaks)


def _excess(estimate: Estimate) -> NDArray[np.float64]:
    """Return how far the value and its two limits are above chance."""
    chance = estimate.floor.mean if estimate.floor else 0.0
    numbers = (0, 0, 1) if estimate.value is None else estimate.numbers()
    return np.array([number - chance for number in numbers])


def _strength(gap: Gap) -> tuple[bool, bool, float]:
    """Rank significant gaps by their lower limits, and others by how near they come to that."""
    value, low, high = _excess(gap.estimate)
    return gap.stands, gap.test.rejects, low if gap.test.rejects else value / (high - low + 1e-9)
