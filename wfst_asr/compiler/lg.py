"""L∘G, built already determinised.

Under each state of G, the pronunciations of the words that may follow form a tree of phones. Each
branch carries the probability of all the words below it, so pruning sees costs early. A word's label
goes on the first arc that is its alone, and from there on its phones are shared with every other
word that ends the same way in the same state. That is what determinising, pushing and minimising
would give, in linear time, with no disambiguation symbols, and whether or not G is deterministic.
"""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array, offsets, ranges
from wfst_asr.errors import GrammarError
from wfst_asr.fst.hashing import mix, slot_for
from wfst_asr.fst.table import ARC, ArcTable
from wfst_asr.kernels import inner, lean_kernel
from wfst_asr.lexicon.table import PronunciationTable

_ITEM = np.dtype([("first", "i4"), ("length", "i4"), ("word", "i4"), ("cost", "f4"), ("target", "i4")])
_BRANCH = np.dtype([("state", "i4"), ("low", "i4"), ("high", "i4"), ("depth", "i4"), ("pushed_cost", "f4")])


def compose_lg(lexicon: PronunciationTable, g: ArcTable, most_phones: int = 60_000_000, ports: int = 0) -> ArcTable:
    """Phone labels in, words out. The states of G keep their numbers and their epsilon arcs.

    All but the last `ports` of them get fillers.
    """
    most = int(np.diff(lexicon.first[lexicon.by_word])[g.arcs["input"]].sum())
    if most > most_phones:
        raise GrammarError(f"the grammar spells out to {most:,} phones, past the limit of {most_phones:,}")
    items, by_state = _pronounced_arcs(lexicon, g)
    sources, arcs = np.empty(most, np.int32), np.empty(most, ARC)
    state_count, arc_count = _grow_trees(
        items,
        by_state,
        lexicon.labels,
        np.empty(len(items) + 1, _BRANCH),
        np.zeros(1 << (most * 5 // 4 + 1).bit_length(), np.int32),
        np.empty(g.state_count + most, np.uint64),
        sources,
        arcs,
    )
    arcs, epsilon = arcs[:arc_count], g.arcs["input"] == 0
    fillers = np.repeat(np.arange(g.state_count - ports, dtype=np.int32), len(lexicon.filler_labels))
    no_labels = np.zeros(epsilon.sum(), np.int32)
    return ArcTable.build(
        start=g.start,
        final=np.r_[g.final, np.full(state_count - g.state_count, np.inf, np.float32)],
        source=np.r_[g.sources[epsilon], sources[:arc_count], fillers],
        target=np.r_[g.arcs["target"][epsilon], arcs["target"], fillers],
        input=np.r_[no_labels, arcs["input"], np.tile(lexicon.filler_labels, g.state_count - ports)],
        output=np.r_[no_labels, arcs["output"], np.zeros_like(fillers)],
        cost=np.r_[g.arcs["cost"][epsilon], arcs["cost"], np.tile(lexicon.filler_cost, g.state_count - ports)],
    )


def _pronounced_arcs(lexicon: PronunciationTable, g: ArcTable) -> tuple[Array, Array]:
    """One item for each pronunciation of each arc, ordered by state and then by phones."""
    spelled, cuts = lexicon.labels.astype(">u4").tobytes(), (4 * lexicon.first).tolist()
    alphabetical = sorted(range(len(cuts) - 1), key=lambda one: spelled[cuts[one] : cuts[one + 1]])
    rank = np.argsort(np.array(alphabetical, np.int64))
    counts = np.diff(lexicon.by_word)[g.arcs["input"]]
    arc = np.repeat(np.arange(len(counts)), counts)
    pronunciation = ranges(lexicon.by_word[g.arcs["input"]], counts)
    order = np.argsort(g.sources[arc].astype(np.int64) << 32 | rank[pronunciation], kind="stable")
    arcs, pronunciation = g.arcs.take(arc[order]), pronunciation[order]
    items = np.empty(len(arcs), _ITEM)
    items["first"], items["length"] = lexicon.first[pronunciation], np.diff(lexicon.first)[pronunciation]
    items["word"], items["target"] = arcs["input"], arcs["target"]
    items["cost"] = arcs["cost"] + lexicon.cost[pronunciation]
    return items, offsets(counts)[g.first]


@lean_kernel
def _grow_trees(
    items: Array, by_state: Array, labels: Array, stack: Array, tails: Array, keys: Array, sources: Array, arcs: Array
) -> tuple[int, int]:
    states, count = len(by_state) - 1, 0
    for root in range(len(by_state) - 1):
        pending = _push(stack, 0, root, by_state[root], by_state[root + 1], 0, 0.0)
        while pending:
            pending -= 1
            branch = stack[pending]
            state, low, end, depth, pushed_cost = (
                branch["state"],
                branch["low"],
                branch["high"],
                branch["depth"],
                branch["pushed_cost"],
            )
            while low < end:
                item = items[low]
                label, high, cost = labels[item["first"] + depth], low + 1, item["cost"]
                # A word-final label is never that of a longer word, so only homophones stop here together.
                while high < end and depth + 1 < item["length"] and labels[items[high]["first"] + depth] == label:
                    cost = min(cost, items[high]["cost"]) - np.log1p(np.exp(-abs(cost - items[high]["cost"])))
                    high += 1
                if high - low > 1:
                    count = _add_arc(sources, arcs, count, state, label, 0, cost - pushed_cost, states)
                    pending = _push(stack, pending, states, low, high, depth + 1, cost)
                    states += 1
                else:
                    target = item["target"]
                    for position in range(item["first"] + item["length"] - 1, item["first"] + depth, -1):
                        key = mix(np.uint64(target), labels[position])
                        slot = slot_for(tails, keys, key)
                        if not tails[slot]:
                            tails[slot], keys[states] = states, key
                            count = _add_arc(sources, arcs, count, states, labels[position], 0, 0.0, target)
                            states += 1
                        target = tails[slot]
                    count = _add_arc(sources, arcs, count, state, label, item["word"], cost - pushed_cost, target)
                low = high
    return states, count


@inner
def _push(stack: Array, size: int, state: int, low: int, high: int, depth: int, pushed_cost: float) -> int:
    branch = stack[size]
    branch["state"], branch["low"], branch["high"], branch["depth"], branch["pushed_cost"] = (
        state,
        low,
        high,
        depth,
        pushed_cost,
    )
    return size + 1


@inner
def _add_arc(
    sources: Array, arcs: Array, count: int, source: int, label: int, word: int, cost: float, target: int
) -> int:
    sources[count], arc = source, arcs[count]
    arc["input"], arc["output"], arc["cost"], arc["target"] = label, word, cost, target
    return count + 1
