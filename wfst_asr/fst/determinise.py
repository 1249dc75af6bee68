"""Weighted determinisation that always ends.

OpenFst's may run for ever, cannot be interrupted, and truncates silently when given a bound. This one
counts its work and gives up. It removes epsilon arcs as it goes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.fst.hashing import mix, slot_for
from wfst_asr.fst.table import ARC, ArcTable
from wfst_asr.kernels import inner, kernel, wide

_MEMBER = np.dtype([("state", "i4"), ("cost", "f4")])
_STEPS_PER_UNIT_COST = 4096


class _Work(NamedTuple):
    members: Array
    """The subsets, end to end: states of the input, each with the cost it still owes."""
    member_first: Array
    keys: Array
    table: Array
    distance: Array
    closure: Array
    queue: Array
    moves: Array
    move_costs: Array


def without_epsilons(acceptor: ArcTable) -> ArcTable:
    """For an acceptor whose epsilon arcs lead from no state to more than a few hundred others."""
    ordered = acceptor.sorted_by(acceptor.arcs["input"])
    plain = determinised(ordered, acceptor.state_count + 1, 1_000 * len(acceptor.arcs) + 1_000, merge=False)
    assert plain is not None
    return plain


def determinised(acceptor: ArcTable, most_states: int, most_work: int, *, merge: bool = True) -> ArcTable | None:
    """An equivalent acceptor with no epsilon arcs, or None past either bound. Without `merge`, only that.

    Each state's epsilon arcs must come first.
    """
    states, arcs = acceptor.state_count, len(acceptor.arcs)
    work = _Work(
        members=np.empty(most_work + arcs + 1, _MEMBER),
        member_first=np.zeros(most_states + 3, np.int64),
        keys=np.empty(most_states + 2, np.uint64),
        table=np.zeros(1 << (2 * most_states).bit_length(), np.int32),
        distance=np.full(states, np.inf, np.float32),
        closure=np.empty(states, np.int32),
        queue=np.empty(most_work + arcs + states, np.int32),
        moves=np.empty(arcs, np.int64),
        move_costs=np.empty(arcs, np.float32),
    )
    first, out, final = (
        np.zeros(most_states + 1, np.int64),
        np.empty(most_work + arcs, ARC),
        np.empty(most_states, np.float32),
    )
    count = _subsets(
        acceptor.start, acceptor.first, acceptor.arcs, acceptor.final, merge, most_work, work, first, out, final
    )
    return (
        None if count < 0 else ArcTable(0, first[: count + 1].copy(), out[: first[count]].copy(), final[:count].copy())
    )


@kernel
def _subsets(
    start: int,
    first: Array,
    arcs: Array,
    final: Array,
    merge: bool,
    budget: int,
    work: _Work,
    new_first: Array,
    new_arcs: Array,
    new_final: Array,
) -> int:
    members, member_first, moves, move_costs = work.members, work.member_first, work.moves, work.move_costs
    members[0]["state"], members[0]["cost"], member_first[1] = start, 0, 1
    count, subset, written = 1, 0, 0
    while subset < count:
        reached, budget = _close(first, arcs, subset, budget, work)
        found, new_final[subset] = 0, np.inf
        for index in range(reached):
            state = work.closure[index]
            cost, work.distance[state] = work.distance[state], np.inf
            new_final[subset] = min(new_final[subset], cost + final[state])
            for arc in range(first[state], first[state + 1]):
                if arcs[arc]["input"]:
                    moves[found], move_costs[found] = (
                        wide(arcs[arc]["input"]) << 32 | arcs[arc]["target"],
                        cost + arcs[arc]["cost"],
                    )
                    found += 1
        budget -= found
        if budget < 0:
            return -1

        order, low, shift = np.argsort(moves[:found], kind="mergesort"), 0, 32 * merge
        while low < found:
            high, least = low, np.float32(np.inf)
            while high < found and moves[order[high]] >> shift == moves[order[low]] >> shift:
                high, least = high + 1, min(least, move_costs[order[high]])
            end = member_first[count]
            for index in range(low, high):
                target, owed = moves[order[index]] & 0xFFFFFFFF, move_costs[order[index]] - least
                if index == low or members[end - 1]["state"] != target:
                    members[end]["state"], members[end]["cost"] = target, owed
                    end += 1
                members[end - 1]["cost"] = min(members[end - 1]["cost"], owed)
            key = np.uint64(0)
            for index in range(member_first[count], end):
                key = mix(
                    mix(key, wide(members[index]["state"])),
                    wide(members[index]["cost"] * _STEPS_PER_UNIT_COST + 0.5),
                )
            slot = slot_for(work.table, work.keys, key)
            if not work.table[slot]:
                if count == len(new_final):
                    return -1
                work.table[slot], work.keys[count], member_first[count + 1] = count, key, end
                count += 1
            new = new_arcs[written]
            new["input"] = new["output"] = moves[order[low]] >> 32
            new["cost"], new["target"] = least, work.table[slot]
            written, low = written + 1, high
        subset += 1
        new_first[subset] = written
    return count


@inner
def _close(first: Array, arcs: Array, subset: int, budget: int, work: _Work) -> tuple[int, int]:
    """List in `closure` all that epsilon arcs reach from a subset. Returns how many, and the budget left."""
    distance, queue = work.distance, work.queue
    reached = done = 0
    for index in range(work.member_first[subset], work.member_first[subset + 1]):
        state = work.closure[reached] = queue[reached] = work.members[index]["state"]
        distance[state] = work.members[index]["cost"]
        reached += 1
    queued = reached
    while done < queued and budget >= 0:
        state, arc = queue[done], first[queue[done]]
        while arc < first[state + 1] and not arcs[arc]["input"]:
            target, cost = arcs[arc]["target"], distance[state] + arcs[arc]["cost"]
            if cost < distance[target]:
                if distance[target] == np.inf:
                    work.closure[reached] = target
                    reached += 1
                distance[target], queue[queued] = cost, target
                queued += 1
            arc, budget = arc + 1, budget - 1
        done += 1
    return reached, budget
