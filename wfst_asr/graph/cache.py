"""Graphs that are built on first use, and kept in the cache folder."""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from weakref import WeakValueDictionary

from wfst_asr.errors import AsrError, GraphError
from wfst_asr.graph.graph import FORMAT, Graph
from wfst_asr.io.files import atomic_path, cache_folder

_GRAPHS_KEPT = 6
"""Of each kind."""
_IN_USE, _OPENING = WeakValueDictionary[Path, Graph](), dict[str, threading.Lock]()

Opener = Callable[[str, Callable[[], Graph]], Graph]
"""It is given a graph's kind, and the function that reads or builds it."""
_OPENER = ContextVar[Opener]("opener", default=lambda _kind, open_graph: open_graph())


def cached_graph(kind: str, inputs: object, build: Callable[[], Graph], unsaved: Callable[[AsrError], None]) -> Graph:
    """The graph that `build` makes from `inputs`. All who use it at one time share one copy.

    A file is named by a hash of the inputs and appears atomically, so processes may race or be killed. `unsaved` is
    told if the folder cannot be written.
    """
    key = hashlib.sha256(json.dumps([FORMAT.version, inputs], default=lambda array: array.tobytes().hex()).encode())
    path = cache_folder() / f"{kind}-{key.hexdigest()[:20]}.wfst"

    def open_graph() -> Graph:
        if graph := _read(path):
            return graph
        graph = build()
        try:
            with atomic_path(path) as scratch:  # the cache is ours, whatever state it is in
                graph.save(scratch)
        except AsrError as error:
            unsaved(error)
            return graph
        _tidy(path.parent, kind)
        return _read(path) or graph  # which frees the spare room that compiling left in its arrays

    if graph := _IN_USE.get(path):
        return graph
    with _OPENING.setdefault(kind, threading.Lock()):  # one of a kind at a time, which bounds the peak of memory
        graph = _IN_USE[path] = _IN_USE.get(path) or _OPENER.get()(kind, open_graph)
        return graph


@contextmanager
def opening_through(opener: Opener) -> Iterator[None]:
    """In this block, `opener` is called for each graph that nobody holds yet. It may refuse, by raising."""
    token = _OPENER.set(opener)
    try:
        yield
    finally:
        _OPENER.reset(token)


def _read(path: Path) -> Graph | None:
    with suppress(GraphError):
        graph = Graph.load(path)
        with suppress(OSError):
            path.touch()
        return graph
    return None


def _tidy(folder: Path, kind: str) -> None:
    """Drop the graphs unused for longest, and what killed builds left more than an hour before this one."""
    with suppress(OSError):
        graphs = sorted(folder.glob(f"{kind}-*.wfst"), key=lambda path: -path.stat().st_mtime)
        hour_before = graphs[0].stat().st_mtime - 3600
        stale = [path for path in folder.glob(f".*{kind}-*.wfst") if path.stat().st_mtime < hour_before]
        for path in graphs[_GRAPHS_KEPT:] + stale:
            path.unlink()
