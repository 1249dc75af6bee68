"""One graph with one model: scores in, a judged result out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.acoustic.classical import SURELY_NOT
from wfst_asr.acoustic.ctc import CtcScorer
from wfst_asr.compiler.spelling import PIECE
from wfst_asr.decoder.decoder import Decoder, SearchOptions
from wfst_asr.decoder.lattice import Lattice
from wfst_asr.decoder.path import Path, Span
from wfst_asr.graph.graph import Graph
from wfst_asr.kernels import Array
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.confidence import Evidence, probability
from wfst_asr.recognizer.model import Model
from wfst_asr.result import Result, Word

_LEAST_SPEECH_SECONDS = 0.06
_RIVALS, _RIVAL_COST = 4, 4.0


@dataclass(frozen=True, eq=False)
class Engine:
    """Immutable, so threads and streams share it."""

    graph: Graph
    model: Model
    options: SearchOptions
    sensitivity: float
    garbage_word: str = ""
    """What to report where GARBAGE matched. By default, nothing."""

    @cached_property
    def columns(self) -> Array:
        """The units to score: the graph's, and then the context-free ones that confidence is measured against."""
        return np.r_[self.graph.units, self.model.acoustics.plain_units]

    @cached_property
    def talk_columns(self) -> Array:
        """Those of the model's last filler, among the graph's."""
        acoustics = self.model.acoustics
        last = acoustics.plain_hmms[acoustics.phones.index[acoustics.phones.fillers[-1]]]
        return np.flatnonzero(np.isin(self.graph.units, last))

    @cached_property
    def silence(self) -> Array:
        """The scores of a frame that is surely silent."""
        return np.where(np.isin(self.columns, self.model.acoustics.silent_units), 0, SURELY_NOT).astype(np.float32)

    @cached_property
    def _free_columns(self) -> list[Array]:
        silent = np.isin(self.model.acoustics.plain_units, self.model.acoustics.silent_units)
        return [len(self.graph.units) + np.flatnonzero(chosen) for chosen in (~silent, silent)]

    @property
    def frame_rate(self) -> int:
        return self.model.scorer.frame_rate

    @property
    def rejects(self) -> bool:
        """Whether speech outside the grammar can be told from speech inside it."""
        return bool(self.graph.grammar and self.model.calibration and self.sensitivity <= 0.9)

    def scores(self, samples: Array) -> Iterator[Array]:
        return self.model.scorer.scores(samples, self.columns)

    def free_scores(self, scores: Array) -> Array:
        """[frames, 2]: the best that any phone scores, and any silence or noise, whatever the grammar thinks."""
        return np.array([scores.T[columns].max(axis=0) for columns in self._free_columns]).T

    def speech_in(self, scores: Array) -> Array:
        return self.is_speech(self.free_scores(scores))

    def is_speech(self, free_scores: Array) -> Array:
        """Whether each frame sounds like a phone: more than like silence, and clearly."""
        return free_scores[:, 0] > np.maximum(free_scores[:, 1], self.model.tuning.clear_speech - 0.5)

    def recognise(self, scores: Iterable[Array], start: float = 0.0, nbest: int = 0) -> Result:
        search = Search(self, start)
        search.consume(scores)
        return search.result(nbest)


class Search:
    """One utterance."""

    def __init__(self, engine: Engine, start: float = 0.0, *, lattice: bool = True) -> None:
        self._engine, self._start = engine, round(start, 3)
        self._clock = [(0, start)]
        self.decoder = Decoder(engine.graph, engine.options if lattice else replace(engine.options, lattice_beam=0))
        self._free = [np.zeros((0, 2), np.float32)]
        self._closed = False

    def consume(self, blocks: Iterable[Array], start: float | None = None) -> None:
        """Each block has the engine's `columns`. `start` is the time of the first, if it does not follow on."""
        used = len(self._engine.graph.units)
        if start is not None:
            self._clock.append((self.decoder.frames, start))
        for block in blocks:
            self.decoder.advance(block[:, :used])
            self._free.append(self._engine.free_scores(block))

    def lattice(self) -> Lattice:
        """With the whole language model applied."""
        self._close()
        graph, lattice = self._engine.graph, self.decoder.lattice()
        return lattice.rescored(graph.full_model, replacing=graph.language_model) if graph.full_model else lattice

    def result(self, nbest: int = 0) -> Result:
        engine, grammar = self._engine, self._engine.graph.grammar
        self._close()
        paths = self.lattice().nbest(max(nbest, _RIVALS if grammar else 1)) if not grammar or self._finished() else []
        blank = Result("no-speech", start=self._start, end=self._seconds(self.decoder.frames))
        if grammar and engine.is_speech(np.concatenate(self._free)).sum() >= _LEAST_SPEECH_SECONDS * engine.frame_rate:
            blank = replace(blank, status="no-match")
        if not paths or not paths[0].spans:
            return blank
        rivals = [
            path
            for number, path in enumerate(paths)
            if path.spans and (number < nbest or path.cost < paths[0].cost + _RIVAL_COST)
        ]
        readings = [self._reading(path, blank) for path in rivals]
        if grammar or nbest:  # no reading is surer than its meaning's share of the lattice
            meanings = [(one.intent, one.slots) if one.intent or one.slots else one.text for one in readings]
            chances = np.exp([paths[0].cost - path.cost for path in rivals])
            for number, meaning in list(enumerate(meanings))[not grammar :]:
                share = round(float(chances @ [other == meaning for other in meanings] / chances.sum()), 3)
                readings[number] = replace(readings[number], confidence=min(readings[number].confidence, share))
        best = readings[0]
        if grammar and not (best.confidence >= 1 - engine.sensitivity and engine.sensitivity):
            return replace(blank, confidence=best.confidence)
        return replace(best, alternatives=tuple(readings[:nbest]))

    def evidence(self, path: Path) -> Evidence:
        return Evidence(
            path,
            np.concatenate(self._free),
            self._engine.options.acoustic_scale,
            self._engine.model.tuning.clear_speech,
        )

    def _close(self) -> None:
        if isinstance(scorer := self._engine.model.scorer, CtcScorer) and not self._closed:
            self.consume([scorer.closing_frame()[:, self._engine.columns]])
            self._closed = True

    def _finished(self) -> bool:
        """Whether the speech got to the end of a sentence, rather than being forced there."""
        finished, free = self.decoder.finish(), self.decoder.partial()
        return finished.complete and finished.cost - free.cost < self._engine.model.tuning.unfinished_cost

    def _reading(self, path: Path, blank: Result) -> Result:
        grammar, calibration = self._engine.graph.grammar, self._engine.model.calibration
        path = replace(path, spans=tuple(spelled_out(path.spans)))
        trust = np.array([span.posterior for span in path.spans])
        confidence = trust[np.array(path.words) != GARBAGE].min(initial=1)
        if calibration:
            evidence = self.evidence(path)
            trust = probability(calibration.command_word if grammar else calibration.dictated_word, evidence.words)
            confidence = probability(calibration.command, evidence.whole) if grammar else confidence
        match = grammar.parse(path.words) if grammar else None
        words: list[Word] = []
        times = self._seconds([span[1:3] for span in path.spans])
        for spelling, (start, end), chance in zip(
            match.words if match else path.words, times, trust.round(3).tolist(), strict=True
        ):
            word = Word(self._engine.garbage_word if spelling == GARBAGE else spelling, start, end, chance)
            if spelling == GARBAGE and words and words[-1].word == word.word:
                word = replace(word, start=words.pop().start)
            words += [word] * bool(word.word)
        confidence = round(float(confidence if grammar else trust.mean()), 3)
        result = replace(blank, status="ok", words=tuple(words), confidence=confidence)
        return replace(result, intent=match.intent, slots=match.slots) if match else result

    def _seconds(self, frames: ArrayLike) -> Any:
        """As a float, or as lists of the same shape."""
        frames = np.minimum(frames, self.decoder.frames - self._closed)  # CTC's closing frame takes no time
        firsts, starts = np.array(self._clock).T
        piece = firsts.searchsorted(frames, "right") - 1
        return (starts[piece] + (frames - firsts[piece]) / self._engine.frame_rate).round(3).tolist()


def joined(results: Sequence[Result]) -> Result:
    """The dictation of a long recording, from that of its pieces."""
    if len(results) == 1:
        return results[0]
    words = tuple(word for result in results for word in result.words)
    confidence = round(sum(word.confidence for word in words) / max(len(words), 1), 3)
    return Result(
        "ok" if words else "no-speech", words, confidence=confidence, start=results[0].start, end=results[-1].end
    )


def spelled_out(spans: Sequence[Span], *, whole_words: bool = False) -> Iterator[Span]:
    """Join the letters from G's spelling path into words; with `whole_words`, only those that have ended."""
    letters: list[Span] = []
    for number, span in enumerate(spans, 1):
        if not span.word.startswith(PIECE):
            yield span
            continue
        letters.append(span)
        if span.word == PIECE or (number == len(spans) and not whole_words):
            word = "".join(letter.word[1:] for letter in letters).lower()
            yield Span(
                word,
                letters[0].start,
                span.end,
                sum(one.acoustic_cost for one in letters),
                min(one.posterior for one in letters),
            )
            letters = []
