"""`Recognizer`: a grammar, compiled for a model, that decodes recordings and streams."""

from __future__ import annotations

import copy
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.lattice import Lattice
from wfst_asr.errors import AsrError, AudioError, GrammarError, GraphError, Place
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.graph.foreign import NO_MODEL
from wfst_asr.graph.graph import Graph
from wfst_asr.io.audio import Audio, audio_blocks
from wfst_asr.io.files import PathLike, read_text
from wfst_asr.io.stretches import stretches
from wfst_asr.lexicon.lexicon import Lexicon
from wfst_asr.model.builtin import in_language, load_model, model_for
from wfst_asr.model.model import Model
from wfst_asr.progress import Progress, bar
from wfst_asr.recognizer.assembly import Assembly
from wfst_asr.recognizer.sources import GSource, check_fit, for_model, is_rule_file, language_tag_of, read_g_source
from wfst_asr.recognizer.stream import Stream
from wfst_asr.recognizer.vocabulary import Vocabulary, Words, read_lexicons
from wfst_asr.rescore.hypothesis import Rescorer
from wfst_asr.rescore.ngrams import full_lattice
from wfst_asr.result import Result
from wfst_asr.search.endpoints import Endpointing
from wfst_asr.search.segment import Segment, Stretch
from wfst_asr.tasks.task import Stretches, Task
from wfst_asr.text.favoured import Favoured, favoured_phrases
from wfst_asr.text.language import language_of

if TYPE_CHECKING:
    from wfst_asr.compiler.cascade import Cascade
    from wfst_asr.g2p.guesser import G2P
    from wfst_asr.grammar.phrases import SlotValues
    from wfst_asr.recognizer.sources import GrammarSource

log = logging.getLogger("wfst_asr")

MOST_ALTERNATIVES = 1_000


class Recognizer:
    """Compiles a grammar, and decodes audio against it. Any number of threads may share one.

    `grammar` is the path of a grammar, an n-gram model or a compiled graph; `"dictation"`; a list of
    phrases; or a `Grammar`, `NGramModel`, `Graph` or pynini acceptor. docs/python.md has the options.

    >>> recognizer = Recognizer("grammars/home.jsgf")
    >>> recognizer.decode("examples/synthetic-command.flac").slots
    {'state': 'on', 'room': 'kitchen'}
    """

    def __init__(
        self,
        grammar: GrammarSource,
        *,
        model: Model | PathLike | None = None,
        language: str = "",
        lexicon: Words | Sequence[Words] | None = None,
        replace_lexicon: bool = False,
        strict: bool = False,
        g2p: G2P | PathLike | None = None,
        slots: Mapping[str, SlotValues] | None = None,
        rules: Sequence[str] = (),
        depth: int | None = None,
        wake: str = "",
        favour: Iterable[str] | Path = (),
        sensitivity: float | None = None,
        rescorers: Sequence[Rescorer] = (),
        beam: float | None = None,
        max_active: int | None = None,
        acoustic_scale: float | None = None,
        progress: Progress = bar,
    ) -> None:
        guesser = _read_g2p(g2p) if isinstance(g2p, str | os.PathLike) else g2p
        vocabulary = Vocabulary(read_lexicons(lexicon), replace_lexicon, strict, guesser)
        self._changing = threading.Lock()
        self._rescorers, self._progress = tuple(rescorers), progress
        chosen = {"beam": beam, "max_active": max_active, "acoustic_scale": acoustic_scale}
        self._search_options = {name: value for name, value in chosen.items() if value is not None}
        self._tag, self._wake = language, ""
        source = read_g_source(grammar, slots=slots, rules=rules, depth=depth, wake=wake, strict=strict, tag=language)
        language = language or language_tag_of(source)
        self.model = load_model(model_for(source) if model is None and isinstance(source, Graph) else model, language)
        self._policy = self.model.policy if sensitivity is None else replace(self.model.policy, sensitivity=sensitivity)
        self._given = vocabulary.fitted(self.model)
        if isinstance(source, Graph) and (self._given.lexicon or replace_lexicon or guesser) and not slots:
            raise GraphError("a compiled graph has its pronunciations built in; give the lexicon when compiling")
        self._open(source, slots, _favoured(favour, source))

    @property
    def graph(self) -> Graph:
        return self.task.searcher.graph

    @property
    def language(self) -> str:
        """The code of the language that it listens for."""
        return (self.graph.grammar.language if self.graph.grammar else language_of(self.model.language)).code

    @property
    def favoured(self) -> Sequence[str]:
        return [one.spoken for one in self._favoured]

    @property
    def own_lexicon(self) -> Lexicon:
        """The user's pronunciations, without the model's."""
        return self._vocabulary.lexicon

    @property
    def has_stages(self) -> bool:
        """False for a graph that came ready compiled."""
        return not isinstance(self._source, Graph)

    def copy(self) -> Recognizer:
        """Another recogniser with the same graph, whose grammar, lists and words then change apart from this one's."""
        with self._changing:
            other = copy.copy(self)
        other._changing = threading.Lock()
        return other

    def with_grammar(self, grammar: GrammarSource, words: Words | None = None) -> Recognizer:
        """Another recogniser with the same model, lexicon, favoured phrases and search settings, and no wake phrase.

        `words` are more pronunciations for it.
        """
        other, added = self.copy(), read_lexicons(words)
        other._given = self._given.plus(added, self.model)
        source = read_g_source(grammar, strict=self._given.strict, tag=self._tag)
        other._open(source, None, self._favoured, self.graph, added)
        return other

    def with_sensitivity(self, sensitivity: float) -> Recognizer:
        """Another recogniser with the same graph."""
        other = self.copy()
        other.task = other.task.with_sensitivity(sensitivity)
        other._policy = other.task.policy
        return other

    def pronunciations(self, word: str) -> tuple[list[str], bool]:
        """Each way to say a word, as phones, and whether those are guesses."""
        pronouncer = replace(self._vocabulary.pronouncer(self.model, self.language), strict=False)
        if self._vocabulary.strict and not pronouncer.knows(word):
            return [], False
        (ways,), guessed = pronouncer.pronounce([word], droppable=True)
        if as_phrase := pronouncer.as_phrase([word]):
            ways, guessed = [*as_phrase, *(() if guessed else ways)], {}
        return list(dict.fromkeys(" ".join(way.phones) for way in ways)), bool(guessed)

    def can_pronounce(self, word: str) -> bool:
        return bool(self.pronunciations(word)[0])

    def warm_up(self) -> None:
        """Load the model and the kernels now, so that the first real utterance does not wait for them."""
        rate = self.model.scorer.rate
        noise = np.random.default_rng(0).normal(0, 0.1, rate) * np.linspace(0, 1, rate)
        (stream := self.stream()).feed(noise)
        stream.finish()
        self.decode(noise, rate=rate)
        self.task.warm_up()

    def cascade(self) -> Cascade:
        """H, C, L and G."""
        with self._changing:
            if isinstance(self._source, Graph):
                raise GraphError("a compiled graph no longer has its stages; start from the grammar")
            return Assembly(self.model, self._vocabulary, self._favoured, self._progress).cascade(self._source)

    def set_grammar(self, grammar: GrammarSource, *, favour: Iterable[str] | Path = (), **options: Any) -> None:
        """Change the grammar. It takes `slots`, `rules`, `depth` and `wake`; only the wake phrase carries over.

        Dictation has no wake phrase, and the next rule grammar has it again. Utterances under way finish with the old
        grammar.
        """
        with self._changing:
            source = grammar if is_rule_file(grammar) else read_g_source(grammar)
            has_rules = is_rule_file(source) or isinstance(source, Grammar) or getattr(source, "grammar", None)
            options.setdefault("wake", self._wake if has_rules else "")
            source = read_g_source(source, strict=self._given.strict, tag=self._tag, **options)
            self._open(source, options.get("slots"), _favoured(favour, source))

    def set_slot(self, name: str, values: SlotValues) -> None:
        """Replace the rule `name` by a list."""
        self._change({name: values}, Lexicon())

    def add_words(self, words: Words) -> None:
        """Layer more pronunciations over those in use, and compile again the parts that have those words."""
        self._change({}, read_lexicons([words]))

    def decode(self, audio: Audio, *, rate: int | None = None, nbest: int = 0) -> Result:
        """Recognise a recording of any length. An array needs its `rate`; a `.npy` file holds scores."""
        if isinstance(audio, str | os.PathLike) and Path(audio).suffix.lower() == ".npy":
            return self.decode_scores(_read_scores(audio), nbest=nbest)
        task, own_rate, nbest, end = self.task, self.model.scorer.rate, _checked(nbest), 0.0

        def recording() -> Stretches:
            nonlocal end
            for start, samples in stretches(audio_blocks(audio, own_rate, source_rate=rate), own_rate):
                end = start + len(samples) / own_rate
                yield start, samples

        def listen(recording: Stretches) -> list[Result]:
            stream = Stream(lambda: task, own_rate, nbest=nbest)
            return [result for _, samples in recording for result in stream.feed(samples)] + stream.finish()

        return _raising(replace(task.of_recording(recording(), nbest, listen), start=0.0, end=round(end, 3)))

    def decode_scores(self, scores: Array, *, nbest: int = 0) -> Result:
        """Recognise a matrix of log scores, [frames, units], from a model of the user's own with the same units."""
        task, scores, units = self.task, np.asarray(scores), self.model.acoustics.topology.unit_count
        scores = scores[0] if scores.ndim == 3 and len(scores) == 1 else scores
        normalised = self.model.scorer.normalised
        is_matrix = scores.ndim == 2 and scores.dtype.kind in "fiu"
        if not is_matrix or normalised(np.zeros((1, scores.shape[1] or 1), np.float32)).shape[1] != units:
            may_be_ids = self.model.name == NO_MODEL and scores.size > 0
            hint = "; if its labels are transition ids, pass --transitions final.mdl" * may_be_ids
            raise AudioError(
                f"{self.model.name} needs scores of shape [frames, {units}], not {list(scores.shape)}{hint}"
            )

        if len(head := scores[:1024]) and head.min() >= 0 and np.allclose(head.sum(axis=1, dtype=float), 1, atol=0.01):
            raise AudioError("these are probabilities; give their logarithms, or the logits")

        def scored(units: Array, start: int = 0, end: int | None = None) -> Iterator[Array]:
            for first in range(0, len(part := scores[start:end]), 1024):
                yield normalised(part[first : first + 1024].astype(np.float32)).take(units, axis=1)

        return _raising(task.result(Segment(task.searcher, [Stretch(0.0, scored, np.zeros(0))]), _checked(nbest)))

    def lattice(self, audio: Audio, *, rate: int | None = None) -> Lattice:
        """The word lattice of one utterance."""
        own_rate = self.model.scorer.rate  # its frames count from the start, so no quiet is left out
        recording = list(stretches(audio_blocks(audio, own_rate, source_rate=rate), own_rate))
        return full_lattice(Segment.of(self.task.searcher, recording, keep=False))

    def stream(
        self,
        rate: int | None = None,
        *,
        endpointing: Endpointing | None = None,
        delay: float | None = None,
        nbest: int = 0,
        encoding: str = "pcm16",
    ) -> Stream:
        """Start recognising live audio. With `delay`, partial words settle after at most that many seconds.

        The `encoding` of its bytes may also be "mulaw" or "alaw", whose rate is 8,000 unless it is given.
        """
        rate = rate or (self.model.scorer.rate if encoding == "pcm16" else 8_000)
        return Stream(lambda: self.task, rate, endpointing, delay, _checked(nbest), encoding)

    def _open(
        self,
        source: GSource,
        slots: Mapping[str, SlotValues] | None,
        favoured: Sequence[Favoured],
        previous: Graph | None = None,
        new_words: Lexicon | None = None,
    ) -> None:
        """A saved graph brings its own lexicon and favoured phrases, and has yet to take its `slots`."""
        source = for_model(source, in_language(self.model, language_tag_of(source)), self._given.lexicon)
        if not isinstance(source, Graph):
            self._install(source, self._given, favoured, previous, new_words)
            return
        check_fit(source, self.model)
        vocabulary, favoured = self._given.under(source.additions), [*map(Favoured.restored, source.additions.favoured)]
        if slots and source.grammar:
            words = self._given.lexicon
            self._install(source.grammar.with_slots(slots), vocabulary.plus(words, self.model), favoured, source, words)
        else:
            self._install(source, vocabulary, favoured)

    def _change(self, slots: Mapping[str, SlotValues], words: Lexicon) -> None:
        with self._changing:
            grammar = self.graph.grammar
            if not grammar and (slots or isinstance(self._source, Graph)):
                raise GrammarError("only a rule grammar has slot lists, or takes new words once it is saved as a graph")
            changed = grammar.with_slots(slots) if grammar and slots else grammar
            self._install(
                changed or self._source, self._vocabulary.plus(words, self.model), self._favoured, self.graph, words
            )
            self._given = self._given.plus(words, self.model)

    def _install(
        self,
        source: GSource,
        vocabulary: Vocabulary,
        favoured: Sequence[Favoured],
        previous: Graph | None = None,
        new_words: Lexicon | None = None,
    ) -> None:
        """Nothing changes unless the graph compiles."""
        model = in_language(self.model, language_tag_of(source))
        assembly = Assembly(model, vocabulary, favoured, self._progress)
        changed = {word for entry, _ in new_words.entries() for word in entry.strip('"').split()} if new_words else ()
        graph = assembly.compiled(source, previous if model is self.model else None, changed)
        self.task: Task = assembly.task(source, graph, self._policy, self._search_options, self._rescorers)
        self.model, self._source, self._vocabulary, self._favoured = model, source, vocabulary, favoured
        self._wake = graph.grammar.wake if graph.grammar else self._wake


def _favoured(favour: Iterable[str] | Path, source: GSource) -> list[Favoured]:
    if isinstance(favour, os.PathLike):
        phrases, notes = favoured_phrases(read_text(favour), str(favour))
    else:
        phrases, notes = favoured_phrases(favour if isinstance(favour, str) else "\n".join(favour), "favour")
    for note in notes:
        log.warning("%s", note)
    if phrases and (isinstance(source, Graph) or (isinstance(source, Grammar) and not source.has_free_speech)):
        raise GrammarError("phrases can be favoured only when dictation or an n-gram model is compiled")
    return phrases


def _read_g2p(path: PathLike) -> G2P:
    from wfst_asr.g2p.guesser import G2P

    return G2P.load(path)


def _raising(result: Result) -> Result:
    """In a stream, a tag that fails costs one result. Here there is only the one."""
    if result.error:
        raise GrammarError(result.error)
    return result


def _checked(nbest: int) -> int:
    if not 0 <= nbest <= MOST_ALTERNATIVES:
        raise AsrError(f"n-best must be from 0 to the limit of {MOST_ALTERNATIVES:,}")
    return nbest


def _read_scores(path: PathLike) -> Array:
    try:
        return np.asarray(np.load(path, allow_pickle=False))
    except (OSError, ValueError, EOFError) as cause:
        raise AudioError(
            f"not a readable matrix of scores: {getattr(cause, 'strerror', None) or 'not in NumPy format'}",
            Place(str(path)),
        ) from cause
