"""Two classical recognisers that differ from the usual one only in G: isolated words, and a phone loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.compiler.cascade import Cascade
from wfst_asr.decoder.decoder import Decoder, SearchOptions
from wfst_asr.decoder.forward import forward
from wfst_asr.errors import GrammarError, Place, needs_pynini
from wfst_asr.features.steadiness import is_steady
from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.grammar import Grammar, Source
from wfst_asr.grammar.read import phrase_grammar
from wfst_asr.grammar.rules import Machine, Rule, RuleSet
from wfst_asr.io.audio import Audio, read_audio
from wfst_asr.lexicon.lexicon import Lexicon
from wfst_asr.model.model import Model
from wfst_asr.phones import POSITIONS
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.recognizer.vocabulary import Vocabulary

_EDIT_COST, _PHONE_SECONDS = 5.0, 0.06
_PHONE_LATTICE_BEAM = 3.0
_PHONE_SCALE = 2.0
"""Each phone pays what a word would, so at the usual acoustic scale too many are dropped."""


class Ranked(NamedTuple):
    word: str
    score: float
    """A log likelihood; higher is better."""


class WordRanker:
    """Scores a recording against one small graph for each word."""

    def __init__(self, words: Iterable[str], model: Model, vocabulary: Vocabulary | None = None) -> None:
        self._model = model
        self._graphs = {
            word: (vocabulary or Vocabulary()).cascade(phrase_grammar([word]), model).compile() for word in words
        }
        if not self._graphs:
            raise GrammarError("there are no words to rank")
        self._units = np.unique(np.concatenate([graph.units for graph in self._graphs.values()]))

    def rank(
        self, audio: Audio, *, rate: int | None = None, by: Literal["forward", "viterbi"] = "forward"
    ) -> list[Ranked]:
        """The words, best first: by the sum over all their paths, or by the best one. Silence gets none."""
        scorer, scale = self._model.scorer, self._model.tuning.acoustic_scale
        if is_steady(samples := read_audio(audio, scorer.rate, source_rate=rate), scorer.rate):
            return []
        scores, ranked = np.concatenate(list(scorer.scores(samples, self._units))), []
        for word, graph in self._graphs.items():
            own = scores[:, np.searchsorted(self._units, graph.units)]
            if by == "forward":
                score = forward(graph.network, own, graph_scale=1 / scale)
            else:
                decoder = Decoder(graph, SearchOptions(np.inf, len(graph.network.records), scale))
                decoder.advance(own)
                score = -path.cost / scale if (path := decoder.finish()).complete else -np.inf
            ranked.append(Ranked(word, score))
        return sorted((entry for entry in ranked if entry.score > -np.inf), key=lambda entry: -entry.score)


class PhoneLoop:
    """Recognises phones with no lexicon: any phone may follow any other."""

    def __init__(self, model: Model) -> None:
        self._phones = model.acoustics.phones
        spoken = [name for name in self._phones.names if name not in self._phones.fillers]
        # Phone names may differ only in case, or look like numbers, and words may not. So each gets a code.
        self._phone_of = {
            "".join(chr(ord("a") + int(digit)) for digit in str(number)): name for number, name in enumerate(spoken)
        }
        zeros, labels = np.zeros(len(spoken)), np.arange(len(spoken)) + 1
        loop = ArcTable.build(start=0, final=[0], source=zeros, target=zeros, input=labels, cost=np.log(len(spoken)))
        rules = RuleSet("phone loop", {"": Rule(Machine(loop, ["", *self._phone_of]), Place("phone loop"))}, [""])
        lexicon = Lexicon({code: [name] for code, name in self._phone_of.items()})
        grammar, beam, scale = Grammar.build(Source(rules)), model.tuning.lm_beam, model.tuning.acoustic_scale
        self._recognizer = Recognizer(
            grammar, model=model, lexicon=lexicon, replace_lexicon=True, beam=beam, acoustic_scale=_PHONE_SCALE * scale
        )

    def phones(self, audio: Audio, *, rate: int | None = None) -> list[str]:
        return [self._phone_of[code] for code in self._recognizer.lattice(audio, rate=rate).best().words]

    def look_up(self, cascade: Cascade) -> Callable[..., list[str]]:
        """A function like `phones` that gives words: the best path of phone lattice ∘ edits ∘ L ∘ G."""
        with needs_pynini():
            import pynini

        from wfst_asr.fst.openfst import compose, to_fst, to_table

        lg, own_rate = cascade.fst("LG").set_input_symbols(None), self._recognizer.model.scorer.rate

        def words(audio: Audio, *, rate: int | None = None) -> list[str]:
            samples = read_audio(audio, own_rate, source_rate=rate)
            if not (found := self._recognizer.lattice(samples, rate=own_rate)).best().spans:
                return []
            edits = to_fst(self._edits(samples))
            lattice = found.pruned(_PHONE_LATTICE_BEAM).to_fst().rmepsilon()
            heard = pynini.determinize(lattice, weight=_PHONE_LATTICE_BEAM).set_output_symbols(None)
            best = to_table(pynini.shortestpath(compose(compose(heard, edits), lg)).topsort())
            return [cascade.words[label] for label in best.arcs["output"].tolist() if label]

        return words

    def _edits(self, samples: Array) -> ArcTable:
        """From the loop's labels to L's. A change costs as much as the two phones differ in these samples."""
        model, count = self._recognizer.model, len(self._phones.names)
        hmms, scale = model.acoustics.plain_hmms[:count], model.tuning.acoustic_scale * model.scorer.frame_rate
        by_state = np.concatenate(list(model.scorer.scores(samples, hmms.clip(0).ravel()))).reshape(-1, *hmms.shape)
        scores = by_state.max(axis=2, where=hmms >= 0, initial=-np.inf)
        costs = np.full((count + 1, count + 1), _EDIT_COST)  # the last row adds a phone, and the last column drops one
        for phone in np.unique(best := scores.argmax(axis=1)):
            behind = (scores[best == phone, phone, None] - scores[best == phone]).mean(axis=0)
            costs[phone, :-1] = np.minimum(_PHONE_SECONDS * scale * behind, 2 * _EDIT_COST)
        np.fill_diagonal(costs, 0)
        phone_of_code = np.array([-1, *(self._phones.index[name] for name in self._phone_of.values())])
        phone_of_label = np.r_[-1, np.repeat(np.arange(len(self._phones.names)), POSITIONS)]
        code, label = (axis.ravel()[1:] for axis in np.indices((len(phone_of_code), len(phone_of_label))))
        cost = costs[phone_of_code[code], phone_of_label[label]]
        return ArcTable.build(start=0, final=[0], source=0 * code, target=0 * code, input=code, output=label, cost=cost)
