"""A neural scorer of tied states, run by onnxruntime on whole utterances or chunk by chunk."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from wfst_asr.acoustic.runtime import open_session
from wfst_asr.acoustic.scorer import LiveScores, Scored, Scorer, between
from wfst_asr.arrays import Array
from wfst_asr.features import FRAME_RATE
from wfst_asr.features.logmel import BANDS, HOP, RATE, log_mel, relative_to
from wfst_asr.io.storage import arrays_of, nest, require, unnest
from wfst_asr.kernels import lean_kernel

# The network takes one step for every two frames.
POSITIONS = 1_500
MEMORY_STEPS = 192
_WINDOW_FRAMES, _MARGIN_FRAMES, LEAD_FRAMES = 1_100, 80, 20
_HEAD_FRAMES = 64


def padded(features: Array) -> Array:
    """With the two frames before and the one after that the network looks at, and a whole number of steps."""
    return np.pad(features, ((2, 1 + len(features) % 2), (0, 0)), mode="edge")


def with_lead(bands: Array) -> Array:
    """A word cut with no pause around it is heard far better between pauses, so it gets some of its own quiet."""
    quiet = np.tile(bands.min(axis=0), (LEAD_FRAMES, 1))
    return np.concatenate([quiet, bands, quiet])


@dataclass(frozen=True, eq=False)
class NeuralScorer(Scorer):
    """A score is a log posterior less the log prior, which stands in for a log likelihood."""

    encoder: Array
    """The bytes of an ONNX model: bands, positions and past keys in; a vector for each frame and all keys out."""
    head: Array
    """Another, from those vectors to log posteriors. It is so wide that it is given a few frames at a time."""
    output_of_unit: Array
    log_priors: Array
    """By unit."""

    rate = RATE
    frame_rate = FRAME_RATE

    def scores(self, samples: Array, units: Array, first_frame: int = 0) -> Iterator[Array]:
        return self._scaled(self._posterior_blocks(samples, first_frame), units)

    def scored(self, samples: Array) -> Scored:
        return self.kept(self._posterior_blocks(samples, 0))

    def kept(self, posteriors: Iterable[Array]) -> Scored:
        blocks = list(posteriors)
        return lambda units, start=0, end=None: self._scaled(between(blocks, start, end), units)

    def live(self, units: Array) -> LiveScores:
        return _Chunks(self, units)

    def boosted(self, units: Array, boost: float) -> NeuralScorer:
        """With `boost` added to the scores of these units. For silence, that keeps words from stretching over noise."""
        log_priors = self.log_priors.copy()
        log_priors[units] -= boost
        return replace(self, log_priors=log_priors)

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"scorer": "neural"}, nest("scorer", arrays_of(self))

    @classmethod
    def restored(cls, _meta: dict[str, Any], arrays: dict[str, Array], units: int) -> NeuralScorer:
        scorer = cls(**unnest("scorer", arrays))
        require(scorer.output_of_unit.shape == scorer.log_priors.shape == (units,), "bad outputs")
        return scorer

    def _posterior_blocks(self, samples: Array, first_frame: int) -> Iterator[Array]:
        """In overlapping windows, so that time and memory grow with the length and not its square."""
        bands = log_mel(samples)
        if len(bands) <= first_frame:
            return
        features = relative_to(with_lead(bands), bands.max())
        windows = math.ceil((len(bands) - first_frame) / _WINDOW_FRAMES)
        for start, end in pairwise(
            (np.linspace(first_frame, len(bands), windows + 1).astype(int) + LEAD_FRAMES).tolist()
        ):
            low = max(start - _MARGIN_FRAMES, 0)
            frames = self.encode(padded(features[low : end + _MARGIN_FRAMES]))[0][start - low : end - low]
            yield from self.posteriors(frames)

    def encode(self, features: Array, position: int = 0, past: Sequence[Array] = ()) -> tuple[Array, list[Array]]:
        """A vector for each frame, and each layer's keys and values with those of these steps added."""
        inputs = {"bands": features[None], "positions": position + np.arange(len(features) // 2 - 1)}
        inputs |= zip(self._no_past, past or self._no_past.values(), strict=True)
        frames, *present = self.sessions[0].run(None, inputs)
        return frames[0], present

    def score(self, frames: Array, units: Array) -> Array:
        return np.concatenate(list(self._scaled(self.posteriors(frames), units)))

    def posteriors(self, frames: Array) -> Iterator[Array]:
        for at in range(0, len(frames), _HEAD_FRAMES):
            yield self.sessions[1].run(None, {"frames": frames[None, at : at + _HEAD_FRAMES]})[0][0]

    def _scaled(self, blocks: Iterable[Array], units: Array) -> Iterator[Array]:
        outputs, log_priors = self.output_of_unit[units].astype(np.uint32), self.log_priors[units]
        highest = outputs.max(initial=0)
        for posteriors in blocks:
            require(highest < posteriors.shape[1], "the network lacks an output")
            _gather(posteriors, outputs, log_priors, scores := np.empty((len(posteriors), len(units)), np.float32))
            yield scores

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot travel to a cluster."""
        return NeuralScorer, (self.encoder, self.head, self.output_of_unit, self.log_priors)

    @cached_property
    def _no_past(self) -> dict[str, Array]:
        return {
            one.name: np.zeros([size if isinstance(size, int) else 0 for size in one.shape], np.float32)
            for one in self.sessions[0].get_inputs()[2:]
        }

    @cached_property
    def sessions(self) -> list[Any]:
        return [open_session(part.tobytes()) for part in (self.encoder, self.head)]


@lean_kernel
def _gather(posteriors: Array, outputs: Array, log_priors: Array, scores: Array) -> None:
    for frame in range(len(scores)):
        row, scored = posteriors[frame], scores[frame]
        for column in range(len(outputs)):
            scored[column] = row[outputs[column]] - log_priors[column]


class _Chunks(LiveScores):
    """Scores audio as it comes. Each chunk attends to itself and to the last few seconds."""

    def __init__(self, scorer: NeuralScorer, units: Array) -> None:
        self._scorer, self._units = scorer, units
        self._samples, self._bands = np.zeros(0, np.float32), np.zeros((0, BANDS), np.float32)
        self._past: list[Array] = []
        self._position, self._peak = 0, -np.inf
        self._frames: tuple[Array, ...] = ()

    def fork(self) -> _Chunks:
        return copy.copy(self)

    def scored(self, start: int, end: int) -> Scored:
        return self._scorer.kept(self._scorer.posteriors(np.concatenate(self._frames or [np.zeros(0)])[start:end]))

    def __call__(self, samples: Array) -> Array:
        """The scores of the frames that these samples complete."""
        self._samples = np.concatenate([self._samples, samples])
        fresh = log_mel(self._samples)
        self._samples = self._samples[len(fresh) * HOP :]
        self._bands = np.concatenate([self._bands if len(self._bands) else fresh[:1].repeat(2, axis=0), fresh])
        if (steps := (len(self._bands) - 3) // 2) < 1:
            return np.zeros((0, len(self._units)), np.float32)
        if self._position + steps > POSITIONS:
            self._position, self._past = 0, []
        self._peak = max(self._peak, self._bands.max())
        frames, present = self._scorer.encode(
            relative_to(self._bands[: 2 * steps + 3], self._peak), self._position, self._past
        )
        self._past = [part[:, :, -MEMORY_STEPS:] for part in present]
        self._bands, self._position = self._bands[2 * steps :], self._position + steps
        self._frames += (frames,)
        return self._scorer.score(frames, self._units)
