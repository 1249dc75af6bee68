"""Alignments as JSON, CTM and Praat TextGrid."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import quote

from wfst_asr.errors import AsrError, Place
from wfst_asr.files import atomic_path
from wfst_asr.train.align import Alignment
from wfst_asr.transcripts import ctm_line


def to_json(alignment: Alignment) -> dict[str, Any]:
    status = "error" if alignment.error else "no-match" if alignment.flag else "ok"
    return {
        "id": alignment.utterance.id,
        "status": status,
        "text": " ".join(alignment.utterance.words or ()),
        "words": [{"word": word, "start": start, "end": end} for word, start, end in alignment.words],
        "phones": [{"phone": phone, "start": start, "end": end} for phone, start, end in alignment.phones],
    } | {name: why for name, why in [("flag", alignment.flag), ("error", alignment.error)] if why}


def to_ctm(alignment: Alignment, *, phones: bool = False) -> str:
    return "".join(
        ctm_line(alignment.utterance.id, *interval) for interval in (alignment.phones if phones else alignment.words)
    )


def write_textgrid(alignment: Alignment, folder: Path, *, overwrite: bool = False) -> None:
    """`<id>.TextGrid`, with a tier of words and one of phones. A different one there may hold someone's corrections."""
    from praatio import textgrid

    grid, end = textgrid.Textgrid(), round(alignment.duration + 0.0005, 3)
    for name, intervals in ("words", alignment.words), ("phones", alignment.phones):
        grid.addTier(
            textgrid.IntervalTier(
                name, [(one.start, one.end, one.label) for one in intervals if one.end > one.start], 0, end
            )
        )
    # An id is never a path.
    name = "".join(quote(sign, safe="") if sign in "/\\%" else sign for sign in alignment.utterance.id)
    with atomic_path(path := folder / f"{name}.TextGrid") as scratch:
        grid.save(str(scratch), format="long_textgrid", includeBlankSpaces=True)
        if not overwrite and path.exists() and path.read_bytes() != scratch.read_bytes():
            raise AsrError("it differs from the new alignment, and is kept; --overwrite replaces it", Place(str(path)))
