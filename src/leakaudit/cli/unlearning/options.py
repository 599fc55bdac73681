"""Options that the unlearning commands share."""

from typing import Annotated

from typer import Option

METHODS = "retrain, sisa, certified, newton, ascent, finetune, or your own as module:function"

Ids = Annotated[
    str | None, Option("--ids", metavar="COLUMN", help="The column of ids, which is not a feature.")
]
Steps = Annotated[int | None, Option(help="Steps of ascent (default 10) or of newton (1).")]
LearningRate = Annotated[
    float | None, Option(help="For ascent (default 0.01) or finetune (0.001).")
]
Epochs = Annotated[int | None, Option(help="For finetune. Default: 2.")]
