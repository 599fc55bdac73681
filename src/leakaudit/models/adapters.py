"""Models that aren't scikit-learn's, behind one method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.errors import InputError, listing
from leakaudit.models import records

# What an attacker has, from least to most.
Access = Literal["labels", "scores", "model"]
ACCESS: tuple[Access, ...] = ("labels", "scores", "model")
Train = Callable[..., Any]


class Adapter(ABC):
    """`columns` are those that it takes by name, and `train` its recipe, where it knows them."""

    name: str
    access: Access = "scores"
    columns: list[str] | None = None
    train: Train | None = None
    libraries: tuple[str, ...] = ()
    # Whether it stands for an object that has a file, which can't be read here.
    hides_file = False

    @property
    def queries(self) -> int | None:
        """The records sent to it so far, where those are counted."""
        return None

    @abstractmethod
    def raw(self, X: Any) -> Any:
        """An array with a row per record, or a frame whose columns may name the classes."""

    def served_labels(self, X: Any) -> Any:
        """Return its own predicted labels, or None if they are simply its highest scores."""
        return None

    def arrays(self) -> Iterator[NDArray[Any]]:
        """The numbers in its file."""
        return iter(())

    def support_vectors(self) -> NDArray[Any] | None:
        return None

    def in_use(self, cache: Path | None) -> AbstractContextManager[None]:
        """Lasts for one audit."""
        return nullcontext()


class Function(Adapter):
    """`predict` is the method of the same object that gives labels, if there is one."""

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
    """For a model with named inputs: each column by itself, or else the whole table as its one."""
    frame = records.as_frame(X)
    if frame is not None and set(names) <= set(frame.columns):
        return {name: frame[name].to_numpy() for name in names}
    if len(names) > 1:
        raise InputError(f"The model has the inputs {listing(names)}. Give a frame with those.")
    return {names[0]: records.as_dense(X)}


def chosen_output(outputs: dict[str, Any], name: str | None) -> Any:
    """By default the scores: converters give a classifier's labels and probabilities together."""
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
