"""Decoding many files, on threads or on a cluster."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from wfst_asr.errors import AsrError
from wfst_asr.io.audio import Audio
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.result import Result
from wfst_asr.workers import LOCAL, Workers


def decode_all(
    make: Callable[[], Recognizer], audio: Iterable[Audio], workers: Workers = LOCAL, *, nbest: int = 0
) -> Iterator[Result]:
    """A result for each file or matrix of scores, in order. One that cannot be read gets the status `error`.

    `make` is called here, and once by each worker of a cluster: a graph is cheaper to read than to send.
    """
    recognizer = make()
    if not workers.remote:
        return workers.map(partial(_decode, lambda: recognizer, nbest), audio)
    located = (Path(one).absolute() if isinstance(one, str | Path) else one for one in audio)
    return workers.map(partial(_decode, partial(_made_once, _Maker(make)), nbest), located)


@dataclass(frozen=True)
class _Maker:
    make: Callable[[], Recognizer] = field(compare=False)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


@lru_cache(maxsize=2)
def _made_once(maker: _Maker) -> Recognizer:
    return maker.make()


def _decode(recognizer: Callable[[], Recognizer], nbest: int, audio: Audio) -> Result:
    ready = recognizer()
    try:
        if isinstance(audio, np.ndarray):
            return ready.decode_scores(audio, nbest=nbest)
        return ready.decode(audio, nbest=nbest)
    except AsrError as error:
        return Result("error", error=str(error))
