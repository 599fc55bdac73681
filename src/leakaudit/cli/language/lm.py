"""`leakaudit lm`"""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leakaudit.cli import options
from leakaudit.cli.language import arguments


def command(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help="A Hugging Face model or adapter, by folder or hub name, or an n-gram file.",
        ),
    ],
    members: Annotated[
        Path, Option(metavar="FILE", help=f"The training texts: {arguments.FORMATS}.")
    ],
    nonmembers: Annotated[
        Path | None, Option(metavar="FILE", help="Texts held out of training. A pass takes them.")
    ] = None,
    base: Annotated[
        str | None, Option(metavar="MODEL", help="The model before fine-tuning. A pass takes it.")
    ] = None,
    canaries: Annotated[
        Path | None, Option(metavar="FILE", help="The manifest from `leakaudit canaries`.")
    ] = None,
    out: options.Out = options.AUDIT_FOLDER,
    column: arguments.Column = "text",
    tokenizer: Annotated[
        str | None, Option(metavar="NAME", help="If the model's folder has none.")
    ] = None,
    pattern: arguments.Patterns = None,
    checks: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Any of canaries, secrets, extraction, sampling, membership. Default: all.",
        ),
    ] = None,
    max_texts: Annotated[int, Option(help="Texts of each set to score for membership.")] = 2000,
    max_secrets: Annotated[int, Option(help="Secrets from the corpus to rank.")] = 50,
    decoys: Annotated[int, Option(help="Decoys for a canary whose rank isn't exact.")] = 1023,
    probes: Annotated[int, Option(help="Random passages to complete.")] = 300,
    prefix_lengths: Annotated[
        str | None, Option(metavar="A,B", help="Tokens of a passage given. Default: 4,12,32.")
    ] = None,
    suffix_length: Annotated[
        int | None, Option(help="Tokens to get right. Default: half a typical text, up to 24.")
    ] = None,
    beams: Annotated[int, Option(help="The width of beam search.")] = 5,
    samples: Annotated[int, Option(help="Texts to sample freely.")] = 200,
    filter_run: Annotated[
        int | None, Option(metavar="BYTES", help="Also measure a filter on runs this long.")
    ] = None,
    fail_on_leak: options.FailOnLeak = False,
    max_tpr: options.MaxTpr = None,
    at_fpr: options.AtFpr = None,
    device: Annotated[
        str | None, Option(metavar="NAME", help="Such as cpu or cuda. Default: the fastest.")
    ] = None,
    trust: options.Trust = False,
    seed: options.Seed = 0,
) -> None:
    """Audit a language model for memorization and extraction."""
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.io.texts import read_texts
    from leakaudit.language.audit import audit_language_model

    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    inputs = [Path(x) for x in (model, base, tokenizer, members, nonmembers, canaries) if x]
    check_output_folder(out, inputs)
    # In a model's folder, the secrets under private/ would be released with the model.
    arguments.check_apart(out, *(path for path in inputs if path.exists()))
    report = audit_language_model(
        model,
        read_texts(members, column),
        read_texts(nonmembers, column) if nonmembers else None,
        base=base,
        tokenizer=tokenizer,
        canaries=canaries,
        patterns=arguments.named_patterns(pattern),
        checks=options.listed(checks),
        max_texts=max_texts,
        max_secrets=max_secrets,
        decoys=decoys,
        probes=probes,
        prefix_lengths=arguments.whole_numbers(prefix_lengths or "", "--prefix-lengths") or None,
        suffix_length=suffix_length,
        beams=beams,
        samples=samples,
        filter_run=filter_run,
        max_tpr=max_tpr,
        at_fpr=at_fpr,
        fail_on_leak=fail_on_leak,
        device=device,
        trust=trust,
        seed=seed,
    )
    finish(report, out)
