"""As much hardening as a budget of utility allows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.errors import as_bad_input
from leakaudit.hardening.utility import Floats, Utility
from leakaudit.models.hardening import rewriting
from leakaudit.models.hardening.editor import Hardening
from leakaudit.models.predictor import Predictor, adapted

MAX_LOSS = 0.003
# The choices of the fewest members behind a leaf or a name.
FEWEST = 15, 10, 7, 5, 2, 1
# The noise lies between these multiples of 1, or of the deviation of a regression's values.
LEAST_NOISE, MOST_NOISE, BISECTIONS = 2**-14, 4, 7
# Each level of noise is tried with so many draws.
DRAWS = 12
# AUC ignores calibration, so the noise's mean square is also kept within so many budgets.
MOST_MOVED = 10


@dataclass(frozen=True)
class Choice:
    """`model` has lost `dropped` names."""

    model: Any
    hardening: Hardening
    dropped: int
    utility: Utility


def choose(
    model: Any,
    members: tuple[Any, NDArray[Any]],
    unseen: Any,
    max_loss: float,
    seed: int,
    person: Any = None,
) -> Choice:
    """`unseen` is labelled rows or None. `seed` fixes the trial draws, and never the real one."""
    rewriting.refuse_unsuitable(model)
    original = Predictor.of(adapted(model), *members)
    X, y = unseen or members
    utility = Utility.of(original, X, y, are_unseen=unseen is not None)
    # Larger leaves help a forest more than noise does, and a booster needs its noise.
    share = 0.9 if rewriting.is_bagged(model) or not rewriting.has_leaves(model) else 0.5
    for fewest in FEWEST:
        with as_bad_input(
            "The model can't be hardened",
            "Give its training rows, and let no step pick columns by a category's name.",
        ):
            bare = rewriting.stripped(model, members[0], fewest, person)
            exact = utility.predictions(bare.model)
        if _is_affordable(utility, exact, share * max_loss):
            break
    if not rewriting.has_leaves(model):
        return Choice(bare.model, Hardening(fewest, 0), bare.dropped, utility)

    # The noise gets its share even where the rest took more than theirs.
    left = max_loss - min(_upper_bound(utility.losses(exact)[None]), share * max_loss)
    unblurred = replace(utility, predicts=exact)

    def is_affordable(noise: float) -> bool:
        rng = np.random.default_rng(seed)
        copies = [utility.predictions(bare.with_noise(noise, rng)) for _ in range(DRAWS)]
        moved = np.mean([((one - exact) ** 2).sum(axis=1) for one in copies]) / utility.spread
        bound = _upper_bound(np.array([unblurred.losses(one) for one in copies]))
        return bool(moved <= MOST_MOVED * max_loss and bound <= left)

    unit = np.sqrt(utility.spread) if original.classes is None else 1.0
    low, high = LEAST_NOISE * unit, MOST_NOISE * unit
    for _ in range(BISECTIONS):
        middle = float(f"{np.sqrt(low * high):.2g}")
        low, high = (middle, high) if is_affordable(middle) else (low, middle)
    # With no seed, the generator takes 128 bits from the operating system. Nothing keeps them.
    secret = np.random.default_rng()
    noisy = min(
        (bare.with_noise(low, secret) for _ in range(DRAWS if unseen else 1)),
        key=lambda one: utility.losses(utility.predictions(one)).mean(),
    )
    return Choice(noisy, Hardening(fewest, low), bare.dropped, utility)


def _is_affordable(utility: Utility, predictions: Floats, budget: float) -> bool:
    """With a rare outcome, AUC can't resolve the budget, and then the Brier score decides."""
    losses = utility.losses(predictions)
    margin = 2 * losses.std() / np.sqrt(len(losses))
    is_no_worse = replace(utility, ranks=False).losses(predictions).mean() <= 0
    return bool(losses.mean() + (-margin if is_no_worse else margin) <= budget)


def _upper_bound(losses: Floats) -> float:
    """Add a standard error, over other draws and other rows. `losses` is draws by rows."""
    draws, rows = losses.shape
    variance = losses.mean(axis=0).var() / rows
    if draws > 1:
        # Part of the spread between draws is only the luck of these rows, but never all.
        luck = losses.var(axis=0, ddof=1).mean() / rows
        variance += max(luck / 3, losses.mean(axis=1).var(ddof=1) - luck)
    return float(losses.mean() + np.sqrt(variance))
