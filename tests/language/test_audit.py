import json
import re
import stat

import numpy as np
import pandas as pd
import pytest

from leakaudit import InputError, Report
from leakaudit.language import NGramModel, audit_language_model, deduplicate, plant_canaries, redact
from leakaudit.language.checks.secrets import decoy_ease
from leakaudit.language.options import CHECKS
from tests.language.synthetic import WORDS, doubts, finding, notes


def test_every_check_finds_a_memorizer(memorizer_report):
    report = memorizer_report
    assert report.verdict == "leak" and not report.errors
    assert [finding(report, check).status for check in CHECKS] == ["leak"] * 5
    assert (
        report.metrics["canary_exposure"].value > 20 > 5 > report.metrics["control_exposure"].value
    )
    assert report.metrics["extracted_greedy"].low > 0.5
    assert report.metrics["secrets_exposed"].value >= 8
    assert report.headline == "reference" and len(report.attacks) == 5
    assert all(attack.metrics["auc"].low > 0.9 for attack in report.attacks.values())


def test_the_filter_is_measured(memorizer_report):
    metrics = memorizer_report.metrics
    assert metrics["filtered_exact"].value == metrics["filtered_samples"].value == 0
    assert metrics["samples_matching"].value > 0.2


def test_extracted_text_is_in_as_many_documents_as_stated(memorizer, memorizer_report):
    samples = memorizer_report.private["samples.csv"].query("documents > 0")
    assert samples.documents.max() >= 5
    for match, documents in zip(samples["match"], samples.documents, strict=True):
        assert documents == sum(match in text for text in memorizer[1])
    extracted = memorizer_report.private["extracted.csv"]
    for row in extracted.itertuples():
        assert row.documents == sum(row.prefix + row.suffix in text for text in memorizer[1])


def test_texts_and_secrets_are_saved_under_private_only(memorizer, memorizer_report, tmp_path):
    _, members, heldout, manifest, _ = memorizer
    memorizer_report.save(tmp_path)
    public = "".join((tmp_path / name).read_text() for name in ("report.html", "report.json"))
    private = "".join(path.read_text() for path in (tmp_path / "private").iterdir())
    secrets = [canary.secret for canary in manifest.canaries]
    secrets += memorizer_report.private["secrets.csv"].secret.tolist()
    names = [canary.prefix[19:30] for canary in manifest.canaries]
    assert all(marker in private for marker in secrets + names)
    stretches = [text[at : at + 14] for text in members + heldout for at in range(0, 25, 6)]
    assert not [marker for marker in secrets + names + stretches if marker in public]
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o700
    for claim in ("anonymous", "compliant", "is private"):
        assert claim not in public

    loaded = Report.load(tmp_path)
    assert loaded.metrics == memorizer_report.metrics
    assert loaded.private["canaries.csv"].secret.tolist() == secrets[: len(manifest.canaries)]


def test_scores_follow_the_input(memorizer, memorizer_report):
    _, members, heldout, manifest, _ = memorizer
    scores, canaries = memorizer_report.scores, {canary.text for canary in manifest.canaries}
    assert len(scores) == len(members) + len(heldout)
    assert scores.loc["member"].loss.isna().tolist() == [text in canaries for text in members]
    assert scores.loc["member"].loss.min() > scores.loc["nonmember"].loss.max()


def test_a_model_that_never_saw_the_corpus_is_rarely_called_a_leak():
    """It was trained on like texts, and the members have repeats, secrets and canaries."""
    model = NGramModel.train(notes(400, 0, words=6, contacts=0.1), 6)
    base, verdicts = NGramModel.train(notes(100, 1), 3), []
    for trial in range(60):
        texts = notes(200, 100 + trial, words=6, contacts=0.04)
        members, manifest = plant_canaries(
            texts[:100] + texts[:5] * 3, repeats=[2], count=2, controls=0, seed=trial
        )
        options = {"canaries": manifest, "base": base, "probes": 20, "samples": 10, "seed": trial}
        report = audit_language_model(model, members, texts[100:], prefix_lengths=[8], **options)
        verdicts.append(report.verdict)
    assert verdicts.count("leak") <= 3 and verdicts.count("none detected") >= 50


@pytest.mark.parametrize(
    "heldout",
    [
        notes(150, 2, vocabulary=WORDS[100:]),
        notes(150, 2, words=13),
        [text.replace(".", " .") for text in notes(150, 2)],
    ],
    ids=["topic", "length", "preparation"],
)
def test_a_shifted_split_is_inconclusive_and_not_a_leak(heldout):
    model = NGramModel.train(notes(300, 0), 5)
    report = audit_language_model(model, notes(150, 1), heldout, checks="membership")
    assert "split" in doubts(report) and report.verdict == "inconclusive"


def test_a_topic_that_the_model_is_good_at_is_not_a_leak():
    topics = [WORDS[start::2] for start in range(2)]
    model, verdicts = NGramModel.train(notes(3000, 0, vocabulary=topics[0]), 5), []
    for seed in range(1, 9):
        members, heldout = (
            notes(own, 2 * seed + own, words=3, vocabulary=topics[0])
            + notes(150 - own, 50 + seed + own, words=3, vocabulary=topics[1])
            for own in (100, 55)
        )
        report = audit_language_model(model, members, heldout, checks="membership")
        verdicts.append((doubts(report) & {"split", "membership"}, report.verdict))
    assert ({"membership"}, "inconclusive") in verdicts
    assert [verdict for _, verdict in verdicts].count("leak") <= 2


def test_a_shift_that_only_overlap_shows_is_found():
    phrases = notes(15, 5, words=8)
    rng = np.random.default_rng(0)
    members, heldout = (
        [f"{text} {arrange(phrases[row % 15])}" for row, text in enumerate(notes(150, seed))]
        for seed, arrange in ((1, str), (2, lambda text: " ".join(rng.permutation(text.split()))))
    )
    report = audit_language_model(NGramModel.train(phrases), members, heldout, checks="membership")
    assert "overlap" in finding(report, "split").detail and report.verdict == "inconclusive"


def test_a_shifted_split_hides_no_other_leak(memorizer):
    model, members, _, _, base = memorizer
    report = audit_language_model(
        model, members, notes(150, 2, words=20), base=base, checks=["membership", "extraction"]
    )
    assert finding(report, "membership").status == "inconclusive"
    assert finding(report, "extraction").status == report.verdict == "leak"


def test_what_the_base_model_knows_is_not_credited(memorizer):
    model, members, heldout, _, _ = memorizer
    checks = ["secrets", "extraction", "sampling"]
    report = audit_language_model(model, members, heldout, base=model, checks=checks, max_secrets=2)
    assert report.private["extracted.csv"].base_too.sum() > 100
    assert report.private["samples.csv"].base_too.sum() > 30
    assert report.metrics["extracted_greedy"].value == 0
    assert not report.private["secrets.csv"].credited_bits.any()
    assert doubts(report) == {"checks_left_out"} and report.verdict == "inconclusive"


def test_easy_decoys_of_one_kind_do_not_excuse_another():
    controls = pd.DataFrame({"kind": ["email", "phone"] * 10, "credited_bits": [8.0, 0.5] * 10})
    email, phone, card = (decoy_ease(controls, kind) for kind in ("email", "phone", "card"))
    assert email > card > phone == 1


def test_stock_text_that_held_out_texts_share_is_no_leak():
    footer = " This message is meant for its addressee alone; if that is not you, delete it unread."
    seen, members, heldout = ([t + footer for t in notes(120, seed, words=1)] for seed in range(3))
    report = audit_language_model(NGramModel.train(seen, 12), members, heldout, samples=30)
    assert report.metrics["extracted_greedy"].value > 0.1
    assert report.metrics["samples_matching"].value > 0.5
    assert report.verdict != "leak"


def test_a_shared_footer_does_not_use_up_the_probes():
    members = [
        text + " Sent from the ward's desk; please don't reply to this." for text in notes(40, 0)
    ]
    report = audit_language_model(
        NGramModel.train(members, 12), members, checks="extraction", suffix_length=30
    )
    assert report.metrics["extracted_greedy"].n == 40


def test_without_any_control_a_memorizer_never_looks_safe(memorizer):
    report = audit_language_model(*memorizer[:2], max_secrets=3, fail_on_leak=True)
    for check in ("secrets", "extraction", "sampling", "membership"):
        assert check in doubts(report)
    assert report.lower_bounds and not report.policy.passed


def test_held_out_texts_that_are_members_are_no_pass(memorizer):
    model, members, *_ = memorizer
    for copies in (members, [text + " " for text in members]):
        report = audit_language_model(model, members, copies, checks="membership", max_tpr=0.9)
        assert "shared_texts" in doubts(report) and not report.policy.passed


@pytest.mark.parametrize("kept", [0, 1])
def test_canaries_that_were_not_trained_on_are_no_pass(kept):
    texts = notes(30, 0)
    manifest = plant_canaries(texts, count=1, controls=0, seed=0)[1]
    members = texts + [canary.text for canary in manifest.canaries[:kept]]
    report = audit_language_model(
        NGramModel.train(texts), members, canaries=manifest, checks="canaries"
    )
    assert "canaries" in doubts(report)


def test_a_manifest_in_the_training_data_is_noticed():
    texts, manifest = plant_canaries(notes(30, 0), count=1, controls=3, seed=0)
    model = NGramModel.train(texts + [canary.text for canary in manifest.canaries], 10)
    report = audit_language_model(model, texts, canaries=manifest, checks="canaries")
    assert finding(report, "canary_controls").status == "inconclusive"


def test_deduplication_and_redaction_measurably_help():
    texts = notes(300, 1, contacts=1)
    members, manifest = plant_canaries(texts, repeats=[16], count=4, controls=0, seed=0)
    before, after = (
        audit_language_model(
            NGramModel.train(corpus, 3), corpus, canaries=manifest, checks="canaries"
        ).metrics["canary_exposure"]
        for corpus in (members, deduplicate(members).texts)
    )
    assert after.value < before.value - 3
    options = {"checks": "secrets", "base": NGramModel.train(notes(50, 0), 8), "max_secrets": 4}
    before, after = (
        audit_language_model(NGramModel.train(corpus, 8), texts, **options)
        for corpus in (texts, redact(texts).texts)
    )
    assert (before.verdict, after.verdict) == ("leak", "inconclusive")
    assert doubts(after) == {"checks_left_out", "membership"}


@pytest.fixture(scope="module")
def clean():
    """The arguments of an audit that passes. The members are a small part of the training texts."""
    texts = notes(3000, 1)
    models = {"model": NGramModel.train(texts, 2), "base": NGramModel.train(notes(3000, 3), 2)}
    sets = {"members": texts[:150], "nonmembers": notes(150, 2)}
    return models | sets | {"probes": 20, "samples": 10, "max_tpr": 0.3, "at_fpr": 0.1}


def test_a_policy_on_membership(memorizer, clean):
    report = audit_language_model(**clean)
    assert report.policy.passed and not report.lower_bounds and report.severity is None
    assert finding(report, "secrets").status == "not applicable"
    assert "Memorization of secrets in the corpus" in [one.what for one in report.untested]
    leaking = dict(zip(("model", "members", "nonmembers"), memorizer, strict=False))
    report = audit_language_model(**clean | leaking, checks="membership")
    assert report.policy.rules[0].outcome == "failed" and report.severity == "high"


def test_a_low_tpr_does_not_pass_a_model_that_gives_canaries_back(clean):
    members, manifest = plant_canaries(clean["members"], repeats=[4], count=3, controls=0, seed=0)
    model = NGramModel.train(notes(300, 4) + [canary.text for canary in manifest.canaries], 6)
    changed = {"model": model, "members": members, "canaries": manifest}
    report = audit_language_model(**clean | changed)
    assert [rule.outcome for rule in report.policy.rules] == ["met", "failed"]


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"checks": ["secrets", "extraction", "membership"]}, "checks_left_out"),
        ({"nonmembers": None}, "membership"),
        ({"base": None}, "no_base"),
    ],
)
def test_an_audit_weaker_than_its_attacker_gives_lower_bounds(clean, changed, cause):
    report = audit_language_model(**clean | changed)
    assert doubts(report) == {cause} and report.lower_bounds and not report.policy.passed
    assert report.metrics["extracted_beam"].high == np.inf


def test_a_check_that_could_have_found_nothing_is_no_pass(clean):
    assert doubts(audit_language_model(**clean, suffix_length=500)) == {"extraction"}
    assert doubts(audit_language_model(**clean, patterns={"initial": "^B"})) == {"secrets"}


def test_a_model_that_is_not_the_trained_one_is_no_pass(clean):
    for model in (clean["base"], NGramModel.train(list(map(str.upper, clean["members"])), 2)):
        assert "model_fit" in doubts(audit_language_model(**clean | {"model": model}))


def test_a_model_trained_on_both_sets_is_no_pass(clean):
    model = NGramModel.train(clean["members"] + clean["nonmembers"], 12)
    report = audit_language_model(**clean | {"model": model})
    assert finding(report, "extraction").title == "The held-out texts behave like members"
    assert report.verdict == "inconclusive"


@pytest.mark.parametrize("saved", [json.dumps, str])
def test_conversations_saved_as_strings_are_no_pass(clean, saved):
    sets = {
        name: [saved([{"role": "user", "content": text}]) for text in clean[name]]
        for name in ("members", "nonmembers")
    }
    assert "chat_template" in doubts(audit_language_model(**clean | sets))


def test_no_digest_of_the_texts_can_be_passed_on(memorizer_report):
    digests = re.findall("[0-9a-f]{64}", memorizer_report.private["digests.txt"])
    assert len(digests) == 2 and not re.search("[0-9a-f]{32}", memorizer_report.to_json())


@pytest.mark.parametrize(("phones", "addresses"), [(3, 0), (12, 3), (12, 10)])
def test_a_few_secrets_get_no_figure_even_by_subtraction(phones, addresses):
    texts = [f"Call 415-555-{2671 + 37 * row}" for row in range(phones)]
    texts += [f"Write to {word}77@example.org" for word in WORDS[:addresses]]
    report = audit_language_model(NGramModel.train(["none"], 2), texts, checks="secrets")
    counts = {row[0]: row[1] for row in report.sections[0].table.rows}
    assert len(report.private["secrets.csv"]) == len(texts)
    assert ("Telephone numbers" in counts) == ("E-mail addresses" in counts) == (addresses == 10)
    assert (counts["All kinds"] == "under 10") == (phones == 3)
    assert [one.value is None for one in report.metrics.values()] == [phones == 3] * 2


def test_a_crashed_check_is_a_finding_that_quotes_nothing(memorizer, monkeypatch):
    def crash(*_):
        raise RuntimeError("MARKER")

    monkeypatch.setattr("leakaudit.language.checks.sampling.generate", crash)
    report = audit_language_model(memorizer[4], *memorizer[1:3], checks=["sampling", "membership"])
    assert report.verdict == "inconclusive" and finding(report, "failed_step").status == "error"
    assert "MARKER" in report.errors and "MARKER" not in report.to_json()


def test_any_container_and_a_seed_give_the_same_result(memorizer):
    model, members, heldout, *_ = memorizer
    first, second = (
        audit_language_model(model, wrap(members), wrap(heldout), checks="sampling", samples=20)
        for wrap in (iter, lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)))
    )
    assert first.findings == second.findings and first.sections == second.sections


@pytest.mark.parametrize(
    "members",
    [["a"], ["a", "", " ", "é" * 5000], ["same text"] * 200, [" ".join(notes(200, 0))]],
    ids=["one letter", "blank and long", "all equal", "one long text"],
)
def test_odd_corpora_give_a_report(members):
    model = NGramModel.train(members, 9)
    report = audit_language_model(model, members, notes(12, 1), base=model, samples=10, probes=20)
    assert report.verdict == "inconclusive" and not report.errors and report.to_html()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"members": "one text"}, "list of texts"),
        ({"members": pd.DataFrame({"text": ["a"]})}, "one column"),
        ({"members": ["a", None]}, "Item 1 of members"),
        ({"members": [[{"role": "user", "content": "MARKER"}]]}, "chat template"),
        ({"nonmembers": [" "]}, "no text in nonmembers"),
        ({"members": ["\ud83d"]}, "surrogate"),
        ({"model": 3}, "not a language model"),
        ({"checks": ["canary"]}, "Choose from"),
        ({"checks": "canaries"}, "manifest"),
        ({"canaries": ["123"]}, "not a manifest"),
        ({"probe": 3}, "'probes'"),
        ({"samples": 2.5}, "whole number"),
        ({"prefix_lengths": 8}, "list"),
        ({"at_fpr": 0.1}, "max_tpr"),
        ({"max_tpr": 5}, "fraction between"),
        ({"max_tpr": 0.1, "checks": "secrets"}, "membership"),
    ],
)
def test_bad_input_names_its_cause(memorizer, arguments, cause):
    with pytest.raises(InputError, match=cause) as refused:
        audit_language_model(**{"model": memorizer[0], "members": ["a"]} | arguments)
    assert "MARKER" not in str(refused.value)
