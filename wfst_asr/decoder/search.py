"""The search kernel: token passing over a `Network`, one frame at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.access import column_of, is_linked, piece_of, prefetch, select, through_port
from wfst_asr.decoder.history import CROSSED, History
from wfst_asr.graph.linking import Linked, Lone
from wfst_asr.graph.network import LINK
from wfst_asr.kernels import inner, lean_kernel, wide

TOKEN = np.dtype([("node", "u4"), ("cost", "f4"), ("acoustic", "f4"), ("backpointer", "i4")])
"""The best path into a node. Its cost, and the acoustic part of that, count from the frame's best token."""

MOVE = np.dtype([("source", "u4"), ("arc", "u4"), ("cost", "f4"), ("acoustic", "f4"), ("link", LINK)])
"""An arc that a token may take, at this total cost. `acoustic` is the arc's own share. `link` is a copy of the arc,
which may have left the cache by the time that it is taken."""

STATE = np.dtype(
    [
        ("frame", "i8"),
        ("tokens", "i8"),
        ("records", "i8"),
        ("stamp", "i8"),
        ("cost", "f8"),
        ("acoustic", "f8"),
        ("adaptive_beam", "f4"),
        ("least_cost", "f4"),
        ("final", "i8"),
    ]
)
"""`cost` and `acoustic` are the best token's totals. The adaptive beam is the beam as max-active has narrowed it.
`least_cost` is that of the best successor so far."""

DONE, TOKENS_FULL, HISTORY_FULL, NOT_FINITE = 0, 1, 2, 3

BINS = 512
_MINUS_INFINITY = -0x7F800001
_BEAM_RECOVERY = 0.5
_PREFETCH_AHEAD, _FIT_IN_CACHE = 12, 400
"""In tokens or moves."""
_RECORDS_A_LINE, _SCORES_A_LINE = 4, 16
"""In a line of the processor's cache."""
_MOST_SEAMS = 16
"""That a path may cross between two frames."""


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
    junctions: Array
    moves: Array
    slots: Array
    """Hash table from node to `stamp` + index in `successors`. Raising `stamp` empties it."""
    queue_heads: Array
    queue_links: Array
    """The junctions still to expand in this frame, as one linked list for each rank."""
    histogram: Array
    history: History


@lean_kernel
def advance(
    graph: Lone | Linked, scores: Array, skipped: Array, settings: Settings, space: Workspace, closing: bool
) -> int:
    """Consume `scores`, passing over the frames that are `skipped`.

    A frame that finds a buffer full leaves no mark, and can be run again.
    If `closing`, only follow the arcs to junctions, and point `state.final` at the final node's token.
    """
    for frame in range(len(scores)):
        peak = _peak(scores[frame])
        if not peak < np.inf:
            return NOT_FINITE
        if skipped[frame]:
            space.state[0]["frame"] += 1
            continue
        found = _expand(graph, scores[frame], peak, settings, space, closing)
        if found < 0:
            return -found
        if not closing:
            _prune(found, settings, space)
    return DONE


@inner
def _peak(scores: Array) -> np.float32:
    """The best score, or NaN if any is. Floats are compared as integers, which vectorises."""
    highest, lowest = np.int32(-(1 << 31)), np.int32((1 << 31) - 1)
    for column in range(len(scores)):
        key = _ordered(np.float32(scores[column]).view(np.int32))
        highest, lowest = max(highest, key), min(lowest, key)
    return np.int32(_ordered(lowest if lowest < _MINUS_INFINITY else highest)).view(np.float32)


@inner
def _ordered(bits: np.int32) -> np.int32:
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inner
def _expand(
    graph: Lone | Linked, scores: Array, peak: np.float32, settings: Settings, space: Workspace, closing: bool
) -> int:
    """Fill `successors` with the next frame's tokens and return their number, or minus what is full."""
    state, successors, junctions, heads = space.state[0], space.successors, space.junctions, space.queue_heads
    if state["stamp"] > 1 << 30:
        for slot in range(len(space.slots)):
            space.slots[slot] = 0
        state["stamp"] = 0
    state["stamp"] += len(successors)
    for rank in range(len(heads)):
        heads[rank] = -1
    state["final"], first_record = -1, state["records"]
    state["least_cost"] = -np.inf if closing else np.inf  # so that when closing, no emitting arc is inside the beam
    junction_cutoff = np.float32(np.inf) if closing else state["adaptive_beam"]

    # The tokens move first, and then the junctions that they reach, one rank at a time.
    # A seam may lead to any rank, so where there are seams the ranks go round until they are empty.
    last_rank, idle = len(heads) * (_MOST_SEAMS if is_linked(graph) else 1), 0
    sources, count, found, rank = space.tokens, state["tokens"], state["tokens"], 0
    while count:
        moves = _list_moves(graph, scores, peak, sources, count, junction_cutoff, not rank, settings, space)
        if moves < 0 or found + moves + 2 > len(successors) or state["records"] + 2 * moves > len(space.history.merges):
            full = TOKENS_FULL if moves < 0 or found + moves + 2 > len(successors) else HISTORY_FULL
            state["records"] = first_record
            return -full
        found = _make_moves(graph, sources, moves, found, settings, space)
        sources, count = junctions, 0
        while not count and rank < last_rank:
            queue, rank = rank % len(heads) if is_linked(graph) else rank, rank + 1
            waiting, heads[queue] = heads[queue], -1
            idle = 0 if waiting >= 0 else idle + 1
            if is_linked(graph) and idle >= len(heads):
                break
            while waiting >= 0:
                junctions[count] = successors[waiting]
                if closing and successors[waiting]["node"] == settings.final_node:
                    state["final"] = waiting
                else:
                    successors[waiting]["cost"] = np.inf  # a junction does not outlive its frame
                waiting, count = space.queue_links[waiting], count + 1
    for queue in range(len(heads) if is_linked(graph) else 0):  # only a loop of empty parts leaves any
        waiting = heads[queue]
        while waiting >= 0:
            successors[waiting]["cost"], waiting = np.inf, space.queue_links[waiting]
    return int(found)


@inner
def _list_moves(
    graph: Lone | Linked,
    scores: Array,
    peak: np.float32,
    sources: Array,
    count: int,
    junction_cutoff: np.float32,
    looping: bool,
    settings: Settings,
    space: Workspace,
) -> int:
    """List the arcs out of `sources` that stay inside the beam. Returns their number, or -1.

    If `looping`, each source also takes its self-loop. The best comes first, and so seeds the cutoff.

    Whether an arc stays inside is as good as random, so it decides no branch: only whether the count goes up.
    """
    state, moves, slots, scale, listed = space.state[0], space.moves, space.slots, -settings.acoustic_scale, 0
    stamp, least, beam, mask = state["stamp"], state["least_cost"], state["adaptive_beam"], np.uint32(len(slots) - 1)
    for index in range(count):
        if index < _prefetching_until(count):
            coming = sources[np.uint32(index + _PREFETCH_AHEAD)]["node"]
            _prefetch_node(graph, coming, 0)
            _prefetch_node(graph, coming, _RECORDS_A_LINE)
            prefetch(slots, np.uint32(coming & mask))
        source = sources[index]
        at, source_cost = source["node"], source["cost"]
        piece = piece_of(graph, at)
        links, node, arc = piece.links, piece.nodes[np.uint32(at - piece.base)], np.uint32(at - piece.base + 1)
        end = arc + node["arcs"]
        if looping:
            prefetch(scores, len(scores) + min(index * _SCORES_A_LINE, len(scores)))  # the next frame's, bit by bit
            acoustic_cost = scale * scores[column_of(graph, piece, node["column"])]
            looped, slot = space.successors[index], np.uint32(at & mask)
            cost = source_cost + node["loop_cost"] + acoustic_cost
            looped["node"], looped["cost"], looped["backpointer"] = at, cost, source["backpointer"]
            looped["acoustic"], least = source["acoustic"] + acoustic_cost, cost if cost < least else least
            while slots[slot] >= stamp:  # self-loops cannot meet, so they need no look-up
                slot = np.uint32((slot + 1) & mask)
            slots[slot] = stamp + index
        if listed + end - arc > len(moves):
            return -1
        while arc < end and links[arc]["column"] < 0:
            move, cost = moves[np.uint32(listed)], source_cost + links[arc]["cost"]
            move["source"], move["arc"], move["cost"], move["acoustic"] = index, arc, cost, 0
            move["link"] = links[arc]
            listed, arc = listed + (cost < junction_cutoff), np.uint32(arc + 1)
        cutoff = least + beam
        dearest = cutoff - source_cost - scale * peak
        while arc < end and links[arc]["cost"] < dearest:  # arcs are in order of cost
            acoustic_cost = scale * scores[column_of(graph, piece, links[arc]["column"])]
            move, cost = moves[np.uint32(listed)], source_cost + links[arc]["cost"] + acoustic_cost
            move["source"], move["arc"], move["cost"], move["acoustic"] = index, arc, cost, acoustic_cost
            move["link"], least = links[arc], cost if cost < least else least
            listed, arc, cutoff = listed + (cost < cutoff), np.uint32(arc + 1), least + beam
    state["least_cost"] = least
    return listed


@inner
def _make_moves(
    graph: Lone | Linked,
    sources: Array,
    count: int,
    found: int,
    settings: Settings,
    space: Workspace,
) -> int:
    """Give each move's node to it if it beats the token there. Returns the new number of successors."""
    state, successors, slots, (crossings, merges) = space.state[0], space.successors, space.slots, space.history
    stamp, records, frame, mask = state["stamp"], state["records"], state["frame"], np.uint32(len(slots) - 1)
    cutoff, crossed_source, crossed_label, crossed = state["least_cost"] + state["adaptive_beam"], 0, 0, 0
    for index in range(count):
        move = space.moves[index]
        source = sources[move["source"]]
        piece = piece_of(graph, source["node"])
        target, seam_cost, column, label_on_arc = through_port(graph, piece, source["node"], move["link"])
        if index < _prefetching_until(count):  # as a rule, that move is in the same piece
            coming = space.moves[np.uint32(index + _PREFETCH_AHEAD)]["link"]["target"] + piece.base
            prefetch(slots, np.uint32(coming & mask))
        cost, acoustic, backpointer = move["cost"], source["acoustic"] + move["acoustic"], source["backpointer"]
        if is_linked(graph):
            cost += seam_cost
            if cost == np.inf:
                continue
        slot = np.uint32(target & mask)
        while slots[slot] >= stamp and successors[np.uint32(slots[slot] - stamp)]["node"] != target:
            slot = np.uint32((slot + 1) & mask)

        if label := wide(move["arc"]) if settings.trace_arcs else label_on_arc:
            if label != crossed_label or move["source"] != crossed_source:  # the arcs of a word end share one record
                crossed_source, crossed_label, crossed, crossing = move["source"], label, records, crossings[records]
                crossing["previous"], crossing["mark"] = backpointer, CROSSED
                crossing["label"], crossing["frame"] = label, frame
                crossing["cost"] = state["cost"] + source["cost"]
                crossing["acoustic"] = state["acoustic"] + source["acoustic"]
                records += 1
            backpointer = np.int32(crossed)

        if slots[slot] < stamp:
            _prefetch_node(graph, target, 0)
            token, slots[slot] = successors[np.uint32(found)], stamp + found
            token["node"], token["cost"], token["acoustic"], token["backpointer"] = target, cost, acoustic, backpointer
            if column < 0:
                _queue(space, column, found)
            found += 1
            continue
        token = successors[np.uint32(slots[slot] - stamp)]
        if is_linked(graph) and column < 0 and token["cost"] == np.inf:  # it has been expanded, and is needed again
            _queue(space, column, slots[slot] - stamp)
        old_cost, old_acoustic, old_backpointer = token["cost"], token["acoustic"], token["backpointer"]
        wins = cost < old_cost  # as good as random, so it decides no branch
        winner, won = select(wins, backpointer, old_backpointer), select(wins, acoustic, old_acoustic)
        token["cost"], token["acoustic"] = select(wins, cost, old_cost), won
        if not settings.lattice_beam > 0:
            token["backpointer"] = winner
            continue

        # The record is always written, and kept only if the two are close.
        merge, last, margin = merges[np.uint32(records)], merges[np.uint32(winner)], abs(old_cost - cost)
        loser, lost = select(wins, old_backpointer, backpointer), select(wins, old_acoustic, acoustic)
        has_met = last["loser"] == loser  # two histories meet frame after frame, and only the closest counts
        is_close = (margin < settings.lattice_beam) & ((select(wins, old_cost, cost) < cutoff) | (column < 0))
        is_kept = is_close & (winner != loser) & (~has_met | (margin < last["margin"]))
        merge["winner"], merge["loser"] = select(has_met, last["winner"], winner), loser
        merge["frame"], merge["margin"], merge["acoustic_margin"] = frame, margin, lost - won
        token["backpointer"], records = select(is_kept, np.int32(records), winner), records + is_kept
    state["records"] = records
    return found


@inner
def _queue(space: Workspace, column: int, successor: int) -> None:
    rank = np.uint32(-1 - column)
    space.queue_links[successor], space.queue_heads[rank] = space.queue_heads[rank], successor


@inner
def _prefetch_node(graph: Lone | Linked, node: int, further: int) -> None:
    piece = piece_of(graph, node)
    prefetch(piece.nodes, np.uint32(node - piece.base) + further)


@inner
def _prefetching_until(count: int) -> int:
    return count - _PREFETCH_AHEAD if count > _FIT_IN_CACHE else 0


@inner
def _prune(found: int, settings: Settings, space: Workspace) -> None:
    """Keep the successors inside the beam, at most about `max_active`, as the new tokens."""
    state, tokens, successors, histogram = space.state[0], space.tokens, space.successors, space.histogram
    best = state["least_cost"]
    state["frame"] += 1
    if best == np.inf:
        state["tokens"] = 0
        return

    width = state["adaptive_beam"] = settings.beam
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
                state["adaptive_beam"] = min(width + np.float32(_BEAM_RECOVERY), settings.beam)
                break

    # The best token goes first, so that it tightens the next frame's cutoff at once.
    best_index = 0  # only in a malformed graph can none have that cost
    while best_index < found - 1 and successors[np.uint32(best_index)]["cost"] != best:
        best_index += 1
    acoustic = successors[best_index]["acoustic"]
    state["cost"] += best
    state["acoustic"] += acoustic
    tokens[0] = successors[best_index]
    tokens[0]["cost"] = tokens[0]["acoustic"] = 0
    successors[best_index]["cost"] = np.inf
    kept = 1
    for index in range(found):  # no branch: whether a token survives is as good as random
        old, new = successors[index], tokens[np.uint32(kept)]
        new["node"], new["backpointer"] = old["node"], old["backpointer"]
        new["cost"], new["acoustic"] = old["cost"] - best, old["acoustic"] - acoustic
        kept += new["cost"] < width
    state["tokens"] = kept
