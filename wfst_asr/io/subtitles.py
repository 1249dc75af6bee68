"""SubRip and WebVTT. A cue ends with its sentence, and a long sentence is parted where a clause would end."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from wfst_asr.result import Word

_LINE_CHARACTERS, _LONGEST_SECONDS, _SHORTEST_SECONDS = 42, 7.0, 1.0
_CHARACTERS_A_SECOND, _LONGEST_PAUSE = 20, 1.5
_OPENING_A_CLAUSE = frozenset("and but or so because which who that when where while if although before after".split())
_NEVER_LAST = frozenset(
    "a an the of to in on at for with by from and or my his her their our your its mr. mrs.".split()
)
_ABBREVIATION = re.compile(r"(?:[^\W\d]\.)+(?<!^I\.)|(?:Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Gen|Rev|Capt|vs|etc)\.")
_NOT_MARKUP = {ord("<"): "<\N{WORD JOINER}", ord("{"): "{\N{WORD JOINER}", ord(">"): "\N{WORD JOINER}>"}


class _Token(NamedTuple):
    text: str
    start: float
    end: float


def to_srt(words: Sequence[Word]) -> str:
    """SubRip has no escapes, so a word joiner keeps players from reading `<` and `{` as markup."""
    return "".join(
        f"{number}\n{times.replace('.', ',')}\n{text.translate(_NOT_MARKUP)}\n\n"
        for number, (times, text) in enumerate(_cues(words), 1)
    )


def to_vtt(words: Sequence[Word]) -> str:
    return "WEBVTT\n\n" + "".join(f"{times}\n{html.escape(text, quote=False)}\n\n" for times, text in _cues(words))


def _cues(words: Sequence[Word]) -> Iterator[tuple[str, str]]:
    """Each stays until it can be read, if the next leaves it time."""
    cues = [cue for sentence in _sentences(words) for cue in _parted(sentence)]
    for cue, following in zip(cues, [*cues[1:], None], strict=False):
        text, start = "\n".join(_lines(cue)), cue[0].start
        read_by = start + max(_SHORTEST_SECONDS, len(text) / _CHARACTERS_A_SECOND)
        end = max(cue[-1].end, min(read_by, following[0].start) if following else read_by)
        yield f"{_clock(start)} --> {_clock(end)}", text


def _sentences(words: Sequence[Word]) -> Iterator[list[_Token]]:
    tokens: list[_Token] = []
    for word in words:
        if word.written == "" and tokens:  # it is part of the last, as "dollars" is of "$25"
            tokens[-1] = tokens[-1]._replace(end=word.end)
            continue
        if tokens and (_ends_sentence(tokens[-1].text) or word.start - tokens[-1].end > _LONGEST_PAUSE):
            yield tokens
            tokens = []
        tokens.append(_Token(word.written or word.word, word.start, word.end))
    yield from [tokens] * bool(tokens)


def _ends_sentence(token: str) -> bool:
    return token.rstrip("\"'”’)»").endswith((".", "?", "!", "…")) and not _ABBREVIATION.fullmatch(token)


def _parted(tokens: Sequence[_Token]) -> list[Sequence[_Token]]:
    """Into the cues whose breaks cost least in all."""
    best = [(0.0, 0)]
    for end in range(1, len(tokens) + 1):
        choices = []
        for start in range(end - 1, -1, -1):
            cue = tokens[start:end]
            is_too_long = cue[-1].end - cue[0].start > _LONGEST_SECONDS or max(map(len, _lines(cue))) > _LINE_CHARACTERS
            if is_too_long and len(cue) > 1:
                break
            shortness = 3 * max(1 - len(_text(cue)) / _LINE_CHARACTERS, 0) ** 2
            choices.append(
                (best[start][0] + shortness + (1 + _break_cost(*tokens[start - 1 : start + 1]) if start else 0), start)
            )
        best.append(min(choices))
    cuts = [len(tokens)]
    while cuts[-1]:
        cuts.append(best[cuts[-1]][1])
    return [tokens[start:end] for start, end in pairwise(reversed(cuts))]


def _lines(cue: Sequence[_Token]) -> list[str]:
    """One, or two of about equal length."""
    if len(text := _text(cue)) <= _LINE_CHARACTERS or len(cue) == 1:
        return [text]

    def cost(at: int) -> tuple[bool, float]:
        first = len(_text(cue[:at]))
        longer = max(first, len(text) - first - 1)
        return longer > _LINE_CHARACTERS, longer / 4 + _break_cost(cue[at - 1], cue[at])

    at = min(range(1, len(cue)), key=cost)
    return [_text(cue[:at]), _text(cue[at:])]


def _break_cost(before: _Token, after: _Token) -> float:
    if before.text.endswith((",", ";", ":", "—")):
        return 0.0
    by_words = 3.0 + 3 * (before.text.lower() in _NEVER_LAST) - 1.5 * (after.text in _OPENING_A_CLAUSE)
    return max(by_words - 8 * (after.start - before.end), 0.0)


def _text(tokens: Sequence[_Token]) -> str:
    return " ".join(token.text for token in tokens)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
