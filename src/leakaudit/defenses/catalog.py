"""The defenses that suit a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from leakaudit.core.preparation import Prepared
from leakaudit.defenses.masking import Mask
from leakaudit.defenses.rows import MEMBER, MORE, Records, Selection
from leakaudit.defenses.stacking import stacked
from leakaudit.errors import InputError, listing
from leakaudit.models import regularization
from leakaudit.models.features import is_numeric, learners_view
from leakaudit.models.hardening.rewriting import can_get_noise
from leakaudit.models.trainer import Trainer
from leakaudit.report.contents import Untested

FAMILIES = {
    "hardening": "Hardening",
    "regularization": "Regularization",
    "dropout": "Dropout",
    "stacking": "Model stacking",
    "data": "Less, more or deduplicated data",
    "masking": "Output masking",
    "onion": "Removing the riskiest",
    "dp": "DP-SGD",
}
TITLES = {"none": "No defense", **FAMILIES, "own": "Your own"}


@dataclass(frozen=True)
class Defense:
    """How to train, on which rows, any mask to serve it behind, and whether to harden it."""

    name: str
    family: str
    trainer: Trainer
    rows: Selection = "same"
    mask: Mask | None = None
    hardens: bool = False


def defenses_for(
    prepared: Prepared, trainer: Trainer, everyone: Records, asked: Any
) -> tuple[list[Defense], list[Untested]]:
    """`asked` has families' names, and mappings from a name to the user's own recipe."""
    items = [asked] if isinstance(asked, str | Mapping) else FAMILIES if asked is None else asked
    families = [item for item in items if not isinstance(item, Mapping)]
    own = [
        Defense(str(name), "own", Trainer.of(train, f"The defense {name!r}"))
        for item in items
        if isinstance(item, Mapping)
        for name, train in item.items()
    ]
    unknown = [item for item in families if not isinstance(item, str) or item not in FAMILIES]
    if unknown or not (families or own):
        raise InputError(
            f"There is no defense {listing(unknown or [''])}. Choose from {listing(FAMILIES)}, or"
            " give your own as {name: recipe}."
        )
    defenses, untested = [], []
    for family, title in FAMILIES.items():
        if family not in families:
            untested.append(Untested(title, "It was not asked for."))
            continue
        try:
            defenses += _family(family, prepared, trainer, everyone)
        except InputError as why:
            if asked is not None:
                raise InputError(f"The defense {family!r} can't run. {why}") from None
            untested.append(Untested(title, str(why)))
    return [_for_the_file(one, prepared) for one in defenses + own], untested


def _for_the_file(defense: Defense, prepared: Prepared) -> Defense:
    """Hardening reads the members again, which would void a claim of differential privacy."""
    is_spared = defense.mask or defense.trainer.epsilon or defense.family == "onion"
    return replace(defense, hardens=prepared.access == "model" and not is_spared)


def _family(family: str, prepared: Prepared, trainer: Trainer, everyone: Records) -> list[Defense]:
    if family == "hardening":
        _require(prepared.access == "model", "an attacker who has the model's file")
        _require(can_get_noise(prepared.model), "a tree model that `harden` takes")
        _require(not trainer.epsilon, "a model that claims no epsilon")
        return [Defense("Hardening alone", family, trainer)]
    if family == "data":
        repeats = pd.Index(everyone.hashes[everyone.role == MEMBER]).has_duplicates
        selections: dict[str, Selection] = {"Half of the data": "half"}
        selections |= {"More data": "more"} if MORE in everyone.role else {}
        selections |= {"Deduplication": "distinct"} if repeats else {}
        return [Defense(name, family, trainer, rows) for name, rows in selections.items()]
    if family == "onion":
        return [Defense("Without the riskiest tenth", family, trainer, "safest")]
    if family == "masking":
        return [Defense(name, family, trainer, mask=one) for name, one in _masks(prepared).items()]
    recipes = _recipes(family, prepared, trainer, everyone)
    return [Defense(name, family, Trainer.of(recipe)) for name, recipe in recipes.items()]


def _recipes(
    family: str, prepared: Prepared, trainer: Trainer, everyone: Records
) -> dict[str, Any]:
    source = trainer.source
    if family == "regularization":
        _require(trainer.kind != "function", "an estimator or a TorchRecipe")
        variants = regularization.variants_of(trainer)
        _require(variants, "a known kind of model, with a setting left to tighten")
        return variants
    if family == "stacking":
        _require(prepared.target.classes is not None, "a classifier")
        _require(everyone.weights is None, "a model without sample weights")
        features = learners_view(source, everyone.X, everyone.y)
        _require(is_numeric(features), "features that are numbers at the model's last step")
        return {FAMILIES[family]: stacked(trainer)}
    _require(trainer.kind == "torch", "a TorchRecipe")
    if family == "dropout":
        from leakaudit.defenses.dropout import with_dropout

        return {f"Dropout {rate}": with_dropout(source, rate, rate) for rate in (0.2, 0.5)}
    from leakaudit.defenses.private_training import PrivateRecipe
    from leakaudit.defenses.sensitivity import check_sensitivity

    recipes = {f"DP-SGD, epsilon {epsilon}": PrivateRecipe(source, epsilon) for epsilon in (8, 1)}
    check_sensitivity(source, everyone.X, everyone.y)
    return recipes


def _masks(prepared: Prepared) -> dict[str, Mask]:
    target, candidates = prepared.target, prepared.pool.candidates
    if target.classes is None or prepared.access == "labels":
        raise InputError("It needs a classifier that gives scores.")
    masks = {"Labels only": Mask(top=0)}
    # The other masks are attacked through the top score, which a tuned threshold doesn't serve.
    if (target.served_labels(candidates.X).argmax(axis=1) == prepared.outputs.argmax(axis=1)).all():
        masks["Scores to one decimal"] = Mask(decimals=1)
        masks |= {
            f"Top {n} of the scores": Mask(top=n) for n in (3, 1) if n < len(target.classes) - 1
        }
    return masks


def _require(condition: object, what: str) -> None:
    if not condition:
        raise InputError(f"It needs {what}.")
