"""The lexicon of any language that eSpeak NG knows, in the phones of English."""

from __future__ import annotations

import base64
import ctypes
import hashlib
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib import metadata
from importlib.util import find_spec

from wfst_asr.errors import LexiconError, needs_extra
from wfst_asr.lexicon.ipa import nearest_english
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.text.language import language_of

_WITHOUT_SPACES = {"zh", "cmn", "yue", "hak", "ja", "th", "lo", "km", "my", "bo", "shn"}
_NO_AUDIO, _DO_NOT_EXIT, _UTF_8, _IPA = 2, 0x8000, 1, 2
_LONGEST_CLITIC = 3
_REMEDY = "install it again, with pip install --force-reinstall espeakng-loader"
_OWN_SYMBOLS = str.maketrans(dict(zip("εΦAKNSXZ?", "ɛɸɑɬŋʃχʒʔ", strict=True)) | {"\x01": "dzʲ"})
"""What some of its phone tables have in place of the IPA."""
_IN_USE = threading.Lock()
"""The library has one voice at a time."""


class PhonemisedLexicon(Mapping[str, Sequence[Pronunciation]]):
    """It pronounces any word, and lists none. Without the extra `languages`, it has no words."""

    def __init__(self, tag: str) -> None:
        self._tag, self._language = tag.lower().replace("_", "-"), language_of(tag)
        if self._language.code in _WITHOUT_SPACES:
            raise LexiconError(
                f"{self._language.name} is written without spaces, which the built-in models cannot take; "
                "name a --model for that language, such as a CTC one"
            )
        self._is_installed, self._ways = bool(find_spec("espeakng_loader")), lru_cache(100_000)(self._find_ways)

    def check(self) -> None:
        """Raises what keeps it from pronouncing words."""
        if not self.ipa("a"):
            raise LexiconError(
                f"eSpeak NG has no dictionary for '{self._tag}'; give its words with --lexicon, in the IPA"
            )

    def ipa(self, word: str) -> list[str]:
        """Alone and, if it is short, before another word. The "w" of Polish "w domu" is not that letter's name."""
        found = [self._phonemes(word)]
        if len(word) <= _LONGEST_CLITIC and (numbers := self._language.numerals.small):
            after = self._phonemes(numbers[3][0])
            if (both := self._phonemes(f"{word} {numbers[3][0]}")).endswith(after):
                found.insert(0, both.removesuffix(after))
        return list(dict.fromkeys(filter(None, found)))

    def __getitem__(self, word: str) -> Sequence[Pronunciation]:
        if not (self._is_installed and not re.fullmatch(r"|<.*>|\[.*\]", word) and (ways := self._ways(word))):
            raise KeyError(word)
        return ways

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __reduce__(self) -> tuple[object, ...]:
        return PhonemisedLexicon, (self._tag,)

    def _find_ways(self, word: str) -> list[Pronunciation]:
        """None that has a symbol which is not known: the word is then reported, and not heard without that sound."""
        ways = {phones: chance for one in self.ipa(word) for phones, chance in nearest_english(one)}
        return [Pronunciation(phones, odds) for phones, odds in ways.items() if phones and "/" not in "".join(phones)]

    def _phonemes(self, text: str) -> str:
        with _IN_USE:
            _choose_voice(self._tag, self._language.code)
            rest, clauses = ctypes.c_char_p(text.encode(errors="ignore")), []
            while rest:
                clauses.append(_library().espeak_TextToPhonemes(ctypes.byref(rest), _UTF_8, _IPA) or b"")
        return as_ipa(b"".join(clauses).decode())


def as_ipa(output: str) -> str:
    """eSpeak NG's, without its stress and its marks, such as "(en)" before a borrowed word."""
    return re.sub(r"\([a-z-]+\)|[ˈˌ\"^#+\s-]", "", output).translate(_OWN_SYMBOLS)


class _Voice(ctypes.Structure):
    _fields_ = ("name", ctypes.c_char_p), ("languages", ctypes.c_char_p), ("the_rest", ctypes.c_void_p * 4)


@lru_cache(1)
def _choose_voice(tag: str, code: str) -> None:
    for name in tag, code:
        if not _library().espeak_SetVoiceByProperties(ctypes.byref(_Voice(None, name.encode()))):
            return
    raise LexiconError(f"eSpeak NG does not know the language '{tag}'; give its words with --lexicon, in the IPA")


@cache
def _library() -> ctypes.CDLL:
    with needs_extra("languages"):
        import espeakng_loader

    if damaged := next(filter(_is_damaged, metadata.files("espeakng-loader") or ()), None):
        raise LexiconError(f"eSpeak NG's file {damaged.name} is missing or damaged; {_REMEDY}")
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    if library.espeak_Initialize(_NO_AUDIO, 0, espeakng_loader.get_data_path().encode(), _DO_NOT_EXIT) <= 0:
        raise LexiconError(f"eSpeak NG cannot read its data; {_REMEDY}")
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    return library


def _is_damaged(file: metadata.PackagePath) -> bool:
    """By the hash that its installer recorded. The library trusts its data, and crashes on any that is not whole."""
    if not file.hash or "espeak-ng-data" not in file.parts:
        return False
    try:
        digest = hashlib.new(file.hash.mode, file.read_binary()).digest()
    except OSError:
        return True
    return base64.urlsafe_b64encode(digest).decode().rstrip("=") != file.hash.value
