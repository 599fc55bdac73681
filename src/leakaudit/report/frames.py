"""A report's figures and findings as DataFrames."""

from collections.abc import Mapping

import pandas as pd

from leakaudit.findings import Estimate
from leakaudit.report.contents import Contents

FINDING_COLUMNS = ["code", "subject", "role", "status", "severity", "title", "detail", "advice"]


def of_estimates(estimates: Mapping[str, Estimate]) -> pd.DataFrame:
    rows = [
        (one.value, one.low, one.high, one.floor and one.floor.mean, one.floor and one.floor.p95)
        for one in estimates.values()
    ]
    columns = ["value", "low", "high", "floor_mean", "floor_p95"]
    frame = pd.DataFrame(rows, pd.Index(estimates, name="metric"), columns, float)
    return frame.assign(n=[one.n for one in estimates.values()])


def of_attacks(report: Contents) -> pd.DataFrame:
    frames = {
        name: of_estimates(attack.metrics).assign(p_value=attack.p_value)
        for name, attack in report.attacks.items()
    }
    return pd.concat(frames, names=["attack"]) if frames else of_estimates({})


def of_findings(report: Contents) -> pd.DataFrame:
    return pd.DataFrame(map(vars, report.findings), columns=FINDING_COLUMNS)
