"""What a search needs to know of a recording, and the file that keeps it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import AudioError, Place
from wfst_asr.io.files import PathLike, starts_with
from wfst_asr.io.outputs import output_path
from wfst_asr.io.storage import MAGIC, Format, require
from wfst_asr.model.model import Model

FORMAT = Format("search index", 1, AudioError)
STATES_KEPT, COST_STEPS = 20, 32
"""Of each frame; and the steps in the model's `score_unit`."""
_BLOCK_FRAMES = 60_000


@dataclass(frozen=True, eq=False)
class Passage:
    """Speech without a break in its clock."""

    recording: str
    start: float
    states: Array
    costs: Array
    """uint8 [frames, STATES_KEPT]: the best context-free states, and how far each is behind the best, in order."""
    text: str
    """What dictation heard."""
    words: Array
    """[words, 3]: the first frame of each, the one after its last, and its confidence."""


def is_index(path: PathLike) -> bool:
    return starts_with(path, MAGIC)


def write_index(passages: Iterable[Passage], path: PathLike, model: Model) -> None:
    """In blocks of ten minutes, each with its checksum, so that memory does not grow with the recordings."""
    with output_path(path, FORMAT.files) as scratch, scratch.open("wb") as file:
        for block, is_last in _blocks(passages):
            rows = [(one.recording, one.start, len(one.costs), one.text) for one in block]
            meta = {"model": model.acoustics.fingerprint, "passages": rows, "last": is_last}
            names = ("states", "costs", "words") * bool(block)
            FORMAT.write(file, meta, {name: np.concatenate([getattr(one, name) for one in block]) for name in names})


def read_index(path: PathLike, model: Model) -> Iterator[list[Passage]]:
    """Block by block."""
    with FORMAT.load_each(path) as blocks:
        meta: dict[str, Any] = {"last": False}
        for meta, arrays in blocks:
            if meta["model"] != model.acoustics.fingerprint:
                raise AudioError(f"this index was made with another model than '{model.name}'", Place(str(path)))
            yield list(_passages(meta["passages"], arrays))
        require(meta["last"], "its end is missing")


def _passages(rows: Sequence[tuple[str, float, int, str]], arrays: dict[str, Array]) -> Iterator[Passage]:
    frame = word = 0
    for recording, start, frames, text in rows:
        own, words = slice(frame, frame := frame + frames), slice(word, word := word + len(text.split()))
        yield Passage(recording, start, arrays["states"][own], arrays["costs"][own], text, arrays["words"][words])


def _blocks(passages: Iterable[Passage]) -> Iterator[tuple[list[Passage], bool]]:
    block, frames = list[Passage](), 0
    for passage in passages:
        block.append(passage)
        if (frames := frames + len(passage.costs)) >= _BLOCK_FRAMES:
            yield block, False
            block, frames = [], 0
    yield block, True
