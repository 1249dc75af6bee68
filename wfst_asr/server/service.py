"""What both protocols share: the grammars, the threads, who is let in, and what the operator is told."""

from __future__ import annotations

import asyncio
import itertools
import time
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from wfst_asr.arrays import Array
from wfst_asr.io.samples import as_frames
from wfst_asr.result import Result
from wfst_asr.server.access import Access
from wfst_asr.server.client_graphs import ClientGraphs, is_not_a_clients
from wfst_asr.server.lanes import CORES, FEWEST_STREAMS, Lane, most_streams
from wfst_asr.server.logs import log, log_event
from wfst_asr.server.memory import Budget, Full
from wfst_asr.server.metrics import Metrics
from wfst_asr.server.served import DEFAULT, Served

_ACTIVE_SECONDS = 5.0
_BUSY, _FULL = 0.4, 0.85
_MOST_BEHIND, _ON_TRIAL_SECONDS = 0.5, 20.0


@dataclass(eq=False)
class Visit:
    """One connection."""

    number: int
    opened: float = field(default_factory=time.monotonic)
    last_active: float = field(default_factory=time.monotonic)
    due: float = field(default_factory=time.monotonic)
    """When the audio so far would have ended, had it come in real time."""
    behind: float = 0.0
    audio_seconds: float = 0.0
    results: int = 0
    ending: str = "hung-up"

    @property
    def is_active(self) -> bool:
        return time.monotonic() - self.last_active < _ACTIVE_SECONDS

    def received(self, seconds: float) -> None:
        self.last_active, self.audio_seconds = time.monotonic(), self.audio_seconds + seconds
        self.due = max(self.due, self.last_active - _ACTIVE_SECONDS) + seconds


class Service:
    def __init__(
        self, served: Served, access: Access, *, log_words: bool = False, save_audio: Path | None = None
    ) -> None:
        self.served, self.access, self.save_audio, self._log_words = served, access, save_audio, log_words
        # More threads than cores only fight for the interpreter's lock. With one, a long job would hold up the rest.
        self.decoding, self.budget = Lane("decoder", max(CORES, 2)), Budget(access.client_memory)
        self.graphs = ClientGraphs(self.budget)
        self.metrics, self.capacity = Metrics(), most_streams(served[DEFAULT].recognizer)
        self._visits, self._numbers = set[Visit](), itertools.count(1)
        if save_audio:
            save_audio.mkdir(0o700, parents=True, exist_ok=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        watching = asyncio.create_task(self.served.watch())
        log.addFilter(is_not_a_clients)
        try:
            yield
        finally:
            watching.cancel()
            log.removeFilter(is_not_a_clients)

    @property
    def is_busy(self) -> bool:
        """Whether work that no result depends on should be left undone."""
        return self.decoding.load > _BUSY or self.decoding.waiting > 0

    def admit(self) -> Visit:
        if len(self._visits) >= self.access.max_connections:
            self.refused("connections")
            raise Full(f"past the limit of {self.access.max_connections} connections")
        self.check_capacity()
        self._visits.add(visit := Visit(next(self._numbers)))
        return visit

    def check_capacity(self) -> None:
        """A few clients are always let in: if they alone fill the threads, the machine is slow and not crowded."""
        if (streams := self._streams()) >= self.capacity or (streams >= FEWEST_STREAMS and self.decoding.load > _FULL):
            self._refuse_for_capacity()

    def check_pace(self, visit: Visit) -> None:
        """A burst of streams may prove dearer than foreseen, as in noise. The newest then give way to the rest."""
        if visit.behind > _MOST_BEHIND and time.monotonic() < visit.opened + _ON_TRIAL_SECONDS:
            numbers = [other.number for other in self._visits if other.is_active and other.ending != "error"]
            if len(numbers) > FEWEST_STREAMS and visit.number == max(numbers):
                self._refuse_for_capacity()

    def refused(self, cause: str) -> None:
        self.metrics.refusals.labels(cause).inc()
        log_event("connection", ending="refused", cause=cause)

    def leave(self, visit: Visit, *, is_routine: bool = False) -> None:
        self._visits.remove(visit)
        if is_routine:
            return
        log_event(
            "connection",
            number=visit.number,
            seconds=round(time.monotonic() - visit.opened, 1),
            audio_seconds=round(visit.audio_seconds, 1),
            results=visit.results,
            ending=visit.ending,
        )

    def report(self, visit: Visit, grammar: str, result: Result, latency: float, samples: Array, rate: int) -> None:
        visit.results += 1
        self.metrics.results.labels(grammar, result.status, result.reason or "").inc()
        self.metrics.latency.observe(latency)
        said = {"text": result.text, "heard": result.heard, "intent": result.intent, "slots": dict(result.slots)}
        log_event(
            "result",
            connection=visit.number,
            grammar=grammar,
            status=result.status,
            reason=result.reason,
            confidence=result.confidence,
            latency=round(latency, 3),
            audio=self._saved(visit, samples, rate) if result.status != "no-speech" else None,
            **(said if self._log_words else {}),
        )

    def metrics_text(self) -> str:
        metrics = self.metrics
        metrics.connections.set(len(self._visits))
        metrics.streams.set(self._streams())
        metrics.capacity.set(self.capacity)
        metrics.client_bytes.set(self.budget.used)
        metrics.load.set(self.decoding.load)
        metrics.behind.set(max((visit.behind for visit in self._visits if visit.is_active), default=0))
        for name in self.served.grammars:
            metrics.broken.labels(name).set(name in self.served.faults)
        return metrics.text()

    def _refuse_for_capacity(self) -> None:
        self.refused("capacity")
        raise Full("the server is at its capacity; try again later")

    def _streams(self) -> int:
        return sum(visit.is_active for visit in self._visits)

    def _saved(self, visit: Visit, samples: Array, rate: int) -> str | None:
        if not self.save_audio:
            return None
        name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{visit.number}-{visit.results}.wav"
        frames = as_frames(samples)
        try:
            with open(self.save_audio / name, "xb") as file, wave.open(file, "wb") as sound:
                sound.setparams((frames.shape[1], 2, rate, len(frames), "NONE", ""))
                sound.writeframes((frames * 32768).clip(-32768, 32767).astype("=i2").tobytes())
        except OSError as error:
            log.error("cannot save %s: %s", self.save_audio / name, error.strerror)
            return None
        return name
