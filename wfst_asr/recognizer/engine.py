"""One graph with one model: scores in, a judged result out."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wfst_asr.acoustic.ctc import CtcScorer
from wfst_asr.compiler.spelling import PIECE
from wfst_asr.decoder.decoder import Decoder, SearchOptions
from wfst_asr.decoder.lattice import Lattice
from wfst_asr.decoder.path import Path, Span
from wfst_asr.graph.graph import Graph
from wfst_asr.kernels import Array
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.confidence import Evidence, evidence_for, probability
from wfst_asr.recognizer.model import Model
from wfst_asr.result import Result, Word

_LEAST_SPEECH_SECONDS = 0.1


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
    def silent_columns(self) -> Array:
        """Among the context-free units."""
        return np.isin(self.model.acoustics.plain_units, self.model.acoustics.silent_units)

    @property
    def frame_rate(self) -> int:
        return self.model.scorer.frame_rate

    @property
    def rejects(self) -> bool:
        """Whether speech outside the grammar can be told from speech inside it."""
        return bool(self.graph.grammar and self.model.calibration and self.sensitivity <= 0.9)

    def scores(self, samples: Array) -> Iterator[Array]:
        return self.model.scorer.scores(samples, self.columns)

    def speech_in(self, scores: Array) -> Array:
        """Whether each frame sounds most like a phone, whatever the grammar thinks."""
        return np.asarray(~self.silent_columns[scores[:, len(self.graph.units) :].argmax(axis=1)])

    def recognise(self, scores: Iterable[Array], start: float = 0.0, nbest: int = 0) -> Result:
        search = Search(self, start)
        search.consume(scores)
        return search.result(nbest)


class Search:
    """One utterance."""

    def __init__(self, engine: Engine, start: float = 0.0, *, lattice: bool = True) -> None:
        self._engine, self._start = engine, start
        self._clock = [(0, start)]
        self.decoder = Decoder(engine.graph, engine.options if lattice else replace(engine.options, lattice_beam=0))
        self._free = [np.zeros(0, np.float32)]
        self._speech_frames = 0
        self._closed = False

    def consume(self, blocks: Iterable[Array], start: float | None = None) -> None:
        """Each block has the engine's `columns`. `start` is the time of the first, if it does not follow on."""
        used = len(self._engine.graph.units)
        if start is not None:
            self._clock.append((self.decoder.frames, start))
        for block in blocks:
            self.decoder.advance(block[:, :used])
            self._free.append(block[:, used:].max(axis=1))
            self._speech_frames += int(self._engine.speech_in(block).sum())

    def lattice(self) -> Lattice:
        """With the whole language model applied."""
        graph, scorer = self._engine.graph, self._engine.model.scorer
        if isinstance(scorer, CtcScorer) and not self._closed:
            self.consume([scorer.closing_frame()[:, self._engine.columns]])
            self._closed = True
        lattice = self.decoder.lattice()
        return lattice.rescored(graph.full_model, replacing=graph.language_model) if graph.full_model else lattice

    def result(self, nbest: int = 0) -> Result:
        engine, paths = self._engine, self.lattice().nbest(max(nbest, 1))
        nothing = Result("no-speech", start=self._start, end=self._seconds(self.decoder.frames - self._closed))
        if not paths or not paths[0].spans or (engine.graph.grammar and not self._heard_words()):
            heard = engine.graph.grammar and self._speech_frames >= 3 * _LEAST_SPEECH_SECONDS * engine.frame_rate
            return replace(nothing, status="no-match") if heard else nothing
        readings = [self._reading(path, nothing) for path in paths if path.spans]
        if engine.graph.grammar and (not readings[0].ok or readings[0].confidence < 1 - engine.sensitivity):
            return replace(
                nothing, status="no-match" if self._speech_frames else "no-speech", confidence=readings[0].confidence
            )
        shares = np.exp([paths[0].cost - path.cost for path in paths if path.spans])
        others = [
            replace(reading, confidence=min(reading.confidence, round(float(share / shares.sum()), 3)))
            for reading, share in zip(readings, shares, strict=True)
        ]
        return replace(readings[0], alternatives=(readings[0], *others[1:]) if nbest else ())

    def evidence(self, path: Path) -> Evidence:
        return evidence_for(path, np.concatenate(self._free), self._engine.options.acoustic_scale, self._unfinished)

    @cached_property
    def _unfinished(self) -> float:
        """What it costs to make the best path end as the grammar demands."""
        finished = self.decoder.finish()
        return finished.cost - self.decoder.partial().cost if finished.complete else math.inf

    def _heard_words(self) -> bool:
        return bool(self.decoder.partial().spans) or self._unfinished < self._engine.model.tuning.unfinished_cost

    def _reading(self, path: Path, blank: Result) -> Result:
        grammar, model = self._engine.graph.grammar, self._engine.model
        if grammar and self._unfinished > model.tuning.unfinished_cost:
            return blank
        path = replace(path, spans=tuple(spelled_out(path.spans)))
        trust = np.array([span.posterior for span in path.spans])
        confidence = trust.prod()
        if calibration := model.calibration:
            evidence = self.evidence(path)
            trust = probability(calibration.command_word if grammar else calibration.dictated_word, evidence.words)
            confidence = probability(calibration.command, evidence.whole)
        match = grammar and grammar.parse(path.words)
        words = tuple(
            Word(
                spelling,
                self._seconds(span.start),
                self._seconds(min(span.end, self.decoder.frames - self._closed)),
                round(float(chance), 3),
            )
            for spelling, span, chance in zip(match.words if match else path.words, path.spans, trust, strict=True)
            if spelling != GARBAGE
        )
        result = replace(
            blank, status="ok", words=words, confidence=round(float(confidence if grammar else trust.mean()), 3)
        )
        return replace(result, intent=match.intent, slots=match.slots) if match else result

    def _seconds(self, frame: int) -> float:
        first, start = self._clock[bisect_right(self._clock, (frame, math.inf)) - 1]
        return round(start + (frame - first) / self._engine.frame_rate, 3)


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
