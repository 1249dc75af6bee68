"""The best path at the level of HMM states."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.decoder import Decoder, SearchOptions
from wfst_asr.graph.graph import Graph
from wfst_asr.graph.network import BOUNDARY, Network


@dataclass(frozen=True, eq=False)
class StatePath:
    """The arcs that the best path crossed: at which frame, into which unit (-1 for none), with which label."""

    frames: Array
    units: Array
    labels: Array
    acoustic_costs: Array
    """Summed from the start up to each arc."""
    length: int
    acoustic_cost: float

    def unit_by_frame(self) -> Array:
        entered = self.units >= 0
        return np.repeat(self.units[entered], np.diff(self.frames[entered], append=self.length))

    def word_frames(self) -> Array:
        """[words, 2]: the first frame of each word, and the one after its last."""
        boundary = (self.labels & BOUNDARY) > 0
        times, segment = np.r_[0, self.frames[boundary], self.length], np.cumsum(boundary)[self.labels > BOUNDARY]
        return np.c_[times[segment], times[segment + 1]]


class StateDecoder:
    """The one search, tracing every arc that it crosses."""

    def __init__(self, network: Network, options: SearchOptions) -> None:
        self._network = network
        self._decoder = Decoder(Graph(network, ()), replace(options, lattice_beam=0), trace_arcs=True)
        self.advance = self._decoder.advance

    def finish(self) -> StatePath | None:
        """None if no path has reached the end of the graph."""
        if (steps := self._decoder.final_steps()) is None:
            return None
        crossed, end = steps[1:-1], steps[-1]
        links = self._network.links.take(crossed["label"])
        units = np.where(links["column"] < 0, -1, self._network.units[links["column"].clip(0)])
        return StatePath(
            crossed["frame"], units, links["label"], crossed["acoustic"], int(end["frame"]), float(end["acoustic"])
        )
