"""One utterance, with its samples, scores, lattice and clock. Each is computed once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfst_asr.acoustic.scorer import Scored, Transcriber, scored_anew
from wfst_asr.arrays import Array
from wfst_asr.decoder.decoder import Decoder
from wfst_asr.decoder.lattice import Lattice
from wfst_asr.decoder.path import Path
from wfst_asr.io.stretches import stretches
from wfst_asr.search.searcher import Searcher
from wfst_asr.text.language import Language

_LOUDNESS_SECONDS = 0.08


class Stretch(NamedTuple):
    """Audio that is scored in one go."""

    start: float
    """In seconds."""
    scored: Scored
    samples: Array
    """Empty where the user gave only scores."""


class Segment:
    """Making one runs the first pass. If `is_live`, its scores came chunk by chunk, with no sight of what followed."""

    def __init__(self, searcher: Searcher, scored: Sequence[Stretch], *, is_live: bool = False) -> None:
        self.searcher, self.is_live, self._stretches = searcher, is_live, scored
        self.decoder, self._firsts = Decoder(searcher.graph, searcher.options), [0]
        self._transcribers: dict[Language, list[tuple[int, Transcriber]]] = {}
        self._closing, best = searcher.model.scorer.closing_frame(), [np.zeros((0, 2), np.float32)]

        def search(block: Array) -> None:
            self.decoder.advance(block[:, : len(searcher.graph.units)])
            best.append(searcher.best_scores(block))

        for stretch in scored:
            for block in stretch.scored(searcher.columns):
                search(block)
            self._firsts.append(self.decoder.frames)
        if self._closing is not None:
            search(self._closing[:, searcher.columns])
        self.best_scores = np.concatenate(best)
        """See `Searcher.best_scores`."""
        self.speech = searcher.is_speech(self.best_scores)
        """Whether each frame is speech."""

    @classmethod
    def of(cls, searcher: Searcher, audio: Sequence[tuple[float, Array]], *, keep: bool = True) -> Segment:
        """From stretches of samples, each with its start. `keep` holds a lone one's scores, to search them again."""
        scorer, keep = searcher.model.scorer, (keep and len(audio) == 1) or searcher.model.tuning.is_large
        return cls(
            searcher,
            [Stretch(start, scorer.scored(one) if keep else scored_anew(scorer, one), one) for start, one in audio],
        )

    @classmethod
    def of_samples(cls, searcher: Searcher, samples: Array, start: float = 0.0, *, keep: bool = True) -> Segment:
        rate = searcher.model.scorer.rate
        return cls.of(searcher, [(start + at, one) for at, one in stretches([samples], rate)], keep=keep)

    @property
    def frames(self) -> int:
        return self._firsts[-1]

    @property
    def has_speech(self) -> bool:
        return bool(self.speech.sum() >= self.searcher.frames(self.searcher.model.policy.shortest_speech))

    @cached_property
    def samples(self) -> Array:
        """At the model's rate."""
        return np.concatenate([stretch.samples for stretch in self._stretches])

    @cached_property
    def finished(self) -> Path:
        """The best path that ends a sentence, if there is one."""
        return self.decoder.finish()

    @cached_property
    def finishing_cost(self) -> float:
        """What that costs beyond the best path of all, in the model's `cost_unit`."""
        cost = max(self.finished.cost - self.decoder.partial().cost, 0) if self.finished.complete else np.inf
        return cost / self.searcher.model.tuning.cost_unit

    @cached_property
    def lattice(self) -> Lattice:
        return self.decoder.lattice()

    @cached_property
    def times(self) -> Array:
        """The second at which each frame starts, and at which the last one ends. A closing frame takes no time."""
        counts, rate = np.diff(self._firsts), self.searcher.frame_rate
        starts = np.repeat([one.start for one in self._stretches] - np.array(self._firsts[:-1]) / rate, counts)
        end = self._stretches[-1].start + counts[-1] / rate
        return np.r_[starts + np.arange(self.frames) / rate, end, end].round(3)

    def loudness(self, start: int, end: int) -> float:
        """The peak level of these frames, in decibels."""
        return float(10 * np.log10(self._powers[start : max(end, start + 1)].max(initial=1e-12)))

    def hidden_by(self, start: int, end: int) -> float:
        """Beside speech of this loudness, those frames are only background. Clear speech never is."""
        policy, best = self.searcher.model.policy, self.best_scores[start:end].max(axis=1).mean()
        is_clear = self.searcher.is_speech(np.array([[best, -np.inf]]), clearly=True)[0]
        return np.inf if is_clear else self.loudness(start, end) + policy.background_decibels

    def scores(self, units: Array, start: int = 0, end: int | None = None) -> Iterator[Array]:
        """Those frames again, for any units."""
        yield from self._scores(units, start, self.frames if end is None else end)
        if self._closing is not None:
            yield self._closing[:, units]

    def transcribers(self, language: Language) -> list[tuple[int, Transcriber]]:
        """The model's, each with the frame that it counts from."""
        if language not in self._transcribers:
            scorer, pairs = self.searcher.model.scorer, zip(self._firsts, self._stretches, strict=False)
            self._transcribers[language] = [
                (first, one)
                for first, (_, scored, samples) in pairs
                for one in scorer.transcribers(scored, samples, language)
            ]
        return self._transcribers[language]

    def part(self, start: int, end: int) -> Segment:
        """Those frames as an utterance of their own."""
        end, hop = min(end, self.frames), self.searcher.model.scorer.rate / self.searcher.frame_rate

        def scored(units: Array, first: int = 0, last: int | None = None) -> Iterator[Array]:
            return self._scores(units, start + first, end if last is None else min(start + last, end))

        stretch = Stretch(self.times[start], scored, self.samples[round(start * hop) : round(end * hop)])
        return Segment(self.searcher, [stretch], is_live=self.is_live)

    def searched_by(self, searcher: Searcher) -> Segment:
        other = Segment(searcher, self._stretches, is_live=self.is_live)
        other._transcribers = self._transcribers
        return other

    def _scores(self, units: Array, start: int, end: int) -> Iterator[Array]:
        for stretch, first, after in zip(self._stretches, self._firsts, self._firsts[1:], strict=False):
            if first < end and start < after:
                yield from stretch.scored(units, max(start - first, 0), end - first)

    @cached_property
    def _powers(self) -> Array:
        hop = round(self.searcher.model.scorer.rate / self.searcher.frame_rate)
        powers = self.samples[: len(self.samples) // hop * hop].reshape(-1, hop).var(axis=1)
        width = max(self.searcher.frames(_LOUDNESS_SECONDS), 1)
        return np.convolve(np.append(powers, 0), np.ones(width) / width, "same")
