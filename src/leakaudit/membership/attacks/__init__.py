"""The attacks, from the one that knows least to the one that knows most."""

from leakaudit.membership.attacks import (
    calibrated,
    entropy,
    gap,
    label_only,
    learned,
    lira,
    loss,
    ml_leaks,
    quantile,
    rmia,
    shokri,
    tree_file,
    white_box,
)
from leakaudit.membership.attacks.base import Attack

ATTACKS: dict[str, Attack] = {
    "ml_leaks_3": ml_leaks.THIRD,
    "ml_leaks_2": ml_leaks.SECOND,
    "gap": gap.ATTACK,
    "loss": loss.ATTACK,
    "entropy": entropy.ATTACK,
    "quantile": quantile.ATTACK,
    "ml_leaks_1": ml_leaks.FIRST,
    "shokri": shokri.ATTACK,
    "label_only": label_only.ATTACK,
    "calibrated": calibrated.ATTACK,
    "lira": lira.ONLINE,
    "lira_offline": lira.OFFLINE,
    "rmia": rmia.ONLINE,
    "rmia_offline": rmia.OFFLINE,
    "learned": learned.ATTACK,
    "gradient_norm": white_box.GRADIENT_NORM,
    "white_box": white_box.CALIBRATED,
    "tree_file": tree_file.ATTACK,
}
