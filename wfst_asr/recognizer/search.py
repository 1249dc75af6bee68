"""The first pass over one utterance, which may come in pieces."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.acoustic.scorer import Scored
from wfst_asr.arrays import Array
from wfst_asr.decoder.decoder import Decoder
from wfst_asr.decoder.lattice import Lattice
from wfst_asr.recognizer.engine import Engine

MOST_PIECES_KEPT = 16


class _Piece(NamedTuple):
    first: int
    end: int
    seconds: float
    """The time of its first frame."""
    scored: Scored | None
    """Kept while it may hold part of a command, which is then scored again."""


class Search:
    def __init__(self, engine: Engine, *, lattice: bool = True) -> None:
        self.engine = engine
        self.decoder = Decoder(engine.graph, engine.options if lattice else replace(engine.options, lattice_beam=0))
        self.loop_scores = np.zeros((0, 2), np.float32)
        """See `Engine.loop_scores`."""
        self._pieces: list[_Piece] = []
        self._closing: Array | None = None

    def consume(self, scored: Scored, seconds: float = 0.0) -> None:
        """The next piece, which starts at this time."""
        first = self.decoder.frames
        self._advance(scored(self.engine.columns))
        room = sum(piece.scored is not None for piece in self._pieces) < MOST_PIECES_KEPT
        kept = self.engine.graph.grammar and room and (not self._pieces or self.has_speech(first))
        self._pieces.append(_Piece(first, self.decoder.frames, seconds, scored if kept else None))

    def close(self) -> None:
        if self._closing is None and (closing := self.engine.model.scorer.closing_frame()) is not None:
            self._closing = closing
            self._advance(iter([closing[:, self.engine.columns]]))

    def has_speech(self, first: int = 0) -> bool:
        return self.engine.has_speech(self.loop_scores[first:])

    def lattice(self) -> Lattice:
        """With the whole language model applied."""
        self.close()
        graph, lattice = self.engine.graph, self.decoder.lattice()
        for part, first in graph.first_labels.items():
            if part.full_model:
                within = range(first, first + len(part.words))
                lattice = lattice.rescored(part.full_model, replacing=part.language_model, within=within)
        return lattice.rescored(graph.full_model, replacing=graph.language_model) if graph.full_model else lattice

    def scores(self, units: Array, start: int = 0, end: int | None = None) -> Iterator[Array]:
        """Those frames again, for any units, less the pieces that were not kept."""
        end = self.decoder.frames if end is None else end
        for piece in self._pieces:
            if piece.scored and piece.first < end and start < piece.end:
                yield from piece.scored(units, max(start - piece.first, 0), end - piece.first)
        if self._closing is not None:
            yield self._closing[:, units]

    def seconds(self, frames: ArrayLike) -> Any:
        """As a float, or as lists of the same shape. A closing frame takes no time."""
        frames = np.minimum(frames, self._pieces[-1].end)
        firsts, _, starts = np.array([piece[:3] for piece in self._pieces]).T
        piece = firsts.searchsorted(frames, "right") - 1
        return (starts[piece] + (frames - firsts[piece]) / self.engine.frame_rate).round(3).tolist()

    def _advance(self, blocks: Iterator[Array]) -> None:
        loop_scores = [self.loop_scores]
        for block in blocks:
            self.decoder.advance(block[:, : len(self.engine.graph.units)])
            loop_scores.append(self.engine.loop_scores(block))
        self.loop_scores = np.concatenate(loop_scores)
