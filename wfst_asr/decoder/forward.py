"""Sums over all paths: the forward algorithm, and the state posteriors that Baum-Welch needs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import AudioError
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import longest_paths
from wfst_asr.graph.network import Network
from wfst_asr.kernels import inner, lean_kernel

MAX_CELLS = 1 << 26
"""Frames times nodes. Both passes are dense, so they are for small graphs such as a transcript's."""


class Occupancy(NamedTuple):
    log_likelihood: float
    posteriors: Array
    """[frames, columns]."""
    stays: Array
    """The expected number of self-loops taken in each column's unit."""


class _Arcs(NamedTuple):
    source: Array
    target: Array
    column: Array
    gain: Array
    epsilons: int
    """The arcs that read nothing come first, in topological order."""


def forward(network: Network, scores: Array, *, graph_scale: float = 1.0) -> float:
    """ln of the summed probability of all paths. `scores` has the columns `network.units`."""
    table, arcs, scores = _prepare(network, scores, graph_scale)
    return float(_pass(table, arcs, scores)[-1, table.final == 0][0])


def forward_backward(network: Network, scores: Array, *, graph_scale: float = 1.0) -> Occupancy | None:
    """None if no path fits the number of frames."""
    table, arcs, scores = _prepare(network, scores, graph_scale)
    alpha, final = _pass(table, arcs, scores), int(table.final.argmin())
    if (total := float(alpha[-1, final])) == -np.inf:
        return None
    gamma, posteriors, stays = np.zeros((2, table.state_count)), np.zeros(scores.shape), np.zeros(scores.shape[1])
    gamma[len(scores) & 1, final] = 1
    _backward(arcs, scores, alpha, gamma, posteriors, stays)
    return Occupancy(total, posteriors, stays)


def _prepare(network: Network, scores: Array, graph_scale: float) -> tuple[ArcTable, _Arcs, Array]:
    table = network.transducer()
    if np.ndim(scores) != 2 or scores.shape[1] != len(network.units) or not (scores < np.inf).all():
        raise AudioError(f"this graph needs finite scores of shape [frames, {len(network.units)}]")
    if len(scores) * table.state_count > MAX_CELLS:
        raise AudioError(f"too long to sum over all paths: frames times nodes is past the limit of {MAX_CELLS:,}")
    epsilons = table.arcs["input"] == 0
    order = np.argsort(
        np.where(epsilons, longest_paths(table.only(epsilons))[table.sources], table.state_count), kind="stable"
    )
    arcs = table.arcs.take(order)
    column = np.searchsorted(network.units, arcs["input"] - 1)
    gain = -graph_scale * arcs["cost"].astype(np.float64)
    return (
        table,
        _Arcs(table.sources[order], arcs["target"].copy(), column, gain, int(epsilons.sum())),
        np.asarray(scores, np.float64, order="C"),
    )


def _pass(table: ArcTable, arcs: _Arcs, scores: Array) -> Array:
    alpha = np.full((len(scores) + 1, table.state_count), -np.inf)
    alpha[0, table.start] = 0
    _forward(arcs, scores, alpha)
    return alpha


@inner
def _log_add(one: float, other: float) -> float:
    gap = abs(one - other)
    return float(max(one, other) + np.log1p(np.exp(-gap))) if gap < 20 else max(one, other)


@lean_kernel
def _forward(arcs: _Arcs, scores: Array, alpha: Array) -> None:
    for frame in range(len(alpha)):
        for arc in range(len(arcs.source) if frame < len(scores) else arcs.epsilons):
            emits = arc >= arcs.epsilons
            arriving = (
                alpha[frame, arcs.source[arc]] + arcs.gain[arc] + (scores[frame, arcs.column[arc]] if emits else 0.0)
            )
            alpha[frame + emits, arcs.target[arc]] = _log_add(alpha[frame + emits, arcs.target[arc]], arriving)


@lean_kernel
def _backward(arcs: _Arcs, scores: Array, alpha: Array, gamma: Array, posteriors: Array, stays: Array) -> None:
    """Hand each node's posterior back along its arcs, in proportion to what they brought it."""
    for frame in range(len(scores), -1, -1):
        for arc in range((len(arcs.source) if frame < len(scores) else arcs.epsilons) - 1, -1, -1):
            emits, source, target, column = arc >= arcs.epsilons, arcs.source[arc], arcs.target[arc], arcs.column[arc]
            mass = gamma[(frame + emits) & 1, target]
            if mass > 1e-12:
                arriving = alpha[frame, source] + arcs.gain[arc] + (scores[frame, column] if emits else 0.0)
                mass *= np.exp(arriving - alpha[frame + emits, target])
                gamma[frame & 1, source] += mass
                if emits:
                    posteriors[frame, column] += mass
                    stays[column] += mass * (source == target)
        for node in range(gamma.shape[1]):
            gamma[(frame + 1) & 1, node] = 0
