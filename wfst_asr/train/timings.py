"""Alignments as JSON, CTM and Praat TextGrid."""

from __future__ import annotations

import re
import textwrap
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wfst_asr.corpus import Utterance
from wfst_asr.io.ctm import ctm_line
from wfst_asr.io.outputs import Kind, output_path
from wfst_asr.result import Word
from wfst_asr.train.align import Alignment


def to_json(alignment: Alignment) -> dict[str, Any]:
    status = "error" if alignment.error else "no-match" if alignment.flag else "ok"
    return {
        "id": alignment.utterance.id,
        "status": status,
        "text": " ".join(alignment.utterance.words or ()),
        "words": [
            {"word": word, "start": start, "end": end, "confidence": confidence}
            for (word, start, end), confidence in zip(alignment.words, alignment.confidences, strict=True)
        ],
        "skipped": [{"index": at, "text": text} for at, text in alignment.skipped],
        "passed_over": [{"start": start, "end": end} for _, start, end in alignment.passed_over],
        "phones": [{"phone": phone, "start": start, "end": end} for phone, start, end in alignment.phones],
    } | {name: why for name, why in [("flag", alignment.flag), ("error", alignment.error)] if why}


def notes(alignment: Alignment) -> list[str]:
    skipped = (
        f"skipped '{textwrap.shorten(text, 60, placeholder='…')}', which was not said" for _, text in alignment.skipped
    )
    passed = (f"passed over speech from {start:.1f} to {end:.1f} s" for _, start, end in alignment.passed_over)
    return [*skipped, *passed]


def written_words(alignment: Alignment) -> list[Word]:
    """For subtitles: with the transcript's own capitals and punctuation."""
    text, words, starts = alignment.utterance.text, alignment.utterance.words or (), [0]
    for before, word in pairwise(["", *words]):
        starts.append(max(text.find(word, starts[-1] + len(before)), starts[-1]))
    cuts = [0]  # an opening quote or bracket goes with the word that follows it
    for low, high in pairwise(starts[1:]):
        space = re.search(r"\s(?=\S*$)", text[low:high])
        cuts.append(low + space.end() if space else high)
    written = [
        " ".join(text[low:high].split()) or word
        for word, (low, high) in zip(words, pairwise([*cuts, len(text)]), strict=False)
    ]
    timed = zip(alignment.words, alignment.confidences, alignment.places, strict=True)
    return [Word(*word, confidence, written=written[at]) for word, confidence, at in timed]


def channel_of(utterance: Utterance) -> int:
    """As CTM counts them, from 1."""
    return 1 + ((utterance.segment and utterance.segment.channel) or 0)


def to_ctm(alignment: Alignment, *, phones: bool = False) -> str:
    """A segment's lines name its recording, and give times in that."""
    utterance = alignment.utterance
    name, offset = utterance.recording or utterance.id, utterance.segment.start if utterance.segment else 0.0
    return "".join(
        ctm_line(name, label, offset + start, offset + end, channel=channel_of(utterance))
        for label, start, end in (alignment.phones if phones else alignment.words)
    )


def write_textgrid(alignment: Alignment, folder: Path) -> None:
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
    same: Kind = Kind("the same as the new alignment", lambda old: old.read_bytes() == scratch.read_bytes())
    with output_path(folder / f"{name}.TextGrid", same) as scratch:
        grid.save(str(scratch), format="long_textgrid", includeBlankSpaces=True)
