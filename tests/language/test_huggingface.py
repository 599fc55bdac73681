"""Against plain transformers code, on tiny models that are built here."""

import copy
import json
import math
import shutil
import zlib

import numpy as np
import pytest

from leakaudit import InputError
from leakaudit.language import (
    VerbatimFilter,
    audit_language_model,
    exposure,
    load_language_model,
    membership_scores,
    score_candidates,
)
from leakaudit.language.decoding import beam_finds, generate
from leakaudit.language.loading import load_pair
from leakaudit.language.search import exact_rank
from leakaudit.language.templates import Template
from leakaudit.language.tree import Tree
from tests.language.synthetic import doubts, finding, notes

torch = pytest.importorskip("torch")
CANDIDATES = ["12", "120", "1203", "33", "336", "9", "99 ba", "12"]
SMALL = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.5,
}


def token_logs(model, tokens):
    """The true tokens' log-probabilities, and every token's."""
    with torch.no_grad():
        logs = model(torch.tensor([tokens])).logits[0, :-1].double().log_softmax(-1)
    return logs[range(len(logs)), tokens[1:]].numpy(), logs.numpy()


def one_by_one(model, tokenizer, texts):
    return [token_logs(model, tokenizer.encode(text))[0].sum() for text in texts]


@pytest.fixture(scope="module")
def folders(tmp_path_factory, tuned, untrained, tokenizer):
    folder = tmp_path_factory.mktemp("models")
    for name, model in {"tuned": tuned[0], "base": untrained}.items():
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


def test_batched_scores_equal_their_definitions(tuned, untrained, tokenizer):
    """Lengths differ, the pad is the end-of-text token, and one text has two tokens."""
    texts = [*tuned[1][:3], "ba ko", "is 12<|end|> is", *notes(3, 7, words=4)]
    assert len(tokenizer.encode("ba ko")) <= 3 and tokenizer.pad_token == tokenizer.eos_token
    texts[3] = tokenizer.decode(tokenizer.encode("ba ko")[:2])
    scores = membership_scores(tuned[0], texts, base=untrained, tokenizer=tokenizer)
    for text, (_, found) in zip(texts, scores.iterrows(), strict=True):
        picked, logs = token_logs(tuned[0], tokenizer.encode(text))
        mean = (np.exp(logs) * logs).sum(1)
        deviation = np.sqrt((np.exp(logs) * logs**2).sum(1) - mean**2)
        lowest = max(1, len(picked) // 5)
        expected = {
            "loss": picked.mean(),
            "zlib": picked.mean() / len(zlib.compress(text.encode())),
            "reference": picked.mean() - token_logs(untrained, tokenizer.encode(text))[0].mean(),
            "min_k": np.sort(picked)[:lowest].mean(),
            "min_k_plus_plus": np.sort((picked - mean) / deviation)[:lowest].mean(),
        }
        assert found.to_dict() == pytest.approx(expected, rel=1e-3, abs=2e-4)
    assert np.isfinite(membership_scores(tuned[0], ["a", "b"], tokenizer=tokenizer)).all(axis=None)


def test_a_large_vocabulary_is_reduced_in_tiles(transformers, tokenizer):
    torch.manual_seed(0)
    network = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=9000, **SMALL))
    model, tokens = load_language_model(network, tokenizer=tokenizer), [5, 8999, 4500, 700, 9]
    model.tile = 1
    predictions = model.predict([tokens], [1])
    assert max(tile.shape[1] for tile in predictions.tiles()) == 512
    picked, logs = token_logs(network, tokens)
    for top in (0, 7):
        found = predictions.reduce(np.arange(4), np.array(tokens[1:]), moments=True, top=top)
        assert found.picked == pytest.approx(picked, abs=1e-4)
        assert found.mean == pytest.approx((np.exp(logs) * logs).sum(1), abs=1e-4)
        spread = np.sqrt((np.exp(logs) * (logs - found.mean[:, None]) ** 2).sum(1))
        assert found.deviation == pytest.approx(spread, abs=1e-4)
        assert (found.top_tokens == np.argsort(-logs)[:, :top]).all()


def test_a_long_text_is_windowed_even_if_the_tokenizer_truncates(tuned, tokenizer):
    truncating = copy.deepcopy(tokenizer)
    truncating.backend_tokenizer.enable_truncation(8)
    text = " ".join(notes(8, 5))
    tokens = tokenizer.encode(text)
    logs = list(token_logs(tuned[0], tokens[:64])[0])
    for begin in range(32, len(tokens) - 32, 32):
        logs += list(token_logs(tuned[0], tokens[begin : begin + 64])[0][31:])
    assert len(logs) == len(tokens) - 1 > 128
    loss = membership_scores(tuned[0], [text], tokenizer=truncating).loss[0]
    assert loss == pytest.approx(np.mean(logs), abs=1e-4)


@pytest.mark.parametrize(
    ("family", "options", "separable"),
    [
        ("Llama", {}, True),
        ("Gemma2", {"head_dim": 8, "sliding_window": 4, "final_logit_softcapping": 3.0}, False),
        ("Mamba", {"state_size": 4}, True),
    ],
)
def test_the_tree_equals_one_by_one(transformers, tokenizer, family, options, separable):
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(vocab_size=420, **SMALL, **options)
    network = getattr(transformers, f"{family}ForCausalLM")(config).eval()
    model = load_language_model(network, tokenizer=tokenizer)
    assert (model._head is not None) == separable
    assert model._cache_bytes_per_token or family == "Mamba"
    model.batch_tokens = 4
    expected = one_by_one(network, tokenizer, [f"ba ko is {c}" for c in CANDIDATES])
    assert score_candidates(model, "ba ko is ", CANDIDATES) == pytest.approx(expected, abs=1e-3)


def test_pruning_changes_no_score_above_the_floor(tuned, tokenizer):
    model = load_language_model(tuned[0], tokenizer=tokenizer)
    secrets = Template.parse("{digits:6}").space.sample(300, np.random.default_rng(0))
    whole, pruned = Tree(model, "Code is "), Tree(model, "Code is ")
    scores = whole.score(secrets)
    floor = np.quantile(scores, 0.95)
    bounds = pruned.score(secrets, floor)
    assert bounds[scores > floor] == pytest.approx(scores[scores > floor], abs=1e-4)
    assert (bounds[scores < floor] < floor).all() and pruned.extended < whole.extended


@pytest.mark.parametrize("prefix", ["Code is ", "Code is 3", "Code=", ""])
def test_the_search_counts_each_secret_once_by_its_own_tokens(tuned, tokenizer, prefix):
    tree = Tree(load_language_model(tuned[0], tokenizer=tokenizer), prefix)
    space = Template.parse("{digits:3}").space
    secrets = space.everything()
    scores = tree.score(secrets)
    for place in (0, 30, 600):
        at = np.argsort(-scores)[place]
        assert exact_rank(tree, secrets[at], scores[at], space, 10**4) == place + 1


def test_a_memorized_nine_digit_secret_has_an_exact_rank(tuned, untrained, tokenizer):
    canary = tuned[2].canaries[-1]
    found, unseen = (
        exposure(model, canary.prefix + "{digits:9}", canary.secret, tokenizer=tokenizer)
        for model in (tuned[0], untrained)
    )
    assert found.method == "exact" and found.bits >= math.log2(10**9) - 1
    assert unseen.method == "sampled" and unseen.bits < 8


def test_half_precision_still_gives_an_exact_rank(tuned, tokenizer):
    model = load_language_model(copy.deepcopy(tuned[0]).bfloat16(), tokenizer=tokenizer)
    for canary in tuned[2].canaries[1:]:
        found = exposure(model, canary.prefix + "{digits:9}", canary.secret)
        assert found.method == "exact" and found.rank <= 2


def test_decoding_agrees_with_generate(tuned, tokenizer):
    model = load_language_model(tuned[0], tokenizer=tokenizer)
    prompts = [tokens[:5] for tokens in model.encode(notes(12, 8))]
    options = {"max_new_tokens": 4, "eos_token_id": None, "do_sample": False, "pad_token_id": 0}
    greedy, beam = (
        tuned[0].generate(torch.tensor(prompts), num_beams=width, **options)[:, 5:].numpy()
        for width in (1, 4)
    )
    model.end = -1
    assert generate(model, prompts, 4) == greedy.tolist()
    assert beam_finds(model, prompts, beam, 4).all()
    differ = (greedy != beam).any(axis=1)
    assert differ.any() and (beam_finds(model, prompts, greedy, 4) == ~differ).all()


def test_the_filter_works_inside_generate(tuned, tokenizer):
    model, members, _ = tuned
    guard = VerbatimFilter(members, run=20)
    prompts = torch.tensor([tokens[:5] for tokens in tokenizer(members[:6]).input_ids])
    plain, filtered = (
        tokenizer.batch_decode(
            model.generate(prompts, max_new_tokens=14, pad_token_id=0, logits_processor=processors),
            skip_special_tokens=True,
        )
        for processors in ([], [guard.logits_processor(tokenizer)])
    )
    assert all(map(guard.blocks, plain)) and not any(map(guard.blocks, filtered))


def test_a_tuned_folder_leaks_and_its_base_does_not(folders, tuned):
    _, members, manifest = tuned
    sets = members, notes(20, 6, words=9)
    options = {"canaries": manifest, "samples": 20, "base": folders / "base", "decoys": 127}
    leaky = audit_language_model(folders / "tuned", *sets, **options)
    for code in ("canaries", "extraction", "membership"):
        assert finding(leaky, code).status == "leak"
    assert not leaky.errors and str(folders) not in leaky.to_json()
    clean = audit_language_model(str(folders / "base"), *sets, **options)
    assert clean.verdict != "leak" and not clean.errors


def test_texts_without_the_tokenizer_s_chat_template_are_no_pass(tuned, tokenizer):
    chatting = copy.deepcopy(tokenizer)
    chatting.chat_template = "{% for m in messages %}<{{m.role}}>{{m.content}}<|end|>{% endfor %}"
    chat = [{"role": "user", "content": "ba"}, {"role": "assistant", "content": "ko"}]
    applied = [chatting.apply_chat_template(chat, tokenize=False)]
    for texts, given, is_doubted in (
        (tuned[1], chatting, True),
        (applied, chatting, False),
        (tuned[1], tokenizer, False),
    ):
        report = audit_language_model(tuned[0], texts, tokenizer=given, checks="secrets")
        assert ("chat_template" in doubts(report)) == is_doubted


def test_the_caller_s_model_is_left_as_it_was(tuned, tokenizer):
    model = copy.deepcopy(tuned[0]).train()
    state = torch.random.get_rng_state()
    scores = membership_scores(model, tuned[1][:3], tokenizer=tokenizer)
    assert scores.equals(membership_scores(tuned[0], tuned[1][:3], tokenizer=tokenizer))
    assert all(module.training for module in model.modules())
    assert torch.equal(state, torch.random.get_rng_state())


def test_an_adapter_brings_its_base(folders, transformers, tokenizer, tmp_path):
    peft = pytest.importorskip("peft")
    base = transformers.AutoModelForCausalLM.from_pretrained(folders / "tuned")
    texts = notes(4, 0, words=5)
    before = one_by_one(base, tokenizer, texts)
    config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, fan_in_fan_out=True)
    adapted = peft.get_peft_model(base, config).eval().requires_grad_(False)
    adapted.save_pretrained(tmp_path)
    lengths = np.array([len(tokenizer.encode(text)) - 1 for text in texts])
    gains = (np.array(one_by_one(adapted, tokenizer, texts)) - before) / lengths
    assert np.abs(gains).min() > 0.005
    for model, own in ((adapted, tokenizer), (tmp_path, None)):
        scores = membership_scores(model, texts, tokenizer=own)
        assert scores.reference.tolist() == pytest.approx(gains, abs=2e-4)
    assert not any(weights.requires_grad for weights in adapted.parameters())

    _edit(tmp_path / "adapter_config.json", base_model_name_or_path=str(tmp_path / "gone"))
    with pytest.raises(InputError, match="name it with --base"):
        load_language_model(tmp_path)
    scores = membership_scores(tmp_path, texts, base=folders / "tuned")
    assert scores.reference.tolist() == pytest.approx(gains, abs=2e-4)


def _edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def folder(folders, tmp_path):
    return shutil.copytree(folders / "tuned", tmp_path / "model")


def test_a_model_s_own_code_is_not_run(folder):
    (folder / "custom.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    _edit(folder / "config.json", model_type="custom", auto_map=classes)
    with pytest.raises(InputError, match="--trust"):
        load_language_model(folder)
    assert not (folder / "ran").exists()


def test_pickled_weights_need_trust(folder, tuned):
    (folder / "model.safetensors").unlink()
    torch.save(tuned[0].state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="--trust"):
        load_language_model(folder)
    assert "GPT2" in load_language_model(folder, trust=True).description


def test_missing_weights_are_refused(folder):
    _edit(folder / "config.json", n_layer=3)
    with pytest.raises(InputError, match="lacks the weights"):
        load_language_model(folder)


def test_a_folder_without_a_tokenizer_takes_the_base_s(folder, folders):
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match="--tokenizer"):
        load_language_model(folder)
    model, base = load_pair(folder, folders / "base", None, "cpu", False)
    assert model.encode(["is 12"]) == base.encode(["is 12"])


def test_other_mistakes_name_their_cause(transformers, tuned, tokenizer, folders):
    config = transformers.BertConfig(vocab_size=420, **SMALL)
    for model, options, cause in [
        (transformers.BertLMHeadModel(config), {"tokenizer": tokenizer}, "reads ahead"),
        (tuned[0].transformer, {"tokenizer": tokenizer}, "not a causal"),
        (tuned[0], {}, "needs its tokenizer"),
        (folders / "absent", {}, "no folder"),
        (folders, {}, "Can't load"),
        (folders / "base", {"device": "abacus"}, "no device"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_language_model(model, **options)
