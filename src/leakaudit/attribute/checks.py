"""The findings on whether an attribute or reconstruction audit can be trusted."""

from collections.abc import Iterator

from leakaudit.attribute.gaps import MemberGaps
from leakaudit.core import controls
from leakaudit.findings import Finding, doubt_if
from leakaudit.report.numbers import p_value, with_interval


def evidence(gaps: MemberGaps) -> str:
    explained = gaps.test.rejects and not gaps.leak
    return (
        f"Allowing for the number of tests, p {p_value(gaps.test.adjusted)}."
        + " The difference between the two sets could explain that." * explained
    )


def control_findings(
    audit: str, gaps: MemberGaps, measure: str, planted: str, remedy: str
) -> Iterator[Finding]:
    """`measure` names the gap, `planted` the planted leak, and `remedy` helps if that is unseen."""
    roc, unseen = gaps.whole.roc, not (gaps.planted.test.rejects or gaps.leak)
    yield controls.sample_size(audit, roc.n_members, roc.n_nonmembers, "Audit again with more.")
    yield controls.swapped_sets(audit, gaps.reversed_auc)
    yield gaps.split.finding(audit)
    if gaps.reversed_auc is not None:
        return
    yield Finding(
        f"{audit}.power",
        doubt_if(unseen),
        "A planted leak went unseen" if unseen else "The audit can see a leak",
        f"With {planted}, {measure} is {with_interval(gaps.planted.estimate)}.",
        remedy * unseen,
        checks="power",
    )
    if gaps.leak:
        return
    title, advice = "The training recipe shows no leak either", ""
    if gaps.recipe is None:
        title = "There was no reference model"
        detail = "Only retraining can show that the model wasn't trained on the non-members too."
        advice = "Say how the model is trained, with train(X, y, seed) or --train."
    else:
        figure = f"{with_interval(gaps.recipe.estimate)} for {gaps.recipe.group}"
        detail = f"On a reference model, trained the same way, {measure} is {figure}."
        if gaps.recipe.leaks:
            title = "Models trained the same way do leak, so this one may too"
            advice = (
                "Check whether the model was refitted on all of the rows, so that the non-members"
                " behave like members. If it wasn't, audit again with more non-members."
            )
    yield Finding(f"{audit}.recipe", doubt_if(advice), title, detail, advice, checks="data")
