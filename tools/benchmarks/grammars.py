"""Compiling grammars, large lists, and guessing pronunciations."""

from __future__ import annotations

import json
import random
import tempfile
import zlib
from pathlib import Path

import numpy as np

import wfst_asr as asr
from benchmarks.data import BARISTA, DATA, ROOT
from benchmarks.measure import Figures, run_cli, timed
from wfst_asr.model.model import english_dictionary

_CALL = "#JSGF V1.0; grammar call; public <call> = (call | dial) <name> {name} [at home | at work];"


def compile_grammar() -> Figures:
    """Compiling barista.jsgf, and swapping a 100-entry slot list, in a warm process."""
    home = asr.Recognizer(ROOT / "grammars" / "home.jsgf")
    home.set_slot("room", random_names(100, 0, invented=True))
    return {
        "barista ms": 1000 * float(np.median([timed(asr.Recognizer, BARISTA)[1] for _ in range(11)])),
        "swap ms": 1000
        * float(np.median([timed(home.set_slot, "room", random_names(100, seed))[1] for seed in range(11)])),
        "swap ms, surnames guessed": 1000
        * float(
            np.median([timed(home.set_slot, "room", random_names(100, seed, invented=True))[1] for seed in range(11)])
        ),
    }


def compile_lists() -> Figures:
    """The whole `compile` process, on lists of two-word names."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        grammar, names, graph = (Path(folder, name) for name in ("call.jsgf", "names.txt", "call.wfst"))
        grammar.write_text(_CALL)
        for count, invented in (10, True), (10_000, False), (100_000, False), (100_000, True):
            names.write_text("\n".join(random_names(count, 0, invented=invented)))
            seconds, memory = run_cli("compile", grammar, "--slot", f"name={names}", "-o", graph)
            label = f"{count} names{', surnames guessed' * invented}"
            figures |= {f"{label} s": seconds, f"{label} MB": memory}
    return figures


def g2p() -> Figures:
    """Word errors on a held-out 5% of the dictionary."""
    dictionary = english_dictionary()
    held_out = {word for word in dictionary if zlib.crc32(word.encode()) % 20 == 0}
    model, seconds = timed(asr.G2P.train, {word: dictionary[word] for word in dictionary if word not in held_out})
    right = [
        any(guess.phones == one.phones for guess in model.guess(word, 1) for one in dictionary[word])
        for word in held_out
    ]
    return {"words": len(held_out), "word errors %": 100 - 100 * float(np.mean(right)), "training s": seconds}


def srgs() -> Figures:
    """The W3C test set: how many cases are accepted or rejected rightly."""
    cases, wrong = json.loads((DATA / "formats" / "srgs" / "cases.json").read_text()), []
    for case in cases:
        try:
            accepted = (
                asr.read_grammar(DATA / "formats" / "srgs" / "w3c" / case["file"], strict=True).parse(case["in"]).ok
            )
        except asr.AsrError:
            accepted = False
        if accepted == (case["out"] == "REJECT"):
            wrong.append(f"{case['file']}#{case['n']}")
    return {"cases": len(cases), "right": len(cases) - len(wrong), "wrong": wrong}


def random_names(count: int, seed: int, *, invented: bool = False) -> list[str]:
    """Pairs of dictionary words. An invented surname is the start of one word and the end of another."""
    chance, words = random.Random(seed), [word for word in english_dictionary() if word.isalpha() and len(word) > 3]
    given = chance.sample(words, 5_000)
    surnames = (
        chance.choice(words)[:4] + chance.choice(words)[-4:] if invented else chance.choice(words) for _ in range(count)
    )
    return [f"{chance.choice(given)} {surname}".title() for surname in surnames]


BENCHMARKS = compile_grammar, compile_lists, g2p, srgs
