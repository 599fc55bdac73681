"""The data sets and models that the benchmarks share."""

import os
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler

DATA_SETS = ("adult", "mnist", "location", "news")
MODELS = ("logistic", "forest", "forest5", "boosting", "mlp")
ADULT_COLUMNS = [
    "age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation",
    "relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week",
    "native-country", "income",
]  # fmt: skip
VISIT_COLUMNS = "^(race|gender|age|admission|discharge|time_in|num|insulin|change)"


def data_folder():
    if "LEAKAUDIT_DATA" not in os.environ:
        raise SystemExit("Set LEAKAUDIT_DATA to the folder of data sets (docs/benchmarks.md).")
    return Path(os.environ["LEAKAUDIT_DATA"])


def work_folder(name):
    folder = Path(os.environ.get("LEAKAUDIT_WORK", ".benchmarks")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def raw_adult():
    """All 48,842 records, with strings and nulls."""
    options = {"names": ADULT_COLUMNS, "skipinitialspace": True, "na_values": "?", "comment": "|"}
    files = [data_folder() / "adult" / name for name in ("adult.data", "adult.test")]
    table = pd.concat([pd.read_csv(file, **options) for file in files], ignore_index=True)
    return table.drop(columns="income"), table["income"].str.rstrip(".")


def adult_encoder():
    return make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


@cache
def load(name):
    if name == "adult":
        table, income = raw_adult()
        return adult_encoder().fit_transform(table), (income == ">50K").to_numpy(int)
    if name == "visits":
        # A patient's first visit, so that rows are people. A tenth were readmitted within 30 days.
        table = pd.read_csv(data_folder() / "diabetes_visits.csv.gz", low_memory=False)
        table = table.drop_duplicates("patient_nbr")
        X = pd.get_dummies(table.filter(regex=VISIT_COLUMNS), dtype=float).to_numpy(float)
        return X, (table["readmitted"] == "<30").to_numpy(int)
    if name == "news":
        posts = pd.read_json(data_folder() / "20newsgroups.jsonl.gz", lines=True)
        posts = posts[posts["text"].str.strip() != ""]
        words = TfidfVectorizer(max_features=2000, stop_words="english")
        return words.fit_transform(posts["text"]), posts["label"].to_numpy()
    arrays = np.load(data_folder() / f"{name}.npz")
    X = arrays["X"]
    if name == "mnist":
        X = X.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(-1, 196) / 255
    return X.astype(float), arrays["y"].astype(int)


def sample(name, size, seed):
    X, y = load(name)
    rows = np.random.default_rng(seed).permutation(len(y))[:size]
    return X[rows], y[rows]


def estimator(name, y):
    """A model with library defaults, but for the few settings named here."""
    # A multi-class booster grows a tree per class and round.
    rounds = 100 if y.max() == 1 else 30
    return {
        "logistic": LogisticRegression(max_iter=1000),
        "forest": RandomForestClassifier(),
        "forest5": RandomForestClassifier(min_samples_leaf=5),
        "boosting": LGBMClassifier(n_estimators=rounds, verbose=-1),
        "mlp": MLPClassifier(hidden_layer_sizes=(64,)),
    }[name]


def fit(name, X, y, seed, threads=None):
    model = estimator(name, y).set_params(random_state=seed)
    if name == "boosting":
        model.set_params(n_jobs=threads)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(X, y)
