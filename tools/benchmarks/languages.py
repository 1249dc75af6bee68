"""Commands in other languages, with the English models. Confidence is fitted on half 0 of the languages."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import extract

import wfst_asr as asr
from benchmarks.data import RATE, SPEECH, word_error_rate
from benchmarks.errors import decided
from benchmarks.measure import Figures
from benchmarks.trials import OUTSIDE, Places, named
from wfst_asr.corpus import Utterance, read_corpus
from wfst_asr.recognizer.labels import Label
from wfst_asr.text.language import language_of
from wfst_asr.train.align import align
from wfst_asr.train.trials import NEAR_MISSES, OTHER_SPEECH, SAID, Recording, Trial

HALVES = ("es", "fr", "nl", "pl", "tr"), ("de", "it", "pt", "ru")
_LISTED, _LONG_WORD = 150, 5


@cache
def utterances(code: str) -> list[Utterance]:
    """Those that have only letters, in small letters."""
    corpus = read_corpus(SPEECH / "voices-es" if code == "es" else SPEECH / "languages" / code)
    texts = (language_of(code).lower(" ".join(one.words or ())).replace("’", "'") for one in corpus.utterances)
    return [
        Utterance(one.id, one.path, tuple(text.replace("-", " ").split()))
        for one, text in zip(corpus.utterances, texts, strict=True)
        if all(sign.isalpha() or sign in " '-" for sign in text)
    ]


def _grammar(code: str, rule: str) -> asr.Grammar:
    return asr.parse_grammar(f"#JSGF V1.0 UTF-8 {code}; grammar g; public <a> = {rule};")


def _long_words(code: str) -> list[str]:
    return sorted({word for one in utterances(code) for word in one.words or () if len(word) >= _LONG_WORD})


def slot_trials(code: str, seed: int = 0) -> Iterator[Recording]:
    """One long word of each sentence becomes a slot of 150, with that word and without it."""
    random = np.random.default_rng(seed)
    for utterance in utterances(code):
        words = list(utterance.words or ())
        if places := [at for at, word in enumerate(words) if len(word) >= _LONG_WORD]:
            word = words[at := random.choice(places)]
            others = random.permutation([one for one in _long_words(code) if one != word])[: _LISTED - 1].tolist()
            rules = (
                [*words[:at], f"({' | '.join(listed)}) {{slot}}", *words[at + 1 :]]
                for listed in ([word, *others], others)
            )
            inside, outside = (_grammar(code, " ".join(rule)) for rule in rules)
            trials = [Trial(SAID, inside, Label(slots={"slot": word})), Trial(OTHER_SPEECH[1], outside)]
            yield Recording(utterance.samples(RATE), named(trials, f"a slot, {code}"))


def phrase_trials(code: str, seed: int = 0) -> Iterator[Recording]:
    """Up to four words cut from each sentence: in a list, off it, and listed with a word changed or left out."""
    random, vocabulary = np.random.default_rng(seed), _long_words(code)
    for utterance in utterances(code):
        found = align(utterance, asr.load_model("en-us", code))
        if places := [at for at, word in enumerate(found.words) if len(word.label) >= _LONG_WORD and not found.flag]:
            last = random.choice(places)
            cut = found.words[max(last - random.integers(4), 0) : last + 1]
            *before, word = said = tuple(one.label for one in cut)
            others = [one for one in random.choice(vocabulary, 9).tolist() if one not in said]
            near = next(
                one for one, far, _ in extract(word, vocabulary, scorer=Levenshtein.distance, limit=9) if far > 1
            )
            listed = [(SAID, said), (OTHER_SPEECH[0], ()), (NEAR_MISSES[0], (*before, near))]
            listed += [(OTHER_SPEECH[2], said[1:])] * bool(before)
            trials = [
                Trial(
                    kind,
                    _grammar(code, " | ".join(filter(None, [" ".join(words), *others]))),
                    Label(text=" ".join(said)) if kind == SAID else OUTSIDE,
                    said,
                )
                for kind, words in listed
            ]
            samples = utterance.samples(RATE)[round(cut[0].start * RATE) : round(cut[-1].end * RATE)]
            yield Recording(samples, named(trials, f"a phrase, {code}"))


def fitting_trials(places: Places, draws: int = 2) -> Iterator[Recording]:
    for code in HALVES[0]:
        for draw in range(1, draws + 1):
            for samples, trials in *slot_trials(code, draw), *phrase_trials(code, draw):
                yield Recording(
                    samples if draw % 2 or places.random.random() < 0.6 else places.noisy(samples, 15), trials
                )


def languages() -> Figures:
    """Right, and accepted when the word is off the list, for MODEL. The languages of half 1 were not fitted on."""
    model, rates = asr.load_model(os.environ.get("MODEL")), defaultdict(dict)
    for code in (*HALVES[0], *HALVES[1]):
        found = defaultdict(list)
        for one in decided(model, [*slot_trials(code), *phrase_trials(code)], [model.policy.sensitivity]):
            found[one.kind.removesuffix(f", {code}")].append(one.right[0] if one.is_inside else one.ok[0])
        for kind, marks in found.items():
            rates[f"{kind}: % {'right' if kind.startswith(SAID) else 'accepted'}"][code] = round(100 * np.mean(marks))
    return {kind: by_code | {"mean": round(float(np.mean([*by_code.values()])), 1)} for kind, by_code in rates.items()}


def languages_dictation() -> Figures:
    """WER with `large`, on every second sentence."""
    return {code: _error_rate(code, utterances(code)[::2]) for code in (*HALVES[0], *HALVES[1])}


def _error_rate(code: str, chosen: Sequence[Utterance]) -> float:
    recognizer = asr.Recognizer("dictation", model="large", language=code)
    heard = [recognizer.decode(one.path).text.replace("-", " ") for one in chosen]
    return word_error_rate([" ".join(one.words or ()) for one in chosen], heard)


BENCHMARKS = languages, languages_dictation
