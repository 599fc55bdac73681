"""Canaries: random secrets planted before training, and the manifest that remembers them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np
from msgspec import MsgspecError

from leakaudit.errors import InputError
from leakaudit.io.atomic import replacing
from leakaudit.io.texts import Row
from leakaudit.language.inputs import check_whole, checked_texts
from leakaudit.language.templates import NAME, Space, Template

FORMAT_VERSION = 1
TEMPLATE = "The access code of {name} is {digits:9}."
REPEATS = (1, 4, 16)
MOST_CANARIES = 10_000
MAX_MANIFEST_BYTES = 2**25
_NAME_PART = Space(("BDFGHKLMNPRSTVZ", "aeiou", "bdlmnrstv", "aeiou", "lmnrs"))


@dataclass(frozen=True, repr=False)
class Canary:
    """`repeats` is how often it was planted: 0 for a control."""

    prefix: str
    secret: str
    suffix: str
    repeats: int

    @property
    def text(self) -> str:
        return self.prefix + self.secret + self.suffix


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The canaries of one corpus. Keep it out of the training data."""

    format_version: int = FORMAT_VERSION
    template: str
    canaries: list[Canary] = field(repr=False)

    @property
    def space(self) -> Space:
        return Template.parse(self.template).space

    def save(self, path: str | PathLike[str]) -> None:
        """Readable by its owner only. It never replaces another: that may be the only copy."""
        path, saved = Path(path), msgspec.json.format(msgspec.json.encode(self)) + b"\n"
        if path.exists() and not (path.is_file() and path.read_bytes() == saved):
            raise InputError(
                f"{path} exists, and a model trained on its canaries can't be measured without"
                " it. Give another name, or delete it."
            )
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(path, private=True) as file:
                file.write(saved)
        except OSError as problem:
            raise InputError(
                f"Can't write {path}: {problem.strerror}. Give another name."
            ) from None

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Manifest":
        try:
            with Path(path).open(encoding="utf-8-sig") as file:
                saved = msgspec.json.decode(file.read(MAX_MANIFEST_BYTES), type=dict)
            if saved["format_version"] > FORMAT_VERSION:
                raise ValueError("it is from a newer leakaudit, so upgrade to open it")
            manifest = msgspec.convert(saved, cls)
        except (OSError, KeyError, TypeError, ValueError, RecursionError, MsgspecError) as problem:
            raise InputError(
                f"Can't open {path} as a manifest of canaries ({problem}). Give the file that"
                " `leakaudit canaries` wrote."
            ) from None
        space = manifest.space
        fit = all(canary.secret in space and canary.repeats >= 0 for canary in manifest.canaries)
        if not fit or not any(canary.repeats for canary in manifest.canaries):
            raise InputError(f"The canaries in {path} don't fit its template. Give it unedited.")
        return manifest


def plant_rows(
    texts: Sequence[str],
    template: str,
    repeats: Sequence[int],
    count: int,
    controls: int,
    seed: int | None,
) -> tuple[list[Row], Manifest]:
    """Return the texts in their order, with each copy of a canary at a random place among them."""
    if seed is not None:
        check_whole("seed", seed, 0, 2**63)
    rng = np.random.default_rng(seed)
    canaries = _make_canaries(template, repeats, count, controls, rng)
    copies = [canary.text for canary in canaries for _ in range(canary.repeats)]
    total, own = len(texts) + len(copies), enumerate(texts)
    planted = dict(zip(rng.choice(total, len(copies), replace=False), copies, strict=True))
    rows: list[Row] = [(None, planted[at]) if at in planted else next(own) for at in range(total)]
    return rows, Manifest(template=template, canaries=canaries)


def _make_canaries(
    template: str, repeats: Sequence[int], count: int, controls: int, rng: np.random.Generator
) -> list[Canary]:
    parsed = Template.parse(template)
    check_whole("count", count, 1, MOST_CANARIES)
    check_whole("controls", controls, 0, MOST_CANARIES)
    if not (isinstance(repeats, Sequence) and repeats):
        raise InputError(f"repeats is {repeats!r}. Give a list of whole numbers.")
    for times in repeats:
        check_whole("An item of repeats", times, 1, 1000)
    plan = [0] * controls + [int(times) for times in sorted(set(repeats)) for _ in range(count)]
    if len(plan) > MOST_CANARIES:
        raise InputError(f"That makes {len(plan):,} canaries. Make at most {MOST_CANARIES:,}.")
    if parsed.space.size < 100 * len(plan):
        raise InputError(
            f"The template has only {parsed.space.size:,} secrets, so {len(plan)} canaries would"
            " crowd each other. Lengthen the secret, or make fewer."
        )
    secrets: dict[str, None] = {}
    while len(secrets) < len(plan):
        secrets |= dict.fromkeys(parsed.space.sample(len(plan) - len(secrets), rng))
    canaries = []
    for secret, times in zip(secrets, plan, strict=True):
        name = " ".join(_NAME_PART.sample(2, rng))
        before, after = parsed.before.replace(NAME, name), parsed.after.replace(NAME, name)
        canaries.append(Canary(before, secret, after, times))
    return canaries


def plant_canaries(
    texts: Iterable[str],
    template: str = TEMPLATE,
    *,
    repeats: Sequence[int] = REPEATS,
    count: int = 5,
    controls: int = 10,
    seed: int | None = None,
) -> tuple[list[str], Manifest]:
    """The texts with canaries among them, to train on, and the manifest, to audit with.

    Args:
        texts: The training texts. They are not changed.
        template: A sentence with random fields such as `{digits:9}`. `{name}` gives each
            canary a made-up name of its own, which the attacker is taken to know.
        repeats: The numbers of times that a canary is planted.
        count: Canaries for each of those numbers.
        controls: Canaries that are made but not planted.
        seed: By default the secrets are unpredictable.
    """
    rows, manifest = plant_rows(checked_texts(texts), template, repeats, count, controls, seed)
    return [text for _, text in rows], manifest
