"""The data files of the CMU Sphinx English model, which come in the `pocketsphinx` wheel."""

from __future__ import annotations

import importlib.util
import struct
from pathlib import Path

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.context import Tying
from wfst_asr.errors import ModelError
from wfst_asr.phones import POSITIONS, PhoneSet, Position

_PHONE = np.dtype(
    [("hmm", "<i4"), ("matrix", "<i4"), ("position", "u1"), ("base", "u1"), ("left", "u1"), ("right", "u1")]
)
_WEIGHT_STEP = 1024 * np.log(1.0001)


def sphinx_file(name: str) -> Path:
    """A file of the model, found without importing the package."""
    spec = importlib.util.find_spec("pocketsphinx")
    if spec is None or spec.origin is None:
        raise ModelError("the English data files are missing: pip install pocketsphinx")
    return Path(spec.origin).parent / "model" / "en-us" / name


def read_definition(path: Path) -> tuple[Tying, Array, Array]:
    """From a binary `mdef`: the tying, the units of each HMM, and the phone of each unit."""
    data = path.read_bytes()
    at = 12 + struct.unpack_from("<i", data, 8)[0]
    bases, phone_count, states, _, units, _, hmm_count, _, tree_nodes, silence = struct.unpack_from("<10i", data, at)
    at += 40
    names = [name.decode() for name in data[at : at + 4096].split(b"\0", bases)[:bases]]
    at += -(-sum(len(name) + 1 for name in names) // 4) * 4 + 8 * tree_nodes
    entries = np.frombuffer(data, _PHONE, phone_count, at)
    hmms = np.frombuffer(data, "<u2", hmm_count * states, at + entries.nbytes + 4).reshape(-1, states).astype(np.int32)
    phones = PhoneSet(tuple(names), (names[silence], *(name for name in names if name.startswith("+"))))

    seen, triphones = np.full((bases, bases, POSITIONS, bases), -1, np.int32), entries[bases:]
    seen[triphones["left"], triphones["base"], triphones["position"], triphones["right"]] = triphones["hmm"]
    table = seen.copy()
    for position in range(Position.FILLER):  # an unseen triphone borrows from another word position,
        table = np.where(table < 0, seen[:, :, position : position + 1], table)
    starts, ends = [Position.BEGIN, Position.SINGLE], [Position.END, Position.SINGLE]
    beside_silence = table.copy()  # then from silence across the word's edges,
    beside_silence[:, :, starts] = beside_silence[silence][:, starts]
    beside_silence[:, :, ends] = beside_silence[..., silence : silence + 1][:, :, ends]
    table = np.where(table < 0, beside_silence, table)
    table[:, :, Position.FILLER] = -1
    table = np.where(table < 0, entries["hmm"][:bases, None, None], table)  # and last from its base phone.

    phone_of_unit = np.zeros(units, np.int32)
    phone_of_unit[hmms[entries["hmm"]]] = entries["matrix"][:, None]
    return Tying(phones, np.pad(table.reshape(bases, -1, bases), ((0, 0), (1, 0), (0, 0)))), hmms, phone_of_unit


def read_stay_probabilities(path: Path) -> Array:
    """From `transition_matrices`: [phones, states]."""
    data, at = _past_header(path)
    phones, rows, columns, count = struct.unpack_from("<4i", data, at)
    counts = np.frombuffer(data, "<f4", count, at + 16).reshape(phones, rows, columns)
    return np.asarray(counts.diagonal(axis1=1, axis2=2) / counts.sum(axis=2))


def read_gaussians(path: Path) -> Array:
    """From `means` or `variances`: [phones, streams, Gaussians, dimensions]."""
    data, at = _past_header(path)
    phones, streams, gaussians = struct.unpack_from("<3i", data, at)
    at += 12 + 4 * streams
    return np.frombuffer(data, "<f4", struct.unpack_from("<i", data, at)[0], at + 4).reshape(
        phones, streams, gaussians, -1
    )


def read_mixture_weights(path: Path) -> Array:
    """From `sendump`: [streams, Gaussians, units]."""
    data, at = path.read_bytes(), 0
    while length := struct.unpack_from("<i", data, at)[0]:
        at += 4 + length
    gaussians, units = struct.unpack_from("<2i", data, at + 4)
    steps = np.frombuffer(data, np.uint8, offset=at + 12).reshape(-1, gaussians, units)
    return np.asarray(np.exp(-_WEIGHT_STEP * np.arange(256)).astype(np.float32)[steps])


def _past_header(path: Path) -> tuple[bytes, int]:
    data = path.read_bytes()
    return data, data.index(b"endhdr\n") + len(b"endhdr\n") + 4
