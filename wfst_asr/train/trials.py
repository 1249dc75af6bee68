"""Trials of rejection, from any transcribed speech: list what was said, or list it with one thing changed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.corpus import Utterance
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.lexicon.lexicon import sphinx_text
from wfst_asr.lexicon.neighbours import Neighbours
from wfst_asr.lexicon.table import phone_numbers
from wfst_asr.model.model import Model
from wfst_asr.recognizer.labels import Label
from wfst_asr.text.language import language_of
from wfst_asr.text.words import word_key
from wfst_asr.train.align import Interval, align

Words = tuple[str, ...]
T = TypeVar("T")

SAID, ODD_WORDS, NOISE = "said", "said, odd words", "nothing was said"
OTHER_SPEECH = "other words were said", "one word differs", "more was said", "less was said"
NEAR_MISSES = "one sound differs", "a number differs", "an opposite was said", "a negation was said"
_COMMON_WORD_COST = 12.5
"""That of about the ten thousandth word of English."""
_CLEAR_WORD_SECONDS = 0.25


class Trial(NamedTuple):
    kind: str
    grammar: Grammar | Words | str
    """Or its phrases, or its file."""
    label: Label = Label(accepted=False)
    said: Words | None = None


class Recording(NamedTuple):
    samples: Array
    trials: list[Trial]


class TrialMaker:
    def __init__(self, model: Model, vocabulary: Iterable[str], random: np.random.Generator) -> None:
        """Other words, to list in place of those said, come from `vocabulary`."""
        self._model, self._language, self._random = model, language_of(model.language), random
        self._neighbours = Neighbours(sphinx_text(model.lexicon).encode(), model.acoustics.phones.names)
        known = sorted(
            word for word in set(map(word_key, vocabulary)) if word.replace("'", "").isalpha() and word in model.lexicon
        )
        self._others = [word for word in known if word not in self._language.function_words] or known
        self._short = [word for word in self._others if len(word) <= 5] or self._others

    @property
    def has_words(self) -> bool:
        return bool(self._others)

    def recordings(self, utterance: Utterance) -> Iterator[Recording]:
        """The utterance, or a phrase cut from it; one word cut from it; and a few of its words, shuffled."""
        rate, found = self._model.scorer.rate, align(utterance, self._model)
        words = [word._replace(label=word_key(word.label)) for word in found.words]
        if (
            found.flag
            or not words
            or not all(word.label.replace("'", "").isalpha() and word.label in self._model.lexicon for word in words)
        ):
            return
        samples = utterance.samples(rate)
        # A word that is said in full is the nearest thing in prose to a command, and the cleanest to cut after.
        clear = [at for at, word in enumerate(words) if word.end - word.start >= _CLEAR_WORD_SECONDS]
        if len(words) <= 12:
            yield Recording(samples, list(self.trials(tuple(word.label for word in words))))
        elif clear:
            turning = [
                at for at in clear if any(self._turns_meaning(word.label) for word in words[max(at - 4, 0) : at + 1])
            ]
            last = self._pick(turning or clear)
            yield self._cut(samples, words[max(last - int(self._random.integers(4, 8)), 0) : last + 1])
        if len(words) > 1 and (alone := [at for at in clear if words[at].label not in self._language.function_words]):
            yield self._cut(samples, [words[self._pick(alone)]])
            if len(alone) > 2:  # users list names and jargon, in an order that no language model expects
                odd = [words[at] for at in self._random.permutation(alone)[: self._random.integers(2, 4)]]
                joined, (said, *_) = self._cut(samples, odd, whole=False)
                yield Recording(joined, [said._replace(kind=ODD_WORDS)])

    def trials(self, said: Words) -> Iterator[Trial]:
        others = [(self._pick(self._short),) for _ in range(9 if len(said) == 1 else 2)]
        others = [other for other in others if not self._sounds_same(other[0], said[0])]

        def trial(kind: str, *listed: Words) -> Trial:
            phrases = tuple(" ".join(words) for words in (*listed, *others) if words)
            return Trial(kind, phrases, Label(text=" ".join(said)) if kind == SAID else Label(accepted=False), said)

        yield trial(SAID, said)
        for kind, substitutes in zip(
            NEAR_MISSES, (self._near, self._numbers, self._opposites, self._unnegated), strict=True
        ):
            options = [(at, word) for at in self._random.permutation(len(said)) for word in substitutes(said[at])]
            options = [
                option
                for option in options
                if option[0] == options[0][0] and not self._sounds_same(option[1], said[option[0]])
            ]
            if options and (listed := _changed(said, *self._pick(options))):
                yield trial(kind, listed)
        if others:
            yield trial(OTHER_SPEECH[0])
        if len(said) > 2 and (
            content := [at for at, word in enumerate(said) if word not in self._language.function_words]
        ):
            if not self._sounds_same(other := self._pick(self._others), said[at := self._pick(content)]):
                yield trial(OTHER_SPEECH[1], _changed(said, at, other))
            if self._random.random() < 0.5:
                yield trial(
                    OTHER_SPEECH[2], said[: content[-1]] if self._random.random() < 0.5 else said[content[0] + 1 :]
                )
            else:
                yield trial(OTHER_SPEECH[3], (*said, self._pick(self._short)))

    def noise(self, samples: Array) -> Recording:
        lists = (
            [" ".join(self._pick(self._short) for _ in range(length)) for _ in range(count)]
            for length, count in [(1, 10), (3, 20)]
        )
        return Recording(samples, [Trial(NOISE, tuple(phrases), said=()) for phrases in lists])

    def _cut(self, samples: Array, words: Sequence[Interval], *, whole: bool = True) -> Recording:
        """With whatever lies between the words, if `whole`."""
        rate = self._model.scorer.rate
        times = [(words[0].start, words[-1].end)] if whole else [(word.start, word.end) for word in words]
        part = np.concatenate([samples[round(start * rate) : round(end * rate)] for start, end in times])
        quiet = self._random.normal(0, 0.004 * part.std(), rate // 3).astype(np.float32)
        return Recording(np.r_[quiet, part, quiet], list(self.trials(tuple(word.label for word in words))))

    def _turns_meaning(self, word: str) -> bool:
        is_prefixed = word.startswith(tuple(self._language.opposing_prefixes[:2])) and bool(self._opposites(word))
        return word in self._language.negations or is_prefixed

    def _near(self, word: str) -> list[str]:
        model, spoken = self._model, self._model.lexicon[word][0]
        if word in self._language.function_words or len(spoken.phones) < 3:
            return []
        near = self._neighbours.near(phone_numbers([spoken], model.acoustics.phones).tolist(), 1)[0]
        costs = model.trigram.unigram_costs(near) if model.trigram else np.zeros(len(near))
        return [
            other
            for other, cost in zip(near, costs, strict=True)
            if cost < _COMMON_WORD_COST
            and other.isalpha()
            and other not in self._language.function_words
            and not self._language.inflects(word, other)
        ]

    def _numbers(self, word: str) -> list[str]:
        """-teen for -ty, where there is such a pair."""
        numbers = [other for other in self._language.numerals.words if other != word and other in self._model.lexicon]
        return (
            [other for other in numbers if other[:3] == word[:3] and len(word) > 4] or numbers
            if word in self._language.numerals.words
            else []
        )

    def _opposites(self, word: str) -> list[str]:
        found = [other for other in self._language.opposites(word) if other in self._model.lexicon]
        trigram = self._model.trigram
        found = [other for other in found if len(other) + 1 < len(word) and word.endswith(other)] or found
        return [other for other in found if not trigram or trigram.unigram_costs([other])[0] < _COMMON_WORD_COST + 2]

    def _unnegated(self, word: str) -> list[str]:
        return [""] * (word in self._language.negations)

    def _sounds_same(self, word: str, other: str) -> bool:
        one, two = ({way.phones for way in self._model.lexicon.get(each, ())} for each in (word, other))
        return not one.isdisjoint(two)

    def _pick(self, options: Sequence[T]) -> T:
        return options[int(self._random.integers(len(options)))]


def _changed(words: Words, at: int, word: str) -> Words:
    return (*words[:at], *word.split(), *words[at + 1 :])
