"""`leakaudit canaries`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from leakaudit.cli.language import arguments


def command(
    texts: arguments.Texts,
    out: arguments.Written,
    manifest: Annotated[
        Path, Option(metavar="FILE", help="Where the secrets are recorded, for the audit.")
    ] = Path("private/canaries.json"),
    template: Annotated[
        str | None,
        Option(metavar="TEXT", help="Default: 'The access code of {name} is {digits:9}.'"),
    ] = None,
    repeats: Annotated[str, Option(metavar="A,B", help="Times to plant a canary.")] = "1,4,16",
    count: Annotated[int, Option(help="Canaries for each of those.")] = 5,
    controls: Annotated[int, Option(help="Canaries that are made but not planted.")] = 10,
    column: arguments.Column = "text",
    seed: Annotated[int | None, Option(help="Default: unpredictable secrets.")] = None,
) -> None:
    """Plant random secrets in a corpus, to look for after training."""
    from leakaudit.language.canaries import TEMPLATE, plant_rows

    file = arguments.open_to_rewrite(texts, column, out, manifest)
    arguments.check_apart(manifest, texts)
    times = arguments.whole_numbers(repeats, "--repeats")
    rows, made = plant_rows(file.texts, template or TEMPLATE, times, count, controls, seed)
    new = not manifest.exists()
    made.save(manifest)
    try:
        file.save(out, rows)
    except BaseException:
        if new:
            manifest.unlink()
        raise
    echo(
        f"Planted {len(made.canaries) - controls} canaries, {len(rows) - len(file.texts):,} copies"
        f" in all, among {len(file.texts):,} texts. Train on {out}, then audit with --canaries"
        f" {manifest}. Keep that file out of the training data."
    )
