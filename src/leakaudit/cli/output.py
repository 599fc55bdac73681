"""What every command does with its report: check the folder first, then save, print and exit."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import typer
from filelock import FileLock, Timeout
from rich.console import Console
from rich.text import Text

from leakaudit.cli.exits import FAILED, until_exit
from leakaudit.errors import InputError, printable
from leakaudit.io.atomic import private_folder
from leakaudit.report.document import JSON, PAGE, PRIVATE, Report
from leakaudit.report.terminal import summary


def check_output_folder(out: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse now what would otherwise fail, or do harm, after the work is done.

    The folder is then locked until the command ends.
    """
    folder = out.absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Can't write a report under {existing}. Give another folder with --out.")
    refuse_overwriting(out, inputs)
    until_exit.enter_context(_locked(folder, existing))


def refuse_overwriting(out: Path, inputs: Iterable[Path | None]) -> None:
    written = {(out / name).resolve() for name in (PAGE, JSON, PRIVATE)}
    for path in filter(None, inputs):
        if written & {path.resolve(), path.resolve().parent}:
            raise InputError(f"The report would overwrite {path}. Give another folder with --out.")


@contextmanager
def _locked(out: Path, existing: Path) -> Iterator[None]:
    """Lock the folder, and afterwards remove any folders that were made only for the lock."""
    with ExitStack() as release:
        for made in reversed([out / PRIVATE, out, *out.parents]):
            if existing in made.parents and not made.exists():
                release.callback(_remove_if_empty, made)
        try:
            lock = private_folder(out / PRIVATE) / ".running"
            release.enter_context(FileLock(lock, blocking=False, mode=0o600))
        except Timeout:
            raise InputError(
                f"Another audit is writing to {out}. Wait for it, or give another --out."
            ) from None
        except OSError as problem:
            raise InputError(f"Can't write in {out}: {problem.strerror}. Change --out.") from None
        release.callback(lock.unlink, missing_ok=True)
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Stop printing when the pipe closes, without changing the exit status."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(*parts: Any) -> None:
    console = _Console(highlight=False)
    for part in parts:
        is_text = isinstance(part, str)
        console.print(Text(printable(part)) if is_text else part, soft_wrap=is_text)


def finish(report: Report, out: Path, status: int | None = None) -> None:
    say(*summary(report))
    try:
        say(f"Report: {report.save(out)}")
    except OSError as problem:
        raise InputError(
            f"Can't save the report in {out}: {problem.strerror}. Any earlier one is unchanged."
            " Make room, or give another folder with --out, and run again."
        ) from None
    if status or (report.policy and not report.policy.passed):
        raise typer.Exit(status or FAILED)
