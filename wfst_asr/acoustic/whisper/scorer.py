"""Scores of tied states, from a small head on Whisper's frozen encoder."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from wfst_asr.acoustic.downloads import LARGE, downloaded
from wfst_asr.acoustic.neural import LEAD_FRAMES, NeuralScorer, padded, with_lead
from wfst_asr.acoustic.scorer import Scored, Scorer, Transcriber
from wfst_asr.acoustic.whisper.decoder import PrefixTree
from wfst_asr.acoustic.whisper.networks import WIDTH, Whisper
from wfst_asr.acoustic.whisper.tokens import Tokens
from wfst_asr.arrays import Array
from wfst_asr.features import FRAME_RATE
from wfst_asr.features.logmel import RATE, log_mel, relative_to
from wfst_asr.io.stretches import stretches
from wfst_asr.text.language import Language

_WINDOW_SECONDS = 29
"""With its lead, that is within the 30 that Whisper has positions for."""


class Window(NamedTuple):
    """The encoder's output for the frames from `start` up to `end`."""

    start: int
    end: int
    steps: Array


@dataclass(frozen=True)
class Encoded:
    """An utterance's scores, with what Whisper's decoder needs to hear it too."""

    scored: Scored
    windows: Sequence[Window]

    def __call__(self, units: Array, start: int = 0, end: int | None = None, /) -> Iterator[Array]:
        return self.scored(units, start, end)


@dataclass(frozen=True, eq=False)
class WhisperScorer(Scorer):
    head: NeuralScorer
    """Its `encoder` takes Whisper's steps, and not bands."""
    whisper: Whisper

    rate = RATE
    frame_rate = FRAME_RATE

    def scores(self, samples: Array, units: Array, first_frame: int = 0) -> Iterator[Array]:
        return self.scored(samples)(units, first_frame)

    def scored(self, samples: Array) -> Encoded:
        bands, windows, posteriors = log_mel(samples), list[Window](), list[Array]()
        cuts = [round(start * FRAME_RATE) for start, _ in stretches([samples], RATE, _WINDOW_SECONDS)]
        for start, end in pairwise([*cuts, len(bands)]):
            if len(own := bands[start:end]):
                steps = self.whisper.encode(padded(relative_to(with_lead(own), own.max()))[None])
                frames = self.head.sessions[0].run(None, {"steps": steps})[0][0]
                posteriors += self.head.posteriors(frames[LEAD_FRAMES : LEAD_FRAMES + len(own)])
                windows.append(Window(start, start + len(own), steps[0, :, WIDTH:].copy()))
        return Encoded(self.head.kept(posteriors), windows)

    def transcribers(self, scored: Scored, samples: Array, language: Language) -> Sequence[Transcriber]:
        """A part of an utterance is encoded again, since the decoder takes its steps to start with the speech."""
        if not (tokens := Tokens.shared(self.whisper.folder, language)).prompt:
            return ()
        windows = (scored if isinstance(scored, Encoded) else self.scored(samples)).windows
        return [PrefixTree(self.whisper, tokens, *window) for window in windows]

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The head alone."""
        return {"scorer": "whisper"}, self.head.stored()[1]

    @classmethod
    def restored(cls, meta: dict[str, Any], arrays: dict[str, Array], units: int) -> WhisperScorer:
        return cls(NeuralScorer.restored(meta, arrays, units), Whisper.of(downloaded(LARGE)))
