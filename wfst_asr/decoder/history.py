"""A search's back-pointers: following them, and keeping them few."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.fst.hashing import mix
from wfst_asr.kernels import inner, kernel, lean_kernel, wide

CROSSING = np.dtype(
    [("previous", "i4"), ("mark", "i4"), ("label", "i4"), ("frame", "i4"), ("cost", "f8"), ("acoustic", "f8")]
)
"""A path crossed an arc with `label`, after `frame` frames and at these total costs. `mark` is `CROSSED`."""

MERGE = np.dtype(
    [("winner", "i4"), ("loser", "i4"), ("unused", "i4"), ("frame", "i4"), ("margin", "f8"), ("acoustic_margin", "f8")]
)
"""Two paths met after `frame` frames, and `loser` lost by `margin`. These make the lattice."""

WINDOW_FRAMES, MOST_MERGES = 100, 2_500
"""A lattice keeps at most that many merges in each window. Speech has a few hundred, and noise could have millions."""

CROSSED = -1
_STEPS_PER_UNIT_COST = 64


class History(NamedTuple):
    """One array of records, seen as either kind. Record 0 is the crossing that starts every path.

    Both kinds begin with the record before them on the best path, so `previous` may be followed blindly.
    """

    crossings: Array
    merges: Array

    @classmethod
    def of(cls, crossings: Array) -> History:
        return cls(crossings, crossings.view(MERGE))


@inner
def is_merge(history: History, record: int) -> bool:
    return bool(history.crossings[record]["mark"] != CROSSED)


@kernel
def crossings_before(history: History, last: int) -> Array:
    """The crossings on the best path to `last`, oldest first."""
    count, record = 0, last
    while record > 0:
        count += not is_merge(history, record)
        record = history.crossings[record]["previous"]
    found = np.empty(count, np.int32)
    record = last
    while record > 0:
        if not is_merge(history, record):
            count -= 1
            found[count] = record
        record = history.crossings[record]["previous"]
    return found


class Pruned(NamedTuple):
    records: Array
    slack: Array
    """How much more the best path through each record costs than the best of all."""
    ends: Array
    """The new index of each end."""


def pruned(records: Array, ends: Array, lattice_beam: float) -> Pruned:
    """Keep the records that lie within `lattice_beam` of the best path to one of `ends`."""
    slack, (near, moved_to) = np.full(len(records), np.inf, np.float32), np.empty((2, len(records)), np.int32)
    slack[ends] = 0
    count = _near_the_best(History.of(records), float(lattice_beam), slack, near)
    kept = np.empty(count + 1, CROSSING)
    count = _copy(History.of(records), near[:count], float(lattice_beam), slack, moved_to, History.of(kept))
    return Pruned(kept[:count], slack[:count], moved_to[ends])


def thinned(history: Pruned, lattice_beam: float, most: int = MOST_MERGES, before_frame: float = np.inf) -> Pruned:
    """Drop the merges that only change the times of words, and then the worst of any window that has over `most`.

    Merges from `before_frame` on are not counted: most of those lie on paths that the search is about to give up.
    """
    _drop_retimings(History.of(history.records), np.empty(len(history.records), np.uint64))
    history = pruned(history.records, history.ends, lattice_beam)
    merges = history.records.view(MERGE)
    places = np.flatnonzero((merges["loser"] != CROSSED) & (merges["frame"] < before_frame))
    windows = merges["frame"][places] // WINDOW_FRAMES
    crowded = np.flatnonzero(np.bincount(windows) > most)
    for start, end in windows.searchsorted(np.c_[crowded, crowded + 1]):
        own = places[start:end]
        detours = history.slack[own] + merges["margin"][own]
        merges["margin"][own[detours.argpartition(most)[most:]]] = np.inf
    return pruned(history.records, history.ends, lattice_beam) if len(crowded) else history


@lean_kernel
def _near_the_best(history: History, lattice_beam: float, slack: Array, near: Array) -> int:
    """List those records, newest first, and return their number. `slack` comes in as 0 at the ends alone."""
    count = 0
    for record in range(len(slack) - 1, 0, -1):
        if slack[np.uint64(record)] <= lattice_beam:
            previous, merge = history.crossings[record]["previous"], history.merges[record]
            slack[previous], near[count], count = min(slack[previous], slack[record]), record, count + 1
            if is_merge(history, record):
                slack[merge["loser"]] = min(slack[merge["loser"]], slack[record] + merge["margin"])
    return count


@lean_kernel
def _copy(history: History, near: Array, lattice_beam: float, slack: Array, moved_to: Array, kept: History) -> int:
    """Without the merges whose loser has gone. Returns the number of records, and moves `slack` along with them."""
    kept.crossings[0], moved_to[0], count = history.crossings[0], 0, 1
    for record in near[::-1]:
        kept.crossings[count] = history.crossings[record]
        merge = kept.merges[count]
        merge["winner"] = moved_to[merge["winner"]]  # or a crossing's `previous`
        if is_merge(history, record):
            if slack[record] + merge["margin"] > lattice_beam or moved_to[merge["loser"]] == merge["winner"]:
                moved_to[record] = merge["winner"]
                continue
            merge["loser"] = moved_to[merge["loser"]]
        slack[count], moved_to[record], count = slack[record], count, count + 1
    return count


@lean_kernel
def _drop_retimings(history: History, readings: Array) -> None:
    """Give an infinite margin to each loser that has its winner's words, and differs only in their times. Most do.

    `readings` gets a hash of the word sequences that lead to each record, and of how far each is behind.
    """
    readings[0] = 0
    for record in range(1, len(readings)):
        crossing, merge = history.crossings[record], history.merges[record]
        own = readings[crossing["previous"]]
        if not is_merge(history, record):
            readings[record] = mix(own, crossing["label"] >> 1) if crossing["label"] >> 1 else own
        elif readings[merge["loser"]] == own:
            readings[record], merge["margin"] = own, np.inf
        else:
            readings[record] = mix(own + own + readings[merge["loser"]], wide(merge["margin"] * _STEPS_PER_UNIT_COST))


@kernel
def common_ancestor(history: History, tokens: Array) -> int:
    """The latest record that the best paths of all tokens share."""
    crossings = history.crossings
    reached = np.zeros(len(crossings), np.bool_)
    branches = 0
    for token in tokens:
        branches += not reached[token["backpointer"]]
        reached[token["backpointer"]] = True
    for record in range(len(crossings) - 1, 0, -1):
        if reached[record]:
            if branches == 1:
                return record
            branches -= reached[crossings[record]["previous"]]
            reached[crossings[record]["previous"]] = True
    return 0


@lean_kernel
def force_agreement(history: History, tokens: Array, frame: int) -> int:
    """Keep the tokens whose history up to `frame` is that of the best, and return their number."""
    kept = agreed = 0
    for index in range(len(tokens)):
        record = wide(tokens[index]["backpointer"])
        while record > 0 and (is_merge(history, record) or history.crossings[record]["frame"] > frame):
            record = history.crossings[record]["previous"]
        if index == 0:
            agreed = record
        if record == agreed:
            tokens[kept] = tokens[index]
            kept += 1
    return kept
