"""The container of graphs and models: a JSON header and arrays.

8 bytes  "WFSTASR\\n"
4 bytes  length of the header, little-endian
4 bytes  CRC-32 of everything after it
header   {"kind", "version", "size", "meta", "arrays": {name: [dtype, shape, offset]}}
arrays   each at a multiple of 64 bytes; offsets and size count from the first
"""

from __future__ import annotations

import json
import os
import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import IO, Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import AsrError, Place
from wfst_asr.io.files import PathLike, note_input
from wfst_asr.io.outputs import Kind, output_path

MAGIC = b"WFSTASR\n"
_PREFIX = struct.Struct("<8sII")
_ALIGNMENT = 64


@dataclass(frozen=True)
class Format:
    """One kind of stored file, at its current version."""

    kind: str
    version: int
    error: type[AsrError]

    @property
    def files(self) -> Kind:
        return Kind.starting(f"a {self.kind}", re.escape(MAGIC) + b'.{8}{"kind": "%s"' % self.kind.encode())

    def save(self, path: PathLike, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        with output_path(path, self.files) as scratch, scratch.open("wb") as file:
            self.write(file, meta, arrays)

    def write(self, file: IO[bytes], meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        """One block. A file that has several is read by `load_each`."""
        chunks: list[Any] = []
        index, size = {}, 0
        for name, array in arrays.items():
            index[name] = [array.dtype.str, array.shape, size]
            padding = -array.nbytes % _ALIGNMENT
            chunks += [np.ascontiguousarray(array).reshape(-1).view(np.uint8), bytes(padding)]
            size += array.nbytes + padding
        header = json.dumps({"kind": self.kind, "version": self.version, "size": size, "meta": meta, "arrays": index})
        chunks.insert(0, (header + " " * (-(_PREFIX.size + len(header)) % _ALIGNMENT)).encode())
        checksum = 0
        for chunk in chunks:
            checksum = zlib.crc32(chunk, checksum)
        file.writelines([_PREFIX.pack(MAGIC, len(chunks[0]), checksum), *chunks])

    @contextmanager
    def load(self, path: PathLike) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
        """Yield the metadata, with the file's `version`, and the arrays.

        A failed check inside the block is reported as damage. The file is read and not mapped, since whoever wrote
        over a mapped file would crash the process.
        """
        with self._opened(path) as file:
            yield self._parse(np.fromfile(file, np.uint8), Place(str(path)))

    @contextmanager
    def load_each(self, path: PathLike) -> Iterator[Iterator[tuple[dict[str, Any], dict[str, Array]]]]:
        """As `load`, for each block in turn."""

        def blocks() -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
            while prefix := file.read(_PREFIX.size):
                header = file.read(_PREFIX.unpack(prefix)[1])
                file.seek(-len(prefix + header), 1)
                size = min(len(prefix + header) + json.loads(header)["size"], os.fstat(file.fileno()).st_size)
                yield self._parse(np.frombuffer(file.read(size), np.uint8), Place(str(path)))

        with self._opened(path) as file:
            yield blocks()

    @contextmanager
    def _opened(self, path: PathLike) -> Iterator[IO[bytes]]:
        place = Place(str(path))
        note_input(path)
        try:
            with open(path, "rb") as file:
                if not MAGIC.startswith(file.read(len(MAGIC))):
                    raise self.error(f"not a wfst-asr {self.kind}", place)
                file.seek(0)
                yield file
        except OSError as cause:
            raise self.error(f"cannot read it: {cause.strerror}", place) from cause
        except (ValueError, LookupError, TypeError, AttributeError, struct.error) as cause:
            raise self.error(f"the {self.kind} is truncated or damaged ({cause})", place) from cause

    def _parse(self, data: Array, place: Place) -> tuple[dict[str, Any], dict[str, Array]]:
        _, header_size, checksum = _PREFIX.unpack_from(data.data)
        body = _PREFIX.size + header_size
        require(len(data) >= body, "the header is cut short")
        header = json.loads(data[_PREFIX.size : body].tobytes())
        if header["kind"] != self.kind:
            raise self.error(f"holds a {header['kind']}, not a {self.kind}", place)
        if header["version"] > self.version:
            raise self.error(
                f"{self.kind} format {header['version']} is newer than this release reads; upgrade wfst-asr",
                place,
            )
        require(len(data) == body + header["size"], f"{len(data):,} bytes of {body + header['size']:,}")
        require(zlib.crc32(data[_PREFIX.size :].data) == checksum, "wrong checksum")
        return header["meta"] | {"version": header["version"]}, {
            name: np.ndarray(shape, _numbers(dtype), data, body + offset)
            for name, (dtype, shape, offset) in header["arrays"].items()
        }


def _numbers(name: str) -> np.dtype[Any]:
    require(not (dtype := np.dtype(name)).hasobject, "an array holds objects")
    return dtype


class OnDisk:
    """A row of numbers that `Format.load` gave, left in its file. Each slice is read when it is asked for."""

    def __init__(self, path: PathLike, loaded: Array) -> None:
        assert isinstance(loaded.base, np.ndarray)
        self._path, self._dtype, self._length = path, loaded.dtype, len(loaded)
        self._offset = loaded.ctypes.data - loaded.base.ctypes.data

    def __getitem__(self, part: slice) -> Array:
        start, end, _ = part.indices(self._length)
        found = np.fromfile(self._path, self._dtype, end - start, offset=self._offset + start * self._dtype.itemsize)
        if len(found) < end - start:
            raise AsrError("it has been cut short while in use", Place(str(self._path)))
        return found


def header_of(path: PathLike) -> bytes:
    """The JSON of a stored file, unchecked."""
    with open(path, "rb") as file:
        return file.read(int.from_bytes(file.read(_PREFIX.size)[8:12], "little"))


def require(condition: object, fault: str) -> None:
    """A check on stored data."""
    if not condition:
        raise ValueError(fault)


def within(values: Array, low: int, high: int) -> bool:
    """Whether these are integers with low <= value < high."""
    return values.dtype.kind in "iu" and (values.size == 0 or bool(low <= values.min() and values.max() < high))


def arrays_of(part: Any) -> dict[str, Array]:
    """The fields of a dataclass that are arrays."""
    return {field.name: value for field in fields(part) if isinstance(value := getattr(part, field.name), np.ndarray)}


def nest(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Name the arrays of a part so that they can share a file with others."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
