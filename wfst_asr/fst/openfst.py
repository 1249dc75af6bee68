"""Whole arrays in and out of pynini, by way of OpenFst's `const` file layout."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

from wfst_asr.arrays import offsets
from wfst_asr.errors import needs_pynini
from wfst_asr.fst.determinise import determinised
from wfst_asr.fst.files import CONST_STATE, MAGIC
from wfst_asr.fst.minimise import minimised
from wfst_asr.fst.table import ARC, ArcTable
from wfst_asr.io.files import PathLike
from wfst_asr.io.outputs import Kind, output_path

with needs_pynini():
    import pynini
    import pywrapfst

# Magic, FST type, arc type, version, flags, known properties, start, states, arcs.
_HEADER = struct.Struct("<4si5si8siiQqqq")
_EXPANDED = 1


def to_fst(table: ArcTable, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None) -> pynini.Fst:
    """A pynini FST, with symbol tables where the names of its labels are given."""
    states = np.zeros(table.state_count, CONST_STATE)
    states["final"], states["first"], states["arcs"] = table.final, table.first[:-1], np.diff(table.first)
    states["no_input"] = np.diff(offsets(table.arcs["input"] == 0)[table.first])
    states["no_output"] = np.diff(offsets(table.arcs["output"] == 0)[table.first])
    header = _HEADER.pack(
        MAGIC, 5, b"const", 8, b"standard", 2, 0, _EXPANDED, table.start, len(states), len(table.arcs)
    )
    const = pywrapfst.Fst.read_from_string(header + states.tobytes() + table.arcs.tobytes())
    fst = pynini.Fst.from_pywrapfst(const)
    if inputs is not None:
        fst.set_input_symbols(symbol_table(inputs))
    if outputs is not None:
        fst.set_output_symbols(symbol_table(outputs))
    return fst


def to_table(fst: pynini.Fst) -> ArcTable:
    """The arrays of an FST. One with no start state becomes a single state that accepts nothing."""
    if fst.start() == pywrapfst.NO_STATE_ID:
        return ArcTable.build(start=0, final=[np.inf], source=[], target=[], input=[])
    bare = fst.copy() if fst.arc_type() == "standard" else pynini.arcmap(fst, map_type="to_std")
    data = pywrapfst.convert(bare.set_input_symbols(None).set_output_symbols(None), "const").write_to_string()
    *_, start, state_count, arc_count = _HEADER.unpack_from(data)
    states = np.frombuffer(data, CONST_STATE, state_count, _HEADER.size)
    arcs = np.frombuffer(data, ARC, arc_count, _HEADER.size + states.nbytes)
    return ArcTable(start, offsets(states["arcs"]), arcs.copy(), states["final"].copy())


def write_fst(fst: pynini.Fst, path: PathLike) -> None:
    with output_path(path, Kind.starting("an OpenFst file", MAGIC)) as scratch:
        scratch.write_bytes(fst.write_to_string())


def symbol_table(names: Sequence[str]) -> pywrapfst.SymbolTable:
    table = pywrapfst.SymbolTable()
    for label, name in enumerate(names):
        table.add_symbol(name, label)
    return table


def compose(left: pynini.Fst, right: pynini.Fst) -> pynini.Fst:
    """left ∘ right, trimmed, leaving both as they were."""
    return pynini.compose(left.copy().arcsort("olabel"), right.copy().arcsort("ilabel"))


def optimised(table: ArcTable) -> ArcTable:
    """Deterministic and minimal over pairs of labels, so it needs no disambiguation. Unchanged past a work limit."""
    arcs = table.arcs.copy()
    pairs, code = np.unique(np.r_[0, arcs["input"].astype(np.int64) << 32 | arcs["output"]], return_inverse=True)
    arcs["input"] = arcs["output"] = code[1:]
    encoded = ArcTable(table.start, table.first, arcs, table.final).sorted_by(arcs["input"])
    if (
        exact := determinised(encoded, 2 * table.state_count + 1_000, min(30 * len(arcs), 20_000_000) + 100_000)
    ) is None:
        return table
    small = minimised(exact)
    small.arcs["input"], small.arcs["output"] = np.divmod(pairs[small.arcs["input"]], 1 << 32)
    return small
