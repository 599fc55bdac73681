"""`leakaudit demo`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from leakaudit.errors import InputError

PATIENTS, FOLDER = 4000, Path("leakaudit-demo")
NOTICE = "Written by `leakaudit demo`. The patients are synthetic.\n"


def command(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the files go.")] = FOLDER,
) -> None:
    """Train a small model on synthetic patients, and audit it."""
    files = model, members, nonmembers = out / "model.skops", out / "train.csv", out / "test.csv"
    notice = out / "README.txt"
    ours = notice.is_file() and notice.read_bytes() == NOTICE.encode()
    if out.is_file() or (not ours and any(path.exists() for path in (*files, notice))):
        raise InputError(f"The demo would overwrite files in {out}. Give another --out.")
    out.mkdir(parents=True, exist_ok=True)
    notice.write_bytes(NOTICE.encode())
    _write_example(*files)

    arguments = ["model", model, "--members", members, "--nonmembers", nonmembers]
    arguments += ["--label", "readmitted", "--out", out / "audit"]
    typer.echo(f"Trained a random forest on {PATIENTS // 2:,} synthetic patients. Auditing it:\n")
    typer.echo(f"  leakaudit {shlex.join(map(str, arguments))}\n")
    context.find_root().command.main(list(map(str, arguments)), "leakaudit")


def _write_example(model_file: Path, members_file: Path, nonmembers_file: Path) -> None:
    import numpy as np
    import pandas as pd
    import skops.io
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 95, PATIENTS),
            "sex": rng.choice(["female", "male"], PATIENTS),
            "ward": rng.choice(["cardiology", "oncology", "surgery", "general"], PATIENTS),
            "days": rng.geometric(0.2, PATIENTS),
            "earlier_stays": rng.poisson(1.2, PATIENTS),
            "glucose": rng.normal(6.5, 1.5, PATIENTS).round(1),
        }
    )
    risk = 0.05 * (X["age"] - 60) + X["earlier_stays"] + 1.5 * (X["ward"] == "oncology") - 2.5
    y = np.where(risk + rng.logistic(size=PATIENTS) > 0, "yes", "no")
    encoder = make_column_transformer((OneHotEncoder(), ["sex", "ward"]), remainder="passthrough")
    model = make_pipeline(encoder, RandomForestClassifier(random_state=0))
    half = PATIENTS // 2
    skops.io.dump(model.fit(X[:half], y[:half]), model_file)
    table = X.assign(readmitted=y)
    table[:half].to_csv(members_file, index=False)
    table[half:].to_csv(nonmembers_file, index=False)
