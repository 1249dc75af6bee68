"""Training: count n-grams, then let each order hand part of its probability to the order below."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import LanguageModelError
from wfst_asr.lm.arpa import MAX_ORDER
from wfst_asr.lm.model import END, NEVER, START, UNKNOWN, NGramModel
from wfst_asr.lm.text import Text

Smoothing = Literal["kneser-ney", "witten-bell", "mix", "none"]


class _Level(NamedTuple):
    """The n-grams of one order. `parent` and `suffix` index the order below."""

    parent: Array
    word: Array
    suffix: Array
    seen: Array
    opens: Array
    """Whether the n-gram begins with the start of a sentence."""


def train_ngrams(
    text: Text, order: int = 3, smoothing: Smoothing = "kneser-ney", weights: Sequence[float] | None = None
) -> NGramModel:
    """Estimate a model.

    `mix` is weights[0]·P(w) + weights[1]·P(w|v) + …, over relative frequencies; `none` is those frequencies.
    """
    if not 1 <= order <= MAX_ORDER or smoothing not in get_args(Smoothing):
        raise LanguageModelError(
            f"the order must be 1 to {MAX_ORDER}, and the smoothing one of {', '.join(get_args(Smoothing))}"
        )
    if (smoothing == "mix") != (weights is not None):
        raise LanguageModelError("weights go with the mix, and the mix needs them")
    if weights is not None and not (len(weights) == order and min(weights) >= 0 and abs(sum(weights) - 1) < 0.011):
        raise LanguageModelError(f"the mix needs {order} weights, unigram first, that add up to 1")
    levels = _count(text, order)
    lower = np.array([1 / (len(text.words) - 2)])  # even odds on all but <eps> and <s>
    costs, backoffs, children = [], [], []
    for depth, level in enumerate(levels):
        counts = level.seen
        if smoothing == "kneser-ney" and depth + 1 < len(levels):  # in how many contexts, rather than how often
            counts = np.where(level.opens, counts, np.bincount(levels[depth + 1].suffix, minlength=len(counts)))
        totals = np.bincount(level.parent, counts, len(lower))
        if smoothing == "kneser-ney" and depth == 0:  # nothing lies below the unigrams, but for a word never seen
            kept = counts + (level.word == UNKNOWN) * 0.5
            totals = np.bincount(level.parent, kept, len(lower))
        elif smoothing == "kneser-ney":
            kept = counts - _discounts(counts)[np.minimum(counts, 3)]
        elif smoothing == "witten-bell":
            kept, totals = counts, totals + np.bincount(level.parent, counts > 0, len(lower))
        else:
            kept = counts * (
                1.0 if weights is None or not sum(weights[: depth + 1]) else weights[depth] / sum(weights[: depth + 1])
            )
        own = kept / totals[level.parent]
        spare = 1 - np.bincount(level.parent, own, len(lower))
        spare[spare < 1e-9] = 0  # rounding error
        lower = own + spare[level.parent] * lower[level.suffix]
        costs.append(_cost(lower))
        backoffs.append(_cost(spare))
        children.append(np.bincount(level.parent, minlength=len(spare)))
    costs[0][[0, START]] = NEVER
    leaves = np.zeros(len(lower), np.int64)
    child_counts, backoff = np.concatenate([*children[1:], leaves]), np.concatenate([*backoffs[1:], leaves])
    child_counts[0] = len(text.words) - 1  # the place of word 0 is the root's
    word = np.concatenate([level.word for level in levels])
    return NGramModel.from_tree(text.words, word, child_counts, np.concatenate(costs), backoff)


def fit_mix_weights(text: Text, held_out: Text, order: int = 3) -> list[float]:
    """The weights of the mix that make `held_out` most likely, by expectation-maximisation."""
    model = train_ngrams(text, order, "none")
    labels = model.labels(held_out.words)[held_out.labels]
    targets = np.flatnonzero((labels != START) & (labels != UNKNOWN))
    frequency, seen = np.zeros((2, order, len(targets)))
    node, parents = np.zeros(len(labels), np.int64), model.parents()
    keys = parents.astype(np.int64) * len(model.words) + model.trie.word
    for depth in range(order):  # `node` is the n-gram of this order that ends just before each position, or -1
        wanted = node * len(model.words) + labels
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        found[keys[found] != wanted] = -1
        seen[depth] = ((node >= 0) & (np.diff(model.trie.first_child)[node] > 0))[targets]
        frequency[depth] = np.where(found >= 0, np.exp(-model.trie.cost[found].astype(np.float64)), 0)[targets]
        node = np.r_[-1, found[:-1]]
    weights = np.full(order, 1 / order)
    for _ in range(100):  # an unseen history has no say, so each weight competes only where it has one
        shares = weights[:, None] * frequency
        weights = (shares / shares.sum(axis=0)).sum(axis=1) / np.maximum((seen / (weights @ seen)).sum(axis=1), 1e-12)
        weights /= weights.sum()
    return [float(weight) for weight in weights]


def _count(text: Text, order: int) -> list[_Level]:
    size, labels = len(text.words), text.labels
    vocabulary, zeros = np.arange(size), np.zeros(size, np.int64)
    levels = [
        _Level(zeros, vocabulary, zeros, np.bincount(labels[labels != START], minlength=size), vocabulary == START)
    ]
    node, starts = labels.astype(np.int64), np.arange(len(labels))  # `node[i]` is the n-gram that starts at i
    for length in range(1, order):
        if not len(starts := starts[labels[starts + length - 1] != END]):
            break
        keys, inverse, counts = np.unique(
            node[starts] * size + labels[starts + length], return_inverse=True, return_counts=True
        )
        suffix = np.empty(len(keys), np.int64)
        suffix[inverse] = node[starts + 1]
        node[starts] = inverse
        parent, word = np.divmod(keys, size)
        levels.append(_Level(parent, word, suffix, counts, levels[-1].opens[parent]))
    return levels


def _discounts(counts: Array) -> Array:
    """Chen and Goodman's discounts for counts of 0, 1, 2 and more. One that the text is too small for is a half."""
    seen, times = np.bincount(np.minimum(counts, 5), minlength=6)[1:5], np.arange(1, 4)
    with np.errstate(divide="ignore", invalid="ignore"):
        discounts = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:3]
    return np.r_[0, np.where((discounts > 0) & (discounts < times), discounts, times / 2)]


def _cost(probability: Array) -> Array:
    return np.where(probability > 0, -np.log(np.maximum(probability, 1e-90)), NEVER).astype(np.float32)
