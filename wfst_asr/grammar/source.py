"""The text of a grammar file, in the encoding that it declares, and the other files that it may name."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from wfst_asr.errors import GrammarError, Place
from wfst_asr.io.files import head_of, read_text

MAX_BYTES = 64 << 20

_DECLARATION = re.compile(
    rb"""\s*(?:#JSGF\s*V?\s*1\.0[ \t]+|#ABNF 1\.0 |<\?xml[^>]*encoding\s*=\s*["'])([\w.:-]+)""", re.IGNORECASE
)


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
    """JSGF and both forms of SRGS name their encoding in their first line. SRGS also allows UTF-16 by its mark."""
    head = head_of(path, 200)
    if head and path.stat().st_size > MAX_BYTES:
        raise GrammarError(f"past the limit of {MAX_BYTES >> 20} MB for a grammar", Place(str(path)))
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return read_text(path, GrammarError, "utf-16")
    declared = _DECLARATION.match(head)
    # JSGF's header may name a locale, such as en or en-US, and leave the encoding out.
    named = declared and not re.fullmatch(rb"[a-z]{2}(?:[-_][A-Za-z]{2})?", declared[1])
    return read_text(path, GrammarError, declared[1].decode() if declared and named else "utf-8-sig")
