"""Each class's and subgroup's exposure at its own false-positive rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from leakaudit.core.pool import Pool
from leakaudit.findings import CONTROL_ALPHA, SMALLEST_GROUP, Estimate, SignificanceTest
from leakaudit.membership.evaluation import CrossValidation
from leakaudit.membership.risk.outcomes import Outcomes
from leakaudit.stats.figures import AUC, tpr_figure
from leakaudit.stats.roc import Roc
from leakaudit.stats.significance import equality_p_value, separation_p_value

MOST_GROUPS, MOST_NUMBERS = 1000, 12
# A group's own non-members set its threshold if they give this many false accusations.
ENOUGH_FALSE_POSITIVES = 5
# A threshold from the shadows is only roughly right for the model, so it raises no alarm. It does
# raise a doubt when it finds this many times as many members as it accuses non-members.
SUSPECT = 5
FROM_SHADOWS = "threshold from the shadows' non-members of this group"
ROUNDING = 1e-6
OTHERS = "(smaller groups together)"


@dataclass(frozen=True)
class Group:
    """`tpr` is at the quoted FPR. The test is of whether the attack beats chance in the group."""

    name: str
    among: NDArray[np.bool_]
    tpr: Estimate
    policy_tpr: Estimate
    auc: Estimate
    test: SignificanceTest

    @property
    def is_suspect(self) -> bool:
        """Whether the figure is far above chance, which too few non-members may fail to confirm."""
        assured = self.tpr.assured
        return self.test.rejects or bool(assured and assured.tpr > SUSPECT * assured.fpr)


@dataclass(frozen=True)
class Grouping:
    """The groups of one column, the most exposed first. `column` is None for the classes."""

    column: str | None
    groups: list[Group]
    unequal_p_value: float


def measure_groups(
    pool: Pool, outcomes: Outcomes, shadows: CrossValidation | None, policy_fpr: float, share: float
) -> list[Grouping]:
    """The groupings divide `share` of the error budget. Give `shadows` only if they fit alike."""
    rows = pool.source[pool.one_row_each]
    columns: dict[str | None, pd.Series[Any]] = {}
    if not pool.candidates.regression:
        columns[None] = pd.Series(_class_of_each_person(pool))
    for name, values in pool.notes.groups.items():
        is_spread = values.dtype.kind in "iufM" and values.nunique() > MOST_NUMBERS
        columns[name] = _quarters(values.iloc[rows]) if is_spread else values.iloc[rows]
    if (
        shadows
        and _unseen_scores(np.ones(len(rows), bool), outcomes, shadows, outcomes.fpr) is None
    ):
        shadows = None
    groupings = []
    for column, values in columns.items():
        masks, groups = dict(_masks(values, outcomes.is_member)), []
        for name, among in masks.items():
            roc, fprs = outcomes.roc(among), (outcomes.fpr, policy_fpr)
            tprs = {fpr: _tpr(among, outcomes, shadows, fpr) for fpr in set(fprs)}
            p_value = min(1.0, len(masks) * separation_p_value(roc))
            test = SignificanceTest(p_value, share / len(columns))
            groups.append(Group(name, among, tprs[fprs[0]], tprs[fprs[1]], AUC.estimate(roc), test))
        groups.sort(key=_exposure_order, reverse=True)
        unequal = min(1.0, len(columns) * _unequal_p_value(outcomes, groups))
        groupings.append(Grouping(column, groups, unequal))
    return groupings


def _exposure_order(group: Group) -> tuple[bool, float, float]:
    assured = group.tpr.assured
    lead = assured.tpr - assured.fpr if assured else -1
    return group.is_suspect, lead, group.auc.low or 0


def _class_of_each_person(pool: Pool) -> NDArray[np.intp]:
    """A person with rows of several classes counts in the rarest of them."""
    labels, people = pool.candidates.labels, pool.candidates.people
    if people is None:
        return labels
    by_rarity = np.lexsort((labels, np.bincount(labels)[labels]))
    return labels[by_rarity[np.unique(people[by_rarity], return_index=True)[1]]]


def _masks(
    values: "pd.Series[Any]", is_member: NDArray[np.bool_]
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    codes, names = pd.factorize(values.astype("string").fillna("(missing)"), sort=True)
    members = np.bincount(codes[is_member], minlength=len(names))
    shown = [at for at in np.argsort(-members)[:MOST_GROUPS] if members[at] >= SMALLEST_GROUP]
    yield from ((str(names[at]), codes == at) for at in sorted(shown))
    if ((rest := ~np.isin(codes, shown)) & is_member).sum() >= SMALLEST_GROUP:
        yield OTHERS, rest


def _quarters(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """The cuts are rounded, since an exact quartile is somebody's value."""
    known = values.dt.year if values.dtype.kind == "M" else values.astype(float)
    quartiles = known.quantile([0.25, 0.5, 0.75])
    digits = 1 - int(np.floor(np.log10(float(known.std()) or 1)))
    cuts = np.unique(quartiles.round(digits))
    names = [f"1: up to {cuts[0]:g}", *(f"{at}: over {cut:g}" for at, cut in enumerate(cuts, 2))]
    return pd.Series(pd.cut(known, [-np.inf, *cuts, np.inf], labels=names))


def _tpr(
    among: NDArray[np.bool_], outcomes: Outcomes, shadows: CrossValidation | None, fpr: float
) -> Estimate:
    figure, own = tpr_figure(fpr), outcomes.roc(among)
    if shadows and own.n_nonmembers * fpr < ENOUGH_FALSE_POSITIVES:
        unseen = _unseen_scores(among, outcomes, shadows, fpr)
        if unseen is not None and figure.resolves(borrowed := Roc(own.members, unseen)):
            return replace(figure.estimate(borrowed), n=int(among.sum()), method=FROM_SHADOWS)
    return figure.estimate(own)


def _unseen_scores(
    among: NDArray[np.bool_], outcomes: Outcomes, shadows: CrossValidation, fpr: float
) -> NDArray[np.floating] | None:
    """Pool the shadows' non-members with the model's, unless the model's score higher."""
    own, theirs = outcomes.scores[among & ~outcomes.is_member], shadows.held_out_scores(among)
    # Shadows' scores are in single precision, and rounding must not break a tie with them.
    theirs = theirs + ROUNDING * (1 + np.abs(theirs))
    for rate in (fpr, 0.1):
        if (
            _binomial_p(int((own > np.quantile(theirs, 1 - rate)).sum()), len(own), rate)
            <= CONTROL_ALPHA
        ):
            return None
    return np.concatenate([theirs, own])


def _binomial_p(hits: int, trials: int, rate: float) -> float:
    return float(special.bdtrc(hits - 1, trials, rate)) if hits else 1.0


def _unequal_p_value(outcomes: Outcomes, groups: Sequence[Group]) -> float:
    """Test both the AUC and the advantage at the top for a difference (Kulynych et al. 2022)."""
    groups = [group for group in groups if group.auc.value is not None]
    if len(groups) < 2:
        return 1.0
    value, low, high = np.array([group.auc.numbers() for group in groups]).T
    p_values = [equality_p_value(value, ((high - low) / 3.92) ** 2)]
    sides = outcomes.is_member, ~outcomes.is_member
    for fpr in {outcomes.fpr, 0.1}:
        hits, sizes = (
            np.array([[(marked & one.among & side).sum() for one in groups] for side in sides])
            for marked in (outcomes.accused_at(fpr), np.True_)
        )
        # With no hits a small group would seem to be known exactly (Agresti and Caffo).
        steadied = (hits + 2) / (sizes + 4)
        rates, variances = hits / sizes, steadied * (1 - steadied) / sizes
        p_values.append(equality_p_value(rates[0] - rates[1], variances.sum(axis=0)))
    return len(p_values) * min(p_values)
