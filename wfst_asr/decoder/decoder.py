"""The state of one stream's search, behind checked methods."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.decoder import history, search
from wfst_asr.decoder.history import CROSSED, CROSSING, History
from wfst_asr.decoder.lattice import Lattice, lattice_from_history
from wfst_asr.decoder.path import Path, spans_of
from wfst_asr.errors import AsrError, AudioError
from wfst_asr.graph.graph import Graph
from wfst_asr.graph.network import BOUNDARY

_FIRST_TOKENS, _FIRST_RECORDS = 1 << 11, 1 << 14
_RECORDS_WORTH_THINNING, _MOST_MERGES_IN_SEARCH = 1 << 18, 4 * history.MOST_MERGES
"""A search keeps more merges than its lattice will, since it cannot yet tell which of its tokens is to win."""
_SURELY = math.log(0.99)


@dataclass(frozen=True)
class SearchOptions:
    beam: float = 16.0
    """Paths that cost this much more than the best are dropped."""
    max_active: int = 7_000
    """The beam narrows to keep about this many tokens."""
    acoustic_scale: float = 1.0
    """Scores are multiplied by this before they meet the graph's costs."""
    lattice_beam: float = 0.0
    """Paths within this of the best are kept for `Decoder.lattice`."""
    delay: int | None = None
    """With delay D, the words up to frame t - D - 1 are decided at frame t."""
    blank: int | None = None
    """CTC's blank unit. In a run of frames that are almost surely blank, only the first is searched."""

    def __post_init__(self) -> None:
        if not (self.beam > 0 and self.max_active > 0 and 0 < self.acoustic_scale < math.inf):
            raise AsrError("the beam, max-active and acoustic scale must be above 0")
        if not (self.lattice_beam >= 0 and (self.delay or 0) >= 0):
            raise AsrError("the lattice beam and the delay cannot be negative")


class Decoder:
    """Beam Viterbi search over a graph, which any number of decoders may share across threads.

    Give `advance` blocks of log scores of shape [frames, units], cut anywhere. Ask for the `partial`
    path at any time, and `finish` at the end.
    """

    def __init__(self, graph: Graph, options: SearchOptions | None = None, *, trace_arcs: bool = False) -> None:
        self.graph, self.options = graph, options or SearchOptions()
        network, options = graph.network, self.options
        self._searched, ranks = graph.searched, max(one.network.ranks for one in (graph, *graph.parts.values()))
        self._settings = search.Settings(
            np.float32(options.beam),
            int(min(options.max_active, 1 << 30)),
            np.float32(options.acoustic_scale),
            np.float32(options.lattice_beam),
            network.final,
            trace_arcs,
        )
        state = np.zeros(1, search.STATE)
        state["tokens"], state["records"], state["adaptive_beam"] = 1, 1, options.beam
        crossings = np.empty(_FIRST_RECORDS * (16 if options.lattice_beam else 1), CROSSING)
        crossings[0] = (0, CROSSED, BOUNDARY, 0, 0.0, 0.0)
        self._state, self._in_blank = state[0], False
        self._space = search.Workspace(
            state=state,
            queue_heads=np.empty(ranks, np.int32),
            histogram=np.empty(search.BINS + 1, np.int32),
            history=History.of(crossings),
            **_token_buffers(np.zeros(1, search.TOKEN), _FIRST_TOKENS),
        )

    @property
    def frames(self) -> int:
        """How many frames have been consumed."""
        return int(self._state["frame"])

    @property
    def active(self) -> int:
        """How many tokens survived the last frame."""
        return int(self._state["tokens"])

    def advance(self, scores: Array) -> None:
        """Consume log scores with a column for each of the model's units, or for each of `graph.units`."""
        scores, network, units = np.asarray(scores), self.graph.network, self.graph.units
        if (
            scores.ndim != 2
            or scores.dtype.kind not in "fiu"
            or scores.shape[1] not in (network.unit_count, len(units))
        ):
            raise AudioError(
                f"this graph needs scores of shape [frames, {network.unit_count}], not {list(scores.shape)}"
            )
        if scores.shape[1] != len(units):
            scores = scores.take(units, axis=1)
        scores = np.require(scores, np.float32, ["C", "W"])
        skipped = np.zeros(len(scores), bool)
        if self.options.blank is not None and len(scores):
            blank = np.append(self._in_blank, scores[:, units.searchsorted(self.options.blank)] > _SURELY)
            skipped, self._in_blank = blank[1:] & blank[:-1], blank[-1]
        if self.options.delay is None:
            self._run(scores, skipped)
            return
        for frame in range(len(scores)):
            self._run(scores[frame : frame + 1], skipped[frame : frame + 1])
            decided = self.frames - self.options.delay - 1
            self._state["tokens"] = history.force_agreement(self._space.history, self._tokens(), decided)

    def fork(self) -> Decoder:
        """A decoder that goes on from here by itself."""
        other, space, records = copy.copy(self), self._space, self._records()
        other._space = search.Workspace(
            state=space.state.copy(),
            queue_heads=space.queue_heads.copy(),
            histogram=space.histogram.copy(),
            history=_history_of(records, len(space.history.merges)),
            **_token_buffers(self._tokens(), len(space.successors)),
        )
        other._state = other._space.state[0]
        return other

    def partial(self) -> Path:
        """The best path so far, wherever in the graph it has got to."""
        if not len(tokens := self._tokens()):
            return Path((), math.inf, math.inf, complete=False)
        return self._path(tokens[0], complete=False)

    def finish(self) -> Path:
        """The best path that the grammar accepts, or else the partial one. More frames may still follow."""
        end = self._close()
        return self.partial() if end is None else self._path(end, complete=True)

    def settled(self) -> int:
        """How many words of the partial path every surviving path shares. They will not change."""
        shared = self._steps(history.common_ancestor(History.of(self._records()), self._tokens()))
        closed = np.flatnonzero(shared["label"] & BOUNDARY)[-1]
        return int(self.graph.spelling.ends_word(shared["label"][:closed] >> 1).sum())

    def lattice(self) -> Lattice:
        """The paths within the lattice beam of the one that `finish` returns. Where they are too many, the best."""
        end = self._close()
        last = self._last_step(self._space.tokens[0] if end is None else end)
        if (count := self._state["records"]) == len(self._space.history.crossings):
            self._space = self._space._replace(history=_history_of(self._records(), 2 * count))
        (records := self._space.history.crossings[: count + 1])[-1:] = last  # in the spare room, to save a copy
        records = records if self._state["tokens"] else records[:1]
        return lattice_from_history(records, self.options.lattice_beam, self.graph.spelling, complete=end is not None)

    def final_steps(self) -> Array | None:
        """The crossings of the best complete path, between one for its start and one for its end."""
        end = self._close()
        return None if end is None else _joined(self._steps(int(end["backpointer"])), self._last_step(end))

    def _tokens(self) -> Array:
        return self._space.tokens[: self._state["tokens"]]

    def _records(self) -> Array:
        return self._space.history.crossings[: self._state["records"]]

    def _steps(self, record: int) -> Array:
        return self._space.history.crossings.take(np.append(0, history.crossings_before(self._space.history, record)))

    def _last_step(self, token: np.void) -> Array:
        cost, acoustic = (self._state[part] + token[part] for part in ("cost", "acoustic"))
        return np.array([(token["backpointer"], CROSSED, BOUNDARY, self.frames, cost, acoustic)], CROSSING)

    def _path(self, token: np.void, *, complete: bool) -> Path:
        *_, cost, acoustic = self._last_step(token)[0].item()
        spans = spans_of(self._steps(int(token["backpointer"])), self.frames, acoustic, self.graph.spelling)
        return Path(spans, cost, acoustic, complete)

    def _close(self) -> np.void | None:
        """The token at the final node, if a path gets there without another frame."""
        self._run(np.zeros((1, len(self.graph.units)), np.float32), np.zeros(1, bool), closing=True)
        final: int = self._state["final"]
        return None if final < 0 else self._space.successors[final : final + 1].copy()[0]

    def _run(self, scores: Array, skipped: Array, *, closing: bool = False) -> None:
        start = self.frames
        while True:
            done = self.frames - start
            outcome = search.advance(
                self._searched, scores[done:], skipped[done:], self._settings, self._space, closing
            )
            if outcome == search.DONE:
                return
            if outcome == search.NOT_FINITE:
                raise AudioError("the scores hold NaN or positive infinity")
            if outcome == search.TOKENS_FULL:
                self._space = self._space._replace(**_token_buffers(self._tokens(), 2 * len(self._space.successors)))
            else:
                self._make_room_for_history()

    def _make_room_for_history(self) -> None:
        tokens, old, beam = self._tokens(), self._space.history.crossings, self.options.lattice_beam
        alive = history.pruned(self._records(), tokens["backpointer"], beam)
        if beam and len(alive.records) > max(len(old) // 4, _RECORDS_WORTH_THINNING):
            alive = history.thinned(alive, beam, _MOST_MERGES_IN_SEARCH, self.frames - history.WINDOW_FRAMES)
        kept, tokens["backpointer"] = alive.records, alive.ends
        if len(kept) == self._state["records"] or len(kept) > len(old) // 4:
            self._space = self._space._replace(history=_history_of(kept, 2 * len(old)))
        else:
            old.view(np.uint8)[: kept.nbytes] = kept.view(np.uint8)
        self._state["records"] = len(kept)


def _history_of(records: Array, capacity: int) -> History:
    roomier = np.empty(capacity, CROSSING)
    roomier.view(np.uint8)[: records.nbytes] = records.view(np.uint8)
    return History.of(roomier)


def _token_buffers(tokens: Array, capacity: int) -> dict[str, Any]:
    roomier = np.empty(capacity + 1, search.TOKEN)  # pruning writes one past the last survivor
    roomier[: len(tokens)] = tokens
    return {
        "tokens": roomier,
        "successors": np.empty(capacity, search.TOKEN),
        "junctions": np.empty(capacity, search.TOKEN),
        "moves": np.empty(capacity, search.MOVE),
        "slots": np.zeros(4 * capacity, np.int32),
        "queue_links": np.empty(capacity, np.int32),
    }


def _joined(steps: Array, more: Array) -> Array:
    """`np.concatenate`, without its slow copy of one field at a time."""
    return np.concatenate([steps.view(np.uint8), more.view(np.uint8)]).view(CROSSING)
