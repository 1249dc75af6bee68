"""C: which HMM a phone gets between its neighbours."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.fst.table import ArcTable
from wfst_asr.phones import POSITIONS, PhoneSet, Position


@dataclass(frozen=True, eq=False)
class Tying:
    """Maps a phone in context to an HMM. Monophones, diphones and triphones differ in shape only."""

    phones: PhoneSet
    hmm_of: Array
    """int32 [left, phone label, right]. A context axis runs over the phones, or has length 1 if ignored."""

    @classmethod
    def by_phone(cls, phones: PhoneSet, hmm_of: Array) -> Tying:
        """From [left, phone, right], for a model that ignores word position.

        A phone outside any word takes the HMM it has between silences.
        """
        left, _, right = hmm_of.shape
        table = np.repeat(hmm_of[:, :, None, :], POSITIONS, axis=2)
        alone = hmm_of[phones.silence % left, :, phones.silence % right]
        table[:, :, Position.FILLER, :] = alone[:, None]
        return cls(phones, np.pad(table.reshape(left, -1, right), ((0, 0), (1, 0), (0, 0))).astype(np.int32))

    @classmethod
    def monophones(cls, phones: PhoneSet) -> Tying:
        """HMM i for phone i, whatever the context."""
        return cls.by_phone(phones, np.arange(len(phones.names))[None, :, None])

    def contexts(self) -> tuple[Array, Array]:
        """What each label is to its neighbours: its index on the left axis, and on the right axis.

        Fillers count as silence, and so does label 0, which stands for the edge of the utterance.
        """
        phones = self.phones
        seen_as = np.repeat(np.arange(len(phones.names))[:, None], POSITIONS, axis=1)
        seen_as[[phones.index[name] for name in phones.fillers]] = phones.silence
        seen_as[:, Position.FILLER] = phones.silence
        context = np.r_[phones.silence, seen_as.ravel()].astype(np.int32)
        return context % self.hmm_of.shape[0], context % self.hmm_of.shape[2]

    def arcs_in_context(self, lg: ArcTable) -> int:
        """About how many arcs C∘`lg` has. Each arc is copied for every pair of phones that may stand around it."""
        as_left, as_right = self.contexts()
        (lefts, _, rights), labels, targets = self.hmm_of.shape, lg.arcs["input"], lg.arcs["target"]
        before, after = np.zeros((lg.state_count, lefts), bool), np.zeros((lg.state_count, rights), bool)
        before[targets, as_left[labels]] = after[lg.sources, as_right[labels]] = True
        before[targets[labels == 0]] = after[lg.sources[labels == 0]] = True  # across an epsilon, any may
        copies = before.sum(axis=1).clip(1)[lg.sources] * np.where(labels, after.sum(axis=1).clip(1)[targets], rights)
        return int(copies.sum())

    def transducer(self, labels: Array) -> ArcTable:
        """C for the phone labels in use: HMM + 1 in, phone label out.

        A state holds the last phone and a guess at the next. Composition drops the wrong guesses,
        and in return each HMM lines up with its own phone, so labels do not lag.
        """
        as_left, as_right = self.contexts()
        lefts, rights = np.unique(as_left[np.r_[0, labels]]), np.unique(as_right[np.r_[0, labels]])
        state = np.zeros((self.hmm_of.shape[0], self.hmm_of.shape[2]), np.int32)
        state[np.ix_(lefts, rights)] = 1 + np.arange(len(lefts) * len(rights)).reshape(len(lefts), -1)
        left, label, right = (axis.ravel() for axis in np.meshgrid(np.r_[-1, lefts], labels, rights, indexing="ij"))
        source = np.where(left < 0, 0, state[left, as_right[label]])  # state 0 starts, and has made no guess
        final = np.full(state.max() + 1, np.inf)
        final[np.r_[0, state[lefts, as_right[0]]]] = 0
        return ArcTable.build(
            start=0,
            final=final,
            source=source,
            target=state[as_left[label], right],
            input=self.hmm_of[np.where(left < 0, as_left[0], left), label, right] + 1,
            output=label,
        )
