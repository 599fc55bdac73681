"""What a bare array of outputs means: its kind, and the class of each column."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from leakaudit.errors import InputError, listing
from leakaudit.models import records
from leakaudit.models.outputs import log_softmax, safe_log
from leakaudit.spellings import match_categories, spelling

Kind = Literal["logits", "probabilities", "labels", "values"]
KINDS: tuple[Kind, ...] = ("logits", "probabilities", "labels", "values")
ROUNDING = 1e-6


def as_columns(raw: Any) -> NDArray[Any]:
    outputs = np.asarray(raw)
    if outputs.ndim == 0 or sum(side > 1 for side in outputs.shape[1:]) > 1:
        raise InputError(
            f"The outputs have shape {outputs.shape}. Give one row of scores, or one label or"
            " value, per record."
        )
    return outputs.reshape(len(outputs), -1)


def classes_of(
    raw: Any, y: NDArray[Any], kind: Kind | None, hint: NDArray[Any] | None = None
) -> NDArray[Any] | None:
    """Infer each output column's class from the training labels `y`, or None for a regression."""
    outputs, seen = as_columns(raw), np.unique(y) if y.dtype.kind != "O" else _sorted(y)
    width, is_number = outputs.shape[1], seen.dtype.kind in "biuf"
    is_whole = is_number and bool((seen % 1 == 0).all())
    if kind == "values" or (kind is None and hint is None and width == 1 and len(seen) > 2):
        if kind is None and (not is_number or (is_whole and _all_whole(outputs))):
            return seen
        if not is_number or width > 1:
            raise InputError("A regression needs one number per record, as output and as label.")
        return None
    if kind == "labels" or (width == 1 and kind is None and outputs.dtype.kind != "f"):
        return seen if hint is None else hint
    if (named := _named_by_columns(raw, seen if hint is None else hint)) is not None:
        return named
    positions = np.arange(max(width, 2))
    choices = hint, positions if is_whole and np.isin(seen, positions).all() else None, seen
    for classes in choices:
        if classes is not None and (
            len(classes) == len(positions) or (classes is hint and width == 1)
        ):
            return classes
    raise InputError(
        f"There are {width} outputs per record but {len(seen)} different labels:"
        f" {listing(seen, 5)}. Give `classes`, the label of each output in order. Models with"
        " several labels or targets per record can't be audited as one; audit each output by"
        " itself."
    )


def _sorted(y: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(pd.Index(pd.unique(y)).infer_objects().sort_values())


def _all_whole(outputs: NDArray[Any]) -> bool:
    return outputs.dtype.kind in "biu" or (outputs.dtype.kind == "f" and not (outputs % 1).any())


def _named_by_columns(raw: Any, classes: NDArray[Any]) -> NDArray[Any] | None:
    """Order the classes like the columns, if each column's name ends with one, as in `p_yes`."""
    if not isinstance(raw, pd.DataFrame) or raw.shape[1] != len(classes):
        return None
    names = [spelling(f"{label:g}" if isinstance(label, float) else label) for label in classes]
    order = [
        max(
            (at for at, name in enumerate(names) if f" {spelling(column)}".endswith(f" {name}")),
            key=lambda at: len(names[at]),
            default=-1,
        )
        for column in raw.columns
    ]
    return classes[order] if sorted(order) == list(range(len(classes))) else None


def kind_of(outputs: NDArray[Any], classes: NDArray[Any]) -> Kind:
    """Infer the kind: values between 0 and 1 are probabilities, and others are logits."""
    if outputs.shape[1] == 1 and (
        outputs.dtype.kind != "f"
        or (_all_whole(outputs) and pd.Index(outputs[:, 0]).isin(classes).all())
    ):
        return "labels"
    numbers = outputs.astype(np.float64)
    outside = (numbers < -ROUNDING) | (numbers > 1 + ROUNDING)
    return "logits" if outside.any() else "probabilities"


def as_log_probabilities(
    outputs: NDArray[Any], kind: Kind, classes: NDArray[Any]
) -> NDArray[np.float64]:
    if kind == "labels":
        labels = match_categories(pd.Series(outputs[:, 0]), tuple(classes.tolist()))
        columns = records.positions(labels, classes)
        if (columns < 0).any():
            raise InputError(
                f"The model predicts {listing(labels[columns < 0].unique(), 3)}, which is not among"
                f" the labels {listing(classes)}. Give the labels as the model spells them."
            )
        return safe_log(columns[:, None] == np.arange(len(classes)))
    numbers = outputs.astype(np.float64)
    if (numbers == np.inf).any():
        raise InputError("Some outputs are infinite. Give finite logits, or probabilities.")
    if kind == "logits":
        return log_softmax(np.maximum(numbers, -1e300))
    if (numbers < -ROUNDING).any() or (numbers > 1 + ROUNDING).any():
        raise InputError("Some probabilities are not between 0 and 1. Give outputs='logits'.")
    numbers = np.clip(numbers, 0, 1)
    return safe_log(numbers if numbers.shape[1] > 1 else np.hstack([1 - numbers, numbers]))


def refuse_swapped_classes(predicted: NDArray[np.intp], labels: NDArray[np.intp]) -> None:
    """Refuse output columns in the wrong order, which would hide a leak. Pass members only."""
    width = int(max(predicted.max(), labels.max())) + 1
    if len(labels) < 30 * width:
        return
    counts = np.bincount(labels * width + predicted, minlength=width**2).reshape(width, width)
    recall = counts / np.maximum(counts.sum(axis=1, keepdims=True), 30)
    best = recall[linear_sum_assignment(recall, maximize=True)]
    if (best - recall.diagonal()).max() > 0.4 and best.mean() > recall.diagonal().mean():
        raise InputError(
            "The outputs fit the members far better with the classes in another order. Give"
            " `classes`, the label of each output in order; for one output, the other class and"
            " then the one that it scores."
        )
