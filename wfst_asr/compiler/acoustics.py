"""What the compiler needs to know of an acoustic model."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.context import Tying
from wfst_asr.fst.table import ArcTable
from wfst_asr.hmm import Topology
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.lexicon.pieces import Pieces
from wfst_asr.lexicon.table import PronunciationTable
from wfst_asr.phones import GARBAGE, POSITIONS, PhoneSet, Position


@dataclass(frozen=True, eq=False)
class Acoustics:
    tying: Tying
    topology: Topology
    filler_costs: Mapping[str, float]
    """The cost of each silence or noise phone that may stand between words."""
    word_cost: float = 0.0
    hesitation_costs: Mapping[str, float] = field(default_factory=dict)
    """Phones that also stand between the words of a command, to absorb "uh" and "um"."""
    pieces: Pieces | None = None
    """For a CTC model, whose phones are letters or word pieces."""

    @classmethod
    def of_pieces(cls, pieces: Pieces) -> Acoustics:
        """CTC's rules as C and H, both linear in the pieces. Inside a word, each may follow a blank."""
        count, units, blank = len(pieces.units), np.where(pieces.units < 0, pieces.blank, pieces.units), pieces.blank
        none, free = np.full(count, -1), np.zeros(len(pieces.tokens), np.float32)
        hmms = np.r_[np.c_[units, none, none], np.c_[np.full(count, blank), units, none]].astype(np.int32)
        table = np.repeat(np.arange(count, dtype=np.int32)[:, None], POSITIONS, axis=1)
        table[1:, [Position.INTERNAL, Position.END]] += count  # between words, blanks are silence
        tying = Tying(pieces.phones, np.append(np.int32(0), table)[None, :, None])
        topology = Topology(hmms, free, free, np.repeat([False, True], count))
        return cls(tying, topology, {pieces.phones.fillers[0]: 0.0}, pieces=pieces)

    @property
    def phones(self) -> PhoneSet:
        return self.tying.phones

    @property
    def identity(self) -> list[object]:
        """All of it that a compiled graph's states and costs depend on."""
        return [self.fingerprint, self.filler_costs, self.word_cost, self.topology.loop_cost]

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two models exactly when their units mean the same, so that they can share graphs."""
        digest = hashlib.sha256(" ".join(self.phones.names).encode())
        digest.update(self.tying.hmm_of.tobytes() + self.topology.hmms.tobytes())
        return digest.hexdigest()[:16]

    def in_units(self, transducer: ArcTable) -> ArcTable:
        """L or L∘G as the model hears it. The lexicon of a CTC model has only letters."""
        return self.pieces.respelled(transducer) if self.pieces else transducer

    def plain_hmm(self, phone: str) -> int:
        """The number of a phone's context-free HMM."""
        return int(self.tying.hmm_of[0, self.phones.label(phone, Position.FILLER), 0])

    @cached_property
    def plain_hmms(self) -> Array:
        """The units of each phone's context-free HMM, as [phones, states] padded with -1."""
        return np.asarray(self.topology.hmms[self.tying.hmm_of[0, 1 + Position.FILLER :: POSITIONS, 0]])

    @cached_property
    def unit_owners(self) -> tuple[Array, Array]:
        """The phone that each unit belongs to, and which of the phone's states it is."""
        phone_of_hmm = np.zeros(len(self.topology.hmms), np.int32)
        phone_of_hmm[self.tying.hmm_of[:, 1:]] = (np.arange(self.tying.hmm_of.shape[1] - 1) // POSITIONS)[:, None]
        used = np.unique(self.tying.hmm_of[:, 1:])
        row, depth = np.nonzero(self.topology.hmms[used] >= 0)
        phone, state = np.zeros((2, self.topology.unit_count), np.int32)
        units = self.topology.hmms[used[row], depth]
        phone[units], state[units] = phone_of_hmm[used[row]], depth
        if self.pieces:  # CTC's blank is in every HMM, and belongs to none of the pieces
            phone[self.silence_units], state[:] = self.phones.silence, 0
        return phone, state

    @cached_property
    def plain_units(self) -> Array:
        return np.unique(self.plain_hmms[self.plain_hmms >= 0])

    @cached_property
    def silence_units(self) -> Array:
        """The units of silence and noise."""
        units = self.plain_hmms[[self.phones.index[name] for name in self.phones.fillers]]
        return np.unique(units[units >= 0])

    @cached_property
    def talk_units(self) -> Array:
        """Those of the last filler, which can be made to stand for other talk."""
        return self.topology.hmms[self.plain_hmm(self.phones.fillers[-1])]

    def pronounce(
        self, words: Sequence[str], spoken: Sequence[Sequence[Pronunciation]], *, hesitations: bool = False
    ) -> PronunciationTable:
        """L's table for `words`, given how each is `spoken`. The garbage word needs no pronunciation."""
        garbage = [label for label, word in enumerate(words) if word == GARBAGE]
        any_phone = (
            [Pronunciation((name,)) for name in self.phones.names if name not in self.phones.fillers] if garbage else []
        )
        return PronunciationTable.build(
            [any_phone if word == GARBAGE else ways for word, ways in zip(words, spoken, strict=True)],
            self.phones,
            filler_costs={**self.filler_costs, **(self.hesitation_costs if hesitations else {})},
            word_cost=self.word_cost,
            context_free=garbage,
        )
