"""The attack on tree models' files, beside the best attack on their scores.

python -m benchmarks.tree_files [DATA:MODEL:POOL:MEMBER_SHARE:TARGETS ...]
"""

import sys
import time

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from benchmarks import grid
from leakaudit import audit_model

MODELS = {
    "lightgbm": LGBMClassifier(verbose=-1),
    "lightgbm-onnx": LGBMClassifier(verbose=-1),
    "lightgbm-sampled": LGBMClassifier(verbose=-1, subsample=0.8, subsample_freq=1),
    "lightgbm-balanced": LGBMClassifier(verbose=-1, class_weight="balanced"),
    "xgboost": XGBClassifier(),
    "catboost": CatBoostClassifier(verbose=False, allow_writing_files=False),
    "histogram": ensemble.HistGradientBoostingClassifier(),
    "gradient-boosting": ensemble.GradientBoostingClassifier(),
    "forest": ensemble.RandomForestClassifier(),
    "forest-12": ensemble.RandomForestClassifier(min_samples_leaf=12),
    "forest-balanced": ensemble.RandomForestClassifier(class_weight="balanced"),
    "extra-trees": ensemble.ExtraTreesClassifier(),
    "tree": DecisionTreeClassifier(),
}
BALANCED = [name for name in MODELS if name.endswith("balanced")]
CASES = [
    *(f"adult:{name}:4000:0.5:3" for name in MODELS if name not in BALANCED),
    *(f"visits:{name}:4000:0.5:1" for name in ("lightgbm", "xgboost", "forest", *BALANCED)),
    *(f"mnist:{name}:4000:0.5:1" for name in ("lightgbm", "forest")),
    "adult:lightgbm:12000:0.8:3",
    "adult:lightgbm:48842:0.8:3",
]


def measure(data, name, pool, share, seed):
    """The file's attack is timed alone, and scored within an audit that has its usual shadows."""
    (X, y), cut = grid.sample(data, pool, seed), int(pool * share)
    X = X.astype(np.float32) if name.endswith("onnx") else X
    sets = (X[:cut], y[:cut]), (X[cut:], y[cut:])
    model = type(MODELS[name])(**MODELS[name].get_params() | {"random_state": seed}).fit(*sets[0])
    if name.endswith("onnx"):
        model = convert_lightgbm(model, initial_types=[("x", FloatTensorType([None, X.shape[1]]))])
    start = time.perf_counter()
    report = audit_model(model, *sets, attacks="tree_file")
    seconds, alone = time.perf_counter() - start, report.metrics["tpr@0.001"].value
    # Shadows of these take minutes, and add nothing to their files.
    if name in ("catboost", "lightgbm-onnx") or data == "mnist" or pool > 4000:
        return np.nan, alone, np.nan, seconds
    report = audit_model(model, *sets)
    assert not report.errors, report.errors
    tprs = {key: attack.metrics["tpr@0.001"].value for key, attack in report.attacks.items()}
    combined = tprs.pop("tree_file")
    return max(tprs.values()), alone, combined, seconds


def main(*cases):
    print("| Data | Model | Pool | Targets | Scores, % | File, % | Both, % | File, s |")
    for data, name, pool, share, targets in (case.split(":") for case in cases or CASES):
        runs = [measure(data, name, int(pool), float(share), seed) for seed in range(int(targets))]
        figures = (
            f"{x:.1f}".replace("nan", "") for x in np.mean(runs, axis=0) * [100, 100, 100, 1]
        )
        print("|", " | ".join([data, name, pool, targets, *figures]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
