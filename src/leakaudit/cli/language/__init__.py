"""The commands for language models and their corpora."""

import typer

from leakaudit.cli.language import canaries, cleaning, lm, ngram

app = typer.Typer()
app.command("lm")(lm.command)
app.command("canaries")(canaries.command)
app.command("dedup")(cleaning.dedup_command)
app.command("redact")(cleaning.redact_command)
app.command("filter")(cleaning.filter_command)
app.command("ngram")(ngram.command)
