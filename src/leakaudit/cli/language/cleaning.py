"""`leakaudit dedup`, `redact` and `filter`, each of which writes a cleaned copy of some texts."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from leakaudit.cli.language import arguments


def dedup_command(
    texts: arguments.Texts,
    out: arguments.Written,
    similarity: Annotated[
        float, Option(help="Share of three-word runs in common that makes a near copy.")
    ] = 0.7,
    exact: Annotated[bool, Option("--exact", help="Drop identical texts only.")] = False,
    column: arguments.Column = "text",
) -> None:
    """Drop exact and near copies from a corpus."""
    from leakaudit.language.corpus.deduplication import deduplicate

    file = arguments.open_to_rewrite(texts, column, out)
    result = deduplicate(file.texts, similarity=None if exact else similarity)
    file.save(out, zip(result.kept.tolist(), result.texts, strict=True))
    echo(
        f"Kept {len(result.texts):,} of {len(file.texts):,} texts in {out}: dropped"
        f" {result.exact:,} exact and {result.near:,} near copies."
    )


def redact_command(
    texts: arguments.Texts,
    out: arguments.Written,
    pattern: arguments.Patterns = None,
    column: arguments.Column = "text",
) -> None:
    """Replace addresses, numbers and keys in a corpus with placeholders."""
    from leakaudit.language.corpus.secrets import redact

    file = arguments.open_to_rewrite(texts, column, out)
    patterns = arguments.named_patterns(pattern)
    result = redact(file.texts, patterns)
    file.save(out, enumerate(result.texts))
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(result.counts.items()))
    echo(f"Wrote {len(result.texts):,} texts to {out}. Secrets replaced: {kinds or 'none'}.")
    echo("Names, other secrets with no pattern, and other fields or columns are unchanged.")


def filter_command(
    texts: arguments.Texts,
    corpus: Annotated[Path, Option(metavar="FILE", help="The training texts.")],
    out: arguments.Written,
    run: Annotated[int, Option(metavar="BYTES", help="The shortest run to block.")] = 50,
    column: arguments.Column = "text",
) -> None:
    """Block verbatim runs from a corpus in a model's saved outputs."""
    from leakaudit.language import VerbatimFilter, read_texts

    file = arguments.open_to_rewrite(texts, column, out, corpus)
    censored = list(map(VerbatimFilter(read_texts(corpus, column), run).censor, file.texts))
    file.save(out, enumerate(censored))
    changed = sum(map(str.__ne__, censored, file.texts))
    echo(f"Blocked runs in {changed:,} of {len(censored):,} texts, and wrote them all to {out}.")
