"""Is an attack finding training texts, or only a topic that the model is good at?

A model knows its own topics better than a blind classifier can learn them from the two sets. So
each text's score is predicted from the scores of the other texts with its words. That carries
the topic over, and nothing of the text's own membership.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.stats import rankdata

from leakaudit.findings import SMALLEST_GROUP
from leakaudit.language.checks.split import CHARACTERS, CLASSIFIED, Split
from leakaudit.stats.figures import AUC
from leakaudit.stats.floors import chance_auc_deviation
from leakaudit.stats.roc import Roc

RIDGE, NEAR_COPY = 2.0, 0.5
# The prediction must beat chance by this many deviations. It catches only part of a topic, so an
# attack must then surely do this many times as well.
DEVIATIONS, MARGIN = 1.0, 3.0


def could_explain(split: Split, scores: NDArray[np.floating], rng: np.random.Generator) -> bool:
    from sklearn.feature_extraction.text import TfidfVectorizer

    rows = rng.permutation(len(scores))[: 2 * CLASSIFIED]
    words = TfidfVectorizer(token_pattern=r"\w+|\S", sublinear_tf=True)
    X = words.fit_transform([split.texts[row][:CHARACTERS] for row in rows])
    similarity = (X @ X.T).toarray()
    # A near copy in the same set would pass membership on.
    alone = ~(np.tril(similarity, -1) > NEAR_COPY).any(axis=1)
    member, own = split.is_member[rows[alone]], rankdata(scores[rows[alone]])
    if min(member.sum(), (~member).sum()) < SMALLEST_GROUP:
        return False
    inverse = linalg.inv(similarity[np.ix_(alone, alone)] + RIDGE * np.eye(len(own)))
    own -= own.mean()
    # Ridge regression's leave-one-out predictions, in closed form.
    control = Roc.of(own - inverse @ own / inverse.diagonal(), member)
    lead = control.auc() - 0.5
    chance = chance_auc_deviation(control.n_members, control.n_nonmembers)
    attack = AUC.estimate(Roc.of(scores, split.is_member)).numbers()[1] - 0.5
    return lead > DEVIATIONS * chance and attack < MARGIN * lead
