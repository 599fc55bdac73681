"""`leakaudit sparse`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leakaudit.cli.options import AUDIT_FOLDER, COLUMN, FailOnLeak, Out, Seed
from leakaudit.cli.tables import options


def command(
    events: Annotated[Path, Argument(metavar="EVENTS", help="A file with a row for each event.")],
    person: Annotated[str, Option(metavar=COLUMN, help="The pseudonym.")],
    item: Annotated[str, Option(metavar=COLUMN, help="What was rated, bought or visited.")],
    value: Annotated[str | None, Option(metavar=COLUMN, help="The rating or amount.")] = None,
    time: Annotated[
        str | None, Option(metavar=COLUMN, help="A date, seconds since 1970, or a day's number.")
    ] = None,
    out: Out = AUDIT_FOLDER,
    facts: Annotated[int, Option(help="The most events that the attacker knows.")] = 8,
    wrong: Annotated[int, Option(help="How many of them are someone else's.")] = 0,
    noise: Annotated[float, Option(help="The share of known values that are off.")] = 0.3,
    tolerance: Annotated[float, Option(help="How far a value may be off.")] = 1,
    window: Annotated[float, Option(help="How many days a time may be off.")] = 14,
    rarity: Annotated[bool, Option(help="Whether rare items weigh more.")] = True,
    eccentricity: Annotated[float, Option(help="The lead that the best match needs.")] = 1.5,
    trials: Annotated[int, Option(help="How many random people to attack.")] = 1000,
    max_share: Annotated[
        float | None, Option(help="Fail unless surely at most this share is found. Default: 0.01.")
    ] = None,
    fail_on_leak: FailOnLeak = False,
    seed: Seed = 0,
    names: options.Names = None,
) -> None:
    """Simulate an attacker who knows a few of a person's ratings, purchases or visits."""
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.tables.sparse import audit_sparse

    check_output_folder(out, inputs=[events])
    report = audit_sparse(
        events,
        person=person,
        item=item,
        value=value,
        time=time,
        facts=facts,
        wrong=wrong,
        noise=noise,
        tolerance=tolerance,
        window=window,
        rarity=rarity,
        eccentricity=eccentricity,
        trials=trials,
        max_share=max_share,
        fail_on_leak=fail_on_leak,
        seed=seed,
        names=options.columns(names),
    )
    finish(report, out)
