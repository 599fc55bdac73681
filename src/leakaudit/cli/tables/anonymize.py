"""`leakaudit anonymize`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from leakaudit.cli.options import AUDIT_FOLDER, FailOnLeak, Out, Person
from leakaudit.cli.tables import options
from leakaudit.cli.tables.options import columns
from leakaudit.errors import InputError


def command(
    table: options.TableFile,
    quasi: Annotated[list[str], Option(metavar="A,B", help="The columns to generalize.")],
    k: Annotated[int, Option("--k", help="The smallest class.")] = 5,
    sensitive: options.Sensitive = None,
    keep: options.Keep = None,
    out: Out = AUDIT_FOLDER,
    release: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .csv or .parquet. Default: OUT/private/release.csv."),
    ] = None,
    method: Annotated[
        str | None,
        Option(help="mondrian or full-domain. Default: mondrian, unless options imply otherwise."),
    ] = None,
    hierarchy: options.Hierarchy = None,
    hierarchies: options.Hierarchies = None,
    max_suppression: Annotated[
        float, Option(help="The share of rows that full-domain may leave out.")
    ] = 0,
    objective: Annotated[
        str | None, Option(help="For full-domain: discernibility (default), entropy or loss.")
    ] = None,
    person: Person = None,
    diverse: Annotated[
        float | None, Option("--l", help="The fewest sensitive values in a class.")
    ] = None,
    t: options.Closeness = None,
    diversity: options.Diversity = "distinct",
    c: options.Constant = None,
    distance: options.Distance = None,
    charge_suppression: Annotated[
        bool, Option(help="Whether suppressed rows count in entropy and loss.")
    ] = True,
    effort: Annotated[float, Option(help="Multiplies the work that the search may do.")] = 1,
    trade_off: Annotated[
        str | None, Option(metavar="K,K", help="Other values of k to report on, or none.")
    ] = None,
    fail_on_leak: FailOnLeak = False,
    names: options.Names = None,
) -> None:
    """Generalize a table until every class has k people, and audit the release."""
    from leakaudit.cli.output import check_output_folder, finish, say
    from leakaudit.report.document import PRIVATE
    from leakaudit.tables.anonymization import anonymize
    from leakaudit.tables.anonymization.release import check_release_path

    trees = options.hierarchies_of(hierarchy, hierarchies, columns(quasi) + columns(sensitive))
    # The report can be passed on before the release is approved, so it doesn't hold the rows.
    default = out / PRIVATE / "release.csv"
    path, inputs = release or default, [table, *options.files_in(trees)]
    check_output_folder(out, inputs=[*inputs, release])
    check_release_path(path, inputs)
    result = anonymize(
        table,
        quasi=columns(quasi),
        k=k,
        method=method,
        hierarchies=trees,
        max_suppression=max_suppression,
        objective=objective,
        sensitive=columns(sensitive),
        keep=columns(keep),
        person=person,
        l=diverse,
        t=t,
        diversity=diversity,
        c=c,
        distance=options.distances(distance),
        charge_suppression=charge_suppression,
        effort=effort,
        trade_off=None if trade_off is None else _other_ks(trade_off),
        fail_on_leak=fail_on_leak,
        names=columns(names),
    )
    say(f"Release: {result.save(path)}")
    if release:
        default.unlink(missing_ok=True)
    else:
        # Attaching the release means that it is deleted when a later report replaces this one.
        result.report.attach(default.name, "The release", result.table)
        result.report.private[default.name] = default.read_bytes()
    finish(result.report, out)


def _other_ks(text: str) -> list[int]:
    ks = [] if text == "none" else columns([text])
    if not all(k.isdecimal() for k in ks):
        raise InputError("Write --trade-off as whole numbers, such as 2,10,50, or as none.")
    return list(map(int, ks))
