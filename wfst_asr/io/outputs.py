"""The one rule for writing: an output may replace an older file of its own kind, and no input or other file."""

from __future__ import annotations

import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from wfst_asr.errors import AsrError, Place
from wfst_asr.io.files import PathLike, atomic_path, is_input, noting_inputs, opener

_HEAD_BYTES = 1 << 12
_overwrite = False


class Kind(NamedTuple):
    name: str
    """With its article, as in "a graph"."""
    holds: Callable[[Path], bool]

    @classmethod
    def starting(cls, name: str, pattern: bytes) -> Kind:
        """A kind that is known by how its files begin, once unpacked."""

        def holds(path: Path) -> bool:
            try:
                with opener(path)(path, "rb") as file:
                    return bool(re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL))
            except (OSError, EOFError, lzma.LZMAError, zlib.error):
                return False

        return cls(name, holds)


@contextmanager
def command(*, overwrite: bool = False) -> Iterator[None]:
    """Around one command: every file that it reads is an input. With `overwrite`, it may replace any other."""
    global _overwrite
    _overwrite = overwrite
    try:
        with noting_inputs():
            yield
    finally:
        _overwrite = False


def check_output(path: PathLike, kind: Kind) -> None:
    """Refuse what `output_path` would, before the work is done."""
    target, place = Path(path), Place(str(path))
    try:
        if not target.exists():
            return
        if not target.is_file():
            raise AsrError("cannot write it: not a regular file", place)
    except OSError as cause:
        raise AsrError(f"cannot write it: {cause.strerror}", place) from cause
    if is_input(target):
        raise AsrError("the output would overwrite an input", place)
    if not _overwrite and target.stat().st_size and not kind.holds(target):
        raise AsrError(f"it is not {kind.name}, and is kept; choose another name, or pass --overwrite", place)


@contextmanager
def output_path(path: PathLike, kind: Kind) -> Iterator[Path]:
    """`atomic_path`, for a name that a user chose."""
    with atomic_path(path) as scratch:
        yield scratch
        check_output(path, kind)
