"""The text of a grammar file, in the encoding that it declares, and the other files that it may name."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from wfst_asr.errors import GrammarError, Place
from wfst_asr.io.files import declared_encoding, read_text

MAX_BYTES = 64 << 20


class Folder(NamedTuple):
    """Where a grammar looks for its imports."""

    path: Path
    only: Collection[str] | None = None
    """For a stranger's text: the absolute paths of all that it may read, or learn the existence of."""

    def offers(self, path: Path) -> bool:
        if self.only is None:
            return path.is_file()
        return (plain := os.path.abspath(path)) in self.only and path.is_file() and path.samefile(plain)

    @property
    def hint(self) -> str:
        return "" if self.only is None else "; a client's grammar can use only the files that the served one does"


def read_source(path: Path) -> str:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise GrammarError(f"past the limit of {MAX_BYTES >> 20} MB for a grammar", Place(str(path)))
    return read_text(path, GrammarError, declared_encoding(path))
