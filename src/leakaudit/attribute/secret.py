"""The secret column: the values that an attacker tries, and when a guess counts as right."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.errors import InputError, listing
from leakaudit.models import records
from leakaudit.spellings import spelling

MOST_CODES, MOST_CATEGORIES, GRID = 12, 256, 32
# By default, a guess of a number is right within this many standard deviations.
NEAR = 0.25


@dataclass(frozen=True)
class Secret:
    """The values to try are those of the rows in `donors`, so the model knows each of them.

    `nearest` is each record's closest such value, or -1 if its secret is missing. `hits` says, for
    each value and each record, whether that guess is right.
    """

    name: str
    columns: list[int]
    donors: NDArray[np.intp]
    nearest: NDArray[np.intp]
    hits: NDArray[np.bool_]
    tolerance: float | None
    table: pd.DataFrame

    @classmethod
    def of(cls, X: Any, secret: Any, tolerance: float | None, names: Any = None) -> "Secret":
        wanted = list(secret) if isinstance(secret, list | tuple) else [secret]
        columns = [_position(X, name, names) for name in wanted]
        table = records.as_pandas(_columns(X, columns))
        known = np.flatnonzero(table.notna().all(axis=1))
        codes, first = np.full(len(table), -1), table.iloc[:, 0]
        groups = table.iloc[known].groupby(list(table.columns), observed=True, sort=False)
        codes[known] = groups.ngroup()
        name = ", ".join(f"column {one}" if str(one).isdecimal() else str(one) for one in wanted)
        count = codes.max() + 1
        if count < 2:
            raise InputError(f"{name} has one value or none, so there is nothing to infer.")
        is_number = len(columns) == 1 and first.dtype.kind in "iuf"
        if tolerance is not None and not (is_number and tolerance > 0):
            raise InputError("tolerance must be above 0, and needs a secret that is one number.")
        if is_number and (tolerance or count > MOST_CODES):
            return cls._of_numbers(name, columns, table, known, tolerance)
        if count > MOST_CATEGORIES:
            raise InputError(
                f"{name} has {count:,} values, and at most {MOST_CATEGORIES} can be tried. Name a"
                " column of categories or numbers."
            )
        donors = known[np.unique(codes[known], return_index=True)[1]]
        return cls(name, columns, donors, codes, codes == np.arange(count)[:, None], None, table)

    @classmethod
    def _of_numbers(
        cls, name: str, columns: list[int], table: Any, known: Any, tolerance: float | None
    ) -> "Secret":
        values = table.iloc[:, 0].to_numpy(float, na_value=np.nan)
        tolerance = tolerance or float(f"{NEAR * values[known].std():.2g}")
        ordered = known[np.argsort(values[known])]
        # Quantiles cover the common values, and even steps cover the tails.
        steps = np.linspace(values[ordered[0]], values[ordered[-1]], GRID // 2)
        quantiles = (np.arange(GRID // 2) + 0.5) * len(ordered) // (GRID // 2)
        picked = ordered[np.r_[np.searchsorted(values[ordered], steps), quantiles.astype(int)]]
        donors = picked[np.unique(values[picked], return_index=True)[1]]
        distance = np.abs(values[donors, None] - values)
        nearest = np.where(np.isnan(values), -1, distance.argmin(axis=0))
        return cls(name, columns, donors, nearest, distance <= tolerance, tolerance, table)

    @property
    def goal(self) -> str:
        """What an attacker must get right, in words."""
        return self.name + (f", to within {self.tolerance:g}," if self.tolerance else "")

    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """Group the records by their secret, under names that hold none of its values."""
        if self.tolerance:
            rank = self.table.iloc[:, 0].astype(float).rank(pct=True).to_numpy()
            ends = {"lowest": rank <= 0.2, "highest": rank > 0.8}
            return {f"the 20% with the {end} {self.name}": own for end, own in ends.items()}
        return {
            f"those with the {'' if place == 1 else f'no. {place} '}most common {self.name}": own
            for place, own in enumerate(self.hits[np.argsort(-self.prior)], 1)
        }

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.nearest >= 0

    @property
    def prior(self) -> NDArray[np.float64]:
        counts = np.bincount(self.nearest[self.known], minlength=len(self.donors))
        return np.asarray(counts / counts.sum())

    def guess(self, belief: NDArray[np.floating]) -> NDArray[np.intp]:
        """Pick the value likeliest to be right. `belief` weighs each value for each record."""
        return np.asarray((self.hits[:, self.donors] @ belief).argmax(axis=0))

    def is_right(self, guesses: NDArray[np.intp]) -> NDArray[np.bool_]:
        return np.asarray(self.hits[guesses, np.arange(len(guesses))])

    def as_text(self, guesses: NDArray[np.intp]) -> NDArray[Any]:
        return self.table.iloc[self.donors].astype(str).agg(", ".join, axis=1).to_numpy()[guesses]

    def filled(self, X: Any, value: int) -> Any:
        """Return a copy of `X` in which everyone's secret has this value."""
        donor = np.full(X.shape[0], self.donors[value])
        if (frame := records.as_frame(X)) is not None:
            given = records.as_frame(records.take(X, donor))
            return frame.with_columns(
                *(given[frame.columns[at]] for at in self.columns)
            ).to_native()
        if sparse.issparse(X):
            is_secret = np.isin(np.arange(X.shape[1]), self.columns)
            kept, given = X.multiply(~is_secret), X[donor[:1]].multiply(is_secret).tocsr()
            return type(X)(kept + given[donor * 0])
        X = X.copy()
        X[:, self.columns] = X[donor[0], self.columns]
        return X

    def others(self, X: Any) -> Any:
        return _columns(X, [at for at in range(X.shape[1]) if at not in self.columns], dense=False)


def _columns(X: Any, positions: list[int], dense: bool = True) -> Any:
    if records.as_frame(X) is not None:
        return records.as_pandas(X).iloc[:, positions]
    return records.as_dense(X[:, positions]) if dense else X[:, positions]


def _position(X: Any, secret: Any, names: Any) -> int:
    if len(X.shape) != 2 or X.shape[1] < 2:
        raise InputError("Attribute inference needs a table with two columns or more.")
    frame = records.as_frame(X)
    names = (names or range(X.shape[1])) if frame is None else frame.columns
    found = [at for at, name in enumerate(names) if name == secret] or [
        at for at, name in enumerate(names) if spelling(name) == spelling(secret)
    ]
    if len(found) != 1:
        raise InputError(
            f"The model takes no column {secret!r}. Choose the secret from {listing(names, 30)}."
        )
    return found[0]
