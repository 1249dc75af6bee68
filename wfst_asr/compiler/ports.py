"""The seams of a G that calls other graphs or is called.

A *port* is a state that an epsilon arc leads to, as for back-off, and that any phone may follow. So the words before
it are built for every right context, and the search leaves it knowing the phones on both sides of the seam. It comes
in by an *entry*: a junction that the other graph has built for just those two. Site 0 is a graph's own way in and out.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.fst.table import ArcTable

_END_OF_FREE_SPEECH = 5.0


class Ports(NamedTuple):
    sites: Array
    """The site of each port. The ports are G's last states."""
    entered_at: Array
    """The state that each site enters, or -1."""


NO_PORTS = Ports(np.zeros(0, np.int64), np.zeros(0, np.int64))


def calling(g: ArcTable, name_of_label: Mapping[int, str]) -> tuple[ArcTable, Ports, list[str]]:
    """With a port in place of each arc that stands for another graph. Also the name that each site from 1 on calls."""
    is_call = np.isin(g.arcs["input"], list(name_of_label))
    calls, sources = g.arcs[is_call], g.sources[is_call]
    sites, site_of = np.unique(np.c_[calls["input"], calls["target"]], axis=0, return_inverse=True)
    # A state has one epsilon arc at most, so its ports form a chain.
    ports = g.state_count + np.arange(len(calls))
    before = np.where(np.diff(sources, prepend=-1) == 0, ports - 1, sources)
    table = _extended(g.only(~is_call), np.r_[g.final, calls["cost"]], before, ports, np.zeros(len(calls)))
    return (
        table,
        Ports(site_of.ravel() + 1, np.r_[-1, sites[:, 1]]),
        [name_of_label[label] for label in sites[:, 0].tolist()],
    )


def called_list(g: ArcTable) -> tuple[ArcTable, Ports]:
    """It returns wherever it could end."""
    finals = np.flatnonzero(np.isfinite(g.final))
    table = _extended(
        g, np.r_[np.full(g.state_count, np.inf), 0], finals, np.full(len(finals), g.state_count), g.final[finals]
    )
    return table, Ports(np.array([0]), np.array([g.start]))


def called_ngrams(g: ArcTable) -> tuple[ArcTable, Ports]:
    """It is entered and left at the empty history, state 0, and still serves as a graph by itself."""
    table = _extended(g, np.r_[g.final, _END_OF_FREE_SPEECH], np.array([0]), np.array([g.state_count]), np.zeros(1))
    return table, Ports(np.array([0]), np.array([0]))


def _extended(g: ArcTable, final: Array, sources: Array, targets: Array, costs: Array) -> ArcTable:
    """With more states, and these epsilon arcs."""
    return ArcTable.build(
        start=g.start,
        final=final,
        source=np.r_[sources, g.sources],
        target=np.r_[targets, g.arcs["target"]],
        input=np.r_[np.zeros(len(sources), np.int32), g.arcs["input"]],
        cost=np.r_[costs.astype(np.float32), g.arcs["cost"]],
    )
