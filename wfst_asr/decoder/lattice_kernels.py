"""The kernels behind `Lattice`."""

from __future__ import annotations

import heapq

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder.history import History, is_merge
from wfst_asr.fst.hashing import mix
from wfst_asr.graph.network import BOUNDARY
from wfst_asr.kernels import inner, kernel, wide
from wfst_asr.lm.model import END, START, Trie, step, step_and_forget

EDGE = np.dtype([("source", "i4"), ("target", "i4"), ("word", "i4"), ("graph", "f4"), ("acoustic", "f4")])
"""A word, or with word 0 a silence or noise. `acoustic` includes the acoustic scale."""

_WAY = np.dtype([("source", "i4"), ("word", "i4"), ("extra", "f8"), ("acoustic_extra", "f8")])
"""A way to a record from lattice node `source`, and how much more it costs than the best way."""

_SPLIT = np.dtype([("next", "i4"), ("new", "i4"), ("old", "i4"), ("node", "i4"), ("cost", "f8")])
"""A lattice node after one pair of n-gram histories. `next` is another of the same node; `node` is its new number."""

MOST_WAYS, MOST_HISTORIES = 512, 32
"""The most edges into a lattice node, and the most n-gram histories that rescoring splits a node into. Speech in noise
has up to 300 edges into a node, and a bound below that costs true commands."""


@kernel
def _with_room(records: Array, needed: int) -> Array:
    grown = np.empty(2 * needed, records.dtype)
    for index in range(len(records)):
        grown[index] = records[index]
    return grown


@inner
def _set_edge(edge: Array, source: int, target: int, word: int, graph: float, acoustic: float) -> None:
    edge["source"], edge["target"], edge["word"], edge["graph"], edge["acoustic"] = (
        source,
        target,
        word,
        graph,
        acoustic,
    )


@inner
def _set_way(way: Array, source: int, word: int, extra: float, acoustic_extra: float) -> None:
    way["source"], way["word"], way["extra"], way["acoustic_extra"] = source, word, extra, acoustic_extra


@kernel
def word_edges(history: History, slack: Array, beam: float) -> tuple[Array, Array]:
    """Make each crossing of a boundary a node, and the cheapest way between two of them by each word an edge.

    Every record gets the list of ways to it from the boundary before, in order of source and word.
    """
    crossings, merges = history
    ways, edges = np.empty(1024, _WAY), np.empty(1024, EDGE)
    first, end = np.zeros(len(crossings), np.int64), np.zeros(len(crossings), np.int64)
    boundaries, frames = np.empty(len(crossings), np.int64), np.empty(len(crossings), np.int32)
    nodes = used = count = 0
    for record in range(len(crossings)):
        crossing, merge, merged = crossings[record], merges[record], is_merge(history, record)
        low, high = first[crossing["previous"]], end[crossing["previous"]]
        lost, lost_end = (first[merge["loser"]], end[merge["loser"]]) if merged else (0, 0)
        if used + high - low + lost_end - lost >= len(ways):
            ways = _with_room(ways, used + high - low + lost_end - lost)
        first[record] = used
        if not merged and crossing["label"] & BOUNDARY:
            if count + high - low > len(edges):
                edges = _with_room(edges, count + high - low)
            for index in range(low, high):
                way = ways[index]
                if way["extra"] + slack[record] <= beam:
                    origin = crossings[boundaries[way["source"]]]
                    acoustic = crossing["acoustic"] - origin["acoustic"] + way["acoustic_extra"]
                    graph = crossing["cost"] - origin["cost"] + way["extra"] - acoustic
                    _set_edge(edges[count], wide(way["source"]), nodes, wide(way["word"]), graph, acoustic)
                    count += 1
            _set_way(ways[used], nodes, crossing["label"] >> 1, 0.0, 0.0)
            boundaries[nodes], frames[nodes] = record, crossing["frame"]
            nodes, used = nodes + 1, used + 1
        else:
            while low < high or lost < lost_end:
                won = lost == lost_end or (low < high and _order_of(ways[low]) <= _order_of(ways[lost]))
                way = ways[low if won else lost]
                word = way["word"] + (0 if merged else crossing["label"] >> 1)
                extra = way["extra"] + (0 if won else merge["margin"])
                acoustic = way["acoustic_extra"] + (0 if won else merge["acoustic_margin"])
                low, lost, last = low + won, lost + (not won), ways[used - 1]
                if used > first[record] and last["source"] == way["source"] and last["word"] == word:
                    if extra < last["extra"]:
                        last["extra"], last["acoustic_extra"] = extra, acoustic
                elif extra + slack[record] <= beam:
                    _set_way(ways[used], wide(way["source"]), word, extra, acoustic)
                    used += 1
            if used - first[record] > MOST_WAYS:
                used = first[record] + _keep_cheapest(ways[first[record] : used])
        end[record] = used
    return edges[:count], frames[:nodes]


@kernel
def _keep_cheapest(ways: Array) -> int:
    """Move the `MOST_WAYS` cheapest to the front, in their old order. Returns their number."""
    cheapest = np.sort(np.argsort(ways["extra"])[:MOST_WAYS])
    for place, index in enumerate(cheapest):
        ways[place] = ways[index]
    return len(cheapest)


@inner
def _order_of(way: Array) -> int:
    return wide(way["source"]) << 32 | way["word"]


@kernel
def sweep(edges: Array, nodes: int, forward: bool, summed: bool) -> Array:
    """The cost from the start to each node, or from each to the end: of the best path, or of all."""
    total = np.full(nodes, np.inf)
    total[0 if forward else -1] = 0
    for index in range(len(edges)):
        edge = edges[index if forward else len(edges) - 1 - index]
        near, far = (edge["source"], edge["target"]) if forward else (edge["target"], edge["source"])
        cost = total[near] + edge["graph"] + edge["acoustic"]
        gain = np.log1p(np.exp(-abs(cost - total[far]))) if summed and abs(cost - total[far]) < 30 else 0.0
        total[far] = min(total[far], cost) - gain
    return total


@kernel
def word_posteriors(edges: Array, frames: Array, posteriors: Array, words: Array, middles: Array) -> Array:
    """For each word of a path, the posterior of all edges that put the same word at its middle."""
    chances, at = np.zeros(len(words)), 0
    for index in range(len(edges)):
        edge = edges[index]
        if posteriors[index] > 1e-5:
            while at and middles[at - 1] >= frames[edge["source"]]:  # edges come nearly in order of time
                at -= 1
            while at < len(words) and middles[at] < frames[edge["source"]]:
                at += 1
            while at < len(words) and middles[at] < frames[edge["target"]]:
                chances[at] = min(chances[at] + posteriors[index] * (words[at] == edge["word"]), 1.0)
                at += 1
    return chances


@kernel
def distinct_paths(edges: Array, first: Array, remaining: Array, wanted: int) -> list[list[int]]:
    """A* over (node, words so far), which meets each word sequence once. Each path lists its edges last first."""
    queue = [(remaining[0], 0, np.uint64(0), -1, -1)]
    visited, steps, paths = {np.uint64(0)}, [(0, 0)][:0], [[0]][:0]
    while queue and len(paths) < wanted:
        bound, depth, words, edge, back = heapq.heappop(queue)
        node = wide(edges[edge]["target"]) if edge >= 0 else 0
        if bound == np.inf or mix(words, node + 1) in visited:
            continue
        visited.add(mix(words, node + 1))
        steps.append((edge, back))
        if node == len(remaining) - 1:
            paths.append([0][:0])
            while edge >= 0:
                paths[-1].append(edge)
                edge, back = steps[back]
        for leaving in range(first[node], first[node + 1]):
            taken = edges[leaving]
            detour = remaining[taken["target"]] + taken["graph"] + taken["acoustic"] - remaining[node]
            longer = mix(words, wide(taken["word"])) if taken["word"] else words
            heapq.heappush(queue, (bound + detour, depth - 1, longer, leaving, len(steps) - 1))
    return paths


@kernel
def compose(
    edges: Array,
    first: Array,
    new: Trie,
    old: Trie,
    new_labels: Array,
    old_labels: Array,
    old_share: float,
    beam: float,
    whole: bool,
) -> tuple[Array, Array]:
    """Split each node by its histories in two models, adding the one's costs and taking away the other's.

    Also returns the node that each new node came from. A word whose label is -1 only ends the history.
    """
    last = len(first) - 2
    head, histories = np.full(last + 1, -1), np.zeros(last + 1, np.int64)
    best = np.full(last + 1, np.inf)
    splits, made_edges, origins = np.zeros(1024, _SPLIT), np.empty(1024, EDGE), [0][:0]
    splits[0]["next"], splits[0]["new"], splits[0]["old"], head[0] = -1, START * whole, START * whole, 0
    made, count = 1, 0
    for node in range(last + 1):
        at, leaving = head[node], first[node + 1] - first[node]
        if histories[node] > MOST_HISTORIES:
            _drop_dearest(splits, at, histories[node])
        while at >= 0:
            if made + leaving > len(splits):
                splits = _with_room(splits, made + leaving)
            if count + leaving > len(made_edges):
                made_edges = _with_room(made_edges, count + leaving)
            split = splits[at]
            at, split["node"] = split["next"], -1
            if split["cost"] > best[node] + beam or split["cost"] == np.inf:
                continue
            split["node"] = len(origins)
            origins.append(node)
            for index in range(first[node], first[node + 1]):
                edge, history, old_history = edges[index], wide(split["new"]), wide(split["old"])
                graph, target = np.float64(edge["graph"]), edge["target"]
                if edge["word"] and new_labels[edge["word"]] < 0:
                    history = old_history = 0
                elif edge["word"]:
                    cost, history = step_and_forget(new, history, wide(new_labels[edge["word"]]))
                    old_cost, old_history = step_and_forget(old, old_history, wide(old_labels[edge["word"]]))
                    graph += cost - old_share * old_cost
                if target == last:
                    graph += whole * (
                        step(new, history, wide(END))[0] - old_share * step(old, old_history, wide(END))[0]
                    )
                    history = old_history = 0
                total = split["cost"] + graph + edge["acoustic"]
                if total > best[target] + beam:
                    continue
                best[target], reached = min(best[target], total), head[target]
                while reached >= 0 and (splits[reached]["new"] != history or splits[reached]["old"] != old_history):
                    reached = splits[reached]["next"]
                if reached < 0:
                    fresh = splits[made]
                    fresh["next"], fresh["new"], fresh["old"], fresh["cost"] = head[target], history, old_history, total
                    reached = head[target] = made
                    made += 1
                    histories[target] += 1
                splits[reached]["cost"] = min(splits[reached]["cost"], total)
                acoustic = np.float64(edge["acoustic"])
                _set_edge(made_edges[count], wide(split["node"]), reached, wide(edge["word"]), graph, acoustic)
                count += 1
    for index in range(count):
        made_edges[index]["target"] = splits[made_edges[index]["target"]]["node"]
    return made_edges[:count], np.array(origins)


@kernel
def _drop_dearest(splits: Array, head: int, count: int) -> None:
    """Of the `count` splits in the list at `head`, give all but the `MOST_HISTORIES` cheapest an infinite cost."""
    places, costs = np.empty(count, np.int64), np.empty(count)
    for index in range(count):
        places[index], costs[index] = head, splits[head]["cost"]
        head = wide(splits[head]["next"])
    for index in np.argsort(costs)[MOST_HISTORIES:]:
        splits[places[index]]["cost"] = np.inf
