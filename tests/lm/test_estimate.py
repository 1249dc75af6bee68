import math
from collections import Counter
from itertools import product

import numpy as np
import pytest

import wfst_asr as asr
from wfst_asr.lm.edit import mix, prune
from wfst_asr.lm.estimate import fit_mix_weights, train_ngrams
from wfst_asr.lm.model import END, START
from wfst_asr.lm.text import Text, perplexity


def sentences(seed, count=300, vocabulary=60):
    random = np.random.default_rng(seed)
    return [
        " ".join(f"w{word}" for word in np.cumsum(random.zipf(1.7, random.integers(1, 8))) % vocabulary)
        for _ in range(count)
    ]


def counted(lines, order):
    padded = [("<s>", *line.split(), "</s>") for line in lines]
    return Counter(
        row[start : start + n]
        for row in padded
        for n in range(1, order + 1)
        for start in range(len(row) - n + 1)
        if row[start : start + n] != ("<s>",)
    )


def chance(model, *words):
    return math.exp(-model.costs(model.labels(words))[-1])


def after(model, history):
    """The distribution over END and the words."""
    rows = np.array([[*history, word] for word in range(END, len(model.words))])
    return np.exp(-model.costs(rows)[:, -1].astype(float))


def assert_normalised(model):
    for history in product([START, 4, 5, 9, len(model.words) - 1], [4, 5, 6, len(model.words) - 1]):
        assert after(model, history).sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("count", [1, 10, 300])
@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("smoothing", ["kneser-ney", "witten-bell", "mix", "none"])
def test_every_model_is_a_distribution(smoothing, order, count):
    weights = [1 / order] * order if smoothing == "mix" else None
    assert_normalised(
        train_ngrams(Text.from_sentences(["a b c d e f g", *sentences(0, count - 1)]), order, smoothing, weights)
    )


def test_relative_frequencies_and_their_fixed_mix():
    lines = sentences(1)
    counts, text = counted(lines, 3), Text.from_sentences(lines)
    plain, mixed = train_ngrams(text, 3, "none"), train_ngrams(text, 3, "mix", [0.1, 0.3, 0.6])
    total = sum(count for gram, count in counts.items() if len(gram) == 1)
    for (u, v), w in product([("w1", "w2"), ("w2", "w3")], ["w3", "w4", "w40", "</s>"]):
        frequencies = counts[w,] / total, counts[v, w] / counts[v,], counts[u, v, w] / counts[u, v]
        assert chance(plain, u, v, w) == pytest.approx(frequencies[2], abs=1e-6)
        assert chance(mixed, u, v, w) == pytest.approx(np.dot([0.1, 0.3, 0.6], frequencies), rel=1e-4)


@pytest.mark.parametrize("smoothing", ["kneser-ney", "witten-bell"])
def test_smoothing_matches_the_formulas(smoothing):
    lines = sentences(2, 400, 500)
    counts, model = counted(lines, 3), train_ngrams(Text.from_sentences(lines), 3, smoothing)
    if smoothing == "kneser-ney":
        contexts = Counter(gram[1:] for gram in counts)
        counts = {
            gram: count if len(gram) == 3 or gram[0] == "<s>" else contexts[gram] for gram, count in counts.items()
        }

    def expected(gram):
        if not gram:
            return 1 / (len(model.words) - 2)
        siblings = {other: count for other, count in counts.items() if other[:-1] == gram[:-1]}
        if not siblings:
            return expected(gram[1:])
        if smoothing == "witten-bell":
            return (siblings.get(gram, 0) + len(siblings) * expected(gram[1:])) / (
                sum(siblings.values()) + len(siblings)
            )
        if len(gram) == 1:
            return siblings.get(gram, 0.5) / (sum(siblings.values()) + 0.5)
        n = Counter(count for other, count in counts.items() if len(other) == len(gram))
        discount = [0, *(k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k] for k in (1, 2, 3))]
        spare, own = sum(discount[min(count, 3)] for count in siblings.values()), siblings.get(gram, 0)
        return (own - discount[min(own, 3)] + spare * expected(gram[1:])) / sum(siblings.values())

    for gram in product(["<s>", "w1", "w2"], ["w2", "w3", "w9"], ["w4", "w10", "</s>", "<unk>"]):
        assert chance(model, *gram) == pytest.approx(expected(gram), rel=1e-4)


def test_a_discount_that_cannot_be_estimated_leaves_the_others_alone():
    lines = [f"a{n} b{n}" for n in range(6)] + ["c d"] * 2  # 18 bigrams seen once, 3 twice, and none more often
    model = train_ngrams(Text.from_sentences(lines), 2)
    once = 18 / (18 + 2 * 3)
    assert chance(model, "a0", "b0") == pytest.approx(1 - once + once * chance(model, "b0"), rel=1e-4)
    assert chance(model, "c", "d") == pytest.approx(0.5 + 0.5 * chance(model, "d"), rel=1e-4)


def test_fitted_weights_beat_their_neighbours():
    text, held_out = Text.from_sentences(sentences(3)), Text.from_sentences(sentences(4))
    best = np.array(fit_mix_weights(text, held_out))
    rivals = [best + 0.1 * best.min() * np.array(step) for step in product([-1, 0, 1], repeat=3) if sum(step) == 0]
    scores = [
        perplexity(train_ngrams(text, 3, "mix", list(weights)), held_out).perplexity for weights in [best, *rivals]
    ]
    assert scores[0] == min(scores)


def test_pruning_drops_first_what_adds_least_relative_entropy():
    model = train_ngrams(Text.from_sentences(sentences(5, 30, 6)), 2)
    smaller = prune(model, size=model.size - 1)
    grams = {tuple(row) for row in model.ngrams()[1].words.tolist()}
    (dropped,) = grams - {tuple(row) for row in smaller.ngrams()[1].words.tolist()}
    unigram = after(model, [])

    def entropy(history, word):
        before, kept = (
            after(model, [history]),
            [other - END for first, other in grams if first == history and other != word],
        )
        changed = unigram * (1 - before[kept].sum()) / (1 - unigram[kept].sum())
        changed[kept] = before[kept]
        return unigram[max(history, END) - END] * (before * np.log(before / changed)).sum()

    assert entropy(*dropped) == pytest.approx(min(entropy(*gram) for gram in grams), abs=1e-7)


def test_a_pruned_model_is_smaller_and_still_a_distribution():
    model = train_ngrams(Text.from_sentences(sentences(6)), 4)
    smaller = prune(model, threshold=1e-3)
    assert len(model.words) < smaller.size < model.size / 2
    assert_normalised(smaller)


@pytest.mark.parametrize("open_ended", [False, True])
def test_a_mix_is_a_distribution_that_knows_both(open_ended):
    base, domain = (
        train_ngrams(Text.from_sentences(sentences(7))),
        train_ngrams(Text.from_sentences(["W1 zig bee", "zig bee"]), 2),
    )
    mixed = mix(base, domain, 0.2, open_ended=open_ended)
    assert_normalised(mixed)
    assert chance(mixed, "zig") == pytest.approx(0.2 * chance(domain, "zig"), rel=1e-4)
    assert chance(mixed, "zig", "bee") == pytest.approx(chance(domain, "zig", "bee"), rel=1e-4)
    assert (chance(mixed, "bee", "</s>") > 0.5) != open_ended


def test_text_is_read_as_people_write_it():
    text = Text.from_sentences(["<s> The cat, the dog. </s>", "", "  THE—('end')! -\r", "Paris"])
    assert (
        " ".join(text.words[label] for label in text.labels)
        == "<s> the cat the dog </s> <s> the end </s> <s> Paris </s>"
    )
    with pytest.raises(asr.AsrError, match="no words"):
        Text.from_sentences(["", "..."])
