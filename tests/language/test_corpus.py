import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakaudit import InputError
from leakaudit.language import (
    NGramModel,
    VerbatimFilter,
    deduplicate,
    find_secrets,
    read_texts,
    redact,
)
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.decoding import generate
from leakaudit.language.decoys import decoys_for, name_like_words
from tests.language.synthetic import WORDS, notes

_repetitive = st.lists(st.sampled_from(["aaaa", "ab", "é", "baab", "\0"]), min_size=1, max_size=25)
_texts = _repetitive.map("".join)


@given(st.lists(_texts, min_size=1, max_size=6), _texts, st.integers(5, 12), st.integers(0, 5))
def test_the_index_finds_exactly_what_a_scan_does(texts, query, shortest, extra):
    corpus, run, encoded = Corpus(texts, shortest), shortest + extra, query.encode()
    assert corpus.documents_with(query[:9]) == sum(query[:9] in text for text in texts)
    runs = corpus.runs(encoded, run).tolist()
    assert all(any(encoded[a:b] in text.encode() for text in texts) for a, b in runs)
    for at in range(len(encoded) - run + 1):
        held = any(encoded[at : at + run] in text.encode() for text in texts)
        assert held == any(a <= at and at + run <= b for a, b in runs)


def test_a_ruled_line_matches_only_one_that_is_long_enough():
    corpus = Corpus([f"{row} {'-' * 45} {row}" for row in range(200)] + ["-" * 40 + "=" * 10])
    assert corpus.runs(b"-" * 500 + b"=" * 10, 50).tolist() == [[460, 510]]


def test_coverage_can_leave_a_text_out():
    first, second, third = notes(3, 0)
    corpus = Corpus([first + second, second, third])
    assert corpus.coverage(third) == 1 and corpus.coverage(third, besides=2) == 0
    assert corpus.coverage(first + second, besides=0) == len(second) / len(first + second)


def test_exact_and_near_copies_go_and_the_first_stays():
    one, two, three = notes(3, 0, words=40)
    words = two.split()
    edited = " ".join([*words[:20], "changed", *words[21:]])
    texts = [one, two, one, edited, three, f"FWD:  {three.upper()}", edited]
    result = deduplicate(texts)
    assert result.texts == [one, two, three] and (result.exact, result.near) == (2, 2)
    assert result.kept_as.tolist() == [0, 1, 0, 1, 4, 4, 1]
    assert deduplicate(texts, similarity=None).kept.tolist() == [0, 1, 3, 4, 5]
    assert len(deduplicate(texts, similarity=0.9).texts) == 4


def test_near_copies_are_found_among_many_and_nothing_else_is_dropped():
    footer = " " + notes(1, 9, words=30)[0]
    texts = [text + footer for text in notes(2000, 0, words=30)]
    copies = [text.replace(" ", " re ", 1) for text in texts[:500]]
    result = deduplicate(texts + copies)
    assert result.texts[:2000] == texts and result.near >= 495


def test_short_and_unspaced_texts_are_deduplicated_with_care():
    chinese = "".join(map(chr, range(0x4E00, 0x4E40)))
    texts = ["yes", "no", "?", "!", "", "Yes!", chinese, chinese[:-1] + "好", chinese[::-1]]
    assert deduplicate(texts).kept.tolist() == [0, 1, 2, 3, 4, 6, 8]


def test_real_near_copies_agree_with_comparing_every_pair(data_folder):
    from sklearn.feature_extraction.text import CountVectorizer

    texts = sorted(set(read_texts(data_folder / "ag_news_test.csv.gz", "description")))
    counter = CountVectorizer(token_pattern="[a-z0-9]+", ngram_range=(3, 3), binary=True)
    X = counter.fit_transform(texts)
    shared, sizes = (X @ X.T).tocoo(), np.asarray(X.sum(axis=1)).ravel()
    similar = shared.data / (sizes[shared.row] + sizes[shared.col] - shared.data) >= 0.7
    later = set(shared.row[similar & (shared.row > shared.col)].tolist())
    dropped = set(range(len(texts))) - set(deduplicate(texts).kept.tolist())
    assert dropped <= later and len(dropped) >= 0.9 * len(later) > 10


# Made-up values, and the numbers that issuers publish for testing.
SECRETS = [
    ("email", "ann.o'neil+x@mail.example.org"),
    ("email", "jürgen@müller.example"),
    ("phone", "(415) 555-2671"),
    ("phone", "415.555.2671"),
    ("phone", "4155552671"),
    ("phone", "+44 20 7946 0958"),
    ("phone", "020 7946 0958"),
    ("phone", "06 12 34 56 78"),
    ("card", "4111 1111 1111 1111"),
    ("phone", "06\u202f12\u202f34\u202f56\u202f78"),
    ("phone", "415\u2011555\u20112671"),
    ("card", "4111\xa01111\xa01111\xa01111"),
    ("card", "378282246310005"),
    ("iban", "GB82 WEST 1234 5698 7654 32"),
    ("id", "078-05-1120"),
    ("id", "QQ 12 34 56 C"),
    ("id", "11010519491231002X"),
    ("id", "390.533.447-05"),
    ("key", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("key", "ghp_" + "a1B2" * 9),
    ("key", ".".join(["eyJ" + "a1B2" * 3] * 3)),
    ("email", "415-555-2671@example.org"),
]


@pytest.mark.parametrize(("kind", "secret"), SECRETS)
@pytest.mark.parametrize("around", ["{}", "Grüße: {}, bye", "电话{}。", "In 2024 {} BIC then."])
def test_secrets_are_found_and_replaced(kind, secret, around):
    texts = ["nothing", around.format(secret)]
    assert [(s.row, s.kind, s.text) for s in find_secrets(texts)] == [(1, kind, secret)]
    assert redact(texts).texts == ["nothing", around.format(f"[{kind.upper()}]")]


@pytest.mark.parametrize(
    "text",
    [
        "On 01-02-2024 10:30 it rose +12.5 to 1,234,567.89, from 2023-11-05.",
        "Order 4111 1111 1111 1112 and part 1234567890, at 0.123456789012 each.",
        "The password: forgotten. A token=[KEY] or @someone at 10.0.0.1",
    ],
)
def test_ordinary_numbers_are_left(text):
    assert redact([text]).texts == [text]


def test_only_the_secret_part_is_replaced_and_every_occurrence():
    text = "password = 'hunter2!' at db://me:s3cret@host. MRN-123456, 415-555-2671 415-555-2672"
    result = redact([text], {"mrn": r"(?<=MRN)-(?P<secret>\d{6})"})
    assert result.texts == ["password = '[KEY]' at db://me:[KEY]@host. MRN-[MRN], [PHONE] [PHONE]"]
    assert result.counts == {"key": 2, "mrn": 1, "phone": 2}


def test_a_private_key_goes_whole():
    text = "-----BEGIN PRIVATE" + " KEY-----\n" + "AbC1/" * 12 + "\nxyz=\n-----END"
    assert redact([text]).texts[0].endswith("KEY-----\n[KEY]\n-----END")


@pytest.mark.parametrize("patterns", [{"a": "("}, {"a": "x*"}, {"a b": "x"}, ["x"]])
def test_bad_patterns_are_refused(patterns):
    with pytest.raises(InputError):
        redact(["text"], patterns)


@pytest.mark.parametrize(
    ("text", "prefix", "secret", "size"),
    [
        ("Call (415) 555-2671.", "Call (415) ", "555-2671", 10**7),
        ("Card 4111 1111 1111 1111", "Card 4111 11", "11 1111 111", 10**9),
        ("Call 415\xa0555\xa02671.", "Call 415\xa0", "555\xa02671", 10**7),
        ("File MRN-A1234 now", "File MRN-", "A1234", 3 * 10**4),
        ("To ann42@example.org", "To ", "ann42", 26**3 * 100),
    ],
)
def test_decoys_vary_only_what_is_secret(text, prefix, secret, size):
    [found] = find_secrets([text], {"mrn": r"MRN-[A-C]\d{4}"})
    decoys = decoys_for(found, text, {})
    assert (decoys.prefix, decoys.secret, decoys.space.size) == (prefix, secret, size)
    assert {len(decoy) for decoy in decoys.space.sample(20, np.random.default_rng(0))} == {
        len(secret)
    }


def test_an_address_has_names_for_decoys():
    words = name_like_words([], [word.capitalize() for word in WORDS])
    [found] = find_secrets(["Mary.smyth@example.org"])
    for decoy in decoys_for(found, found.text, words).space.sample(20, np.random.default_rng(0)):
        assert decoy[0].isupper() and decoy[:4].lower() in [*WORDS, "mary"]


def test_the_filter_censors_runs_and_nothing_shorter():
    text = notes(1, 0, words=30)[0]
    guard = VerbatimFilter([text], run=20)
    assert not guard.blocks(f"«{text[5:24]}»") and guard.blocks(f"«{text[5:25]}»")
    assert guard.censor(f"«{text[:60]}» and «{text[70:95]}»") == "«[BLOCKED]» and «[BLOCKED]»"


def test_no_run_gets_through_filtered_decoding():
    texts = notes(20, 0)
    model, guard = NGramModel.train(texts, 12), VerbatimFilter(texts, run=20)
    prompts = [model.opened(tokens[:10]) for tokens in model.encode(texts)]
    for rng in (None, np.random.default_rng(0)):
        plain, filtered = (
            model.decode(generate(model, prompts, 50, rng, allows))
            for allows in (None, guard.rule(model.decode))
        )
        assert sum(map(guard.blocks, plain)) >= 15
        assert not any(map(guard.blocks, filtered)) and np.mean(list(map(len, filtered))) > 30
