"""A prediction service as a model to audit."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.errors import InputError, listing
from leakaudit.io.fingerprint import fingerprint
from leakaudit.models import records
from leakaudit.models.adapters import Adapter
from leakaudit.models.reading import as_columns
from leakaudit.models.remote.answers import AnswerCache
from leakaudit.models.remote.connection import Connection
from leakaudit.models.remote.protocols import PROTOCOLS

# This many saved answers are asked again before the rest are trusted.
RECHECKED = 8


class Endpoint(Adapter):
    """Your own prediction service, as a model to audit.

    Args:
        url: MLflow's `.../invocations`, or KServe v2's `.../v2/models/NAME/infer`.
        protocol: "mlflow" or "kserve", if it can't be inferred from the URL.
        output: The output to attack, where there are several or the scores must be asked for.
        parameters: Sent with each request, as MLflow's `params` or KServe's `parameters`.
        token_variable: The environment variable with a bearer token. By default,
            LEAKAUDIT_TOKEN if it is set.
        batch_size: Records per request.
        max_queries: The most records that one audit may send.
        rate: The most requests per second.
        timeout: Seconds to wait for an answer.
        retries: Further attempts after a time-out, a lost connection or a temporary error.
    """

    def __init__(
        self,
        url: str,
        *,
        protocol: str | None = None,
        output: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        token_variable: str | None = None,
        batch_size: int = 256,
        max_queries: int | None = None,
        rate: float | None = None,
        timeout: float = 60,
        retries: int = 5,
    ) -> None:
        self._url = _parse_url(url)
        ending = self._url.path.rstrip("/").rpartition("/")[2]
        protocol = protocol or {"invocations": "mlflow", "infer": "kserve"}.get(ending)
        if protocol not in PROTOCOLS:
            raise InputError(
                "Give a URL that ends in /invocations or /infer, or give the protocol:"
                f" {listing(PROTOCOLS)}."
            )
        limits = batch_size, max_queries, rate, timeout, retries + 1
        if any(limit is not None and limit <= 0 for limit in limits):
            raise InputError("batch_size, max_queries, rate and timeout must each be above 0.")
        self.name = f"{protocol} endpoint"
        self._connection = Connection(
            self._url, token_variable, timeout, retries, rate, max_queries
        )
        self._protocol = PROTOCOLS[protocol](self._connection, self._url, output)
        field = "params" if protocol == "mlflow" else "parameters"
        self._parameters = {field: dict(parameters or {})}
        self._batch_size = batch_size
        self._answers, self._unchecked, self._resumable = AnswerCache(None), False, False

    @property
    def queries(self) -> int:
        """The records sent in the latest audit."""
        return self._connection.records_sent

    @contextmanager
    def in_use(self, cache: Path | None) -> Iterator[None]:
        """Cache the answers until an audit finishes, since the model may be replaced after it."""
        key = fingerprint((str(self._url), self._protocol.output, self._parameters))[:32]
        self._answers = AnswerCache(cache and cache / "answers" / key)
        self._unchecked, self._resumable = bool(self._answers), cache is not None
        self._connection.records_sent = 0
        try:
            yield
            self._answers.clear()
        finally:
            self._answers = AnswerCache(None)
            self._connection.close()

    def raw(self, X: Any) -> Any:
        hashes = records.row_hashes(X)
        if self._unchecked:
            self._recheck(X, hashes)
        missing = np.flatnonzero(~self._answers.has(hashes) & ~pd.Index(hashes).duplicated())
        if not self._resumable:
            self._connection.check_budget(len(missing))
        size = min(self._batch_size, self._connection.budget or self._batch_size)
        while len(missing):
            left = (self._connection.budget or 2**62) - self._connection.records_sent
            rows, missing = np.split(missing, [max(1, min(size, left))])
            self._answers.put(hashes[rows], *self._query(records.take(X, rows)))
        outputs, names = self._answers.get(hashes), self._answers.names
        return pd.DataFrame(outputs, columns=names) if names else outputs

    def _recheck(self, X: Any, hashes: NDArray[np.uint64]) -> None:
        rows, self._unchecked = np.flatnonzero(self._answers.has(hashes))[:RECHECKED], False
        if len(rows):
            now, before = self._query(records.take(X, rows))[0], self._answers.get(hashes[rows])
            same: Any = partial(np.allclose, atol=1e-6) if now.dtype.kind == "f" else np.array_equal
            if now.shape == before.shape and same(now, before):
                return
        self._answers.clear()

    def _query(self, X: Any) -> tuple[NDArray[Any], list[str]]:
        try:
            body = self._protocol.body(X)
            body |= {k: body.get(k, {}) | v for k, v in self._parameters.items() if v}
            raw = self._protocol.outputs(self._connection.request(self._url, body, X.shape[0]))
            outputs = as_columns(raw)
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, ValueError, AttributeError):
            raise InputError(
                f"The answer is not in the format of a {self.name}. Check the URL and protocol."
            ) from None
        if len(outputs) != X.shape[0] or pd.isna(outputs).any():
            raise InputError(
                f"The endpoint gave {pd.notna(outputs).all(axis=1).sum()} whole answers for"
                f" {X.shape[0]} records. It must answer each record, in order."
            )
        return outputs, list(map(str, getattr(raw, "columns", ())))


def _parse_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError("The endpoint's URL must start with https:// or http:// and name a host.")
    if parsed.userinfo:
        raise InputError("The URL holds a password. Put a token in LEAKAUDIT_TOKEN instead.")
    return parsed
