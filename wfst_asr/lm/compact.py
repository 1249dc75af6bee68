"""An n-gram model in about three bytes an n-gram, for the one that comes in the package."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from wfst_asr.lm.edit import normalised
from wfst_asr.lm.model import NEVER, NGramModel

MOST_WORDS = 1 << 16
_COST_STEP, _NEVER = 0.08, 255


def write_compact(model: NGramModel, path: Path) -> None:
    """Words rise within each history, so their differences are small. Back-off weights follow from the rest."""
    assert len(model.words) <= MOST_WORDS
    trie = model.trie
    steps = np.diff(trie.word, prepend=0).astype("<u2")
    np.savez_compressed(
        path,
        words=np.frombuffer("\n".join(model.words).encode(), np.uint8),
        steps=steps.view(np.uint8).reshape(-1, 2).T.copy(),
        children=np.diff(trie.first_child).astype(np.uint16),
        costs=np.minimum(np.ceil(trie.cost / _COST_STEP), _NEVER).astype(np.uint8),
    )


def read_compact(path: Path) -> NGramModel:
    with np.load(path) as stored:
        words, costs = stored["words"].tobytes().decode().split("\n"), stored["costs"]
        word = np.cumsum(stored["steps"].T.copy().view("<u2").ravel(), dtype=np.uint16)
        cost = np.where(costs == _NEVER, NEVER, costs * np.float32(_COST_STEP))
        return normalised(NGramModel.from_tree(words, word, stored["children"], cost, np.zeros(len(cost))))
