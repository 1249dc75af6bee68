"""H, C, L and G for one grammar and one model: to look at, to replace, and to compile."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.compiler.asides import with_asides
from wfst_asr.compiler.hclg import expand_hc
from wfst_asr.compiler.lg import compose_lg
from wfst_asr.compiler.ports import NO_PORTS, called_list, called_ngrams, calling
from wfst_asr.compiler.pronouncer import Pronouncer
from wfst_asr.compiler.stages import G, L, make_g, make_l
from wfst_asr.compiler.symbols import OwnStage, by_name, by_phone
from wfst_asr.errors import GrammarError, GraphError, some_of
from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.rules import MAX_ARCS
from wfst_asr.grammar.sound_alikes import sound_alikes
from wfst_asr.graph.graph import Graph
from wfst_asr.graph.network import Network
from wfst_asr.graph.pack import pack
from wfst_asr.graph.pronunciations import Pronunciations
from wfst_asr.graph.spelling import Spelling
from wfst_asr.io.files import PathLike
from wfst_asr.lm.model import NGramModel
from wfst_asr.phones import GARBAGE, POSITIONS
from wfst_asr.text.words import word_key

if TYPE_CHECKING:
    import pynini

STAGES = ("H", "C", "L", "G", "LG", "CLG", "HCLG")

_MOST_RULE_RECORDS = 40_000_000
"""640 MB of graph, which takes about 2 GB to build."""
_RECORDS_AN_ARC, _RECORD_BYTES = 25, 16
BYTES_AN_ARC = _RECORDS_AN_ARC * _RECORD_BYTES
"""A graph may take this much for each of its grammar's `most_arcs`."""
_MOST_G_ARCS, _MOST_CLG_ARCS = 300_000, 12_000_000
"""For a general composition, which takes about 4 GB at the second."""


@dataclass(frozen=True, eq=False)
class Cascade:
    """`fst` gives any stage, or a composition of them, as a pynini FST with its symbols.

    `compile` gives a graph with the same paths at the same costs as `fst("HCLG")`. It gets there by
    kernels that know the shape of the standard stages, and by pynini if one has been replaced.
    """

    standard_g: G
    acoustics: Acoustics
    pronouncer: Pronouncer
    model_name: str = ""
    own: Mapping[str, OwnStage] = field(default_factory=dict)

    @classmethod
    def of(
        cls, language: Grammar | NGramModel, acoustics: Acoustics, pronouncer: Pronouncer, model_name: str = ""
    ) -> Cascade:
        return cls(make_g(language, acoustics, pronouncer), acoustics, pronouncer, model_name)

    @property
    def words(self) -> Sequence[str]:
        return self._g.spelling.symbols

    def compile(self, *, called: bool = False) -> Graph:
        """If `called`, it is for another graph to enter."""
        g, guessed = self._g, {} if "L" in self.own else self._l.guessed
        network, sites = (self._composed(), []) if self.own else self._built(called)
        name, fingerprint = self.model_name, self.acoustics.fingerprint
        return Graph(
            network,
            self.words,
            name,
            fingerprint,
            g.grammar,
            g.language_model,
            g.full_model,
            guessed,
            g.spelling.letters,
            sites,
            pronunciations=None if "L" in self.own else self._pronunciations,
        )

    def with_asides(self, cost: float) -> Cascade:
        """A cascade whose G also takes polite phrases around a grammar's sentences, each at this cost."""
        g = self.standard_g
        assert g.grammar
        table, symbols = with_asides(g.table, g.spelling.symbols, g.grammar, self.pronouncer, cost)
        return dataclasses.replace(self, standard_g=g._replace(table=table, spelling=Spelling([*self.words, *symbols])))

    def replace(self, **stages: pynini.Fst) -> Cascade:
        """A cascade with some of H, C, L and G replaced. Their symbol tables say what their labels mean."""
        from wfst_asr.fst.openfst import to_table

        if unknown := stages.keys() - set("HCLG"):
            raise GraphError(f"only H, C, L and G can be replaced, not {unknown.pop()}")
        own = dict(self.own)
        for name, fst in stages.items():
            read, written = (
                None if table is None else dict(table) for table in (fst.input_symbols(), fst.output_symbols())
            )
            table = to_table(fst)
            if name == "G" and (table.arcs["input"] == table.arcs["output"]).all():  # an acceptor needs only one table
                read, written = read or written, written or read
            own[name] = OwnStage(name, table, {"input": read, "output": written})
        return dataclasses.replace(self, own=own)

    def rewritten(self, rule: pynini.Fst) -> Cascade:
        """A cascade whose words are said as `rule` rewrites their phones. Its `K` is that phone anywhere in a word."""
        from wfst_asr.compiler.rewriting import RewrittenPronouncer

        return dataclasses.replace(
            self, pronouncer=RewrittenPronouncer.of(self.pronouncer, rule, self.acoustics.phones)
        )

    def fst(self, stage: str) -> pynini.Fst:
        from wfst_asr.fst import openfst

        if stage not in STAGES:
            raise GraphError(f"the stages are {', '.join(STAGES)}, not '{stage}'")
        if stage.endswith("LG") and self._g.grammar and self._g.grammar.parts:
            raise GraphError("a grammar with free speech is not one transducer, to compose or to change")
        phones, (units, hmms) = self.acoustics.phones.symbols(), self._model_symbols
        sides = {"H": (units, hmms), "C": (hmms, phones), "L": (phones, self.words), "G": (self.words, self.words)}
        whole = openfst.to_fst(last := self._table(stage[-1]), *sides[stage[-1]])
        if "CLG" in stage:
            _check_composable("G has", len(last.arcs), _MOST_G_ARCS)
        for name in reversed(stage[:-1]):
            if name == "C":
                arcs = self.acoustics.tying.arcs_in_context(openfst.to_table(whole))
                _check_composable("C∘L∘G would have about", arcs, _MOST_CLG_ARCS)
            whole = openfst.compose(openfst.to_fst(self._table(name), *sides[name]), whole)
        return whole

    def write(self, stage: str, path: PathLike) -> None:
        """Write a stage as an OpenFst file that holds its symbol tables."""
        from wfst_asr.fst.openfst import write_fst

        write_fst(self.fst(stage), path)

    def sound_alikes(self) -> Iterator[tuple[str, str]]:
        """Pairs of a rule grammar's sentences that sound the same and mean different things."""
        grammar, sounds = self._g.grammar, map(self._pronunciations.__getitem__, range(len(self.words)))
        by_key = {
            word_key(word): ways for word, ways in zip(self.words, sounds, strict=True) if ways and word != GARBAGE
        }
        if not grammar:
            return iter(())
        return sound_alikes(grammar, by_key | {word_key(self.words[label]): [(-1,)] for label in grammar.part_labels})

    def _built(self, called: bool) -> tuple[Network, list[str]]:
        acoustics, g, lexicon = self.acoustics, self._g, self._l.table
        table, ports, sites = g.table, NO_PORTS, list[str]()
        if called:
            table, ports = (called_list if g.grammar else called_ngrams)(table)
        elif g.grammar and g.grammar.parts:
            table, ports, sites = calling(table, g.grammar.part_labels)
        most = (
            min(_RECORDS_AN_ARC * g.grammar.most_arcs, _MOST_RULE_RECORDS) if g.grammar else _RECORDS_AN_ARC * MAX_ARCS
        )
        fillers = g.table.state_count * len(lexicon.filler_labels)
        # At the least, a phone leads into each state, and takes two records for each state of its HMM.
        records_a_phone = 2 * (acoustics.plain_hmms >= 0).sum(axis=1).min() + 1

        def check(states: int) -> None:
            if (states + fillers) * records_a_phone > most:
                raise GrammarError(f"the graph is past the limit of {most * _RECORD_BYTES // 10**6:,} MB")

        check(g.table.state_count)
        lg = acoustics.in_units(compose_lg(lexicon, table, most // 2, len(ports.sites)))
        check(lg.state_count)
        return expand_hc(lg, acoustics.tying, acoustics.topology, most, ports, g.table.state_count), sites

    def _composed(self) -> Network:
        from wfst_asr.fst.openfst import optimised, to_table

        hclg = optimised(to_table(self.fst("HCLG")))
        return pack(hclg, self.acoustics.topology.unit_count, len(self.words), self.acoustics.silence_units)

    def _table(self, stage: str) -> ArcTable:
        """With the labels that the standard stages use."""
        acoustics, own, (units, hmms) = self.acoustics, self.own.get(stage), self._model_symbols
        phones = acoustics.phones.symbols(), by_phone(acoustics.phones)
        if stage == "G":
            return self._g.table
        if stage == "L":
            return self._own_l(own) if own else acoustics.in_units(self._l.table.transducer())
        if stage == "C":
            if own:
                return own.relabelled(input=(hmms, by_name(hmms)), output=phones)
            return acoustics.tying.transducer(np.setdiff1d(self._table("L").arcs["input"], 0))
        if own:
            return own.relabelled(input=(units, by_name(units)), output=(hmms, by_name(hmms)))
        return acoustics.topology.transducer(np.setdiff1d(self._table("C").arcs["input"], 0) - 1)

    def _own_l(self, own: OwnStage) -> ArcTable:
        standard, phones = self.standard_g.spelling.symbols, self.acoustics.phones
        known = set(map(word_key, (own.symbols["output"] or dict(enumerate(standard))).values()))
        needed = [self.words[label] for label in np.setdiff1d(self._g.table.arcs["input"], 0).tolist()]
        if missing := [f"'{word}'" for word in needed if word_key(word) not in known]:
            raise GraphError(f"L has no symbol for G's word {some_of(missing)}")
        return own.relabelled(
            input=(phones.symbols(), by_phone(phones)), output=(standard, by_name(self.words, word_key))
        )

    @cached_property
    def _g(self) -> G:
        """With the words that a replaced L or G brings."""
        g, sides = self.standard_g, [("G", "input"), ("G", "output"), ("L", "output")]
        if not self.own:
            return g
        standard, letters = g.spelling
        brought = (
            word for name, side in sides if name in self.own for word in self.own[name].names(side, standard).values()
        )
        first_letter, known = len(standard) - letters, set(standard)
        words = [
            *standard[:first_letter],
            *(word for word in dict.fromkeys(brought) if word not in known),
            *standard[first_letter:],
        ]
        own = self.own.get("G") or OwnStage("G", g.table, {"input": None, "output": None})
        table = own.relabelled(input=(standard, by_name(words, word_key)), output=(standard, by_name(words)))
        return (
            G(table, Spelling(words, letters))
            if "G" in self.own
            else g._replace(table=table, spelling=Spelling(words, letters))
        )

    @cached_property
    def _l(self) -> L:
        if "G" in self.own and self.standard_g.grammar:  # it keeps the hesitations of the grammar that it replaces
            return make_l(self._g._replace(grammar=self.standard_g.grammar), self.acoustics, self.pronouncer)
        return make_l(self._g, self.acoustics, self.pronouncer)

    @cached_property
    def _pronunciations(self) -> Pronunciations:
        table = self._l.table
        return Pronunciations(table.by_word, table.first, (table.labels - 1) // POSITIONS)

    @cached_property
    def _model_symbols(self) -> tuple[list[str], list[str]]:
        """Units as in AA.1.203: phone, state and unit. HMMs as in AA#1740; all the contexts that are tied share one."""
        names, hmms, (phone, state) = (
            self.acoustics.phones.names,
            self.acoustics.topology.hmms,
            self.acoustics.unit_owners,
        )
        last_units = hmms[np.arange(len(hmms)), (hmms >= 0).sum(axis=1) - 1]
        return (
            ["<eps>", *(f"{names[phone[unit]]}.{state[unit]}.{unit}" for unit in range(len(phone)))],
            ["<eps>", *(f"{names[owner]}#{hmm}" for hmm, owner in enumerate(phone[last_units].tolist()))],
        )


def _check_composable(subject: str, arcs: int, most: int) -> None:
    if arcs > most:
        raise GraphError(
            f"{subject} {arcs:,} arcs, past the limit of {most:,} for a general composition; to change how the words "
            "of so large a graph are said, give `Recognizer` a lexicon, or use `rewritten`"
        )
