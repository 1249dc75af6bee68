"""Timed words in the formats that other tools read."""

from __future__ import annotations

import html
from collections.abc import Iterator, Sequence

from wfst_asr.result import Word

_CUE_CHARACTERS, _CUE_SECONDS, _CUE_PAUSE = 42, 6.0, 0.7


def ctm_line(name: str, label: str, start: float, end: float, confidence: float | None = None, channel: int = 1) -> str:
    """NIST's time-marked format: recording, channel, start, duration, word and perhaps confidence."""
    return (
        f"{name} {channel} {start:.3f} {end - start:.3f} {label}{'' if confidence is None else f' {confidence:.3f}'}\n"
    )


def to_ctm(name: str, words: Sequence[Word]) -> str:
    return "".join(ctm_line(name, word.word, word.start, word.end, word.confidence) for word in words)


def to_srt(words: Sequence[Word]) -> str:
    """SubRip has no escapes, so a word joiner keeps players from reading `<` and `{` as markup."""
    return "".join(
        f"{number}\n{times.replace('.', ',')}\n{text.translate(_NOT_MARKUP)}\n\n"
        for number, (times, text) in enumerate(_cues(words), 1)
    )


def to_vtt(words: Sequence[Word]) -> str:
    return "WEBVTT\n\n" + "".join(f"{times}\n{html.escape(text, quote=False)}\n\n" for times, text in _cues(words))


_NOT_MARKUP = {ord("<"): "<\N{WORD JOINER}", ord("{"): "{\N{WORD JOINER}", ord(">"): "\N{WORD JOINER}>"}


def _cues(words: Sequence[Word]) -> Iterator[tuple[str, str]]:
    cue: list[Word] = []
    for word, following in zip(words, [*words[1:], None], strict=False):
        cue.append(word)
        text = " ".join(one.word for one in cue)
        if (
            following is None
            or following.start - word.end > _CUE_PAUSE
            or following.end - cue[0].start > _CUE_SECONDS
            or len(text) + len(following.word) >= _CUE_CHARACTERS
        ):
            yield f"{_clock(cue[0].start)} --> {_clock(word.end)}", text
            cue = []


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
