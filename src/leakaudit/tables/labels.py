"""How generalized values are written. None starts as a formula, a date or a number would."""

from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from leakaudit.tables.coding import Integers, texts_of

ANY = "*"
OR_MISSING = " or missing"
BETWEEN_MEMBERS = " | "
Texts: TypeAlias = "pd.Series[str]"


def intervals(low: Texts, high: Texts, closing: str = "]") -> Texts:
    return "[" + low.reset_index(drop=True) + ", " + high.reset_index(drop=True) + closing


def sets(members: Texts, sizes: Integers) -> Texts:
    """Write sets such as {a | b}. Each takes the next `sizes[i]` of the `members`."""
    escaped = pa.chunked_array([pa.array(members.str.replace("|", r"\|"), pa.large_string())])
    lists = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(sizes)), escaped.combine_chunks())
    joined = compute.binary_join(lists, pa.scalar(BETWEEN_MEMBERS, pa.large_string()))
    return "{" + texts_of(joined) + "}"
