"""G from a grammar or an n-gram model, and L for the words of a G."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.compiler.asides import aside_words, pronounced
from wfst_asr.compiler.phrases import with_phrases
from wfst_asr.compiler.pronouncer import Pronouncer
from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.graph.spelling import Spelling
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lexicon.pieces import Pieces
from wfst_asr.lexicon.table import PronunciationTable
from wfst_asr.lm.edit import bigram_of
from wfst_asr.lm.model import UNKNOWN, NGramModel
from wfst_asr.phones import GARBAGE

WHOLE_MODEL_NGRAMS = 150_000
FIRST_PASS_BIGRAMS = 400_000
"""A model with more than the first number of n-grams above its unigrams is searched as a bigram of this size."""

_SPELLING_COST, _LETTER_COST = 5.0, 1.5


class G(NamedTuple):
    """The other fields are those of the `Graph` that it becomes."""

    table: ArcTable
    spelling: Spelling
    grammar: Grammar | None = None
    language_model: NGramModel | None = None
    full_model: NGramModel | None = None
    phrase_shares: Mapping[int, Pronunciation] = {}
    """How the labels that `with_phrases` added are said."""


class L(NamedTuple):
    table: PronunciationTable
    guessed: Mapping[str, Sequence[str]]


def make_g(language: Grammar | NGramModel, acoustics: Acoustics, pronouncer: Pronouncer) -> G:
    if isinstance(language, Grammar):
        wider, shares = with_phrases(language, pronouncer.phrases)
        return G(wider.acceptor(pronouncer.knows), Spelling(wider.words), language, phrase_shares=shares)
    large = language.size - len(language.words) > WHOLE_MODEL_NGRAMS
    searched = bigram_of(language, len(language.words) + FIRST_PASS_BIGRAMS) if large else language
    table = searched.acceptor()
    g = G(
        table.only(table.arcs["input"] != UNKNOWN),
        Spelling(language.words),
        None,
        searched,
        language if large else None,
    )
    return _with_spelling(g, acoustics.pieces) if acoustics.pieces and acoustics.pieces.delimiter else g


def make_l(g: G, acoustics: Acoustics, pronouncer: Pronouncer) -> L:
    """Only an n-gram model may lose the words that cannot be pronounced."""
    symbols, first_letter = g.spelling.symbols, len(g.spelling.symbols) - g.spelling.letters
    calls = g.grammar.part_labels if g.grammar else {}
    used = np.setdiff1d(g.table.arcs["input"], 0).tolist()
    no_words = {*calls, *g.phrase_shares}
    words = [label for label in used if label < first_letter and symbols[label] != GARBAGE and label not in no_words]
    asides = [label for label in words if aside_words(symbols[label])] if g.grammar else []
    words = words[: len(words) - len(asides)]
    found, guessed = pronouncer.pronounce([symbols[label] for label in words], droppable=g.language_model is not None)
    spoken: list[Sequence[Pronunciation]] = [()] * first_letter
    spoken += [[Pronunciation((letter[1:-1],))] for letter in symbols[first_letter:]]
    for label, ways in zip(words, found, strict=True):
        spoken[label] = ways
    for label, share in g.phrase_shares.items():
        spoken[label] = [share]
    for label in asides:
        spoken[label] = pronounced(symbols[label], pronouncer)
    return L(acoustics.pronounce(symbols, spoken, hesitations=g.grammar is not None), guessed)


def _with_spelling(g: G, pieces: Pieces) -> G:
    """For a model of letters: a loop from the empty history, state 0, that spells words outside the vocabulary."""
    letters = [name for name in pieces.letters.values() if name != pieces.delimiter]
    words, old, count = g.spelling.symbols, g.table, len(letters)
    labels, loop = len(words) + np.arange(count), old.state_count
    table = ArcTable.build(
        start=old.start,
        final=np.r_[old.final, np.inf],
        source=np.r_[old.sources, np.zeros(count), np.full(count + 1, loop)],
        target=np.r_[old.arcs["target"], np.full(2 * count, loop), 0],
        input=np.r_[old.arcs["input"], labels, labels, len(words) + count],
        cost=np.r_[old.arcs["cost"], np.full(count, _SPELLING_COST), np.full(count, _LETTER_COST), 0],
    )
    return g._replace(
        table=table, spelling=Spelling([*words, *(f"<{one}>" for one in (*letters, pieces.delimiter))], count + 1)
    )
