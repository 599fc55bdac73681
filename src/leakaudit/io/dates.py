"""Dates and times as people write them. Where day and month could be swapped, none is guessed."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from leakaudit.io.unclear import UnclearCell

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*"
DATE = (
    rf"^(?P<first>\d{{4}}|\d\d?|{MONTH})(?P<mark>[-/. ]) ?(?P<second>\d\d?|{MONTH})[-/., ] ?"
    r"(?P<third>\d{4}|\d\d?)"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<zone_hours>[+-]\d\d)(?::?(?P<zone_minutes>\d\d))?)?)?$"
)
ISO = r"\d{4}-\d\d-\d\d"
REMEDY = "Write dates as 2024-01-31, or leave the cell empty."


def read_dates(text: "pd.Series[str]") -> "pd.Series[pd.Timestamp] | None":
    """Parse the cells, or return None unless most look like dates. Zoned times become UTC."""
    cells = pa.array(text, pa.large_string())
    with suppress(ValueError):
        times = pd.DatetimeIndex(np.asarray(cells.cast(pa.timestamp("us"))))
        return pd.Series(times, text.index, name=text.name)
    # A sample of 200 cells is enough to rule out most columns.
    if not text.iloc[:: max(1, len(text) // 200)].str.lower().str.match(DATE).mean() >= 0.5:
        return None
    found = compute.extract_regex(compute.utf8_lower(cells), DATE)
    parts = pa.table(found).to_pandas().fillna("")
    days = _days(text, parts)
    if days is None:
        return None
    moments = days + _time_of_day(parts)
    if (unread := np.isnat(moments)).any():
        raise UnclearCell(text, unread, "date", "not every cell is a date", REMEDY)
    return pd.Series(moments, text.index, name=text.name)


def date_texts(dates: "pd.Series[pd.Timestamp] | pd.Index[Any]") -> NDArray[np.str_]:
    """Format dates as 2024-01-31, with no more of the time than any of them needs."""
    if not len(dates):
        return np.array([], str)
    moments = dates.to_numpy()
    unit: Any = next(
        (unit for unit in ("D", "s", "us") if (moments.astype(f"M8[{unit}]") == moments).all()),
        "ns",
    )
    return np.strings.replace(np.datetime_as_string(moments, unit), "T", " ")


def _days(text: "pd.Series[str]", parts: pd.DataFrame) -> NDArray[np.datetime64] | None:
    first, second, third = (_numbers(parts[name]) for name in ("first", "second", "third"))
    year_first = parts["first"].str.fullmatch(r"\d{4}").to_numpy()
    short_year = ~year_first & (parts["third"].str.len().to_numpy() < 4)
    year = np.where(year_first, first, third + 2000 * short_year)
    named_first, named_second = (
        parts[at].str.match("[a-z]").to_numpy() for at in ("first", "second")
    )
    day_first = named_second | (parts["mark"] == ".").to_numpy() & ~named_first
    readings = []
    for assumed in (True, False):
        swap = ~year_first & (named_first | ~(day_first | assumed))
        month, day = np.where(swap, first, second), np.where(swap, second, first)
        readings.append(_calendar(year, month, np.where(year_first, third, day)))
    best, other = sorted(readings, key=lambda days: int(np.isnat(days).sum()))
    if np.isnat(best).mean() > 0.5:
        return None
    if (short_year := short_year & ~np.isnat(best)).any():
        raise UnclearCell(text, short_year, "date", "the year lacks its century", REMEDY)
    if not np.isnat(other).any() and (best != other).any():
        raise UnclearCell(text, best != other, "date", "day and month could be swapped", REMEDY)
    return best


def _calendar(year: NDArray[Any], month: NDArray[Any], day: NDArray[Any]) -> NDArray[np.datetime64]:
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype(np.int64)
    exists = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(exists, days, np.datetime64("NaT", "D")).astype("M8[us]")


def _time_of_day(parts: pd.DataFrame) -> NDArray[np.timedelta64]:
    hour, minute, seconds, zone_hours, zone_minutes = (
        _numbers(parts[name])
        for name in ("hour", "minute", "seconds", "zone_hours", "zone_minutes")
    )
    hour = np.where(parts["half"] == "", hour, hour % 12 + 12 * (parts["half"] == "pm"))
    zone = 60 * zone_hours + np.copysign(zone_minutes, zone_hours)
    micros = np.round(1e6 * (60 * (60 * hour + minute - zone) + seconds)).astype(np.int64)
    exists = (hour <= 24) & (minute < 60) & (seconds < 61)
    return np.where(exists, micros.astype("m8[us]"), np.timedelta64("NaT", "us"))


def _numbers(part: "pd.Series[str]") -> NDArray[np.float64]:
    """Convert one part of each date. A month's name gives its number, and a blank gives 0."""
    codes, distinct = pd.factorize(part)
    numbers = [MONTHS.index(p[:3]) + 1 if p.isalpha() else float(p or 0) for p in distinct]
    return np.array(numbers, dtype=np.float64)[codes]
