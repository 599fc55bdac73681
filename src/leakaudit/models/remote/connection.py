"""Requests to one URL: spaced out, timed out and retried, with a token that goes nowhere else."""

import ipaddress
import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import msgspec

from leakaudit.errors import InputError

RETRIED_STATUSES = {408, 425, 429, 500, 502, 503, 504}
FIRST_WAIT, LONGEST_WAIT = 0.25, 600.0
MOST_ANSWER_BYTES = 2**28
DEFAULT_TOKEN_VARIABLE = "LEAKAUDIT_TOKEN"


class Connection:
    """`records_sent` counts every attempt that the server didn't turn away with 429."""

    def __init__(
        self,
        url: httpx.URL,
        token_variable: str | None,
        timeout: float,
        retries: int,
        rate: float | None,
        budget: int | None,
    ) -> None:
        self.budget, self.records_sent = budget, 0
        self._variable, self._retries = token_variable or DEFAULT_TOKEN_VARIABLE, retries
        self._timeout, self._interval, self._next_start = timeout, 1 / rate if rate else 0.0, 0.0
        self._is_https = url.scheme == "https"
        self._client: httpx.Client | None = None
        if token_variable and not self._token():
            raise InputError(f"The variable {token_variable} is not set. Put the token in it.")
        if self._token() and not (self._is_https or _is_this_machine(url.host)):
            raise InputError(
                f"The token in {self._variable} would cross the network unencrypted. Use https."
            )

    def _token(self) -> str:
        token = os.environ.get(self._variable, "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError(f"{self._variable} holds characters that no token has. Set it again.")
        return token

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

    def request(self, url: httpx.URL, body: Any = None, records: int = 0) -> Any:
        """POST `body`, or GET if there is none, and return the decoded JSON answer."""
        content = None if body is None else msgspec.json.encode(body, enc_hook=_as_json_value)
        for attempt in range(self._retries + 1):
            self.check_budget(records)
            time.sleep(max(0.0, self._next_start - time.monotonic()))
            self._next_start = time.monotonic() + self._interval
            self.records_sent += records
            wait = min(FIRST_WAIT * 2**attempt, 30.0)
            try:
                response, answer = self._send(url, content)
            except httpx.RequestError as problem:
                cause = f"failed with {type(problem).__name__}"
                if isinstance(problem, httpx.ConnectError):
                    self.records_sent -= records
                    cause += f" ({problem})"
            else:
                if response.is_success:
                    return self._decoded(answer)
                cause = f"answered {response.status_code}{self._quoted(answer)}"
                if response.status_code not in RETRIED_STATUSES:
                    raise Refused(f"The endpoint {cause}. {self._remedy(response)}")
                self.records_sent -= records * (response.status_code == 429)
                wait = _retry_after(response.headers.get("Retry-After", ""), wait)
            if wait > LONGEST_WAIT:
                raise InputError(f"The endpoint asks for a pause of {wait:.0f} s. Run again later.")
            self._next_start = max(self._next_start, time.monotonic() + wait)
        raise InputError(
            f"The endpoint {cause}, in {self._retries + 1} attempt(s). Check that it is running, or"
            " give a smaller batch_size or longer timeout. With a cache, running again resumes."
        )

    def check_budget(self, records: int) -> None:
        if self.budget is not None and self.records_sent + records > self.budget:
            raise InputError(
                f"The audit needs more than the budget of {self.budget:,} queries;"
                f" {self.records_sent:,} were sent. Raise max_queries, or give fewer records. With"
                " a cache, running again resumes."
            )

    def _send(self, url: httpx.URL, content: bytes | None) -> tuple[httpx.Response, bytes]:
        # A proxy named in the environment could read a plain request, token and all.
        self._client = self._client or httpx.Client(timeout=self._timeout, trust_env=self._is_https)
        headers = {"Content-Type": "application/json"}
        if token := self._token():
            headers["Authorization"] = f"Bearer {token}"
        method, deadline = "POST" if content else "GET", time.monotonic() + self._timeout
        with self._client.stream(method, url, content=content, headers=headers) as response:
            answer = bytearray()
            for chunk in response.iter_bytes():
                answer += chunk
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("The answer came too slowly.")
                if len(answer) > MOST_ANSWER_BYTES:
                    raise InputError("An answer is over 256 MiB. Give a smaller batch_size.")
        return response, bytes(answer)

    def _decoded(self, answer: bytes) -> Any:
        try:
            return msgspec.json.decode(answer)
        except (msgspec.DecodeError, RecursionError):
            raise InputError(
                f"The endpoint's answer is not JSON{self._quoted(answer)}. Check the URL."
            ) from None

    def _quoted(self, answer: bytes) -> str:
        """Quote the start of an answer without the token, which a server may repeat in errors."""
        text = answer.decode(errors="replace").replace("\\/", "/")
        text = text.replace(self._token(), "[token]") if self._token() else text
        return f" ({' '.join(text[:300].split())})" if text.strip() else ""

    def _remedy(self, response: httpx.Response) -> str:
        if 300 <= response.status_code < 400:
            return "Redirects are not followed, so that nothing goes elsewhere. Give the final URL."
        if response.status_code in (401, 403):
            return f"Put a valid token in the environment variable {self._variable}."
        if response.status_code == 413:
            return "Give a smaller batch_size."
        return "Check the URL, and that the records have the columns and types that it takes."


class Refused(InputError):
    """The server answered, with an error that trying again won't mend."""


def _as_json_value(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _retry_after(header: str, otherwise: float) -> float:
    """Return the seconds to wait. The header is a number of seconds or a date (RFC 9110)."""
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError):
        when = parsedate_to_datetime(header)
        return (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return otherwise
