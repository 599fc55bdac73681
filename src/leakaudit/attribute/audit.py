"""`audit_attribute`"""

from collections.abc import Sequence
from typing import Any

from leakaudit.attribute.description import describe
from leakaudit.attribute.measurement import measure
from leakaudit.attribute.secret import Secret
from leakaudit.core.conclusion import conclude
from leakaudit.core.description import Question
from leakaudit.core.model_options import ModelOptions
from leakaudit.core.policy import Policy
from leakaudit.core.preparation import prepare_inputs
from leakaudit.errors import refuse_unknown
from leakaudit.failures import Failures
from leakaudit.models.reading import Kind
from leakaudit.report.document import Report


def audit_attribute(
    model: Any,
    members: Any,
    nonmembers: Any,
    *,
    secret: str | int | Sequence[str | int],
    columns: Sequence[str] | None = None,
    tolerance: float | None = None,
    train: Any = None,
    outputs: Kind | None = None,
    classes: Sequence[Any] | None = None,
    sample_weight: Any = None,
    person: Any = None,
    ids: Any = None,
    fail_on_leak: bool = False,
    seed: int = 0,
    n_jobs: int | None = -1,
    **unknown: Any,
) -> Report:
    """Test whether a model gives away one column of its training records, given the others.

    Options that aren't described here are those of `audit_model`.

    Args:
        secret: The column's name, or its position in an array. A list is one secret that is
            spread over several columns, as by one-hot encoding.
        columns: Names for an array's columns.
        tolerance: How far a guess of a number may be off. By default a number with more than
            12 values gets a quarter of its standard deviation.
        train: How to train the reference models, if not as a clone of the estimator. A pass
            needs them.
    """
    refuse_unknown(audit_attribute, unknown)
    options = ModelOptions(
        train=train,
        outputs=outputs,
        classes=classes,
        sample_weight=sample_weight,
        person=person,
        ids=ids,
        policy=Policy(fail_on_leak=fail_on_leak),
        seed=seed,
        n_jobs=n_jobs,
    )
    failures = Failures("attribute")
    with prepare_inputs(model, members, nonmembers, options) as prepared:
        column = Secret.of(prepared.pool.candidates.X, secret, tolerance, columns)
        described = prepared.origin(seed)
        described += describe(measure(prepared, column, options, failures), column, prepared.pool)
    question = Question(
        "attribute",
        f"Does this model give away the {column.name} of those in its training data?",
        f"being in the training data gives away a person's {column.name}",
        f"No attack guessed {column.name} clearly better for those in the training data.",
    )
    return conclude(question, described, options.policy, failures)
