"""Do members and non-members differ whatever the model? Then an attack's success shows little."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.findings import CONTROL_ALPHA, Finding, doubt_if
from leakaudit.numerics.network import Adam, Network, as_input
from leakaudit.report import numbers
from leakaudit.stats.figures import AUC
from leakaudit.stats.intervals import tpr_interval
from leakaudit.stats.roc import Roc
from leakaudit.stats.shift import column_shift_p_value
from leakaudit.stats.significance import separation_p_value

# A leak stands despite a shift if the attack is surely this many times as strong as the controls.
MARGIN = 3
MOST_RECORDS = 2**14
MOST_LABELS = 100


@dataclass(frozen=True)
class BlindTest:
    """A test of the split that knows nothing of the model, with its ROC if it gives scores."""

    p_value: float
    roc: Roc | None = None

    @classmethod
    def of(cls, scores: NDArray[Any], is_member: NDArray[np.bool_]) -> "BlindTest":
        """Test whether members score either higher or lower than non-members."""
        both = Roc.of(scores, is_member), Roc.of(scores, ~is_member)
        p_value = 2 * min(map(separation_p_value, both))
        return cls(p_value, both[0] if both[0].auc() >= 0.5 else Roc.of(-scores, is_member))


@dataclass(frozen=True)
class SplitControl:
    """The blind tests by name, such as "their labels". They share one error rate equally."""

    tests: Mapping[str, BlindTest]

    @property
    def p_values(self) -> dict[str, float]:
        return {name: min(1.0, len(self.tests) * one.p_value) for name, one in self.tests.items()}

    @property
    def shifted(self) -> bool:
        return min(self.p_values.values()) <= CONTROL_ALPHA

    def could_explain(self, attack: Roc) -> bool:
        rocs = [test.roc for test in self.tests.values() if test.roc]
        return self.shifted and not any(
            tpr_interval(attack, fpr)[0]
            > MARGIN * max([fpr, *(tpr_interval(roc, fpr)[1] for roc in rocs)])
            for fpr in (0.1, 0.01)
        )

    def finding(self, audit: str) -> Finding:
        rocs = [test.roc for test in self.tests.values() if test.roc]
        failed = ", and by ".join(k for k, p in self.p_values.items() if p <= CONTROL_ALPHA)
        evidence = f"(p {numbers.p_value(min(self.p_values.values()))})"
        return Finding(
            f"{audit}.split",
            doubt_if(failed),
            f"Members and non-members {'differ' if failed else 'look alike'}",
            f"They can be told apart without the model, by {failed} {evidence}. An attack may be"
            " finding that difference and not the model's memory."
            if failed
            else f"No test that is blind to the model tells the two sets apart {evidence}.",
            "Hold non-members out at random from the same source and period, prepare both sets"
            " alike, and audit again." * bool(failed),
            estimates={"auc": AUC.estimate(max(rocs, key=Roc.auc))} if rocs else {},
            checks="data",
        )


def record_tests(
    features: Any, strata: NDArray[np.intp], is_member: NDArray[np.bool_]
) -> dict[str, BlindTest]:
    """Compare the records themselves. Give one row per person, in a random order.

    `features` is what `comparable` returns, or None if only the labels are known.
    """
    labels = np.minimum(strata, MOST_LABELS)
    indicators = sparse.csr_array(
        (np.ones(len(labels), np.float32), (np.arange(len(labels)), labels))
    )
    tests = {"their labels": BlindTest(column_shift_p_value(indicators, is_member))}
    some = slice(MOST_RECORDS)
    if features is None or min(is_member[some].sum(), (~is_member[some]).sum()) < 2:
        return tests
    if sparse.issparse(features):
        X = as_input(sparse.hstack([features[some], indicators[some]]))
    else:
        X = as_input(np.hstack([features[some], indicators[some].toarray()]))
    return tests | {
        "a column's mean": BlindTest(column_shift_p_value(features, is_member)),
        "a classifier of the records": _cross_fitted(X, is_member[some]),
    }


def _cross_fitted(X: Any, is_member: NDArray[np.bool_]) -> BlindTest:
    """Score each half of the records with a classifier that was fitted on the other half."""
    rng = np.random.RandomState(0)
    order = rng.permutation(len(is_member))
    order = order[np.argsort(is_member[order], kind="stable")]
    halves, scores = [order[::2], order[1::2]], np.zeros(len(order), np.float32)
    for fitted, scored in (halves, halves[::-1]):
        network = Network([X.shape[1], 16, 1], "relu", rng)
        for _ in range(int(np.clip(12_000 // len(fitted), 3, 30))):
            network.epoch(
                X, is_member.astype(np.intp), rng.permutation(fitted), 128, Adam(0.01, l2=0.1)
            )
        scores[scored] = network.logits(X[scored])[:, 0]
    p_value = 2 * min(separation_p_value(Roc.of(scores[half], is_member[half])) for half in halves)
    return BlindTest(p_value, Roc.of(scores, is_member))
