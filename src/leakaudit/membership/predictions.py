"""`audit_predictions` and `shadow_plan`: audits of a model that can't be called from here."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.core import inputs
from leakaudit.core.annotations import annotations, named_columns
from leakaudit.core.policy import Policy
from leakaudit.core.pool import Pool, build_pool, input_index
from leakaudit.core.preparation import Prepared, checked_outputs, limit_threads_and_warnings
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.membership.attacker import Attacker
from leakaudit.membership.attacks.base import Need
from leakaudit.membership.description import report_on
from leakaudit.membership.gathering import Gathered, side_knowledge
from leakaudit.membership.measurement import measure
from leakaudit.membership.options import Options
from leakaudit.models import records
from leakaudit.models.adapters import Function
from leakaudit.models.predictor import Predictor
from leakaudit.models.reading import Kind, classes_of
from leakaudit.report.document import Report
from leakaudit.shadows.assembly import Assembly
from leakaudit.shadows.plan import Plan, strata_of
from leakaudit.shadows.recipes import Shadow

MOST_CLASSES_SHARE = 0.1


def shadow_plan(
    member_labels: Any,
    nonmember_labels: Any,
    *,
    shadows: int = 16,
    person: Any = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Return which records each shadow must train on, so that they can be trained elsewhere.

    It has a row per record, members and then non-members, and a column per shadow that is true
    for its training rows. `person` is a pair of arrays; a shadow takes a person's rows together.
    """
    options = Options(shadows=shadows, person=person, seed=seed)
    labels = member_labels, nonmember_labels
    sets = [
        inputs.unpack((np.empty(len(y)), y), role)
        for y, role in zip(labels, inputs.ROLES, strict=True)
    ]
    y, named = np.concatenate([part.y for part in sets]), annotations(sets, options).person
    strata = pd.factorize(y, sort=True)[0]
    if y.dtype.kind in "iuf" and strata.max() > MOST_CLASSES_SHARE * len(y):
        strata = strata_of(y)
    people = None if named is None else pd.factorize(named.astype(str), sort=True)[0]
    plan = Plan.matching(len(sets[0].y) / len(y), seed)
    masks = [plan.masks(strata, index, people) for index in range(-(-shadows // plan.round_size))]
    index = input_index(*(len(part.y) for part in sets))
    return pd.DataFrame(np.concatenate(masks).T, index).add_prefix("shadow_")


def audit_predictions(
    members: tuple[Any, Any],
    nonmembers: tuple[Any, Any],
    *,
    features: tuple[Any, Any] | None = None,
    plan: Any = None,
    shadow_outputs: Sequence[Any] | None = None,
    attacks: str | Sequence[str] | None = None,
    outputs: Kind | None = None,
    classes: Sequence[Any] | None = None,
    by: Any = None,
    person: Any = None,
    ids: Any = None,
    max_tpr: float | None = None,
    at_fpr: float | None = None,
    fail_on_leak: bool = False,
    claimed_epsilon: float | None = None,
    member_share: float = 0.1,
    seed: int = 0,
    n_jobs: int | None = -1,
    **unknown: Any,
) -> Report:
    """Audit a model from its saved outputs. Other options are those of `audit_model`.

    Args:
        members: `(outputs, y)`: logits, probabilities, labels or predicted values, and the truth.
        nonmembers: The same for rows that the model never saw.
        features: The members' `X` and the non-members'. A pass needs them, and shadows.
        plan: What `shadow_plan` gave.
        shadow_outputs: For each column of `plan`, that shadow's outputs for each of its rows.
    """
    refuse_unknown(audit_predictions, unknown)
    options = Options(
        attacks=attacks,
        outputs=outputs,
        classes=classes,
        by=by,
        person=person,
        ids=ids,
        policy=Policy(max_tpr, at_fpr, fail_on_leak),
        claimed_epsilon=claimed_epsilon,
        member_share=member_share,
        seed=seed,
        n_jobs=n_jobs,
    )
    saved = [inputs.unpack(*pair) for pair in zip((members, nonmembers), inputs.ROLES, strict=True)]
    with limit_threads_and_warnings():
        prepared, failures = _prepared(saved, features, options), Failures("membership")
        candidates, target = prepared.pool.candidates, prepared.target
        observed = candidates.observation(prepared.outputs, np.float64)
        assembly = Assembly.around(candidates, target, prepared.outputs, observed, options.cores)
        has_shadows = shadow_outputs is not None
        # With shadows to compare with, labels can be attacked as the coarsest of scores.
        has = {Need.SCORES: not target.gives_labels or has_shadows}
        has |= {Need.CLASSES: target.classes is not None, Need.FEATURES: features is not None}
        attacker = Attacker(frozenset(need for need in has if has[need]), has_shadows)
        chosen, signals = attacker.attacks(options), assembly.signals()
        if plan is not None or has_shadows:
            masks, round_size = _checked_plan(plan, shadow_outputs, prepared.pool)
            assert shadow_outputs is not None
            shadows = [Shadow(number, mask, 0) for number, mask in enumerate(masks)]
            seen = [
                _observe_shadow(prepared, raw, number) for number, raw in enumerate(shadow_outputs)
            ]
            signals = assembly.with_shadows(shadows, seen, round_size)
        if features is not None:
            signals = signals.knowing(side_knowledge(prepared))
        result = measure(prepared, Gathered(signals, attacker, chosen), options, failures)
        return report_on(result, failures)


def _identity_model(classes: NDArray[Any] | None, kind: Kind | None) -> Predictor:
    """Make a model that returns its inputs, which are the saved outputs."""
    adapter = Function(lambda outputs: outputs, tensors=False)
    adapter.name = "saved predictions"
    return Predictor(adapter, classes, kind)


def _prepared(saved: list[inputs.RecordSet], features: Any, options: Options) -> Prepared:
    sets = saved
    if features is not None:
        if not isinstance(features, tuple | list) or len(features) != 2:
            raise InputError("features must be a pair: the members' X and the non-members'.")
        sets = [
            inputs.unpack((X, part.y), part.role) for X, part in zip(features, saved, strict=True)
        ]
    raw = records.stack(*(X for X, _ in inputs.model_inputs(None, saved)))
    if missing := int(pd.isna(records.as_dense(raw)).sum()):
        raise InputError(f"{missing:,} outputs are missing or NaN. Give every record's outputs.")
    table = records.pandas_if_frame(raw)
    classes = classes_of(table, saved[0].y, options.outputs, options.class_array)
    target = _identity_model(classes, options.outputs)
    for part in sets:
        inputs.check_labels(part, target.classes, were_trained_on=part is sets[0])
    if features is None:
        # Equal outputs don't make two records the same, so each gets a random number as features.
        shuffled = np.random.default_rng(options.seed).permutation(raw.shape[0])
        numbers = np.split(shuffled, [len(saved[0].y)])
        labelled = [(X[:, None], part.y) for X, part in zip(numbers, saved, strict=True)]
    else:
        labelled = inputs.model_inputs(None, sets, named_columns(options)[0])
    pool = build_pool(labelled[0], labelled[1], target.classes, annotations(sets, options))
    named = options.classes is not None
    outputs = checked_outputs(target, pool, named, records.take(raw, pool.source))
    return Prepared(None, target, pool, outputs, target.access, None)


def _checked_plan(
    plan: Any, outputs: Sequence[Any] | None, pool: Pool
) -> tuple[NDArray[np.bool_], int]:
    """Return the plan as shadows by candidates, and the size of a round."""
    if plan is None or outputs is None:
        raise InputError("Give plan and shadow_outputs together. `shadow_plan` makes the plan.")
    masks, shape = records.as_dense(plan), (len(pool.position), len(outputs))
    if masks.shape != shape or not np.isin(masks, (0, 1)).all():
        raise InputError(
            f"The plan has shape {masks.shape}, for {shape[0]} records and {shape[1]} shadows'"
            " outputs. Give the columns of the plan whose shadows you trained, with all of its"
            " rows."
        )
    for size in (2, 4, shape[1]):
        divides = size and shape[1] % size == 0
        counts = masks.reshape(len(masks), -1, size).sum(axis=2) if divides else 0
        if np.ptp(counts) == 0 and 0 < np.max(counts) < size:
            return masks[pool.source].T.astype(bool), size
    raise InputError(
        "In this plan, some records are in more shadows than others. Use `shadow_plan`, and train"
        " its shadows in whole groups of four."
    )


def _observe_shadow(prepared: Prepared, raw: Any, number: int) -> Any:
    pool, raw, classes = prepared.pool, records.as_table(raw), prepared.target.classes
    if raw.shape[:1] != pool.position.shape:
        raise InputError(
            f"Shadow {number} has outputs of shape {raw.shape}. Give them for all"
            f" {len(pool.position)} records, in the plan's order."
        )
    if classes is not None:
        classes = classes_of(records.pandas_if_frame(raw), classes, None, classes)
    outputs = checked_outputs(
        _identity_model(classes, None), pool, True, records.take(raw, pool.source)
    )
    return pool.candidates.observation(outputs)
