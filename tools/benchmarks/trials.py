"""Speech inside and outside grammars, for measuring rejection and for calibrating confidence."""

from __future__ import annotations

import io
import random
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import jiwer
import numpy as np
import soundfile
import soxr

import wfst_asr as asr
from benchmarks.data import BARISTA, RATE, SPEECH, is_right, order, order_slots, transcribed
from wfst_asr.audio import read_audio
from wfst_asr.corpus import read_corpus
from wfst_asr.grammar.read import phrase_grammar
from wfst_asr.kernels import Array
from wfst_asr.recognizer.confidence import Evidence
from wfst_asr.recognizer.engine import Search, spelled_out
from wfst_asr.train.align import align


class Trial(NamedTuple):
    kind: str
    grammar: asr.Grammar
    is_right: Callable[[asr.Result], bool] | None
    """None where the speech is outside the grammar."""
    words: tuple[str, ...] | None = None
    """What was said, if that is known."""


Recording = tuple[Array, list[Trial]]


@cache
def menu(slot: str = "", without: str = "") -> asr.Grammar:
    """The barista grammar, perhaps with one value of one slot taken out."""
    if not slot:
        return asr.read_grammar(BARISTA)
    (values,) = re.findall(rf"^<{slot}> = (.*);", BARISTA.read_text(), re.MULTILINE)
    return menu().with_slots({slot: [value for value in values.split(" | ") if value != without]})


def telephone(samples: Array) -> Array:
    """Through 8 kHz µ-law and back."""
    soundfile.write(file := io.BytesIO(), soxr.resample(samples, RATE, 8_000), 8_000, "ULAW", format="WAV")
    return read_audio(file.getvalue(), RATE)


def order_trials(names: list[str]) -> Iterator[Recording]:
    """Each order in four conditions; with its drink off the menu; and cut off just before its drink."""
    full = asr.Recognizer(menu(), sensitivity=1)
    for name in names:
        slots, clean = order_slots()[name], order(name)
        heard = full.decode(clean, rate=RATE)
        words = tuple(heard.text.split()) if is_right(name, heard) else None
        for condition, samples in (
            ("clean", clean),
            ("12 dB", order(name, 12)),
            ("6 dB", order(name, 6)),
            ("8 kHz", telephone(clean)),
        ):
            trials = [Trial(f"order, {condition}", menu(), lambda result, name=name: is_right(name, result), words)]
            if condition in ("clean", "12 dB"):
                trials.append(
                    Trial(f"drink off the menu, {condition}", menu("coffeeDrink", slots["coffeeDrink"]), None, words)
                )
            yield samples, trials
        if words:
            cut = round(heard.words[words.index(slots["coffeeDrink"].split()[0])].start * RATE)
            yield np.r_[clean[:cut], clean[-RATE:]], [Trial("half an order", menu(), None)]


def talk_trials(start: int, every: int) -> Iterator[Recording]:
    """Read prose: whole, against the menu and ten short words; and cut into phrases, against small grammars."""
    chance, short = random.Random(0), "yes no stop go up down on off left right".split()
    for utterance in read_corpus(SPEECH / "librispeech-dev").utterances[start::every]:
        samples, words = utterance.samples(RATE), align(utterance, asr.load_model("en-us-gmm")).words
        yield samples, [Trial("unrelated talk", grammar, None) for grammar in (menu(), phrase_grammar(short))]
        # A word that is said in full is the nearest thing in prose to a command.
        ends = [number for number, word in enumerate(words) if word.end - word.start >= 0.25]
        for last, count in zip(chance.sample(ends, min(len(ends), 3)), (1, 1, 4), strict=False):
            part = words[max(last - count + 1, 0) : last + 1]
            cut = np.pad(
                samples[round(part[0].start * RATE) : round(part[-1].end * RATE)], chance.choice([0, RATE // 3])
            )
            said = tuple(word.label.lower() for word in part)
            text, others = (
                " ".join(said),
                chance.sample([word for word in short if word not in said], chance.choice([2, 7])),
            )
            trials = [
                Trial(
                    "cut from prose",
                    phrase_grammar([text, *others[1:]]),
                    lambda result, text=text: result.text == text,
                    said,
                ),
                Trial("absent from a small grammar", phrase_grammar(others), None, said),
            ]
            if len(part) > 2:
                shorter = said[:-1] if chance.random() < 0.5 else said[2:]
                trials.append(Trial("extra words", phrase_grammar([" ".join(shorter), *others]), None, said))
            yield cut, trials


def an4_trials(start: int, every: int) -> Iterator[Recording]:
    """Short commands, digits and letters: in a small grammar, absent from it, and with one word changed."""
    recordings, texts = transcribed("an4/test")
    vocabulary, chance = sorted({word for text in texts for word in text.split() if len(word) > 1}), random.Random(0)
    for samples, text in list(zip(recordings, texts, strict=True))[start::every]:
        words = tuple(text.split())
        others = chance.sample(sorted(set(texts) - {text}), 1 if len(words) == 1 else 9)
        changed, at = list(words), chance.randrange(len(words))
        changed[at] = chance.choice([word for word in vocabulary if word != words[at]])
        trials = [
            Trial(
                "small grammar", phrase_grammar([text, *others]), lambda result, text=text: result.text == text, words
            ),
            Trial("absent from a small grammar", phrase_grammar([*others, "cancel"]), None, words),
            Trial("one word changed", phrase_grammar([" ".join(changed), *others]), None, words),
        ]
        if len(words) > 1:
            shorter = words[:-1] if chance.random() < 0.5 else words[1:]
            trials.append(Trial("extra words", phrase_grammar([" ".join(shorter), *others]), None, words))
        yield samples, trials
        yield telephone(samples), trials[:1]


def noise_trials(start: int, every: int) -> Iterator[Recording]:
    """Stretches of the kitchen, against small grammars and against the menu."""
    noise, size = read_audio(SPEECH / "noise" / "kitchen.flac", RATE), 3 * RATE // 2
    grammars = phrase_grammar(["yes", "no"]), phrase_grammar(["stop", "up", "six", "off", "left"]), menu()
    for at in range(size * start, len(noise) - 2 * size, size * every):
        for length in size, 2 * size:
            yield noise[at : at + length], [Trial("noise alone", grammar, None) for grammar in grammars]


def half_of_all_trials(half: int, every: int = 1) -> Iterator[Recording]:
    """Half 0 calibrates the built-in models, and half 1 checks them."""
    yield from order_trials(list(order_slots())[half :: 2 * every])
    yield from talk_trials(half, 2 * every)
    yield from an4_trials(half, 2 * every)
    yield from noise_trials(half, 2 * every)


class Outcome(NamedTuple):
    kind: str
    inside: bool
    """Whether the speech was in the grammar."""
    right: bool
    result: asr.Result
    """With nothing rejected for doubt."""
    evidence: Evidence | None
    right_words: Array | None


def run_trials(model: asr.Model, recordings: Iterable[Recording]) -> Iterator[Outcome]:
    """Each recording is scored once, for all the grammars that it is tried against."""
    engine_for = cache(lambda grammar: asr.Recognizer(grammar, model=model, sensitivity=1).engine)
    for samples, trials in recordings:
        units = np.unique(np.concatenate([engine_for(trial.grammar).columns for trial in trials]))
        scores = np.concatenate(list(model.scorer.scores(samples, units)))
        for trial in trials:
            search = Search(engine := engine_for(trial.grammar))
            search.consume([scores[:, np.searchsorted(units, engine.columns)]])
            yield _outcome(search, trial.kind, trial.is_right, trial.words)


def run_dictation(model: asr.Model, half: int, every: int = 1) -> Iterator[Outcome]:
    engine = asr.Recognizer("dictation", model=model).engine
    for samples, text in list(zip(*transcribed("librispeech-dev"), strict=True))[half :: 2 * every]:
        search = Search(engine)
        search.consume(engine.scores(samples))
        yield _outcome(search, "dictation", lambda _: True, tuple(text.split()))


def _outcome(
    search: Search, kind: str, is_right: Callable[[asr.Result], bool] | None, said: tuple[str, ...] | None
) -> Outcome:
    result = search.result()
    if not result.ok:
        return Outcome(kind, is_right is not None, False, result, None, None)
    right_words = None if said is None else np.zeros(len(result.words), bool)
    for chunk in jiwer.process_words(" ".join(said), result.text.lower()).alignments[0] if said else ():
        right_words[chunk.hyp_start_idx : chunk.hyp_end_idx] = chunk.type == "equal"
    path = search.lattice().best()
    evidence = search.evidence(replace(path, spans=tuple(spelled_out(path.spans))))
    return Outcome(kind, is_right is not None, bool(is_right and is_right(result)), result, evidence, right_words)


def weight_of(outcome: Outcome) -> float:
    """The trials are mostly outside their grammars. This makes such speech about one utterance in five."""
    return 1.0 if outcome.inside or outcome.kind == "noise alone" else 0.25
