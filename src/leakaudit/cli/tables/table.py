"""`leakaudit table`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from leakaudit.cli.options import AUDIT_FOLDER, FailOnLeak, Out, Person
from leakaudit.cli.tables import options
from leakaudit.cli.tables.options import columns


def command(
    table: options.TableFile,
    quasi: options.Quasi = None,
    sensitive: options.Sensitive = None,
    out: Out = AUDIT_FOLDER,
    person: Person = None,
    keep: options.Keep = None,
    withheld: Annotated[
        list[str] | None, Option(metavar="A,B", help="Columns that won't be released.")
    ] = None,
    k: Annotated[int | None, Option("--k", help="Fail on a smaller class. Default: 5.")] = None,
    diverse: Annotated[
        float | None, Option("--l", help="Fail on fewer sensitive values in a class. Default: 2.")
    ] = None,
    t: options.Closeness = None,
    diversity: options.Diversity = "distinct",
    c: options.Constant = None,
    distance: options.Distance = None,
    hierarchy: options.Hierarchy = None,
    hierarchies: options.Hierarchies = None,
    attacker: Annotated[
        str, Option(help="prosecutor, or journalist to apply k to the population's classes.")
    ] = "prosecutor",
    population: Annotated[
        Path | None, Option(metavar="FILE", help="Everyone that the rows were drawn from.")
    ] = None,
    population_count: Annotated[
        str | None, Option(metavar="COLUMN", help="The population's counts, if it is by class.")
    ] = None,
    population_size: Annotated[
        int | None, Option(help="For a random sample: estimate the population's uniqueness.")
    ] = None,
    sampling_fraction: Annotated[
        float | None, Option(help="The same, from the share of the population in the table.")
    ] = None,
    fail_on_leak: FailOnLeak = False,
    names: options.Names = None,
    out_of_core: Annotated[
        bool | None, Option("--out-of-core/--in-memory", help="Default: by the file's size.")
    ] = None,
) -> None:
    """Measure how well the people in a table can be singled out."""
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.tables.audit import audit_table

    trees = options.hierarchies_of(hierarchy, hierarchies, columns(quasi) + columns(sensitive))
    check_output_folder(out, inputs=[table, population, *options.files_in(trees)])
    report = audit_table(
        table,
        quasi=columns(quasi),
        sensitive=columns(sensitive),
        person=person,
        keep=columns(keep),
        withheld=columns(withheld),
        k=k,
        l=diverse,
        t=t,
        diversity=diversity,
        c=c,
        distance=options.distances(distance),
        hierarchies=trees,
        attacker=attacker,
        population=population,
        population_count=population_count,
        population_size=population_size,
        sampling_fraction=sampling_fraction,
        fail_on_leak=fail_on_leak,
        names=columns(names),
        out_of_core=out_of_core,
    )
    finish(report, out)
