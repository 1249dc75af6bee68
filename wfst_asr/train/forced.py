"""Forced alignment: the ordinary search, with the transcript as its grammar."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.compiler.hclg import expand_hc
from wfst_asr.compiler.lg import compose_lg
from wfst_asr.decoder.decoder import SearchOptions
from wfst_asr.decoder.states import StateDecoder, StatePath
from wfst_asr.errors import CorpusError
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.network import Network
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.phones import POSITIONS, Position

_BEAMS = (20.0, 80.0, 400.0)


def transcript_network(
    words: Sequence[str], spoken: Sequence[Sequence[Pronunciation]], acoustics: Acoustics
) -> Network:
    """The graph of one transcript. Its i-th word has label i + 1."""
    steps = np.arange(len(words))
    g = ArcTable.build(
        start=0, final=np.r_[np.full(len(words), np.inf), 0], source=steps, target=steps + 1, input=steps + 1
    )
    lexicon = acoustics.pronounce(["", *words], [(), *spoken])
    return expand_hc(acoustics.in_units(compose_lg(lexicon, g)), acoustics.tying, acoustics.topology)


def best_states(
    network: Network, scores: Callable[[], Iterable[Array]], acoustic_scale: float, least_beam: float = 0.0
) -> StatePath:
    """Viterbi alignment to `scores()`, which has the columns `network.units`. The beam widens as needed."""
    for beam in _BEAMS:
        decoder = StateDecoder(network, SearchOptions(max(beam, least_beam), 20_000, acoustic_scale))
        for block in scores():
            decoder.advance(block)
        if path := decoder.finish():
            return path
    raise CorpusError("the transcript does not fit the audio")


def phones_of(path: StatePath, acoustics: Acoustics) -> tuple[Array, Array, Array]:
    """Each phone with its first frame, and the one after its last."""
    (phone_of, state_of), entered = acoustics.unit_owners, path.units >= 0
    phone, state = phone_of[path.units[entered]], state_of[path.units[entered]]
    begins = (np.diff(phone, prepend=-1) != 0) | (np.diff(state, prepend=0) <= 0)
    starts = path.frames[entered][begins]
    return phone[begins], starts, np.r_[starts[1:], path.length]


def contexts_of(path: StatePath, acoustics: Acoustics) -> Array:
    """For each frame: the phone before, the phone's label, the phone after, the state, and 1 if it stayed there."""
    (phone, starts, ends), (word_starts, word_ends) = phones_of(path, acoustics), path.word_frames().T
    position = np.zeros(len(phone), np.int64)
    position[starts.searchsorted(word_starts)] += Position.BEGIN
    position[ends.searchsorted(word_ends)] += Position.END
    silence = acoustics.phones.silence
    by_phone = np.c_[np.r_[silence, phone[:-1]], 1 + phone * POSITIONS + position, np.r_[phone[1:], silence]]
    stayed = np.ones(path.length, np.int32)
    stayed[path.frames[path.units >= 0]] = 0
    return np.c_[np.repeat(by_phone, ends - starts, axis=0), acoustics.unit_owners[1][path.unit_by_frame()], stayed]
