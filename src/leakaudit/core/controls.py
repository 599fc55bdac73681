"""Controls that any audit of members against non-members needs."""

from collections.abc import Iterable

from scipy import special

from leakaudit.findings import CONTROL_ALPHA, Finding, doubt_if
from leakaudit.stats.floors import chance_auc_deviation
from leakaudit.stats.roc import Roc

FEWEST_RECORDS = 100


def sample_size(audit: str, members: int, nonmembers: int, remedy: str = "") -> Finding:
    too_few = min(members, nonmembers) < FEWEST_RECORDS
    remedy = remedy or "Audit again with more: a thousand of each resolves an FPR of 0.1%."
    return Finding(
        f"{audit}.sample_size",
        doubt_if(too_few),
        "Too few records" if too_few else "Enough records",
        f"There are {members:,} members and {nonmembers:,} non-members."
        + f" With fewer than {FEWEST_RECORDS} of either, a serious leak can go unseen." * too_few,
        remedy * too_few,
        checks="power",
    )


def reversed_auc(rocs: Iterable[Roc]) -> float | None:
    """Return the lowest AUC if it is surely under a half, and no attack's is surely over."""
    rocs = list(rocs)
    aucs = [roc.auc() for roc in rocs]
    deviation = chance_auc_deviation(rocs[0].n_members, rocs[0].n_nonmembers)
    margin = -special.ndtri(CONTROL_ALPHA / len(rocs)) * deviation
    return min(aucs) if 0.5 - min(aucs) > max(margin, 2 * (max(aucs) - 0.5)) else None


def swapped_sets(audit: str, auc: float | None) -> Finding:
    """`auc` is what `reversed_auc` returned."""
    title, advice = "The sets are the right way round", ""
    detail = "No attack does clearly worse than guessing."
    if auc is not None:
        title = "Members and non-members seem to be swapped"
        detail = (
            f"An attack has an AUC of {auc:.2f}, where guessing has 0.50: the model treats the"
            " non-members as its training data."
        )
        advice = "Give the training records as members and the held-out ones as non-members."
    status = doubt_if(auc is not None)
    return Finding(f"{audit}.swapped_sets", status, title, detail, advice, checks="data")
