"""Trains a random forest on the Adult census file, and saves what `leakaudit model` needs.

Usage: python adult.py adult.data [ROWS]
"""

import sys

import pandas as pd
import skops.io
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

COLUMNS = (
    "age,workclass,fnlwgt,education,education-num,marital-status,occupation,relationship,race,"
    "sex,capital-gain,capital-loss,hours-per-week,native-country,income"
)
rows = int(sys.argv[2]) if len(sys.argv) > 2 else None
table = pd.read_csv(
    sys.argv[1], names=COLUMNS.split(","), skipinitialspace=True, na_values="?", nrows=rows
)
train, test = train_test_split(table, test_size=0.5, random_state=0)

encoder = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    remainder="passthrough",
    sparse_threshold=0,
)
model = make_pipeline(encoder, RandomForestClassifier(random_state=0))
model.fit(train.drop(columns="income"), train["income"])

skops.io.dump(model, "model.skops")
train.to_csv("train.csv", index=False)
test.to_csv("test.csv", index=False)
