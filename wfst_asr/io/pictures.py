"""The kinds of picture that can be written."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from wfst_asr.errors import needs_extra
from wfst_asr.io.files import PathLike
from wfst_asr.io.outputs import Kind, output_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = {
    ".svg": Kind.starting("an SVG picture", rb"\s*(<[?!][^>]*>\s*)*<svg"),
    ".png": Kind.starting("a PNG picture", rb"\x89PNG"),
    ".pdf": Kind.starting("a PDF picture", rb"%PDF-"),
}


def new_figure(width: float, height: float) -> Figure:
    with needs_extra("plots"):
        from matplotlib.figure import Figure
    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, path: PathLike) -> None:
    suffix = Path(path).suffix.lower()
    with output_path(path, PICTURES[suffix]) as scratch:
        figure.savefig(scratch, dpi=110, format=suffix[1:])
