"""The graphs that clients have compiled for themselves. Equal changes share one, and all share a budget."""

from __future__ import annotations

import asyncio
import gc
import logging
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakValueDictionary

from wfst_asr.compiler.cascade import BYTES_AN_ARC
from wfst_asr.errors import GrammarError
from wfst_asr.grammar.grammar import Grammar, Source
from wfst_asr.grammar.read import read_rules
from wfst_asr.graph.cache import opening_through
from wfst_asr.graph.graph import Graph
from wfst_asr.io.memory import release_free_memory
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.recognizer.sources import DICTATION, any_of
from wfst_asr.server.changes import MOST_ARCS, Changes
from wfst_asr.server.lanes import Lane
from wfst_asr.server.memory import Budget
from wfst_asr.server.served import ServedGrammar

_THREADS = "clients-compiler"
_LARGE_CHARACTERS, _LARGE_ARCS = 10_000, 20_000
_KEPT_BYTES, _DICTATION_BYTES = 2_000_000, 365_000_000
_LEAST_BYTES, _BYTES_OF_A_CHARACTER = 200_000, 40
"""Of the objects that stand beside a graph's arrays."""


@dataclass(frozen=True, eq=False)
class Compiled:
    """It is kept, and counts against the budget, while any session holds it."""

    served: ServedGrammar
    changes: Changes
    recognizer: Recognizer
    base: Compiled | None = None
    """The same without the shortest list, so that clients who differ only in that share the rest."""


class ClientGraphs:
    def __init__(self, budget: Budget) -> None:
        self._budget, self._made = budget, WeakValueDictionary[tuple[str, bytes], Compiled]()
        self._recent = deque[Compiled](maxlen=24)
        """The turns of a menu come round again with each call."""
        self.quick, self.slow = Lane(_THREADS, 2), Lane(_THREADS, 1)
        """For authors' questions."""
        # Large compiles go one at a time, which bounds their peak, and hold up no small one.
        self._small, self._large = (self.quick, asyncio.Semaphore(2)), (Lane(_THREADS, 1), asyncio.Semaphore())

    async def compiled(self, served: ServedGrammar, changes: Changes) -> Compiled:
        if changes == Changes():
            return Compiled(served, changes, served.recognizer)
        if found := self._made.get(key := (served.version, changes.digest)):
            return found
        earlier, last = changes.split()
        base = await self.compiled(served, earlier)
        is_large = last.characters > _LARGE_CHARACTERS or (last.text is not None and served.arcs > _LARGE_ARCS)
        lane, turn = self._large if is_large else self._small
        async with turn:
            if found := self._made.get(key):
                return found
            self._budget.check(size := _LEAST_BYTES + _BYTES_OF_A_CHARACTER * last.characters)
            job = partial(self._within_budget, partial(last.applied, base.recognizer, served))
            recognizer = await lane.run(partial(_tidily, job) if is_large else job)
            fresh = _graphs(recognizer.graph) - _graphs(base.recognizer.graph)
            size += sum(_array_bytes(one) for one in fresh if one.network not in self._budget)
            self._budget.charge(made := Compiled(served, changes, recognizer, base), size)
            return self._made.setdefault(key, made)

    async def together(self, first: Compiled, members: Mapping[str, Compiled | None]) -> Compiled:
        """A member that is None is the built-in type of that name. `first` has the lexicon."""
        versions = [(name, one and (one.served.version, one.changes.digest)) for name, one in members.items()]
        if found := self._made.get(key := (first.served.version, repr(versions).encode())):
            return found
        graphs = {name: one.recognizer.graph for name, one in members.items() if one}

        def job() -> Recognizer:
            types = {
                name: Grammar.build(Source(read_rules(name), None, MOST_ARCS)) for name in members if name not in graphs
            }
            grammar = any_of(**{name: graphs.get(name) or types[name] for name in members})
            most_arcs = min(self._budget.room // BYTES_AN_ARC, grammar.most_arcs)
            try:
                return first.recognizer.with_grammar(replace(grammar, most_arcs=most_arcs))
            except GrammarError as too_large:  # each member is sound, so that is all that can be wrong
                raise self._budget.refusal() from too_large

        is_large = sum(_array_bytes(one) for graph in graphs.values() for one in _graphs(graph)) > _KEPT_BYTES
        lane, turn = self._large if is_large else self._small
        async with turn:
            self._budget.check(_LEAST_BYTES)
            recognizer = await lane.run(partial(self._within_budget, job))
            size = _LEAST_BYTES + sum(map(_array_bytes, _graphs(recognizer.graph)))
            self._budget.charge(made := Compiled(first.served, Changes(), recognizer), size)
            self._made[key] = made
            if size < _KEPT_BYTES and not any(one and one.changes.lists for one in members.values()):
                self._recent.append(made)
            return made

    def _within_budget(self, job: Callable[[], Recognizer]) -> Recognizer:
        with opening_through(self._open_charged):
            return job()

    def _open_charged(self, kind: str, open_graph: Callable[[], Graph]) -> Graph:
        """A dictation graph that nobody holds yet is charged once, for as long as any client has it."""
        if kind != DICTATION:
            return open_graph()
        gc.collect()  # those of clients that have left
        self._budget.check(_DICTATION_BYTES)
        graph = open_graph()
        self._budget.charge(graph.network, _DICTATION_BYTES)
        return graph


def is_not_a_clients(record: logging.LogRecord) -> bool:
    """A filter for the log, since the compiler's warnings quote the words that it is given."""
    return not (record.threadName or "").startswith(_THREADS)


def _tidily(job: Callable[[], Recognizer]) -> Recognizer:
    gc.collect()  # the graphs of clients that have left
    try:
        return job()
    finally:
        release_free_memory()


def _graphs(graph: Graph) -> set[Graph]:
    """Without free speech, which is shared."""
    return {graph, *(one for one in graph.parts.values() if one.grammar)}


def _array_bytes(graph: Graph) -> int:
    return graph.network.records.nbytes + (graph.grammar.table.arcs.nbytes if graph.grammar else 0)
