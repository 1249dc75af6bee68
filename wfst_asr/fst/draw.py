"""Transducers as Graphviz source."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.errors import AsrError
from wfst_asr.fst.openfst import to_table, write_fst
from wfst_asr.io.files import PathLike
from wfst_asr.io.outputs import Kind, output_path
from wfst_asr.io.pictures import PICTURES

if TYPE_CHECKING:
    import pynini
    import pywrapfst

MOST_ARCS, MOST_RENDERED_ARCS = 200_000, 1_500
_SOURCE = Kind.starting("Graphviz source", rb"\s*digraph\b")


def to_dot(fst: pynini.Fst) -> str:
    """Each arc reads `input:output/cost`. Final states have two rings, and the start a bold one."""
    table, inputs, outputs = to_table(fst), fst.input_symbols(), fst.output_symbols()
    if len(table.arcs) > MOST_ARCS:
        raise AsrError(
            f"{len(table.arcs):,} arcs are past the limit of {MOST_ARCS:,} for a drawing; write a .fst file instead"
        )
    lines = [
        "digraph {",
        'rankdir=LR; node [shape=circle, fontname="Helvetica"]; edge [fontname="Helvetica"];',
        f"{table.start} [style=bold];",
    ]
    for state in np.flatnonzero(np.isfinite(table.final)).tolist():
        lines.append(f'{state} [shape=doublecircle, label="{state}{_cost(table.final[state])}"];')
    for source, (read, written, cost, target) in zip(table.sources.tolist(), table.arcs.tolist(), strict=True):
        label = ":".join(dict.fromkeys([_name(inputs, read), _name(outputs, written)]))
        lines.append(f'{source} -> {target} [label="{label}{_cost(cost)}"];')
    return "\n".join([*lines, "}", ""])


def write_drawing(fst: pynini.Fst, path: PathLike) -> None:
    """By the file's ending: a picture, which needs Graphviz; an OpenFst file; or Graphviz source."""
    suffix = Path(path).suffix.lower()
    if suffix == ".fst":
        write_fst(fst, path)
    elif suffix in PICTURES:
        source = to_dot(fst)
        if (arcs := source.count("\n")) > MOST_RENDERED_ARCS:
            raise AsrError(
                f"about {arcs:,} arcs are past the limit of {MOST_RENDERED_ARCS:,} for a picture; write a .dot file"
            )
        if not shutil.which("dot"):
            raise AsrError("pictures need Graphviz's dot; install it, or write a .dot file")
        with output_path(path, PICTURES[suffix]) as scratch:
            drawn = subprocess.run(["dot", f"-T{suffix[1:]}"], input=source.encode(), capture_output=True, check=False)
            if drawn.returncode:
                raise AsrError(f"Graphviz failed: {drawn.stderr.decode(errors='replace').strip()}")
            scratch.write_bytes(drawn.stdout)
    else:
        with output_path(path, _SOURCE) as scratch:
            scratch.write_text(to_dot(fst), encoding="utf-8")


def _name(symbols: pywrapfst.SymbolTable | None, label: int) -> str:
    name = "ε" if label == 0 else symbols.find(label) if symbols else str(label)
    return name.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _cost(cost: float) -> str:
    return f"/{cost:.2f}" if abs(cost) >= 0.005 else ""
