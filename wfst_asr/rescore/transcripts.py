"""A model's own transcript as spoken words, and how it differs from a sentence."""

from __future__ import annotations

from collections.abc import Container, Sequence
from difflib import SequenceMatcher
from itertools import islice, product

from wfst_asr.rescore.edits import Edit
from wfst_asr.search.segment import Segment
from wfst_asr.text.language import Language
from wfst_asr.text.spoken import spoken_parts
from wfst_asr.text.words import plain_words, word_key

_MOST_READINGS = 4


def as_spoken(tokens: Sequence[str], language: Language, lexicon: Container[str]) -> tuple[list[str], list[Edit]]:
    """With numbers and signs in words; and the other ways to read those. Any other word stays as it was written."""
    words, others = list[str](), list[Edit]()
    for token in tokens:
        plain = plain_words(language.lower(token))
        is_word = len(plain) == 1 and word_key(plain[0]) in lexicon and not any(sign.isdigit() for sign in token)
        if title := language.written.titles.get(word_key(token)):
            words.append(title)
        elif is_word and ("-" not in token or language.code != "en"):
            words.append(token if word_key(token) == word_key(language.lower(token)) else plain[0])
        elif plain and (parts := spoken_parts(" ".join(plain), language, False)):
            usual, *rest = (tuple(keys(" ".join(way).split())) for way in islice(product(*parts), _MOST_READINGS))
            others += [Edit(len(words), usual, way) for way in rest]
            words += [*usual[:-1], usual[-1] + token[len(token.rstrip(",;:.?!")) :]] if usual else []
        else:
            words += [token] if len(plain) == 1 else plain
    return words, others


def as_written(words: Sequence[str], written: Sequence[str]) -> list[str | None]:
    """The token for each word that the two share. Another word keeps the punctuation of those that it replaced."""
    tokens: list[str | None] = [None] * len(words)
    for kind, at, end, low, high in SequenceMatcher(None, words, keys(written), autojunk=False).get_opcodes():
        if kind == "equal":
            tokens[at:end] = (token.strip('"“”„«»') for token in written[low:high])
        elif kind == "replace":
            tokens[end - 1] = written[high - 1][len(written[high - 1].rstrip(",;:.?!")) :] or None
    return tokens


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
    written, other_readings = as_spoken(windows[0][1].transcript(words), language, model.lexicon)
    spoken = keys(written)
    readings = [spoken, *([*spoken[: one.at], *one.new, *spoken[one.end :]] for one in other_readings)]
    return min((differences(words, one) for one in readings), key=lambda edits: sum(len(one.old) for one in edits))
