"""The `leakaudit` command. Heavy libraries are imported inside the commands that need them."""

import gc
import os
import sys
import traceback
from typing import Annotated

import typer

from leakaudit.cli import (
    attribute,
    defenses,
    demo,
    harden,
    language,
    model,
    predictions,
    release,
    tables,
    unlearning,
)
from leakaudit.cli.exits import BAD_INPUT, CRASH, print_crash, until_exit
from leakaudit.errors import InputError, printable
from leakaudit.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    epilog=(
        "Exit status: 0 the audit ran and met any policy, 1 it failed the policy, 2 bad input, 3 a"
        " crash."
    ),
)
app.command("model")(model.command)
app.command("predictions")(predictions.command)
app.command("plan")(predictions.plan_command)
app.command("harden")(harden.command)
app.command("defenses")(defenses.command)
app.command("epsilon")(defenses.epsilon_command)
app.command("attribute")(attribute.command)
app.command("reconstruct")(attribute.reconstruct_command)
app.add_typer(tables.app)
app.add_typer(language.app)
app.add_typer(unlearning.app)
app.command("run")(release.run_command)
app.command("diff")(release.diff_command)
app.command("schema")(release.schema_command)
app.command("demo")(demo.command)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Show errors in full. They may quote records.")
    ] = False,
) -> None:
    """Find out what a model or table reveals about the people in it."""
    if version:
        typer.echo(f"leakaudit {__version__}")
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    # Imports make many objects and no garbage, and collecting at the usual rate slows them.
    gc.set_threshold(50_000)
    # Arrow's own allocator reserves a gigabyte at once, which a cap on memory counts as used.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with until_exit:
            app(arguments, prog_name="leakaudit")
    except InputError as problem:
        if "--debug" in arguments and problem.__context__:
            traceback.print_exception(problem.__context__)
        print("Error:", printable(str(problem)), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except Exception as problem:
        print_crash(problem, "--debug" in arguments)
        sys.exit(CRASH)
