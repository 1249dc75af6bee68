"""The kernels behind `Lattice`. Those that make edges return float64 rows with the fields of an edge."""

from __future__ import annotations

import heapq

import numpy as np

from wfst_asr.fst.hashing import mix
from wfst_asr.graph.network import BOUNDARY
from wfst_asr.kernels import Array, kernel, wide
from wfst_asr.lm.model import END, START, Trie, step, step_and_forget


@kernel
def _with_room(rows: Array, needed: int) -> Array:
    grown = np.empty((2 * needed, rows.shape[1]))
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            grown[row, column] = rows[row, column]
    return grown


@kernel
def word_edges(traces: Array, slack: Array, beam: float) -> tuple[Array, Array]:
    """Make each boundary trace a node, and the cheapest way between two of them by each word an edge.

    Every trace gets the list of ways to reach it from the boundary before: in order of (boundary, word),
    each with how much more it costs, in all and acoustically, than the best.
    """
    ways, edges = np.empty((1024, 3)), np.empty((1024, 5))
    first, end = np.zeros(len(traces), np.int64), np.zeros(len(traces), np.int64)
    boundaries, frames = np.empty(len(traces), np.int64), np.empty(len(traces), np.int32)
    nodes = used = count = 0
    for index in range(len(traces)):
        trace = traces[index]
        low, high = first[trace["previous"]], end[trace["previous"]]
        rival, rival_end = (first[trace["rival"]], end[trace["rival"]]) if trace["rival"] >= 0 else (0, 0)
        if used + high - low + rival_end - rival >= len(ways):
            ways = _with_room(ways, used + high - low + rival_end - rival)
        first[index] = used
        if trace["rival"] < 0 and trace["label"] & BOUNDARY:
            if count + high - low > len(edges):
                edges = _with_room(edges, count + high - low)
            for way in range(low, high):
                if ways[way, 1] + slack[index] <= beam:
                    source, word = divmod(int(ways[way, 0]), 1 << 26)
                    origin = traces[boundaries[source]]
                    acoustic = trace["acoustic"] - origin["acoustic"] + ways[way, 2]
                    graph = trace["cost"] - origin["cost"] + ways[way, 1] - acoustic
                    edges[count, 0], edges[count, 1], edges[count, 2], edges[count, 3], edges[count, 4] = (
                        source,
                        nodes,
                        word,
                        graph,
                        acoustic,
                    )
                    count += 1
            ways[used, 0], ways[used, 1], ways[used, 2] = nodes << 26 | trace["label"] >> 1, 0, 0
            boundaries[nodes], frames[nodes] = index, trace["frame"]
            nodes, used = nodes + 1, used + 1
        else:
            while low < high or rival < rival_end:
                if rival == rival_end or (low < high and ways[low, 0] <= ways[rival, 0]):
                    key, extra, acoustic = (
                        ways[low, 0] + (trace["label"] >> 1 if trace["rival"] < 0 else 0),
                        ways[low, 1],
                        ways[low, 2],
                    )
                    low += 1
                else:
                    key, extra, acoustic = (
                        ways[rival, 0],
                        ways[rival, 1] + trace["cost"],
                        ways[rival, 2] + trace["acoustic"],
                    )
                    rival += 1
                if used > first[index] and ways[used - 1, 0] == key:
                    if extra < ways[used - 1, 1]:
                        ways[used - 1, 1], ways[used - 1, 2] = extra, acoustic
                elif extra + slack[index] <= beam:
                    ways[used, 0], ways[used, 1], ways[used, 2] = key, extra, acoustic
                    used += 1
        end[index] = used
    return edges[:count], frames[:nodes]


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
    chances = np.zeros(len(words))
    for index in range(len(edges)):
        edge = edges[index]
        if posteriors[index] > 1e-5:
            at = np.searchsorted(middles, frames[edge["source"]])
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
        for onward in range(first[node], first[node + 1]):
            taken = edges[onward]
            detour = remaining[taken["target"]] + taken["graph"] + taken["acoustic"] - remaining[node]
            longer = mix(words, wide(taken["word"])) if taken["word"] else words
            heapq.heappush(queue, (bound + detour, depth - 1, longer, onward, len(steps) - 1))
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
) -> tuple[Array, Array]:
    """Split each node by its histories in two models, adding the one's costs and taking away the other's.

    Also returns the node that each new node came from.
    """
    last = len(first) - 2
    head = np.full(last + 1, -1)
    best = np.full(last + 1, np.inf)
    splits = np.empty((1024, 5))  # next split of the same node, new history, old history, cost so far, final number
    splits[0, 0], splits[0, 1], splits[0, 2], splits[0, 3], head[0] = -1, START, START, 0, 0
    rows, origins = np.empty((1024, 5)), [0][:0]
    made, count = 1, 0
    for node in range(last + 1):
        split = head[node]
        while split >= 0:
            splits[split, 4] = -1
            if splits[split, 3] <= best[node] + beam:
                splits[split, 4] = len(origins)
                origins.append(node)
                if made + first[node + 1] - first[node] > len(splits):
                    splits = _with_room(splits, made + first[node + 1] - first[node])
                if count + first[node + 1] - first[node] > len(rows):
                    rows = _with_room(rows, count + first[node + 1] - first[node])
                for index in range(first[node], first[node + 1]):
                    edge, history, old_history = edges[index], int(splits[split, 1]), int(splits[split, 2])
                    graph, target = float(edge["graph"]), edge["target"]
                    if edge["word"]:
                        cost, history = step_and_forget(new, history, wide(new_labels[edge["word"]]))
                        old_cost, old_history = step_and_forget(old, old_history, wide(old_labels[edge["word"]]))
                        graph += cost - old_share * old_cost
                    if target == last:
                        graph += step(new, history, wide(END))[0] - old_share * step(old, old_history, wide(END))[0]
                        history = old_history = 0
                    total = splits[split, 3] + graph + edge["acoustic"]
                    if total > best[target] + beam:
                        continue
                    best[target], reached = min(best[target], total), head[target]
                    while reached >= 0 and (splits[reached, 1] != history or splits[reached, 2] != old_history):
                        reached = int(splits[reached, 0])
                    if reached < 0:
                        splits[made, 0], splits[made, 1], splits[made, 2], splits[made, 3] = (
                            head[target],
                            history,
                            old_history,
                            total,
                        )
                        reached = head[target] = made
                        made += 1
                    splits[reached, 3] = min(splits[reached, 3], total)
                    rows[count, 0], rows[count, 1], rows[count, 2] = splits[split, 4], reached, edge["word"]
                    rows[count, 3], rows[count, 4] = graph, edge["acoustic"]
                    count += 1
            split = int(splits[split, 0])
    for row in range(count):
        rows[row, 1] = splits[int(rows[row, 1]), 4]
    return rows[:count], np.array(origins)
