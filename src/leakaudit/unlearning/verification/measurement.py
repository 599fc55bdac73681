"""From the reference models to the numbers of an unlearning audit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakaudit.core.split_control import BlindTest, SplitControl, record_tests
from leakaudit.failures import Failures
from leakaudit.findings import CONTROL_ALPHA, SignificanceTest
from leakaudit.models import records
from leakaudit.models.features import as_numbers, comparable
from leakaudit.models.parts import parts
from leakaudit.models.refitting import preprocessed
from leakaudit.models.stored import stored_rows
from leakaudit.stats.significance import excess_p_value
from leakaudit.unlearning.verification.case import Case
from leakaudit.unlearning.verification.erasure_tests import ErasureTests, Tester
from leakaudit.unlearning.verification.options import FILE_SHARE, Options
from leakaudit.unlearning.verification.training import References


@dataclass(frozen=True)
class StoredRows:
    """`found` marks forgotten rows in the new model's file. Without a `test`, that is certain."""

    found: NDArray[np.bool_]
    test: SignificanceTest | None


@dataclass
class UnlearningResult:
    """A part is None if its step failed. The `split` matters only if the recipe is wrong."""

    case: Case
    options: Options
    references: References | None
    has_copies: bool
    tests: ErasureTests | None = None
    split: SplitControl | None = None
    stored: StoredRows | None = None


def measure(
    case: Case, references: References | None, options: Options, failures: Failures
) -> UnlearningResult:
    copied, is_forgotten = case.has_retained_copy, np.arange(sum(case.sizes[:2])) < case.sizes[0]
    is_unusual = excess_p_value(copied, is_forgotten) < CONTROL_ALPHA
    has_copies = is_unusual or bool(copied.any() and not copied[~is_forgotten].any())
    result = UnlearningResult(case, options, references, has_copies)
    if references:
        result.tests = Tester(case, references, options).run()
    if references and result.tests and not result.tests.recipe_fits:
        with failures.of("Comparing the forgotten rows with the unseen ones"):
            result.split = split_control(case, references)
    with failures.of("The search for stored rows"):
        result.stored = _search_file(case, is_forgotten)
    return result


def split_control(case: Case, references: References) -> SplitControl:
    rows, is_forgotten = case.suspects, case.is_forgotten
    features = comparable(as_numbers(records.take(case.everyone.X, rows)))
    tests = record_tests(features, case.everyone.strata[rows], is_forgotten)
    outputs = BlindTest.of(references.retrained[:, rows].mean(axis=0), is_forgotten)
    return SplitControl(tests | {"the retrained models' outputs": outputs})


def _search_file(case: Case, is_forgotten: NDArray[np.bool_]) -> StoredRows:
    """A retained row may rightly be in the file, and other rows may look the same as it does."""

    def equals_retained(X: object) -> NDArray[np.bool_]:
        hashes = records.row_hashes(X)
        return np.isin(hashes[~case.is_retained], hashes[case.is_retained])

    model, X = case.after.model, case.everyone.X
    rows = records.take(X, np.flatnonzero(~case.is_retained))
    found = stored_rows(model, list(parts(model)), rows).found & ~equals_retained(X)
    distinctive = found & ~equals_retained(preprocessed(model, X)) if found.any() else found
    if distinctive.any() and not distinctive[~is_forgotten].any():
        return StoredRows(distinctive[is_forgotten], None)
    test = SignificanceTest(excess_p_value(found, is_forgotten), FILE_SHARE)
    return StoredRows(found[is_forgotten] & test.rejects, test)
