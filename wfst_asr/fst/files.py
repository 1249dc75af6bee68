"""OpenFst's binary files, `vector` and `const`, read without OpenFst."""

from __future__ import annotations

import io
import struct
from typing import IO, Any, NamedTuple

import numpy as np

from wfst_asr.arrays import Array, offsets
from wfst_asr.errors import AsrError, Place
from wfst_asr.fst.table import ARC, ArcTable
from wfst_asr.io.files import PathLike, note_input
from wfst_asr.io.storage import require, within
from wfst_asr.kernels import for_steps, lean_kernel, wide

MAGIC = (2125659606).to_bytes(4, "little")
CONST_STATE = np.dtype([("final", "<f4"), ("first", "<u4"), ("arcs", "<u4"), ("no_input", "<u4"), ("no_output", "<u4")])
_HAS_INPUTS, _HAS_OUTPUTS, _IS_ALIGNED = 1, 2, 4


class Labelled(NamedTuple):
    table: ArcTable
    inputs: dict[int, str] | None
    outputs: dict[int, str] | None


class Header(NamedTuple):
    layout: str
    arc_type: str
    aligned: bool
    start: int
    states: int
    arcs: int
    inputs: dict[int, str] | None
    outputs: dict[int, str] | None


def read_fst(source: Any, error: type[AsrError]) -> Labelled:
    """From a file, or from a pynini FST."""
    place = Place("FST" if hasattr(source, "arc_type") else str(source))
    try:
        with io.BytesIO(source.write_to_string()) if hasattr(source, "arc_type") else _opened(source) as file:
            header = read_header(file)
            if header.layout not in ("vector", "const") or header.arc_type not in ("standard", "log"):
                raise error(
                    f"a '{header.layout}' FST of '{header.arc_type}' arcs cannot be read; "
                    "make it a vector or const one of standard arcs, with fstconvert or fstmap",
                    place,
                )
            table = (_vector if header.layout == "vector" else _const)(file, header)
        require(0 <= table.start < table.state_count, "it has no start state")
        require(within(table.arcs["target"], 0, table.state_count), "an arc leads nowhere")
        require(within(table.arcs["input"], 0, 1 << 31) and within(table.arcs["output"], 0, 1 << 31), "a bad label")
        require((table.arcs["cost"] > -np.inf).all() and (table.final > -np.inf).all(), "a weight is not a number")
    except OSError as cause:
        raise error(f"cannot read it: {cause.strerror}", place) from cause
    except (ValueError, struct.error) as cause:
        raise error(f"not a readable OpenFst file ({cause})", place) from cause
    return Labelled(table.only(table.arcs["cost"] < np.inf), header.inputs, header.outputs)


def read_header(file: IO[bytes]) -> Header:
    require(file.read(4) == MAGIC, "it does not start as one")
    layout, arc_type = _string(file), _string(file)
    version, flags, _, start, states, arcs = _unpack(file, "<iiQqqq")
    inputs, outputs = (_symbols(file) if flags & flag else None for flag in (_HAS_INPUTS, _HAS_OUTPUTS))
    return Header(layout, arc_type, bool(flags & _IS_ALIGNED) or version == 1, start, states, arcs, inputs, outputs)


def _opened(path: PathLike) -> IO[bytes]:
    note_input(path)
    return open(path, "rb")


def _unpack(file: IO[bytes], layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _string(file: IO[bytes]) -> str:
    (length,) = _unpack(file, "<i")
    require(0 <= length < 1 << 16, "a bad name")
    return file.read(length).decode(errors="replace")


def _symbols(file: IO[bytes]) -> dict[int, str]:
    _, _, (_, count) = file.read(4), _string(file), _unpack(file, "<qq")
    return {label: name for name, (label,) in ((_string(file), _unpack(file, "<q")) for _ in range(count))}


def _const(file: IO[bytes], header: Header) -> ArcTable:
    at, data, parts = file.tell(), file.read(), []
    base = at
    for dtype, count in (CONST_STATE, header.states), (ARC, header.arcs):
        at += -at % 16 * header.aligned
        require(0 <= count <= len(data), "it is cut short")
        parts.append(np.frombuffer(data, dtype, count, at - base))
        at += parts[-1].nbytes
    first = offsets(parts[0]["arcs"])
    require(first[-1] == header.arcs, "its arcs do not add up")
    return ArcTable(header.start, first, parts[1], parts[0]["final"].copy())


def _vector(file: IO[bytes], header: Header) -> ArcTable:
    """Each state is its final weight, a 64-bit count, and that many arcs."""
    words = np.frombuffer(data := bytearray(file.read()), np.int32, len(data) // 4)
    starts = np.empty(len(words) // 3, np.int64)
    found = for_steps(find_states, len(starts))(words, starts)
    require(found >= 0 and header.states in (found, -1), "it is cut short")
    starts, is_arc = starts[:found], np.ones(len(words), bool)
    is_arc[starts] = is_arc[starts + 1] = is_arc[starts + 2] = False
    return ArcTable(header.start, offsets(words[starts + 1]), words[is_arc].view(ARC), words[starts].view(np.float32))


@lean_kernel
def find_states(words: Array, starts: Array) -> int:
    """Their number, or -1 if the last one does not end with the file."""
    at = count = 0
    while at + 3 <= len(words) and words[at + 1] >= 0:
        starts[count] = at
        at, count = at + 3 + 4 * wide(words[at + 1]), count + 1
    return count if at == len(words) else -1
