"""What `/metrics` tells Prometheus."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_LATENCIES = 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"wfst_asr_{name}", meaning, labels, registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"wfst_asr_{name}", meaning, labels, registry=registry)

        self.connections = gauge("connections", "Clients that are connected.")
        self.streams = gauge("streams", "Clients that are new, or have lately sent audio.")
        self.capacity = gauge("stream_capacity", "The most streams that will be admitted.")
        self.load = gauge("load", "Threads at work on live streams, for each core.")
        self.behind = gauge("behind_seconds", "How far the slowest stream is behind real time.")
        self.client_bytes = gauge("client_bytes", "What clients' lists, drafts and files take of their budget.")
        self.broken = gauge("grammar_broken", "Whether the grammar's files no longer compile.", "grammar")
        self.refusals = counter("refusals", "Clients that were turned away.", "cause")
        self.audio = counter("audio_seconds", "Audio that has been heard.")
        self.results = counter("results", "Final results.", "grammar", "status", "reason")
        self.latency = Histogram(
            "wfst_asr_result_latency_seconds",
            "From the audio that ended an utterance to its result.",
            buckets=_LATENCIES,
            registry=registry,
        )

    def text(self) -> str:
        return generate_latest(self._registry).decode()
