"""A step that crashes becomes a finding, and the audit goes on without it."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from leakaudit.findings import Finding, Status


class Failures:
    """An exception's text may quote records, so findings name only its type."""

    def __init__(self, audit: str) -> None:
        self._audit = audit
        self.findings: list[Finding] = []
        self.tracebacks = ""

    @contextmanager
    def of(self, step: str, passing: type[Exception] | tuple[()] = ()) -> Iterator[None]:
        """Exceptions of the type `passing` are not caught."""
        try:
            yield
        except passing:
            raise
        except Exception as problem:
            self.tracebacks += f"{step}\n{traceback.format_exc()}\n"
            self.findings.append(
                Finding(
                    f"{self._audit}.failed_step",
                    Status.ERROR,
                    f"{step} failed",
                    f"It stopped with {type(problem).__name__}, so the audit is weaker than"
                    " planned.",
                    "Find the cause in private/errors.txt (report.errors in Python), and audit"
                    " again.",
                )
            )

    def private(self) -> dict[str, tuple[str, str]]:
        """Return the file for private/, if any step failed."""
        file = "Tracebacks of failed steps, which may quote the data", self.tracebacks
        return {"errors.txt": file} if self.tracebacks else {}
