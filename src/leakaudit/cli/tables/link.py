"""`leakaudit link`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leakaudit.cli.options import AUDIT_FOLDER, FailOnLeak, Out, Person
from leakaudit.cli.tables import options
from leakaudit.cli.tables.options import columns


def command(
    release: Annotated[Path, Argument(metavar="RELEASE", help="The table to be released.")],
    outside: Annotated[Path, Argument(metavar="OUTSIDE", help="A table that an attacker has.")],
    on: Annotated[
        list[str], Option(metavar="A,B=C", help="Columns to join on; C is B's name in OUTSIDE.")
    ],
    truth: Annotated[
        str | None, Option(metavar="COLUMN", help="An identifier in both, to check the links.")
    ] = None,
    out: Out = AUDIT_FOLDER,
    person: Person = None,
    hierarchy: options.Hierarchy = None,
    hierarchies: options.Hierarchies = None,
    k: Annotated[
        int | None, Option("--k", help="Fail if anyone is narrowed to fewer records. Default: 5.")
    ] = None,
    fail_on_leak: FailOnLeak = False,
    names: options.Names = None,
    outside_names: Annotated[
        list[str] | None, Option(metavar="A,B", help="The same for OUTSIDE.")
    ] = None,
) -> None:
    """Link a release to an outside table, as an attacker would."""
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.tables.linkage import audit_linkage

    joined = options.pairs(columns(on))
    trees = options.hierarchies_of(hierarchy, hierarchies, list(joined))
    check_output_folder(out, inputs=[release, outside, *options.files_in(trees)])
    report = audit_linkage(
        release,
        outside,
        on=joined,
        truth=options.pairs([truth]) if truth else None,
        person=person,
        hierarchies=trees,
        k=k,
        fail_on_leak=fail_on_leak,
        names=columns(names),
        outside_names=columns(outside_names),
    )
    finish(report, out)
