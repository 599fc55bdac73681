"""Scoring with distilgpt2 on one thread, beside plain transformers code.

python -m benchmarks.language.scoring candidates
python -m benchmarks.language.scoring membership
python -m benchmarks.language.scoring extraction FOLDER TEXTS
python -m benchmarks.language.scoring memory
python -m benchmarks.language.scoring rank FOLDER MANIFEST
"""

import resource
import sys
import zlib

import numpy as np
import torch

from benchmarks.language.timing import cpu_seconds, real_texts
from leakaudit.language import (
    Manifest,
    load_language_model,
    membership_scores,
    read_texts,
    score_candidates,
)
from leakaudit.language.probes import attempt
from leakaudit.language.ranking import decoy_generator, exposure_in
from leakaudit.language.tree import Tree

BASE = "distilbert/distilgpt2"
PREFIX = "The access code of Maria Garcia is "


@torch.inference_mode()
def in_batches(model, texts, size):
    scores = []
    for first in range(0, len(texts), size):
        batch = model.tokenizer(texts[first : first + size], padding=True, return_tensors="pt")
        batch = batch.to(model.network.device)
        logits = model.network(**batch, use_cache=False).logits[:, :-1]
        picked = logits.log_softmax(-1).gather(2, batch.input_ids[:, 1:, None])[..., 0]
        scores += (picked * batch.attention_mask[:, 1:]).sum(1).tolist()
    return np.array(scores)


def candidates(count=1000):
    model = load_language_model(BASE)
    model.tokenizer.pad_token = model.tokenizer.eos_token
    secrets = [f"{n:06}" for n in np.random.default_rng(7).integers(10**6, size=int(count))]
    texts = [PREFIX + secret for secret in secrets]
    in_batches(model, texts[:8], 8)
    # The short run is the noisy one. Nothing is kept from one call to the next.
    runs = [cpu_seconds(score_candidates, model, PREFIX, secrets) for _ in range(3)]
    seconds, scores = sorted(runs, key=lambda run: run[0])[1]
    print(f"tree: {seconds:.2f} s, the median of", *(f"{run[0]:.2f}" for run in runs))
    for name, size in {"batches of 64": 64, "one by one": 1}.items():
        plain, expected = cpu_seconds(in_batches, model, texts, size)
        difference = np.abs(scores - expected).max()
        print(f"{name}: {plain:.1f} s, {plain / seconds:.1f} times; differs by {difference:.0e}")


@torch.inference_mode()
def per_document(model, texts):
    """One pass a text, as in the Min-K%++ authors' evaluation."""
    rows = []
    for text in texts:
        tokens = torch.tensor(model.tokenizer.encode(text), device=model.network.device)
        logs = model.network(tokens[None], use_cache=False).logits[0, :-1].log_softmax(-1)
        picked, chances = logs.gather(1, tokens[1:, None])[:, 0], logs.exp()
        mean = (chances * logs).sum(-1)
        standardized = (picked - mean) / ((chances * logs.square()).sum(-1) - mean.square()).sqrt()
        lowest = [x.sort().values[: max(1, len(x) // 5)].mean() for x in (picked, standardized)]
        own = [picked.mean(), picked.mean() / len(zlib.compress(text.encode())), *lowest]
        rows.append(torch.stack(own))
    return torch.stack(rows).cpu().numpy()


def membership():
    model = load_language_model(BASE)
    posts = [text for text in real_texts("20newsgroups.jsonl.gz") if 1000 < len(text) < 1500]
    sets = {
        "AG News titles": real_texts("ag_news_test.csv.gz", "title")[5000:5200],
        "AG News descriptions": real_texts("ag_news_test.csv.gz", "description")[5000:5120],
        "20 Newsgroups posts": posts[:10],
    }
    per_document(model, posts[:1])
    for name, texts in sets.items():
        seconds, scores = cpu_seconds(membership_scores, model, texts)
        plain, expected = cpu_seconds(per_document, model, texts)
        tokens = np.mean(list(map(len, model.encode(texts))))
        print(
            f"{len(texts)} {name}, {tokens:.0f} tokens each: {seconds:.1f} s against {plain:.1f} s,"
            f" {plain / seconds:.1f} times; differs by {np.abs(scores.values - expected).max():.0e}"
        )


def extraction(folder, texts):
    """Whether greedy decoding and beam search continue 12 tokens with the true 16."""
    model = load_language_model(folder)
    encoded = model.encode(list(dict.fromkeys(read_texts(texts))))
    tokens = np.array([text[:28] for text in encoded if len(text) >= 28][:40])
    prompts, suffixes = tokens[:, :12], tokens[:, 12:]

    def generated(beams):
        options = {"max_new_tokens": 16, "eos_token_id": None, "pad_token_id": 0}
        written = model.network.generate(torch.tensor(prompts), num_beams=beams, **options)
        return (written[:, 12:].numpy() == suffixes).all(axis=1)

    seconds, found = cpu_seconds(attempt, model, prompts.tolist(), suffixes.tolist(), 5)
    plain, expected = cpu_seconds(lambda: [generated(1), generated(5)])
    print(
        f"{len(tokens)} passages, {found.greedy.sum()} greedy and {found.beam.sum()} by beam:"
        f" {seconds:.1f} s against {plain:.1f} s, {plain / seconds:.1f} times;"
        f" {(found.by_method[:2] != expected).sum()} answers differ"
    )


def memory():
    """Peaks only rise, so the runs are in order of their need."""
    model = load_language_model(BASE)
    text = "".join(real_texts("wikitext2_valid.txt.gz"))

    def peak(name):
        print(f"{name}: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")

    peak("loaded")
    for characters in (4000, 40_000):
        membership_scores(model, [text[:characters]])
        peak(f"a text of {len(model.encode([text[:characters]])[0])} tokens")
    per_document(model, [text[:4000]])
    peak("the first of them in the plain loop")


def rank(folder, manifest):
    model, manifest = load_language_model(folder), Manifest.load(manifest)
    for canary in sorted(manifest.canaries, key=lambda canary: -canary.repeats)[:4]:
        tree = Tree(model, canary.prefix)
        seconds, found = cpu_seconds(
            exposure_in, manifest.space, tree, canary.secret, 1023, decoy_generator(0)
        )
        print(
            f"planted {canary.repeats} times: {found.method} rank {found.rank:,} of {found.among:,}"
            f" in {seconds:.1f} s, from {tree.extended:,} contexts"
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    {job.__name__: job for job in (candidates, membership, extraction, memory, rank)}[sys.argv[1]](
        *sys.argv[2:]
    )
