"""Transcripts for recordings that have none, from a Whisper model."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from wfst_asr.acoustic.pretrained import in_memory, pretrained
from wfst_asr.arrays import Array
from wfst_asr.errors import ModelError
from wfst_asr.features.logmel import RATE
from wfst_asr.text.words import plain_words
from wfst_asr.train.neural.device import half_precision

WINDOW_SECONDS = 30
_MOST_TOKENS = 110
_TOGETHER = 16
_UNSPOKEN = re.compile(r"[\d$%&#@*()\[\]♪]")


@dataclass(frozen=True)
class Teacher:
    name: str
    device: str

    def transcribe(self, windows: Sequence[Array]) -> list[tuple[str, ...]]:
        """The words of each stretch of at most `WINDOW_SECONDS`."""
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
    def _parts(self) -> tuple[Any, Any, list[int]]:
        """The last is the tokens to forbid, so that numbers come out as they were said."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            processor: Any = pretrained(transformers.WhisperProcessor, self.name)
            network: Any = in_memory(pretrained(transformers.WhisperForConditionalGeneration, self.name))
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
