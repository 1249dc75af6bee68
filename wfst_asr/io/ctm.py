"""Timed words as NIST's tools read them."""

from __future__ import annotations

from collections.abc import Sequence

from wfst_asr.result import Word


def ctm_line(name: str, label: str, start: float, end: float, confidence: float | None = None, channel: int = 1) -> str:
    """NIST's time-marked format: recording, channel, start, duration, word and perhaps confidence."""
    return (
        f"{name} {channel} {start:.3f} {end - start:.3f} {label}{'' if confidence is None else f' {confidence:.3f}'}\n"
    )


def to_ctm(name: str, words: Sequence[Word]) -> str:
    return "".join(ctm_line(name, word.word, word.start, word.end, word.confidence) for word in words)
