"""As much hardening as a budget of utility allows."""

from dataclasses import dataclass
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
# Each level is tried with so many draws, and must be this many standard errors within the budget.
DRAWS, MARGIN = 12, 2
# AUC ignores calibration, so the noise's mean square is also kept within so many budgets.
MOST_MOVED = 10


@dataclass(frozen=True)
class Choice:
    """`model` has lost `dropped` names. `is_within` is whether its loss is surely in the budget."""

    model: Any
    hardening: Hardening
    dropped: int
    utility: Utility
    is_within: bool


def choose(
    model: Any, members: tuple[Any, NDArray[Any]], unseen: Any, max_loss: float, seed: int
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
            bare = rewriting.stripped(model, members[0], fewest)
            bound = _upper_bound([utility.losses(utility.predictions(bare.model))])
        if bound <= share * max_loss:
            break
    if not rewriting.has_leaves(model):
        return Choice(bare.model, Hardening(fewest, 0), bare.dropped, utility, bound <= max_loss)

    exact = utility.predictions(bare.model)

    def bound_at(noise: float) -> float:
        rng = np.random.default_rng(seed)
        copies = [utility.predictions(bare.with_noise(noise, rng)) for _ in range(DRAWS)]
        moved = np.mean([((one - exact) ** 2).sum(axis=1) for one in copies]) / utility.spread
        return (
            _upper_bound(list(map(utility.losses, copies)))
            if moved <= MOST_MOVED * max_loss
            else np.inf
        )

    # The noise gets its share even where the rest took more than theirs, and the report says so.
    limit = max(max_loss, bound + (1 - share) * max_loss)
    unit = np.sqrt(utility.spread) if original.classes is None else 1.0
    low, high = LEAST_NOISE * unit, MOST_NOISE * unit
    for _ in range(BISECTIONS):
        middle = float(f"{np.sqrt(low * high):.2g}")
        if (tried := bound_at(middle)) <= limit:
            low, bound = middle, tried
        else:
            high = middle
    for _ in range(DRAWS):
        # With no seed, the generator takes 128 bits from the operating system. Nothing keeps them.
        noisy = bare.with_noise(low, np.random.default_rng())
        if utility.losses(utility.predictions(noisy)).mean() <= limit:
            break
    return Choice(noisy, Hardening(fewest, low), bare.dropped, utility, bound <= max_loss)


def _upper_bound(losses: list[Floats]) -> float:
    """Allow for another draw of the noise, and for other rows. `losses` is draws by rows."""
    each = np.array(losses)
    by_draw = each.mean(axis=1).var(ddof=1) if len(each) > 1 else 0
    return float(each.mean() + MARGIN * np.sqrt(by_draw + each.mean(axis=0).var() / each.shape[1]))
