"""Answers to a telephone menu, and its keys."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator

import wfst_asr as asr
from benchmarks.data import SPEECH
from benchmarks.measure import Figures, timed
from wfst_asr.io.audio import audio_blocks, find_audio
from wfst_asr.keypad.tones import Tones

ANSWERS = SPEECH / "telephone"


def marked_answers(model: str | None = None) -> Iterator[tuple[dict[str, str], asr.Result, str]]:
    """Each is `right`, `refused` or `wrong`. To refuse what is no answer is right."""
    with (ANSWERS / "answers.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    recognizers = {uri: asr.Recognizer(uri, model=model) for uri in {row["grammar"] for row in rows}}
    for row in rows:
        recognizer = recognizers[row["grammar"]]
        result, wanted = recognizer.decode(ANSWERS / f"{row['id']}.wav"), row["value"].lower()
        if wanted == "relative":
            wanted = recognizer.graph.grammar.parse(re.sub("[^a-z ]", "", row["said"].lower())).slots["date"]
        wanted = re.sub(r"^\?\?(?=\d)", "19", wanted)  # the labels leave out the century of a year of birth
        value = str(*result.slots.values()).lower() if result.ok else "no-match"
        yield row, result, "right" if value == wanted else "wrong" if result.ok else "refused"


def answers() -> Figures:
    """The built-in types, on synthetic answers through 8 kHz µ-law."""
    marks = [("no answer" if row["value"] == "no-match" else "answer", mark) for row, _, mark in marked_answers()]
    return {", ".join(kind): count for kind, count in sorted(Counter(marks).items())}


def false_keys() -> Figures:
    """Keys found in every recording of speech and noise."""
    keys = seconds = spent = 0
    for path in find_audio(SPEECH):
        tones = Tones(16_000)
        for block in audio_blocks(path, 16_000):
            presses, cost = timed(tones, block)
            keys, seconds, spent = keys + len(presses), seconds + len(block) / 16_000, spent + cost
    return {"keys": keys, "hours": seconds / 3_600, "RTF": spent / seconds}


BENCHMARKS = answers, false_keys
