"""H∘C applied to L∘G by a kernel that writes the packed network directly.

Crossing an arc of L∘G means passing through one HMM, and which one depends on the next phone. So the
arc becomes a tree of HMM states over all the phones that may come next, and each leaf leads on only
to the phones it was built for. States with the same future are made once, whatever came before them.
The cost of the cheapest next phone is pushed into each state, so pruning sees costs one phone early.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.compiler.ports import NO_PORTS, Ports
from wfst_asr.compiler.right_contexts import ANY, RightContexts, right_contexts
from wfst_asr.context import Tying
from wfst_asr.errors import GrammarError
from wfst_asr.fst.hashing import mix, slot_for
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.network import BOUNDARY, LINK, NODE, Network
from wfst_asr.hmm import Topology
from wfst_asr.kernels import inner, lean_kernel, wide
from wfst_asr.phones import POSITIONS, Position

_TREE_NODE = np.dtype(
    [("state", "i4"), ("label", "i4"), ("left", "i4"), ("hmm", "i4"), ("depth", "i4"), ("pushed_cost", "f4")]
)
"""A node yet to be written: state `depth` of `hmm`, for phone `label` on the way to L∘G's `state`.
Label 0 is a junction at `state`, and `hmm` then holds its entry in the `RightContexts` table."""

_GROUP = np.dtype([("key", "u8"), ("unit", "i4"), ("hmm", "i4"), ("cost", "f4")])
_START, _FINAL, _PORT, _ENTRIES = 1, 2, 3, 4
_RECORDS, _NODES, _PENDING = 0, 1, 2
_FILLER, _END = int(Position.FILLER), int(Position.END)


class _Model(NamedTuple):
    hmm_of: Array
    as_left: Array
    hmms: Array
    loop_cost: Array
    exit_cost: Array
    optional_first: Array


class _Output(NamedTuple):
    counts: Array
    nodes: Array
    links: Array
    tree: Array
    keys: Array
    table: Array
    pending: Array
    positions: Array
    groups: Array


def expand_hc(
    lg: ArcTable,
    tying: Tying,
    topology: Topology,
    most_records: int = 125_000_000,
    ports: Ports = NO_PORTS,
    first_port: int = 0,
) -> Network:
    """The packed H∘C∘`lg`. A state of `lg` may have one epsilon arc, as back-off needs, but no cycle of them."""
    as_left, as_right = tying.contexts()
    site = np.full(lg.state_count, -1, np.int32)
    site[first_port : first_port + len(ports.sites)] = ports.sites
    rights, contexts = right_contexts(lg, as_right, site), (tying.hmm_of.shape[0], int(as_right.max()) + 2)
    model = _Model(
        tying.hmm_of, as_left, topology.hmms, topology.loop_cost, topology.exit_cost, topology.optional_first
    )
    capacity = min(1024 + 16 * len(lg.arcs) + 8 * len(ports.entered_at) * contexts[0] * contexts[1], most_records)
    while True:
        records, most_nodes = np.empty((capacity, 4), np.int32), capacity // 2
        output = _Output(
            counts=np.array([0, _ENTRIES + 1, 0]),
            nodes=records.view(NODE).reshape(-1),
            links=records.view(LINK).reshape(-1),
            tree=np.empty(most_nodes, _TREE_NODE),
            keys=np.empty(most_nodes, np.uint64),
            table=np.zeros(1 << (most_nodes * 5 // 4).bit_length(), np.int32),
            pending=np.empty(most_nodes, np.int32),
            positions=np.zeros(most_nodes, np.uint32),
            groups=np.empty(tying.hmm_of.shape[2], _GROUP),
        )
        if _write_nodes(lg.start, ports.entered_at, contexts, rights, model, output):
            size, positions = output.counts[_RECORDS], output.positions
            network = Network.assemble(records[:size], positions, _FINAL, rights.ranks + 1, topology.unit_count)
            return (
                _with_entries(network, positions, (len(ports.entered_at), *contexts))
                if len(ports.entered_at)
                else network
            )
        if capacity == most_records:
            raise GrammarError(f"the graph is past the limit of {most_records * 16 // 10**6:,} MB")
        capacity = min(capacity * 3, most_records)
        del records, output


def _with_entries(network: Network, positions: Array, shape: tuple[int, int, int]) -> Network:
    """The entries are the arcs of a node that nothing leads to, and were labelled with their places in the table."""
    entries, header = np.full(shape, -1, np.int32), int(positions[_ENTRIES])
    arcs = header + 1 + np.arange(network.nodes["arcs"][header])
    entries.flat[network.links["label"][arcs]], network.links["label"][arcs] = arcs, 0
    return replace(network, port=int(positions[_PORT]), entries=entries)


@lean_kernel
def _write_nodes(
    start: int, entered_at: Array, contexts: tuple[int, int], rights: RightContexts, model: _Model, out: _Output
) -> bool:
    """Write every node, depth first so that neighbours lie close in memory. False if out of room."""
    counts, first = out.counts, out.tree[_START]
    first["state"], first["label"], first["left"], first["hmm"], first["pushed_cost"] = (
        start,
        0,
        model.as_left[0],
        rights.first[start],
        0,
    )
    out.pending[0], out.pending[1], out.pending[2] = _FINAL, _PORT, _ENTRIES
    counts[_PENDING] = 4 if len(entered_at) else 2
    out.pending[counts[_PENDING] - 1] = _START
    while counts[_PENDING]:
        counts[_PENDING] -= 1
        number, header = out.pending[counts[_PENDING]], counts[_RECORDS]
        if header >= len(out.nodes) or counts[_NODES] >= len(out.tree):
            return False
        out.positions[number] = header
        counts[_RECORDS] += 1
        node, tree_node = out.nodes[header], out.tree[number]
        node["loop_cost"], node["column"], node["port"] = np.inf, 0, 0
        if number == _ENTRIES:
            for index in range(len(entered_at) * contexts[0] * contexts[1]):
                state, left = wide(entered_at[index // contexts[1] // contexts[0]]), index // contexts[1] % contexts[0]
                _enter_junction(state, left, index % contexts[1] + ANY, 0.0, index, rights, out)
        elif number != _FINAL and number != _PORT:
            if tree_node["label"] == 0:
                site = rights.site[tree_node["state"]]
                if site >= 0:
                    right = rights.options[tree_node["hmm"]]["right"]
                    node["port"] = 1 + (site * contexts[0] + tree_node["left"]) * contexts[1] + right - ANY
                _leave_junction(
                    tree_node["state"],
                    tree_node["left"],
                    tree_node["hmm"],
                    -tree_node["pushed_cost"],
                    rights,
                    model,
                    out,
                )
            else:
                unit = node["column"] = model.hmms[tree_node["hmm"], tree_node["depth"]]
                node["loop_cost"] = model.loop_cost[unit]
                _leave_state(number, model.exit_cost[unit] - tree_node["pushed_cost"], rights, model, out)
        node["arcs"] = counts[_RECORDS] - header - 1
    return True


@inner
def _leave_junction(
    state: int, left: int, entry: int, cost: float, rights: RightContexts, model: _Model, out: _Output
) -> None:
    """Arcs to everything at `state` that starts with the right context of `entry`."""
    option = rights.options[entry]
    if option["final"] < np.inf:
        _add_link(out, _FINAL if rights.site[state] < 0 else _PORT, cost + option["final"], -1 - rights.ranks, 0)
    if rights.backoff[state] >= 0:
        _enter_junction(rights.backoff[state], left, option["right"], cost + rights.backoff_cost[state], 0, rights, out)
    for index in range(option["low"], option["high"]):
        arc = rights.arcs[index]
        target, label, word = wide(arc["target"]), wide(arc["input"]), arc["output"] << 1
        if option["right"] == ANY and (word or (label - 1) % POSITIONS != _FILLER):
            word |= BOUNDARY  # a run of fillers is one segment, so it ends here and not after each
        hmm = wide(model.hmm_of[left, label, 0])
        for depth in range(1 + model.optional_first[hmm]):
            _enter_states(target, label, left, hmm, depth, cost + arc["cost"], word, rights, model, out)


@inner
def _leave_state(number: int, cost: float, rights: RightContexts, model: _Model, out: _Output) -> None:
    """Arcs from an HMM state to the next ones in its phone or, from the last, to what follows the phone."""
    tree_node = out.tree[number]
    state, label, left, hmm = (
        wide(tree_node["state"]),
        wide(tree_node["label"]),
        wide(tree_node["left"]),
        wide(tree_node["hmm"]),
    )
    depth = tree_node["depth"] + 1
    _enter_states(state, label, left, hmm, depth, cost, 0, rights, model, out)
    low, high = _entries_after(label, state, rights)
    for entry in range(low, high):
        right = rights.options[entry]["right"]
        if _same_start(model.hmms, model.hmm_of[left, label, right], hmm, depth + 1) and model.hmms[hmm, depth] < 0:
            if (label - 1) % POSITIONS >= _END:  # many words meet many here, so they meet in a junction
                _enter_junction(state, model.as_left[label], right, cost, BOUNDARY * (right != ANY), rights, out)
            else:
                _leave_junction(state, model.as_left[label], entry, cost, rights, model, out)


@inner
def _enter_states(
    state: int,
    label: int,
    left: int,
    hmm: int,
    depth: int,
    cost: float,
    word: int,
    rights: RightContexts,
    model: _Model,
    out: _Output,
) -> None:
    """An arc to each distinct state at `depth` among the HMMs that agree with `hmm` up to there."""
    groups, count = out.groups, 0
    low, high = _entries_after(label, state, rights)
    for entry in range(low, high):
        option = rights.options[entry]
        other = model.hmm_of[left, label, option["right"]]
        if not _same_start(model.hmms, other, hmm, depth) or model.hmms[other, depth] < 0:
            continue
        unit, index = model.hmms[other, depth], 0
        while index < count and groups[index]["unit"] != unit:
            index += 1
        group = groups[index]
        if index == count:
            group["key"], group["unit"], group["hmm"], group["cost"] = mix(np.uint64(state), label), unit, other, np.inf
            count += 1
        future, later = mix(np.uint64(0), option["right"]), depth
        while model.hmms[other, later] >= 0:
            future, later = mix(future, model.hmms[other, later]), later + 1
        group["key"] += future
        group["cost"] = min(group["cost"], option["cost"])
    for index in range(count):
        group = groups[index]
        node = _node_for(out, group["key"], state, label, left, wide(group["hmm"]), depth, group["cost"])
        _add_link(out, node, cost + group["cost"], wide(group["unit"]), word)


@inner
def _enter_junction(
    state: int, left: int, right: int, cost: float, label: int, rights: RightContexts, out: _Output
) -> None:
    """An arc to the first state, backing off from `state`, that has something to offer `right`."""
    while state >= 0:
        entry, end = rights.first[state], rights.first[state + 1]
        while entry < end and rights.options[entry]["right"] != right:
            entry += 1
        if entry == end:
            return
        option = rights.options[entry]
        if option["low"] < option["high"] or option["final"] < np.inf:
            key = mix(mix(np.uint64(entry), 0), left)
            node = _node_for(out, key, wide(state), 0, wide(left), entry, 0, option["cost"])
            _add_link(out, node, cost + option["cost"], -1 - rights.rank[state], label)
            return
        state, cost = rights.backoff[state], cost + rights.backoff_cost[state]


@inner
def _entries_after(label: int, state: int, rights: RightContexts) -> tuple[int, int]:
    """A filler does not care what follows it, so it takes the state's first entry, which is ANY."""
    first = rights.first[state]
    if (label - 1) % POSITIONS == _FILLER:
        return first, first + 1
    return first + 1, rights.first[state + 1]


@inner
def _same_start(hmms: Array, one: int, other: int, length: int) -> bool:
    depth = 0
    while depth < length and hmms[one, depth] == hmms[other, depth]:
        depth += 1
    return depth == length


@inner
def _node_for(
    out: _Output, key: np.uint64, state: int, label: int, left: int, hmm: int, depth: int, pushed_cost: float
) -> int:
    slot, number = slot_for(out.table, out.keys, key), out.counts[_NODES]
    if not out.table[slot] and number < len(out.tree):
        out.table[slot], out.keys[number], tree_node = number, key, out.tree[number]
        (
            tree_node["state"],
            tree_node["label"],
            tree_node["left"],
            tree_node["hmm"],
            tree_node["depth"],
            tree_node["pushed_cost"],
        ) = (
            state,
            label,
            left,
            hmm,
            depth,
            pushed_cost,
        )
        out.pending[out.counts[_PENDING]] = number
        out.counts[_NODES] += 1
        out.counts[_PENDING] += 1
    return int(out.table[slot])


@inner
def _add_link(out: _Output, node: int, cost: float, column: int, label: int) -> None:
    if out.counts[_RECORDS] < len(out.links):
        link = out.links[out.counts[_RECORDS]]
        link["target"], link["cost"], link["column"], link["label"] = node, cost, column, label
    out.counts[_RECORDS] += 1
