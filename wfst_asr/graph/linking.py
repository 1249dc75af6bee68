"""Networks that call one another, laid side by side in one range of node numbers and copied nowhere.

Each place that calls a network gets an *instance* of it: a range of numbers of its own over the same records. So a
token's node also says where it will return to.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array, offsets
from wfst_asr.errors import GraphError
from wfst_asr.graph.network import Network

PAGE_BITS = 10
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


def link(caller: Network, called: Sequence[tuple[Network, int]], units: Array) -> Linked:
    """`called` has a network for each site, with what to add to its words. All must outlive the result."""
    networks = [(caller, 0), *called]
    if len(caller.entries) != len(networks) or any(
        one.entries.shape != (1, *caller.entries.shape[1:]) for one, _ in called
    ):
        raise GraphError("the parts of the graph do not fit one another")
    pages = np.array([(len(network.records) >> PAGE_BITS) + 1 for network, _ in networks])
    if pages.sum() << PAGE_BITS >= _MOST_NODES:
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
        for (one, first_word), base in zip(networks, (offsets(pages) << PAGE_BITS).tolist(), strict=False)
    ]
    return Linked(
        np.array(rows, INSTANCE),
        np.repeat(np.arange(len(pages), dtype=np.int32), pages),
        np.concatenate([units.searchsorted(one.units) for one in distinct]).astype(np.uint32),
        np.concatenate([one.entries.ravel() for one in distinct]),
        caller.entries[0].size,
    )
