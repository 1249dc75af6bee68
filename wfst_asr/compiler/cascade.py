"""H, C, L and G for one grammar and one model: to look at, to replace, and to compile."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.compiler.hclg import expand_hc
from wfst_asr.compiler.lg import compose_lg
from wfst_asr.compiler.pack import pack
from wfst_asr.compiler.pronouncer import Pronouncer
from wfst_asr.compiler.spelling import PIECE, with_spelling
from wfst_asr.errors import GraphError
from wfst_asr.files import PathLike, atomic_path
from wfst_asr.grammar.build import MAX_ARCS
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.review import sound_alikes
from wfst_asr.graph.graph import Graph
from wfst_asr.kernels import Array
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lm.edit import bigram_of
from wfst_asr.lm.model import UNKNOWN, NGramModel
from wfst_asr.phones import GARBAGE, POSITIONS
from wfst_asr.words import word_key

if TYPE_CHECKING:
    import pynini

STAGES = ("H", "C", "L", "G", "LG", "CLG", "HCLG")

WHOLE_MODEL_NGRAMS = 150_000
FIRST_PASS_BIGRAMS = 400_000
"""A model with more than the first number of n-grams above its unigrams is searched as a bigram of this size."""


class Cascade:
    """`fst` gives any stage, or a composition of them, as a pynini FST with its symbols.

    `compile` gives a graph with the same paths at the same costs as `fst("HCLG")`. It gets there by
    kernels that know the shape of the standard stages, and by pynini if one has been replaced.
    """

    def __init__(
        self, language: Grammar | NGramModel, acoustics: Acoustics, pronouncer: Pronouncer, model_name: str = ""
    ) -> None:
        self._acoustics, self._model_name = acoustics, model_name
        self._replaced: dict[str, pynini.Fst] = {}
        self.grammar = language if isinstance(language, Grammar) else None
        self._ngrams = self._full = None
        self.words = language.words
        if isinstance(language, Grammar):
            self._g = language.acceptor(pronouncer.knows)
        else:
            self._ngrams = language
            if language.size - len(language.words) > WHOLE_MODEL_NGRAMS:
                self._ngrams, self._full = bigram_of(language, len(language.words) + FIRST_PASS_BIGRAMS), language
            g = self._ngrams.acceptor()
            self._g = g.only(g.arcs["input"] != UNKNOWN)
            if acoustics.delimiter:
                letters = [
                    name
                    for name in acoustics.phones.names
                    if name not in (*acoustics.phones.fillers, acoustics.delimiter)
                ]
                self._g, self.words = with_spelling(self._g, self.words, letters)

        spoken: list[Sequence[Pronunciation]] = [()] * len(self.words)
        wanted = []
        for label in np.setdiff1d(self._g.arcs["input"], 0).tolist():
            if (word := self.words[label]).startswith(PIECE) and acoustics.delimiter:
                spoken[label] = [Pronunciation((word[1:] or acoustics.delimiter,))]
            elif word != GARBAGE:
                wanted.append(label)
        found, self.guessed = pronouncer.pronounce(
            [self.words[label] for label in wanted], droppable=self.grammar is None
        )
        for label, ways in zip(wanted, found, strict=True):
            spoken[label] = ways
        self._l = acoustics.pronounce(self.words, spoken, hesitations=self.grammar is not None)

    def compile(self) -> Graph:
        acoustics = self._acoustics
        if self._replaced:
            from wfst_asr.fst.openfst import to_table

            network = pack(
                to_table(self.fst("HCLG")), acoustics.topology.unit_count, len(self.words), acoustics.silent_units
            )
        else:
            most = self.grammar.most_arcs if self.grammar else MAX_ARCS
            network = expand_hc(compose_lg(self._l, self._g, 12 * most), acoustics.tying, acoustics.topology, 25 * most)
        meaning = (None, None, None) if "G" in self._replaced else (self.grammar, self._ngrams, self._full)
        return Graph(network, self.words, self._model_name, acoustics.fingerprint, *meaning, self.guessed)

    def replace(self, **stages: pynini.Fst) -> Cascade:
        """A cascade with some of H, C, L and G replaced by FSTs over the same labels."""
        if unknown := stages.keys() - set("HCLG"):
            raise GraphError(f"only H, C, L and G can be replaced, not {unknown.pop()}")
        changed = copy.copy(self)
        changed._replaced = self._replaced | {name: fst.copy() for name, fst in stages.items()}
        return changed

    def fst(self, stage: str) -> pynini.Fst:
        from wfst_asr.fst import openfst

        if stage not in STAGES:
            raise GraphError(f"the stages are {', '.join(STAGES)}, not '{stage}'")
        if stage in self._replaced:
            return self._replaced[stage].copy()
        if len(stage) > 1:
            return openfst.compose(self.fst(stage[0]), self.fst(stage[1:]))
        tying, phones = self._acoustics.tying, self._acoustics.phones.symbols()
        if stage == "G":
            return openfst.to_fst(self._g, self.words, self.words)
        if stage == "L":
            return openfst.to_fst(self._l.transducer(), phones, self.words)
        labels = np.setdiff1d(openfst.to_table(self.fst("L")).arcs["input"], 0)
        if stage == "C":
            return openfst.to_fst(tying.transducer(labels), self._hmm_names, phones)
        used: Array = np.setdiff1d(openfst.to_table(self.fst("C")).arcs["input"], 0) - 1
        return openfst.to_fst(self._acoustics.topology.transducer(used), self._unit_names, self._hmm_names)

    def write(self, stage: str, path: PathLike) -> None:
        """Write a stage as an OpenFst file that holds its symbol tables."""
        with atomic_path(path) as scratch:
            scratch.write_bytes(self.fst(stage).write_to_string())

    def sound_alikes(self) -> Iterator[tuple[str, str]]:
        """Pairs of a rule grammar's sentences that sound the same and mean different things."""
        table = self._l
        phones, cuts, by_word = ((table.labels - 1) // POSITIONS).tolist(), table.first.tolist(), table.by_word.tolist()
        sounds = [
            [tuple(phones[cuts[one] : cuts[one + 1]]) for one in range(low, high)] for low, high in pairwise(by_word)
        ]
        by_key = {
            word_key(word): ways for word, ways in zip(self.words, sounds, strict=True) if ways and word != GARBAGE
        }
        return sound_alikes(self.grammar, by_key) if self.grammar else iter(())

    @cached_property
    def _unit_names(self) -> list[str]:
        """Phone, state and unit, as in AA.1.203."""
        names, (phone, state) = self._acoustics.phones.names, self._acoustics.unit_owners
        return ["<eps>", *(f"{names[phone[unit]]}.{state[unit]}.{unit}" for unit in range(len(phone)))]

    @cached_property
    def _hmm_names(self) -> list[str]:
        """Phone and HMM, as in AA#1740. All the contexts that are tied share the name."""
        names, hmms = self._acoustics.phones.names, self._acoustics.topology.hmms
        last_units = hmms[np.arange(len(hmms)), (hmms >= 0).sum(axis=1) - 1]
        return [
            "<eps>",
            *(f"{names[phone]}#{hmm}" for hmm, phone in enumerate(self._acoustics.unit_owners[0][last_units].tolist())),
        ]
