"""Packing any transducer from units to words, for cascades with a stage of the user's own."""

from __future__ import annotations

import numpy as np

from wfst_asr.errors import GraphError
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import longest_paths
from wfst_asr.graph.network import BOUNDARY, LINK, NODE, Network
from wfst_asr.kernels import Array, offsets
from wfst_asr.storage import within


def pack(hclg: ArcTable, unit_count: int, word_count: int, silent_units: Array) -> Network:
    """Pack a transducer with unit + 1 in and words out.

    Each state becomes a junction, and each unit that enters a state an emitting node in front of it.
    A word is timed from its label to the next label or silent unit.
    """
    arcs, states = hclg.arcs, hclg.state_count
    if not (within(arcs["input"], 0, unit_count + 1) and within(arcs["output"], 0, word_count)):
        raise GraphError(f"input labels must be at most {unit_count} (unit + 1) and output labels below {word_count}")
    unit, emits = arcs["input"].astype(np.int64) - 1, arcs["input"] > 0
    rank = longest_paths(hclg.only(~emits)) + 1
    if not rank.all():
        raise GraphError("the transducer has a cycle of epsilon arcs; remove it with rmepsilon")

    # Nodes are numbered: start, final, junctions, emitting nodes.
    entered, node_of_arc = np.unique(
        arcs["target"][emits].astype(np.int64) * unit_count + unit[emits], return_inverse=True
    )
    target = arcs["target"] + 2
    target[emits] = 2 + states + node_of_arc
    finals = np.flatnonzero(np.isfinite(hclg.final))
    source = np.r_[0, hclg.sources + 2, finals + 2, 2 + states + np.arange(len(entered))]
    target = np.r_[hclg.start + 2, target, np.ones_like(finals), entered // unit_count + 2]
    column = np.r_[-1, -2 - rank.max(), -1 - rank, entered % unit_count]
    marked = (arcs["output"] > 0) | (np.isin(unit, silent_units) & (hclg.sources != arcs["target"]))
    others = np.zeros(len(finals) + len(entered), np.int32)

    counts = np.bincount(source, minlength=len(column))
    positions = offsets(counts + 1)
    records = np.zeros((positions[-1], 4), np.int32)
    nodes, links, headers = records.view(NODE)[:, 0], records.view(LINK)[:, 0], positions[:-1]
    nodes["arcs"][headers], nodes["loop_cost"][headers], nodes["column"][headers] = counts, np.inf, column.clip(0)
    where = np.empty(len(source), np.int64)
    order = np.argsort(source, kind="stable")
    where[order] = np.arange(len(source)) + source[order] + 1
    links["target"][where], links["column"][where] = target, column[target]
    links["cost"][where] = np.r_[0, arcs["cost"], hclg.final[finals], np.zeros(len(entered))]
    links["label"][where] = np.r_[0, arcs["output"] << 1 | marked * BOUNDARY, others]
    return Network.assemble(records, headers.astype(np.uint32), 1, int(rank.max()) + 2, unit_count)
