"""`audit_reconstruction`"""

import math
from collections.abc import Sequence
from typing import Any

from leakaudit.attribute.checks import control_findings, evidence
from leakaudit.attribute.inversion import contact_sheet
from leakaudit.attribute.likeness import ReconstructionResult, measure
from leakaudit.core.conclusion import conclude
from leakaudit.core.description import Description, Metric, Question
from leakaudit.core.model_options import ModelOptions
from leakaudit.core.policy import Policy
from leakaudit.core.preparation import prepare_inputs
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.findings import Finding, Status, doubt_if, leak_if
from leakaudit.models.pytorch.module import TorchModel
from leakaudit.report import numbers
from leakaudit.report.contents import Untested
from leakaudit.report.document import Report
from leakaudit.report.numbers import with_interval
from leakaudit.stats.figures import quoted_fpr, tpr_figure

QUESTION = Question(
    "reconstruction",
    "Can detail of the training pictures be rebuilt from this model?",
    "detail of the training pictures can be rebuilt from the model",
    "No detail of single training pictures was found in the reconstructions.",
)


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
        train: How to train a reference model on the non-members, which a pass needs.
        shape: A picture's, such as (28, 28), if the records are flat.
    """
    refuse_unknown(audit_reconstruction, unknown)
    policy, failures = Policy(fail_on_leak=fail_on_leak), Failures("reconstruction")
    options = ModelOptions(train=train, classes=classes, policy=policy, seed=seed)
    with prepare_inputs(model, members, nonmembers, options) as prepared:
        target, found = prepared.target, prepared.pool.candidates.X.shape[1:]
        is_classifier = target.classes is not None and not target.gives_labels
        if not (is_classifier and isinstance(target.model, TorchModel)):
            raise InputError("Reconstruction follows gradients. Give a torch image classifier.")
        shape = shape or found
        if len(shape) not in (2, 3) or math.prod(shape) != math.prod(found):
            raise InputError(f"The records have shape {found}. Give `shape`, that of one picture.")
        described = prepared.origin(seed)
        described += _describe(measure(prepared, seed, failures), shape)
    return conclude(QUESTION, described, policy, failures)


def _describe(result: ReconstructionResult, shape: Sequence[int]) -> Description:
    gaps, auc, leak = result.gaps, result.gaps.whole.estimate, result.gaps.leak
    metrics = {
        "auc": Metric("AUC: members resemble the reconstruction more than non-members do", auc),
        "recognizable": Metric("Classes whose reconstruction is recognizable", result.recognizable),
    }
    if reference := result.reference_recognizable:
        metrics["reference_recognizable"] = Metric(
            "The same for a reference model", reference, None
        )
    detail = (
        "How much a picture resembles its class's reconstruction tells members from non-members"
        f" with an AUC of {with_interval(auc)}, where guessing has 0.5."
    )
    if worst := gaps.worst:
        metrics["worst_class_auc"] = Metric("AUC in the most exposed class", worst.estimate)
        detail += f" The most exposed is {worst.group}, at {with_interval(worst.estimate)}."
    roc = (leak or gaps.whole).roc
    gap = Finding(
        "reconstruction.member_gap",
        leak_if(leak),
        "Detail of the training pictures",
        f"{detail} {evidence(gaps)}",
        "Look at private/reconstructions.png. Train with differential privacy, or give out only"
        " labels." * bool(leak),
        "The attacker can follow the gradient of the model's confidence, and knows the mean"
        " picture.",
        {"auc": auc},
        role="attack",
        summary="Pictures rebuilt from the model carry detail of its training set." * bool(leak),
        test=gaps.test,
        exposure=tpr_figure(quoted_fpr(roc.n_nonmembers)).estimate(roc),
    )
    count, blank = len(result.pictures[0]), int((~result.pictures[0].any(axis=1)).sum())
    shows = result.recognizable.numbers()[1] > 1 / count
    # With three classes or fewer, even a perfect result could be chance.
    otherwise = Status.NONE_DETECTED if count > 3 else Status.NOT_APPLICABLE
    classes = Finding(
        "reconstruction.classes",
        Status.NOTED if shows else otherwise,
        "What the classes look like",
        f"{numbers.value(result.recognizable)} of the {count} reconstructions are most like their"
        " own class among pictures that the model never saw.",
        "If a class is one person, that is their likeness, and holding some of their pictures out"
        " won't hide it. Don't share the file or exact scores." * shows,
        estimates={"recognizable": result.recognizable},
        role="note",
        summary="The model shows what its classes look like. This holds for any picture of a"
        " class, in the training data or not." * shows,
    )
    gradients = Finding(
        "reconstruction.gradients",
        doubt_if(blank),
        "The model hides its gradients" if blank else "The gradients could be followed",
        f"{blank or 'None'} of the {count} reconstructions stayed blank.",
        "Give a module that returns its logits, without rounding or clipping." * bool(blank),
        checks="attacker",
    )
    planted = "detail of the training pictures added to the reconstructions"
    controls = control_findings("reconstruction", gaps, "the AUC", planted, "Give more pictures.")
    about = (
        "A row per class: its reconstruction, any reference model's, the members' mean and the"
        " non-members'. Each is the difference from the mean of all pictures"
    )
    return Description(
        findings=[gap, classes, gradients, *controls],
        metrics=metrics,
        certainty=detail,
        untested=[Untested("Generative priors", "With one, an attacker gets sharper pictures.")],
        private={"reconstructions.png": (about, contact_sheet(result.pictures, shape))},
    )
