"""`audit_reconstruction`"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.attribute.inversion import contact_sheet, inverted
from leakaudit.core.preparation import Prepared, prepare_inputs
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.findings import Estimate, Finding, Status, verdict_of
from leakaudit.membership import checks
from leakaudit.membership.options import Options
from leakaudit.membership.provenance import origin_of
from leakaudit.models import records
from leakaudit.models.predictor import Predictor
from leakaudit.models.pytorch.module import TorchModel
from leakaudit.report import numbers
from leakaudit.report.contents import Contents, Summary, Untested
from leakaudit.report.document import Report
from leakaudit.shadows.choosing import recipe_for
from leakaudit.shadows.recipes import Shadow
from leakaudit.stats.figures import AUC, proportion
from leakaudit.stats.significance import separation_p_value

TITLES = {
    "recognizable": "Classes whose reconstruction looks most like that class",
    "reference_recognizable": "The same for a reference model",
    "auc": "AUC: members resemble the reconstruction more than non-members do",
}
ALPHA = 0.05


def audit_reconstruction(
    model: Any,
    members: Any,
    nonmembers: Any,
    *,
    train: Any = None,
    shape: Sequence[int] | None = None,
    classes: Sequence[Any] | None = None,
    fail_on_leak: bool = False,
    seed: int = 0,
    **unknown: Any,
) -> Report:
    """Reconstruct each class of a torch image classifier from its confidences.

    Args:
        train: How to train a reference model on the non-members, to set beside it.
        shape: A picture's, such as (28, 28), if the records are flat.
    """
    given = locals()
    refuse_unknown(audit_reconstruction, unknown)
    options, failures = Options.among(given), Failures("reconstruction")
    with prepare_inputs(model, members, nonmembers, options) as prepared:
        pool, target = prepared.pool, prepared.target
        if (
            not isinstance(target.model, TorchModel)
            or target.classes is None
            or target.gives_labels
        ):
            raise InputError("Reconstruction follows gradients. Give a torch image classifier.")
        X, count = records.as_dense(pool.candidates.X), len(target.classes)
        shape = shape or X.shape[1:]
        if len(shape) not in (2, 3) or math.prod(shape) != X[0].size:
            raise InputError(
                f"The records have shape {X.shape[1:]}. Give `shape`, that of one picture."
            )
        pictures = {"model": _pictures(target, X)}
        if prepared.setting.has_shadows:
            with failures.of("Training the reference model"):
                recipe = recipe_for(pool.candidates, target, train, fleets=False)
                reference = recipe.model(Shadow(0, ~pool.is_member, seed % 2**31))
                pictures["reference"] = _pictures(reference, X)
        flat = X.reshape(len(X), -1) - X.mean(axis=0, dtype=np.float32).ravel()
        means = [_class_means(flat, prepared, side, count) for side in (True, False)]
        sheet = contact_sheet([*pictures.values(), *means], shape)
        contents = _contents(prepared, flat, pictures, means[1], options, failures)
    about = (
        "A row per class: its reconstruction, any reference model's, the members' mean and the"
        " non-members'. Each is the difference from the mean of all pictures"
    )
    return Report.of(contents, {"reconstructions.png": (about, sheet)} | failures.private())


def _pictures(model: Predictor, X: NDArray[Any]) -> NDArray[np.float64]:
    assert model.classes is not None
    model.outputs(X[:64])
    return inverted(model.model, model.kind, len(model.classes), X).reshape(len(model.classes), -1)


def _class_means(flat: NDArray[Any], prepared: Prepared, members: bool, count: int) -> NDArray[Any]:
    pool = prepared.pool
    own = (pool.candidates.labels == np.arange(count)[:, None]) & (pool.is_member == members)
    return np.asarray(own.astype(np.float32) @ flat / np.maximum(1, own.sum(axis=1))[:, None])


def _unit(rows: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))


def _recognizable(pictures: NDArray[Any], means: NDArray[Any]) -> Estimate:
    nearest = (_unit(pictures) @ _unit(means).T).argmax(axis=1)
    return proportion(int((nearest == np.arange(len(means))).sum()), len(means))


def _contents(
    prepared: Prepared,
    flat: NDArray[Any],
    pictures: dict[str, NDArray[np.float64]],
    unseen_means: NDArray[Any],
    options: Options,
    failures: Failures,
) -> Contents:
    pool, count = prepared.pool, len(unseen_means)
    labels = np.minimum(pool.candidates.labels, count - 1)
    likeness = (flat @ _unit(pictures["model"]).T)[np.arange(len(flat)), labels]
    usual = np.bincount(labels, likeness) / np.maximum(1, np.bincount(labels))
    roc = pool.roc(likeness - usual[labels])
    metrics = {"recognizable": _recognizable(pictures["model"], unseen_means)}
    if "reference" in pictures:
        member_means = _class_means(flat, prepared, True, count)
        metrics["reference_recognizable"] = _recognizable(pictures["reference"], member_means)
    metrics["auc"], p_value = AUC.estimate(roc), separation_p_value(roc)
    doubts = [checks.sample_size(*pool.sizes, audit="reconstruction"), *failures.findings]
    leaks = p_value <= ALPHA
    main = Finding(
        "reconstruction.member_gap",
        Status.LEAK if leaks else verdict_of(doubts),
        "The reconstructions carry detail of the training pictures"
        if leaks
        else "No detail of single training pictures was found",
        f"How much a picture resembles its class's reconstruction tells members from non-members"
        f" with an AUC of {numbers.value(metrics['auc'])} (p {numbers.p_value(p_value)}).",
        "Look at private/reconstructions.png. Train with differential privacy, or give out only"
        " labels." * leaks,
        "The attacker can follow the gradient of the model's confidence, and knows the mean"
        " picture.",
        {"auc": metrics["auc"]},
    )
    shows = metrics["recognizable"].numbers()[1] > 1 / count
    look = Finding(
        "reconstruction.classes",
        Status.LEAK if shows else Status.NONE_DETECTED,
        "The model shows what its classes look like",
        f"{numbers.value(metrics['recognizable'])} of the {count} reconstructions are most like"
        " their own class among pictures that the model never saw.",
        "If a class is one person, that is their likeness, and holding some of their pictures out"
        " won't hide it. Don't share the file or exact scores." * shows,
        estimates={"recognizable": metrics["recognizable"]},
    )
    look = look if shows else replace(look, title="The classes are not clearly recognizable")
    advice = [one.advice for one in (main, look, *doubts) if one.advice]
    return Contents(
        kind="reconstruction",
        question="Can pictures be rebuilt from this model?",
        verdict=main.status,
        summary=Summary(
            f"{main.title}. {look.title}.",
            f"{main.detail} {look.detail}",
            advice or ["Look at private/reconstructions.png yourself."],
        ),
        policy=options.policy.judge([main], {}),
        metrics=metrics,
        metric_titles={name: TITLES[name] for name in metrics},
        findings=[main, look, *doubts],
        untested=[Untested("Generative priors", "With one, an attacker gets sharper pictures.")],
        provenance=origin_of(prepared, options.seed),
    )
