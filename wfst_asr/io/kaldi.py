"""Kaldi's archives of scores, and the transition model at the start of `final.mdl`."""

from __future__ import annotations

import io
import os
import re
import struct
import warnings
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import AudioError, ModelError, Place, needs_extra
from wfst_asr.io.files import PathLike, note_input, numbered_lines, opener, read_text
from wfst_asr.io.storage import require

_SPECIFIER = re.compile(r"(ark|scp)(?:,[a-z]{1,3})*:(.*)")
_ENTRY = re.compile(
    r"(?P<key>\S+)\s+(?P<file>.+?)(?::(?P<offset>[0-9]{1,18}))?"
    r"(?:\[(?P<rows>[0-9]+:[0-9]+|:)(?:,(?P<columns>[0-9]+:[0-9]+|:))?\])?"
)
_DAMAGE = ValueError, AssertionError, RuntimeError, OverflowError, MemoryError, EOFError, struct.error


def is_archive(name: str) -> bool:
    return bool(_SPECIFIER.fullmatch(name) or re.search(r"\.(ark|scp)(\.txt)?(\.gz)?$|\.txt$", name.lower()))


def read_archive(name: str) -> Iterator[tuple[str, Array]]:
    """Each key with its matrix, from an archive or a script file.

    Only kaldiio's readers of matrices are used: its others run the commands and pickles that a file holds.
    """
    found = _SPECIFIER.fullmatch(name)
    is_script, path = (found[1] == "scp", found[2]) if found else (".scp" in Path(name.lower()).suffixes, name)
    entries = _read_script(path) if is_script else _read_ark(path)
    if not (first := next(entries, None)):
        raise AudioError("it holds no scores", Place(path))
    return chain([first], entries)


def _read_ark(path: str) -> Iterator[tuple[str, Array]]:
    with _opened(path, Place(path)) as file:
        while key := _key(file):
            yield key, _matrix(file, f"'{key[:60]}'", Place(path))


def _read_script(path: str) -> Iterator[tuple[str, Array]]:
    for number, line in numbered_lines(read_text(path, AudioError)):
        if not (entry := _ENTRY.fullmatch(line)):
            raise AudioError("expected a key and then a file, as in 'utt1 scores.ark:17'", Place(path, number))
        beside = Path(path).parent / entry["file"]  # Kaldi looks from the working folder, and so do we, first
        source = entry["file"] if os.path.exists(entry["file"]) or not os.path.exists(beside) else str(beside)
        with _opened(source, Place(path, number)) as file:
            file.seek(int(entry["offset"] or 0))
            matrix = _matrix(file, f"'{entry['key']}'", Place(path, number))
        yield entry["key"], matrix[_span(entry["rows"]), _span(entry["columns"])]


def _span(text: str | None) -> slice:
    """Kaldi's ranges include their end."""
    first, _, last = (text or "").partition(":")
    return slice(int(first), int(last) + 1) if first else slice(None)


def _opened(path: str, place: Place) -> IO[bytes]:
    if path.strip().endswith("|") or path.strip().startswith("|"):
        raise AudioError("this is a command, and none is ever run; write its output to a file", place)
    if not os.path.isfile(path):
        raise AudioError(
            "an archive cannot be piped; write it to a file" if path == "-" else f"there is no file '{path[:200]}'",
            place,
        )
    note_input(path)
    try:
        return opener(path)(path, "rb")
    except OSError as cause:
        raise AudioError(f"cannot read it: {cause.strerror}", place) from cause


def _key(file: IO[bytes]) -> str:
    key = b""
    while len(key) < 1_000 and (byte := file.read(1)) and not (key and byte.isspace()):
        key += byte.strip()
    return key.decode("utf-8-sig", errors="replace")


def _matrix(file: Any, name: str, place: Place) -> Array:
    with needs_extra("kaldi"):
        from kaldiio import matio
    start = file.tell()
    try:
        head, _ = file.read(64), file.seek(start)
        if head.startswith(b"\0B"):
            matrix = matio.read_matrix_or_vector(file)
        else:
            require(head.lstrip().startswith(b"["), "no matrix follows it")
            lines = [file.readline()]
            while lines[-1] and b"]" not in lines[-1]:
                lines.append(file.readline())
            require(lines[-1], "it is cut short")
            rows = b"".join(lines).replace(b"[", b" ").replace(b"]", b" ")
            with warnings.catch_warnings(action="ignore"):  # kaldiio reads text byte by byte, which takes minutes
                matrix = np.loadtxt(io.BytesIO(rows), np.float32, ndmin=2)
        require(matrix.ndim == 2, "it is a vector")
    except (*_DAMAGE, OSError) as cause:
        raise AudioError(f"{name} is not a Kaldi matrix of scores ({cause or 'it is damaged'})", place) from cause
    return np.asarray(matrix)


def read_transitions(path: PathLike) -> Array:
    """The pdf of each transition id, from 1 on."""
    note_input(path)
    try:
        with open(path, "rb") as file:
            data = file.read(1 << 26).partition(b"<LogProbs>")[0]
        reader = _Binary(data[2:]) if data.startswith(b"\0B") else _Text(data)
        require([reader.token(), reader.token()] == ["<TransitionModel>", "<Topology>"], "it has no transition model")
        loops, pdfs = reader.topology(), list[int]()
        has_two_pdfs = reader.token() == "<Tuples>"
        for _ in range(reader.integer()):
            phone, state, forward = reader.integer(), reader.integer(), reader.integer()
            looping = reader.integer() if has_two_pdfs else forward
            pdfs += [looping if is_loop else forward for is_loop in loops[phone][state]]
        require(pdfs and min(pdfs) >= 0, "it has no transitions")
    except OSError as cause:
        raise ModelError(f"cannot read it: {cause.strerror}", Place(str(path))) from cause
    except (*_DAMAGE, LookupError, StopIteration) as cause:
        raise ModelError(f"not a Kaldi model ({cause or 'it is cut short'})", Place(str(path))) from cause
    return np.array(pdfs, np.int32)


Loops = dict[int, list[list[bool]]]
"""For each phone and each state of its HMM, whether each transition is the self-loop."""


class _Text:
    def __init__(self, data: bytes) -> None:
        self._tokens = iter(data.decode("utf-8-sig").split())

    def token(self) -> str:
        return next(self._tokens)

    def integer(self) -> int:
        return int(self.token())

    def topology(self) -> Loops:
        loops: Loops = {}
        states: list[list[bool]] = []
        for token in iter(self.token, "</Topology>"):
            if token == "<ForPhones>":
                states = []
                loops |= dict.fromkeys(map(int, iter(self.token, "</ForPhones>")), states)
            elif token == "<State>":
                states.append([])
            elif token == "<Transition>":
                states[-1].append(self.integer() == len(states) - 1)
        return loops


class _Binary:
    """A number follows a byte that gives its size."""

    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data)

    def token(self) -> str:
        return _key(self._file)

    def integer(self) -> int:
        return int(struct.unpack("<xi", self._file.read(5))[0])

    def topology(self) -> Loops:
        _, entry_of_phone = (np.frombuffer(self._file.read(4 * self.integer()), "<i4").tolist() for _ in range(2))
        count, entries = self.integer(), []
        pdf_classes, count = (2, self.integer()) if count == -1 else (1, count)
        for _ in range(count):
            entries.append(states := list[list[bool]]())
            for state in range(self.integer()):
                self._file.read(5 * pdf_classes)
                states.append([(self.integer(), self._file.read(5))[0] == state for _ in range(self.integer())])
        require(self.token() == "</Topology>", "its topology is damaged")
        return {phone: entries[entry] for phone, entry in enumerate(entry_of_phone) if entry >= 0}
