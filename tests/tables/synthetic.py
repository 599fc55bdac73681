"""Made-up tables."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from tests.tables.naive import BLANK

QUASI = ["age", "sex", "zip", "born"]
PAIRED = [[0, "low", "*"], [1, "low", "*"], [2, "high", "*"], [3, "high", "*"]]


def patients(n=600, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 80, n),
            "sex": rng.choice(["F", "M"], n),
            "zip": rng.choice(["02139", "02141", "02215", "10001", "10027"], n),
            "born": pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 9000, n), "D"),
            "diagnosis": rng.choice(["flu", "asthma", "diabetes"], n, p=[0.5, 0.3, 0.2]),
        }
    )


def ratings(people=200, items=300, each=20, seed=0):
    rng = np.random.default_rng(seed)
    n = people * each
    return pd.DataFrame(
        {
            "user": np.repeat(np.arange(people), each),
            "film": np.concatenate([rng.choice(items, each, replace=False) for _ in range(people)]),
            "stars": rng.integers(1, 6, n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )


@st.composite
def small_rows(draw):
    """Rows of a, b, c and the secret s, from 0 to 3. s may be blank, and `who` may repeat."""
    n, has_person = draw(st.integers(1, 40)), draw(st.booleans())
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    columns = {name: rng.integers(draw(st.sampled_from([4, 4, 2, 1])), size=n) for name in "abcs"}
    columns["s"][1:][rng.random(n - 1) < draw(st.sampled_from([0, 0.2, 0.6]))] = BLANK
    columns["who"] = rng.integers(n // 2 + 1, size=n) if has_person else np.arange(n)
    return pd.DataFrame(columns).to_dict("records"), "who" if has_person else None


def values(report):
    return {name: estimate.value for name, estimate in report.metrics.items()}


def finding(report, code):
    return next((found for found in report.findings if found.code == code), None)
