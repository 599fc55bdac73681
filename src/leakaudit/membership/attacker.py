"""Which attacks the stated attacker could run, and which of them this audit can."""

from dataclasses import dataclass, replace

from leakaudit.core.preparation import Prepared
from leakaudit.errors import InputError
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.attacks.base import Need
from leakaudit.membership.options import Options
from leakaudit.models.trees.reading import has_readable_trees
from leakaudit.models.white_box import has_white_box_features


@dataclass(frozen=True)
class Attacker:
    """`has` is what the attacks can be given, at the attacker's access to the model."""

    has: frozenset[Need]
    has_shadows: bool

    @classmethod
    def of(cls, prepared: Prepared) -> "Attacker":
        target = prepared.target
        has_scores = prepared.access != "labels" and not target.gives_labels
        has = {
            Need.SCORES: has_scores,
            Need.CLASSES: target.classes is not None,
            Need.WEIGHTS: has_scores
            and prepared.access == "model"
            and has_white_box_features(target.model),
            Need.TREES: prepared.access == "model" and has_readable_trees(target.model),
        }
        needs = frozenset(need for need in Need if has.get(need, True))
        return cls(needs, prepared.trainer is not None)

    def lack(self, name: str) -> str | None:
        """Say why an attack can't run, if it can't."""
        attack = ATTACKS[name]
        if missing := [need for need in attack.needs if need not in self.has]:
            return f"It needs {missing[0].value}."
        if attack.rounds and not self.has_shadows:
            return "It needs shadow models, and so a way to train them."
        return None

    def attacks(self, options: Options) -> list[str]:
        if (asked := options.asked) is None:
            return self._usual(bool(options.outsider))
        if problems := [
            f"The attack {n!r} can't run. {why}" for n in asked if (why := self.lack(n))
        ]:
            raise InputError(" ".join([*problems, "Give that, or choose other attacks."]))
        return [name for name in ATTACKS if name in asked]

    def needed_for_a_pass(self, gives_labels: bool) -> list[str]:
        """A real attacker has the records, queries and shadows, whatever this audit was given."""
        has = (self.has | {Need.FEATURES, Need.QUERIES}) - (
            {Need.SCORES} if gives_labels else set()
        )
        return replace(self, has=has, has_shadows=True)._usual(with_outsiders=False)

    def _usual(self, with_outsiders: bool) -> list[str]:
        wanted = {
            "always": True,
            "without shadows": not self.has_shadows,
            "on labels": Need.SCORES not in self.has,
            "for outsiders": with_outsiders,
        }
        return [name for name, one in ATTACKS.items() if wanted[one.runs] and not self.lack(name)]
