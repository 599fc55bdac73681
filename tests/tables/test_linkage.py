import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakaudit import InputError, anonymize, audit_linkage
from tests.tables.synthetic import QUASI, finding, patients, values


def matches(report, file="records.csv"):
    return list(report.private[file]["matches"])


@given(st.integers(0, 2**16), st.integers(1, 25), st.integers(1, 25))
def test_links_equal_brute_force(seed, n, m):
    rng = np.random.default_rng(seed)
    people = rng.integers(5, size=(40, 3))
    released, listed = (
        np.append(0, 1 + rng.choice(39, size - 1, replace=False)) for size in (n, m)
    )
    lows, highs = (people[released] + sign * rng.choice([0, 0, 1, 3], (n, 3)) for sign in (-1, 1))
    release = pd.DataFrame(
        {
            "a": [f"[{low}, {high}]" for low, high in zip(lows[:, 0], highs[:, 0], strict=True)],
            "b": [f"{{{low} | {high}}}" for low, high in zip(lows[:, 1], highs[:, 1], strict=True)],
            "c": people[released, 2],
            "id": released,
        }
    )
    outside = pd.DataFrame(people[listed], columns=list("abc")).assign(id=listed)
    a, b, c = people[listed].T
    fits = (lows[:, [0]] <= a) & (a <= highs[:, [0]]) & (people[released][:, [2]] == c)
    fits &= (lows[:, [1]] == b) | (highs[:, [1]] == b)
    same = released[:, None] == listed
    report = audit_linkage(release, outside, on=list("abc"), truth="id")
    assert matches(report) == list(fits.sum(axis=1))
    assert matches(report, "people.csv") == list(fits.sum(axis=0))
    found = values(report)
    for name, axis, among in (
        ("record_to_name", 1, slice(None)),
        ("person_to_record", 0, same.any(axis=0)),
    ):
        count, right = fits.sum(axis)[among], (fits & same).any(axis)[among]
        assert found[f"{name}_correct"] == pytest.approx(np.mean((count == 1) & right))
        assert found[f"{name}_false"] == pytest.approx(np.mean((count == 1) & ~right))
        assert found[f"{name}_ambiguous"] == pytest.approx(np.mean(count > 1))


AGES = [5, 20, 25, 29, 30, 90, None]
DAYS = pd.to_datetime(["1999-12-31", "2000-01-01", "2000-02-29", "2001-01-01"])


@pytest.mark.parametrize(
    ("label", "cells", "count"),
    [
        *[(label, AGES, 3) for label in ("20-29", "20 to 29", "[20, 30)", "[20, 30[", "(5, 29]")],
        *[(label, AGES, 2) for label in ("30+", ">=30", "over 29", "<=20", "{5, 90}")],
        ("[20, 25] or missing", AGES, 3),
        ("*", AGES, 7),
        (None, AGES, 1),
        ("021**", ["02139", "02141", "02215", "21390"], 2),
        ("021**", [2139, 2141, 2215, 21390], 2),
        ("2000", DAYS, 2),
        ("2000-02", DAYS, 1),
        ("[1999-12-31, 2000-02-29]", DAYS, 3),
        ("29 Feb 2000", DAYS, 1),
        (" FEMALE", ["Female", "Male"], 1),
        ("{a | c}", list("abc"), 2),
    ],
)
def test_generalized_values_are_understood_on_either_side(label, cells, count):
    coarse, exact = pd.DataFrame({"x": [label]}), pd.DataFrame({"x": cells})
    assert matches(audit_linkage(coarse, exact, on="x")) == [count]
    assert matches(audit_linkage(exact, coarse, on="x"), "people.csv") == [count]


def test_labels_in_words_need_their_hierarchy_and_say_so():
    release, outside = (
        pd.DataFrame({"from": ["Europe", "Asia"]}),
        pd.DataFrame({"country": ["FR", "DE", "JP"]}),
    )
    assert audit_linkage(release, outside, on={"from": "country"}).verdict == "inconclusive"
    tree = [["FR", "Europe", "*"], ["DE", "Europe", "*"], ["JP", "Asia", "*"]]
    report = audit_linkage(release, outside, on={"from": "country"}, hierarchies={"from": tree})
    assert (report.verdict, matches(report)) == ("leak", [2, 1])


def test_suppressed_rows_do_not_hide_a_link():
    release = pd.DataFrame({"age": ["30"] + ["*"] * 9, "sex": ["F"] + ["*"] * 9})
    report = audit_linkage(release, pd.DataFrame({"age": [30], "sex": ["F"]}), on=["age", "sex"])
    assert (report.verdict, matches(report, "people.csv")) == ("leak", [1])


def test_one_persons_rows_are_one_record():
    release, outside = pd.DataFrame({"age": [30] * 9, "who": 1}), pd.DataFrame({"age": [30]})
    assert audit_linkage(release, outside, on="age", person="who").verdict == "leak"


def test_a_lookalike_is_a_false_link():
    release = pd.DataFrame({"age": [30, 40], "id": ["in", "unlisted"]})
    outside = pd.DataFrame({"age": [30, 40], "id": ["in", "lookalike"]})
    assert values(audit_linkage(release, outside, on="age", truth="id"))["absent_matched"] is None
    release, outside = (
        pd.concat(t.assign(age=t["age"] + at, id=t["id"] + str(at)) for at in range(10))
        for t in (release, outside)
    )
    found = values(audit_linkage(release, outside, on="age", truth="id"))
    assert (found["person_to_record_correct"], found["false_link_share"]) == (1, 0.5)
    assert found["absent_matched"] == 1


@pytest.mark.parametrize("method", ["mondrian", "full-domain"])
def test_anonymizing_ends_the_links(method, tmp_path):
    table = patients().assign(id=range(600))
    raw = audit_linkage(table, table, on=QUASI, truth="id")
    assert (raw.verdict, values(raw)["person_to_record_correct"]) == ("leak", 1)
    path = anonymize(table, quasi=QUASI, keep="id", method=method).save(tmp_path / "release.csv")
    report = audit_linkage(path, table, on=QUASI, truth="id")
    assert report.verdict == "none detected"
    assert values(report)["person_to_record_ambiguous"] == 1


def test_a_rare_record_stops_a_pass_unless_its_owner_is_known_to_be_unlisted():
    release = pd.DataFrame({"town": ["Bern"] * 99 + ["Zürich"], "id": range(100)})
    misspelled, unlisted = release.replace("Zürich", "Zurich"), release.replace("Zürich", "Genf")
    unlisted.loc[99, "id"] = 100
    for outside, truth, verdict in (
        (misspelled, None, "inconclusive"),
        (misspelled, "id", "inconclusive"),
        (unlisted, "id", "none detected"),
    ):
        report = audit_linkage(release, outside, on="town", truth=truth)
        assert report.verdict == finding(report, "linkage.overlap").status == verdict


def test_one_persons_rows_under_their_key_are_doubted():
    release = pd.DataFrame({"age": np.arange(200) // 10, "patient_id": np.arange(200) // 10})
    assert audit_linkage(release, release, on="age").verdict == "inconclusive"
    assert audit_linkage(release, release, on="age", person="patient_id").verdict == "leak"


def test_tables_that_disagree_are_not_called_safe():
    table = patients().assign(id=range(600))
    outside = table.assign(sex=table["sex"].map({"F": "2", "M": "1"}))
    for truth in (None, "id"):
        report = audit_linkage(table, outside, on=QUASI, truth=truth)
        assert report.verdict == "inconclusive"
        assert "sex" in finding(report, "linkage.values").detail
    with pytest.raises(InputError, match="No value of id is in both"):
        audit_linkage(table, table.assign(id=-1), on=QUASI, truth="id")
