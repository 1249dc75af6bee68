"""The seam between acoustic models and the search."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import ModelError
from wfst_asr.text.language import Language

_LOOK_AHEAD_FRAMES = 4
_OPTIONAL = ("kind", "blank", "closing_frame", "normalised", "scored", "live", "transcribers", "stored")


class Scored(Protocol):
    """One utterance, whose scores can be asked for more than once."""

    def __call__(self, units: Array, start: int = 0, end: int | None = None, /) -> Iterator[Array]:
        """Blocks of the frames from `start` up to `end`."""


class Transcriber(Protocol):
    """A model's own opinion of what was said in the frames from `start` up to `end`, with no graph to guide it."""

    start: int
    end: int

    def transcript(self, draft: Sequence[str]) -> list[str]:
        """Its words, as it writes them. `draft` may only make it quicker."""

    def costs(self, sentences: Sequence[Sequence[str]]) -> list[Array]:
        """Of each word of each, after those before it. An empty word ends a sentence. Without a decoder, all are 0."""
        return [np.zeros(len(words)) for words in sentences]


class LiveScores:
    """The scores of one stream. A plain function from samples to scores serves too."""

    def __init__(self, score: Callable[[Array], Array]) -> None:
        self._score = score

    def __call__(self, samples: Array) -> Array:
        """From the next samples to the scores of the frames that they complete."""
        return self._score(samples)

    def fork(self) -> LiveScores | None:
        """A copy that goes on by itself. One that has none is given each chunk as it comes, and not longer steps."""
        return None

    def scored(self, start: int, end: int) -> Scored | None:
        """Those frames again, for any units. With these, a result that is sure needs no second scoring."""
        return None


class Scorer(Protocol):
    """All that differs between kinds of model. Only `rate`, `frame_rate` and `scores` have no default."""

    @property
    def rate(self) -> int:
        """The sample rate that it hears at."""

    @property
    def frame_rate(self) -> float:
        """Frames a second."""

    def scores(self, samples: Array, units: Array, first_frame: int = 0) -> Iterator[Array]:
        """Blocks of float32 log scores, [frames, len(units)], for one utterance from `first_frame` on."""

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def blank(self) -> int | None:
        """CTC's blank unit. In a run of frames that are almost surely blank, only the first is searched."""
        return None

    def closing_frame(self) -> Array | None:
        """Scores [1, all units] to add after an utterance's last frame, if its last word needs that to end."""
        return None

    def normalised(self, matrix: Array) -> Array:
        """Scores, from the model's raw outputs as a user has saved them."""
        return matrix

    def scored(self, samples: Array) -> Scored:
        """A command is scored again for its rivals' units. A scorer may keep whatever makes that cheap."""
        return scored_anew(self, samples)

    def live(self, units: Array) -> Callable[[Array], Array]:
        return SlidingWindow(self, units, history=1.5, interval=0.6)

    def transcribers(self, scored: Scored, samples: Array, language: Language) -> Sequence[Transcriber]:
        """For each window of an utterance in turn, if the model can write by itself."""
        return ()

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """JSON and arrays for the model's file. The JSON's "scorer" names their reader in `model.files.SCORERS`."""
        raise ModelError(f"a model with a {self.kind} cannot be saved")


def completed(scorer: Any) -> Scorer:
    """A scorer need not inherit from `Scorer`: the members that it lacks get their defaults."""
    return scorer if all(hasattr(scorer, name) for name in _OPTIONAL) else _Completed(scorer)


class _Completed(Scorer):
    rate, frame_rate, kind, blank = 0, 0.0, "", None

    def __init__(self, own: Any) -> None:
        self._own, self.rate, self.frame_rate, self.kind = own, own.rate, own.frame_rate, type(own).__name__
        vars(self).update((name, getattr(own, name)) for name in _OPTIONAL if hasattr(own, name))

    def scores(self, samples: Array, units: Array, first_frame: int = 0) -> Iterator[Array]:
        return self._own.scores(samples, units, first_frame)


def live_scores(scorer: Scorer, units: Array) -> LiveScores:
    return live if isinstance(live := scorer.live(units), LiveScores) else LiveScores(live)


def scored_anew(scorer: Scorer, samples: Array) -> Scored:
    """Keeps only the samples."""
    return lambda units, start=0, end=None: between(scorer.scores(samples, units, start), 0, end and end - start)


def between(blocks: Iterable[Array], start: int, end: int | None) -> Iterator[Array]:
    """The frames from `start` up to `end`, of blocks that lie end to end."""
    first = 0
    for block in blocks:
        if len(part := block[max(start - first, 0) : None if end is None else max(end - first, 0)]):
            yield part
        if end is not None and first + len(block) >= end:
            return
        first += len(block)


class SlidingWindow(LiveScores):
    """Live scores from any scorer: every `interval` seconds, it hears the last `history` seconds again."""

    def __init__(self, scorer: Scorer, units: Array, history: float, interval: float) -> None:
        self._scorer, self._units = scorer, units
        self._history, self._interval = int(history * scorer.frame_rate), int(interval * scorer.frame_rate)
        self._samples, self._scored = np.zeros(0, np.float32), 0

    def fork(self) -> SlidingWindow:
        return copy.copy(self)

    def __call__(self, samples: Array) -> Array:
        hop, blocks = round(self._scorer.rate / self._scorer.frame_rate), [np.zeros((0, len(self._units)), np.float32)]
        self._samples = np.concatenate([self._samples, samples])
        if len(self._samples) // hop - self._scored > self._interval:
            blocks += self._scorer.scores(self._samples, self._units, self._scored)
        scores = np.concatenate(blocks)[:-_LOOK_AHEAD_FRAMES]
        forgotten = max(self._scored + len(scores) - self._history, 0)
        self._samples, self._scored = self._samples[forgotten * hop :], self._scored + len(scores) - forgotten
        return scores
