"""The networks of a downloaded whisper-small, run by onnxruntime."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.acoustic.runtime import open_session, releasing_memory
from wfst_asr.arrays import Array

WIDTH, HEADS, LAYERS, MIDDLE_LAYER = 768, 12, 12, 8
QUIET_FILE, QUIET_STRIDE = "quiet.npy", 16


class Whisper:
    """Each network is loaded when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._sessions, self._loading = folder, dict[str, Any](), threading.Lock()

    @staticmethod
    @cache
    def of(folder: Path) -> Whisper:
        """One for each folder, so that its weights are in memory once."""
        return Whisper(folder)

    def encode(self, features: Array) -> Array:
        """From [batch, 2 + 2 * steps + 1, bands] to [batch, steps, 2 * WIDTH]: a middle layer, and then the last."""
        return np.concatenate(self.run("encoder", [features]), axis=2)

    @cached_property
    def quiet(self) -> Array:
        """Some of the encoder's steps for 30 s of silence, at even distances."""
        return np.load(self.folder / QUIET_FILE, allow_pickle=False)

    def run(self, network: str, inputs: Sequence[Array]) -> list[Array]:
        with self._loading:
            if network not in self._sessions:
                session = open_session(str(self.folder / f"{network}.onnx"), is_large=True)
                self._sessions[network] = session, [one.name for one in session.get_inputs()]
        session, names = self._sessions[network]
        return session.run(None, dict(zip(names, inputs, strict=True)), releasing_memory())

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot travel to a cluster."""
        return Whisper.of, (self.folder,)
