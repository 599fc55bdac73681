"""Several membership attacks on the same records: their figures, their tests and the headline."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leakaudit.core.description import Description, Metric, Tprs
from leakaudit.findings import Estimate, SignificanceTest
from leakaudit.report.contents import AttackResult, Curves
from leakaudit.report.numbers import percent
from leakaudit.stats import floors, intervals
from leakaudit.stats.figures import Figure, quoted_fpr, standard_figures, tpr_name
from leakaudit.stats.roc import Roc
from leakaudit.stats.significance import separation_p_value


@dataclass(frozen=True)
class AttackComparison:
    """`picked` was chosen without the true split. `share` is the attacks' part of the budget."""

    rocs: Mapping[str, Roc]
    picked: str
    share: float
    policy_fpr: float = 0.01
    member_share: float = 0.1

    @property
    def fpr(self) -> float:
        """The FPR that summaries quote."""
        return quoted_fpr(self.rocs[self.picked].n_nonmembers)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        nonmembers = self.rocs[self.picked].n_nonmembers
        return standard_figures(nonmembers, self.member_share, [self.policy_fpr])

    @cached_property
    def metrics(self) -> dict[str, dict[str, Estimate]]:
        return {
            attack: {name: figure.estimate(roc) for name, figure in self.figures.items()}
            for attack, roc in self.rocs.items()
        }

    @cached_property
    def tests(self) -> dict[str, SignificanceTest]:
        """The attack picked beforehand gets half of the share, and the rest divide the other."""
        others = len(self.rocs) - 1
        corrections = dict.fromkeys(self.rocs, 2 * others) | {self.picked: 2 if others else 1}
        return {
            name: SignificanceTest(
                min(1.0, corrections[name] * separation_p_value(roc)), self.share
            )
            for name, roc in self.rocs.items()
        }

    @property
    def test(self) -> SignificanceTest:
        """Whether any attack beats chance."""
        return min(self.tests.values(), key=lambda test: test.p_value)

    @cached_property
    def headline(self) -> str:
        """The picked attack, unless another surely beats it, or works where it doesn't."""
        working = [name for name, test in self.tests.items() if test.rejects]
        tprs = {name: float(roc.tpr(self.fpr)) for name, roc in self.rocs.items()}
        best = max(working or tprs, key=lambda name: (tprs[name], self.rocs[name].auc()))
        low, _ = intervals.tpr_interval(self.rocs[best], self.fpr, intervals.TAIL / len(tprs))
        # With a few hundred non-members that limit is 0, and only the assured rates show anything.
        assured = intervals.assured_rates(self.rocs[best], self.fpr)
        low = max(low, assured.tpr * min(1.0, self.fpr / assured.fpr))
        is_beaten = low > max(self.fpr, tprs[self.picked])
        return best if is_beaten or (working and self.picked not in working) else self.picked

    @property
    def exposure(self) -> Estimate:
        """The headline's TPR, with an upper limit that holds for every attack."""
        rates = {attack: metrics[tpr_name(self.fpr)] for attack, metrics in self.metrics.items()}
        return replace(rates[self.headline], high=max(r.numbers()[2] for r in rates.values()))

    def describe(
        self, titles: Mapping[str, tuple[str, str]], codes: Collection[str]
    ) -> Description:
        """`titles` has each attack's title and description. The TPRs speak for `codes`."""
        roc, name = self.rocs[self.picked], tpr_name(self.policy_fpr)
        curves = chance_curves(roc.n_members, roc.n_nonmembers)
        attacks = {
            attack: AttackResult(
                *titles[attack],
                self.tests[attack].adjusted,
                dict(self.metrics[attack]),
                roc.tpr(curves.fpr).round(7).tolist(),
            )
            for attack, roc in self.rocs.items()
        }
        return Description(
            metrics=titled(self.metrics[self.headline], self.member_share, self.fpr),
            attacks=attacks,
            headline=self.headline,
            curves=curves,
            tprs=Tprs({one.title: one.metrics[name] for one in attacks.values()}, codes),
        )


def chance_curves(members: int, nonmembers: int) -> Curves:
    accused = np.unique(np.geomspace(1, nonmembers, 48).round())
    fprs = (accused / nonmembers).tolist()
    low, high = zip(
        *(floors.chance_tpr(fpr, members, nonmembers, (0.05, 0.95)) for fpr in fprs), strict=True
    )
    return Curves(fprs, list(low), list(high))


def titled(metrics: Mapping[str, Estimate], member_share: float, fpr: float) -> dict[str, Metric]:
    titles = {
        "auc": "AUC",
        "balanced_accuracy": "Balanced accuracy",
        "precision_top": "Precision of the 1% most confident guesses",
        "precision_at_share": (
            f"Precision at {percent(fpr)} FPR if {percent(member_share)} of suspects are members"
        ),
        "epsilon": "Epsilon, lower bound",
    }
    return {
        name: Metric(titles.get(name) or f"TPR at {percent(float(name[4:]))} FPR", estimate)
        for name, estimate in metrics.items()
    }
