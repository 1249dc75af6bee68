"""Packing any transducer from units to words: a cascade with a stage of the user's own, or another toolkit's."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array, offsets, ranges
from wfst_asr.errors import GraphError
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import longest_paths
from wfst_asr.graph.network import BOUNDARY, LINK, NODE, Network
from wfst_asr.io.storage import within

_MOST_COPIED = 4
"""A state's arcs are copied to each node that enters it, unless that makes this many times more than a junction."""


def pack(hclg: ArcTable, unit_count: int, word_count: int, silence_units: Array) -> Network:
    """Pack a transducer with unit + 1 in and words out.

    Each unit that enters a state becomes an emitting node, whose self-loop is the state's own on that unit.
    A word is timed from its label to the next label or unit of silence.
    """
    arcs, states, sources = hclg.arcs, hclg.state_count, hclg.sources
    if not (within(arcs["input"], 0, unit_count + 1) and within(arcs["output"], 0, word_count)):
        raise GraphError(f"input labels must be at most {unit_count} (unit + 1) and output labels below {word_count}")
    unit, emits = arcs["input"].astype(np.int64) - 1, arcs["input"] > 0
    rank = longest_paths(hclg.only(~emits)) + 1
    if not rank.all():
        raise GraphError("the transducer has a cycle of epsilon arcs; remove it with rmepsilon")

    # Nodes are numbered: start, final, a junction for each state, emitting nodes.
    entered, emitting = np.unique(
        arcs["target"][emits].astype(np.int64) * unit_count + unit[emits], return_inverse=True
    )
    state_of, first_emitting = entered // unit_count, 2 + states
    target = arcs["target"] + 2
    target[emits] = first_emitting + emitting
    column = np.r_[-1, -2 - rank.max(), -1 - rank, entered % unit_count]
    is_loop = emits & (sources == arcs["target"]) & (arcs["output"] == 0)
    loop_cost = np.full(len(column), np.inf, np.float32)
    np.minimum.at(loop_cost, target[is_loop], arcs["cost"][is_loop])

    # Each state's ways out: its arcs, and its final weight as an arc to the final node.
    finals = np.flatnonzero(np.isfinite(hclg.final))
    ways = ArcTable.build(
        start=0,
        final=hclg.final,
        source=np.r_[sources, finals],
        target=np.r_[target, np.ones_like(finals)],
        input=np.r_[is_loop, np.zeros_like(finals)],
        output=np.r_[
            arcs["output"] << 1 | ((arcs["output"] > 0) | (np.isin(unit, silence_units) & ~is_loop)) * BOUNDARY,
            np.zeros_like(finals),
        ],
        cost=np.r_[arcs["cost"], hclg.final[finals]],
    )
    leaving, entering = np.diff(ways.first), np.bincount(state_of, minlength=states)
    copied = entering * leaving <= _MOST_COPIED * (entering + leaving)
    needs_junction = ~copied
    needs_junction[np.r_[hclg.start, arcs["target"][~emits]]] = True
    direct, indirect = np.flatnonzero(copied[state_of]), np.flatnonzero(~copied[state_of])
    owners = np.r_[np.flatnonzero(needs_junction), state_of[direct]]
    source = np.repeat(np.r_[2 + np.flatnonzero(needs_junction), first_emitting + direct], leaving[owners])
    taken = ways.arcs.take(ranges(ways.first[owners], leaving[owners]))
    unfolded = (taken["input"] == 0) | (taken["target"] != source)
    source, taken, free = source[unfolded], taken[unfolded], np.zeros(1 + len(indirect), np.int32)
    source = np.r_[source, 0, first_emitting + indirect]
    target = np.r_[taken["target"], 2 + hclg.start, 2 + state_of[indirect]]

    counts, used = (
        np.bincount(source, minlength=len(column)),
        np.r_[True, True, needs_junction, np.ones(len(entered), bool)],
    )
    positions = offsets(counts + used)
    records = np.zeros((positions[-1], 4), np.int32)
    nodes, links, headers = records.view(NODE)[:, 0], records.view(LINK)[:, 0], positions[:-1][used]
    nodes["arcs"][headers], nodes["loop_cost"][headers], nodes["column"][headers] = (
        counts[used],
        loop_cost[used],
        column[used].clip(0),
    )
    where = np.empty(len(source), np.int64)
    where[np.argsort(source, kind="stable")] = ranges(positions[:-1] + 1, counts)
    links["target"][where], links["column"][where] = target, column[target]
    links["cost"][where], links["label"][where] = np.r_[taken["cost"], free], np.r_[taken["output"], free]
    return Network.assemble(records, positions[:-1].astype(np.uint32), 1, int(rank.max()) + 2, unit_count)
