"""Every mistake a user can make raises one of these, with a message fit to show them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple


class Place(NamedTuple):
    """Where in a user's file something stands. Lines and columns count from 1; 0 is unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


class AsrError(Exception):
    """Bad input. `place` is set where the cause has a position in a file."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(f"{place}: {message}" if place else message)
        self.message, self.place = message, place


class AudioError(AsrError):
    """Audio, or a score matrix, that cannot be used."""


class GrammarError(AsrError):
    """A grammar that is malformed or past a limit."""


class LexiconError(AsrError):
    """A malformed lexicon, or words with no pronunciation."""


class UnknownWords(LexiconError):
    """Words that no lexicon has, and that could not be guessed."""

    def __init__(self, message: str, place: Place | None = None, words: Sequence[str] = ()) -> None:
        super().__init__(message, place)
        self.words = words


class LanguageModelError(AsrError):
    """A malformed n-gram model, or text that cannot train one."""


class GraphError(AsrError):
    """A damaged graph, or one built for another model."""


class ModelError(AsrError):
    """A missing or damaged acoustic model."""


class CorpusError(AsrError):
    """Recordings and transcripts that cannot be used."""


def some_of(items: Iterable[str], most: int = 20) -> str:
    """List items for a message, counting those that do not fit."""
    names = list(items)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def printable(message: str) -> str:
    """A user's newline or ESC could forge a line of a log, or command a terminal."""
    return re.sub("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]", lambda found: ascii(found[0])[1:-1], message)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around imports of optional packages."""
    try:
        yield
    except ImportError as cause:
        raise AsrError(f"this needs {cause.name}: in the project's folder, run pip install '.[{extra}]'") from cause


@contextmanager
def needs_pynini() -> Iterator[None]:
    try:
        yield
    except ImportError as cause:
        raise AsrError(
            "this needs pynini, which PyPI has only for Linux on x86-64: run conda install -c conda-forge pynini"
        ) from cause
