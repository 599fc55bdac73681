"""The three adversaries of ML-Leaks (Salem et al. 2019). None uses a record's label."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from leakaudit.membership.attacks.base import Attack, Need, Scorer, Scores
from leakaudit.numerics.network import Adam, Network
from leakaudit.shadows.outside import Outside, Practice
from leakaudit.shadows.signals import Signals

Posteriors = NDArray[np.floating]
STATISTICS: dict[str, Callable[[Posteriors], Scores]] = {
    "max": lambda posteriors: posteriors.max(axis=1),
    "std": lambda posteriors: posteriors.std(axis=1),
    "entropy": lambda posteriors: xlogy(posteriors, posteriors).sum(axis=1),
}
HIDDEN, EPOCHS, BATCH = 64, 50, 10
MOST_EXAMPLES = 2**17


def attack_model(
    examples: Posteriors,
    inside: NDArray[np.bool_],
    queries: Posteriors,
    seed: int,
    batch: int = BATCH,
) -> Scores:
    """Train the paper's network, and return the log-odds of membership for `queries`."""
    rng = np.random.RandomState(seed % 2**32)
    network = Network([examples.shape[1], HIDDEN, 1], "tanh", rng)
    X, y = np.ascontiguousarray(examples, np.float32), inside.astype(np.intp)
    for _ in range(EPOCHS):
        order = rng.permutation(len(y))[:MOST_EXAMPLES]
        network.epoch(X, y, order, batch, Adam(0.01, l2=1e-6 * batch))
    return network.logits(np.ascontiguousarray(queries, np.float32))[:, 0]


def largest(posteriors: Posteriors, count: int) -> Posteriors:
    return np.sort(posteriors, axis=1)[:, : -count - 1 : -1]


def shadow_attack(
    shadows: Sequence[Practice], target: Posteriors, top: int = 3, seed: int = 0
) -> Scores:
    """Attack as adversaries 1 and 2, on the `top` posteriors. A score above 0 means member."""
    top = min(top, target.shape[1], *(shadow.posteriors.shape[1] for shadow in shadows))
    examples = np.concatenate([largest(shadow.posteriors, top) for shadow in shadows])
    inside = np.concatenate([shadow.inside for shadow in shadows])
    return attack_model(examples, inside, largest(target, top), seed)


def threshold_attack(
    random: Posteriors, target: Posteriors, statistic: str = "max", fpr: float = 0.1
) -> Scores:
    """Attack as adversary 3, with a threshold that `fpr` of the random inputs exceed."""
    measure = STATISTICS[statistic]
    return np.asarray(measure(target) - np.quantile(measure(random), 1 - fpr))


def outsider_attack(
    title: str,
    description: str,
    score: Callable[[Outside, Signals], Scores],
    needs: tuple[Need, ...] = (Need.QUERIES,),
) -> Attack:
    def prepare(signals: Signals) -> Scorer:
        assert signals.outside is not None
        scores = score(signals.outside, signals)[None]
        return lambda _: scores

    kind = partial(Attack, rounds=0, cross_validates=False, runs="for outsiders")
    return kind(title, description, prepare, needs=(Need.SCORES, Need.CLASSES, *needs))


FIRST = outsider_attack(
    "ML-Leaks 1",
    "Learns the three largest probabilities of members from one shadow on other records.",
    lambda seen, _: shadow_attack(seen.single, seen.target, seen.top, seen.seed),
)
SECOND = outsider_attack(
    "ML-Leaks 2",
    "Learns them from a shadow trained on unrelated data.",
    lambda seen, _: shadow_attack(seen.transfer, seen.target, seen.top, seen.seed),
    needs=(),
)
THIRD = outsider_attack(
    "ML-Leaks 3",
    "Trains nothing: compares the confidence with that for made-up inputs.",
    lambda seen, _: threshold_attack(seen.random, seen.target, seen.statistic, seen.fpr),
)
