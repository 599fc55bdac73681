"""An outsider's scores against the truth."""

import numpy as np
from numpy.typing import ArrayLike

from leakaudit.findings import Estimate
from leakaudit.stats.decisions import decision_metrics
from leakaudit.stats.figures import AUC, STANDARD_FPRS, tpr_figure, tpr_name
from leakaudit.stats.roc import Roc


def measure(scores: ArrayLike, is_member: ArrayLike) -> dict[str, Estimate]:
    """Estimate the AUC, TPRs at low FPRs, and precision and recall at a threshold of 0."""
    scores, is_member = np.asarray(scores, float), np.asarray(is_member, bool)
    figures = {"auc": AUC} | {tpr_name(fpr): tpr_figure(fpr) for fpr in STANDARD_FPRS}
    roc = Roc.of(scores, is_member)
    ranked = {name: figure.estimate(roc) for name, figure in figures.items()}
    return decision_metrics(scores > 0, is_member) | ranked
