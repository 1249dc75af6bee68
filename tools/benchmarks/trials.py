"""Speech inside and outside grammars. Confidence is fitted on half 0 of each corpus, and measured on half 1."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr

import wfst_asr as asr
from benchmarks.data import BARISTA, HOME, RATE, SPEECH, kitchen, mixed, order, order_slots, transcribed
from wfst_asr.arrays import Array
from wfst_asr.corpus import read_corpus
from wfst_asr.io.audio import read_audio
from wfst_asr.recognizer.labels import Label
from wfst_asr.tasks.task import word_features
from wfst_asr.text.language import language_of
from wfst_asr.train.align import align
from wfst_asr.train.augment.degrade import degrade, synthetic_room
from wfst_asr.train.augment.noise import coloured, impacts
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.calibrate import Outcome, right_words
from wfst_asr.train.trials import NEAR_MISSES, NOISE, OTHER_SPEECH, SAID, Recording, Trial, TrialMaker

DIGITS = tuple("zero one two three four five six seven eight nine".split())
SHORT_WORDS = tuple("yes no stop go up down on off left right".split())
ENGLISH = language_of()
OUTSIDE = Label(accepted=False)


class Places:
    """Noise and rooms: recorded ones where they are given, and synthetic ones."""

    def __init__(self, surroundings: Surroundings, seed: int) -> None:
        self._surroundings, self.random = surroundings, np.random.default_rng(seed)
        self._prose = np.concatenate(transcribed("librispeech-dev", every=4)[0])

    def talk(self, length: int) -> Array:
        return np.resize(self._prose[self.random.integers(len(self._prose) - RATE) :][:length], length)

    def babble(self, length: int) -> Array:
        return np.sum([self.talk(length) for _ in range(self.random.integers(5, 25))], axis=0)

    def noisy(self, speech: Array, snr: float) -> Array:
        """By Picovoice's rule, with noise alone for a while on each side."""
        speech, random = np.pad(speech, self.random.integers(RATE // 4, RATE, 2)), self.random
        if self._surroundings.noises and random.random() < 0.55:
            noise = self._surroundings.noise(random, len(speech))
        else:
            parts = coloured(random, len(speech)), impacts(random, len(speech)), self.babble(len(speech))
            noise = sum(part / (part.std() + 1e-9) * random.uniform(0.1, 1) ** 2 for part in parts)
        return mixed(speech, noise + 1e-6, snr)

    def across_a_room(self, speech: Array) -> Array:
        rooms, random = self._surroundings.rooms, self.random
        response = synthetic_room(random)
        if rooms and random.random() < 0.5:  # they are halls, so they are damped to the size of a home's
            response = rooms[0][random.integers(len(rooms[0]))]
            response = response * 10 ** (-3 * np.arange(len(response)) / RATE / random.uniform(0.6, 2))
        return scipy.signal.fftconvolve(np.pad(speech, (0, RATE // 4)), response)[: len(speech) + RATE // 4]

    def anywhere(self, speech: Array) -> Array:
        return degrade(self.random, speech, self._surroundings, self.talk)


@cache
def menu(without: str) -> asr.Grammar:
    """The barista grammar, with one drink taken out."""
    (drinks,) = re.findall(r"^<coffeeDrink> = (.*);", BARISTA.read_text(), re.MULTILINE)
    return asr.read_grammar(BARISTA, slots={"coffeeDrink": [one for one in drinks.split(" | ") if one != without]})


def telephone(samples: Array) -> Array:
    """Through 8 kHz µ-law and back."""
    soundfile.write(file := io.BytesIO(), soxr.resample(samples, RATE, 8_000), 8_000, "ULAW", format="WAV")
    return read_audio(file.getvalue(), RATE)


def named(trials: Sequence[Trial], how: str) -> list[Trial]:
    return [trial._replace(kind=f"{trial.kind}, {how}") for trial in trials]


def order_trial(name: str, how: str) -> Trial:
    return Trial(f"{SAID}, an order {how}", str(BARISTA), Label(slots=order_slots()[name]))


def spoken_negations(half: int) -> list[Array]:
    """Real takes of "do not" and "don't", cut from prose."""
    takes, model = [], asr.load_model("en-us")
    for utterance in read_corpus(SPEECH / "librispeech-dev").utterances[half::2]:
        if re.search(r"\b(DON'T|D(O|ID) NOT)\b", " ".join(utterance.words or ()).upper()):
            words, samples = align(utterance, model).words, utterance.samples(RATE)
            for before, word in pairwise(words):
                if (said := word.label.lower()) == "don't" or (said == "not" and before.label.lower() in ("do", "did")):
                    takes.append(
                        samples[round((before if said == "not" else word).start * RATE) : round(word.end * RATE)]
                    )
    return takes


def order_trials(half: int, places: Places, every: int, takes: int) -> Iterator[Recording]:
    """Each order in `takes` other places, and as many rooms."""
    negations, forcing = spoken_negations(half), asr.Recognizer(BARISTA, sensitivity=1)
    for number, name in enumerate(list(order_slots())[half :: 2 * every]):
        clean, off_menu = order(name), Trial(f"{OTHER_SPEECH[1]}, a drink", menu(order_slots()[name]["coffeeDrink"]))
        yield Recording(clean, [order_trial(name, "in quiet"), off_menu])
        for take in range(takes):
            yield Recording(places.noisy(clean, 6), [order_trial(name, "in other places"), *[off_menu][take:]])
            yield Recording(places.noisy(places.across_a_room(clean), 12), [order_trial(name, "across rooms")])
        before, spoken = np.split(clean, [round(forcing.decode(clean, rate=RATE).words[0].start * RATE)])
        negation = negations[number % len(negations)]
        negated = np.r_[before, negation * np.abs(clean).max() / np.abs(negation).max() / 2, spoken]
        yield Recording(negated, [Trial(f"{NEAR_MISSES[3]}, before an order", str(BARISTA))])


def corpus_trials(folder: Path, start: int = 0, every: int = 1, draw: int = 0) -> Iterator[Recording]:
    """`TrialMaker`'s, with whether one word was said in each trial's kind."""
    utterances, model = read_corpus(folder).utterances, asr.load_model("en-us")
    random = np.random.default_rng(start + 2 * draw)
    maker = TrialMaker(model, [word for one in utterances for word in one.words or ()], random)
    for utterance in utterances[start::every]:
        for samples, trials in maker.recordings(utterance):
            yield Recording(samples, named(trials, "one word" if len(trials[0].said or ()) == 1 else "a phrase"))


def in_noise(recordings: Iterable[Recording], places: Places) -> Iterator[Recording]:
    """Each as it is, and at 12 dB. A long word is also a wake phrase, alone in its list, at 10 dB."""
    for samples, trials in recordings:
        yield Recording(samples, trials)
        yield Recording(places.noisy(samples, 12), named(trials, "at 12 dB"))
        if len(said := trials[0].said or ()) in (1, 2) and len(phrase := " ".join(said)) >= 6:
            yield Recording(
                places.noisy(samples, 10), [Trial(f"{SAID}, a wake phrase", (phrase,), trials[0].label, said)]
            )


def digit_trials(folder: str, every: int) -> Iterator[Recording]:
    """FSDD's words, against the ten digits and against ten other short words."""
    for utterance in read_corpus(SPEECH / "fsdd" / folder).utterances[::every]:
        said = tuple(word.lower() for word in utterance.words or ())
        trials = Trial(SAID, DIGITS, Label(text=said[0]), said), Trial(OTHER_SPEECH[0], SHORT_WORDS, OUTSIDE, said)
        yield Recording(utterance.samples(RATE), named(trials, "a digit"))


def digit_string_trials(folder: str, every: int) -> Iterator[Recording]:
    """AN4's strings by telephone, and FSDD's digits in fives: against their own length, one less and one more."""
    value_of, random = {word: str(value) for value, word in enumerate(DIGITS)} | {"oh": "0"}, np.random.default_rng(0)
    spoken = zip(*transcribed(f"an4/{folder}"), strict=True)
    strings = [(telephone(samples), text.split()) for samples, text in spoken if value_of.keys() >= {*text.split()}]
    utterances = read_corpus(SPEECH / "fsdd" / folder).utterances
    for speaker in sorted({one.id.split("_")[1] for one in utterances}):
        own = [one for one in utterances if one.id.split("_")[1] == speaker]
        for chosen in random.permutation(len(own))[:50].reshape(-1, 5):
            digits = [np.pad(own[at].samples(RATE), random.integers(RATE // 20)) for at in chosen]
            strings.append(
                (np.pad(np.concatenate(digits), RATE // 3), [(own[at].words or "?")[0].lower() for at in chosen])
            )
    for samples, words in [one for one in strings if len(one[1]) > 2][::every]:
        right = Label(slots={"digits": "".join(value_of[word] for word in words)})
        kinds = (SAID, 0, right), (OTHER_SPEECH[2], -1, OUTSIDE), (OTHER_SPEECH[3], 1, OUTSIDE)
        trials = [
            Trial(kind, f"builtin:grammar/digits?length={len(words) + more}", label) for kind, more, label in kinds
        ]
        any_length = Trial(f"{SAID}, of any length", "builtin:grammar/digits", right)
        yield Recording(samples, named([*trials, any_length], "digits"))


def long_list_trials(recordings: Sequence[Recording], random: np.random.Generator) -> Iterator[Recording]:
    """The single words among them, against 5,000 words of the dictionary. That has every second one that is said."""
    lexicon = asr.load_model("en-us").lexicon
    spoken = [(samples, said[0]) for samples, (first, *_) in recordings if len(said := first.said or ()) == 1]
    words = list(dict.fromkeys(word for _, word in spoken))
    sounds, listed = {way.phones for word in words for way in lexicon[word]}, words[::2]
    others = [one for one in lexicon if one.isalpha() and sounds.isdisjoint(way.phones for way in lexicon[one])]
    phrases = (*listed, *random.choice(others, 5_000, replace=False).tolist())
    for samples, word in spoken:
        kind, label = (SAID, Label(text=word)) if word in listed else (OTHER_SPEECH[0], OUTSIDE)
        yield Recording(samples, [Trial(f"{kind}, against 5,000 words", phrases, label, (word,))])


def free_speech_trials(recordings: Iterable[Recording]) -> Iterator[Recording]:
    """Each phrase that a trial lists, with all but its first word and perhaps its last two left to free speech."""
    for number, (samples, trials) in enumerate(recordings):
        if len(said := trials[0].said or ()) > 3:
            rest = " ".join(["<DICTATION>", *said[-2:] * (number % 2)])
            others = [*dict.fromkeys(trial.grammar[0].split()[0] for trial in trials)][1:3]
            listed = [(SAID, said[0], Label()), *((OTHER_SPEECH[1], other, OUTSIDE) for other in others)]
            rules = (asr.parse_grammar(f"grammar g; public <a> = {first} {rest};") for _, first, _ in listed)
            made = [Trial(kind, grammar, label) for (kind, _, label), grammar in zip(listed, rules, strict=True)]
            yield Recording(samples, named(made, "before free speech"))


def aside_trials(recordings: Iterable[Recording], random: np.random.Generator) -> Iterator[Recording]:
    """Each phrase, listed without one of its function words. That changes nothing, so it is to be accepted."""
    for samples, (first, *_) in recordings:
        said = first.said or ()
        if len(said) > 2 and (places := [at for at, word in enumerate(said[:-1]) if word in ENGLISH.function_words]):
            phrase = " ".join(np.delete(said, random.choice(places)))
            yield Recording(samples, [Trial(f"{SAID}, with an aside", (phrase,), Label(text=phrase))])


def noise_trials(places: Places, count: int) -> Iterator[Recording]:
    """A command can be stretched over the voices of a room, so half have some, far off and masked."""
    random = places.random
    for number in range(count):
        sound = np.zeros(length := random.integers(RATE, 5 * RATE), np.float32)
        if number % 2:
            voices = np.sum([places.talk(length) for _ in range(round(2 ** random.uniform(1, 4.5)))], axis=0)
            sound = places.noisy(places.across_a_room(voices), random.uniform(-10, 5))
        trials = [Trial(NOISE, grammar, OUTSIDE, ()) for grammar in (SHORT_WORDS, str(HOME), str(BARISTA))]
        yield Recording(sound if number % 2 else places.anywhere(sound), trials[: 2 + (number % 3 == 0)])


def fitting_trials(places: Places, corpora: Sequence[Path] = (), every: int = 1) -> Iterator[Recording]:
    """Never the kitchen or `voices`. `corpora` are more transcribed speech."""
    random = places.random
    yield from order_trials(0, places, every, takes=8)
    unseen = [(SPEECH / folder, 2 * every, draw) for folder in ("librispeech-dev", "an4/test") for draw in range(4)]
    for folder, step, draw in *unseen, *((one, every, draw) for one in corpora for draw in range(2)):
        yield from in_noise(recordings := list(corpus_trials(folder, 0, step, draw)), places)
        yield from in_noise(aside_trials(recordings, random), places)
        if not draw:
            yield from (*long_list_trials(recordings, random), *free_speech_trials(recordings))
    for samples, trials in *digit_trials("train", 3 * every), *digit_string_trials("train", every):
        yield Recording(samples, trials)
        if random.random() < 0.5:
            yield Recording(places.anywhere(np.pad(samples, RATE // 4)), trials)
    yield from noise_trials(places, 1_500 // every)


def checking_trials(places: Places, every: int = 1) -> Iterator[Recording]:
    """Speech that confidence was not fitted on, and that `en-us` was not trained on."""
    yield from order_trials(1, places, every, takes=2)
    for name in list(order_slots())[1 :: 2 * every]:
        yield Recording(order(name, 6), [order_trial(name, "in the kitchen")])
    for folder, start, step in ("librispeech-dev", 1, 2), ("an4/test", 1, 2), ("voices", 0, 1):
        yield from in_noise(corpus_trials(SPEECH / folder, start, step * every), places)
    recordings, texts = transcribed("voices")
    for at in range(0, len(texts), every):
        listed = tuple(dict.fromkeys(texts[:135] if at < 135 else texts[-135:]))
        yield Recording(recordings[at], [Trial(f"{SAID}, accented, in a long list", listed, Label(text=texts[at]))])
    yield from digit_trials("test", every)
    yield from digit_string_trials("test", every)
    for at in range(0, len(kitchen()) - 2 * RATE, every * RATE):
        yield Recording(
            kitchen()[at : at + 2 * RATE], [Trial(NOISE, one, OUTSIDE, ()) for one in (SHORT_WORDS, str(HOME))]
        )


def dictation_outcomes(model: asr.Model, half: int, every: int = 1) -> Iterator[Outcome]:
    task = asr.Recognizer("dictation", model=model).task
    for samples, text in list(zip(*transcribed("librispeech-dev"), strict=True))[half :: 2 * every]:
        best, *_ = task.hypotheses(task.segment([(0.0, samples)], keep=False))
        yield Outcome("dictation", True, True, (), word_features(best), right_words(text.split(), best.words))
