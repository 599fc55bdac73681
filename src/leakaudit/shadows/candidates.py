"""The records that an attacker is asked about, with no hint of which are members."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.io.fingerprint import fingerprint
from leakaudit.models import records
from leakaudit.models.outputs import aligned, log_softmax
from leakaudit.models.predictor import Predictor
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.plan import strata_of
from leakaudit.shadows.probes import Probes


@dataclass(frozen=True)
class Candidates:
    """The records, sorted by the `hashes` of their content. `labels` index into `classes`.

    For a `regression`, `classes` are the distinct values. `people` numbers each record's
    person, where a person may have several. `tensors` is whether the caller gave tensors.
    """

    X: Any
    labels: NDArray[np.intp]
    classes: NDArray[Any]
    hashes: NDArray[np.uint64]
    regression: bool = False
    people: NDArray[np.intp] | None = None
    weights: NDArray[np.float64] | None = None
    tensors: bool = False
    probes: Probes = field(default_factory=Probes)

    @cached_property
    def digest(self) -> str:
        data = self.hashes, self.classes.tolist(), records.layout(self.X), self.tensors
        return fingerprint((data, self.people, self.weights, self.probes.identity()))

    @cached_property
    def y(self) -> NDArray[Any]:
        return self.classes[self.labels]

    @cached_property
    def strata(self) -> NDArray[np.intp]:
        """Groups to spread evenly over the shadows: classes, or ranges of a regression's values."""
        return strata_of(self.y) if self.regression else self.labels

    @cached_property
    def scale(self) -> float:
        """The unit of a regression's residuals."""
        return float(self.y.std()) or 1.0

    def query(self, model: Predictor, X: Any = None) -> NDArray[np.float64]:
        """Return log-probabilities or predicted values for `X`, by default the candidates."""
        if (model.classes is None) != self.regression:
            raise ValueError("One model is a classifier and the other a regressor.")
        ask = model.served_labels if self.probes.labels_only else model.outputs
        outputs = ask(records.copied(self.X) if X is None else X)
        if model.classes is None:
            return outputs
        columns = records.positions(model.classes, self.classes)
        if (columns < 0).any():
            raise ValueError("The model has classes that are not among the labels.")
        return aligned(outputs, columns, len(self.classes))

    def observe(
        self, model: Predictor, outputs: NDArray[np.float64] | None = None, dtype: type = np.float32
    ) -> Observation:
        """Query the model with every probe. Pass `outputs` if they are already known."""
        outputs = self.query(model) if outputs is None else outputs
        if views := self.probes.augmented:
            seen = [outputs, *(self.query(model, records.copied(view)) for view in views)]
            mean = np.mean(seen, axis=0)
            outputs = mean if self.regression else log_softmax(mean)
        robustness = None
        if self.probes.label_queries:
            right = (outputs.argmax(axis=1) == self.labels).astype(np.intp)
            for copies in self.probes.noisy_copies(self.X):
                predicted = self.query(model, copies).argmax(axis=1).reshape(-1, len(self.labels))
                right += (predicted == self.labels).sum(axis=0)
            robustness = np.log((right + 0.5) / (self.probes.label_queries - right + 0.5))
        return self.observation(outputs, dtype, robustness)

    def class_name(self, at: int) -> str:
        """A class's label can be a person's name, so only a label that is its position is shown."""
        if self.classes.tolist() == list(range(len(self.classes))):
            return f"class {at}"
        if len(self.classes) == 2:
            sizes = np.bincount(self.labels, minlength=2)
            return f"the {'rarer' if at == sizes.argmin() else 'commoner'} class"
        return f"class number {at + 1}"

    def observation(
        self, outputs: NDArray[np.float64], dtype: type = np.float32, robustness: Any = None
    ) -> Observation:
        if self.regression:
            return Observation.of_residuals((outputs - self.y) / self.scale, dtype)
        return Observation.of(self.probes.shown(outputs), self.labels, dtype, robustness)
