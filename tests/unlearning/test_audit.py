import copy
import json
import re

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from sklearn.tree import ExtraTreeClassifier

from leakaudit import SISA, CertifiedLinear, InputError, Report, audit_unlearning, forget
from leakaudit.findings import ALPHA
from leakaudit.shadows.workers import Workers
from leakaudit.unlearning import Newton
from leakaudit.unlearning.verification import significance
from leakaudit.unlearning.verification.options import TEST_SHARE
from studies.credit import population
from tests.synthetic import forest, people, people_pipeline, records
from tests.unlearning.helpers import audit, failed, parted, statuses, take, without

LEVEL = TEST_SHARE * ALPHA
MEMBERS, SETS = parted(records(700), 60, 400)


@pytest.fixture(scope="module")
def before():
    return forest(10).fit(*MEMBERS)


@pytest.fixture(scope="module")
def retraining(before):
    return audit(before, erased(before), SETS, unlearn="retrain", fail_on_leak=True)


def erased(model, method=None, sets=SETS):
    return forget(model, sets["forgotten"], sets["retained"], method=method)


def flip_labels(model, forgotten, retained, seed):
    X, y = np.r_[retained[0], forgotten[0]], np.r_[retained[1], 1 - forgotten[1]]
    return clone(model).fit(X, y)


def test_retraining_passes_and_what_the_old_models_holders_learn_is_noted(retraining):
    found, summary = statuses(retraining), retraining.summary
    assert found.pop("revealed") == "noted"
    assert set(found.values()) == {retraining.verdict} == {"none detected"}
    assert summary.found.startswith("The erasure worked")
    assert re.match(r"Whoever kept the old model .* \d+ in 100 of the erased", summary.also[0])
    assert retraining.metrics["cost"].value == pytest.approx(1)
    assert retraining.policy.passed
    assert sum(one.test.share for one in retraining.findings if one.test) == pytest.approx(1)


def test_a_pass_is_never_called_proof(before):
    options = {"unlearn": "retrain", "before_released": False, "fail_on_leak": True}
    report = audit(before, erased(before), SETS, shadows=8, retrained=60, **options)
    assert report.verdict == "none detected"
    assert report.policy.passed
    assert (statuses(report)["revealed"], report.summary.also) == ("not applicable", [])
    assert "not proof of erasure" in report.summary.certainty
    assert set(re.findall(r"\w+ pro(?:of|ves?|ven)\b", report.to_html())) == {"not proof"}


@pytest.mark.parametrize("claimed", [None, "retrain"])
def test_doing_nothing_fails_whatever_is_claimed(before, claimed):
    report = audit(before, before, SETS, unlearn=claimed)
    assert 1 in failed(report)
    assert 2 not in failed(report)
    assert report.private["forgotten.csv"]["lira"].median() < 0.3


@pytest.mark.parametrize("claimed", [flip_labels, None])
def test_flipping_the_labels_of_the_forgotten_rows_fails(before, claimed):
    report = audit(before, erased(before, flip_labels), SETS, unlearn=claimed, shadows=16)
    assert 2 in failed(report)
    assert 1 not in failed(report)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("last", [2400, 1450], ids=["some unseen", "two unseen"])
def test_a_rare_class_that_is_left_remembered_is_not_averaged_away(seed, last):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(2400, 6)), rng.choice(["Ann Abel", "Bo Berg"], 2400)
    y[:last:25] = "Cy Cole"
    members, sets = parted((X, y), 300, 1400)
    kept = without(members, np.flatnonzero(y[:300] != "Cy Cole"))
    before, after = (ExtraTreeClassifier(random_state=seed).fit(*rows) for rows in (members, kept))
    report = audit(before, after, sets, unlearn="retrain", shadows=16)
    (found,) = (one for one in report.findings if one.code == "unlearning.remembered")
    assert (found.status, report.severity) == ("leak", "high")
    (worst,) = (one for name, one in found.estimates.items() if name.startswith("worst_class"))
    assert found.estimates["lira.tpr@0.01"].value < 0.1
    assert worst.value > 0.9
    assert "most exposed class, number 3" in report.summary.found
    assert report.private["forgotten.csv"]["class_number"].eq(3).sum() == 12
    assert "Cole" not in report.to_html()


def test_only_shadows_that_run_the_procedure_see_a_trace_of_its_own_making():
    def nudge(model, forgotten, retained, seed):
        """Retrains, then hides a faint trace of the rows under a large change."""
        model, (X, y) = clone(model).fit(*retained), forgotten
        model.coef_ += 1 + 0.001 * (2 * y - 1) @ X
        return model

    members, sets = parted(records(600, features=200), 20, 300)
    model = LogisticRegression(C=0.01, tol=1e-8).fit(*members)
    after = erased(model, nudge, sets)
    assert 1 in failed(audit(model, after, sets, unlearn=nudge))
    blind = audit(model, after, sets)
    assert 1 not in failed(blind)
    assert (statuses(blind)["no_procedure"], blind.lower_bounds) == ("inconclusive", True)
    assert "U-LiRA" in blind.untested[0].what


@pytest.mark.parametrize("seed", range(3))
def test_of_65_retrained_models_one_at_most_fails_each_test(seed):
    """So the rate is nominal, even for heavy tails and forgotten rows that always score high."""
    rng = np.random.default_rng(seed)
    is_forgotten, groups = np.arange(80) < 30, [slice(20), slice(20, None)]
    outputs = rng.normal(size=(65, 80)) + rng.standard_t(3, (65, 1)) + is_forgotten
    raw = np.array([significance.split_p_value(own, is_forgotten) for own in outputs])
    split = [significance.calibrated(raw[at], np.delete(raw, at)) for at in range(65)]
    departure = [
        significance.departure_p_value(own, np.delete(outputs, at, 0), groups, [np.ones(80)])
        for at, own in enumerate(outputs)
    ]
    assert (raw <= LEVEL).mean() > 0.5
    assert sum(p <= LEVEL for p in split) == sum(p <= LEVEL for p in departure) == 1


def test_a_small_pull_towards_the_old_model_stands_out_from_noise():
    rng = np.random.default_rng(0)
    retrained, old = rng.normal(size=(64, 1000)), rng.normal(size=1000)
    arguments = rng.normal(size=1000) + 0.15 * old, retrained, [slice(None)]
    assert significance.departure_p_value(*arguments, [old]) <= LEVEL
    assert significance.departure_p_value(*arguments, []) > LEVEL


def test_unusual_people_asking_for_erasure_is_no_alarm():
    X, y = records(700)
    order = np.r_[np.argsort((X[:400, 1] - X[:400, 0]) * (2 * y[:400] - 1)), 400:700]
    members, sets = parted((X[order], y[order]), 60, 400)
    model = forest(10).fit(*members)
    after = erased(model, sets=sets)
    assert audit(model, after, sets, unlearn="retrain").verdict == "none detected"
    wrong = audit(model, after, sets, unlearn="retrain", train=forest(10, max_depth=2), shadows=8)
    assert wrong.verdict == statuses(wrong)["split"] == "inconclusive"


def test_swapped_models_never_pass(before):
    report = audit(erased(before), before, SETS, unlearn="retrain", shadows=8)
    assert report.verdict == "leak"
    assert "models seem to be swapped" in report.summary.certainty


@pytest.mark.parametrize(
    ("one", "other", "doubt"),
    [("forgotten", "unseen", "swapped_sets"), ("retained", "unseen", "recipe")],
)
def test_swapped_sets_never_pass(before, one, other, doubt):
    sets = SETS | {one: SETS[other], other: SETS[one]}
    report = audit(before, erased(before), sets, unlearn="retrain", shadows=8)
    assert report.verdict != "none detected"
    assert statuses(report)[doubt] == "inconclusive"


def test_it_is_inconclusive_if_doing_nothing_looks_like_retraining():
    model = DummyClassifier(strategy="uniform").fit(*MEMBERS)
    report = audit(model, erased(model), SETS, unlearn="retrain", fail_on_leak=True)
    assert report.verdict == statuses(report)["controls"] == "inconclusive"
    assert statuses(report)["remembered"] == "inconclusive"
    assert not report.policy.passed


def test_a_wrong_recipe_is_doubt_and_not_a_leak(before):
    report = audit(before, erased(before), SETS, unlearn="retrain", train=forest(10, max_depth=2))
    assert statuses(report)["recipe"] == statuses(report)["different"] == "inconclusive"


def test_a_newton_step_passes_unless_no_residue_is_tolerated():
    members, sets = parted(population.draw(600), 10, 300)
    model = population.linear().fit(*members)
    after = erased(model, "newton", sets)
    options = {"unlearn": "newton", "shadows": 8}
    assert statuses(audit(model, after, sets, **options))["different"] == "none detected"
    assert 3 in failed(audit(model, after, sets, tolerance=0, **options))
    assert 3 in failed(audit(model, model, sets, **options))


@pytest.mark.parametrize(
    "model", [SISA(LogisticRegression(), shards=2), CertifiedLinear(LogisticRegression())]
)
def test_models_that_can_forget_pass_conclusively(model):
    members, sets = parted(records(600, features=30), 20, 300)
    model = clone(model).set_params(random_state=1).fit(*members, ids=range(300))
    after = copy.deepcopy(model).forget(range(20))
    assert audit(model, after, sets, shadows=8, before_released=False).verdict == "none detected"


def test_a_regression_is_audited():
    X, _ = records(500, features=80)
    members, sets = parted((X, X[:, 0] + np.random.default_rng(1).normal(size=500)), 30, 200)
    model = Ridge().fit(*members)
    assert failed(audit(model, model, sets)) == {1, 3}
    report = audit(model, erased(model, "newton", sets), sets, unlearn="newton", shadows=8)
    assert not failed(report)
    assert report.metrics["error_change"].value == pytest.approx(0, abs=1e-8)


def test_one_forgotten_row_is_tested_but_gets_no_public_figure():
    members, sets = parted(records(500, features=150), 1, 200)
    model = LogisticRegression(tol=1e-8).fit(*members)
    report = audit(model, model, sets)
    assert failed(report) == {1, 3}
    assert not any("lira" in name for name in report.metrics)
    assert report.provenance["records"]["forgotten"] == "fewer than 10"
    assert "hashes" not in report.provenance
    assert "forgotten" in report.private["digests.txt"]
    assert len(report.private["forgotten.csv"]) == 1


def test_rows_left_in_the_file_or_as_copies_are_found():
    model = KNeighborsClassifier().fit(*MEMBERS)
    after = erased(model)
    after.backup_ = MEMBERS[0][:3]
    sets = SETS | {"retained": take(MEMBERS, slice(58, None))}
    report = audit(model, after, sets, shadows=8)
    assert (statuses(report)["stored_rows"], statuses(report)["copies"]) == ("leak", "inconclusive")
    table = report.private["forgotten.csv"]
    assert table["row"][table["stored"]].tolist() == [0, 1, 2]
    assert table["row"][table["retained_copy"]].tolist() == [58, 59]


def test_a_row_that_only_looks_like_a_retained_one_once_binned_is_not_stored():
    (X, y), binned = records(500, features=3), KBinsDiscretizer(8, encode="ordinal")
    members, sets = parted((X, y), 20, 300)
    model = make_pipeline(binned, KNeighborsClassifier()).fit(*members)
    after = erased(model, sets=sets)
    kept = set(map(tuple, after[0].transform(sets["retained"][0])))
    is_alike = np.array([tuple(row) in kept for row in after[0].transform(X)])
    assert is_alike[:20].sum() > 1
    # Of the rows that match by chance, one is forgotten and none is unseen.
    rows = np.r_[np.flatnonzero(is_alike)[0], np.flatnonzero(~is_alike[:20])]
    sets["forgotten"] = take((X, y), rows)
    sets["unseen"] = take(sets["unseen"], ~is_alike[300:])
    assert statuses(audit(model, after, sets, shadows=8))["stored_rows"] != "leak"


def test_a_rerun_trains_nothing_and_nothing_stale_is_used(tmp_path, monkeypatch):
    members, sets = parted(records(400, features=20), 20, 200)
    model, trained, train = Ridge().fit(*members), [], Workers.train

    def counted(self, recipe, batches):
        trained.extend(batches)
        return train(self, recipe, batches)

    def run(model, sets, method):
        trained.clear()
        after = erased(model, sets=sets)
        report = audit(model, after, sets, unlearn=method, shadows=8, cache=tmp_path)
        return report.private["forgotten.csv"]

    monkeypatch.setattr(Workers, "train", counted)
    first = run(model, sets, "newton")
    assert len(trained) == 28
    assert run(model, sets, "newton").equals(first)
    assert not trained
    for changed in (
        (model, sets, flip_labels),
        (model, sets, Newton(steps=2)),
        (Ridge(30).fit(*members), sets, "newton"),
        (model, parted(records(400, features=20), 21, 200)[1], "newton"),
    ):
        run(*changed)
        assert len(trained) == 28


def test_no_marker_leaves_private(tmp_path):
    X, y = people(500)
    X = X.rename(index="MARKER-ID-{}".format)
    X.iloc[0] = 87654, 4321.8765, "MARKERLAND", "MARKERTOWN"
    y = np.where(y == "ill", "MARKER-ILL", y)
    members, sets = parted((X, y), 30, 300)
    sets["forgotten"] = X[:30], y[:30]
    model, calls = people_pipeline(forest(3)).fit(*members), []

    def unlearn(model, forgotten, retained, seed):
        calls.append(seed)
        if len(calls) > 5:
            raise ValueError(f"Can't forget {X.iloc[0].tolist()}")
        return model

    for name, procedure in {"whole": None, "crashed": unlearn}.items():
        after = erased(model, sets=sets)
        report = audit_unlearning(model, after, **sets, unlearn=procedure, shadows=8, n_jobs=1)
        report.save(tmp_path / name)
        public = repr(report) + "".join(p.read_text() for p in (tmp_path / name).glob("report.*"))
        assert not re.search(r"MARKER|\b87654\b|4321\.87", public)
        assert "MARKER-ID-0" in (tmp_path / name / "private" / "forgotten.csv").read_text()
    assert report.verdict == "inconclusive"
    assert "MARKERTOWN" in report.errors


def test_the_report_survives_a_reload_and_threads_change_nothing(before, retraining, tmp_path):
    retraining.save(tmp_path)
    json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail)
    assert Report.load(tmp_path).findings == retraining.findings
    again = audit(before, erased(before), SETS, unlearn="retrain", n_jobs=2)
    assert again.private["forgotten.csv"].equals(retraining.private["forgotten.csv"])


def test_on_adult_retraining_passes_and_doing_nothing_fails(data_folder):
    from benchmarks import grid

    members, sets = parted(grid.sample("adult", 1500, seed=0), 100, 800)
    model = forest(10).fit(*members)
    assert not failed(audit(model, erased(model, sets=sets), sets, unlearn="retrain"))
    assert 1 in failed(audit(model, model, sets))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"retained": MEMBERS}, "forgotten rows are also among the retained"),
        ({"unseen": SETS["retained"]}, "unseen rows are also among the retained"),
        ({"unseen": SETS["forgotten"]}, "unseen rows are the forgotten"),
        ({"unseen": take(SETS["unseen"], slice(5))}, "fewer than 10 unseen"),
        ({"unlearn": "scrub"}, "Choose from 'retrain'"),
        ({"unlearn": "newton"}, "smooth convex loss"),
        ({"unlearn": "ascent"}, "needs a torch module"),
        ({"unlearn": lambda model: model}, "The procedure.* failed"),
        ({"retrained": 20}, "from 60"),
        ({"shadow": 4}, "The options are"),
    ],
)
def test_bad_input_is_refused(before, change, message):
    with pytest.raises(InputError, match=message):
        audit(before, before, SETS | change)


@pytest.mark.parametrize(
    ("retained", "options", "message"),
    [
        (None, {}, "needs the retained rows"),
        (MEMBERS, {}, "also among the retained"),
        (SETS["retained"], {"method": "sisa"}, "keeps no shards"),
        (SETS["retained"], {"method": "newton", "rate": 1}, "It has 'steps'"),
        (SETS["retained"], {"method": "ascent", "steps": 0}, "above 0"),
    ],
)
def test_a_bad_request_to_forget_is_refused(before, retained, options, message):
    with pytest.raises(InputError, match=message):
        forget(before, SETS["forgotten"], retained, **options)
