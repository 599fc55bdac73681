import gzip
import re

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC

from leakaudit import InputError, audit_model
from leakaudit.cli.sets import read_sets
from leakaudit.io.cells import Column
from leakaudit.io.tables import read_table
from leakaudit.models.files import load_model
from tests.synthetic import forest, halves, people, people_pipeline, records
from tests.tables.workbooks import cells_of, workbook

X, Y = people(200)
TABLE = X.assign(state=Y)
MODEL = people_pipeline().fit(X, Y)
CLEAN = TABLE.to_csv(index=False)


def read(tmp_path, content, name="rows.csv", model=MODEL, label="state"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_sets(model, [path], label).sets[0]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("ô", "o\N{COMBINING CIRCUMFLEX ACCENT}"),
        TABLE.to_csv(index=False, sep=";", decimal=","),
        TABLE.to_csv(index=False, sep="\t", na_rep="?"),
        TABLE.to_csv(index=True, quoting=1),
        TABLE[TABLE.columns[::-1]]
        .rename(columns=str.upper)
        .assign(note="a, b")
        .to_csv(index=False),
        "Export of state\n\n" + CLEAN.replace("\n", "\n\n", 5) + ",,,,\n  \n",
        CLEAN.replace(",", " , "),
        CLEAN.replace("ill\n", "ILL.\n"),
    ],
    ids=lambda _: "",
)
def test_files_as_people_save_them(tmp_path, content):
    features, labels = read(tmp_path, content)
    np.testing.assert_array_equal(MODEL[0].transform(features), MODEL[0].transform(X))
    assert list(labels) == list(Y)


def test_parquet_gzip_and_xlsx(tmp_path):
    for name, content in (
        ("a.parquet", TABLE.to_parquet()),
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
        ("a.xlsx", workbook([["Export"], [], *cells_of(TABLE)])),
    ):
        features, _ = read(tmp_path, content, name)
        np.testing.assert_array_equal(MODEL[0].transform(features), MODEL[0].transform(X))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.partition("\n")[0], "no rows"),
        (CLEAN.partition("\n")[2], "add a header line"),
        (CLEAN.replace("weight", "mass"), "'weight' are missing. It has 'age', 'mass'"),
        (CLEAN.replace("country", "age"), "'age' is there 2 times"),
        (CLEAN + "40,70\n", r"Row 201 has 2 cell\(s\)"),
        (
            CLEAN + "forty,70,FR,2139,ill\n",
            "Row 201 has an unclear cell in the numeric column 'age'",
        ),
        (CLEAN + '40,"1,234",FR,2139,ill\n', "Row 201 has a cell of the form 9,999 in"),
        (
            TABLE.to_csv(index=False, sep=";", decimal=",") + "40;1.234;FR;2139;ill\n",
            "Row 201 has a cell of the form 9.999 in",
        ),
        (CLEAN.replace("Côte", "Кот").encode("cp1251"), r"Row \d+ .* 'country'.* UTF-8"),
        (bytes(range(256)) * 9, "not a text file"),
    ],
    ids=lambda _: "",
)
def test_unclear_files_get_a_message(tmp_path, content, message):
    with pytest.raises(InputError, match=f"rows.csv.*{message}") as error:
        read(tmp_path, content)
    assert not re.search("forty|1[.,]234|Êîò", str(error.value))


def test_floats_are_read_exactly_for_a_model_without_column_names(tmp_path):
    features, labels = records(200)
    table = pd.DataFrame(features).add_prefix("x").assign(state=labels == 1)
    model = forest(3).fit(features, labels == 1)
    read_features, read_labels = read(tmp_path, table.to_csv(), model=model)
    np.testing.assert_array_equal(read_features, features)
    np.testing.assert_array_equal(read_labels, labels == 1)


def test_a_text_model_gets_its_texts_as_written(tmp_path):
    table = pd.DataFrame(
        {"text": ["NA", "two,\nlines", "Tië Süöé 👩‍🔬", " none "], "state": [0, 1, 0, 1]}
    )
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(
        table["text"], table["state"]
    )
    assert list(read(tmp_path, table.to_csv(index=False), model=model)[0]) == list(table["text"])


def test_columns_chosen_by_dtype_are_chosen_alike_from_a_file(tmp_path):
    typed = X[["age", "postcode"]].astype({"postcode": "category"})
    encoder = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include="category")), remainder="passthrough"
    )
    model = make_pipeline(encoder, forest()).fit(typed[:100], Y[:100])
    reports = [
        audit_model(model, *halves(*rows), shadows=4)
        for rows in ((typed, Y), read(tmp_path, CLEAN, model=model))
    ]
    assert reports[0].scores.equals(reports[1].scores)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "classifier",
    [
        forest(3),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        ensemble.HistGradientBoostingClassifier(max_iter=3),
        MLPClassifier(4, max_iter=3),
        KNeighborsClassifier(),
        SVC(),
    ],
)
def test_standard_skops_models_need_no_trust(tmp_path, classifier):
    model = people_pipeline(classifier).fit(X, Y)
    skops.io.dump(model, tmp_path / "model.skops")
    assert list(load_model(tmp_path / "model.skops", trust=False).predict(X)) == list(
        model.predict(X)
    )


def test_pickles_and_custom_code_need_trust(tmp_path):
    joblib.dump(MODEL, tmp_path / "model.joblib")
    skops.io.dump(FunctionTransformer(records), tmp_path / "custom.skops")
    for name in ("model.joblib", "custom.skops"):
        with pytest.raises(InputError, match=r"code.*--trust"):
            load_model(tmp_path / name, trust=False)
        assert hasattr(load_model(tmp_path / name, trust=True), "fit")
    with pytest.raises(InputError, match="Can't load"):
        load_model((tmp_path / "model.joblib").rename(tmp_path / "renamed.skops"), trust=False)


@pytest.mark.parametrize(
    ("field", "value"), [("children_left", 10**6), ("children_right", 0), ("feature", 99)]
)
def test_a_damaged_tree_is_refused(tmp_path, field, value):
    model = forest(2).fit(*records(50))
    getattr(model.estimators_[1].tree_, field)[0] = value
    skops.io.dump(model, tmp_path / "model.skops")
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "model.skops", trust=False)


def test_a_curly_apostrophe_is_the_category_that_the_model_knows(tmp_path):
    (file := tmp_path / "rows.csv").write_text("country,n\nCôte d\u2019Ivoire,1\n", "utf-8")
    table = read_table(file, {"country": Column(("Côte d'Ivoire", "FR"))})
    assert table["country"].tolist() == ["Côte d'Ivoire"]
