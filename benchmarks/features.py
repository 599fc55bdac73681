"""Each audit of a model through Python and through the command, on synthetic loan applicants."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from safetensors.torch import save_model
from sklearn.ensemble import RandomForestClassifier

import leakaudit
from benchmarks.timing import fastest
from studies.credit.population import draw
from studies.results import markdown

ROWS = "--members in.csv --nonmembers out.csv --label repaid"
PICTURES = "--members in.npz --nonmembers out.npz --label y"
PROJECT = """
from torch import nn
from leakaudit import TorchRecipe
recipe = TorchRecipe(lambda: nn.Sequential(nn.Flatten(), nn.Linear(256, 10)), epochs=3)
"""
CONFIG = """
shared = { model = "m.skops", members = "in.csv", nonmembers = "out.csv", label = "repaid" }
model = {}
attribute = { secret = "missed" }
"""


def jobs(size):
    """For each command's arguments, the same call in Python."""
    sets = draw(size // 2, 11), draw(size // 2, 12)
    model = RandomForestClassifier(30, min_samples_leaf=2, random_state=0).fit(*sets[0])
    saved = [(model.predict_proba(X)[:, 1], y) for X, y in sets]
    rng = np.random.default_rng(0)
    images = [
        (rng.random((size // 2, 16, 16), "f"), rng.integers(10, size=size // 2)) for _ in sets
    ]
    for name, (X, y), (p, _), pair in zip(("in", "out"), sets, saved, images, strict=True):
        X.assign(repaid=y).to_csv(f"{name}.csv", index=False)
        pd.DataFrame({"p": p, "y": y}).to_csv(f"p-{name}.csv", index=False)
        np.savez(name, X=pair[0], y=pair[1])
    Path("project.py").write_text(PROJECT)
    Path("audit.toml").write_text(CONFIG)
    exec(PROJECT, project := {})
    recipe = project["recipe"]
    save_model(module := recipe(*images[0]), "m.safetensors")
    skops.io.dump(model, "m.skops")

    audit = partial(leakaudit.audit_model, model, *sets)
    attribute = partial(leakaudit.audit_attribute, model, *sets, secret="missed")
    return {
        "model": (f"model m.skops {ROWS}", audit),
        "model, outsiders alone": (
            f"model m.skops {ROWS} --attacks ml_leaks_1,ml_leaks_2,ml_leaks_3,shokri",
            partial(audit, attacks=["ml_leaks_1", "ml_leaks_2", "ml_leaks_3", "shokri"]),
        ),
        "model, labels only": (
            f"model m.skops {ROWS} --access labels",
            partial(audit, access="labels"),
        ),
        "predictions": (
            "predictions --members p-in.csv --nonmembers p-out.csv --label y",
            partial(leakaudit.audit_predictions, *saved),
        ),
        "defenses": (
            f"defenses m.skops {ROWS} --max-tpr 0.3 --at-fpr 0.1 --access scores",
            partial(
                leakaudit.compare_defenses, model, *sets, max_tpr=0.3, at_fpr=0.1, access="scores"
            ),
        ),
        "attribute": (f"attribute m.skops {ROWS} --secret missed", attribute),
        "reconstruct": (
            f"reconstruct m.safetensors {PICTURES} --train project:recipe",
            partial(leakaudit.audit_reconstruction, module, *images, train=recipe),
        ),
        "epsilon": (
            "epsilon project:recipe --members in.npz --label y --claimed-epsilon 1",
            partial(leakaudit.audit_epsilon, recipe, images[0], claimed_epsilon=1),
        ),
        "run": (
            "run audit.toml",
            lambda: leakaudit.combine_reports({"model": audit(), "attribute": attribute()}),
        ),
    }


def command(arguments):
    with tempfile.TemporaryDirectory() as out:
        words = [sys.executable, "-m", "leakaudit", *arguments.split(), "--out", out]
        ended = subprocess.run(words, capture_output=True, text=True)
    assert ended.returncode in (0, 1), ended.stderr


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 40_000])
    parser.add_argument("--only", nargs="+", help="the jobs to time")
    options, rows = parser.parse_args(), {}
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for name, (arguments, call) in jobs(size).items():
                if name in (options.only or [name]):
                    # The first small call also loads what later ones need.
                    (api,) = fastest(
                        lambda call=call: call().save("api"), repeats=1 + (size < 5000)
                    )
                    (whole,) = fastest(partial(command, arguments), repeats=1)
                    row = rows.setdefault(name, {"job": name})
                    row |= {f"{size:,}: Python, s": api, f"{size:,}: command, s": whole}
                    print(row, file=sys.stderr, flush=True)
    print(markdown(pd.DataFrame(rows.values())))
