"""Kernels over a search's history: following it back, and keeping it small."""

from __future__ import annotations

import numpy as np

from wfst_asr.kernels import Array, kernel, lean_kernel


@kernel
def labelled_steps(traces: Array, last: int) -> Array:
    """The indices of the labelled traces on the best path to `last`, oldest first."""
    count, trace = 0, last
    while trace > 0:
        count += traces[trace]["rival"] < 0
        trace = traces[trace]["previous"]
    steps = np.empty(count, np.int32)
    trace = last
    while trace > 0:
        if traces[trace]["rival"] < 0:
            count -= 1
            steps[count] = trace
        trace = traces[trace]["previous"]
    return steps


@lean_kernel
def compact(traces: Array, ends: Array, lattice_beam: float, slack: Array, moved_to: Array) -> int:
    """Keep only the history within `lattice_beam` of the best path to one of `ends`, and return its size.

    `slack` comes in infinite. It leaves holding, for each trace kept, how far off the best it lies.
    `moved_to` gets the new index of each.
    """
    for end in ends:
        slack[end] = 0
    for index in range(len(traces) - 1, 0, -1):
        if slack[index] <= lattice_beam:
            step = traces[index]
            slack[step["previous"]] = min(slack[step["previous"]], slack[index])
            if step["rival"] >= 0:
                slack[step["rival"]] = min(slack[step["rival"]], slack[index] + step["cost"])
    moved_to[0], kept = 0, 1
    for index in range(1, len(traces)):
        if slack[index] > lattice_beam:
            continue
        step = traces[index]
        step["previous"] = moved_to[step["previous"]]
        if step["rival"] >= 0:
            if slack[index] + step["cost"] > lattice_beam or moved_to[step["rival"]] == step["previous"]:
                moved_to[index] = step["previous"]
                continue
            step["rival"] = moved_to[step["rival"]]
        traces[kept], slack[kept], moved_to[index] = step, slack[index], kept
        kept += 1
    return kept


@kernel
def common_ancestor(traces: Array, tokens: Array) -> int:
    """The latest trace that the best paths of all tokens share."""
    reached = np.zeros(len(traces), np.bool_)
    branches = 0
    for token in tokens:
        branches += not reached[token["trace"]]
        reached[token["trace"]] = True
    for index in range(len(traces) - 1, 0, -1):
        if reached[index]:
            if branches == 1:
                return index
            branches -= reached[traces[index]["previous"]]
            reached[traces[index]["previous"]] = True
    return 0


@lean_kernel
def force_agreement(traces: Array, tokens: Array, frame: int) -> int:
    """Keep the tokens whose history up to `frame` is that of the best, and return their number."""
    kept = agreed = 0
    for index in range(len(tokens)):
        trace = tokens[index]["trace"]
        while trace > 0 and (traces[trace]["rival"] >= 0 or traces[trace]["frame"] > frame):
            trace = traces[trace]["previous"]
        if index == 0:
            agreed = trace
        if trace == agreed:
            tokens[kept] = tokens[index]
            kept += 1
    return kept
