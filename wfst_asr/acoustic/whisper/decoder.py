"""Whisper's decoder, on one window of the encoder's output. All that it is asked about forms one prefix tree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from wfst_asr.acoustic.scorer import Transcriber
from wfst_asr.acoustic.whisper.networks import HEADS, LAYERS, QUIET_STRIDE, WIDTH, Whisper
from wfst_asr.acoustic.whisper.tokens import Tokens
from wfst_asr.arrays import Array

_MOST_TOKENS, _MOST_TOKENS_A_STEP = 440, 0.3
"""It has positions for 448. Nobody says 15 tokens a second, so more than that is the decoder repeating itself."""
_DRAFTED_TOKENS, _NODES_AT_ONCE = 6, 96
_MOST_NODES = 600
"""Each takes a third of a megabyte. Past this, the tree is begun again."""
_LEAST_CHANCE = 1e-12


class PrefixTree(Transcriber):
    """Each node is a token, and is computed once. It attends to its ancestors, at the position of its depth."""

    def __init__(self, whisper: Whisper, tokens: Tokens, start: int, end: int, steps: Array) -> None:
        self._whisper, self._tokens, self.start, self.end, self._steps = whisper, tokens, start, end, steps
        self._clear()

    def costs(self, sentences: Sequence[Sequence[str]]) -> list[Array]:
        found, grown = list[Array](), []
        for number, sentence in enumerate(sentences, 1):
            words = self._spelled(sentence)
            grown.append((words, [self._root, *self._grown(self._root, [*chain(*words)][:-1][:_MOST_TOKENS])]))
            is_full = len(self._lines) > _MOST_NODES
            if is_full or number == len(sentences):
                self._compute()
                found += [self._word_costs(*one) for one in grown]
                grown = []
            if is_full:
                self._clear()
        return found

    def transcript(self, draft: Sequence[str]) -> list[str]:
        """Greedy. Reading the weights takes longer than using them, so the draft's next tokens are tried meanwhile."""
        tokens, node, written = self._tokens, self._root, list[int]()
        drafted, at = [*chain(*self._spelled(draft))], 0
        while len(written) < min(_MOST_TOKENS_A_STEP * len(self._steps), _MOST_TOKENS - _DRAFTED_TOKENS):
            if node >= len(self._chances):
                self._grown(node, drafted[at : at + _DRAFTED_TOKENS])
                self._compute()
            if (token := int((self._chances[node] * tokens.may_write).argmax())) == tokens.end:
                break
            twins, near = tokens.twins(token), drafted[at : at + 2 * _DRAFTED_TOKENS]
            at += next((ahead + 1 for ahead, one in enumerate(near) if one in twins), 0)
            written.append(token)
            (node,) = self._grown(node, [token])
        return tokens.text(written).split()

    def _clear(self) -> None:
        self._children: dict[tuple[int, int], int] = {}
        self._lines: list[list[int]] = []
        """Each node's ancestors, and then itself."""
        self._chances: list[Array] = []
        """Of each token after each node, as a share of those that are weighed."""
        self._waiting: list[int] = []
        """The tokens of the nodes that have yet to be computed."""
        self._past = [np.zeros((1, HEADS, 0, WIDTH // HEADS), np.float32)] * (2 * LAYERS)
        self._root = self._grown(-1, self._tokens.prompt)[-1]

    def _word_costs(self, words: Sequence[Sequence[int]], line: Sequence[int]) -> Array:
        """`words` has the tokens of each, and `line` the node before each token."""
        tokens, pairs = self._tokens, zip(line, chain(*words), strict=False)
        chances = [self._chances[node][tokens.twins(one)].sum() if tokens.is_spoken[one] else 1 for node, one in pairs]
        owners = np.repeat(np.arange(len(words)), [len(word) for word in words])[: len(chances)]
        return np.bincount(owners, -np.log(np.maximum(chances, _LEAST_CHANCE)), len(words))

    def _spelled(self, words: Sequence[str]) -> list[list[int]]:
        """As Whisper expects them, with a capital at the start."""
        return [self._tokens.of(word if at else word[:1].upper() + word[1:]) for at, word in enumerate(words)]

    def _grown(self, node: int, tokens: Iterable[int]) -> list[int]:
        """The node of each token, on from that node."""
        nodes = []
        for token in tokens:
            if (child := self._children.setdefault((node, token), len(self._lines))) == len(self._lines):
                self._lines.append([*(self._lines[node] if node >= 0 else ()), child])
                self._waiting.append(token)
            nodes.append(node := child)
        return nodes

    def _compute(self) -> None:
        memory, bias = self._memory
        while tokens := self._waiting[:_NODES_AT_ONCE]:
            del self._waiting[:_NODES_AT_ONCE]
            lines = self._lines[len(self._chances) :][: len(tokens)]
            mask = np.full((len(lines), len(self._chances) + len(lines)), -1e9, np.float32)
            for row, line in zip(mask, lines, strict=True):
                row[line] = 0
            places = np.array([tokens]), np.array([[len(line) - 1 for line in lines]])
            masks = mask[None, None], np.tile(bias, (1, 1, len(lines), 1))
            logits, *self._past = self._whisper.run("decoder", [*places, *masks, *memory, *self._past])
            logits = logits[0, :, : self._tokens.end + 1]
            odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -60))
            self._chances += list(odds / (odds @ self._tokens.weighed)[:, None])

    @cached_property
    def _memory(self) -> tuple[list[Array], Array]:
        """Whisper has only ever heard 30 s at a time. Without the quiet that filled those, it misses where speech ends.

        So it also attends to a few steps of that quiet, each weighted as all those that it stands for.
        """
        quiet = self._whisper.quiet[len(self._steps) // QUIET_STRIDE + 1 :]
        bias = np.r_[np.zeros(len(self._steps)), np.full(len(quiet), np.log(QUIET_STRIDE))].astype(np.float32)
        return self._whisper.run("memory", [np.concatenate([self._steps, quiet])[None]]), bias
