"""Viterbi over a passage's frames, for a row of states that may start anywhere."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.kernels import kernel
from wfst_asr.keywords.index import COST_STEPS

_UNLISTED_COST = COST_STEPS // 2
"""Beyond that of the last state that a frame lists."""
_REWARD = COST_STEPS * 7 // 8
"""For each frame. A path lives while its frames have cost less than this, on average, with some slack."""
_SLACK, _DEAD = 10 * COST_STEPS, 1 << 28


def spotted(states: Array, costs: Array, rows: Array, optional: Array, first: Array) -> Array:
    """[candidates, 4]: the row, the first frame, the one after the last, and the cost.

    Row `r` is `rows[first[r] : first[r + 1]]`. A state that is `optional` may be passed over.
    """
    if states.shape != costs.shape or rows.shape != optional.shape or first[-1] != len(rows) or rows.max() > 255:
        raise ValueError("the arrays do not match")
    return np.array(_spot(states, costs, rows, optional, first), np.int64).reshape(-1, 4)


def frame_costs(states: Array, costs: Array, row: Array) -> Array:
    """[frames, len(row)]."""
    every = np.repeat(costs[:, -1:].astype(np.int32) + _UNLISTED_COST, 256, axis=1)
    np.put_along_axis(every, states, costs, axis=1)
    return every[:, row]


def aligned(costs: Array, optional: Array) -> Array:
    """The column of each frame, on the best path from the first column to the last. Empty if there is none."""
    if costs.ndim != 2 or costs.shape[1:] != optional.shape or not costs.size:
        raise ValueError("the arrays do not match")
    return _align(np.ascontiguousarray(costs, np.int32), optional)


@kernel
def _spot(states: Array, costs: Array, rows: Array, optional: Array, first: Array) -> list[int]:
    found, listed, when = [0][:0], np.zeros(256, np.int32), np.full(256, -1, np.int32)
    excess, began = np.full(len(rows), _DEAD), np.zeros(len(rows), np.int64)
    reach, last_found = first[:-1].copy(), np.full(len(first), -1)
    for frame in range(len(costs)):
        for place in range(costs.shape[1]):
            listed[states[frame, place]], when[states[frame, place]] = costs[frame, place], frame
        unlisted = costs[frame, costs.shape[1] - 1] + _UNLISTED_COST
        for row in range(len(first) - 1):
            low, high = first[row], first[row + 1] - 1
            top, reach[row] = min(reach[row] + 2, high), low
            for at in range(top, low - 1, -1):
                best, start = (0, frame) if at == low else (excess[at], began[at])
                if at > low and excess[at - 1] < best:
                    best, start = excess[at - 1], began[at - 1]
                if at > low + 1 and optional[at - 1] and excess[at - 2] < best:
                    best, start = excess[at - 2], began[at - 2]
                best += listed[rows[at]] if when[rows[at]] == frame else unlisted
                is_alive = best < _SLACK + _REWARD * min(frame - start, 4 * (at - low))
                excess[at], began[at] = best if is_alive else _DEAD, start
                reach[row] = max(reach[row], at if is_alive else low)
            if excess[high] < _REWARD * (frame + 1 - began[high]):
                before = last_found[row]
                if before < 0 or found[before + 2] <= began[high]:
                    last_found[row] = len(found)
                    found.extend([row, int(began[high]), frame + 1, int(excess[high])])
                elif excess[high] <= found[before + 3] + (frame + 1 - found[before + 2]) * _REWARD // 4:
                    found[before + 1], found[before + 2], found[before + 3] = began[high], frame + 1, excess[high]
    return found


@kernel
def _align(costs: Array, optional: Array) -> Array:
    frames, count = costs.shape
    total, moves = np.full(count, _DEAD, np.int32), np.zeros((frames, count), np.int8)
    total[0] = costs[0, 0]
    for frame in range(1, frames):
        for at in range(count - 1, -1, -1):
            for move in range(1, min(at, 1 + optional[at - 1]) + 1):
                if total[at - move] < total[at - moves[frame, at]]:
                    moves[frame, at] = move
            total[at] = total[at - moves[frame, at]] + costs[frame, at]
    path, at = np.zeros(frames if total[-1] < _DEAD else 0, np.int64), count - 1
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = at
        at -= moves[frame, at]
    return path
