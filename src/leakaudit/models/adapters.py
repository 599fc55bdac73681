"""A common interface for models that are not scikit-learn estimators."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.errors import InputError, listing
from leakaudit.models import records

# The levels of access, from weakest to strongest.
Access = Literal["labels", "scores", "model"]
ACCESS: tuple[Access, ...] = ("labels", "scores", "model")
Train = Callable[..., Any]


class Adapter(ABC):
    """`columns` names the model's inputs and `train` is its recipe, if those are known."""

    name: str
    access: Access = "scores"
    columns: list[str] | None = None
    train: Train | None = None
    libraries: tuple[str, ...] = ()
    # This is true if the wrapped object has a file that the audit can't inspect.
    hides_file = False

    @property
    def queries(self) -> int | None:
        """The number of records sent to the model so far, or None if they aren't counted."""
        return None

    @abstractmethod
    def raw(self, X: Any) -> Any:
        """Return an array with a row per record, or a frame whose columns may name classes."""

    def served_labels(self, X: Any) -> Any:
        """Return its own predicted labels, or None if they are simply its highest scores."""
        return None

    def in_use(self, cache: Path | None) -> AbstractContextManager[None]:
        """Return a context that stays open for the length of one audit."""
        return nullcontext()


class Function(Adapter):
    """Wraps a function. If that is an object's method, `predict` is its method for labels."""

    name = "a function"

    def __init__(self, function: Callable[[Any], Any], tensors: bool, predict: Any = None) -> None:
        self._function, self._tensors, self._predict = function, tensors, predict
        self.hides_file = predict is not None

    def served_labels(self, X: Any) -> Any:
        is_another = self._predict not in (None, self._function)
        return Function(self._predict, self._tensors).raw(X) if is_another else None

    def raw(self, X: Any) -> Any:
        outputs = self._function(records.as_tensor(X) if self._tensors else X)
        return records.pandas_if_frame(records.as_table(outputs))


def named_inputs(X: Any, names: list[str]) -> dict[str, NDArray[Any]]:
    """Map each input's name to its column, or a single input's name to the whole table."""
    frame = records.as_frame(X)
    if frame is not None and set(names) <= set(frame.columns):
        return {name: frame[name].to_numpy() for name in names}
    if len(names) > 1:
        raise InputError(f"The model has the inputs {listing(names)}. Give a frame with those.")
    return {names[0]: records.as_dense(X)}


def chosen_output(outputs: dict[str, Any], name: str | None) -> Any:
    """Return the named output, or else the scores, since converted models also give labels."""
    if name is not None:
        if name not in outputs:
            raise InputError(f"The model has no output {name!r}. Choose from {listing(outputs)}.")
        return outputs[name]
    scores = [
        key
        for key, output in outputs.items()
        if isinstance(output, pd.DataFrame) or np.asarray(output).dtype.kind == "f"
    ]
    if len(found := scores or list(outputs)) != 1:
        raise InputError(f"The model has the outputs {listing(outputs)}. Name one with `output`.")
    return outputs[found[0]]
