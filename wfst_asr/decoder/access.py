"""How the search kernel reads either kind of graph. For a lone `Network`, that compiles to nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from wfst_asr.arrays import Array
from wfst_asr.graph.linking import PAGE_BITS, Linked, Lone
from wfst_asr.graph.network import LINK, NODE


class Piece(NamedTuple):
    """The network that a node is in."""

    nodes: Array
    links: Array
    base: int
    instance: int


def is_linked(graph: Lone | Linked) -> bool:
    """These four exist inside kernels only."""
    raise NotImplementedError


def piece_of(graph: Lone | Linked, node: Any) -> Piece:
    raise NotImplementedError


def column_of(graph: Lone | Linked, piece: Piece, column: Any) -> Any:
    raise NotImplementedError


def through_port(graph: Lone | Linked, piece: Piece, node: Any, link: Any) -> tuple[Any, Any, Any, Any]:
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
        number = np.uint32(graph.instance_of_page[np.uint32(node >> PAGE_BITS)])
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
def _through_port(graph: Any, piece: Any, node: Any, link: Any) -> Any:
    def lone(graph: Any, piece: Any, node: Any, link: Any) -> Any:
        return link["target"], np.float32(0), link["column"], link["label"]

    def linked(graph: Any, piece: Any, node: Any, link: Any) -> Any:
        instance = graph.instances[piece.instance]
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


@intrinsic
def _prefetch(_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, int32(0), int32(3), int32(1)])  # read, keep close, data

    return types.void(array, index), generate


prefetch = cast(Callable[[Array, Any], None], _prefetch)
"""Start loading `array[index]` into the cache. Inside kernels only."""


@intrinsic
def _select(_context: Any, condition: Any, chosen: Any, other: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return chosen(types.boolean, chosen, chosen), generate


select = cast(Callable[[Any, Any, Any], Any], _select)
"""`chosen if condition else other`, never compiled to a branch. Inside kernels only."""
