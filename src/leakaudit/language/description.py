"""A language-model audit's result in words, with what the audit lacked."""

import re
from collections.abc import Iterator

from leakaudit.core.description import Description, Question
from leakaudit.core.options import RunOptions
from leakaudit.errors import listing
from leakaudit.findings import ALPHA, Finding
from leakaudit.language.checks import canaries, extraction, membership, sampling, secrets, split
from leakaudit.language.checks.common import Doubt
from leakaudit.language.measurement import LanguageResult
from leakaudit.language.options import CHECKS
from leakaudit.language.preparation import Prepared
from leakaudit.report.contents import Untested

QUESTION = Question(
    "language model",
    "Does this language model give back the texts that it was trained on?",
    "the model gives back its training texts",
    "No check found more of the training texts in the model than chance accounts for.",
)
SAVED_MESSAGES = re.compile(r"""\s*[\[{].*?["'](role|from)["']: ?["'](user|human)["']""", re.DOTALL)
BEYOND_THIS_AUDIT = {
    "Paraphrase, and prompts made to provoke the model": "Only exact text counts as extracted.",
    "An attacker who trains shadow models": "That can reveal more about membership.",
    "Whether the held-out texts were trained on": "That shows only if the model recites them.",
    "What the base model learned elsewhere": "Only the given corpus is searched for.",
    "People with several texts": "Each text counts as one person, and a prolific one risks more.",
}


def describe(result: LanguageResult) -> Description:
    prepared, described = result.prepared, Description()
    if result.passages:
        described += extraction.describe(result.passages, prepared)
    if result.found:
        described += secrets.describe(result.found)
    if result.samples:
        described += sampling.describe(result.samples)
    if result.planted:
        described += canaries.describe(result.planted)
    if result.inference:
        described += membership.describe(result.inference, prepared)
    if result.sets:
        described += split.describe(result.sets)
    described.findings += _weaker_than_attacker(prepared)
    described.certainty += (
        f" Together, the checks raise a false alarm in at most {ALPHA:.0%} of audits. A stronger"
        " attack may find more than they do."
    )
    if prepared.manifest is None:
        why = "No manifest was given. Plant them with `leakaudit canaries` before training."
        described.untested.append(Untested("Canaries", why))
    described.untested += [Untested(*item) for item in BEYOND_THIS_AUDIT.items()]
    described += _origin(prepared)
    return described


def _weaker_than_attacker(prepared: Prepared) -> Iterator[Finding]:
    possible = [name for name in CHECKS if prepared.manifest or name != "canaries"]
    if left_out := [name for name in possible if name not in prepared.options.checks]:
        yield Doubt(
            "Some checks were left out",
            f"These checks did not run: {listing(left_out)}.",
            "For a pass, audit again without choosing among the checks.",
        ).finding("language.checks_left_out", "attacker")
    if prepared.heldout is None:
        yield Doubt(
            "There were no held-out texts",
            "Testing membership takes held-out texts, and it is often the only leak to show.",
            "Give texts from the same source that the model never saw, with --nonmembers.",
        ).finding("language.membership", "attacker")
    if prepared.base is None:
        yield Doubt(
            "There was no base model",
            "The strongest attack compares the model with one that never saw the texts, and can"
            " reveal a leak many times as large.",
            "Give the model from before fine-tuning with --base. If it was trained from scratch,"
            " give one trained the same way on other texts, neither members nor held out.",
        ).finding("language.no_base", "attacker")
    texts, marker = prepared.members.texts, prepared.model.turn_marker
    are_messages = any(map(SAVED_MESSAGES.match, (text[:2000] for text in texts[:1000])))
    if are_messages or (marker is not None and not any(marker in text for text in texts)):
        yield Doubt(
            "The texts may not be as the model saw them",
            "They look like saved lists of messages, and no chat template was applied to them."
            if are_messages
            else "The tokenizer has a chat template, and none of the texts is written in it.",
            "Give each text with the chat template applied, as in training. If the model was"
            " trained on plain text, give a tokenizer that has no chat template.",
        ).finding("language.chat_template", "attacker")


def _origin(prepared: Prepared) -> Description:
    corpora = {"members": prepared.members, "nonmembers": prepared.heldout}
    given = {name: corpus for name, corpus in corpora.items() if corpus}
    shared = vars(RunOptions())
    provenance = {
        "model": prepared.model.description,
        "base_model": prepared.base.description if prepared.base else "none",
        "texts": {name: len(corpus.rows) for name, corpus in given.items()},
        "distinct_texts": {name: len(corpus) for name, corpus in given.items()},
        "options": {
            k: v for k, v in vars(prepared.options).items() if type(v) is int and k not in shared
        },
        "seed": prepared.options.seed,
    }
    digests = {name: corpus.digest() for name, corpus in given.items()}
    libraries = ["torch", "transformers", "peft"]
    return Description(provenance=provenance, digests=digests, libraries=libraries)
