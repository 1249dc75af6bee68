"""Transcripts for recordings that have none, from Parakeet or a Whisper model."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch

from wfst_asr.acoustic.ctc.onnx import onnx_scorer
from wfst_asr.acoustic.ctc.scorer import CtcScorer
from wfst_asr.acoustic.downloads import PARAKEET, downloaded
from wfst_asr.acoustic.pretrained import in_memory, pretrained
from wfst_asr.arrays import Array
from wfst_asr.errors import ModelError
from wfst_asr.features.logmel import RATE
from wfst_asr.privacy import without_telemetry
from wfst_asr.text.words import plain_words
from wfst_asr.train.neural.device import half_precision

WINDOW_SECONDS = 30
_MOST_TOKENS = 110
_TOGETHER = 16
_UNSPOKEN = re.compile(r"[\d$%&#@*()\[\]♪]")


class Teacher(Protocol):
    @property
    def joins_recordings(self) -> bool:
        """Whether it takes as long over a word as over a whole window."""

    def transcribe(self, windows: Sequence[Array]) -> list[tuple[str, ...]]:
        """The words of each stretch of at most `WINDOW_SECONDS`."""


def teacher_named(name: str, device: str) -> Teacher:
    return _CtcTeacher(onnx_scorer(downloaded(name))) if name == PARAKEET else _WhisperTeacher(name, device)


@dataclass(frozen=True)
class _CtcTeacher:
    scorer: CtcScorer

    joins_recordings = False

    def transcribe(self, windows: Sequence[Array]) -> list[tuple[str, ...]]:
        scorer, units = self.scorer, np.arange(len(self.scorer.pieces.tokens))
        return [
            tuple(word for block in scorer.scores(one, units) for word in scorer.greedy_words(block)) for one in windows
        ]


@dataclass(frozen=True)
class _WhisperTeacher:
    name: str
    device: str

    joins_recordings = True

    def transcribe(self, windows: Sequence[Array]) -> list[tuple[str, ...]]:
        texts = []
        for start in range(0, len(windows), _TOGETHER):
            processor, network, unspoken = self._parts
            bands = processor(list(windows[start : start + _TOGETHER]), sampling_rate=RATE, return_tensors="pt")
            tokens = network.generate(
                bands.input_features.to(network.device, network.dtype),
                max_new_tokens=_MOST_TOKENS,
                suppress_tokens=unspoken,
            )
            texts += processor.batch_decode(tokens, skip_special_tokens=True)
        return [tuple(plain_words(text.replace("-", " "))) for text in texts]

    @cached_property
    @without_telemetry()
    def _parts(self) -> tuple[Any, Any, list[int]]:
        """The last is the tokens to forbid, so that numbers come out as they were said."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            processor: Any = pretrained("WhisperProcessor", self.name)
            network: Any = in_memory(pretrained("WhisperForConditionalGeneration", self.name))
        except (OSError, ValueError) as cause:
            raise ModelError(f"cannot load the Whisper model '{self.name}': {cause}") from cause
        # On a CPU the fused attention is five times slower for the decoder's single queries.
        for module in network.model.decoder.modules():
            if hasattr(module, "config"):
                module.config = copy.copy(module.config)
                module.config._attn_implementation = "eager"
        pieces = processor.batch_decode([[token] for token in range(processor.tokenizer.eos_token_id)])
        unspoken = [token for token, piece in enumerate(pieces) if _UNSPOKEN.search(piece)]
        network = network.to(self.device, half_precision(self.device) or torch.float32).eval()
        return processor, network, [*(network.generation_config.suppress_tokens or ()), *unspoken]
