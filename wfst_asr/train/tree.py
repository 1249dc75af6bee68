"""Tying states by phonetic decision trees. The questions come from clustering the phones themselves."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.context import Tying
from wfst_asr.phones import POSITIONS, PhoneSet, Position

_LEFT, _POSITION, _RIGHT = 0, 1, 2
_POSITION_QUESTIONS = np.array([[0, 1, 0, 1, 0], [0, 0, 1, 1, 0], [1, 0, 0, 0, 0], [0, 0, 0, 1, 0]], bool)


class ContextSums(NamedTuple):
    contexts: Array
    """Rows of phone, state, left phone, position, right phone."""
    sums: Array
    """For each: the sums of x², of x, and of 1."""


def tie_states(
    phones: PhoneSet, states: int, seen: ContextSums, *, right: bool, leaves: int, least_frames: float
) -> tuple[Tying, Array]:
    """Grow one tree for each state of each phone, always making the split that gains most.

    Returns the tying and the units of its HMMs. Every context reaches a leaf, whether seen or not.
    """
    count, total = len(phones.names), seen.sums.sum(axis=0)
    floor = 0.01 * _variance(total)
    sets = _phone_sets(seen, count, states, floor)
    questions = [(_LEFT, sets), (_POSITION, _POSITION_QUESTIONS), *[(_RIGHT, sets)] * right]
    axes = np.concatenate([np.full(len(answers), axis) for axis, answers in questions])
    members = [row for _, answers in questions for row in answers]
    says_yes = np.concatenate([answers[:, seen.contexts[:, 2 + axis]] for axis, answers in questions])

    unit = np.arange(count * states).reshape(count, states, 1, 1, 1) + np.zeros(
        (count, POSITIONS, count if right else 1), np.int32
    )
    queue: list[tuple[float, int, int, tuple[int, int], Array]] = []

    def consider(leaf: int, root: tuple[int, int], rows: Array) -> None:
        yes, whole = says_yes[:, rows] @ seen.sums[rows], seen.sums[rows].sum(axis=0)
        gains = _likelihood(yes, floor) + _likelihood(whole - yes, floor) - _likelihood(whole, floor)
        gains[np.minimum(yes[:, -1], whole[-1] - yes[:, -1]) < least_frames] = 0
        if gains.max() > 0:
            heapq.heappush(queue, (-gains.max(), leaf, int(gains.argmax()), root, rows))

    for phone, state in np.ndindex(count, states):
        if phones.names[phone] not in phones.fillers:
            consider(
                phone * states + state,
                (phone, state),
                np.flatnonzero((seen.contexts[:, :2] == (phone, state)).all(axis=1)),
            )
    made = count * states
    while queue and made < leaves:
        _, leaf, question, root, rows = heapq.heappop(queue)
        answer = np.expand_dims(members[question], [axis for axis in range(3) if axis != axes[question]])
        unit[root][(unit[root] == leaf) & answer] = made
        consider(made, root, rows[says_yes[question, rows]])
        consider(leaf, root, rows[~says_yes[question, rows]])
        made += 1

    unit[:, :, :, Position.FILLER] = unit[:, :, phones.silence, Position.SINGLE, phones.silence * right][
        :, :, None, None
    ]
    hmms, hmm_of = np.unique(unit.transpose(2, 0, 3, 4, 1).reshape(-1, states), axis=0, return_inverse=True)
    table = hmm_of.reshape(count, count * POSITIONS, -1).astype(np.int32)
    return Tying(phones, np.pad(table, ((0, 0), (1, 0), (0, 0)))), hmms


def _phone_sets(seen: ContextSums, count: int, states: int, floor: Array) -> Array:
    """Every cluster met while merging the most alike phones, judged by each state in turn, as bool [sets, phones]."""
    by_state = np.zeros((states, count, seen.sums.shape[1]))
    np.add.at(by_state, (seen.contexts[:, 1], seen.contexts[:, 0]), seen.sums)
    sets = list(np.eye(count, dtype=bool))
    for sums in by_state:
        sums = sums / np.maximum(sums[:, -1:], 1) ** 0.5  # rare phones count for more than their frames
        clusters = np.eye(count, dtype=bool)
        while len(clusters) > 2:
            alone = _likelihood(sums, floor)
            loss = (
                alone[:, None] + alone - _likelihood(sums[:, None] + sums, floor) + np.diag(np.full(len(sums), np.inf))
            )
            keep, drop = sorted(np.unravel_index(loss.argmin(), loss.shape))
            sums[keep] += sums[drop]
            clusters[keep] |= clusters[drop]
            sets.append(clusters[keep].copy())
            sums, clusters = np.delete(sums, drop, axis=0), np.delete(clusters, drop, axis=0)
    return np.unique(sets, axis=0)


def _variance(sums: Array) -> Array:
    moments, size = sums / np.maximum(sums[..., -1:], 1e-9), sums.shape[-1] // 2
    return np.asarray(moments[..., :size] - moments[..., size:-1] ** 2)


def _likelihood(sums: Array, floor: Array) -> Array:
    """Of frames under their own Gaussian, up to a constant for each frame."""
    return np.asarray(-0.5 * sums[..., -1] * np.log(np.maximum(_variance(sums), floor)).sum(axis=-1))
