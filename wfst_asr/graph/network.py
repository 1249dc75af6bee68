"""H∘C∘L∘G as the decoder walks it: one array of 16-byte records.

A node is a header followed by its arcs, and is named by the header's index, so expanding a token
touches one place in memory. An *emitting* node is an HMM state: every arc into it reads one frame
of its unit, and its self-loop is only a cost in the header. A *junction* reads nothing. Junctions
are ranked so that arcs between them always lead upwards, and the last is the one final node.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wfst_asr.arrays import Array, ranges
from wfst_asr.fst.table import ArcTable
from wfst_asr.io.storage import require, within
from wfst_asr.kernels import inner, kernel, lean_kernel

NODE = np.dtype([("arcs", "<u4"), ("loop_cost", "<f4"), ("column", "<u4"), ("port", "<u4")])
"""A junction has an infinite `loop_cost` and column 0. At a port, `port` is 1 + the index in `entries` of its site and
contexts; `compiler/ports.py` has the whole story."""

LINK = np.dtype([("target", "<u4"), ("cost", "<f4"), ("column", "<i4"), ("label", "<i4")])
"""An arc. `column` is that of the target's unit, or -1 - rank if the target is a junction."""

BOUNDARY = 1
"""A label is `word << 1 | BOUNDARY`. The bit says that a word or a pause ends just before the arc."""


@dataclass(frozen=True, eq=False)
class Network:
    records: Array
    """int32 [records, 4], to be read through `nodes` and `links`. The start is record 0."""
    final: int
    ranks: int
    units: Array
    """The model's unit for each column. Only these need scoring."""
    unit_count: int
    """How many units the model has."""
    port: int = -1
    """The junction that the arcs out of ports lead to. It leads nowhere."""
    entries: Array = field(default_factory=lambda: np.zeros((0, 0, 0), np.int32))
    """[sites, left context, 1 + right context]: the arc by which another graph comes in, or -1."""

    @classmethod
    def assemble(cls, records: Array, positions: Array, final: int, ranks: int, unit_count: int) -> Network:
        """Finish records whose targets are still node numbers and whose columns are still units."""
        used = np.zeros(unit_count, np.int32)
        nodes, links = records.view(NODE)[:, 0], records.view(LINK)[:, 0]
        _link_and_sort(nodes, links, records, positions, used)
        used[0] |= not used.any()  # junctions name column 0
        _renumber(nodes, links, np.maximum(np.cumsum(used, dtype=np.int32) - 1, 0))
        return cls(records, int(positions[final]), ranks, np.flatnonzero(used).astype(np.int32), unit_count)

    @property
    def nodes(self) -> Array:
        return self.records.view(NODE).reshape(-1)

    @property
    def links(self) -> Array:
        return self.records.view(LINK).reshape(-1)

    def headers(self) -> Array:
        """The index of every node."""
        return np.flatnonzero(_mark_headers(self.nodes))

    def transducer(self, *, boundaries: bool = False) -> ArcTable:
        """The same paths as an ordinary FST: unit + 1 in, words (or whole labels) out, self-loops spelled out."""
        headers = self.headers()
        nodes = self.nodes[headers]
        state = np.zeros(len(self.records), np.int32)
        state[headers] = np.arange(len(headers))
        links = self.links.take(ranges(headers + 1, nodes["arcs"].astype(np.int64)))
        looping = np.flatnonzero(np.isfinite(nodes["loop_cost"]))
        column = np.r_[nodes["column"][looping].astype(np.int32), links["column"]]
        return ArcTable.build(
            start=0,
            final=np.where(headers == self.final, 0, np.inf),
            source=np.r_[looping, np.repeat(np.arange(len(headers)), nodes["arcs"])],
            target=np.r_[looping, state[links["target"]]],
            input=np.where(column < 0, 0, self.units[column.clip(0)] + 1),
            output=np.r_[np.zeros(len(looping), np.int32), links["label"] >> (not boundaries)],
            cost=np.r_[nodes["loop_cost"][looping], links["cost"]],
        )

    def to_arrays(self) -> dict[str, Array]:
        return {
            "records": self.records,
            "units": self.units,
            "entries": self.entries,
            "port": np.array([self.port]),
            "sizes": np.array([self.final, self.ranks, self.unit_count]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], words: int) -> Network:
        """The inverse of `to_arrays`, checked so that no kernel can leave its arrays."""
        final, ranks, unit_count = arrays["sizes"].tolist()
        records, units = arrays["records"], arrays["units"]
        require(records.dtype == np.int32 and records.shape[1:] == (4,) and len(records), "bad records")
        require(units.ndim == 1 and len(units) and within(units, 0, unit_count), "bad units")
        require(isinstance(ranks, int) and 0 < ranks <= len(records), "bad ranks")
        ports = [int(arrays["port"][0]), arrays["entries"]] if "port" in arrays else []  # format 1 had none
        network = cls(records, final, ranks, units, unit_count, *ports)  # type: ignore[arg-type]
        is_header = _mark_headers(network.nodes)
        require(final >= 0 and is_header[final], "bad final node")
        entries = network.entries
        require(entries.dtype == np.int32 and entries.ndim == 3 and within(entries, -1, len(records)), "bad entries")
        require(
            not is_header[entries[entries >= 0]].any() and (records[entries[entries >= 0], 2] < 0).all(), "bad entries"
        )
        limits = len(units), ranks, words, entries.size
        require(_in_range(network.nodes, network.links, is_header, *limits), "an arc leads nowhere")
        return network


@lean_kernel
def _link_and_sort(nodes: Array, links: Array, records: Array, positions: Array, used: Array) -> None:
    """Put each node's arcs in order of cost, arcs to junctions first, so that the search can stop early."""
    node = 0
    while node < len(nodes):
        first, end = node + 1, node + 1 + nodes[node]["arcs"]
        for arc in range(first, end):
            links[arc]["target"] = positions[links[arc]["target"]]
            if links[arc]["column"] >= 0:
                used[links[arc]["column"]] = 1
        gap = end - first
        while gap > 1:  # Shell's sort: most nodes have a few arcs, and a few have thousands
            gap = max(gap * 5 // 11, 1)
            for arc in range(first + gap, end):
                while arc >= first + gap and _goes_before(links, arc, arc - gap):
                    for part in range(4):
                        records[arc, part], records[arc - gap, part] = records[arc - gap, part], records[arc, part]
                    arc -= gap
        node = end


@inner
def _goes_before(links: Array, one: int, other: int) -> bool:
    epsilon, other_epsilon = links[one]["column"] < 0, links[other]["column"] < 0
    return bool(epsilon if epsilon != other_epsilon else links[one]["cost"] < links[other]["cost"])


@lean_kernel
def _renumber(nodes: Array, links: Array, column_of: Array) -> None:
    node = 0
    while node < len(nodes):
        nodes[node]["column"] = column_of[nodes[node]["column"]]
        end = node + 1 + nodes[node]["arcs"]
        for arc in range(node + 1, end):
            if links[arc]["column"] >= 0:
                links[arc]["column"] = column_of[links[arc]["column"]]
        node = end


@kernel
def _mark_headers(nodes: Array) -> Array:
    is_header = np.zeros(len(nodes), np.bool_)
    node = 0
    while node < len(nodes):
        is_header[node] = True
        node += 1 + nodes[node]["arcs"]
    return is_header


@lean_kernel
def _in_range(nodes: Array, links: Array, is_header: Array, columns: int, ranks: int, words: int, ports: int) -> bool:
    sound = True
    size = len(nodes)
    for index in range(size):
        node, link = nodes[index], links[index]
        as_node = (index + node["arcs"] < size) & (node["column"] < columns) & (node["loop_cost"] > -np.inf)
        as_node &= node["port"] <= ports
        as_link = is_header[min(link["target"], size - 1)] & (link["target"] < size) & (link["cost"] > -np.inf)
        as_link &= (
            (-ranks <= link["column"]) & (link["column"] < columns) & (link["label"] >= 0) & (link["label"] < 2 * words)
        )
        before = max(index - 1, 0)
        as_link &= (link["column"] >= 0) | is_header[before] | (links[before]["column"] < 0)  # junctions come first
        sound &= (is_header[index] & as_node) | (~is_header[index] & as_link)
    return sound
