"""How long users wait for each feature, through each interface that has it, on a small input and a large one."""

from __future__ import annotations

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from websockets.sync.client import ClientConnection, connect

import wfst_asr as asr
from benchmarks.data import HOME, RATE, ROOT, SPEECH, transcribed
from benchmarks.grammars import random_names
from benchmarks.measure import Figures, run_cli
from benchmarks.serving import running_server
from wfst_asr.corpus import read_corpus
from wfst_asr.grammar.examples import sample_sentences
from wfst_asr.io.audio import find_audio, read_audio
from wfst_asr.lm.arpa import write_arpa
from wfst_asr.lm.edit import prune
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text
from wfst_asr.model.model import english_dictionary
from wfst_asr.recognizer.isolated import PhoneLoop, WordRanker
from wfst_asr.train.adapt import adapt
from wfst_asr.train.align import align_all

MENU, CLIP = ROOT / "grammars" / "menu.grxml", ROOT / "examples" / "synthetic-command.flac"
_TYPES = "date", "currency", "number", "phone", "time", "duration"


class Job(NamedTuple):
    name: str
    command: list[object] | None
    python: Callable[[], object] | None = None
    """Timed after a first call of the same kind, so with the model and the kernels loaded."""
    server: tuple[object, Callable[[ClientConnection], object]] | None = None
    """The grammar to serve, and what a client does."""


def waits() -> Figures:
    """Wall seconds for each feature: the whole command, a call from Python, and a server's answer. ONLY picks some."""
    figures = {}
    with tempfile.TemporaryDirectory() as name:
        for job in (job for jobs in (_grammar_jobs, _audio_jobs, _model_jobs) for job in jobs(Path(name))):
            if os.environ.get("ONLY", "") in job.name:
                figures[job.name] = " | ".join(f"{one:.2g}" if one else "" for one in _seconds(job))
    return figures


def _seconds(job: Job) -> Iterator[float | None]:
    yield job.command and _wall(lambda: run_cli(*job.command)[0])
    yield job.python and _wall(job.python)
    if not job.server:
        return
    with running_server(job.server[0]) as (_, address), connect(address, proxy=None, max_size=None) as client:
        start = time.perf_counter()
        job.server[1](client)
        yield time.perf_counter() - start


def _wall(work: Callable[[], Any]) -> float:
    """Of a second run, unless the first is so long that loading is no part of it."""
    for _ in range(2):
        start, reported = time.perf_counter(), work()
        if (seconds := reported if isinstance(reported, float) else time.perf_counter() - start) > 5:
            break
    return seconds


def _grammar_jobs(folder: Path) -> Iterator[Job]:
    (types := folder / "types.jsgf").write_text(
        f"grammar g; public <a> = {' | '.join(f'{one} <builtin:grammar/{one}> {{{one}}}' for one in _TYPES)};"
    )
    cases = ("a menu", MENU), ("six built-in types", types), ("Home Assistant's sentences", "home-assistant")
    for size, grammar in cases:
        draft = {"grammar": grammar.read_text() + "\n", "suffix": grammar.suffix} if isinstance(grammar, Path) else None
        command = ["compile", grammar, "-o", folder / "graph.wfst", "--overwrite"]
        yield Job(f"compile: {size}", command, partial(asr.Recognizer, grammar), draft and (grammar, _asking(draft)))
        ready = asr.Recognizer(grammar)
        sentence = sample_sentences(ready.graph.grammar, 1)[0] if grammar != "home-assistant" else "what time is it"
        parse = partial(ready.graph.grammar.parse, sentence)
        yield Job(f"parse: {size}", ["parse", grammar, sentence], parse, (grammar, _asking({"parse": sentence})))
        yield Job(
            f"info, sound-alikes: {size}",
            ["info", grammar],
            lambda ready=ready: list(islice(ready.cascade().sound_alikes(), 20)),
            (grammar, _asking({"sound_alikes": ""})),
        )
    for count in 50, 20_000:
        (listed := folder / f"{count}.txt").write_text("\n".join(names := random_names(count, 7)))
        yield Job(
            f"a list of {count:,} names",
            ["decode", HOME, CLIP, "--slot", f"room={listed}"],
            partial(asr.Recognizer(HOME).set_slot, "room", names),
            (HOME, _asking({"config": {"slots": {"room": names}}}, {"reset": 1})),
        )
    yield Job("draw: a menu's HCLG", ["draw", MENU, "--stage", "HCLG", "-o", folder / "HCLG.fst", "--overwrite"])


def _audio_jobs(folder: Path) -> Iterator[Job]:
    recordings, sentences = transcribed("voices")
    for size, count in ("a sentence", 1), ("20 minutes", 220):
        (corpus := folder / str(count)).mkdir()
        soundfile.write(talk := corpus / "talk.flac", np.concatenate(recordings[:count]), RATE)
        (corpus / "talk.txt").write_text("\n".join(sentences[:count]))
        home, dictation, search = asr.Recognizer(HOME), asr.Recognizer("dictation"), asr.KeywordSearch(["refugee camp"])
        spoken = talk if count > 1 else CLIP
        yield Job(f"decode, commands: {size}", ["decode", HOME, spoken], partial(home.decode, spoken))
        yield Job(f"decode, dictation: {size}", ["decode", "dictation", talk], partial(dictation.decode, talk))
        streams = ("commands", HOME, home, spoken), ("dictation", "dictation", dictation, talk)
        for task, grammar, recognizer, path in streams:
            listen, served = partial(_listen, recognizer, path), (grammar, partial(_send, path))
            yield Job(f"listen, {task}: {size}", ["listen", grammar, "--input", path], listen, served)
        yield Job(f"search: {size}", ["search", "refugee camp", talk], partial(search.search, talk))
        asr.save_index([talk], index := folder / f"{count}.index")
        yield Job(f"search an index: {size}", ["search", "refugee camp", index], partial(search.search, index))
        aligning = partial(align_all, read_corpus(corpus).utterances, home.model)
        yield Job(f"align: {size}", ["align", corpus], lambda aligning=aligning: list(aligning()))
    answers, digits = SPEECH / "fsdd" / "test", "zero one two three four five six seven eight nine".split()
    (words := folder / "digits.txt").write_text("\n".join(digits))
    for name, command, python in (
        ("decode", ["decode", words], asr.Recognizer(digits).decode),
        ("rank", ["rank", words], WordRanker(digits, asr.load_model()).rank),
        ("phones", ["phones"], PhoneLoop(asr.load_model()).phones),
    ):
        yield Job(f"{name}: 300 digits", [*command, answers], lambda each=python: [*map(each, find_audio(answers))])
    yield Job("evaluate: 300 digits", ["evaluate", words, answers])


def _model_jobs(folder: Path) -> Iterator[Job]:
    dictionary, random = english_dictionary(), np.random.default_rng(7)
    words = list(dictionary)
    for count in 10_000, 3_000_000:
        rows = random.zipf(1.3, (count // 10, 10)) % len(words)
        (text := folder / f"{count}.text").write_text("\n".join(" ".join(words[at] for at in row) for row in rows))
        train = partial(lambda text: train_ngrams(Text.from_sentences(text.read_text().splitlines())), text)
        yield Job(f"lm train: {count:,} words", ["lm", "train", text, "-o", folder / "lm.arpa", "--overwrite"], train)
        write_arpa(ngrams := train(), arpa := folder / f"{count}.arpa")
        command = ["lm", "prune", arpa, "--size", ngrams.size // 2, "-o", folder / "lm.arpa", "--overwrite"]
        yield Job(f"lm prune: {count:,} words", command, partial(prune, ngrams, size=ngrams.size // 2))
        command = ["compile", arpa, "-o", folder / "graph.wfst", "--overwrite"]
        yield Job(f"compile: n-grams of {count:,} words", command, partial(asr.Recognizer, arpa))
    for count in 2_000, 60_000:
        lexicon = asr.Lexicon(
            {word: " ".join(dictionary[word][0].phones) for word in words[:: len(words) // count][:count]}
        )
        (path := folder / f"{count}.dict").write_text(lexicon.to_text())
        command = ["g2p", path, "-o", folder / "own.g2p", "--overwrite"]
        yield Job(f"g2p: {count:,} words", command, partial(asr.G2P.train, lexicon))
    speech, gaussian = SPEECH / "an4" / "test", asr.load_model("en-us-gmm")
    command = ["adapt", speech, "-o", folder / "adapted", "--overwrite"]
    yield Job("adapt: 130 utterances", command, partial(adapt, gaussian, read_corpus(speech).utterances))


def _asking(*messages: dict[str, Any]) -> Callable[[ClientConnection], None]:
    def ask(client: ClientConnection) -> None:
        for message in messages:
            client.send(json.dumps(message))
        if "error" in (reply := json.loads(client.recv())):
            raise SystemExit(reply["error"])

    return ask


def _listen(recognizer: asr.Recognizer, path: Path) -> list[asr.Result]:
    stream = recognizer.stream()
    return stream.feed(read_audio(path, RATE)) + stream.finish()


def _send(path: Path, client: ClientConnection) -> None:
    """As Vosk's own example does: a quarter of a second at a time, each after the answer to the last."""
    pcm = (read_audio(path, RATE) * 32767).astype("<i2")
    for start in range(0, len(pcm), RATE // 4):
        client.send(pcm[start : start + RATE // 4].tobytes())
        client.recv()
    _asking({"eof": 1})(client)


BENCHMARKS = (waits,)
