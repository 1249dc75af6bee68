"""Home Assistant's whole English grammar, with the names of `speech/home`. Its speech is synthetic."""

from __future__ import annotations

import csv
import os
from collections import Counter
from dataclasses import replace

import hassil

import wfst_asr as asr
from benchmarks.data import HOME, RATE, SPEECH
from benchmarks.measure import Figures, timed
from wfst_asr.grammar.grammar import Source
from wfst_asr.grammar.template_files import Document, built_in_document, merged
from wfst_asr.grammar.templates import template_rules
from wfst_asr.io.audio import read_audio
from wfst_asr.server.home_assistant.home import Home


def rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((SPEECH / "home" / name).read_text().splitlines(), delimiter="\t"))


def the_home() -> Home:
    named = {(row["name"], row["kind"]) for row in rows("entities.tsv")}
    areas, floors = (frozenset(name for name, kind in named if kind == one) for one in ("area", "floor"))
    return Home(frozenset(one for one in named if one[1] not in ("area", "floor")), areas, floors)


def whole_document() -> Document:
    return merged([built_in_document("en"), the_home().document(lambda _: True)], "home")


def whole_recognizer(model: str | None = None) -> asr.Recognizer:
    recognizer = asr.Recognizer(asr.Grammar.build(Source(template_rules(whole_document(), "home"))), model=model)
    recognizer.task = replace(recognizer.task, is_for_text=True)
    return recognizer


def marks(recognizer: asr.Recognizer) -> dict[str, tuple[str, asr.Result]]:
    """A result is right if hassil makes of it what it makes of the sentence that was meant."""
    intents, found = hassil.Intents.from_dict(whole_document()), {}

    def meaning(text: str) -> object:
        best = hassil.recognize_best(
            text, intents, intent_context={"area": "Office"}, best_slot_name="name", language="en"
        )
        return best and (
            best.intent.name,
            {name: str(one.value).lower().removesuffix(".0") for name, one in best.entities.items()},
        )

    for row in rows("sentences.tsv"):
        result = recognizer.decode(SPEECH / "home" / f"{row['id']}.opus")
        is_right = result.ok and meaning(result.written) == meaning(row["meant"])
        found[row["id"]] = "right" if is_right else "wrong" if result.ok else "refused", result
    return found


def home_assistant() -> Figures:
    """The commands in each phrasing, marked by hassil; and the CPU time, beside that of home.jsgf. MODEL may be set."""
    asr.Recognizer("dictation", model=(model := os.environ.get("MODEL")))
    recognizer, seconds = timed(whole_recognizer, model)
    found, figures = marks(recognizer), {"compiling, s": seconds}
    for phrasing in "plain", "polite", "hesitant", "reworded":
        figures[phrasing] = dict(Counter(mark for name, (mark, _) in found.items() if name.startswith(phrasing)))
    plain = [read_audio(path, RATE) for path in sorted((SPEECH / "home").glob("plain-*"))]
    (small := asr.Recognizer(HOME, model=model)).warm_up()
    whole, least = (sum(timed(one.decode, samples, rate=RATE)[1] for samples in plain) for one in (recognizer, small))
    figures |= {"ms a command": 1000 * whole / len(plain), "over home.jsgf": whole / least}
    return figures | {name: f"{one.summary} {one.written}" for name, (mark, one) in found.items() if mark != "right"}


BENCHMARKS = (home_assistant,)
