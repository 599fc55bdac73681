"""Options that the unlearning commands share."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

METHODS = "retrain, sisa, certified, newton, ascent, finetune, or your own as module:function"

Ids = Annotated[
    str | None, Option("--ids", metavar="COLUMN", help="The column of ids, which is not a feature.")
]


@dataclass(frozen=True)
class MethodSettings:
    steps: Annotated[int | None, Option(help="Steps of ascent (default 10) or newton (1).")] = None
    learning_rate: Annotated[
        float | None, Option(help="The step size of ascent (default 0.01) or finetune (0.001).")
    ] = None
    epochs: Annotated[int | None, Option(help="Epochs of finetune. Default: 2.")] = None
