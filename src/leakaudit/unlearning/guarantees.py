"""What each way of forgetting guarantees. None covers a part that is not fitted again."""

from typing import Any

from leakaudit.errors import InputError
from leakaudit.models.refitting import frozen_part

HEURISTIC = "None: this is a heuristic, and the rows may still be recoverable. Audit the result."
EXACT_SHARDS = "Exact: the result equals a fit without the rows."
EXACT_STEP = "Exact: with a squared loss, the Newton step equals retraining."


def unless_frozen(guarantee: str, model: Any) -> str:
    if part := frozen_part(model):
        return f"None: the model has {part}, which keeps whatever it learned from the rows."
    return guarantee


def refuse_frozen(model: Any) -> None:
    if part := frozen_part(model):
        raise InputError(
            f"The model has {part}, which would not be fitted again and so would keep the rows."
            " Put an unfitted estimator in its place. If it never saw these rows, apply it"
            " beforehand, or retrain with your own train(X, y, seed)."
        )
