"""A transcript of speech that is no command, for a conversation agent. It would obey that of a near miss."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from wfst_asr.arrays import Array
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.result import Result
from wfst_asr.text.words import word_key

_MOST_WORDS, _MOST_TRIED = 16, 400
_SHARE_HEARD, _MOST_OTHER_WORDS = 0.6, 3
"""A transcript with this share of the nearest command's words, and no more others than that, is a near miss."""


def fallback_text(refusal: Result, commands: Recognizer, dictation: Recognizer, samples: Array) -> str:
    grammar, rate = commands.graph.grammar, commands.model.scorer.rate
    if not grammar or refusal.reason not in ("not in the grammar", "unfinished"):
        return ""
    transcript = dictation.decode(samples, rate=rate)
    words, meaningful = [word_key(word.word) for word in transcript.words], grammar.language.carries_meaning
    if grammar.parse(transcript.text).ok or any(_is_fixed_sentence(grammar, one) for one in _edited(words, grammar)):
        return ""
    forced = commands.with_sensitivity(1).decode(samples, rate=rate).words
    nearest, heard = {*filter(meaningful, (word_key(word.word) for word in forced))}, {*filter(meaningful, words)}
    is_near = len(nearest & heard) >= _SHARE_HEARD * len(nearest) > 0 and len(heard - nearest) <= _MOST_OTHER_WORDS
    return "" if is_near and not any(word.slot for word in forced) else transcript.written


def _edited(words: list[str], grammar: Grammar) -> Iterator[list[str]]:
    """With one word added or replaced, or up to two left out. At least two must stay as they were."""
    for count in range(1, min(len(words) - 1, 3)) if len(words) <= _MOST_WORDS else ():
        yield from (
            [word for at, word in enumerate(words) if at not in gone] for gone in combinations(range(len(words)), count)
        )
    for at in range(len(words) + 1) if 2 <= len(words) <= _MOST_WORDS else ():
        if (match := grammar.match([*words[:at], ""])).matched == at:
            for other in match.expected[:_MOST_TRIED]:
                yield from ([*words[:at], other, *words[end:]] for end in (at, at + 1)[: 1 + (len(words) > 2)])


def _is_fixed_sentence(grammar: Grammar, words: Sequence[str]) -> bool:
    """Any words are one word away from "play <anything>"."""
    return grammar.accepts(words) and not any(grammar.match(words).free)
