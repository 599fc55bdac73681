from functools import partial
from pathlib import Path

from leakaudit.language import NGramModel, plant_canaries
from leakaudit.language.checks import sampling
from tests.earned.scenarios import Scenarios
from tests.language.synthetic import notes

HELDOUT, BASE = "--nonmembers out.txt", "--base base.npz"


def lm(monkeypatch, order=2, count=150, swapped=False, both=False, flags=f"{HELDOUT} {BASE}"):
    """Both models are trained from scratch. At order 2, the members are a small part of that."""
    sets, others = (notes(count, 1), notes(count, 2)), notes(3000 if order == 2 else 0, 3)
    NGramModel.train(sets[0] + sets[1] * both + others, order).save("model.npz")
    NGramModel.train(notes(count + len(others), 4), order).save("base.npz")
    for name, texts in zip(("in.txt", "out.txt"), sets[:: -1 if swapped else 1], strict=True):
        Path(name).write_text("\n".join(texts))
    return f"lm model.npz --members in.txt --probes 20 --samples 10 --fail-on-leak {flags}"


def failed_step(monkeypatch):
    monkeypatch.setattr(sampling, "generate", None)
    return lm(monkeypatch)


def unplanted_canaries(monkeypatch):
    plant_canaries(["a"], count=1, controls=0, seed=0)[1].save("canaries.json")
    return f"{lm(monkeypatch)} --canaries canaries.json"


KINDS = {
    "lm": Scenarios(
        partial(lm, order=12),
        lm,
        {
            "failed step": failed_step,
            "swapped sets": partial(lm, order=12, swapped=True),
            "too few records": partial(lm, count=50),
            "trained on both sets": partial(lm, order=12, both=True),
            "no held-out texts": partial(lm, flags=BASE),
            "no base model": partial(lm, flags=HELDOUT),
            "checks left out": partial(lm, flags=f"{HELDOUT} {BASE} --checks membership"),
            "unplanted canaries": unplanted_canaries,
        },
    )
}
