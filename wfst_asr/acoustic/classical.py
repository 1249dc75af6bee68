"""Scorers made of a cepstral front end and one output distribution for each unit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

import numpy as np

from wfst_asr.acoustic.discrete import DiscreteOutputs
from wfst_asr.acoustic.mixtures import Mixtures
from wfst_asr.acoustic.scorer import LiveScores, Scored, Scorer, SlidingWindow
from wfst_asr.acoustic.tied import TiedMixtures
from wfst_asr.arrays import Array
from wfst_asr.features import FRAME_RATE
from wfst_asr.features.cepstra import FrontEnd, spliced, with_deltas
from wfst_asr.features.steadiness import is_steady
from wfst_asr.io.storage import arrays_of, nest, require, unnest, within

Outputs = Mixtures | TiedMixtures | DiscreteOutputs
_OUTPUTS: dict[str, Any] = {"mixtures": Mixtures, "tied-mixtures": TiedMixtures, "discrete": DiscreteOutputs}

SPLICE_REACH = 4
_SURELY_NOT = -1e3
_BLOCK = 128
_LONGEST_CLOSURE_FRAMES = 20
"""A gate may cut the closure of a stop, inside a word, to nothing."""


@dataclass(frozen=True, eq=False)
class ClassicalScorer(Scorer):
    front_end: FrontEnd
    outputs: Outputs
    projection: Array | None = None
    """LDA and MLLT, from spliced cepstra. Without it the features are cepstra and deltas."""
    adaptation: Array | None = None
    """One speaker's affine transform of the features, [dimensions + 1, dimensions]."""
    silent_units: Array | None = None
    """The only units that digital silence or steady noise can be."""

    frame_rate = FRAME_RATE

    @property
    def rate(self) -> int:
        return self.front_end.rate

    @property
    def kind(self) -> str:
        return type(self.outputs).__name__

    def features(self, cepstra: Array) -> Array:
        features = project(cepstra, self.projection)
        if self.adaptation is not None:
            features = features @ self.adaptation[:-1] + self.adaptation[-1]
        return np.ascontiguousarray(features, np.float32)

    def scores(self, samples: Array, units: Array, first_frame: int = 0) -> Iterator[Array]:
        return self.scored(samples, first_frame)(units)

    def scored(self, samples: Array, first_frame: int = 0) -> Scored:
        prepared = self.outputs.prepared(self.features(self.front_end.normalised(samples))[first_frame:])
        sounding = np.cumsum(self.front_end.above_dither(samples))
        dead = sounding == np.pad(sounding, (_LONGEST_CLOSURE_FRAMES, 0))[: len(sounding)]
        dead |= is_steady(samples, self.rate)  # with the mean and the volume taken out, hiss looks like speech

        def blocks(units: Array, start: int = 0, end: int | None = None) -> Iterator[Array]:
            for first, block in zip(count(first_frame + start, _BLOCK), self._blocks(prepared[start:end], units)):
                if self.silent_units is not None and (rows := dead[first : first + len(block)]).any():
                    block[rows] = np.where(np.isin(units, self.silent_units), 0, _SURELY_NOT)
                yield block

        return blocks

    def feature_scores(self, features: Array, units: Array) -> Iterator[Array]:
        return self._blocks(self.outputs.prepared(features), units)

    def _blocks(self, prepared: Array, units: Array) -> Iterator[Array]:
        score = self.outputs.for_units(units)
        return (score(prepared[start : start + _BLOCK]) for start in range(0, len(prepared), _BLOCK))

    def live(self, units: Array) -> LiveScores:
        """Looking back costs only the front end, so it looks far and often."""
        return SlidingWindow(self, units, history=6.0, interval=0.0)

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        name = next(name for name, outputs in _OUTPUTS.items() if isinstance(self.outputs, outputs))
        arrays = nest("scorer", arrays_of(self)) | nest("outputs", arrays_of(self.outputs))
        return {"scorer": name, "front_end": asdict(self.front_end)}, arrays

    @classmethod
    def restored(cls, meta: dict[str, Any], arrays: dict[str, Array], units: int) -> ClassicalScorer:
        outputs = _OUTPUTS[meta["scorer"]](**unnest("outputs", arrays))
        if isinstance(outputs, Mixtures):
            require(
                len(outputs.first) == units + 1 and within(outputs.first, 0, len(outputs.means) + 1), "bad mixtures"
            )
            require((np.diff(outputs.first) > 0).all(), "bad mixtures")
        elif isinstance(outputs, TiedMixtures):
            require(
                outputs.codebook.shape == (units,) and within(outputs.codebook, 0, len(outputs.means)), "bad codebooks"
            )
        scorer = cls(FrontEnd(**meta["front_end"]), outputs, **unnest("scorer", arrays))
        if not isinstance(outputs, TiedMixtures):  # a trial frame shows that all the shapes agree
            features = scorer.features(np.zeros((1, scorer.front_end.coefficients), np.float32))
            next(scorer.feature_scores(features, np.array([units - 1])))
        return scorer


def project(cepstra: Array, projection: Array | None) -> Array:
    """The features of a model with this projection, or with none."""
    if projection is None:
        return with_deltas(cepstra)
    return np.asarray(spliced(cepstra, SPLICE_REACH).reshape(len(cepstra), len(projection)) @ projection, np.float32)
