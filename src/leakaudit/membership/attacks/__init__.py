"""The attacks, from the one that knows least to the one that knows most."""

from leakaudit.membership.attacks import calibrated, gap, learned, lira, loss, rmia
from leakaudit.membership.attacks.base import Attack

ATTACKS: dict[str, Attack] = {
    "gap": gap.ATTACK,
    "loss": loss.ATTACK,
    "calibrated": calibrated.ATTACK,
    "lira": lira.ONLINE,
    "lira_offline": lira.OFFLINE,
    "rmia": rmia.ONLINE,
    "rmia_offline": rmia.OFFLINE,
    "learned": learned.ATTACK,
}
