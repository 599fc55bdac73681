"""`leakaudit run`, `leakaudit diff` and `leakaudit schema`"""

import os
from contextlib import chdir, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from leakaudit.cli import options as o
from leakaudit.cli.exits import CRASH, FAILED, print_crash
from leakaudit.errors import InputError, printable
from leakaudit.findings import Finding, Status


def run_command(
    context: typer.Context,
    config: Annotated[Path, Argument(metavar="CONFIG", help="Such as audit.toml.")],
    out: o.Out = o.AUDIT_FOLDER,
) -> None:
    """Run all the audits of a release, under one policy, into one report."""
    from leakaudit.cli.config import read_config
    from leakaudit.cli.output import check_output_folder, finish, refuse_overwriting, say
    from leakaudit.release.combining import combine_reports
    from leakaudit.report.document import JSON, Report, read_contents

    root: Any = context.find_root().command
    plan, folder = read_config(config, root.commands), out.absolute()
    reports, failed = {}, []
    with chdir(config.parent):
        prepared = [_parsed(audit, folder / audit.name) for audit in plan.audits]
        inputs = [Path(config.name), *_files(prepared)]
        check_output_folder(folder, inputs)
        for audit in plan.audits:
            refuse_overwriting(folder / audit.name, inputs)
        # The old report would refer to audits that are about to be replaced.
        Report.remove(folder)
        for audit, parsed in zip(plan.audits, prepared, strict=True):
            say(f"[{audit.name}]")
            try:
                with suppress(typer.Exit), parsed:
                    audit.command.invoke(parsed)
                reports[audit.name] = read_contents(folder / audit.name / JSON)
            except InputError as problem:
                raise InputError(f"[{audit.name}] {problem}") from None
            except Exception as problem:
                print_crash(problem, context.find_root().params["debug"])
                Report.remove(folder / audit.name)
                failed.append(_crash(audit.name, problem))
            say("")
    say("[the release]")
    report = combine_reports(reports, title=plan.title, judge=plan.has_policy, failed=failed)
    finish(report, out, status=CRASH if failed else None)


def _parsed(audit: Any, out: Path) -> Any:
    """Parse an audit's options, so that all can be checked before the first audit starts."""
    try:
        parsed = audit.command.make_context(audit.name, [f"--out={out}", *audit.arguments])
    except typer.BadParameter as problem:
        raise InputError(f"[{audit.name}] {problem.format_message()}") from None
    for option in audit.command.params:
        value = parsed.params[option.name]
        if option.metavar == o.FILE and isinstance(value, str | Path) and not Path(value).exists():
            raise InputError(
                f"[{audit.name}] There is no file {value}. Paths start from the config's folder."
            )
    return parsed


def _files(prepared: list[Any]) -> list[Path]:
    values = [value for one in prepared for key, value in one.params.items() if key != "out"]
    return [Path(v) for v in values if isinstance(v, str | Path) and os.path.lexists(v)]


def _crash(name: str, problem: Exception) -> Finding:
    return Finding(
        "release.failed_step",
        Status.ERROR,
        f"The audit {name!r} crashed",
        f"It stopped with {type(problem).__name__}, so it shows nothing.",
        "Find the cause in the command's output, and run again.",
    )


def diff_command(
    before: Annotated[Path, Argument(metavar="BEFORE", help="A report's folder or JSON file.")],
    after: Annotated[Path, Argument(metavar="AFTER")],
    fail_on_worse: Annotated[
        bool, Option("--fail-on-worse", help="Fail if anything changed for the worse.")
    ] = False,
    fail_on_change: Annotated[
        bool, Option("--fail-on-change", help="Fail if any figure changed beyond noise.")
    ] = False,
) -> None:
    """Compare two reports, and say whether a change is beyond noise."""
    from rich.table import Table
    from rich.text import Text

    from leakaudit.cli.output import say
    from leakaudit.release.difference import diff_reports

    rows = diff_reports(before, after)
    shown = rows.drop(columns=["beyond_noise", "worse"])
    table = Table(*map(str.capitalize, shown.columns), "", box=None, pad_edge=False)
    for cells, is_worse in zip(shown.to_numpy(), rows["worse"], strict=True):
        table.add_row(*(Text(printable(cell)) for cell in cells), "worse" * is_worse)
    changed, worse = int(rows["beyond_noise"].sum()), int(rows["worse"].sum())
    say(table, "", f"{changed or 'No'} figure{'s' * (changed > 1)} changed beyond noise.")
    say(f"{worse or 'No'} change{'s are' if worse > 1 else ' is'} for the worse.")
    if (changed and fail_on_change) or (worse and fail_on_worse):
        raise typer.Exit(FAILED)


def schema_command() -> None:
    """Print the JSON Schema of report.json."""
    from leakaudit.report.contents import json_schema

    typer.echo(json_schema(), nl=False)
