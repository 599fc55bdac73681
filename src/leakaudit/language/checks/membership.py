"""Do the model's scores tell training texts from held-out ones?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, special
from scipy.stats import rankdata

from leakaudit.core.attack_results import AttackComparison
from leakaudit.core.controls import reversed_auc, swapped_sets
from leakaudit.core.description import Description
from leakaudit.findings import SMALLEST_GROUP, Finding, doubt_if
from leakaudit.language.checks import split
from leakaudit.language.checks.common import Attack, Doubt
from leakaudit.language.preparation import Prepared
from leakaudit.language.scores import ATTACKS, score_texts
from leakaudit.models.language.predictions import Floats
from leakaudit.report.contents import Untested
from leakaudit.report.numbers import in_100, rounded
from leakaudit.stats.figures import AUC, tpr_name
from leakaudit.stats.floors import chance_auc_deviation
from leakaudit.stats.roc import Roc

RIDGE, NEAR_COPY = 2.0, 0.5
# The control catches only part of a topic, so an attack must surely do this many times as well.
TOPIC_MARGIN = 3.0
# A trained model's loss is at most this multiple of the loss of guessing tokens by their frequency.
WORST_LOSS = 1.1
ATTACK = Attack(
    "language.membership",
    "Membership inference",
    "Membership: the attacker holds a whole text, can have the model and its base model score it,"
    " and asks whether it was in the training data.",
    "Fewer epochs, a lower learning rate and deduplication make it harder to tell who is in the"
    " corpus. Only training with differential privacy puts a limit on that.",
)
EXPLAINED = Doubt(
    "An attack may be finding a difference between the sets",
    "But members and held-out texts seem to differ in topic or form, which could explain that.",
    "Hold out texts at random. If you did, give more of them, since this may be a weak leak.",
)


@dataclass(frozen=True)
class Result:
    """`scores` has a row for each of the `sets`' texts and a column for each attack.

    Attributes:
        is_explained: Whether an attack beats chance, but a shift between the sets could be why.
        loss: The model's mean loss per token on the members.
        unigram_loss: That of guessing each token by its frequency in them.
    """

    sets: split.Result
    scores: pd.DataFrame
    comparison: AttackComparison
    reversed_auc: float | None
    is_explained: bool
    loss: float
    unigram_loss: float


def measure(prepared: Prepared, sets: split.Result) -> Result | None:
    if sets.control is None or "membership" not in prepared.options.checks:
        return None
    with prepared.task("Scoring texts", len(sets.texts)) as advance:
        scores = score_texts(prepared.model, sets.texts, sets.base_totals, advance)
    rocs = {str(name): Roc.of(scores[name].to_numpy(), sets.is_member) for name in scores}
    picked = "reference" if "reference" in rocs else "min_k"
    comparison = AttackComparison(rocs, picked, prepared.share, prepared.options.policy.fpr)
    strongest = scores[min(rocs, key=lambda name: comparison.tests[name].p_value)].to_numpy()
    is_explained = comparison.test.rejects and (
        not sets.is_fair or _topic_explains(sets, strongest, prepared.generator("membership", 2))
    )
    texts = [sets.texts[row][: split.CHARACTERS] for row in np.flatnonzero(sets.is_member)[:2000]]
    counts = np.unique(np.concatenate(prepared.model.encode(texts)), return_counts=True)[1]
    losses = -scores.loss[sets.is_member].mean(), special.entr(counts / counts.sum()).sum()
    return Result(sets, scores, comparison, reversed_auc(rocs.values()), is_explained, *losses)


def _topic_explains(sets: split.Result, scores: Floats, rng: np.random.Generator) -> bool:
    """Is the attack finding only a topic that the model is good at?

    A model knows its topics better than a blind classifier can learn them from the two sets. So
    each text's score is predicted from the scores of the other texts with its words. That carries
    the topic over, and nothing of the text's own membership.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    rows = rng.permutation(len(scores))[: 2 * split.CLASSIFIED]
    words = TfidfVectorizer(token_pattern=r"\w+|\S", sublinear_tf=True)
    X = words.fit_transform([sets.texts[row][: split.CHARACTERS] for row in rows])
    similarity = (X @ X.T).toarray()
    # A near copy in the same set would pass membership on.
    alone = ~(np.tril(similarity, -1) > NEAR_COPY).any(axis=1)
    member, own = sets.is_member[rows[alone]], rankdata(scores[rows[alone]])
    if min(member.sum(), (~member).sum()) < SMALLEST_GROUP:
        return False
    inverse = linalg.inv(similarity[np.ix_(alone, alone)] + RIDGE * np.eye(len(own)))
    own -= own.mean()
    # Ridge regression's leave-one-out predictions, in closed form.
    control = Roc.of(own - inverse @ own / inverse.diagonal(), member)
    lead = control.auc() - 0.5
    chance = chance_auc_deviation(control.n_members, control.n_nonmembers)
    attack = AUC.estimate(Roc.of(scores, sets.is_member)).numbers()[1] - 0.5
    return lead > chance and attack < TOPIC_MARGIN * lead


def describe(result: Result, prepared: Prepared) -> Description:
    comparison = result.comparison
    fpr, tests = comparison.fpr, comparison.tests.values()
    value, _, high = comparison.exposure.numbers()
    described = comparison.describe(ATTACKS, [ATTACK.code])
    described += ATTACK.describe(
        f"An attacker who accepts 1 false accusation in {round(1 / fpr)} identifies {in_100(value)}"
        f" of the training texts by their scores; guessing identifies {rounded(100 * fpr)}.",
        f"{sum(test.rejects for test in tests)} of {len(tests)} attacks beat chance",
        comparison.test,
        described.metrics,
        comparison.exposure,
        EXPLAINED if result.is_explained else None,
    )
    if not comparison.test.rejects:
        described.certainty = (
            f"With this many texts, these attacks could still identify up to {in_100(high)} of the"
            f" training texts, for 1 false accusation in {round(1 / fpr)}."
        )
    elif not result.is_explained:
        described.pictured = tpr_name(fpr), fpr
    described.findings += [swapped_sets("language", result.reversed_auc), _fit(result)]
    described.private["scores.csv"] = (
        "Each text's score from each attack; higher means member",
        _by_input_row(result, prepared),
    )
    if len(prepared.members) > (most := prepared.options.max_texts):
        why = f"Up to {most:,} were scored, at random. Raise max_texts for more."
        described.untested.append(Untested("Membership of the other training texts", why))
    return described


def _fit(result: Result) -> Finding:
    """Scores can show a leak only if they are the trained model's, for its own tokens."""
    is_base = "reference" in result.scores and result.scores.reference.abs().max() < 1e-3
    untrained = bool(is_base or result.loss > WORST_LOSS * result.unigram_loss)
    return Finding(
        "language.model_fit",
        doubt_if(untrained),
        f"The model shows {'no sign' if untrained else 'signs'} of training on such texts",
        "It scores every text just as the base model does."
        if is_base
        else f"Its loss on the members is {result.loss:.2f} a token, and guessing tokens by their"
        f" frequency has {result.unigram_loss:.2f}.",
        "Check that these are the trained weights, with their own tokenizer, and that the texts are"
        " written as they were for training." * untrained,
        checks="power",
    )


def _by_input_row(result: Result, prepared: Prepared) -> pd.DataFrame:
    """List members and then non-members, in input order. Texts that weren't scored are empty."""
    place = {text: at for at, text in enumerate(result.sets.texts)}
    sets = {
        name: result.scores.reindex([place.get(text, -1) for text in corpus.rows])
        for name, corpus in (("member", prepared.members), ("nonmember", prepared.heldout))
        if corpus
    }
    return pd.concat({k: v.reset_index(drop=True) for k, v in sets.items()}, names=["set", "row"])
