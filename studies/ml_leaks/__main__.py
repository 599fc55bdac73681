"""python -m studies.ml_leaks [--quick]

Finished models and experiments are kept, so a run that was stopped goes on where it was.
"""

import argparse

import pandas as pd

from benchmarks.grid import work_folder
from studies.ml_leaks import data, experiments, figures
from studies.ml_leaks.models import Bench
from studies.results import markdown, summarized

SHOWN = (
    *("precision_averaged", "recall_averaged", "precision", "recall", "fpr", "auc"),
    *("tpr@0.01", "tpr@0.001", "train", "test"),
)
SETTINGS = (
    *("data", "target", "model", "defense", "attack", "shadow", "shadows", "epochs"),
    *("posteriors", "input", "hidden"),
)


def results(bench, experiment):
    file = bench.folder / f"{experiment.__name__}.csv"
    if not file.exists():
        print("Running", experiment.__name__, flush=True)
        rows = pd.DataFrame(experiment(bench))
        synthetic = [name for name in rows["data"].unique() if data.load(name).synthetic]
        rows = rows.replace({name: f"{name} (synthetic)" for name in synthetic})
        rows.to_csv(file.with_suffix(".part"), index=False)
        file.with_suffix(".part").replace(file)
    return pd.read_csv(file, dtype={"attack": str})


def run(bench):
    tables = {one.__name__: results(bench, one) for one in experiments.EXPERIMENTS}
    page = ""
    for name, rows in tables.items():
        by, shown = ([c for c in names if c in rows] for names in (SETTINGS, SHOWN))
        page += f"## {name}\n\n{markdown(summarized(rows, by, shown, 3))}\n"
    (bench.folder / "tables.md").write_text(page)
    for name, figure in figures.draw(bench, tables).items():
        figure.savefig(bench.folder / f"{name}.png", dpi=80)
    return tables


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="little data, to test the study")
    quick = parser.parse_args().quick
    folder = work_folder("ml_leaks/quick" if quick else "ml_leaks/full")
    run(Bench(folder, quick))
    print("Tables and figures are in", folder)
