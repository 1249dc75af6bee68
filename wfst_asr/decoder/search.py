"""The search kernel: token passing over a `Network`, one frame at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfst_asr.kernels import Array, lean_kernel, prefetch

TOKEN = np.dtype([("node", "u4"), ("cost", "f4"), ("acoustic", "f4"), ("trace", "i4")])
"""The best path into a node. Its cost, and the acoustic part of that, count from the frame's best token."""

TRACE = np.dtype(
    [("previous", "i4"), ("rival", "i4"), ("label", "i4"), ("frame", "i4"), ("cost", "f8"), ("acoustic", "f8")]
)
"""A step of history; trace 0 starts every path. There are two kinds.

Where `rival` is -1, a path crossed an arc with `label`, after `frame` frames and at these total costs.
Otherwise two paths met, `previous` won, and the costs are by how much `rival` lost. Those make the lattice.
"""

STATE = np.dtype(
    [
        ("frame", "i8"),
        ("tokens", "i8"),
        ("traces", "i8"),
        ("stamp", "i8"),
        ("cost", "f8"),
        ("acoustic", "f8"),
        ("reach", "f4"),
        ("final", "i4"),
    ]
)
"""`cost` and `acoustic` are the best token's totals. `reach` is the beam as max-active has narrowed it."""

DONE, TOKENS_FULL, TRACES_FULL = 0, 1, 2

BINS = 512
_BEAM_RECOVERY = 0.5
_PREFETCH_AHEAD = 12


class Settings(NamedTuple):
    beam: np.float32
    max_active: int
    acoustic_scale: np.float32
    lattice_beam: np.float32
    final_node: int
    trace_arcs: bool
    """Trace every arc, with its index in place of its label, so that the history is the state sequence."""


class Workspace(NamedTuple):
    """The memory of one stream. Its size follows the number of tokens, not the size of the graph."""

    state: Array
    tokens: Array
    successors: Array
    slots: Array
    """Hash table from node to `stamp` + index in `successors`. Raising `stamp` empties it."""
    queue_heads: Array
    queue_links: Array
    """The junctions still to expand in this frame, as one linked list for each rank."""
    histogram: Array
    traces: Array


@lean_kernel
def advance(
    nodes: Array, links: Array, scores: Array, peaks: Array, settings: Settings, space: Workspace, closing: bool
) -> int:
    """Consume `scores`, whose row maxima are `peaks`; a NaN peak skips its frame.

    A frame that finds a buffer full leaves no mark, and can be run again.
    If `closing`, only follow the arcs to junctions, and point `state.final` at the final node's token.
    """
    for frame in range(len(scores)):
        if np.isnan(peaks[frame]):
            space.state[0]["frame"] += 1
            continue
        found = _expand(nodes, links, scores[frame], peaks[frame], settings, space, closing)
        if found < 0:
            return -found
        if not closing:
            _prune(found, settings, space)
    return DONE


@lean_kernel
def _expand(
    nodes: Array, links: Array, scores: Array, peak: np.float32, settings: Settings, space: Workspace, closing: bool
) -> int:
    """Fill `successors` with the next frame's tokens and return their number, or minus what is full."""
    state, tokens, successors, slots, traces = space.state[0], space.tokens, space.successors, space.slots, space.traces
    heads, waiting = space.queue_heads, space.queue_links
    count, trace_count, reach = state["tokens"], state["traces"], state["reach"]
    scale, lattice_beam = -settings.acoustic_scale, settings.lattice_beam
    mask = np.uint32(len(slots) - 1)
    if state["stamp"] > 1 << 30:
        for index in range(len(slots)):
            slots[index] = 0
        state["stamp"] = 0
    stamp = state["stamp"] = state["stamp"] + len(successors)
    for rank in range(len(heads)):
        heads[rank] = -1

    # Self-loops first. They cannot collide, and the best of them sets the cutoff for the rest.
    best = np.float32(np.inf)
    for index in range(count):
        prefetch(nodes, tokens[min(index + _PREFETCH_AHEAD, count - 1)]["node"])
        token, looped = tokens[index], successors[index]
        node = nodes[token["node"]]
        heard = scale * scores[node["column"]]
        looped["node"], looped["trace"] = token["node"], token["trace"]
        looped["cost"] = token["cost"] + node["loop_cost"] + heard
        looped["acoustic"] = token["acoustic"] + heard
        best = min(best, looped["cost"])
        slot = np.uint32(token["node"] & mask)
        while slots[slot] >= stamp:
            slot = np.uint32((slot + 1) & mask)
        slots[slot] = stamp + index
    cutoff = np.float32(-np.inf) if closing else best + reach
    junction_cutoff = np.float32(np.inf) if closing else reach
    least_heard = scale * peak

    # Then the arcs of every token, and of every junction that those reach, lowest rank first.
    found, index, rank = count, 0, 0
    state["final"] = -1
    while True:
        if index < count:
            token = tokens[index]
            source_cost = token["cost"]
            index += 1
        else:
            while rank < len(heads) and heads[rank] < 0:
                rank += 1
            if rank == len(heads):
                break
            junction = heads[rank]
            heads[rank] = waiting[junction]
            token = successors[junction]
            source_cost = token["cost"]
            if closing and token["node"] == settings.final_node:
                state["final"] = junction
            else:
                token["cost"] = np.inf  # a junction does not outlive its frame
        source_acoustic, source_trace = token["acoustic"], token["trace"]
        first = np.uint32(token["node"] + 1)
        arcs = nodes[token["node"]]["arcs"]
        if found + arcs > len(successors):
            return -TOKENS_FULL
        if trace_count + 2 * arcs > len(traces):
            return -TRACES_FULL
        traced_label = traced = 0

        for arc in range(first, first + arcs):
            link = links[np.uint32(arc)]
            cost, acoustic, column = source_cost + link["cost"], source_acoustic, link["column"]
            if column >= 0:
                if cost + least_heard >= cutoff:
                    break
                heard = scale * scores[np.uint32(column)]
                cost += heard
                if cost >= cutoff:
                    continue
                acoustic += heard
                cutoff = min(cutoff, cost + reach)
            elif cost >= junction_cutoff:
                continue

            target = link["target"]
            slot = np.uint32(target & mask)
            while slots[slot] >= stamp and successors[np.uint32(slots[slot] - stamp)]["node"] != target:
                slot = np.uint32((slot + 1) & mask)
            if slots[slot] >= stamp:
                holder = successors[np.uint32(slots[slot] - stamp)]
                if cost >= holder["cost"] + lattice_beam:
                    continue
            else:
                prefetch(nodes, target)
                slots[slot] = stamp + found
                holder = successors[np.uint32(found)]
                holder["node"], holder["cost"] = target, np.inf
                if column < 0:
                    waiting[found], heads[-1 - column] = heads[-1 - column], found
                found += 1

            trace, label = source_trace, arc if settings.trace_arcs else link["label"]
            if label:
                if label != traced_label:  # the arcs of a word end share one trace
                    traced_label, traced = label, trace_count
                    step = traces[trace_count]
                    step["previous"], step["rival"], step["label"], step["frame"] = (
                        trace,
                        -1,
                        traced_label,
                        state["frame"],
                    )
                    step["cost"], step["acoustic"] = state["cost"] + source_cost, state["acoustic"] + source_acoustic
                    trace_count += 1
                trace = traced

            margin = holder["cost"] - cost
            if abs(margin) < lattice_beam and trace != holder["trace"]:
                step, wins = traces[np.uint32(trace_count)], margin > 0
                step["previous"] = trace if wins else holder["trace"]
                step["rival"] = holder["trace"] if wins else trace
                step["cost"] = abs(margin)
                step["acoustic"] = holder["acoustic"] - acoustic if wins else acoustic - holder["acoustic"]
                trace = holder["trace"] = trace_count
                trace_count += 1
            if margin > 0:
                holder["cost"], holder["acoustic"], holder["trace"] = cost, acoustic, trace

    state["traces"] = trace_count
    return int(found)


@lean_kernel
def _prune(found: int, settings: Settings, space: Workspace) -> None:
    """Keep the successors inside the beam, at most about `max_active`, as the new tokens."""
    state, tokens, successors, histogram = space.state[0], space.tokens, space.successors, space.histogram
    best, best_index = np.float32(np.inf), 0
    for index in range(found):
        if successors[index]["cost"] < best:
            best, best_index = successors[index]["cost"], index
    state["frame"] += 1
    if best == np.inf:
        state["tokens"] = 0
        return

    width = state["reach"] = settings.beam
    if found > settings.max_active:
        bin_width = min(settings.beam, np.float32(64)) / np.float32(BINS)
        per_cost = np.float32(1) / bin_width
        for number in range(BINS + 1):
            histogram[number] = 0
        for index in range(found):
            histogram[np.uint32(min((successors[index]["cost"] - best) * per_cost, np.float32(BINS)))] += 1
        total = 0
        for number in range(BINS):
            total += histogram[number]
            if total > settings.max_active:
                width = np.float32(number + 1) * bin_width
                state["reach"] = min(width + np.float32(_BEAM_RECOVERY), settings.beam)
                break

    # The best token goes first, so that it tightens the next frame's cutoff at once.
    acoustic = successors[best_index]["acoustic"]
    state["cost"] += best
    state["acoustic"] += acoustic
    tokens[0] = successors[best_index]
    tokens[0]["cost"] = tokens[0]["acoustic"] = 0
    successors[best_index]["cost"] = np.inf
    kept = 1
    for index in range(found):  # no branch: whether a token survives is as good as random
        old, new = successors[index], tokens[np.uint32(kept)]
        new["node"], new["trace"] = old["node"], old["trace"]
        new["cost"], new["acoustic"] = old["cost"] - best, old["acoustic"] - acoustic
        kept += new["cost"] < width
    state["tokens"] = kept
