"""H: the states of each HMM, and how long they last."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.fst.table import ArcTable


@dataclass(frozen=True, eq=False)
class Topology:
    """Left-to-right HMMs over tied states, which are called units: the columns of a score matrix."""

    hmms: Array
    """int32 [HMMs, longest + 1]: the units of each HMM in order, then -1."""
    loop_cost: Array
    """float32 [units]: the cost of staying in a unit for one more frame."""
    exit_cost: Array
    """float32 [units]: the cost of moving on."""
    optional_first: Array
    """bool [HMMs]: whether the first state may be skipped, as CTC's blank may."""

    @classmethod
    def left_to_right(cls, hmms: Array, stay: Array, *, scale: float = 1.0) -> Topology:
        """From rows of units, padded with -1, and each unit's probability of staying.

        `scale` weighs the transitions against the grammar, as the acoustic scale does the scores.
        """
        padded = np.pad(np.asarray(hmms, np.int32), ((0, 0), (0, 1)), constant_values=-1)
        stay = np.asarray(stay, np.float64)
        loop_cost, exit_cost = (-scale * np.log([stay, 1 - stay])).astype(np.float32)
        return cls(padded, loop_cost, exit_cost, np.zeros(len(padded), bool))

    @property
    def unit_count(self) -> int:
        return len(self.loop_cost)

    def transducer(self, used: Array) -> ArcTable:
        """H for the HMMs in `used`: one unit + 1 a frame in, HMM + 1 out.

        State 0 stands between HMMs. Every other state is a state of one HMM, with its self-loop.
        """
        rows, depth = np.nonzero(self.hmms[used] >= 0)
        hmm = used[rows]
        unit, last = self.hmms[hmm, depth], self.hmms[hmm, depth + 1] < 0
        state = np.arange(1, len(unit) + 1)
        entry = (depth == 0) | ((depth == 1) & self.optional_first[hmm])
        next_unit = np.where(last, 0, self.hmms[hmm, depth + 1] + 1)
        return ArcTable.build(
            start=0,
            final=np.r_[0.0, np.full(len(state), np.inf)],
            source=np.r_[np.zeros(entry.sum()), state, state],
            target=np.r_[state[entry], state, np.where(last, 0, state + 1)],
            input=np.r_[unit[entry] + 1, unit + 1, next_unit],
            output=np.r_[hmm[entry] + 1, np.zeros(2 * len(state))],
            cost=np.r_[np.zeros(entry.sum()), self.loop_cost[unit], self.exit_cost[unit]],
        )
