"""Reachability in a transducer."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array, offsets
from wfst_asr.fst.table import ArcTable
from wfst_asr.kernels import for_steps, lean_kernel

UNREACHED, ROOT = -2, -1


def arcs_from_start(table: ArcTable) -> Array:
    """For each state, the last arc of a path to it with the fewest arcs."""
    return _search(table.first, np.arange(len(table.arcs)), table.arcs["target"], np.array([table.start]))


def arcs_to_final(table: ArcTable) -> Array:
    """For each state, the first arc of a path from it to a final state with the fewest arcs."""
    targets = table.arcs["target"]
    first = offsets(np.bincount(targets, minlength=table.state_count))
    return _search(first, np.argsort(targets, kind="stable"), table.sources, np.flatnonzero(np.isfinite(table.final)))


def trimmed(table: ArcTable) -> ArcTable:
    """Without the states that no accepted path passes through. The start always stays."""
    useful = (arcs_from_start(table) != UNREACHED) & (arcs_to_final(table) != UNREACHED)
    kept = table.only(useful[table.sources] & useful[table.arcs["target"]])
    useful[table.start] = True
    number = np.cumsum(useful) - 1
    kept.arcs["target"] = number[kept.arcs["target"]]
    return ArcTable(int(number[table.start]), kept.first[np.r_[useful, True]], kept.arcs, table.final[useful])


def longest_paths(table: ArcTable) -> Array:
    """The most arcs on any path into each state, or -1 where a cycle leads to it."""
    targets, length = np.ascontiguousarray(table.arcs["target"]), np.zeros(table.state_count, np.int64)
    unseen, ready = np.bincount(targets, minlength=table.state_count), np.empty(table.state_count, np.int64)
    for_steps(_longest_paths, len(targets))(table.first, targets, unseen, ready, length)
    return np.where(unseen > 0, -1, length)


def _search(first: Array, arcs: Array, far_end: Array, roots: Array) -> Array:
    via, queue = np.full(len(first) - 1, UNREACHED), np.empty(len(first) - 1, np.int64)
    via[roots], queue[: len(roots)] = ROOT, roots
    for_steps(_breadth_first, len(arcs))(first, arcs, np.ascontiguousarray(far_end), via, queue, len(roots))
    return via


@lean_kernel
def _breadth_first(first: Array, arcs: Array, far_end: Array, via: Array, queue: Array, queued: int) -> None:
    done = 0
    while done < queued:
        for index in range(first[queue[done]], first[queue[done] + 1]):
            state = far_end[arcs[index]]
            if via[state] == UNREACHED:
                via[state], queue[queued] = arcs[index], state
                queued += 1
        done += 1


@lean_kernel
def _longest_paths(first: Array, targets: Array, unseen: Array, ready: Array, length: Array) -> None:
    count = 0
    for state in range(len(unseen)):
        ready[count] = state
        count += not unseen[state]
    while count:
        state, count = ready[count - 1], count - 1
        for arc in range(first[state], first[state + 1]):
            target = targets[arc]
            length[target] = max(length[target], length[state] + 1)
            unseen[target] -= 1
            if not unseen[target]:
                ready[count], count = target, count + 1
