"""python -m studies.false_alarms [TRIALS [MODULE ...]]"""

import pkgutil
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

from leakaudit.report.numbers import with_interval
from leakaudit.stats.figures import proportion


def main(trials="200", *modules):
    found = [one.name for one in pkgutil.iter_modules([Path(__file__).parent])]
    print("| Audit | Trials | None detected | Inconclusive | Leak | False alarms |")
    for module in modules or sorted(set(found) - {"__main__"}):
        for name, audit in import_module(f"studies.false_alarms.{module}").NULLS.items():
            verdicts = Counter(audit(seed).verdict for seed in range(int(trials)))
            counts = [verdicts[verdict] for verdict in ("none detected", "inconclusive", "leak")]
            rate = with_interval(proportion(counts[2], int(trials)))
            print("|", " | ".join(map(str, [name, trials, *counts, rate])), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
