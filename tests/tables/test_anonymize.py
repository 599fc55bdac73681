import math
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leakaudit import InputError, anonymize, audit_linkage, audit_table
from leakaudit.tables.anonymization import full_domain
from tests.tables import naive
from tests.tables.synthetic import PAIRED, QUASI, finding, patients, small_rows, values

TREES = {"a": PAIRED, "b": PAIRED, "c": [[value, "*"] for value in range(4)]}
METHODS = pytest.mark.parametrize("method", ["mondrian", "full-domain"])
RULES = st.builds(
    lambda k, diverse, close: {"k": k, **diverse, **close},
    st.integers(1, 5),
    st.sampled_from(
        [
            {},
            {"l": 2},
            {"l": 1.7, "diversity": "entropy"},
            {"l": 2, "diversity": "recursive", "c": 2},
        ]
    ),
    st.sampled_from(
        [{}, {}, *({"t": 0.25, "distance_name": d} for d in ("equal", "ordered", "hierarchical"))]
    ),
)


def release_of(rows, person, rule, trees, **options):
    asked = {name.removesuffix("_name"): value for name, value in rule.items()}
    if asked.get("distance") == "hierarchical":
        trees = trees | {"s": PAIRED}
    table = naive.as_table(rows).assign(row=range(len(rows)))
    roles = {"quasi": list("abc"), "sensitive": "s", "keep": ["who", "row"], "person": person}
    return anonymize(table, hierarchies=trees, trade_off=[], **roles, **asked, **options)


def assert_meets(release, rule):
    rows = release.table.fillna({"s": naive.BLANK}).to_dict("records")
    assert all(naive.passes(each, rows, **rule) for each in naive.classes(rows, "abc"))


@settings(max_examples=100)
@given(
    small_rows(),
    RULES,
    st.sampled_from([0, 0.1, 0.4]),
    st.sampled_from(["discernibility", "entropy", "loss"]),
)
def test_full_domain_finds_the_optimum_that_brute_force_does(drawn, rule, suppression, objective):
    rows, person = drawn
    rows = [row | {"id": at} for at, row in enumerate(rows)]
    limit = math.floor(suppression * len(rows) + 1e-9)
    best = naive.best_cost(rows, TREES, rule, limit, objective)
    options = {"max_suppression": suppression, "objective": objective}
    if best is None:
        with pytest.raises(InputError, match="No release"):
            release_of(rows, person, rule, TREES, **options)
        return
    release = release_of(rows, person, rule, TREES, **options)
    assert values(release.report)[objective] == pytest.approx(best, abs=1e-9)
    assert len(rows) - len(release.table) == values(release.report)["suppressed"] <= limit
    assert_meets(release, rule)


@given(small_rows(), RULES)
def test_mondrian_meets_the_rule_and_its_labels_are_true(drawn, rule):
    rows, person = drawn
    trees = {"b": "categories", "c": PAIRED}
    if not naive.passes(rows, rows, **rule):
        with pytest.raises(InputError, match="No release"):
            release_of(rows, person, rule, trees, method="mondrian")
        return
    release = release_of(rows, person, rule, trees, method="mondrian")
    assert sorted(release.table["row"]) == list(range(len(rows)))
    assert_meets(release, rule)
    for shown in release.table.fillna({"s": naive.BLANK}).to_dict("records"):
        row = rows[shown["row"]]
        ends = list(map(int, re.findall(r"\d", str(shown["a"]))))
        assert ends[0] <= row["a"] <= ends[-1]
        assert str(row["b"]) in shown["b"]
        assert shown["c"] in map(str, PAIRED[row["c"]])
        assert shown["s"] == row["s"]


@pytest.mark.parametrize(
    ("k", "levels", "figures"),
    [
        (5, [0, 0, 1, 2, 3, 2, 2, 1], [356, 105, 7_220_555]),
        (10, [1, 0, 1, 2, 3, 2, 2, 1], [180, 121, 10_541_769]),
    ],
)
def test_the_optima_of_arx_for_discernibility(adult, adult_trees, k, levels, figures):
    trees = {name: adult_trees[name] for name in adult.columns[:8]}
    release = anonymize(adult, quasi=list(trees), k=k, hierarchies=trees, max_suppression=0.01)
    assert list(release.levels.values()) == levels
    found = values(release.report)
    assert [found[name] for name in ("classes", "suppressed", "discernibility")] == figures


def test_the_optima_of_arx_for_entropy(adult, adult_trees):
    request = {
        "quasi": adult.columns,
        "hierarchies": adult_trees,
        "objective": "entropy",
        "trade_off": [],
    }
    release = anonymize(adult, **request)
    assert list(release.levels.values()) == [1, 2, 1, 1, 3, 2, 2, 1, 1]
    assert values(release.report)["entropy"] == pytest.approx(407289.5388925293, rel=1e-12)
    release = anonymize(adult, **request, max_suppression=0.04, charge_suppression=False)
    assert list(release.levels.values()) == [1, 0, 1, 1, 3, 2, 2, 0, 1]
    assert values(release.report)["entropy_of_levels"] == pytest.approx(
        255559.85455731067, rel=1e-12
    )


def test_mondrian_on_adult(adult):
    quasi = list(adult.columns[:8])
    release = anonymize(adult, quasi=quasi, k=10)
    sizes = release.table.groupby(quasi).size()
    assert (sizes.sum(), sizes.min()) == (len(adult), 10)
    assert values(release.report)["discernibility"] == (sizes**2).sum() <= 470_000
    ages = release.table["age"].str.extract(r"\[(\d+), (\d+)").astype(float).fillna(0)
    penalties = [(ages[1] - ages[0]).mean() / np.ptp(adult["age"])] + [
        release.table[name].str.count(r" \| ").mean() / (adult[name].nunique() - 1)
        for name in quasi
        if name != "age"
    ]
    assert values(release.report)["certainty_penalty"] == pytest.approx(np.mean(penalties))
    assert np.mean(penalties) <= 0.05


@METHODS
def test_every_label_covers_its_rows_with_missing_values_too(method):
    table = patients(1500).assign(weight=np.random.default_rng(0).normal(0, 9, 1500).round(2))
    table = table.mask(np.random.default_rng(1).random(table.shape) < 0.03).assign(row=table.index)
    for quasi in (["weight"], ["born"], ["zip", "age"], [*QUASI, "weight"]):
        release = anonymize(table, quasi=quasi, keep="row", method=method, k=8, trade_off=[])
        assert len(release.table) == len(table)
        assert release.table.groupby(quasi, dropna=False).size().min() >= 8
        linked = values(audit_linkage(table, release.table, on=quasi, truth="row"))
        assert linked["record_to_name_ambiguous"] == 1
        shown = release.table.set_index("row").sort_index()
        assert (
            finding(
                audit_linkage(shown.reset_index(), table, on=quasi, truth="row"), "linkage.values"
            )
            is None
        )


def test_built_hierarchies():
    table = pd.DataFrame(
        {
            "age": [21, 24, 36, 38],
            "zip": ["02139", "02141", "10001", "10002"],
            "born": pd.to_datetime(["2001-03-04", "2001-03-30", "1999-07-01", "1999-07-09"]),
        }
    )
    release = anonymize(table, quasi=list(table), k=2, hierarchies={"age": [5, 10]})
    assert release.table.drop_duplicates().to_numpy().tolist() == [
        ["[20, 24]", "021**", "[2001-03-01, 2001-03-31]"],
        ["[35, 39]", "100**", "[1999-07-01, 1999-07-31]"],
    ]


@METHODS
def test_the_release_shows_only_declared_columns_in_an_order_of_its_own(method, tmp_path):
    table = patients().assign(name="someone", ward=pd.Categorical(np.arange(600) % 7))
    request = {"quasi": QUASI, "sensitive": "diagnosis", "keep": "ward", "method": method}
    release = anonymize(table, **request, max_suppression=0.05)
    assert list(release.table) == [*QUASI, "diagnosis", "ward"]
    assert release.dropped == ["name"]
    assert "Dropped: name" in release.report.to_html()
    assert release.table.index.equals(pd.RangeIndex(len(release.table)))
    shuffled = anonymize(table.sample(frac=1, random_state=0), **request, max_suppression=0.05)
    for suffix in ("csv", "parquet"):
        files = [r.save(tmp_path / f"{at}.{suffix}") for at, r in enumerate((release, shuffled))]
        assert files[0].read_bytes() == files[1].read_bytes()
        again = audit_table(files[0], quasi=QUASI, sensitive="diagnosis", keep="ward")
        assert values(again).items() <= values(release.report).items()


@pytest.mark.parametrize(("name", "cell"), [("surname", "N{}"), ("x", "p{}@example.org")])
def test_sets_of_identifiers_are_a_leak(name, cell):
    report = anonymize(pd.DataFrame({name: map(cell.format, range(40))}), quasi=name).report
    assert values(report)["k"] >= 5
    assert report.verdict == finding(report, "table.direct_identifier").status == "leak"


@METHODS
def test_a_blank_does_not_make_a_class_diverse(method):
    cells = ["hiv"] * 9 + [None] + ["flu", "gout"] * 5
    table = pd.DataFrame({"x": np.repeat([1, 2], 10), "s": cells})
    release = anonymize(table, quasi="x", sensitive="s", k=10, l=2, method=method)
    assert release.table.groupby("x")["s"].nunique().min() >= 2
    assert release.report.verdict == "none detected"


def test_suppressed_rows_are_listed_in_private_only():
    table = pd.DataFrame({"x": ["a"] * 5 + ["rare"] + ["b"] * 5, "s": list("pqpqpZpqpqp")})
    release = anonymize(table.astype("category"), quasi="x", sensitive="s", max_suppression=0.1)
    assert list(release.report.private["suppressed.csv"]["row"]) == [5]
    assert "Z" not in release.table["s"].cat.categories


def test_a_release_that_was_changed_is_not_written(tmp_path):
    release = anonymize(patients(), quasi=QUASI)
    release.table.loc[0, "age"] = "33"
    with pytest.raises(InputError, match="k at least 5"):
        release.save(tmp_path / "release.csv")
    assert not list(tmp_path.iterdir())


def test_cells_stay_text_in_a_spreadsheet(tmp_path):
    texts = ["=1+1", "+x", "-y", "@z", "\t=q", "'plain"]
    table = pd.DataFrame({"=a": np.repeat(texts, 5), "note": texts * 5, "n": np.arange(30) - 15})
    path = anonymize(table, quasi=["=a", "n"], keep="note").save(tmp_path / "release.csv")
    cells = pd.read_csv(path, header=None, dtype=str).to_numpy().ravel()
    assert not [cell for cell in cells if cell.lstrip()[0] in "=+-@"]


def test_codes_in_a_file_are_released_as_written(tmp_path):
    (tmp_path / "a.csv").write_text("x,diagnosis,zip,lot\n1,250.10,02139,12E3\n1,401.9,10001,7\n")
    release = anonymize(tmp_path / "a.csv", quasi="x", k=2, keep=["diagnosis", "zip", "lot"])
    assert release.table.to_numpy().tolist() == [
        [1, "250.10", "02139", "12E3"],
        [1, "401.9", "10001", "7"],
    ]


def test_k_counts_people_even_if_their_key_is_dropped(tmp_path):
    table = patients().assign(who=np.arange(600) // 6, age=np.arange(600) // 6)
    release = anonymize(table, quasi="age", person="who")
    assert list(release.table) == ["age"]
    assert release.table.value_counts().min() >= 30
    release.save(tmp_path / "release.csv")


@METHODS
@pytest.mark.parametrize(
    ("asked", "nearest"),
    [
        ({"k": 5}, {"k": 3}),
        ({"k": 2, "l": 3}, {"l": 2}),
        ({"k": 2, "l": 2, "diversity": "entropy"}, {"l": 1.88}),
        ({"k": 2, "l": 2, "diversity": "recursive", "c": 2}, {"c": 3}),
    ],
)
def test_an_impossible_request_is_refused_with_the_nearest(method, asked, nearest):
    table = pd.DataFrame({"age": [30, 40, None], "s": list("aab")})
    request = {"quasi": "age", "sensitive": "s", "method": method} | asked
    ((name, value),) = nearest.items()
    with pytest.raises(InputError, match=f"nearest possible request has {name} = {value}\\."):
        anonymize(table, **request)
    assert len(anonymize(table, **request | nearest).table) == 3


def test_a_hierarchy_that_stops_short_is_refused_with_the_suppression_needed():
    table = pd.DataFrame({"x": [0] * 9 + [2]})
    request = {"quasi": "x", "hierarchies": {"x": [row[:2] for row in PAIRED]}}
    with pytest.raises(InputError, match=r"k = 1\. Or allow max_suppression = 0\.1,"):
        anonymize(table, **request)
    assert len(anonymize(table, **request, max_suppression=0.1).table) == 9


@METHODS
def test_the_trade_off_shows_what_each_k_would_give(method):
    request = {"quasi": QUASI, "method": method}
    section = anonymize(patients(), **request, trade_off=[20, 700]).report.sections[1]
    rows = {row[0]: row[1:] for row in section.table.rows}
    at_20 = anonymize(patients(), **request, k=20).report
    assert rows["k = 20"][2] == at_20.metrics["discernibility"]
    assert rows["k = 700"][0] == "not possible"
    assert len(at_20.sections[1].table.rows) == 5


def test_a_lattice_too_large_gets_a_bounded_search_that_says_so(monkeypatch):
    table = pd.DataFrame(np.random.default_rng(0).integers(4, size=(400, 15))).rename(columns=str)
    request = {
        "quasi": list(table),
        "hierarchies": dict.fromkeys(table, PAIRED),
        "max_suppression": 0.02,
    }
    monkeypatch.setattr(full_domain, "BUDGET", 10**6)
    report = anonymize(table, **request).report
    assert not report.provenance["search"]["optimal"]
    assert "too many to search in full" in finding(report, "anonymize.bounded_search").detail
    assert values(report)["k"] >= 5
    assert values(report)["discernibility"] < 400**2 / 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "best"}, "The choices are 'mondrian'"),
        ({"max_suppression": 5}, "Rates are fractions"),
        ({"hierarchies": {"y": PAIRED}}, "It can name 'x'"),
        ({"hierarchies": {"x": PAIRED[:2]}}, "lacks 1 of the column's 3 values"),
        ({"hierarchies": {"x": [*PAIRED, [0, "high", "*"]]}}, "two different rows"),
        ({"hierarchies": {"x": [[0, "a", "p"], [1, "a", "q"], [2, "b", "q"]]}}, "one parent"),
        ({"hierarchies": {"x": [2, 5]}}, "must nest"),
        ({"hierarchies": {"x": "nowhere.csv"}}, "Can't read nowhere.csv"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(InputError, match=message):
        anonymize(pd.DataFrame({"x": [0, 1, 2] * 5}), quasi="x", **options)
