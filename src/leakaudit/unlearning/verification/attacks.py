"""Scores for the suspects, from a model's outputs and the shadows'. None sees who was forgotten."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakaudit.shadows.moments import InOutStatistics, Moments
from leakaudit.unlearning.verification.training import ROUNDING, Pairs, Values

Attack = Callable[[Values], Values]
TITLES = {
    "u_lira": "U-LiRA, rows left too well fitted",
    "lira": "LiRA, as if nothing was done",
    "u_lira_low": "U-LiRA, rows pushed too far",
    "low_output": "Unusually bad predictions",
    "difference": "Before against after",
}


@dataclass(frozen=True)
class Scale:
    """Outputs less the retrained models' mean, so that higher is more like a training row.

    Where retraining always gives one output, an attacker who knows every other row could see any
    residue, down to rounding. There, outputs within `slack` of that one count as equal to it.
    """

    centre: Values
    sign: Values
    slack: Values

    @classmethod
    def of(
        cls,
        retrained: Values,
        before: Values,
        masks: NDArray[np.bool_],
        tolerance: float,
        regression: bool,
    ) -> "Scale":
        centre = retrained.mean(axis=0)
        effect = np.sqrt(np.mean((before - centre) ** 2, axis=0, where=masks))
        slack = np.maximum(tolerance * effect, ROUNDING)
        # Training on a row shrinks its residual, whichever sign that has.
        sign = np.where(regression & (before.mean(axis=0) > 0), -1.0, 1.0)
        return cls(centre, sign, np.where(slack > 3 * retrained.std(axis=0), slack, 0))

    def __call__(self, outputs: Values) -> Values:
        offsets = self.sign * (outputs - self.centre)
        return np.where(np.abs(offsets) > self.slack, offsets, 0.0)


class Attacks:
    """U-LiRA is left out unless the shadows ran the procedure that is being audited."""

    def __init__(
        self, scale: Scale, shadows: Pairs, masks: NDArray[np.bool_], knows_procedure: bool
    ) -> None:
        self._scale, before, after = scale, scale(shadows.before), scale(shadows.after)
        trained, unlearned, self._changed = (
            Moments(values, masks).without(None) for values in (before, after, before - after)
        )
        deviation = np.sqrt(trained.variance_out)
        # The second of each pair doesn't take the user's word for what was done to the model.
        self.remembered: dict[str, Attack] = {
            "u_lira": self._ratio(unlearned, 1),
            "lira": self._ratio(trained, 1),
        }
        self.overdone: dict[str, Attack] = {
            "u_lira_low": self._ratio(unlearned, -1),
            "low_output": lambda outputs: -scale(outputs) / deviation,
        }
        if not knows_procedure:
            del self.remembered["u_lira"], self.overdone["u_lira_low"]

    def _ratio(self, statistics: InOutStatistics, direction: int) -> Attack:
        """Score the rows whose outputs move in `direction` if they were trained on."""
        moved = direction * (statistics.mean_in - statistics.mean_out) > 0
        ratio = statistics.log_likelihood_ratio
        return lambda outputs: np.where(moved, ratio(self._scale(outputs)), 0.0)

    def difference(self, before: Values, after: Values) -> Values:
        return self._changed.log_likelihood_ratio(self._scale(before) - self._scale(after))
