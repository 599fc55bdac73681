"""Attacks that read the weights: the gradient's norm, and Leino and Fredrikson's (2020)."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from leakaudit.membership.attacks import rmia
from leakaudit.membership.attacks.base import Attack, Need, Scores
from leakaudit.models.features import comparable
from leakaudit.models.fleets.linear import LinearFleet
from leakaudit.models.linear import LinearRecipe
from leakaudit.shadows.moments import Moments
from leakaudit.shadows.plan import Plan
from leakaudit.shadows.signals import LARGEST_PHI, Signals, Trial

PROXY = LinearRecipe(
    penalty=1.0, squared_loss=False, intercept=True, tolerance=1e-3, class_weights=None
)
PROXY_ROUNDS = 2


def gradient_norm(trial: Trial) -> Scores:
    assert trial.signals.white_box is not None
    return -trial.signals.white_box.gradient_norms[None]


def calibrated(trial: Trial) -> Scores:
    """Score how much more the last layer favours the label than proxies without the record.

    Each class is then put on its own scale of quantiles, which is the paper's calibration.
    """
    signals, white_box = trial.signals, trial.signals.white_box
    assert white_box is not None
    if white_box.logits is None:
        excess = (trial.phi - trial.phi_statistics.mean_out)[0] if signals.rounds else trial.phi[0]
    else:
        own, proxy = _label_margin(white_box.logits, signals.labels), _proxy_logits(signals)
        proxy -= proxy.mean()
        # Proxies are trained another way than the layer was, so their scale differs.
        excess = own - proxy * (own @ proxy) / max(float(proxy @ proxy), 1e-12)
    shares = np.empty(len(excess))
    for label in np.unique(signals.labels):
        rows = signals.labels == label
        # A small class can't put a record at the very top.
        beaten = rmia.share_beaten(excess[None, rows])[0] * rows.sum()
        shares[rows] = (beaten + 1) / (rows.sum() + 1)
    return shares[None]


def _proxy_logits(signals: Signals) -> NDArray[np.float64]:
    assert signals.white_box is not None
    labels = np.unique(signals.labels, return_inverse=True)[1]
    masks = np.concatenate([Plan(0.5, 0).masks(labels, index) for index in range(PROXY_ROUNDS)])
    proxies = LinearFleet(PROXY, comparable(signals.white_box.hidden), labels).train(masks)
    bounded = (np.maximum(log_p, -LARGEST_PHI) for log_p in proxies)
    logits = np.array([_label_margin(log_p, labels) for log_p in bounded])
    return np.asarray(Moments(logits, masks).without(None).mean_out, dtype=np.float64)


def _label_margin(logits: NDArray[np.floating], labels: NDArray[np.intp]) -> NDArray[np.float64]:
    if logits.shape[1] == 1:
        logits = np.hstack([0 * logits, logits])
    is_label = np.arange(logits.shape[1]) == labels[:, None]
    return np.asarray((logits * is_label).sum(axis=1) - logits.mean(axis=1), dtype=np.float64)


_white_box = partial(Attack, rounds=0, cross_validates=False)
GRADIENT_NORM = _white_box(
    "Gradient norm",
    "Ranks by how little the record would still move the weights.",
    lambda _: gradient_norm,
    needs=(Need.WEIGHTS,),
)
CALIBRATED = _white_box(
    "Calibrated white-box",
    "Compares the last layer's weights with those of proxies that never saw the record.",
    lambda _: calibrated,
    needs=(Need.WEIGHTS, Need.CLASSES),
)
