"""When two spellings are the same word."""

from __future__ import annotations

import unicodedata

from wfst_asr.files import fields

_PUNCTUATION = '.,;:!?"“”„«»…—–¿¡。，！？、'


def word_key(word: str) -> str:
    """The form in which words are compared: one case, one Unicode form, one apostrophe."""
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFC", word.lower()).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def plain_words(text: str) -> list[str]:
    """The words of running text, without the punctuation around them."""
    stripped = (word.strip(_PUNCTUATION) for word in fields(text))
    return [word for word in stripped if word]


def unaccented(letter: str) -> str:
    """The plain letters that stand for an accented one where accents cannot be written."""
    plain = "".join(
        part for part in unicodedata.normalize("NFKD", letter.casefold()) if not unicodedata.combining(part)
    )
    return {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"}.get(plain, plain)
