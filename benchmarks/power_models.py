"""Trains the power benchmark's targets and shadows one by one, and keeps their outputs."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks import grid
from leakaudit.models.outputs import aligned, log_probabilities
from leakaudit.shadows.plan import Plan

RECORDS = 4000
NONMEMBER_EVALUATIONS = 30_000
SHADOWS = 64


@dataclass(frozen=True)
class Cell:
    data: str
    model: str
    member_share: float = 0.5

    @property
    def name(self):
        split = "" if self.member_share == 0.5 else f"-{self.member_share:.0%}"
        return f"{self.data}-{self.model}{split}"

    @property
    def held_out(self):
        """Half of the cells, as on a chessboard, play no part in developing the attack."""
        return (grid.DATA_SETS.index(self.data) + grid.MODELS.index(self.model)) % 2 == 1

    def records(self):
        return grid.sample(self.data, RECORDS, seed=0)

    def estimator(self):
        return grid.estimator(self.model, self.records()[1])

    def plan(self, share=None):
        return Plan(share, seed=0) if share else Plan.matching(self.member_share, seed=0)

    def targets(self):
        """Each target's true split and its outputs. The splits are independent."""
        members = round(RECORDS * self.member_share)
        count = -(-NONMEMBER_EVALUATIONS // (RECORDS - members))
        rng = np.random.default_rng(1)
        masks = np.array([rng.permutation(RECORDS) < members for _ in range(count)])
        return masks, self._outputs("targets", masks, range(count))

    def shadows(self, plan=None):
        plan = plan or self.plan()
        rounds = range(SHADOWS // plan.round_size)
        masks = np.concatenate([plan.masks(self.records()[1], index) for index in rounds])
        seeds = [seed for index in rounds for seed in plan.seeds(index)]
        return masks, self._outputs(f"shadows-{plan.share}", masks, seeds)

    def _outputs(self, role, masks, seeds):
        file = grid.work_folder("power") / f"{self.name}.{role}.npy"
        if not file.exists():
            X, y = self.records()
            jobs = (
                delayed(_train)(self.model, X, y, *job) for job in zip(masks, seeds, strict=True)
            )
            np.save(file.with_suffix(".part.npy"), Parallel(n_jobs=-1)(jobs))
            file.with_suffix(".part.npy").replace(file)
        return np.load(file)


def _train(name, X, y, mask, seed):
    with threadpool_limits(1):
        model = grid.fit(name, X[mask], y[mask], seed, threads=1)
        return aligned(log_probabilities(model, X), model.classes_, y.max() + 1).astype(np.float32)


CELLS = [Cell(data, model) for data in grid.DATA_SETS for model in grid.MODELS]
CELLS.append(Cell("adult", "forest", member_share=0.8))
