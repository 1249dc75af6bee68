"""One path through the graph, as words in frames."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.graph.network import BOUNDARY
from wfst_asr.graph.spelling import Spelling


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


def spans_of(steps: Array, frames: int, acoustic_cost: float, spelling: Spelling) -> tuple[Span, ...]:
    """Each word of a path's crossings, between the boundaries on either side of its label."""
    is_boundary = (steps["label"] & BOUNDARY).astype(bool)
    times = np.append(steps["frame"][is_boundary], frames)
    costs = np.diff(np.append(steps["acoustic"][is_boundary], acoustic_cost))
    labelled = steps["label"] > BOUNDARY
    segment = (np.cumsum(is_boundary) - 1)[labelled]
    labels = steps["label"][labelled] >> 1
    return spelled_spans(spelling, labels, times[segment], times[segment + 1], costs[segment], np.ones(len(labels)))


def spelled_spans(
    spelling: Spelling, labels: Array, starts: Array, ends: Array, costs: Array, posteriors: Array
) -> tuple[Span, ...]:
    """From a value of each for every label on a path. The letters that spell a word become one span."""
    words, first = spelling.words_of(labels)
    if len(words) < len(labels):
        starts, ends = starts[first], np.maximum.reduceat(ends, first)
        costs, posteriors = np.add.reduceat(costs, first), np.minimum.reduceat(posteriors, first)
    return tuple(map(Span, words, *(column.tolist() for column in (starts, ends, costs, posteriors))))
