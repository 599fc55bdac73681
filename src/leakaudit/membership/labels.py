"""The labels that a tree model's file gives to someone who knows who its members are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from leakaudit.core.description import Description, Metric
from leakaudit.core.preparation import Prepared
from leakaudit.findings import Estimate, Finding, Status
from leakaudit.models.trees.reading import TreeFile
from leakaudit.numerics.expectation_propagation import MOST_WORK, solve
from leakaudit.numerics.leaf_system import affordable
from leakaudit.report.numbers import percent
from leakaudit.stats.figures import proportion

MOST_CLASSES, LARGEST_PRIOR = 30, 4


@dataclass(frozen=True)
class LabelRecovery:
    """The shares of the members' labels that the file and the predictions get right."""

    recovered: Estimate
    predicted: Estimate
    predicted_for_others: Estimate


def recover_labels(file: TreeFile, prepared: Prepared) -> LabelRecovery | None:
    """Each class's leaves give linear equations in which of the members have that class."""
    pool, classes = prepared.pool, prepared.target.classes
    if classes is None or len(classes) > MOST_CLASSES or not file.is_alone:
        return None
    rows, labels = np.flatnonzero(pool.is_member), pool.candidates.labels
    log_p = prepared.outputs[rows, : len(classes)]
    is_predicted = prepared.outputs.argmax(axis=1) == labels
    beliefs = np.exp(log_p)
    solved = range(len(classes) == 2, len(classes))
    # A file can't add to predictions that are all right already.
    for label in () if is_predicted[rows].all() else solved:
        if file.boosted:
            trees = file.boosted.label_equations(
                rows, label, pool.candidates.weights, file.class_weights
            )
        else:
            trees = (tree.label_equations(rows, label) for tree in file.bagged)
        if not (equations := list(affordable(trees))):
            return None
        prior = log_p[:, label] - np.log1p(1e-9 - np.exp(log_p[:, label]))
        work = MOST_WORK / 20 / len(solved)
        beliefs[:, label] = expit(solve(equations, prior.clip(-LARGEST_PRIOR, LARGEST_PRIOR), work))
    guesses = beliefs[:, 1] > 0.5 if len(classes) == 2 else beliefs.argmax(axis=1)
    is_right = guesses == labels[rows], is_predicted[rows], is_predicted[~pool.is_member]
    return LabelRecovery(*map(_share, is_right))


def _share(is_right: NDArray[np.bool_]) -> Estimate:
    return proportion(int(is_right.sum()), len(is_right))


def describe_labels(found: LabelRecovery) -> Description:
    recovered, predicted, others = (
        percent(one.numbers()[0])
        for one in (found.recovered, found.predicted, found.predicted_for_others)
    )
    adds = found.recovered.numbers()[1] > found.predicted.numbers()[2]
    detail = (
        f"Someone who knows who the members are, and their features, reads {recovered} of their"
        f" labels from the file. The model predicts {predicted} of them, and {others} of other"
        " people's."
    )
    finding = Finding(
        "membership.labels",
        Status.NOTED if adds else Status.NONE_DETECTED,
        f"The file gives away {'more' if adds else 'no more'} labels than the predictions do",
        detail,
        role="note",
        summary=f"The file also gives away {recovered} of the members' labels." * adds,
    )
    metrics = {
        "labels_recovered": Metric("Members' labels that the file gives", found.recovered),
        "labels_predicted": Metric("Members' labels that are predicted", found.predicted, None),
    }
    return Description(findings=[finding], metrics=metrics)
