"""The files of a Sphinx model. A damaged one raises what `DAMAGE` lists."""

from __future__ import annotations

import importlib.util
import struct
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import ModelError
from wfst_asr.io.files import note_input
from wfst_asr.io.storage import require

DAMAGE = ValueError, LookupError, TypeError, struct.error
_PHONE = np.dtype(
    [("hmm", "<i4"), ("matrix", "<i4"), ("position", "u1"), ("base", "u1"), ("left", "u1"), ("right", "u1")]
)
"""A base phone has, in place of its position, whether it is a filler."""
_WEIGHT_STEP = 1024 * np.log(1.0001)


class Definition(NamedTuple):
    names: list[str]
    entries: Array
    """The base phones, and then the triphones."""
    hmms: Array
    unit_count: int


def sphinx_file(name: str) -> Path:
    """A file of the English model, which comes in the `pocketsphinx` wheel. The package is not imported."""
    spec = importlib.util.find_spec("pocketsphinx")
    if spec is None or spec.origin is None:
        raise ModelError("the English data files are missing: pip install pocketsphinx")
    return Path(spec.origin).parent / "model" / "en-us" / name


def read_definition(path: Path) -> Definition:
    """`mdef`, in binary or as text."""
    data = _bytes(path)
    if data[:4] not in (b"BMDF", b"FDMB"):
        return _text_definition(data.decode("utf-8-sig"))
    order: Literal["<", ">"] = "<" if data[:4] == b"BMDF" else ">"
    at = 12 + struct.unpack_from(f"{order}i", data, 8)[0]
    bases, phones, states, _, units, _, hmm_count, _, tree_nodes, _ = struct.unpack_from(f"{order}10i", data, at)
    require(states > 0, "its phones differ in their number of states")
    names = data[at + 40 : at + 4096].split(b"\0", bases)[:bases]
    at += 40 + -(-sum(len(name) + 1 for name in names) // 4) * 4 + 8 * tree_nodes
    entries = np.frombuffer(data, _PHONE.newbyteorder(order), phones, at)
    hmms = np.frombuffer(data, f"{order}u2", hmm_count * states, at + entries.nbytes + 4).reshape(-1, states)
    return Definition([name.decode() for name in names], entries.astype(_PHONE), hmms.astype(np.int32), units)


def _text_definition(text: str) -> Definition:
    rows = [line.split() for line in text.splitlines() if line.strip() and not line.startswith("#")]
    sizes, rows = {name: int(size) for size, name in rows[1:7]}, rows[7:]
    require(len(rows) == sizes["n_base"] + sizes["n_tri"], "it is cut short")
    bases, lefts, rights, positions, kinds, matrices, *states, _ = zip(*rows, strict=True)
    names, entries = list(bases[: sizes["n_base"]]), np.zeros(len(rows), _PHONE)
    number = {name: index for index, name in enumerate(names)} | {"-": 0}
    for field, column in ("base", bases), ("left", lefts), ("right", rights):
        entries[field] = [number[name] for name in column]
    entries["position"] = [
        *(kind == "filler" for kind in kinds[: len(names)]),
        *map("ibes".index, positions[len(names) :]),
    ]
    hmms, entries["hmm"] = np.unique(np.array(states, np.int32).T, axis=0, return_inverse=True)
    entries["matrix"] = np.array(matrices, np.int32)
    return Definition(names, entries, hmms, sizes["n_tied_state"])


def read_array(path: Path) -> Array:
    """`transition_matrices`, `mixture_weights` or `feature_transform`: three axes of floats."""
    numbers = _past_header(path)
    return _floats(numbers[3:]).reshape(numbers[:3])


def read_gaussians(path: Path) -> list[Array]:
    """`means` or `variances`: for each stream, [codebooks, Gaussians, dimensions]."""
    books, streams, gaussians = (numbers := _past_header(path))[:3].tolist()
    edges, floats = gaussians * np.cumsum(numbers[3 : 3 + streams]), _floats(numbers[3 + streams :])
    return [
        part.reshape(books, gaussians, -1) for part in np.split(floats.reshape(books, edges[-1]), edges[:-1], axis=1)
    ]


def read_sendump(path: Path, streams: int, gaussians: int, units: int) -> Array:
    """Quantised mixture weights, as [streams, units, Gaussians]."""
    data, at, notes = _bytes(path), 0, {}
    order = "<" if 0 < struct.unpack_from("<i", data)[0] < 1000 else ">"
    while length := struct.unpack_from(f"{order}I", data, at)[0]:
        name, _, value = data[at + 4 : at + 3 + length].partition(b" ")
        notes[name], at = value, at + 4 + length
    clustered = int(notes.get(b"cluster_count", 0)) > 0
    levels = np.frombuffer(data, np.uint8, 16, at + 4) if clustered else np.arange(256)
    steps = np.frombuffer(data, np.uint8, offset=at + 4 + (16 if clustered else 8))
    half_bytes = int(notes.get(b"cluster_bits", 8)) == 4
    steps = steps[: streams * gaussians * (-(-units // 2) if half_bytes else units)].reshape(streams, gaussians, -1)
    if half_bytes:
        steps = np.stack([steps & 15, steps >> 4], axis=3).reshape(streams, gaussians, -1)[..., :units]
    return np.asarray(np.exp(-_WEIGHT_STEP * levels).astype(np.float32)[steps.transpose(0, 2, 1)])


def _past_header(path: Path) -> Array:
    """The rest as 32-bit integers, in this machine's byte order."""
    data = _bytes(path)
    at = data.index(b"endhdr\n") + len(b"endhdr\n")
    order = "<" if data[at : at + 4] == b"\x44\x33\x22\x11" else ">"
    return np.frombuffer(data, f"{order}i4", (len(data) - at) // 4 - 1, at + 4).astype(np.int32)


def _floats(numbers: Array) -> Array:
    """A count, and that many."""
    require(np.isfinite(floats := numbers[1 : 1 + numbers[0]].view(np.float32)).all(), "it holds NaN")
    return floats


def _bytes(path: Path) -> bytes:
    note_input(path)
    return path.read_bytes()
