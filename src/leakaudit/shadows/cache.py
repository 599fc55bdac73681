"""Shadows' observations on disk, under a hash of everything that decides them."""

import pickle
import zipfile
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np

from leakaudit.errors import InputError
from leakaudit.io.atomic import private_folder, replacing
from leakaudit.io.fingerprint import fingerprint
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.plan import Plan
from leakaudit.shadows.recipes import Recipe
from leakaudit.version import __version__


class ShadowCache:
    """Keeps a file per shadow, or nothing if there is no folder or the recipe has no hash."""

    def __init__(
        self, root: Path | None, recipe: Recipe, plan: Plan, kind: type[Observation] = Observation
    ) -> None:
        self._root, self._recipe, self._plan, self._kind = root, recipe, plan, kind
        self._folder: Path | None = None
        if key := self._key():
            alias = key.with_suffix(".same")
            name = alias.read_bytes() if alias.is_file() else b""
            self._folder = key.with_name(name.decode()) if name.isalnum() else key
            try:
                private_folder(private_folder(key.parent) / self._folder.name)
            except OSError as problem:
                raise InputError(
                    f"Can't keep a cache in {root}: {problem.strerror}. Give another folder."
                ) from None

    @property
    def state(self) -> str:
        if self._root is None:
            return "none"
        return "used" if self._folder else "not used: the recipe holds objects that can't be hashed"

    def get(self, number: int) -> Observation | None:
        """Return None if the shadow is missing, damaged, or a copy of another shadow's file."""
        if self._folder is None:
            return None
        try:
            with (self._folder / f"{number}.npz").open("rb") as file, np.load(file) as saved:
                if saved["name"] != f"{self._folder.name}/{number}":
                    return None
                return self._kind(**{part.name: saved[part.name] for part in fields(self._kind)})
        except (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile):
            return None

    def put(self, number: int, observation: Observation) -> None:
        """Save a shadow if possible. A full disk only makes the next run slower."""
        if self._folder is not None:
            with suppress(OSError), replacing(self._folder / f"{number}.npz", private=True) as file:
                np.savez(file, name=f"{self._folder.name}/{number}", **asdict(observation))

    def alias_changed_recipe(self) -> None:
        """Keep the cache valid for a train function that changes its own state, like a log."""
        if self._folder is not None and (key := self._key()) and key != self._folder:
            with suppress(OSError), replacing(key.with_suffix(".same"), private=True) as file:
                file.write(self._folder.name.encode())

    def _key(self) -> Path | None:
        if self._root is None:
            return None
        versions, recipe = (__version__, np.__version__), self._recipe
        try:
            parts = recipe.candidates.digest, *self._plan.identity(), recipe.identity()
            key = fingerprint((*versions, *parts))
        except (pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError):
            return None
        return self._root / "signals" / key[:32]
