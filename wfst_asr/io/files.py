"""Reading users' text files, and writing files whole or not at all."""

from __future__ import annotations

import bz2
import codecs
import gzip
import lzma
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from wfst_asr.errors import AsrError, Place

PathLike = str | os.PathLike[str]

COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

_FIELD = re.compile(r"[^ \t\r\n]+")
_DECLARATION = re.compile(
    rb"""\s*(?:#JSGF\s*V?\s*1\.0[ \t]+|#ABNF 1\.0 |<\?xml[^>]*encoding\s*=\s*["'])([\w.:-]+)""", re.IGNORECASE
)

_inputs: dict[tuple[int, int], PathLike] | None = None


@contextmanager
def noting_inputs() -> Iterator[Iterable[PathLike]]:
    """Remember every file that is read meanwhile, by any thread."""
    global _inputs
    _inputs = {}
    try:
        yield _inputs.values()
    finally:
        _inputs = None


def note_input(path: PathLike) -> None:
    """Every reader calls this, so that a file that only another names, such as an import, is known too."""
    if _inputs is not None:
        with suppress(OSError, ValueError):
            _inputs[(found := os.stat(path)).st_dev, found.st_ino] = path


def is_input(path: Path) -> bool:
    noted = (_inputs or {}).get(((found := path.stat()).st_dev, found.st_ino))
    return noted is not None and os.path.exists(noted) and path.samefile(noted)  # a deleted file's number is used again


def fields(line: str) -> list[str]:
    """Split on spaces and tabs only: a no-break space belongs to its word."""
    return _FIELD.findall(line)


def opener(path: PathLike) -> Callable[..., IO[Any]]:
    """`open`, or the stand-in for it that the file's ending calls for."""
    return COMPRESSORS.get(Path(path).suffix.lower(), open)


def read_text(
    path: PathLike, error: type[AsrError] = AsrError, encoding: str = "utf-8-sig", errors: str = "strict"
) -> str:
    """The text of a plain or compressed file, or of stdin for "-", with every kind of line end as a newline."""
    note_input(path)
    try:
        with opener(path)(os.dup(0) if path == "-" else path, "rt", encoding=encoding, errors=errors) as file:
            text: str = file.read()
    except UnicodeError as cause:
        raise error(f"not {encoding.removesuffix('-sig').upper()} text; save it as UTF-8", Place(str(path))) from cause
    except (OSError, EOFError, LookupError, lzma.LZMAError, zlib.error) as cause:
        raise error(f"cannot read it: {getattr(cause, 'strerror', None) or cause}", Place(str(path))) from cause
    if "\0" in text:
        raise error("not UTF-8 text: it holds NUL bytes; save it as UTF-8", Place(str(path)))
    return text


def declared_encoding(path: PathLike) -> str:
    """JSGF, ABNF and XML name theirs in their first line, and the last two allow UTF-16 by its mark."""
    if (head := head_of(path, 200)).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = _DECLARATION.match(head)
    # JSGF's header may name a locale, such as en or en-US, and leave the encoding out.
    named = declared and not re.fullmatch(rb"[a-z]{2}(?:[-_][A-Za-z]{2})?", declared[1])
    return declared[1].decode() if declared and named else "utf-8-sig"


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that hold something, stripped, with their numbers."""
    for number, line in enumerate(text.split("\n"), 1):
        if stripped := line.strip(" \t\r"):
            yield number, stripped


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.{target.name[-40:]}")
    try:
        if target.exists() and not target.is_file():
            raise AsrError("cannot write it: not a regular file", Place(str(path)))
        target.parent.mkdir(parents=True, exist_ok=True)
        if replacing := target.exists():
            scratch.touch(0o600)
        yield scratch
        if replacing:
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as cause:
        raise AsrError(f"cannot write it: {cause.strerror or cause}", Place(str(path))) from cause
    finally:
        with suppress(OSError):
            scratch.unlink()


def cache_folder() -> Path:
    """Where downloaded models, and graphs built on first use, are kept."""
    if chosen := os.environ.get("WFST_ASR_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("wfst-asr", appauthor=False)


def head_of(path: PathLike, size: int) -> bytes:
    """The first bytes of a regular file. Anything else is left unread, for its reader to report or consume."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return b""
    note_input(path)
    with open(path, "rb") as file:
        return file.read(size)


def starts_with(path: PathLike, signature: bytes) -> bool:
    return head_of(path, len(signature)) == signature
