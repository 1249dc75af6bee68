"""What all CTC models share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol

import numpy as np

from wfst_asr.acoustic.scorer import Scored, Scorer, Transcriber, between
from wfst_asr.arrays import Array
from wfst_asr.errors import ModelError, Place
from wfst_asr.io.storage import nest
from wfst_asr.lexicon.pieces import DELIMITER, WORD_START, Pieces
from wfst_asr.text.language import Language

_SHORTEST_SECONDS = 0.12
_NEVER = -100
"""Scores that have been pruned are minus infinity, which no ratio survives."""
_ADDED_TOKENS = 2
"""Hugging Face's tokenizers add <s> and </s>, and some models have columns for them."""


class Network(Protocol):
    def __call__(self, samples: Array) -> Array:
        """Logits, [frames, tokens]."""

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """All of it, so that a model's file needs nothing outside itself but what `models get` fetches."""


@dataclass(frozen=True, eq=False)
class CtcScorer(Scorer):
    name: str
    pieces: Pieces
    network: Network | None
    """With none, the model serves for saved scores alone."""
    frame_rate: float = 50
    rate: int = 16_000
    language: str = ""

    @property
    def blank(self) -> int:
        return self.pieces.blank

    def scores(self, samples: Array, units: Array, first_frame: int = 0) -> Iterator[Array]:
        if not self.network:
            raise ModelError(f"'{self.name}' has tokens but no model.onnx, so it decodes saved scores and not audio")
        if len(samples) < _SHORTEST_SECONDS * self.rate:
            return
        logits, expected = self.network(samples), len(samples) / self.rate * self.frame_rate
        if logits.ndim != 2 or (scores := self.normalised(logits[first_frame:])).shape[1] != len(self.pieces.tokens):
            raise ModelError(f"'{self.name}' lists {len(self.pieces.tokens)} tokens, but gives {list(logits.shape)}")
        if abs(len(logits) - expected) > 0.1 * expected + 4:
            raise ModelError(f"'{self.name}' does not give the {self.frame_rate:g} frames a second that it declares")
        yield scores[:, units]

    def scored(self, samples: Array) -> Scored:
        blocks = list(self.scores(samples, np.arange(len(self.pieces.tokens))))
        return lambda units, start=0, end=None: (block[:, units] for block in between(blocks, start, end))

    def transcribers(self, scored: Scored, samples: Array, language: Language) -> Sequence[Transcriber]:
        blocks = list(scored(np.arange(len(self.pieces.tokens))))
        return [_Greedy(0, sum(map(len, blocks)), self.greedy_words(np.concatenate(blocks)))] if blocks else []

    def greedy_words(self, scores: Array) -> list[str]:
        """What the best piece of each frame spells. `scores` has a column for every token."""
        units = (unit for unit, _ in groupby(scores.argmax(axis=1).tolist()) if unit != self.blank)
        letters = "".join(token for unit in units if (token := self.pieces.tokens[unit]) in self.pieces.phones.index)
        return letters.replace(WORD_START, " ").replace(DELIMITER, " ").lower().split()

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        network, arrays = self.network.stored() if self.network else (None, {})
        own = {"network": network, "frame_rate": self.frame_rate, "rate": self.rate}
        return {"scorer": "ctc", "ctc": own}, nest("network", arrays)

    def normalised(self, logits: Array) -> Array:
        """Log posteriors, from logits or from log posteriors."""
        count, unsaid = len(self.pieces.tokens), [self.blank, *self.pieces.punctuation]
        logits = logits[:, :count] if logits.shape[1] == count + _ADDED_TOKENS else logits
        logits = logits.astype(np.float32) - logits.max(axis=1, keepdims=True)
        logits = np.maximum(logits, _NEVER)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        if logits.shape[1] == count:
            logits[:, self.blank] = np.logaddexp.reduce(logits[:, unsaid], axis=1)
        return logits

    def closing_frame(self) -> Array | None:
        """Scores that let the last word end, since not every model writes a delimiter after it."""
        if not self.pieces.delimiter:
            return None
        frame = np.full((1, len(self.pieces.tokens)), _NEVER, np.float32)
        frame[0, [self.blank, self.pieces.tokens.index(DELIMITER)]] = np.log(0.5)
        return frame


@dataclass
class _Greedy(Transcriber):
    start: int
    end: int
    words: list[str]

    def transcript(self, draft: Sequence[str]) -> list[str]:
        return self.words


def pieces_of(token_of: Mapping[int, str], blank: int | None, count: int, place: Place, delimiter: str = " ") -> Pieces:
    """From the tokens of `count` columns, however they mark the edges of words."""
    if blank is None:
        names = ("<blk>", "<eps>", "<blank>", "<pad>", "[pad]")
        blank = next((unit for name in names for unit, token in token_of.items() if token.lower() == name), None)
    if blank is None or not 0 <= blank < count:
        raise ModelError("no token is known to be the blank; name it <blk>", place)
    tokens = [token_of.get(unit, "") for unit in range(count)]
    if any(token.startswith("##") for token in tokens) and not any(WORD_START in token for token in tokens):
        tokens = [token[2:] if token.startswith("##") else WORD_START * token[:1].isalnum() + token for token in tokens]
    elif _stand_for_bytes(tokens):
        raise ModelError("its tokens stand for bytes, and only letters and word pieces are supported", place)
    tokens = [DELIMITER if token == delimiter and DELIMITER not in tokens else token for token in tokens]
    pieces = Pieces([*tokens[:blank], tokens[blank] or "<blk>", *tokens[blank + 1 :]], blank)
    if len(pieces.phones.index) < max(len(pieces.phones.names), 2):
        raise ModelError("a token is listed twice, or none is a letter", place)
    return pieces


def _stand_for_bytes(tokens: Sequence[str]) -> bool:
    """Each byte is written as a letter. GPT-2's letters end at Ń, with Ġ for a space; icefall's, soon after ƀ."""
    last = max("".join(token.lstrip(WORD_START) for token in tokens if not token.startswith("<")), default="")
    return "ƀ" <= last <= "ƿ" or (last <= "Ń" and any(token[:1] == "Ġ" and token[1:] for token in tokens))
