"""Scorers made of a cepstral front end and one output distribution for each unit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from wfst_asr.acoustic.discrete import DiscreteOutputs
from wfst_asr.acoustic.mixtures import Mixtures
from wfst_asr.acoustic.tied import TiedMixtures
from wfst_asr.features import FRAME_RATE
from wfst_asr.features.cepstra import FrontEnd, spliced, with_deltas
from wfst_asr.kernels import Array

Outputs = Mixtures | TiedMixtures | DiscreteOutputs

SPLICE_REACH = 4
SURELY_NOT = -1e3
_BLOCK = 512
_LONGEST_CLOSURE_FRAMES = 20
"""A gate may cut the closure of a stop, inside a word, to nothing."""


@dataclass(frozen=True, eq=False)
class ClassicalScorer:
    front_end: FrontEnd
    outputs: Outputs
    projection: Array | None = None
    """LDA and MLLT, from spliced cepstra. Without it the features are cepstra and deltas."""
    adaptation: Array | None = None
    """One speaker's affine transform of the features, [dimensions + 1, dimensions]."""
    silent_units: Array | None = None
    """The only units that a stretch of digital silence can be."""

    frame_rate = FRAME_RATE

    @property
    def rate(self) -> int:
        return self.front_end.rate

    def features(self, cepstra: Array) -> Array:
        features = project(cepstra, self.projection)
        if self.adaptation is not None:
            features = features @ self.adaptation[:-1] + self.adaptation[-1]
        return np.ascontiguousarray(features, np.float32)

    def scores(self, samples: Array, units: Array, first_frame: int = 0) -> Iterator[Array]:
        blocks = self.feature_scores(self.features(self.front_end.normalised(samples))[first_frame:], units)
        sounding = np.cumsum(self.front_end.above_dither(samples))
        dead = sounding == np.pad(sounding, (_LONGEST_CLOSURE_FRAMES, 0))[: len(sounding)]
        for start, block in zip(count(first_frame, _BLOCK), blocks):
            if self.silent_units is not None and (rows := dead[start : start + _BLOCK]).any():
                block[rows] = np.where(np.isin(units, self.silent_units), 0, SURELY_NOT)
            yield block

    def feature_scores(self, features: Array, units: Array) -> Iterator[Array]:
        score = self.outputs.for_units(units)
        return (score(features[start : start + _BLOCK]) for start in range(0, len(features), _BLOCK))


def project(cepstra: Array, projection: Array | None) -> Array:
    """The features of a model with this projection, or with none."""
    if projection is None:
        return with_deltas(cepstra)
    return np.asarray(spliced(cepstra, SPLICE_REACH).reshape(len(cepstra), len(projection)) @ projection, np.float32)
