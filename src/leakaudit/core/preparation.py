"""The model under audit with its records: checked, pooled and queried once."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.core import inputs
from leakaudit.core.annotations import annotations, named_columns
from leakaudit.core.description import Description
from leakaudit.core.model_options import ModelOptions
from leakaudit.core.pool import Pool, build_pool
from leakaudit.errors import InputError, as_bad_input
from leakaudit.io.fingerprint import fingerprint
from leakaudit.models.adapters import ACCESS, Access, Adapter
from leakaudit.models.predictor import Predictor, adapted, estimator_classes
from leakaudit.models.reading import refuse_swapped_classes
from leakaudit.models.trainer import Trainer
from leakaudit.models.unwrapping import unwrapped
from leakaudit.numerics.threads import one_core_each
from leakaudit.shadows.probes import Probes


@dataclass(frozen=True)
class Prepared:
    """`model` is all that the file holds, and `target` the part that gave `outputs`.

    `whole_pool` is set if `pool` is only the part of it that the attacker holds.
    """

    model: Any
    target: Predictor
    pool: Pool
    outputs: NDArray[np.float64]
    access: Access
    trainer: Trainer | None
    whole_pool: Pool | None = None

    def knowing(self, share: float) -> "Prepared":
        """Keep only the records that an attacker with this share of the pool holds."""
        if share == 1:
            return self
        kept = self.pool.random_share(share)
        if len(np.unique(self.pool.is_member[kept])) < 2:
            raise InputError(f"With knows={share}, one of the sets is empty. Give a larger share.")
        pool, outputs = self.pool.among(kept), self.outputs[kept]
        return replace(self, pool=pool, outputs=outputs, whole_pool=self.pool)

    def further_records(self, pair: Any, role: str) -> inputs.RecordSet:
        """Check another set of records, and give it the columns that the pool has."""
        candidates, further = self.pool.candidates, inputs.unpack(pair, role)
        known = inputs.RecordSet(candidates.X, candidates.y, "members")
        return replace(further, X=inputs.model_inputs(self.target.model, [known, further])[1][0])

    def origin(self, seed: int) -> Description:
        """Describe what was audited, so that the audit can be repeated."""
        pool, hashes = self.pool, self.pool.candidates.hashes
        sizes = dict(zip(("members", "nonmembers"), pool.sizes, strict=True))
        return Description(
            provenance={"model": self.target.name, "records": sizes, "seed": seed},
            libraries=self.target.libraries,
            digests={
                "members": fingerprint(hashes[pool.is_member]),
                "nonmembers": fingerprint(hashes[~pool.is_member]),
                "model_outputs": fingerprint(self.outputs),
            },
        )


@contextmanager
def prepare_inputs(
    model: Any, members: Any, nonmembers: Any, options: ModelOptions
) -> Iterator[Prepared]:
    sets = [
        inputs.unpack(*given) for given in zip((members, nonmembers), inputs.ROLES, strict=True)
    ]
    model = adapted(model, sets[0].tensors)
    in_use = model.in_use(options.cache_folder) if isinstance(model, Adapter) else nullcontext()
    with limit_threads_and_warnings(), in_use:
        if not isinstance(model, Adapter):
            estimator_classes(model)
        plain = unwrapped(model, has_file=options.access in (None, "model"))
        labelled = inputs.model_inputs(plain, sets, *named_columns(options))
        notes = annotations(sets, options)
        with wrap_prediction_errors():
            target = Predictor.of(plain, *labelled[0], options.outputs, options.class_array)
        for part in sets:
            inputs.check_labels(part, target.classes, were_trained_on=part is sets[0])
        pool = build_pool(labelled[0], labelled[1], target.classes, notes, sets[0].tensors)
        if options.access == "labels":
            if target.classes is None:
                raise InputError("A regressor has no labels to attack. Give access='scores'.")
            pool = replace(pool, candidates=replace(pool.candidates, probes=Probes(True)))
        outputs = checked_outputs(target, pool, options.classes is not None)
        if options.access and ACCESS.index(options.access) > ACCESS.index(target.access):
            raise InputError(
                f"access is {options.access!r}, but this model gives no more than its"
                f" {target.access}. Give the model itself, or leave access out."
            )
        trainer = Trainer.for_model(options.train, target)
        yield Prepared(model, target, pool, outputs, options.access or target.access, trainer)


def checked_outputs(
    target: Predictor, pool: Pool, classes_are_named: bool, X: Any = None
) -> NDArray[np.float64]:
    """Query the target for the candidates, or for `X` in their place."""
    with wrap_prediction_errors():
        outputs = pool.candidates.query(target, X)
        pool.candidates.observation(outputs)
    if not target.is_estimator and not classes_are_named and target.classes is not None:
        members = pool.is_member
        refuse_swapped_classes(outputs[members].argmax(axis=1), pool.candidates.labels[members])
    return outputs


def wrap_prediction_errors() -> AbstractContextManager[None]:
    return as_bad_input(
        "The model can't predict these records",
        "Give the features that it was fitted on, with the same types, in both sets.",
    )


@contextmanager
def limit_threads_and_warnings() -> Iterator[None]:
    """Dozens of shadows would repeat every warning that fitting the model already gave."""
    # scikit-learn's threads reset the filters, so what gets past them is caught too.
    with warnings.catch_warnings(record=True, action="ignore"), one_core_each():
        yield
