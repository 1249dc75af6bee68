"""New models from old: pruning by relative entropy, and mixing."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import LanguageModelError
from wfst_asr.lm.model import END, NEVER, START, NGramModel, NGrams


def prune(model: NGramModel, *, threshold: float = 0.0, size: int | None = None) -> NGramModel:
    """Drop the n-grams whose loss raises perplexity by less than `threshold` (Stolcke, 1998).

    With `size`, drop the least useful until no more than that many are left. Unigrams always stay.
    """
    if not threshold >= 0:
        raise LanguageModelError("the threshold must be a number, and not negative")
    worth, parents = _worth(model), model.parents()
    worth[: len(model.words)] = np.inf
    for level in reversed(model.levels[1:]):  # a history is worth at least what extends it
        np.maximum.at(worth, parents[level], worth[level])
    keep = worth >= np.log1p(threshold)
    if size is not None and 0 <= size < model.size:
        keep &= worth > np.partition(worth, model.size - size - 1)[model.size - size - 1]
        keep[: len(model.words)] = True
    return normalised(_subset(model, keep))


def bigram_of(model: NGramModel, size: int) -> NGramModel:
    """A small bigram whose G is exact: no bigram can be undercut by backing off."""
    small = prune(normalised(_subset(model, np.arange(model.size + 1) < model.levels[:2][-1].stop)), size=size)
    trie = small.trie
    keep = trie.cost <= trie.backoff[small.parents()] + trie.cost[trie.word]
    keep[: len(model.words)] = True
    return _subset(small, keep)


def mix(base: NGramModel, domain: NGramModel, weight: float = 0.5, *, open_ended: bool = False) -> NGramModel:
    """One model for text that comes from `domain` with probability `weight`, and otherwise from `base`.

    After each history, a model counts in proportion to how likely it is to have produced that history.
    If `open_ended`, the domain's sentences are phrases: where one ends, any word may follow.
    """
    if not 0 < weight < 1:
        raise LanguageModelError("the weight must be above 0 and below 1")
    shared = base.labels(domain.words, missing=0)
    new = np.flatnonzero(shared == 0)[1:]
    shared[new] = len(base.words) + np.arange(len(new))
    words = [*base.words, *(domain.words[label] for label in new)]
    orders = base.ngrams()
    for depth, grams in enumerate(domain.ngrams()):
        grams = grams._replace(words=shared[grams.words])
        orders[depth : depth + 1] = [NGrams(*map(np.concatenate, zip(*orders[depth : depth + 1], grams, strict=True)))]
    union = NGramModel.from_ngrams(words, orders)
    del orders

    in_domain = np.zeros(len(words), np.int32)  # label 0 never occurs, so it stands for a word a model lacks
    in_domain[shared[::-1]] = np.arange(len(shared))[::-1]
    in_base = np.where(np.arange(len(words)) < len(base.words), np.arange(len(words)), 0)
    for level, grams in zip(union.levels, union.ngrams(), strict=True):
        history, whole = [], []
        for model, labels, share in (base, in_base, 1 - weight), (domain, in_domain, weight):
            costs = model.costs(labels[grams.words]).astype(np.float64)
            costs[:, :-1][grams.words[:, :-1] == START] = 0
            history.append(np.log(share) - costs[:, :-1].sum(axis=1))
            whole.append(history[-1] - costs[:, -1])
        if open_ended:
            stop = domain.costs(np.column_stack([in_domain[grams.words[:, :-1]], np.full(len(grams.words), END)]))[
                :, -1
            ]
            carried_on = history[1] - stop + whole[0] - history[0]
            whole[1] = np.where(grams.words[:, -1] == END, carried_on, np.logaddexp(whole[1], carried_on))
        union.trie.cost[level] = np.minimum(np.logaddexp(*history) - np.logaddexp(*whole), NEVER)
    return normalised(union)


def normalised(model: NGramModel) -> NGramModel:
    """Set the back-off weights, in place, so that the probabilities after each history add up to 1."""
    parents, trie = model.parents(), model.trie
    for shorter, level in zip(model.levels, model.levels[1:], strict=False):
        left, lower_left, _ = _leftovers(model, parents, shorter, level)
        trie.backoff[shorter] = np.where(left > 1e-6, np.log(lower_left / left), NEVER)
    trie.backoff[model.levels[-1]] = 0
    return model


def _leftovers(model: NGramModel, parents: Array, shorter: slice, level: slice) -> tuple[Array, Array, Array]:
    """What each history leaves to other words, what the order below leaves them, and its cost for each n-gram."""
    trie, history = model.trie, parents[level]
    lower = model.costs(trie.word[level, None], trie.suffix[history])[:, 0].astype(np.float64)
    left, lower_left = (
        np.maximum(1 - np.bincount(history - shorter.start, np.exp(-cost), shorter.stop - shorter.start), 1e-9)
        for cost in (trie.cost[level].astype(np.float64), lower)
    )
    return left, lower_left, lower


def _worth(model: NGramModel) -> Array:
    """The relative entropy that dropping each n-gram alone would add."""
    trie, parents = model.trie, model.parents()
    worth, marginal = np.zeros(len(parents)), np.exp(-trie.cost.astype(np.float64))
    marginal[START] = marginal[END]
    for shorter, level in zip(model.levels, model.levels[1:], strict=False):
        left, lower_left, lower = _leftovers(model, parents, shorter, level)
        history, cost, probability = parents[level], trie.cost[level], marginal[level].copy()
        left, lower_left = left[history - shorter.start], lower_left[history - shorter.start]
        backoff = np.log((lower_left + np.exp(-lower)) / (left + probability))
        change = probability * (backoff + lower - cost) + left * (backoff - np.log(lower_left / left))
        worth[level] = np.maximum(marginal[history] * change, 0)
        marginal[level] *= marginal[history]
    return worth


def _subset(model: NGramModel, keep: Array) -> NGramModel:
    """`keep` must hold the history of every n-gram it holds."""
    children = np.bincount(model.parents()[keep][1:], minlength=len(keep))[keep]
    return NGramModel.from_tree(
        model.words, model.trie.word[keep], children, model.trie.cost[keep], model.trie.backoff[keep]
    )
