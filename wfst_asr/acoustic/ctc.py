"""CTC models of letters, from Hugging Face. Only scoring audio needs torch."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.acoustic.scorer import Scored, Scorer, between
from wfst_asr.arrays import Array
from wfst_asr.context import Tying
from wfst_asr.errors import ModelError, Place, needs_extra
from wfst_asr.hmm import Topology
from wfst_asr.io.files import read_text
from wfst_asr.phones import POSITIONS, PhoneSet, Position

DELIMITER = "|"
_BLANKS = ("<pad>", "[PAD]", "<blank>")


@dataclass(frozen=True, eq=False)
class CtcScorer(Scorer):
    name: str
    tokens: tuple[str, ...]

    rate = 16_000
    frame_rate = 50

    @classmethod
    def open(cls, name: str) -> CtcScorer:
        """`name` is a folder with a `vocab.json`, or a model on the Hugging Face hub."""
        path = Path(name, "vocab.json")
        if not path.is_file():
            with needs_extra("ctc"):
                from huggingface_hub import hf_hub_download
            try:
                path = Path(hf_hub_download(name, "vocab.json"))
            except (OSError, ValueError) as cause:
                raise ModelError(f"'{name}' is no folder, and no CTC model that Hugging Face can serve") from cause
        try:
            number_of = json.loads(read_text(path, ModelError))
            tokens = tuple(sorted(number_of, key=number_of.__getitem__))
            usable = (
                sorted(number_of.values()) == list(range(len(tokens)))
                and DELIMITER in tokens
                and set(_BLANKS) & set(tokens)
            )
        except (ValueError, TypeError, AttributeError):
            usable = False
        if not usable:
            raise ModelError(
                f"not a vocabulary of letters, numbered from 0, with '{DELIMITER}' and '{_BLANKS[0]}'", Place(str(path))
            )
        return cls(name, tokens)

    @property
    def blank(self) -> int:
        return next(self.tokens.index(name) for name in _BLANKS if name in self.tokens)

    def scores(self, samples: Array, units: Array, first_frame: int = 0) -> Iterator[Array]:
        if len(samples) >= 400:
            extractor, network = self._network
            logits = network(extractor(samples, sampling_rate=self.rate, return_tensors="pt").input_values).logits
            yield self.normalised(logits[0, first_frame:].numpy())[:, units]

    def scored(self, samples: Array) -> Scored:
        blocks = list(self.scores(samples, np.arange(len(self.tokens))))
        return lambda units, start=0, end=None: (block[:, units] for block in between(blocks, start, end))

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        raise ModelError(f"'{self.name}' is a model already; its own folder is the way to keep it")

    def normalised(self, logits: Array) -> Array:
        """Log posteriors, from logits or from log posteriors."""
        logits = logits - logits.max(axis=1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)), np.float32)

    def closing_frame(self) -> Array:
        """Scores that let the last word end, since not every model writes a delimiter after it."""
        frame = np.full((1, len(self.tokens)), -100, np.float32)
        frame[0, [self.blank, self.tokens.index(DELIMITER)]] = np.log(0.5)
        return frame

    def structure(self) -> tuple[Tying, Topology]:
        """CTC's rules as C and H: a letter may follow a blank, and must if it repeats the letter before."""
        units = [self.blank, *(unit for unit, token in enumerate(self.tokens) if len(token) == 1)]
        phones = PhoneSet(tuple(self.tokens[unit] for unit in units), (self.tokens[self.blank],))
        count, phone = len(units), np.arange(len(units))
        bare, after_blank = (
            np.c_[units, np.full((count, 2), -1)],
            np.c_[np.full(count, self.blank), units, np.full(count, -1)],
        )
        hmms = np.concatenate([bare, after_blank, after_blank]).astype(np.int32)
        table = np.tile((count + phone)[None, :, None], (count, 1, POSITIONS))
        table[:, :, Position.BEGIN] = table[:, :, Position.FILLER] = phone  # between words, blanks are silence
        table[phone[1:], phone[1:], : Position.FILLER] = 2 * count + phone[1:, None]
        table[:, 0] = 0
        free = np.zeros(len(self.tokens), np.float32)
        tying = Tying(phones, np.pad(table.reshape(count, -1, 1), ((0, 0), (1, 0), (0, 0))).astype(np.int32))
        return tying, Topology(hmms, free, free, np.repeat([False, True, False], count))

    @cached_property
    def _network(self) -> tuple[Any, Any]:
        with needs_extra("ctc"):
            import torch  # noqa: F401  (transformers imports without it, and fails later)
            import transformers
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            network = transformers.AutoModelForCTC.from_pretrained(self.name, trust_remote_code=False)
            extractor = transformers.AutoFeatureExtractor.from_pretrained(self.name, trust_remote_code=False)
        except (OSError, ValueError) as cause:
            raise ModelError(f"cannot load the CTC model '{self.name}': {cause}") from cause
        if (
            extractor.sampling_rate != self.rate
            or getattr(network.config, "inputs_to_logits_ratio", 0) != self.rate // self.frame_rate
        ):
            raise ModelError(
                f"'{self.name}' does not give 50 frames a second from 16 kHz audio, as wav2vec 2.0 and its kin do"
            )
        return extractor, network.eval().requires_grad_(False)
