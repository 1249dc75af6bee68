"""Minimisation by Valmari and Lehtinen's refinement of two partitions: of the states, and of the arcs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array, offsets
from wfst_asr.fst.table import ArcTable
from wfst_asr.kernels import inner, lean_kernel, wide

_COST_STEP = 2.0**-14
_SETS, _TOUCHED = 0, 1


class _Partition(NamedTuple):
    """Set `s` is `elements[first[s]:past[s]]`, and starts with its `marked` ones."""

    counts: Array
    elements: Array
    location: Array
    set_of: Array
    first: Array
    past: Array
    marked: Array
    touched: Array

    @classmethod
    def by(cls, keys: Array) -> _Partition:
        set_of = np.unique(keys, return_inverse=True)[1].astype(np.int32)
        elements, edges = np.argsort(set_of, kind="stable").astype(np.int32), offsets(np.bincount(set_of))
        location, first, past, marked, touched = np.zeros((5, len(keys)), np.int32)
        location[elements], sets = np.arange(len(keys)), len(edges) - 1
        first[:sets], past[:sets] = edges[:-1], edges[1:]
        return cls(np.array([sets, 0]), elements, location, set_of, first, past, marked, touched)


def minimised(acceptor: ArcTable) -> ArcTable:
    """A deterministic acceptor with equal states merged. Costs count as labels, so they stay on their arcs."""
    arcs, final = acceptor.arcs.copy(), _rounded(acceptor.final)
    arcs["cost"] = _rounded(arcs["cost"])
    states = _Partition.by(final)
    labels = _Partition.by(arcs["input"].astype(np.int64) << 32 | arcs["cost"].view(np.uint32))
    first_entering = offsets(np.bincount(arcs["target"], minlength=len(final)))
    _refine(states, labels, acceptor.sources, first_entering, np.argsort(arcs["target"], kind="stable"))

    kept = np.sort(np.unique(states.set_of, return_index=True)[1])
    number, is_kept = np.empty(len(kept), np.int32), np.zeros(len(final), bool)
    number[states.set_of[kept]], is_kept[kept] = np.arange(len(kept)), True
    arcs["target"] = number[states.set_of[arcs["target"]]]
    first, start = offsets(np.diff(acceptor.first)[kept]), int(number[states.set_of[acceptor.start]])
    return ArcTable(start, first, arcs[is_kept[acceptor.sources]], final[kept])


def _rounded(costs: Array) -> Array:
    return np.asarray(np.round(costs / _COST_STEP) * _COST_STEP + 0.0, np.float32)  # adding 0 turns -0 into 0


@lean_kernel
def _refine(states: _Partition, arcs: _Partition, sources: Array, first_entering: Array, entering: Array) -> None:
    """Split the states by which have an arc of each set, and the arcs by which lead into each new set of states."""
    block, cord = 1, 0
    while cord < arcs.counts[_SETS]:
        for index in range(arcs.first[cord], arcs.past[cord]):
            _mark(states, wide(sources[arcs.elements[index]]))
        _split(states)
        cord += 1
        while block < states.counts[_SETS]:
            for index in range(states.first[block], states.past[block]):
                state = states.elements[index]
                for arc in range(first_entering[state], first_entering[state + 1]):
                    _mark(arcs, entering[arc])
            _split(arcs)
            block += 1


@inner
def _mark(partition: _Partition, element: int) -> None:
    own, old = partition.set_of[element], partition.location[element]
    new = partition.first[own] + partition.marked[own]
    displaced = partition.elements[old] = partition.elements[new]
    partition.location[displaced] = old
    partition.elements[new], partition.location[element] = element, new
    if not partition.marked[own]:
        partition.touched[partition.counts[_TOUCHED]] = own
        partition.counts[_TOUCHED] += 1
    partition.marked[own] += 1


@inner
def _split(partition: _Partition) -> None:
    """The smaller side of each becomes a new set, which bounds the work by m log n."""
    first, past = partition.first, partition.past
    for index in range(partition.counts[_TOUCHED]):
        old, new = partition.touched[index], partition.counts[_SETS]
        edge, partition.marked[old] = first[old] + partition.marked[old], 0
        if edge == past[old]:
            continue
        if edge - first[old] <= past[old] - edge:
            first[new], past[new], first[old] = first[old], edge, edge
        else:
            first[new], past[new], past[old] = edge, past[old], edge
        for at in range(first[new], past[new]):
            partition.set_of[partition.elements[at]] = new
        partition.counts[_SETS] += 1
    partition.counts[_TOUCHED] = 0
