"""Networks that call one another, laid side by side in one range of node numbers and copied nowhere.

Each place that calls a network gets an *instance* of it: a range of numbers of its own over the same records. So a
token's node also says where it will return to. The search reads either kind of graph through `piece_of`, `column_of`
and `through_port`; for a lone `Network` they compile to nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.extending import intrinsic, overload

from wfst_asr.arrays import Array, offsets
from wfst_asr.errors import GraphError
from wfst_asr.graph.network import LINK, NODE, Network

_PAGE_BITS = 10
_MOST_NODES = 1 << 32

INSTANCE = np.dtype(
    [
        ("address", "i8"),
        ("size", "i8"),
        ("base", "i8"),
        ("port", "i8"),
        ("first_column", "i8"),
        ("first_label", "i8"),
        ("first_entry", "i8"),
    ]
)
"""Instance 0 is the caller, and instance `s` is what its site `s` calls. `base` is added to its node numbers."""


class Lone(NamedTuple):
    nodes: Array
    links: Array


class Linked(NamedTuple):
    instances: Array
    instance_of_page: Array
    columns: Array
    """For each network's own columns, those of the scores."""
    entries: Array
    """Each network's `entries`, end to end."""
    contexts: int
    """How many entries a site has."""


class Piece(NamedTuple):
    """The network that a node is in."""

    nodes: Array
    links: Array
    base: int
    instance: int


def link(caller: Network, called: Sequence[tuple[Network, int]], units: Array) -> Linked:
    """`called` has a network for each site, with what to add to its words. All must outlive the result."""
    networks = [(caller, 0), *called]
    if len(caller.entries) != len(networks) or any(
        one.entries.shape != (1, *caller.entries.shape[1:]) for one, _ in called
    ):
        raise GraphError("the parts of the graph do not fit one another")
    pages = np.array([(len(network.records) >> _PAGE_BITS) + 1 for network, _ in networks])
    if pages.sum() << _PAGE_BITS >= _MOST_NODES:
        raise GraphError(f"the lists, counted at each place that uses them, are past the limit of {_MOST_NODES:,} arcs")
    distinct = list(dict.fromkeys(network for network, _ in networks))
    first_column, first_entry = (
        dict(zip(distinct, offsets(np.array([getattr(one, name).size for one in distinct])).tolist(), strict=False))
        for name in ("units", "entries")
    )
    rows = [
        (
            one.records.ctypes.data,
            len(one.records),
            base,
            one.port,
            first_column[one],
            first_word << 1,
            first_entry[one],
        )
        for (one, first_word), base in zip(networks, (offsets(pages) << _PAGE_BITS).tolist(), strict=False)
    ]
    return Linked(
        np.array(rows, INSTANCE),
        np.repeat(np.arange(len(pages), dtype=np.int32), pages),
        np.concatenate([units.searchsorted(one.units) for one in distinct]).astype(np.uint32),
        np.concatenate([one.entries.ravel() for one in distinct]),
        caller.entries[0].size,
    )


def is_linked(graph: Lone | Linked) -> bool:
    """These four exist inside kernels only."""
    raise NotImplementedError


def piece_of(graph: Lone | Linked, node: Any) -> Piece:
    raise NotImplementedError


def column_of(graph: Lone | Linked, piece: Piece, column: Any) -> Any:
    raise NotImplementedError


def through_port(graph: Lone | Linked, piece: Piece, node: Any, arc: Any) -> tuple[Any, Any, Any, Any]:
    """The target, extra cost, column and label of an arc from `node`. A port leads into another network, or nowhere."""
    raise NotImplementedError


@intrinsic
def _array_at(_context: Any, address: Any, size: Any, dtype: Any) -> Any:
    """As `numba.carray`, which needs the reference counts that the search does without."""
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, step = context.make_array(kind)(context, builder), context.get_constant(types.intp, dtype.dtype.size)
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(array, data=data, shape=[arguments[1]], strides=[step], itemsize=step, meminfo=None)
        return array._getvalue()

    return kind(address, size, dtype), generate


_OPTIONS: dict[str, Any] = {
    "jit_options": {"error_model": "numpy", "_nrt": False, "forceinline": True},
    "strict": False,
}


@overload(is_linked, **_OPTIONS)
def _is_linked(graph: Any) -> Any:
    linked = graph.instance_class is Linked
    return lambda graph: linked


@overload(piece_of, **_OPTIONS)
def _piece_of(graph: Any, node: Any) -> Any:
    def linked(graph: Any, node: Any) -> Piece:
        number = np.uint32(graph.instance_of_page[np.uint32(node >> _PAGE_BITS)])
        instance = graph.instances[number]
        start, size = instance["address"], instance["size"]
        return Piece(_array_at(start, size, NODE), _array_at(start, size, LINK), instance["base"], number)  # type: ignore

    return linked if graph.instance_class is Linked else lambda graph, node: Piece(graph.nodes, graph.links, 0, 0)


@overload(column_of, **_OPTIONS)
def _column_of(graph: Any, piece: Any, column: Any) -> Any:
    def linked(graph: Any, piece: Any, column: Any) -> Any:
        return graph.columns[np.uint32(graph.instances[piece.instance]["first_column"] + column)]

    return linked if graph.instance_class is Linked else lambda graph, piece, column: np.uint32(column)


@overload(through_port, **_OPTIONS)
def _through_port(graph: Any, piece: Any, node: Any, arc: Any) -> Any:
    def lone(graph: Any, piece: Any, node: Any, arc: Any) -> Any:
        link = piece.links[arc]
        return link["target"], np.float32(0), link["column"], link["label"]

    def linked(graph: Any, piece: Any, node: Any, arc: Any) -> Any:
        link, instance = piece.links[arc], graph.instances[piece.instance]
        if link["target"] != instance["port"]:
            label = link["label"] + instance["first_label"] * (link["label"] > 1)
            return np.uint32(link["target"] + piece.base), np.float32(0), link["column"], np.int32(label)
        # The caller's site s enters instance s by its site 0, and that returns the other way.
        site, context = divmod(np.int64(piece.nodes[np.uint32(node - piece.base)]["port"]) - 1, graph.contexts)
        other = graph.instances[max(site, 0)]
        entry = graph.entries[other["first_entry"] + piece.instance * graph.contexts * (site == 0) + context]
        if entry < 0 or site < 0:
            return np.uint32(0), np.float32(np.inf), link["column"], np.int32(0)
        link = piece_of(graph, other["base"]).links[entry]
        return np.uint32(link["target"] + other["base"]), link["cost"], link["column"], np.int32(0)

    return linked if graph.instance_class is Linked else lone
