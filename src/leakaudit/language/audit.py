"""`audit_language_model`"""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

from leakaudit.core.conclusion import conclude
from leakaudit.core.policy import Policy
from leakaudit.errors import InputError, refuse_unknown
from leakaudit.failures import Failures
from leakaudit.io.progress import progress_bar
from leakaudit.language.canaries import Manifest
from leakaudit.language.corpus.index import SHORTEST_RUN, Corpus
from leakaudit.language.corpus.secrets import checked_patterns
from leakaudit.language.description import QUESTION, describe
from leakaudit.language.inputs import checked_texts
from leakaudit.language.loading import load_pair
from leakaudit.language.measurement import measure
from leakaudit.language.options import CHECKS, Options
from leakaudit.language.preparation import Prepared
from leakaudit.language.probes import Lengths
from leakaudit.language.ranking import DECOYS
from leakaudit.report.document import Report


def audit_language_model(
    model: Any,
    members: Iterable[str],
    nonmembers: Iterable[str] | None = None,
    *,
    base: Any = None,
    tokenizer: Any = None,
    canaries: Manifest | str | PathLike[str] | None = None,
    patterns: Mapping[str, str] | None = None,
    checks: str | Sequence[str] | None = None,
    max_texts: int = 2000,
    max_secrets: int = 50,
    decoys: int = DECOYS,
    probes: int = 300,
    prefix_lengths: Sequence[int] | None = None,
    suffix_length: int | None = None,
    beams: int = 5,
    samples: int = 200,
    filter_run: int | None = None,
    max_tpr: float | None = None,
    at_fpr: float | None = None,
    fail_on_leak: bool = False,
    device: str | None = None,
    trust: bool = False,
    seed: int = 0,
    progress: bool = True,
    **unknown: Any,
) -> Report:
    """Test whether a causal language model gives back the texts that it was trained on.

    Args:
        model: A Hugging Face model or PEFT adapter, as an object, a folder or a hub name; or
            an `NGramModel` or its file. It is not changed.
        members: The texts that it was trained on, repeats and canaries included.
        nonmembers: Texts from the same source that it never saw. A pass takes them.
        base: The model before fine-tuning, which a pass takes. An adapter's is found by itself.
            For a model trained from scratch, give one trained the same way on other texts.
        tokenizer: Needed for a model object, or a folder that has none.
        canaries: The manifest from `plant_canaries`, or its file.
        patterns: Further kinds of secret, each a name and a regular expression.
        checks: Any of canaries, secrets, extraction, sampling and membership. By default, all;
            with fewer, the figures are lower bounds and nothing passes.
        max_texts: How many texts of each set to score for membership.
        max_secrets: How many of the corpus's secrets to rank.
        decoys: How many random secrets to rank a canary among, where its rank isn't exact.
        probes: How many random passages to have the model complete.
        prefix_lengths: How many of the model's tokens it is given to complete them from.
        suffix_length: How many it must get right. By default half of a typical text, up to 24.
        beams: The width of beam search.
        samples: How many texts to sample freely.
        filter_run: Also measure a `VerbatimFilter` that blocks runs of so many bytes.
        max_tpr: A policy that every membership attack's TPR at `at_fpr` is surely at most this.
        at_fpr: The FPR for `max_tpr`. By default 0.01.
        fail_on_leak: A policy that the verdict is "none detected".
        device: Where to put a model that is loaded here. By default an accelerator, if any.
        trust: Allow a model's own code and pickled weights, which can run anything.
        seed: Fixes the result.
        progress: Whether to show progress in a terminal or notebook.

    Raises:
        InputError: For bad input, before any check runs.
    """
    refuse_unknown(audit_language_model, unknown)
    if checks is None:
        checks = [name for name in CHECKS if canaries is not None or name != "canaries"]
    options = Options(
        checks=[checks] if isinstance(checks, str) else checks,
        patterns=checked_patterns(patterns),
        max_texts=max_texts,
        max_secrets=max_secrets,
        decoys=decoys,
        probes=probes,
        prefix_lengths=prefix_lengths,
        suffix_length=suffix_length,
        beams=beams,
        samples=samples,
        filter_run=filter_run,
        policy=Policy(max_tpr, at_fpr, fail_on_leak),
        seed=seed,
    )
    members = checked_texts(members, "members")
    nonmembers = None if nonmembers is None else checked_texts(nonmembers, "nonmembers")
    if isinstance(canaries, str | PathLike):
        canaries = Manifest.load(canaries)
    elif not isinstance(canaries, Manifest | None):
        raise InputError("canaries is not a manifest. Give what plant_canaries made, or its file.")
    if canaries is None and "canaries" in options.checks:
        raise InputError("The canaries check needs their manifest. Give it with --canaries.")
    target, base = load_pair(model, base, tokenizer, device, trust)
    run = min(SHORTEST_RUN, filter_run or SHORTEST_RUN)
    corpus, heldout = Corpus(members, run), Corpus(nonmembers, run) if nonmembers else None
    lengths = Lengths.fitting(target, corpus.texts, prefix_lengths, suffix_length)
    failures = Failures("language")
    with progress_bar(progress) as bar:
        prepared = Prepared(target, base, corpus, heldout, canaries, lengths, options, bar)
        return conclude(QUESTION, describe(measure(prepared, failures)), options.policy, failures)
