"""Telling a language model from a grammar, and reading either kind of model."""

from __future__ import annotations

import re
from pathlib import Path

from wfst_asr.io.files import COMPRESSORS, PathLike, head_of, starts_with
from wfst_asr.lm.arpa import read_arpa
from wfst_asr.lm.model import NGramModel
from wfst_asr.lm.sphinx import TRIE_MAGIC, read_sphinx_trie


def is_language_model(path: PathLike) -> bool:
    if starts_with(path, TRIE_MAGIC) or Path(path).suffix.lower() in (".arpa", ".lm", *COMPRESSORS):
        return True
    return bool(re.search(rb"\\data\\\s+ngram", head_of(path, 1 << 16), re.IGNORECASE))


def read_language_model(path: PathLike) -> NGramModel:
    """Read ARPA text, plain or compressed, or a Sphinx binary trie."""
    return read_sphinx_trie(path) if starts_with(path, TRIE_MAGIC) else read_arpa(path)
