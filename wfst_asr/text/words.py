"""When two spellings are the same word."""

from __future__ import annotations

import re
import unicodedata

_BREAKS = re.compile(r"—|…|\.\.\.|--|[,;!?](?<=[^\W\d].)(?=[^\W\d])")
_QUOTATION = re.compile(r"['‘](?<!\w.)(?!(?i:em|tis|twas|til|cause|n)\b)([^\W\d].{0,300}?)(?<=\S)['’](?!\w)")

_PUNCTUATION = '().,;:!?"“”„«»…—–¿¡。，！？、'


def word_key(word: str) -> str:
    """The form in which words are compared: one case, one Unicode form, one apostrophe."""
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFC", word.replace("İ", "i").lower()).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def is_in_capitals(word: str) -> bool:
    """As an acronym is. One capital letter only begins a word."""
    return word.isupper() and len(word) > 1


def spaced(text: str) -> str:
    """Without the punctuation that one token cannot show: breaks with no space, and quotes around several words."""
    return _BREAKS.sub(" ", _QUOTATION.sub(r"\1", text))


def plain_words(text: str) -> list[str]:
    """The words of running text, without the punctuation around them. Markers such as `[noise]` stay whole."""
    return [word for word in map(_bare, spaced(text).split()) if word]


def _bare(token: str) -> str:
    word = token.strip(_PUNCTUATION)
    if word[:1] + word[-1:] in ("[]", "{}"):
        return word
    word = word.strip(_PUNCTUATION + "[]{}")
    if any(map(str.isalpha, word)):  # *emphasis*, unlike the key in *69
        word = word.strip(_PUNCTUATION + "*_")
    if word[:1] in ("'", "‘") and word[-1] in "'’":  # quoted, unlike 'em and dogs'
        word = word[1:-1].strip(_PUNCTUATION)
    if word[:1].isdigit() and token.partition(word)[0].endswith("."):  # .5 is not 5
        return f".{word}"
    return word if any(sign.isalnum() or sign in "&%+#@=°$€£" for sign in word) else ""


def unaccented(letter: str) -> str:
    """The plain letters that stand for an accented one where accents cannot be written."""
    plain = "".join(
        part for part in unicodedata.normalize("NFKD", letter.casefold()) if not unicodedata.combining(part)
    )
    return {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"}.get(plain, plain)
