"""The options that say what a model is, and how its records were used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.core.options import RunOptions, choice_problems
from leakaudit.models.adapters import ACCESS, Access
from leakaudit.models.reading import KINDS, Kind
from leakaudit.models.trainer import trainer_problems


@dataclass(frozen=True, kw_only=True)
class ModelOptions(RunOptions):
    train: Any = None
    access: Access | None = None
    outputs: Kind | None = None
    classes: Sequence[Any] | None = None
    sample_weight: Any = None
    by: Any = None
    person: Any = None
    ids: Any = None

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        yield from trainer_problems("train", self.train)
        yield from choice_problems("access", self.access, ACCESS)
        yield from choice_problems("outputs", self.outputs, KINDS)

    @property
    def class_array(self) -> NDArray[Any] | None:
        return None if self.classes is None else np.asarray(self.classes)
