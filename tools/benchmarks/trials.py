"""Speech inside and outside grammars, for calibrating confidence and for measuring rejection."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from functools import cache

import numpy as np
import soundfile
import soxr

import wfst_asr as asr
from benchmarks.data import BARISTA, HOME, RATE, SPEECH, is_right, kitchen, order, order_slots, transcribed
from wfst_asr.arrays import Array
from wfst_asr.corpus import read_corpus
from wfst_asr.grammar.read import phrase_grammar
from wfst_asr.io.audio import read_audio
from wfst_asr.recognizer.search import Search
from wfst_asr.recognizer.verify.evidence import loop_ratios
from wfst_asr.train.augment.degrade import degrade
from wfst_asr.train.augment.noise import coloured
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.calibrate import Outcome, right_words
from wfst_asr.train.trials import NOISE, OTHER_SPEECH, Recording, Trial, TrialMaker

DIGITS = "zero one two three four five six seven eight nine".split()
SHORT_WORDS = "yes no stop go up down on off left right".split()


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


def order_trial(name: str, kind: str) -> Trial:
    return Trial(kind, menu(), lambda match: is_right(name, match))


def off_menu_trial(name: str) -> Trial:
    return Trial(f"{OTHER_SPEECH[1]}, a drink off the menu", menu("coffeeDrink", order_slots()[name]["coffeeDrink"]))


def corpus_trials(folder: str, model: asr.Model, start: int = 0, every: int = 1) -> Iterator[Recording]:
    """`TrialMaker`'s, with the number of words said in each trial's kind."""
    utterances = read_corpus(SPEECH / folder).utterances
    maker = TrialMaker(model, [word for one in utterances for word in one.words or ()], np.random.default_rng(start))
    for utterance in utterances[start::every]:
        for samples, trials in maker.recordings(utterance):
            length = "one word" if len(trials[0].said or ()) == 1 else "a phrase"
            yield Recording(samples, [trial._replace(kind=f"{trial.kind}, {length}") for trial in trials])


def digit_trials(folder: str, start: int = 0, every: int = 1) -> Iterator[Recording]:
    """FSDD's words, against the ten digits and against ten other short words."""
    digits, others = phrase_grammar(DIGITS), phrase_grammar(SHORT_WORDS)
    for utterance in read_corpus(SPEECH / "fsdd" / folder).utterances[start::every]:
        said = tuple(word.lower() for word in utterance.words or ())
        right = Trial("said, a digit", digits, lambda match, said=said: tuple(match.words) == said, said)
        yield Recording(utterance.samples(RATE), [right, Trial("other words were said, a digit", others, None, said)])


def fitting_trials(
    model: asr.Model, surroundings: Surroundings, every: int = 1, *, harsh: bool = True
) -> Iterator[Recording]:
    """What confidence is fitted on: half of the orders and of the prose, and never the kitchen or `voices`.

    Unless `harsh`, speech gets only some noise, for a model that is of no use in worse.
    """
    random, names = np.random.default_rng(0), list(order_slots())
    talk = [order(name) for name in names[:40:2]]

    def degraded(samples: Array) -> Array:
        if not harsh and samples.any():
            return samples + coloured(random, len(samples), samples.std() * 10 ** (-random.uniform(5, 30) / 20))
        return degrade(
            random,
            samples,
            surroundings,
            lambda length: np.resize(np.roll(talk[random.integers(20)], random.integers(9**5)), length),
        )

    for name in names[:: 2 * every]:
        for samples in (clean := order(name)), degraded(clean), degraded(clean), degraded(clean):
            yield Recording(
                samples, [order_trial(name, "said, an order"), *[off_menu_trial(name)] * (random.random() < 0.25)]
            )
    for source in corpus_trials("librispeech-dev", model, 0, 2 * every), corpus_trials("an4/test", model, 0, 2 * every):
        for samples, trials in source:
            yield from (Recording(samples, trials), Recording(degraded(samples), trials))
    for samples, trials in digit_trials("train", 0, 7 * every):
        yield Recording(degraded(np.pad(samples, RATE // 4)) if random.random() < 0.4 else samples, trials)
    maker, home = TrialMaker(model, [*SHORT_WORDS, *DIGITS, "cancel", "help"], random), asr.read_grammar(HOME)
    for _ in range(300 // every):
        samples, trials = maker.noise(degraded(np.zeros(random.integers(RATE, 4 * RATE), np.float32)))
        yield Recording(samples, [trials[0], trials[0]._replace(grammar=home)])
    prose = np.concatenate(transcribed("librispeech-dev", every=4)[0])
    for _ in range(160 // every):  # the murmur of a room, which a long command can be stretched over
        length = random.integers(2 * RATE, 7 * RATE)
        starts = random.integers(len(prose) - length, size=random.integers(5, 25))
        murmur = degraded(np.sum([prose[start : start + length] for start in starts], axis=0))
        yield Recording(murmur, [Trial(NOISE, grammar, None, ()) for grammar in (home, menu())])


def checking_trials(model: asr.Model, every: int = 1) -> Iterator[Recording]:
    """Speech and noise that confidence was not fitted on."""
    for name in list(order_slots())[1 :: 2 * every]:
        yield Recording(order(name), [order_trial(name, "said, an order"), off_menu_trial(name)])
        yield Recording(order(name, 6), [order_trial(name, "said, an order at 6 dB")])
    yield from corpus_trials("librispeech-dev", model, 1, 2 * every)
    yield from corpus_trials("an4/test", model, 1, 2 * every)
    for samples, trials in corpus_trials("voices", model, 0, every):
        yield Recording(
            samples,
            [one._replace(kind=f"{one.kind}, accented") for one in trials if one.is_right or "one sound" in one.kind],
        )
    yield from digit_trials("test", 0, every)
    noise, grammars = (
        kitchen(),
        (phrase_grammar(SHORT_WORDS), asr.read_grammar(HOME)),
    )
    for at in range(0, len(noise) - 2 * RATE, every * RATE):
        yield Recording(noise[at : at + 2 * RATE], [Trial(NOISE, grammar, None, ()) for grammar in grammars])


def dictation_outcomes(model: asr.Model, half: int, every: int = 1) -> Iterator[Outcome]:
    engine = asr.Recognizer("dictation", model=model).engine
    for samples, text in list(zip(*transcribed("librispeech-dev"), strict=True))[half :: 2 * every]:
        search = Search(engine)
        search.consume(model.scorer.scored(samples))
        path = search.lattice().best()
        yield Outcome(
            "dictation", True, True, None, loop_ratios(search, path).words, right_words(text.split(), path.words)
        )
