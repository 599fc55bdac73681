from dataclasses import replace

import numpy as np
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier

from leakaudit import InputError, PrivateRecipe, Report, compare_defenses
from leakaudit.cli import main
from leakaudit.defenses.seeds import release_seed
from leakaudit.defenses.trials import Audit
from leakaudit.models.files import load_model
from leakaudit.models.trainer import Trainer
from leakaudit.report.numbers import percent
from tests.defenses import test_deployable as torch_case
from tests.synthetic import forest, halves, people, people_pipeline, records, split

pytestmark = pytest.mark.filterwarnings("ignore")
MEMBERS, NONMEMBERS = split(3000)
MODEL = forest().fit(*MEMBERS)
POLICY = {"max_tpr": 0.3, "at_fpr": 0.1, "shadows": 8, "access": "scores"}


@pytest.fixture(scope="module")
def compared():
    return compare_defenses(MODEL, MEMBERS, NONMEMBERS, **POLICY)


def test_the_most_accurate_defense_that_meets_the_policy_is_handed_back(compared):
    table = compared.table
    assert compared.errors == ""
    assert (compared.verdict, compared.policy.passed) == ("leak", True)
    assert set(table["family"]) == {
        "none",
        "regularization",
        "stacking",
        "data",
        "masking",
        "onion",
    }
    chosen = table.loc[compared.recommended]
    assert (chosen["audit"], chosen["outcome"]) == ("full", "recommended")
    better = table[table["utility"] > chosen["utility"]]["outcome"]
    assert set(better) <= {"fails the policy", "never recommended", "not confirmed"} | (
        {"not pursued"} if "not confirmed" in set(better) else set()
    )
    assert compared.metrics["recommended_tpr"].high <= 0.3 < compared.metrics["tpr@0.1"].low
    assert compared.model.score(*NONMEMBERS) > MODEL.score(*NONMEMBERS) - 0.01
    assert compared.model_report.provenance["records"]["members"] == 1500
    assert table["outcome"]["Without the riskiest tenth"] == "never recommended"
    assert "The privacy onion" in compared.to_html()


def test_the_first_screen_agrees_with_the_recommended_models_own_report(compared):
    own, tpr = compared.model_report, compared.metrics["recommended_tpr"]
    assert own.policy.passed
    assert tpr in [attack.metrics["tpr@0.1"] for attack in own.attacks.values()]
    assert f" {percent(tpr.value, 2)} " in own.policy.rules[0].reason
    assert [r.reason for r in compared.policy.rules[:-1]] == [r.reason for r in own.policy.rules]
    assert "Hold" not in " ".join([*own.summary.advice, *compared.summary.advice])
    assert compared.summary.advice[0].startswith("Don't release your model as it is")


def test_an_unread_file_stops_a_recommendation_and_the_report_gives_the_remedy(monkeypatch):
    monkeypatch.setattr("leakaudit.membership.measurement.is_fully_read", lambda *_: False)
    members, nonmembers = split(600)
    options = POLICY | {"access": None, "defenses": "masking"}
    report = compare_defenses(LogisticRegression().fit(*members), members, nonmembers, **options)
    assert (report.recommended, report.policy.passed) == (None, False)
    assert "No defense can be recommended" in report.summary.also[-1]
    assert "access='scores'" in report.summary.also[-1]
    assert set(report.table["outcome"][1:]) == {"no help if the file is shared"}


def test_a_defense_that_leaves_a_rare_class_exposed_is_not_recommended():
    rng = np.random.default_rng(0)
    members, nonmembers = halves(rng.normal(size=(4000, 5)), (rng.random(4000) < 0.06).astype(int))

    def remembers_the_rare(X, y, seed):
        known = X[y == 1, 0]
        return lambda X: 0.05 + 0.3 * np.isin(X[:, 0], known)

    options = POLICY | {"defenses": {"same": remembers_the_rare}, "train": remembers_the_rare}
    report = compare_defenses(remembers_the_rare(*members, 0), members, nonmembers, **options)
    assert report.table["tpr_high"]["same"] < 0.3
    assert (report.recommended, report.table["outcome"]["same"]) == (None, "fails the policy")
    assert "100 in 100 in class 1" in report.summary.found


class LeaksInScores(LogisticRegression):
    """Its labels are a plain logistic model's, but it is surer of its own rows."""

    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return super().fit(X, y)

    def decision_function(self, X):
        return super().decision_function(X) * np.where(np.isin(X[:, 0], self.seen_), 3, 1)


def test_labels_only_serves_the_labels_of_a_tuned_threshold():
    members, nonmembers = split(1600)
    model = FixedThresholdClassifier(LeaksInScores(), threshold=0.45).fit(*members)
    report = compare_defenses(model, members, nonmembers, **POLICY | {"defenses": "masking"})
    assert report.table.index.tolist() == ["No defense", report.recommended]
    served = model.predict(nonmembers[0])
    assert (served != model.predict_proba(nonmembers[0]).argmax(axis=1)).any()
    np.testing.assert_array_equal(report.model.predict(nonmembers[0]), served)
    np.testing.assert_array_equal(report.model.predict_proba(nonmembers[0])[:, 1], served)


class Claiming:
    """Claims an epsilon, and marks each model with its seed."""

    def __init__(self, epsilon, learner):
        self.epsilon, self.learner = epsilon, learner

    def __call__(self, X, y, seed):
        model = self.learner(X, y)
        model.seed = seed
        return model


def test_a_claim_that_only_canaries_refute_is_not_recommended_and_seeds_are_secret():
    (X, y), nonmembers = split(1000)

    def remembers_canaries(X_own, y_own):
        real, plain = np.r_[X, nonmembers[0]].sum(axis=1), LogisticRegression().fit(X_own, y_own)
        kept = {
            key: label
            for key, label in zip(X_own.sum(axis=1), y_own, strict=True)
            if key not in real
        }
        return lambda X: np.array(
            [
                kept.get(key, p)
                for key, p in zip(X.sum(axis=1), plain.predict_proba(X)[:, 1], strict=True)
            ]
        )

    false = Claiming(1, remembers_canaries)
    other = Claiming(8, lambda X, y: DecisionTreeClassifier(max_depth=1, random_state=0).fit(X, y))
    options = POLICY | {"defenses": {"false": false, "other": other}, "n_jobs": 1, "seed": 5}
    report = compare_defenses(forest(10).fit(X, y), (X, y), nonmembers, **options)
    claim = next(one for one in report.findings if one.subject == "false")
    assert claim.estimates["attacks"].value < 1 < claim.estimates["canaries"].value
    assert "refuted" in report.table["outcome"]["false"]
    assert report.recommended == "other"
    assert report.model.seed != 5
    assert str(report.model.seed) not in report.to_json() + report.model_report.to_json()
    assert release_seed(Trainer.of(PrivateRecipe(torch_case.RECIPE, 1)), 5) is None


def test_the_rows_that_confirm_play_no_part_in_the_choice(monkeypatch):
    seen, judged, rule_among = [], [], Audit.rule_among

    def spy(audit, rows):
        judged.append({row.tobytes() for row in np.r_[MEMBERS[0], NONMEMBERS[0]][rows]})
        return rule_among(audit, rows)

    monkeypatch.setattr(Audit, "rule_among", spy)

    def shallow(X, y, seed):
        seen.append({row.tobytes() for row in X})
        return DecisionTreeClassifier(max_depth=2, random_state=seed).fit(X, y)

    report = compare_defenses(
        MODEL, MEMBERS, NONMEMBERS, defenses={"shallow": shallow}, n_jobs=1, **POLICY
    )
    final = [len(rows) for rows in seen].index(1500)
    assert report.recommended == "shallow"
    choosing, confirming = set().union(*seen[:final]), judged[0]
    assert 1400 < len(confirming) < 1600
    assert (len(choosing) + len(confirming), len(choosing | confirming)) == (3000, 3000)


def test_masking_gets_no_false_credit_and_nothing_is_recommended():
    members, nonmembers = split(1200, features=30)
    model = DecisionTreeClassifier(random_state=0).fit(*members)
    options = POLICY | {"max_tpr": 0.2, "shadows": None, "defenses": "masking"}
    report = compare_defenses(model, members, nonmembers, **options)
    assert (report.recommended, report.model, report.policy.passed) == (None, None, False)
    assert "No defense meets the policy" in report.summary.also[0]
    assert (report.table["outcome"] == "fails the policy").all()
    assert report.table["tpr"]["Labels only"] > 0.15


def test_a_model_that_meets_the_policy_is_its_own_recommendation():
    members, nonmembers = split(600)
    model = LogisticRegression().fit(*members)
    report = compare_defenses(model, members, nonmembers, **POLICY | {"defenses": "regularization"})
    assert (report.recommended, report.model, report.policy.passed) == ("No defense", model, True)


def test_a_mask_that_suffices_is_handed_back_in_place():
    members, nonmembers = split(1600)
    model = LeaksInScores().fit(*members)
    report = compare_defenses(
        model,
        members,
        nonmembers,
        **POLICY | {"defenses": "masking"},
    )
    assert report.recommended == "Labels only"
    assert set(report.model.predict_proba(members[0]).ravel()) == {0, 1}
    assert "label_only" in report.model_report.attacks


def test_without_a_policy_all_are_audited_in_full_and_a_crash_is_reported():
    X, y = records(1000, features=40)
    members, nonmembers = halves(X, y)
    members = np.r_[members[0], X[:5]], np.r_[members[1], y[:5]]
    report = compare_defenses(
        LogisticRegression().fit(*members),
        members,
        nonmembers,
        defenses=["data", {"crash": lambda X, y, seed: 1 / 0}],
        more=records(1000, seed=1, features=40),
        shadows=8,
    )
    names = ["No defense", "Half of the data", "More data", "Deduplication"]
    assert (report.table.index.tolist(), set(report.table["audit"])) == (names, {"full"})
    assert report.table["tpr"]["More data"] < report.table["tpr"]["Half of the data"]
    assert (report.policy, report.findings[-1].status) == (None, "error")


@pytest.mark.parametrize("model", [RandomForestRegressor(8), LGBMClassifier(verbose=-1)])
def test_other_families_of_model(model):
    members, nonmembers = split(1000)
    model = model.set_params(random_state=0, n_jobs=1).fit(*members)
    options = POLICY | {"max_tpr": 0.35, "defenses": "regularization"}
    report = compare_defenses(model, members, nonmembers, **options)
    assert report.errors == ""
    assert report.table["family"][report.recommended] == "regularization"


def test_torch_defenses_and_a_refuted_epsilon():
    recipe, sets = replace(torch_case.RECIPE, epochs=9), (torch_case.MEMBERS, torch_case.NONMEMBERS)
    defenses = ["dropout", "dp", "regularization", "stacking", {"broken": torch_case.BROKEN}]
    options = POLICY | {"max_tpr": 0.4, "shadows": 2}
    report = compare_defenses(recipe(*sets[0]), *sets, train=recipe, defenses=defenses, **options)
    assert report.errors == ""
    claims = [item.status for item in report.findings if item.code == "defenses.epsilon"]
    assert claims == ["none detected", "none detected", "noted"]
    assert "refuted" in report.table["outcome"]["broken"]
    assert {"Dropout 0.5", "epochs=3", "Model stacking"} < set(report.table.index)
    assert "DP-SGD, epsilon 1: the claimed limit" in report.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"defenses": "magic"}, "Choose from 'hardening', 'regularization'"),
        ({"defenses": {"mine": 3}}, "The defense 'mine' is not a function"),
        ({"defenses": ["dp"]}, "'dp' can't run. It needs a TorchRecipe"),
        ({"defenses": []}, "There is no defense"),
        ({"max_tpr": 0.01, "at_fpr": 0.001}, "takes 5,000 non-members"),
        ({"defences": "dp"}, "There is no option"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        compare_defenses(MODEL, MEMBERS, NONMEMBERS, **options)


def test_the_command_saves_the_model_with_its_own_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    members, nonmembers = halves(*people(1600))
    skops.io.dump(people_pipeline(forest(10)).fit(*members), "m.skops")
    for name, (X, y) in (("in.csv", members), ("out.csv", nonmembers)):
        X.assign(state=y).to_csv(name, index=False)
    command = "defenses m.skops --members in.csv --nonmembers out.csv --label state --shadows 8"
    command += " --access scores"
    with pytest.raises(SystemExit, match="0"):
        main(f"{command} --defenses regularization --at-fpr 0.1 --max-tpr 0.3".split())
    saved = tmp_path / "audit/recommended/private/model.skops"
    assert load_model(saved, trust=False).score(*nonmembers) > 0.6
    assert Report.load("audit/recommended").policy.passed
    with pytest.raises(SystemExit, match="1"):
        main(f"{command} --defenses onion --at-fpr 0.1 --max-tpr 0.11".split())
    assert not saved.exists()


def test_a_tree_model_is_recommended_for_its_file_once_it_is_hardened():
    members, nonmembers = split(1600)
    options = POLICY | {"access": "model", "defenses": "hardening", "max_tpr": 0.8}
    model = LGBMClassifier(n_estimators=30, verbose=-1).fit(*members)
    report = compare_defenses(model, members, nonmembers, **options)
    assert (report.recommended, report.errors) == ("Hardening alone", "")
    assert list(report.table["hardened"]) == [False, True]
    assert not report.model.booster_.trees_to_dataframe()["count"].any()
    assert report.model_report.attacks["tree_file"].metrics["tpr@0.1"].high < 0.8
    assert "TreeSHAP" in report.to_html()
