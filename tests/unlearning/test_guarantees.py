"""No erasure is called exact while the model can keep the rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from leakaudit import SISA, CertifiedLinear, InputError, audit_unlearning, forget
from leakaudit.unlearning import Retrain
from tests.synthetic import records
from tests.unlearning.helpers import parted

MEMBERS, SETS = parted(records(500, features=6), 10, 300)
X, y = MEMBERS
NEIGHBOURS, IMPUTER = KNeighborsClassifier().fit(X, y), KNNImputer().fit(X)
FROZEN = {
    "calibrated": CalibratedClassifierCV(FrozenEstimator(NEIGHBOURS)),
    "vote": VotingClassifier([("a", FrozenEstimator(NEIGHBOURS)), ("b", GaussianNB())]),
    "stack": StackingClassifier([("a", NEIGHBOURS)], cv="prefit"),
    "step": make_pipeline(FrozenEstimator(IMPUTER), RidgeClassifier()),
    "method": make_pipeline(FunctionTransformer(IMPUTER.transform), RidgeClassifier()),
}


@pytest.mark.parametrize("name", FROZEN)
def test_a_frozen_part_is_refused(name):
    model, rows = FROZEN[name].fit(X, y), (SETS["forgotten"], SETS["retained"])
    requests = [
        lambda: forget(model, *rows),
        lambda: SISA(model).fit(X, y),
        lambda: audit_unlearning(model, model, **SETS),
    ]
    if name in ("step", "method"):
        requests += [
            lambda: forget(model, *rows, method="newton"),
            lambda: CertifiedLinear(model).fit(X, y),
        ]
    for request in requests:
        with pytest.raises(InputError, match="frozen or prefit part"):
            request()


def test_a_model_that_cannot_be_cloned_is_still_retrained_exactly_by_your_own_train():
    class Uncloneable(GaussianNB):
        def __init__(self, settings=()):
            super().__init__()
            self.settings = list(settings)

    assert Retrain().guarantee(Uncloneable().fit(X, y)).startswith("Exact")


def test_your_own_train_may_keep_a_frozen_part_but_gets_no_guarantee():
    model = FROZEN["step"].fit(X, y)
    retrain = Retrain(lambda X, y, seed: clone(model).fit(X, y))
    after = forget(model, SETS["forgotten"], SETS["retained"], method=retrain)
    assert retrain.guarantee(after).startswith("None")
    assert retrain.guarantee(NEIGHBOURS).startswith("Exact")


@pytest.mark.parametrize("kept", [1, 9])
@pytest.mark.parametrize("rounded", [np.asarray, np.float16, lambda X: X.round(2)])
def test_rows_that_are_still_retained_are_refused(kept, rounded):
    retained = np.r_[rounded(X[10 - kept : 10]), X[10:]], y[10 - kept :]
    with pytest.raises(InputError, match="of the 10 rows to forget are also among"):
        forget(NEIGHBOURS, SETS["forgotten"], retained)


def test_an_index_holds_ids_unless_it_was_reset():
    table = pd.DataFrame(X).add_prefix("x").rename(index="c{}".format)
    model, other_visit = GaussianNB().fit(table, y), table[10:].rename(index={"c10": "c3"})
    with pytest.raises(InputError, match="The ids of 1 of the rows"):
        forget(model, (table[:10], y[:10]), (other_visit, y[10:]))
    reset = [(table[at].reset_index(drop=True), y[at]) for at in (slice(10), slice(10, None))]
    assert forget(model, *reset).class_count_.sum() == 290


@pytest.mark.parametrize("decimals", [0, 1, 8])
def test_different_people_with_equal_or_close_rows_are_forgotten(decimals):
    members, sets = parted((X[:, :2].round(decimals), y), 30, 300)
    after = forget(GaussianNB().fit(*members), sets["forgotten"], sets["retained"])
    assert after.class_count_.sum() == 270
