"""Our default audit on one job, in a process of its own, as sacroml's is."""

import json
import pickle
import sys
import tempfile
import time
from pathlib import Path

from leakaudit import audit_model

model, members, nonmembers = pickle.loads(Path(sys.argv[1]).read_bytes())
with tempfile.TemporaryDirectory() as folder:
    start = time.perf_counter()
    access = sys.argv[3] if len(sys.argv) > 3 else None
    report = audit_model(model, members, nonmembers, access=access, progress=False)
    report.save(folder)
    seconds = time.perf_counter() - start
scores = report.scores[report.headline].tolist()
Path(sys.argv[2]).write_text(json.dumps({"seconds": seconds, "scores": scores}))
