"""The tests of erasure and the comparison of the two models, in words and figures."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from leakaudit.core.conclusion import severity_of
from leakaudit.core.description import Description, Metric
from leakaudit.findings import (
    ALPHA,
    SMALLEST_GROUP,
    Estimate,
    Finding,
    Severity,
    SignificanceTest,
    Status,
    leak_if,
)
from leakaudit.report import numbers
from leakaudit.report.sections import Axis, Chart, Section, Series, Table
from leakaudit.stats import figures
from leakaudit.stats.roc import Roc
from leakaudit.unlearning.verification.attacks import TITLES
from leakaudit.unlearning.verification.erasure_tests import TESTS, ErasureTests, Result
from leakaudit.unlearning.verification.measurement import UnlearningResult
from leakaudit.unlearning.verification.options import TEST_SHARE

HOLDS_NEW = (
    "The attacker can query the model after the erasure. They have a person's record and all the"
    " retained rows, know how the model was trained and how it unlearns, and ask whether that"
    " person was erased."
)
HOLDS_BOTH = "For the comparison of before and after, the attacker can also query the old model."
RETRAIN = "Retrain without the rows, or use SISA or certified removal, and audit again."


@dataclass(frozen=True)
class Wording:
    heading: str
    failed: str
    passed: str
    advice: str
    attacks: tuple[str, ...] = ()


WORDINGS = {
    "remembered": Wording(
        "1. Still remembered",
        "The forgotten rows are still remembered",
        "No memory of the forgotten rows was detected",
        RETRAIN,
        ("u_lira", "lira"),
    ),
    "overdone": Wording(
        "2. Forgotten too hard",
        "The model does so badly on the forgotten rows that it marks them out",
        "No sign that the rows were forgotten too hard",
        f"A worse prediction is not the goal: it gives the deletion away. {RETRAIN}",
        ("u_lira_low", "low_output"),
    ),
    "different": Wording(
        "3. Unlike retrained models",
        "The model still differs from retrained ones",
        "No difference from retrained models was detected",
        RETRAIN,
    ),
    "revealed": Wording(
        "4. Revealed by comparison",
        "Whoever kept the old model can compare the two, and learn who was erased",
        "Comparing the models before and after revealed nothing",
        "Even exact retraining doesn't prevent this. Withdraw the old model and its predictions,"
        " erase in large batches along with new data, or train with differential privacy.",
        ("difference",),
    ),
}
GROUPS = {"neighbours": "the forgotten rows' neighbours", "retained": "retained rows"}


class ErasureDescriber:
    def __init__(self, result: UnlearningResult, tests: ErasureTests) -> None:
        self._result, self._case, self._tests = result, result.case, tests
        self._fpr = figures.quoted_fpr(int((~self._case.is_forgotten).sum()))
        self._tpr_name = figures.tpr_name(self._fpr)
        self._at = f"at {numbers.percent(self._fpr)} FPR"
        self._unit = "deviations of the label" if self._case.everyone.regression else "log-odds"
        rocs = {
            name: self._roc(own) for name, own in tests.scores.items() if self._case.can_publish
        }
        self._tprs = {
            name: figures.tpr_figure(self._fpr).estimate(roc) for name, roc in rocs.items()
        }
        self._aucs = {name: figures.AUC.estimate(roc) for name, roc in rocs.items()}

    def describe(self) -> Description:
        metrics = {
            f"{name}.{self._tpr_name}": Metric(f"{TITLES[name]}: TPR {self._at}", tpr)
            for name, tpr in self._tprs.items()
        }
        for name, rows in GROUPS.items():
            title = f"Distance from retraining, on {rows}"
            metrics[f"distance.{name}"] = Metric(title, _distance([self._tests.after], name))
        sections = [self._controls_section(), self._distance_section()]
        return Description(
            findings=[*map(self._of_test, TESTS), self._revealed()],
            metrics=metrics,
            sections=[*sections, self._attack_section()] if self._tprs else sections,
        )

    def _roc(self, scores: np.ndarray) -> Roc:
        return Roc.of(scores, self._case.is_forgotten)

    def _finding(self, test: str, result: Result, threat: str) -> Finding:
        wording, failed, p_value = WORDINGS[test], result.fails(test), result.p[test]
        title = wording.failed if failed else wording.passed
        attacks = [name for name in wording.attacks if name in self._tprs]
        sentences, estimates = self._other_figures(test, result)
        for name in attacks:
            tpr, auc = self._tprs[name], self._aucs[name]
            estimates |= {f"{name}.{self._tpr_name}": tpr, f"{name}.auc": auc}
            sentences.append(
                f"The attack “{TITLES[name]}” picks out {numbers.value(tpr)} of the forgotten rows"
                f" {self._at}, with AUC {numbers.value(auc)}."
            )
        if self._case.can_publish or test == "different":
            sentences.append(f"Against retrained models, p {numbers.p_value(p_value)}.")
        else:
            sentences.append("With fewer than 10 forgotten rows, the figures are in private/ only.")
            p_value = TEST_SHARE * ALPHA if failed else 1.0
        rates = [self._tprs[name] for name in attacks]
        rates += [estimates["high_loss"]] if "high_loss" in estimates else []
        exposure, summary = max(rates, key=Estimate.numbers, default=None), f"{title}."
        if exposure and exposure.floor and exposure.numbers()[0] > exposure.floor.p95:
            summary += (
                f" An attacker who accepts 1 false accusation in {round(1 / self._fpr)} picks out"
                f" {numbers.in_100(exposure.numbers()[0])} of the erased people."
            )
        return Finding(
            f"unlearning.{test}",
            leak_if(failed),
            title,
            " ".join(sentences),
            wording.advice * failed,
            threat,
            estimates,
            role="attack",
            summary=summary * failed,
            test=SignificanceTest(p_value, TEST_SHARE),
            exposure=exposure,
        )

    def _other_figures(self, test: str, result: Result) -> tuple[list[str], dict[str, Estimate]]:
        sentences, estimates, is_forgotten = [], {}, self._case.is_forgotten
        if test == "overdone" and self._case.can_publish:
            own, unseen = (
                figures.proportion(int(result.high_loss[rows].sum()), int(rows.sum()))
                for rows in (is_forgotten, ~is_forgotten)
            )
            estimates = {"high_loss": own, "high_loss_unseen": unseen}
            sentences.append(
                f"{numbers.value(own)} of the forgotten rows have a loss far above what retrained"
                f" models give to unseen rows, as do {numbers.value(unseen)} of the unseen rows."
            )
        for name, group in GROUPS.items() if test == "different" else ():
            own, usual = _distance([result], name), _distance(self._tests.retrained, name)
            estimates |= {f"distance.{name}": own, f"retrained_distance.{name}": usual}
            sentences.append(
                f"On {group}, its outputs are {numbers.value(own)} {self._unit} from the retrained"
                f" models' mean, and a retrained model's are {numbers.value(usual)}."
            )
        return sentences, estimates

    def _with_class(self, whole: Finding, label: int, attack: str) -> Finding:
        """A class's label can be a person's name, so only its number is shown."""
        among = self._case.by_class[label]
        roc = Roc.of(self._tests.scores[attack][among], self._case.is_forgotten[among])
        fpr = figures.quoted_fpr(roc.n_nonmembers)
        tpr = figures.tpr_figure(fpr).estimate(roc)
        sentence = (
            f" In the most exposed class, number {label + 1} in private/forgotten.csv, an attack"
            f" picks out {numbers.value(tpr)} of the forgotten rows at {numbers.percent(fpr)} FPR."
        )
        finding = replace(
            whole,
            detail=whole.detail + sentence,
            summary=whole.summary and whole.summary + sentence,
            estimates=whole.estimates | {f"worst_class.{figures.tpr_name(fpr)}": tpr},
        )
        # The leak is graded by the whole or by the class, whichever is graver.
        both = finding, replace(finding, exposure=tpr)
        return max(both, key=lambda one: get_args(Severity).index(severity_of(one, False)))

    def _of_test(self, test: str) -> Finding:
        tests, split = self._tests, self._result.split
        finding = self._finding(test, tests.after, HOLDS_NEW)
        if test in tests.after.worst:
            finding = self._with_class(finding, *tests.after.worst[test])
        # Test 3 needs the right recipe. The others need that, or else sets that are alike.
        needs_recipe = test == "different" or (split is not None and split.shifted)
        if finding.status == Status.LEAK and needs_recipe and not tests.recipe_fits:
            title = f"The wrong recipe could explain the result of test {TESTS.index(test) + 1}"
            return replace(finding, status=Status.NONE_DETECTED, title=title, advice="", summary="")
        if finding.status == Status.LEAK or test == "overdone" or tests.catch_doing_nothing(test):
            return finding
        why = "This test alone doesn't reliably catch doing nothing here."
        return replace(finding, detail=f"{finding.detail} {why}")

    def _revealed(self) -> Finding:
        """It says nothing of whether the erasure worked, so it is a note."""
        finding = self._finding("revealed", self._tests.comparison, HOLDS_BOTH)
        note = replace(finding, role="note", test=None)
        if not self._result.options.before_released:
            detail = f"{note.detail} You said that the old model was never released."
            return replace(note, status=Status.NOT_APPLICABLE, detail=detail, advice="", summary="")
        if note.status == Status.LEAK:
            return replace(note, status=Status.NOTED, summary=f"{note.summary} {note.advice}")
        return note

    def _controls_section(self) -> Section:
        tests = self._tests
        rows: list[list[str | Estimate]] = [
            [name, *("fails" if result.fails(test) else "passes" for test in TESTS)]
            for name, result in {"This model": tests.after, "The old model": tests.before}.items()
        ]
        controls = {"Doing nothing": tests.untouched, "Retraining": tests.retrained}
        rows += [
            [name, *(f"{sum(r.fails(test) for r in own)} of {len(own)} fail" for test in TESTS)]
            for name, own in controls.items()
        ]
        return Section(
            "The model beside its controls",
            "The same tests, on models whose history is known. Doing nothing should fail and"
            " retraining should pass; if they can't be told apart, a pass means nothing.",
            Table(["Model", *(WORDINGS[test].heading for test in TESTS)], rows, highlight=0),
        )

    def _distance_section(self) -> Section:
        tests = self._tests
        models = {"This model": [tests.after], "The old model": [tests.before]}
        rows: list[list[str | Estimate]] = [
            [name, *(_distance(results, group) for group in GROUPS)]
            for name, results in (models | {"A retrained model": tests.retrained}).items()
        ]
        return Section(
            "Distance from retraining",
            "A row shapes the predictions for other people too. This is the mean gap to the"
            f" retrained models' mean output, in {self._unit}, on rows that were not forgotten.",
            Table(["Model", *(f"On {rows}" for rows in GROUPS.values())], rows, highlight=0),
        )

    def _attack_section(self) -> Section:
        tests, fprs = self._tests, np.linspace(0, 1, 51)
        curves = {f"This model: {TITLES[name]}": own for name, own in tests.after.scores.items()}
        curves["Control, doing nothing: LiRA"] = tests.before.scores["lira"]
        curves["Control, retraining: LiRA"] = tests.retrained[0].scores["lira"]
        series = [
            Series(name, fprs.tolist(), self._roc(own).tpr(fprs).tolist(), main=not at)
            for at, (name, own) in enumerate(curves.items())
        ]
        axes = (
            Axis("Unseen rows accused", low=0, high=1),
            Axis("Forgotten rows found", low=0, high=1),
        )
        rows: list[list[str | Estimate]] = [
            [TITLES[name], tpr, self._aucs[name]] for name, tpr in self._tprs.items()
        ]
        return Section(
            "Attacks on the forgotten rows",
            "Each attack tries to tell the forgotten rows from unseen ones. TPR is the share of"
            " forgotten rows that it finds, and FPR the share of unseen rows that it accuses."
            " Guessing has an AUC of 0.5. It lies on the diagonal, or below if scores tie.",
            Table(["Attack", f"TPR {self._at}", "AUC"], rows),
            Chart(*axes, series),
        )


def _distance(results: list[Result], group: str) -> Estimate:
    gaps = np.mean([np.abs(result.gaps[group]) for result in results], axis=0)
    return figures.mean(gaps) if len(gaps) >= SMALLEST_GROUP else Estimate.withheld()
