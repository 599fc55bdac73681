"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

COLUMN, FILE, FUNCTION, NAMES = "COLUMN", "FILE", "MODULE:NAME", "A,B"
AUDIT_FOLDER = Path("audit")

Model = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A skops, ONNX, safetensors or booster file; a pickle with --trust; an endpoint's URL;"
        " or module:function.",
    ),
]
Members = Annotated[Path, Option(metavar=FILE, help="The training rows: a table, or .npz.")]
Nonmembers = Annotated[Path, Option(metavar=FILE, help="Rows held out of training.")]
Label = Annotated[str, Option(metavar=COLUMN, help="The column that the model predicts.")]
Names = Annotated[
    str | None, Option(metavar=NAMES, help="The columns, for files without a header.")
]
Out = Annotated[Path, Option(metavar="FOLDER", help="Where the report goes.")]
Train = Annotated[
    str | None,
    Option(metavar=FUNCTION, help="Your train(X, y, seed) or TorchRecipe. Default: a clone."),
]
Module = Annotated[
    str | None,
    Option(metavar=FUNCTION, help="Makes the module for safetensors weights. Default: --train."),
]
Trust = Annotated[bool, Option("--trust", help="Let the model file run code.")]
Access = Annotated[
    Literal["labels", "scores", "model"] | None,
    Option(help="What the attacker gets: labels, scores or model. Default: the most."),
]
Attacks = Annotated[
    str | None, Option(metavar=NAMES, help="Attacks to run. Default: all that suit.")
]
Shadows = Annotated[int | None, Option(help="How many shadows. Default: until more stop helping.")]
Outputs = Annotated[
    Literal["logits", "probabilities", "labels", "values"] | None,
    Option(help="logits, probabilities, labels or values. Default: inferred."),
]
Classes = Annotated[str | None, Option(metavar=NAMES, help="The label of each output, in order.")]
By = Annotated[str | None, Option(metavar=NAMES, help="Columns whose subgroups to compare.")]
Person = Annotated[str | None, Option(metavar=COLUMN, help="The person that each row is about.")]
Ids = Annotated[str | None, Option("--ids", metavar=COLUMN, help="Your name for each row.")]
MaxTpr = Annotated[
    float | None, Option(help="Fail unless every attack's TPR is surely below this.")
]
AtFpr = Annotated[float | None, Option(help="The FPR for --max-tpr. Default: 0.01.")]
FailOnLeak = Annotated[bool, Option("--fail-on-leak", help="Fail unless no leak is detected.")]
ClaimedEpsilon = Annotated[float | None, Option(help="A claim of differential privacy to test.")]
MemberShare = Annotated[float, Option(help="Share of members among an attacker's suspects.")]
SampleWeight = Annotated[
    str | None, Option(metavar=COLUMN, help="The rows' weights, or 'balanced'.")
]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to train on.")]
Fleets = Annotated[bool, Option(help="Whether to use faster trainers where they exist.")]
Seed = Annotated[int, Option(help="The seed of every random choice.")]
Jobs = Annotated[int, Option(help="Cores to use; -1 for all.")]


@dataclass(frozen=True)
class ModelFiles:
    model: Model
    members: Members
    nonmembers: Nonmembers
    label: Label
    names: Names = None
    out: Out = AUDIT_FOLDER
    train: Train = None
    module: Module = None

    @property
    def paths(self) -> list[Path]:
        return [Path(self.model), self.members, self.nonmembers]


@dataclass(frozen=True)
class ModelInputs(ModelFiles):
    trust: Trust = False
    sample_weight: SampleWeight = None
    person: Person = None
    ids: Ids = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take dataclasses, whose fields become options on its command line."""
    declared = signature(command).parameters
    groups: Any = {name: p.annotation for name, p in declared.items() if is_dataclass(p.annotation)}

    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    options: list[Parameter] = []
    for name, parameter in declared.items():
        options += signature(groups[name]).parameters.values() if name in groups else [parameter]
    flat: Any = wraps(command)(run)
    flat.__signature__ = Signature([one.replace(kind=Parameter.KEYWORD_ONLY) for one in options])
    flat.__annotations__ = {one.name: one.annotation for one in options}
    return run


def listed(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip() for name in names.split(",") if name.strip()]
