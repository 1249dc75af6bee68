"""Graphs that call graphs: free speech inside commands, and lists that swap alone."""

from __future__ import annotations

import numpy as np

import wfst_asr as asr
from benchmarks.data import BARISTA, RATE, ROOT, orders, percent_right, transcribed, word_error_rate
from benchmarks.grammars import random_names
from benchmarks.measure import Figures, timed

_FREE_RULE = "public <note> = add <DICTATION> {item} to my shopping list;"
_FIXED_WORDS = 2


def free_speech() -> Figures:
    """Real sentences with their first and last two words fixed and the rest free, against plain dictation."""
    dictation, rows = asr.Recognizer("dictation"), []
    dictation.warm_up()
    for samples, text in zip(*transcribed("librispeech-dev", every=2), strict=True):
        words = text.split()
        if len(words) > 2 * _FIXED_WORDS:
            before, middle, after = map(" ".join, np.split(words, [_FIXED_WORDS, -_FIXED_WORDS]))
            rule = f"#JSGF V1.0; grammar g; public <s> = {before} <DICTATION> {{free}} {after};"
            recognizer, compiling = timed(dictation.with_grammar, asr.parse_grammar(rule))
            (ours, seconds), (plain, plain_seconds) = (
                timed(one.decode, samples, rate=RATE) for one in (recognizer, dictation)
            )
            spoken = [word for word in ours.words if word.slot]
            same_time = [
                word.word
                for word in plain.words
                if spoken and spoken[0].start < (word.start + word.end) / 2 < spoken[-1].end
            ]
            rows.append((middle, ours.slots.get("free"), " ".join(same_time), compiling, seconds, plain_seconds))
    references, free, plain_words = zip(*(row[:3] for row in rows if row[1]), strict=True)
    compiling, seconds, plain_seconds = np.array([row[3:] for row in rows]).T
    return {
        "sentences": len(rows),
        "accepted": len(free),
        "slot wer": word_error_rate(references, free),
        "dictation wer, same words": word_error_rate(references, plain_words),
        "compile ms": 1000 * float(np.median(compiling)),
        "cpu over dictation's": seconds.sum() / plain_seconds.sum(),
    }


def free_rule() -> Figures:
    """barista.jsgf with a rule of free speech added: orders right, and unrelated sentences accepted."""
    recognizer = asr.Recognizer(asr.parse_grammar(BARISTA.read_text() + _FREE_RULE))
    prose, notes = transcribed("librispeech-dev", every=2)[0], asr.Recognizer(ROOT / "grammars" / "notes.jsgf")
    return {
        "orders right %": percent_right({name: recognizer.decode(one, rate=RATE) for name, one in orders().items()}),
        f"of {len(prose)} unrelated, accepted by it and by notes.jsgf": [
            sum(one.decode(samples, rate=RATE).ok for samples in prose) for one in (recognizer, notes)
        ],
    }


def swap_beside() -> Figures:
    """Swapping a list of ten, beside another list."""
    grammar, figures = "#JSGF V1.0; grammar g; public <call> = call <name> {name} at <place> {place};", {}
    for count in 100, 100_000:
        slots = {"name": random_names(count, 0), "place": ["home"]}
        recognizer = asr.Recognizer(asr.parse_grammar(grammar, slots=slots))

        def swap(names: list[str], recognizer: asr.Recognizer = recognizer) -> object:
            recognizer.set_slot("place", names)
            return recognizer.graph.searched, recognizer.graph.spelling

        figures[f"beside {count}, ms"] = 1000 * float(
            np.median([timed(swap, random_names(10, seed))[1] for seed in range(11)])
        )
    return figures


BENCHMARKS = free_speech, free_rule, swap_beside
