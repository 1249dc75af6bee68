"""A model's own transcript as spoken words, and how it differs from a sentence."""

from __future__ import annotations

from collections.abc import Container, Sequence
from difflib import SequenceMatcher
from itertools import islice, product
from typing import NamedTuple

from wfst_asr.rescore.edits import Edit
from wfst_asr.search.segment import Segment
from wfst_asr.text.language import DEFAULT, Language
from wfst_asr.text.spoken import spoken_parts
from wfst_asr.text.words import plain_words, word_key

_MOST_READINGS = 4
_QUOTES = '"“”„«»'


class Spoken(NamedTuple):
    words: list[str]
    """With numbers and signs in words. Any other word stays as it was written, for the decoder to go on from."""
    tokens: list[str]
    """The token that each word starts, or nothing."""
    other_readings: list[Edit]


def as_spoken(tokens: Sequence[str], language: Language, lexicon: Container[str]) -> Spoken:
    spoken = Spoken([], [], [])
    for token in tokens:
        plain, words = plain_words(language.lower(token)), [token]
        is_word = len(plain) == 1 and word_key(plain[0]) in lexicon and not any(sign.isdigit() for sign in token)
        if title := language.written.titles.get(word_key(token)):
            words = [title]
        elif is_word and ("-" not in token or language.code != DEFAULT):
            words = [language.keyable(token)]
        elif plain and (parts := spoken_parts(" ".join(plain), language, False)):
            words, *rest = (keys(" ".join(way).split()) for way in islice(product(*parts), _MOST_READINGS))
            spoken.other_readings.extend(Edit(len(spoken.words), tuple(words), tuple(way)) for way in rest)
        elif len(plain) != 1:
            words = plain
        spoken.words.extend(words)
        spoken.tokens.extend([token.strip(_QUOTES), *[""] * len(words)][: len(words)])
    return spoken


def as_written(words: Sequence[str], spoken: Sequence[str], tokens: Sequence[str]) -> list[str | None]:
    """The tokens whose words are all among `words`. Another word keeps the punctuation of those that it replaced."""
    written: list[str | None] = [None] * len(words)
    for kind, at, end, low, high in SequenceMatcher(None, words, spoken, autojunk=False).get_opcodes():
        starts = [place for place in range(low, high + 1) if tokens[place : place + 1] != [""]]
        if kind == "equal" and starts:
            written[at + starts[0] - low : at + starts[-1] - low] = tokens[starts[0] : starts[-1]]
        elif kind == "replace" and starts[-1:] == [high] and (last := next(filter(None, tokens[high - 1 :: -1]), "")):
            written[end - 1] = last[len(last.rstrip(",;:.?!")) :] or None
    return written


def keys(words: Sequence[str]) -> list[str]:
    """Without their capitals and punctuation."""
    return [word_key("".join(plain_words(word)) or word) for word in words]


def differences(words: Sequence[str], other: Sequence[str]) -> list[Edit]:
    changes = (one for one in SequenceMatcher(None, words, other, autojunk=False).get_opcodes() if one[0] != "equal")
    return [Edit(at, tuple(words[at:end]), tuple(other[low:high])) for _, at, end, low, high in changes]


def own_changes(segment: Segment, words: Sequence[str], language: Language) -> list[Edit]:
    """What a large model would write in place of those words, if the utterance fits one of its windows."""
    model = segment.searcher.model
    if not model.tuning.is_large or len(windows := segment.transcribers(language)) != 1:
        return []
    written, _, other_readings = as_spoken(windows[0][1].transcript(words), language, model.lexicon)
    spoken = keys(written)
    readings = [spoken, *([*spoken[: one.at], *one.new, *spoken[one.end :]] for one in other_readings)]
    return min((differences(words, one) for one in readings), key=lambda edits: sum(len(one.old) for one in edits))
