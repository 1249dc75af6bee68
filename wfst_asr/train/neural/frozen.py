"""A head on a frozen encoder. Encoding costs far more than learning, so each batch is encoded once and kept."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad
from torch.utils.data import Dataset

from wfst_asr.acoustic.whisper.networks import WIDTH, Whisper
from wfst_asr.progress import Progress
from wfst_asr.train.neural.batches import Batch, Batches
from wfst_asr.train.neural.network import Head
from wfst_asr.train.shards import WORK
from wfst_asr.workers import Workers

_WIDTH, _CONVOLUTIONS, _DROPOUT = 384, 2, 0.1
_SHOWINGS, _GROUP, _FRAMES_AT_ONCE = 3, 20, 600


class FrozenEncoderHead(Head):
    def __init__(self, units: int, plain_units: int) -> None:
        super().__init__(_WIDTH, units, plain_units)
        self.project, self.drop = nn.Linear(2 * WIDTH, _WIDTH), nn.Dropout(_DROPOUT)
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in range(_CONVOLUTIONS))
        # Convolutions of width 3, as products over stacked steps: those quantise well.
        self.convolutions = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in range(_CONVOLUTIONS))

    def forward(self, steps: Tensor, *_: Tensor | None) -> tuple[Tensor]:
        steps = self.project(steps.float())
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            wider = pad(norm(steps), (0, 0, 1, 1))
            steps = steps + gelu(convolution(torch.cat([wider[:, :-2], wider[:, 1:-1], wider[:, 2:]], dim=2)))
        return (self.frames(self.drop(steps)),)


@dataclass(frozen=True)
class EncodedBatches(Dataset[Batch]):
    """They have the encoder's steps in place of bands, and take 550 MB of disk for each hour."""

    files: Sequence[Path]
    steps_in_a_pass: float

    @classmethod
    def of(
        cls, batches: Batches, whisper: Whisper, steps: int, folder: Path, workers: Workers, progress: Progress
    ) -> EncodedBatches:
        """Enough for training to see each three times."""
        files = [folder / f"encoded-{number}" for number in range(math.ceil(steps / _SHOWINGS))]
        missing = [pair for pair in enumerate(files) if not pair[1].exists()]
        groups = [missing[start : start + _GROUP] for start in range(0, len(missing), _GROUP)]
        with progress("Encoding", len(groups)) as advance:
            for _ in workers.map(partial(_encode, batches, whisper), groups):
                advance()
        return cls(files, len(files))

    def __getitem__(self, number: int) -> Batch:
        showing, at = divmod(number, len(self.files))
        with WORK.load(self.files[np.random.default_rng(showing).permutation(len(self.files))[at]]) as (_, arrays):
            return Batch(arrays["steps"].copy(), np.zeros(0), None, arrays["units"].copy())


def _encode(batches: Batches, whisper: Whisper, numbered: Sequence[tuple[int, Path]]) -> None:
    for number, path in numbered:
        batch = batches[number]
        parts = np.array_split(
            batch.bands, min(math.ceil(batch.units.size / _FRAMES_AT_ONCE), len(batch.bands))
        )  # so that they stay in the cache
        WORK.save(
            path, {}, {"steps": np.concatenate([*map(whisper.encode, parts)], dtype=np.float16), "units": batch.units}
        )
