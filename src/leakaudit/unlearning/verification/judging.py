"""The tests of erasure, run alike on the audited model and on the controls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakaudit.shadows.signals import with_allowance
from leakaudit.stats.significance import excess_p_value
from leakaudit.unlearning.verification import significance
from leakaudit.unlearning.verification.attacks import Attacks, Scale
from leakaudit.unlearning.verification.case import Case
from leakaudit.unlearning.verification.evidence import ROUNDING, Evidence, Pairs, Values
from leakaudit.unlearning.verification.options import LEVEL, REPLICAS, Options

TESTS = "remembered", "overdone", "different"
# A loss is far too high at this multiple of the 99th percentile for rows that were never seen.
FAR = 2


@dataclass(frozen=True)
class Result:
    """One model's `p` by test, its scores by attack, and its outputs' offsets on the other rows.

    `wrecked` marks the suspects whose loss is far too high.
    """

    p: dict[str, float]
    scores: dict[str, Values]
    gaps: dict[str, Values]
    wrecked: NDArray[np.bool_]

    def fails(self, test: str | None = None) -> bool:
        return any(self.p[name] <= LEVEL + 1e-12 for name in ([test] if test else TESTS))


@dataclass(frozen=True)
class Judgement:
    """`untouched` are replicas to which nothing was done, and `before` is the real such model."""

    after: Result
    before: Result
    untouched: list[Result]
    retrained: list[Result]
    comparison: Result
    recipe_fits: bool

    def catches_doing_nothing(self, test: str | None = None) -> bool:
        """The real model must be caught, and not by luck."""
        caught = sum(result.fails(test) for result in self.untouched)
        return self.before.fails(test) and 2 * caught >= len(self.untouched)


class Judge:
    """A model is given as its `phi` for everyone. `_read` keeps the rows that are watched."""

    def __init__(self, case: Case, evidence: Evidence, options: Options) -> None:
        self._case, self._evidence, self._tolerance = case, evidence, options.tolerance
        self._watched = np.r_[case.suspects, case.neighbours, case.sampled]
        first, second = len(case.suspects), len(case.suspects) + len(case.neighbours)
        self._suspects = slice(first)
        self._groups = {"neighbours": slice(first, second), "retained": slice(second, None)}
        self._retrained = self._read(evidence.retrained)
        self._replicas = [self._read(evidence.replicas.before)]
        if evidence.ran_procedure:
            self._replicas.append(self._read(evidence.replicas.after))
        negligible = self._negligible(self._replicas[0].mean(axis=0), self._retrained.mean(axis=0))
        before = self._read(case.seen_before.phi)
        self._recipe_fits = not significance.is_stranger(before, self._replicas[0], negligible)

        pairs = evidence.shadows.before, evidence.shadows.after
        shadows = Pairs(*(self._read(outputs)[:, :first] for outputs in pairs))
        settings = evidence.masks, options.tolerance, case.everyone.regression
        scale = Scale.of(self._retrained[:, :first], shadows.before, *settings)
        self._attacks = Attacks(scale, shadows, evidence.masks, options.unlearn is not None)
        usual = self._losses(evidence.retrained)
        self._far = FAR * np.quantile(usual[:, ~case.is_forgotten], 0.99) + ROUNDING
        self._usually_wrecked = usual[0] > self._far
        distinct = evidence.retrained[: 1 if evidence.is_deterministic else None]
        raw = [self._attacked(phi).p for phi in distinct]
        self._of_retrained = {
            test: np.resize([p[test] for p in raw], options.retrained) for test in raw[0]
        }

    def judgement(self) -> Judgement:
        before, after = self._case.seen_before.phi, self._case.seen_after.phi
        untouched, retrained = self._evidence.replicas.before, self._evidence.retrained[:REPLICAS]
        return Judgement(
            self._result(after),
            self._result(before),
            [self._result(phi, replica=[at]) for at, phi in enumerate(untouched)],
            [self._result(phi, retrained=[at]) for at, phi in enumerate(retrained)],
            self._comparison(self._read(before), self._read(after)),
            self._recipe_fits,
        )

    def _read(self, phi: Values) -> Values:
        own = phi[..., self._watched].astype(np.float64)
        return own if self._case.everyone.regression else with_allowance(own, self._case.resolution)

    def _losses(self, phi: Values) -> Values:
        own = phi[..., self._case.suspects]
        return np.abs(own) if self._case.everyone.regression else np.logaddexp(0, -own)

    def _negligible(self, untouched: Values, retrained: Values) -> float:
        return max(self._tolerance * float(significance.distance(untouched, retrained)), ROUNDING)

    def _split_p_value(self, scores: Values) -> float:
        return significance.split_p_value(scores, self._case.is_forgotten)

    def _attacked(self, phi: Values) -> Result:
        """Tests 1 and 2, before they are calibrated on the retrained models."""
        own, is_forgotten = self._read(phi)[self._suspects], self._case.is_forgotten
        tests = {"remembered": self._attacks.remembered, "overdone": self._attacks.overdone}
        scores = {name: attack(own) for each in tests.values() for name, attack in each.items()}
        each = {test: [self._split_p_value(scores[name]) for name in tests[test]] for test in tests}
        wrecked = self._losses(phi) > self._far
        if self._recipe_fits:
            # Strong ascent also wrecks unseen rows, so those are taken from a retrained model.
            marked = np.where(is_forgotten, wrecked, self._usually_wrecked)
            each["overdone"].append(excess_p_value(marked, is_forgotten))
        p = {test: min(1.0, min(values) * len(values)) for test, values in each.items()}
        return Result(p, scores, {}, wrecked)

    def _result(
        self, phi: Values, replica: Sequence[int] = (), retrained: Sequence[int] = ()
    ) -> Result:
        """A control is left out of what it is compared with."""
        raw, own = self._attacked(phi), self._read(phi)
        p = {
            test: significance.calibrated(raw.p[test], np.delete(theirs, list(retrained)))
            for test, theirs in self._of_retrained.items()
        }
        others = np.delete(self._retrained, list(retrained), axis=0)
        suspected = [np.delete(kind, list(replica), axis=0).mean(axis=0) for kind in self._replicas]
        centre, groups = others.mean(axis=0), list(self._groups.values())
        is_negligible = all(
            significance.distance(own[rows], centre[rows])
            <= self._negligible(suspected[0][rows], centre[rows])
            for rows in groups
        )
        p["different"] = (
            1.0 if is_negligible else significance.departure_p_value(own, others, groups, suspected)
        )
        gaps: dict[str, Values] = {
            name: (own - centre)[rows] for name, rows in self._groups.items()
        }
        return Result(p, raw.scores, gaps, raw.wrecked)

    def _comparison(self, before: Values, after: Values) -> Result:
        """Calibrated on pairs of retrained models, between which nobody was deleted."""
        rows, difference = self._suspects, self._attacks.difference
        scores, retrained = difference(before[rows], after[rows]), self._retrained[:, rows]
        idle = difference(retrained, np.roll(retrained, 1, axis=0))
        of_retrained = np.array([self._split_p_value(own) for own in idle])
        p = significance.calibrated(self._split_p_value(scores), of_retrained)
        return Result({"revealed": p}, {"difference": scores}, {}, np.zeros(len(scores), bool))
