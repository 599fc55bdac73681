"""Do the model's scores tell training texts from held-out ones?"""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from leakaudit.findings import SMALLEST_GROUP, Finding, Status
from leakaudit.language.checks import topics
from leakaudit.language.checks.common import ALPHA, Outcome, Setting, evidence
from leakaudit.language.checks.split import Split
from leakaudit.language.scores import ATTACKS
from leakaudit.membership import results
from leakaudit.report.contents import Untested
from leakaudit.report.numbers import percent
from leakaudit.stats.figures import quoted_fpr, standard_figures, tpr_name
from leakaudit.stats.roc import Roc

MEMBER_SHARE = 0.1
CODE, TITLE = "language.membership", "Membership inference"
THREAT_MODEL = (
    "Membership: the attacker holds a whole text, can have the model score it, and may have the"
    " base model too. They ask whether the text was in the training data."
)
ADVICE = (
    "Judge what harm it does to be known as part of this corpus. Fewer epochs, a lower learning"
    " rate and deduplication reduce the leak; only training with differential privacy bounds it."
)
TOPIC_ADVICE = (
    "The sets may differ in topic. Hold out texts at random; if you did, give more of them, since"
    " this may be a weak leak."
)


def without_heldout() -> Outcome:
    detail = (
        "It was not tested, as no held-out texts were given. It is often the only leak to show."
    )
    advice = "Give texts from the same source that the model never saw."
    return Outcome([Finding(CODE, Status.INCONCLUSIVE, TITLE, detail, advice)])


def check_membership(setting: Setting, split: Split, scores: pd.DataFrame) -> Outcome:
    if min(split.sizes) < SMALLEST_GROUP:
        detail = f"It takes at least {SMALLEST_GROUP} distinct texts in each set."
        return Outcome([Finding(CODE, Status.INCONCLUSIVE, TITLE, detail)])
    fpr = quoted_fpr(split.sizes[1])
    figures = standard_figures(split.sizes[1], MEMBER_SHARE, [setting.options.policy.at_fpr])
    rocs = {str(name): Roc.of(scores[name].to_numpy(), split.is_member) for name in scores}
    picked = "reference" if "reference" in rocs else "min_k"
    curves = results.chance_curves(*split.sizes)
    attacks = {
        name: replace(attack, p_value=setting.corrected(attack.p_value))
        for name, attack in results.attack_results(rocs, picked, figures, curves, ATTACKS).items()
    }
    strongest = min(attacks, key=lambda name: attacks[name].p_value)
    leaks = attacks[strongest].p_value <= ALPHA
    headline = strongest if leaks and attacks[picked].p_value > ALPHA else picked
    attack = attacks[headline]
    titles = results.metric_titles(list(figures), MEMBER_SHARE, fpr)
    rate, _, high = attack.metrics[tpr_name(fpr)].numbers()
    outcome = Outcome(
        found=(
            f"An attacker who falsely accuses {percent(fpr)} of other texts picks out"
            f" {percent(rate, 2)} of the training texts."
        ),
        metrics={name: (titles[name], estimate) for name, estimate in attack.metrics.items()},
        attacks=attacks,
        headline=headline,
        curves=curves,
    )
    detail = f"{outcome.found} It may be up to {percent(high, 2)} ({evidence(attack.p_value)})."
    status, advice = (Status.LEAK, ADVICE) if leaks else (Status.NONE_DETECTED, "")
    if not setting.fair:
        status, advice = Status.INCONCLUSIVE, ""
        detail += " But the two sets were not shown to be alike, so this says little of the model."
    elif leaks and topics.could_explain(
        split, scores[strongest].to_numpy(), setting.generator("membership", 2)
    ):
        status, advice = Status.INCONCLUSIVE, TOPIC_ADVICE
        detail += " But texts with the members' words score high too, whichever set they are in."
    outcome.findings = [
        Finding(CODE, status, TITLE, detail, advice, THREAT_MODEL, outcome.estimates())
    ]
    if len(setting.members) > setting.options.max_texts:
        why = f"A random {split.sizes[0]:,} were scored. Raise max_texts for more."
        outcome.untested.append(Untested("Membership of the other training texts", why))
    return outcome


def scores_by_row(
    split: Split, scores: pd.DataFrame, members: Sequence[str], heldout: Sequence[str]
) -> pd.DataFrame:
    """Members and then non-members, in input order. Texts that weren't scored are left empty."""
    place = {text: at for at, text in enumerate(split.texts)}
    sets = {
        name: scores.reindex([place.get(text, -1) for text in texts]).reset_index(drop=True)
        for name, texts in (("member", members), ("nonmember", heldout))
    }
    return pd.concat(sets, names=["set", "row"])
