"""For each state of L∘G, the right contexts that it offers and the cheapest way into each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.fst.table import ArcTable
from wfst_asr.kernels import lean_kernel

ANY = -1
"""The right context of a filler, after which any phone may come."""

_OPTION = np.dtype([("right", "i4"), ("cost", "f4"), ("low", "i4"), ("high", "i4"), ("final", "f4")])
"""`cost` looks through back-off. `arcs[low:high]` and `final` are what the state itself has for `right`."""


class RightContexts(NamedTuple):
    """State `s` offers `options[first[s]:first[s + 1]]`, starting with ANY."""

    first: Array
    options: Array
    arcs: Array
    backoff: Array
    backoff_cost: Array
    rank: Array
    ranks: int
    site: Array
    """Of each state that is a port, or -1. Its `final` is the cost of leaving by it, whatever phone comes next."""


def right_contexts(lg: ArcTable, as_right: Array, site: Array) -> RightContexts:
    """`as_right` maps each phone label, and 0 for the end of the utterance, to its right context."""
    epsilon = lg.arcs["input"] == 0
    backoff, backoff_cost = np.full(lg.state_count, -1), np.zeros(lg.state_count, np.float32)
    backing_off = lg.sources[epsilon]
    assert np.diff(backing_off).all(), "a state has several epsilon arcs"
    backoff[backing_off], backoff_cost[backing_off] = lg.arcs["target"][epsilon], lg.arcs["cost"][epsilon]
    depth = np.zeros(lg.state_count, np.int64)
    states, reached = backing_off, backoff[backing_off]
    while len(states):
        depth[states] += 1
        further = backoff[reached] >= 0
        states, reached = states[further], backoff[reached[further]]

    spoken = lg.only(~epsilon)
    spoken = spoken.sorted_by(as_right[spoken.arcs["input"]])
    contexts = int(as_right.max()) + 1
    rights = RightContexts(
        first=np.empty(lg.state_count + 1, np.int64),
        options=np.empty(
            2 * lg.state_count + len(spoken.arcs) + contexts * (len(backing_off) + (site >= 0).sum()), _OPTION
        ),
        arcs=spoken.arcs,
        backoff=backoff,
        backoff_cost=backoff_cost,
        rank=depth.max() - depth,
        ranks=int(depth.max()) + 1,
        site=site,
    )
    _list_options(spoken.first, lg.final, as_right, np.empty(contexts, np.float32), rights)
    return rights


@lean_kernel
def _list_options(first_arc: Array, final: Array, as_right: Array, cheapest: Array, rights: RightContexts) -> None:
    count, edge, arcs = 0, as_right[0], rights.arcs
    for state in range(len(final)):
        for right in range(len(cheapest)):
            cheapest[right] = np.inf
        reached, cost = state, 0.0
        while reached >= 0:
            cheapest[edge] = min(cheapest[edge], cost + final[reached])
            for right in range(len(cheapest) if rights.site[reached] >= 0 else 0):
                cheapest[right] = min(cheapest[right], cost + final[reached])
            for arc in range(first_arc[reached], first_arc[reached + 1]):
                right = as_right[arcs[arc]["input"]]
                cheapest[right] = min(cheapest[right], cost + arcs[arc]["cost"])
            reached, cost = rights.backoff[reached], cost + rights.backoff_cost[reached]

        rights.first[state], option = count, rights.options[count]
        arc, end = first_arc[state], first_arc[state + 1]
        option["right"], option["cost"], option["low"], option["high"], option["final"] = ANY, 0, arc, end, final[state]
        count += 1
        for right in range(len(cheapest)):
            low = arc
            while arc < end and as_right[arcs[arc]["input"]] == right:
                arc += 1
            if cheapest[right] < np.inf:
                option = rights.options[count]
                option["right"], option["cost"], option["low"], option["high"] = right, cheapest[right], low, arc
                option["final"] = final[state] if right == edge or rights.site[state] >= 0 else np.inf
                count += 1
    rights.first[len(final)] = count
