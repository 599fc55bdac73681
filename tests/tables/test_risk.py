import json
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakaudit import InputError, Report, audit_table
from leakaudit.tables.coding import Reading, code
from leakaudit.tables.groups import group
from leakaudit.tables.risk import drivers
from tests.tables import naive
from tests.tables.synthetic import PAIRED, QUASI, finding, patients, small_rows, values


@given(small_rows(), st.sampled_from(["equal", "ordered", "hierarchical"]))
def test_figures_equal_their_definitions(drawn, distance):
    rows, person = drawn
    table = naive.as_table(rows).drop(columns="c")
    trees = {"s": PAIRED} if distance == "hierarchical" else None
    found = values(
        audit_table(
            table,
            quasi=["a", "b"],
            sensitive="s",
            person=person,
            k=3,
            distance=distance,
            hierarchies=trees,
        )
    )
    classes = naive.classes(rows, "ab")
    smallest = {}
    for each in classes:
        for row in each:
            smallest[row["who"]] = min(smallest.get(row["who"], 99), naive.size(each))
    ratio = max(naive.recursive_ratio(each, 2) for each in classes)
    expected = {
        "people": naive.size(rows),
        "classes": len(classes),
        "k": min(smallest.values()),
        "uniques": sum(size == 1 for size in smallest.values()),
        "at_risk": sum(size < 3 for size in smallest.values()),
        "mean_risk": np.mean([1 / size for size in smallest.values()]),
        "l": min(len(naive.secrets(each)) for each in classes),
        "l_entropy": min(map(naive.entropy_l, classes)),
        "c_recursive": math.floor(ratio) + 1 if ratio < math.inf else None,
        "t": max(naive.distance(each, rows, distance) for each in classes),
        "homogeneous": naive.size([r for c in classes if naive.is_homogeneous(c) for r in c]),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(("columns", "span"), [(2, 3), (3, 1000), (3, 10**6), (12, 10**6)])
def test_grouping_is_exact_however_many_values_there_are(columns, span):
    rng = np.random.default_rng(0)
    rows = rng.integers(span, size=(300, columns))[rng.integers(300, size=900)]
    expected = np.unique(rows, axis=0, return_inverse=True)[1]
    np.testing.assert_array_equal(group(rows.T).of, expected.ravel())


def test_adult_has_the_figures_of_arx(adult):
    found = values(audit_table(adult, quasi=adult.columns[:8], sensitive="salary-class"))
    assert [found[name] for name in ("classes", "uniques", "k", "l")] == [18109, 14021, 1, 1]
    assert (found["t"], found["mean_risk"]) == pytest.approx((0.7510775, 0.600391), abs=1e-6)
    found = values(audit_table(adult, quasi=adult.columns, sampling_fraction=0.1))
    assert found["mean_risk"] == pytest.approx(0.6465751607983555, abs=1e-15)
    assert found["population_uniques_pitman"] == pytest.approx(0.276850, abs=1e-6)
    assert found["population_uniques_zayatz"] == pytest.approx(0.320740, abs=1e-6)


def test_a_sample_of_adult_estimates_the_uniqueness_of_all_of_it(adult):
    quasi = adult.columns[:8]
    sample = adult.sample(frac=0.2, random_state=0)
    found = values(audit_table(sample, quasi=quasi, population_size=len(adult)))
    truth = 14021 / len(adult)
    assert found["population_uniques_pitman"] == pytest.approx(truth, abs=0.03)
    assert truth - 0.03 < found["population_uniques_zayatz"] < found["unique_share"] - 0.1


@pytest.mark.parametrize("ages", [np.arange(200), np.arange(200) // 2], ids=["unique", "pairs"])
def test_a_fit_that_fails_is_not_zero_risk(ages):
    report = audit_table(pd.DataFrame({"age": ages}), quasi="age", sampling_fraction=0.1)
    assert values(report)["population_uniques_pitman"] is None
    assert "does not mean that the risk is zero" in report.to_html()
    json.loads(report.to_json(), parse_constant=pytest.fail)


def test_journalist_and_marketer_risk_use_the_population():
    sample = pd.DataFrame({"town": list("aabc")})
    counts = pd.DataFrame({"town": list("abcd"), "people": [10, 5, 20, 1]})
    listed = counts.loc[counts.index.repeat(counts["people"]), ["town"]]
    for population in (
        {"population": listed},
        {"population": counts, "population_count": "people"},
    ):
        report = audit_table(sample, quasi="town", attacker="journalist", **population)
        assert report.verdict == "none detected"
        found = values(report)
        assert (found["prosecutor_risk"], found["journalist_risk"]) == (1, 1 / 5)
        assert found["marketer_risk"] == pytest.approx((2 / 10 + 1 / 5 + 1 / 20) / 4)
        assert audit_table(sample, quasi="town", **population).verdict == "leak"


def test_a_class_that_the_population_lacks_is_not_safe():
    sample, population = pd.DataFrame({"town": ["x"]}), pd.DataFrame({"town": ["a"] * 50})
    report = audit_table(sample, quasi="town", attacker="journalist", population=population)
    assert report.verdict == "leak"
    assert finding(report, "table.population")


@pytest.mark.parametrize(
    ("cells", "k", "classes"),
    [
        ([1, 1, 1, None], 1, 2),
        (["a", "a", None, np.nan], 2, 2),
        (["02139", "2139"], 1, 2),
        (["NA", None, "NA", None], 2, 2),
        (pd.Categorical(["a", "a"], ["a", "unused"]), 2, 1),
        (pd.array([2**60, 2**60 + 1, None], "Int64"), 1, 3),
        (pd.to_datetime(["2020-01-01", None, "2020-01-01"], utc=True), 1, 2),
        ([0.0, -0.0, np.inf], 1, 2),
        ([None, None], 2, 1),
    ],
)
def test_what_counts_as_one_value(cells, k, classes):
    found = values(audit_table(pd.DataFrame({"x": cells}), quasi="x"))
    assert (found["k"], found["classes"]) == (k, classes)


def test_order_and_index_change_nothing_and_the_frame_is_untouched():
    table = patients().query("age > 30").sort_values("zip").astype({"diagnosis": "category"})
    before = table.copy()
    fresh = table.sample(frac=1, random_state=0).reset_index(drop=True).astype({"diagnosis": str})
    reports = [audit_table(t, quasi=["sex", "zip"], sensitive="diagnosis") for t in (table, fresh)]
    assert reports[0].metrics == reports[1].metrics
    pd.testing.assert_frame_equal(table, before)


def test_thresholds_hold_exactly_at_their_edges():
    even = pd.DataFrame({"x": np.repeat([1, 2], 21), "s": list("abc") * 14})
    report = audit_table(even, quasi="x", sensitive="s", k=21, l=3, diversity="entropy", t=0)
    assert values(report)["l_entropy"] == 3
    assert report.policy.passed
    assert not audit_table(even, quasi="x", sensitive="s", k=22).policy.passed
    skewed = pd.DataFrame({"x": np.repeat([1, 2], 101), "s": (["a"] * 100 + ["b"]) * 2})
    verdicts = [
        audit_table(skewed, quasi="x", sensitive="s", l=2, diversity="recursive", c=c).verdict
        for c in (100, 100.5)
    ]
    assert verdicts == ["leak", "none detected"]


def test_large_classes_still_leak_if_all_have_one_value():
    table = pd.DataFrame({"x": np.repeat([1, 2], 20), "s": ["flu", "Flu."] * 10 + ["a", "b"] * 10})
    report = audit_table(table, quasi="x", sensitive="s")
    assert report.verdict == finding(report, "table.diversity").status == "leak"
    assert values(report)["homogeneous"] == 20
    assert list(report.risk["homogeneous:s"]) == [True] * 20 + [False] * 20
    assert (
        finding(audit_table(table, quasi="x", sensitive="s", t=0.3), "table.closeness").status
        == "leak"
    )


@pytest.mark.parametrize("blank", [None, "", " ", "?", "NA", "n/a", "NULL"])
@pytest.mark.parametrize("kind", [None, pd.CategoricalDtype(ordered=True)])
def test_a_blank_adds_no_diversity(blank, kind):
    cells = pd.Series(["hiv"] * 9 + [blank] + ["flu", "none"] * 5, dtype=kind)
    table = pd.DataFrame({"x": np.repeat([1, 2], 10), "s": cells})
    report = audit_table(table, quasi="x", sensitive="s", l=2)
    assert (report.verdict, values(report)["l"], values(report)["homogeneous"]) == ("leak", 1, 10)


def test_ordered_categories_keep_their_order_around_a_blank():
    order = ["9", "", "low", "NA", "10"]
    coded = code(pd.Series(pd.Categorical(order[::-1], order, True)), Reading(folded=True))
    assert coded.domain.values.tolist() == ["9", "low", "10"]
    assert coded.codes.tolist() == [2, 3, 1, 3, 0]


def test_each_threshold_is_a_rule_with_its_own_result():
    table = pd.DataFrame({"x": np.repeat([1, 2], 20), "No. of stays": [3] * 20 + [1, 2] * 10})
    report = audit_table(table, quasi="x", sensitive="No. of stays", k=10, l=2, t=0.9)
    assert {one.rule: one.outcome for one in report.policy.rules} == {
        "k at least 10": "met",
        "No direct identifiers": "met",
        "distinct l at least 2": "failed",
        "t at most 0.9": "met",
    }
    assert "the same No. of stays, so it is known without" in report.summary.found


def test_visits_are_not_taken_for_people(data_folder):
    columns = ["patient_nbr", "gender", "diabetesMed"]
    visits = pd.read_csv(data_folder / "diabetes_visits.csv.gz", usecols=columns)
    request = {"quasi": "diabetesMed", "withheld": columns[:2]}
    report = audit_table(visits, **request)
    assert report.verdict == finding(report, "table.repeated_people").status == "inconclusive"
    assert audit_table(visits, **request, person="patient_nbr").verdict == "none detected"


def test_one_persons_rows_are_not_a_crowd():
    visits = pd.DataFrame({"who": ["p"] * 9 + list("abcde"), "town": ["x"] * 9 + ["y"] * 5})
    assert values(audit_table(visits, quasi="town"))["k"] == 5
    assert values(audit_table(visits, quasi="town", person="who"))["k"] == 1


def test_a_key_that_joins_a_rare_trail_is_doubted():
    pairs = [(a, b) for a in range(6) for b in range(a)]
    visits = pd.DataFrame(
        [(who, t) for who, pair in enumerate(pairs) for t in pair], columns=["who", "town"]
    )
    assert audit_table(visits, quasi="town", person="who").verdict == "inconclusive"
    assert (
        audit_table(visits, quasi="town", person="who", withheld="who").verdict == "none detected"
    )


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("LastName", "Name{}"),
        ("notes", "write to p{}@example.org"),
        ("x", "078-05-11{:02}"),
        ("x", "+44 20 7946 09{:02}"),
        ("x", "192.0.2.{}"),
    ],
)
def test_a_direct_identifier_is_a_leak_unless_withheld(name, cell):
    table = pd.DataFrame({"sex": list("FM") * 15, name: [cell.format(at) for at in range(30)]})
    report = audit_table(table, quasi="sex")
    assert report.verdict == finding(report, "table.direct_identifier").status == "leak"
    assert audit_table(table, quasi="sex", withheld=name).verdict == "none detected"


def test_check_digits_tell_cards_and_accounts_from_other_numbers():
    cards = [4111111111111111, 5555555555554444, 4012888888881881, 6011111111111117]
    accounts = ["GB82WEST12345698765432", "DE89370400440532013000", "NL91ABNA0417164300"]
    for cells, status in ((cards, "leak"), (accounts, "leak"), (np.add(cards, 1), "none detected")):
        report = audit_table(pd.DataFrame({"sex": "F", "x": cells}), quasi="sex")
        assert finding(report, "table.direct_identifier").status == status


def test_guessed_or_forgotten_columns_never_give_a_clean_verdict():
    guessed = audit_table(patients())
    assert guessed.verdict == "leak"
    assert "knows age, sex, zip and born" in guessed.summary.certainty
    assert audit_table(patients()[["sex", "diagnosis"]]).verdict == "inconclusive"
    assert audit_table(patients(), quasi="sex").verdict == "inconclusive"
    keyed = patients()[["sex"]].rename_axis("patient_id")
    assert audit_table(keyed, quasi="sex").verdict == "inconclusive"


def driver_table(report):
    section = next(s for s in report.sections if s.title == "Columns that drive the risk")
    return {row[0]: row[2:] for row in section.table.rows}


@pytest.mark.parametrize("person", [None, "who"])
def test_the_columns_that_drive_the_risk(monkeypatch, person):
    table = patients(2000).assign(who=np.arange(2000) // (2 if person else 1))
    quasi = ["sex", "age", "zip"]
    exact = driver_table(audit_table(table, quasi=quasi, person=person))
    assert next(iter(exact)) == "age"
    distinct = table.drop_duplicates([*quasi, "who"])
    small = distinct.groupby(["age", "zip"])["who"].transform("nunique") < 5
    assert exact["sex"][1].value == pytest.approx(small.mean())
    monkeypatch.setattr(drivers, "EXACT_UP_TO_ROWS", 0)
    for name, shares in driver_table(audit_table(table, quasi=quasi, person=person)).items():
        for sampled, counted in zip(shares, exact[name], strict=True):
            assert sampled.low <= counted.value <= sampled.high


def test_a_pair_that_is_only_risky_together_is_named():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {name: rng.integers(n, size=900) for name, n in Counter(a=2, b=40, c=40).items()}
    )
    section = audit_table(table, quasi=list("abc")).sections[-1]
    assert section.table.rows[0][0] == "b and c"


def test_a_report_survives_saving(tmp_path):
    report = audit_table(patients(), quasi=QUASI, sensitive="diagnosis")
    report.save(tmp_path)
    loaded = Report.load(tmp_path)
    assert (loaded.metrics, loaded.sections) == (report.metrics, report.sections)
    pd.testing.assert_frame_equal(loaded.risk, report.risk, check_index_type=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quasi": "agee"}, "'agee' are missing. It has 'age'"),
        ({"sensitive": "age"}, "both quasi and sensitive"),
        ({"k": 2.5}, "whole number"),
        ({"l": 2}, "Name one with sensitive"),
        ({"sensitive": "diagnosis", "t": 20}, "Rates are fractions"),
        ({"sensitive": "diagnosis", "distance": "ordered"}, "have no order"),
        ({"attacker": "journalist"}, "needs the population"),
        ({"population_size": 10}, "at least 600"),
        ({"sensitive": "notes"}, "'notes' is blank"),
        ({"treshold": 5}, "no option 'treshold'. The options are 'quasi'"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(InputError, match=message):
        audit_table(patients().assign(notes=None), **{"quasi": "age"} | options)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (patients()[:0], "no rows"),
        (np.zeros((3, 3)), "Give a pandas"),
        (pd.DataFrame({"age": [[1], [2]]}), "nested"),
        (pd.DataFrame([[1, 2]], columns=["age", "age"]), "2 times"),
    ],
)
def test_bad_tables(table, message):
    with pytest.raises(InputError, match=message):
        audit_table(table, quasi="age")
