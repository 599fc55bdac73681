"""The findings on whether an unlearning audit can be trusted."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from leakaudit.findings import Finding, Status, doubt_if
from leakaudit.stats.figures import proportion
from leakaudit.unlearning.verification.erasure_tests import ErasureTests
from leakaudit.unlearning.verification.measurement import UnlearningResult

# With fewer unseen rows, a forgotten row that outscores all of them is still not significant.
FEWEST_UNSEEN = 125


def control_findings(result: UnlearningResult) -> Iterator[Finding]:
    """The likeliest mistakes come first, since the first screen gives the first few."""
    tests, unseen = result.tests, result.case.sizes[1]
    if tests and tests.models_seem_swapped:
        yield _doubt(
            "unlearning.swapped_models",
            "The old and new models seem to be swapped",
            "The model given as the old one looks retrained, and the new one remembers the rows.",
            "Give the model from before the erasure first, and the one from after it second.",
        )
    if tests and tests.reversed_auc is not None:
        yield _doubt(
            "unlearning.swapped_sets",
            "The forgotten and unseen rows seem to be swapped",
            f"An attack on the old model has an AUC of {tests.reversed_auc:.2f}, where guessing has"
            " 0.50: that model treats the unseen rows as its training data.",
            "Give the erased rows as forgotten, and rows that neither model saw as unseen.",
        )
    if result.options.unlearn is None:
        yield _doubt(
            "unlearning.no_procedure",
            "The unlearning procedure was not given",
            "An attacker who knows the procedure can look for traces that are particular to it."
            " This audit could not.",
            "Say how the rows were erased, with unlearn or --unlearn, such as 'retrain'.",
            checks="attacker",
        )
    if unseen < FEWEST_UNSEEN:
        yield _doubt(
            "unlearning.sample_size",
            "Too few unseen rows",
            f"With fewer than {FEWEST_UNSEEN} to compare with, a remembered row can go unnoticed.",
            "Give a few hundred unseen rows, and three for each forgotten row if you can.",
            checks="power",
        )
    if result.has_copies:
        yield _doubt(
            "unlearning.copies",
            "Some forgotten rows have copies among the retained rows",
            "They have copies more often than unseen rows do. Even a retrained model learns a"
            " person from a copy, so no test here can see it.",
            "If the copies are of the same people, forget those too. private/forgotten.csv says"
            " which rows have one.",
        )
    if tests:
        yield from (_recipe(tests.recipe_fits), _power(tests))
    if result.split and result.split.shifted:
        yield replace(
            result.split.finding("unlearning"),
            title="The forgotten rows differ from the unseen ones",
            advice="The audit allows for that difference once it has the right recipe.",
        )


def _doubt(code: str, title: str, detail: str, advice: str, checks: Any = "data") -> Finding:
    return Finding(code, Status.INCONCLUSIVE, title, detail, advice, checks=checks)


def _recipe(fits: bool) -> Finding:
    closeness = "about as close to it as" if fits else "much further from it than"
    return Finding(
        "unlearning.recipe",
        doubt_if(not fits),
        f"The recipe {'reproduces' if fits else 'does not reproduce'} the old model",
        f"Copies trained on the retained and forgotten rows are {closeness} they are to each other."
        + " So the audit's retrained models are not what retraining would give." * (not fits),
        "Give all of the retained rows, and the training that was really used, as train."
        * (not fits),
        checks="data",
    )


def _power(tests: ErasureTests) -> Finding:
    controls = {"doing_nothing": tests.untouched, "retraining": tests.retrained}
    failing = {name: sum(one.fails() for one in models) for name, models in controls.items()}
    count, works = len(tests.untouched), tests.catch_doing_nothing("remembered", "different")
    return Finding(
        "unlearning.controls",
        doubt_if(not works),
        f"The tests {'can' if works else 'cannot'} tell doing nothing from retraining",
        f"Left as it was, the old model {'fails' if tests.before.fails() else 'passes'} the tests."
        f" They are failed by {failing['doing_nothing']} of {count} copies trained like"
        f" it, and by {failing['retraining']} of {count} retrained models.",
        "Audit a larger batch of erasures, with more unseen rows and more shadows. For assurance"
        " without an audit, use an exact method." * (not works),
        estimates={name: proportion(n, count, of_people=False) for name, n in failing.items()},
        checks="power",
    )
