"""One path through the graph, as words in frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfst_asr.graph.network import BOUNDARY
from wfst_asr.kernels import Array


class Span(NamedTuple):
    """A word over frames `start` up to `end`, and what those frames cost, acoustic scale included."""

    word: str
    start: int
    end: int
    acoustic_cost: float
    posterior: float = 1.0


@dataclass(frozen=True)
class Path:
    spans: tuple[Span, ...]
    cost: float
    acoustic_cost: float
    complete: bool
    """Whether the grammar lets the path end here."""

    @property
    def words(self) -> list[str]:
        return [span.word for span in self.spans]


def spans_of(steps: Array, frames: int, acoustic_cost: float, words: Sequence[str]) -> tuple[Span, ...]:
    """Each word of a path's labelled traces, between the boundaries on either side of its label."""
    is_boundary = (steps["label"] & BOUNDARY).astype(bool)
    times = np.append(steps["frame"][is_boundary], frames)
    costs = np.diff(np.append(steps["acoustic"][is_boundary], acoustic_cost))
    labelled = steps["label"] > BOUNDARY
    segment = (np.cumsum(is_boundary) - 1)[labelled]
    names = [words[word] for word in (steps["label"][labelled] >> 1).tolist()]
    return tuple(map(Span, names, times[segment].tolist(), times[segment + 1].tolist(), costs[segment].tolist()))
