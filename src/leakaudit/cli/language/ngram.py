"""`leakaudit ngram`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from leakaudit.cli.language import arguments


def command(
    texts: arguments.Texts,
    out: Annotated[Path, Option(metavar="FILE", help="Where the model goes, such as model.npz.")],
    order: Annotated[int, Option(help="One more than the characters that it looks back.")] = 7,
    column: arguments.Column = "text",
) -> None:
    """Train a character n-gram model, to try an audit without torch."""
    from leakaudit.io.texts import read_texts
    from leakaudit.language.ngram import NGramModel

    arguments.check_output_file(out, texts)
    corpus = read_texts(texts, column)
    NGramModel.train(corpus, order).save(out)
    echo(f"Trained a character {order}-gram model on {len(corpus):,} texts: {out}")
