"""Giving each spoken word its written form."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import numpy as np

from wfst_asr.lm.model import END, START, NGramModel
from wfst_asr.result import Result, Word
from wfst_asr.text.language import DEFAULT, Language
from wfst_asr.text.words import word_key
from wfst_asr.writing.capitals import with_capitals
from wfst_asr.writing.numbers import written_numbers

_SHORTEST_PAUSE, _EVEN_PAUSE, _LONGEST_PAUSE = 0.1, 0.5, 2.0
"""Seconds. At the second, the n-grams alone decide whether a sentence has ended."""
_PAUSE_WEIGHT, _NGRAM_WEIGHT, _NUMBER_PAUSE = 3.0, 0.6, 0.7
_TOKEN = re.compile(r"(.*?)([,;:.?!…]*)", re.DOTALL)
_TITLES = {"mister": "Mr.", "missus": "Mrs.", "mr": "Mr.", "mrs": "Mrs."}
_ENDINGS = ".", "?", "!", "…"


@dataclass(frozen=True)
class Writer:
    """Capitals and numbers are English. In another language, a model's own writing is all there is."""

    language: Language
    ngrams: NGramModel | None = None
    terms: Mapping[tuple[str, ...], str] = field(default_factory=dict)
    """The user's spellings, by the keys of their spoken words."""

    def __call__(self, words: Sequence[Word], *, is_whole: bool = True) -> list[Word]:
        """A word's `written`, if it has one, is the model's own. A part of a command is not `is_whole`."""
        if not words:
            return []
        keys, is_english = [word_key(word.word) for word in words], self.language.code == DEFAULT
        own = [(found[1], found[2]) if (found := _TOKEN.fullmatch(word.written or "")) else ("", "") for word in words]
        forms, marks = self._forms(words, keys, [form for form, _ in own]), [mark for _, mark in own]
        has_own_ends = any(mark.endswith(_ENDINGS) for mark in marks)
        for at, odds in enumerate(self._odds_of_ending(words, keys)):
            if (
                words[at + 1].written != ""
                and not marks[at].endswith(_ENDINGS)
                and odds > (_PAUSE_WEIGHT if has_own_ends and words[at].written else 0)
            ):
                marks[at] = "."
        last = next((mark for (_, mark), word in zip(own[::-1], words[::-1], strict=True) if word.written != ""), "")
        marks[-1] = (last if last.endswith(_ENDINGS) else ".") * is_whole

        # The model's own "£25" stands for both its words, as a term or a number of ours does.
        starts = [at for at, word in enumerate(words) if word.written != ""]
        joined = [
            (low, high, forms[low])
            for low, high in pairwise([*starts, len(words)])
            if high > low + 1 or re.search("[0-9]", own[low][0])
        ]
        taken = np.zeros(len(words), bool)
        for start, end, form in (
            *self._terms_in(keys),
            *joined,
            *(_numbers_in(words, keys, marks) if is_english else ()),
        ):
            if not taken[start:end].any():
                taken[start:end], forms[start:end] = True, [form, *[""] * (end - start - 1)]
                marks[start:end] = [marks[end - 1] or own[start][1], *[""] * (end - start - 1)]
        written, begins, model_ended = [], is_whole, False
        for at, (word, form, mark) in enumerate(zip(words, forms, marks, strict=True)):
            if begins and form.islower() and not taken[at] and not (model_ended and own[at][0]):
                form = self.language.upper(form[0]) + form[1:]
            written.append(replace(word, written=form + mark[form.endswith(".") and mark[:1] == "." :]))
            if form:
                begins, model_ended = mark.endswith(_ENDINGS), mark == own[at][1]
        return written

    def of_free_speech(self, command: Result) -> Result:
        words, done, rest = list[Word](), "", command.written
        for slot, run in groupby(command.words, lambda word: word.slot):
            spoken = list(run)
            words += (own := spoken if slot is None else self(spoken, is_whole=False))
            if slot is not None and (
                found := re.search(rf"(?<!\S){re.escape(' '.join(word.word for word in own))}(?!\S)", rest)
            ):
                done, rest = done + rest[: found.start()] + text_of(own), rest[found.end() :]
        others = tuple(map(self.of_free_speech, command.alternatives))
        return replace(command, words=tuple(words), written=done + rest, alternatives=others)

    def _forms(self, words: Sequence[Word], keys: Sequence[str], own: Sequence[str]) -> list[str]:
        """A vocabulary that is all capitals says nothing by them."""
        has_small = any(not word.word.isupper() for word in words)
        usual = with_capitals(keys) if self.language.code == DEFAULT else keys
        spelled = (word.word if has_small and word.word != key else "" for word, key in zip(words, keys, strict=True))
        forms = [next(filter(None, choices)) for choices in zip(spelled, own, usual, strict=True)]
        for at, key in enumerate(keys[:-1] if self.language.code == DEFAULT else ()):
            if key in _TITLES and not words[at].written:
                forms[at] = _TITLES[key] if key in ("mr", "mrs") or forms[at + 1][0].isupper() else key
        return forms

    def _odds_of_ending(self, words: Sequence[Word], keys: Sequence[str]) -> Iterator[float]:
        """The log odds, after each word but the last."""
        for at, (word, following) in enumerate(pairwise(words), 1):
            if (pause := following.start - word.end) < _SHORTEST_PAUSE:
                yield -math.inf
                continue
            odds = _PAUSE_WEIGHT * math.log(min(pause, _LONGEST_PAUSE) / _EVEN_PAUSE)
            if self.ngrams:
                before, after = self.ngrams.labels(keys[max(at - 2, 0) : at]), self.ngrams.labels(keys[at : at + 2])
                rows = np.r_[before, after], np.r_[before, END], np.r_[START, after]
                joined, ended, begun = (
                    self.ngrams.costs(row)[first:].sum()
                    for row, first in zip(rows, (len(before), len(before), 1), strict=True)
                )
                odds += _NGRAM_WEIGHT * float(np.clip(joined - ended - begun + 1, -7, 3))
            yield odds

    def _terms_in(self, keys: Sequence[str]) -> Iterator[tuple[int, int, str]]:
        """The longest first."""
        for length in sorted({len(spoken) for spoken in self.terms}, reverse=True):
            for at in range(len(keys) - length + 1):
                if form := self.terms.get(tuple(keys[at : at + length])):
                    yield at, at + length, form


def text_of(words: Sequence[Word]) -> str:
    return " ".join(filter(None, (word.word if word.written is None else word.written for word in words)))


def _numbers_in(words: Sequence[Word], keys: Sequence[str], marks: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """None runs across punctuation or a long pause."""
    cuts = [at for at in range(1, len(words)) if marks[at - 1] or words[at].start - words[at - 1].end > _NUMBER_PAUSE]
    for low, high in pairwise([0, *cuts, len(words)]):
        yield from ((low + start, low + end, form) for start, end, form in written_numbers(keys[low:high]))
