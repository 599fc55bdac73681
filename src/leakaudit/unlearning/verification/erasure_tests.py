"""The tests of erasure, run alike on the audited model and on the controls."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from leakaudit.core.controls import reversed_auc
from leakaudit.findings import SignificanceTest
from leakaudit.shadows.signals import with_allowance
from leakaudit.stats.roc import Roc
from leakaudit.stats.significance import excess_p_value
from leakaudit.unlearning.verification import significance
from leakaudit.unlearning.verification.attacks import Attacks, Scale
from leakaudit.unlearning.verification.case import Case
from leakaudit.unlearning.verification.options import REPLICAS, TEST_SHARE, Options
from leakaudit.unlearning.verification.training import ROUNDING, Pairs, References, Values

TESTS = "remembered", "overdone", "different"
# A loss is far too high at this multiple of the 99th percentile for rows that were never seen.
FAR = 2
ALL = slice(None)


@dataclass(frozen=True)
class Result:
    """One model's `p` by test, its scores by attack, and its outputs' offsets on the other rows.

    `high_loss` marks the suspects whose loss is far too high. `worst` is, by test, the class whose
    forgotten rows stand out most, and the attack that shows it.
    """

    p: dict[str, float]
    scores: dict[str, Values]
    gaps: dict[str, Values]
    high_loss: NDArray[np.bool_]
    worst: dict[str, tuple[int, str]] = field(default_factory=dict)

    def fails(self, *tests: str) -> bool:
        """Whether it fails any of these tests, or by default any of the three."""
        return any(SignificanceTest(self.p[test], TEST_SHARE).rejects for test in tests or TESTS)


@dataclass(frozen=True)
class ErasureTests:
    """`untouched` are replicas to which nothing was done, and `before` is the real such model.

    `reversed_auc` is set if the old model fits the unseen rows better than the forgotten ones.
    """

    after: Result
    before: Result
    untouched: list[Result]
    retrained: list[Result]
    comparison: Result
    recipe_fits: bool
    models_seem_swapped: bool
    reversed_auc: float | None

    @property
    def scores(self) -> dict[str, Values]:
        return self.after.scores | self.comparison.scores

    def catch_doing_nothing(self, *tests: str) -> bool:
        """The old model must fail, and so must most of its replicas, to rule out luck."""
        caught = sum(result.fails(*tests) for result in self.untouched)
        return self.before.fails(*tests) and 2 * caught >= len(self.untouched)


class Tester:
    """A model is given as its `phi` for everyone. `_read` keeps the rows that are watched."""

    def __init__(self, case: Case, references: References, options: Options) -> None:
        self._case, self._references, self._tolerance = case, references, options.tolerance
        self._watched = np.r_[case.suspects, case.neighbours, case.sampled]
        first, second = len(case.suspects), len(case.suspects) + len(case.neighbours)
        self._suspects = slice(first)
        self._groups = {"neighbours": slice(first, second), "retained": slice(second, None)}
        self._retrained = self._read(references.retrained)
        self._replicas = [self._read(references.replicas.before)]
        if references.ran_procedure:
            self._replicas.append(self._read(references.replicas.after))
        negligible = self._negligible(self._replicas[0].mean(axis=0), self._retrained.mean(axis=0))
        before = self._read(case.seen_before.phi)
        self._recipe_fits = not significance.is_outlier(before, self._replicas[0], negligible)

        pairs = references.shadows.before, references.shadows.after
        shadows = Pairs(*(self._read(outputs)[:, :first] for outputs in pairs))
        settings = references.masks, options.tolerance, case.everyone.regression
        scale = Scale.of(self._retrained[:, :first], shadows.before, *settings)
        self._attacks = Attacks(scale, shadows, references.masks, options.unlearn is not None)
        usual = self._losses(references.retrained)
        self._far = FAR * np.quantile(usual[:, ~case.is_forgotten], 0.99) + ROUNDING
        self._usually_high = usual[0] > self._far
        distinct = references.retrained[: 1 if references.is_deterministic else None]
        raw = [self._attacked(phi).p for phi in distinct]
        self._of_retrained = {
            test: np.resize([p[test] for p in raw], len(self._retrained)) for test in raw[0]
        }

    def run(self) -> ErasureTests:
        phi = self._case.seen_before.phi, self._case.seen_after.phi
        before, after = map(self._result, phi)
        untouched, retrained = self._references.replicas.before, self._references.retrained
        return ErasureTests(
            after,
            before,
            [self._result(own, replica=[at]) for at, own in enumerate(untouched)],
            [self._result(own, retrained=[at]) for at, own in enumerate(retrained[:REPLICAS])],
            self._comparison(*map(self._read, phi)),
            self._recipe_fits,
            after.fails("remembered") and not before.fails("remembered", "different"),
            reversed_auc([Roc.of(before.scores["lira"], self._case.is_forgotten)]),
        )

    def _read(self, phi: Values) -> Values:
        own = phi[..., self._watched].astype(np.float64)
        return own if self._case.everyone.regression else with_allowance(own, self._case.resolution)

    def _losses(self, phi: Values) -> Values:
        own = phi[..., self._case.suspects]
        return np.abs(own) if self._case.everyone.regression else np.logaddexp(0, -own)

    def _negligible(self, untouched: Values, retrained: Values) -> float:
        return max(self._tolerance * float(significance.distance(untouched, retrained)), ROUNDING)

    def _split_p_value(self, scores: Values, among: NDArray[np.bool_] | slice = ALL) -> float:
        return significance.split_p_value(scores[among], self._case.is_forgotten[among])

    def _attacked(self, phi: Values) -> Result:
        """Run tests 1 and 2, before they are calibrated on the retrained models."""
        own, is_forgotten = self._read(phi)[self._suspects], self._case.is_forgotten
        tests = {"remembered": self._attacks.remembered, "overdone": self._attacks.overdone}
        scores = {name: attack(own) for each in tests.values() for name, attack in each.items()}
        each = {test: [self._split_p_value(scores[name]) for name in tests[test]] for test in tests}
        high_loss = self._losses(phi) > self._far
        if self._recipe_fits:
            # Strong ascent also damages unseen rows, so those are taken from a retrained model.
            marked = np.where(is_forgotten, high_loss, self._usually_high)
            each["overdone"].append(excess_p_value(marked, is_forgotten))
        p = {test: min(1.0, min(values) * len(values)) for test, values in each.items()}
        worst = {}
        for test, attacks in tests.items() if self._case.by_class else ():
            within = {
                (label, name): self._split_p_value(scores[name], among)
                for label, among in self._case.by_class.items()
                for name in attacks
            }
            worst[test] = min(within, key=within.__getitem__)
            # The whole has half of the test's error rate, and the classes share the other half.
            p[test] = min(1.0, 2 * p[test], 2 * within[worst[test]] * len(within))
        return Result(p, scores, {}, high_loss, worst)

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
        return replace(raw, p=p, gaps=gaps)

    def _comparison(self, before: Values, after: Values) -> Result:
        """Test the change, calibrated on pairs of retrained models, which differ in no row."""
        rows, difference = self._suspects, self._attacks.difference
        scores, retrained = difference(before[rows], after[rows]), self._retrained[:, rows]
        idle = difference(retrained, np.roll(retrained, 1, axis=0))
        of_retrained = np.array([self._split_p_value(own) for own in idle])
        p = significance.calibrated(self._split_p_value(scores), of_retrained)
        return Result({"revealed": p}, {"difference": scores}, {}, np.zeros(len(scores), bool))
