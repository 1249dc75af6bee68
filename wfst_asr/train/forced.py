"""Forced alignment: the ordinary search, with the transcript as its grammar."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.compiler.hclg import expand_hc
from wfst_asr.compiler.lg import compose_lg
from wfst_asr.decoder.decoder import Decoder, SearchOptions
from wfst_asr.errors import CorpusError
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.graph import Graph
from wfst_asr.graph.network import BOUNDARY, LINK, Network
from wfst_asr.kernels import Array
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.phones import POSITIONS, Position

_BEAMS = (20.0, 80.0, 400.0)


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

    def phones(self, acoustics: Acoustics) -> tuple[Array, Array, Array]:
        """Each phone with its first frame, and the one after its last."""
        (phone_of, state_of), entered = acoustics.unit_owners, self.units >= 0
        phone, state = phone_of[self.units[entered]], state_of[self.units[entered]]
        begins = (np.diff(phone, prepend=-1) != 0) | (np.diff(state, prepend=0) <= 0)
        starts = self.frames[entered][begins]
        return phone[begins], starts, np.r_[starts[1:], self.length]

    def contexts(self, acoustics: Acoustics) -> Array:
        """For each frame: the phone before, the phone's label, the phone after, the state, and whether it stayed there."""
        (phone, starts, ends), (word_starts, word_ends), silence = (
            self.phones(acoustics),
            self.word_frames().T,
            acoustics.phones.silence,
        )
        position = Position.BEGIN * np.isin(starts, word_starts) + Position.END * np.isin(ends, word_ends)
        by_phone = np.c_[np.r_[silence, phone[:-1]], 1 + phone * POSITIONS + position, np.r_[phone[1:], silence]]
        stayed = np.ones(self.length, np.int32)
        stayed[self.frames[self.units >= 0]] = 0
        return np.c_[np.repeat(by_phone, ends - starts, axis=0), acoustics.unit_owners[1][self.unit_by_frame()], stayed]


def transcript_network(
    words: Sequence[str], spoken: Sequence[Sequence[Pronunciation]], acoustics: Acoustics
) -> Network:
    """The graph of one transcript. Its i-th word has label i + 1."""
    steps = np.arange(len(words))
    g = ArcTable.build(
        start=0, final=np.r_[np.full(len(words), np.inf), 0], source=steps, target=steps + 1, input=steps + 1
    )
    lexicon = acoustics.pronounce(["", *words], [(), *spoken])
    return expand_hc(compose_lg(lexicon, g), acoustics.tying, acoustics.topology)


def best_states(network: Network, scores: Callable[[], Iterable[Array]], acoustic_scale: float) -> StatePath:
    """Viterbi alignment to `scores()`, which has the columns `network.units`. The beam widens as needed."""
    # With its own index as the label of every arc, the decoder's history is the state sequence.
    records = network.records.copy()
    arcs = np.delete(np.arange(len(records)), network.headers())
    records.view(LINK)["label"][arcs, 0] = arcs << 1
    traced = Graph(replace(network, records=records), ())
    for beam in _BEAMS:
        decoder = Decoder(traced, SearchOptions(beam, 20_000, acoustic_scale))
        for block in scores():
            decoder.advance(block)
        if (steps := decoder.final_steps()) is not None:
            links = network.links.take(steps["label"][1:-1] >> 1)
            units = np.where(links["column"] < 0, -1, network.units[links["column"].clip(0)])
            return StatePath(
                steps["frame"][1:-1],
                units,
                links["label"],
                steps["acoustic"][1:-1],
                decoder.frames,
                steps["acoustic"][-1],
            )
    raise CorpusError("the transcript does not fit the audio")
