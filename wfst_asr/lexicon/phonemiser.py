"""The lexicon of any language that eSpeak NG knows, in the phones of English."""

from __future__ import annotations

import ctypes
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec

from wfst_asr.errors import LexiconError, needs_extra
from wfst_asr.lexicon.ipa import nearest_english
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.text.language import language_of

_WITHOUT_SPACES = {"zh", "cmn", "yue", "hak", "ja", "th", "lo", "km", "my", "bo", "shn"}
_NO_AUDIO, _DO_NOT_EXIT, _UTF_8, _IPA = 2, 0x8000, 1, 2
_LONGEST_CLITIC = 3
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
        self.ipa("a")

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
        ways = {phones: chance for one in self.ipa(word) for phones, chance in nearest_english(one, skipping=True)}
        return [Pronunciation(*way) for way in ways.items() if way[0]]

    def _phonemes(self, text: str) -> str:
        with _IN_USE:
            _choose_voice(self._tag, self._language.code)
            rest, clauses = ctypes.c_char_p(text.encode(errors="ignore")), []
            while rest:
                clauses.append(_library().espeak_TextToPhonemes(ctypes.byref(rest), _UTF_8, _IPA) or b"")
        return re.sub(r"\([a-z-]+\)|[ˈˌ\"^\s-]", "", b"".join(clauses).decode())  # "(en)" marks a borrowed word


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

    library = ctypes.CDLL(espeakng_loader.get_library_path())
    if library.espeak_Initialize(_NO_AUDIO, 0, espeakng_loader.get_data_path().encode(), _DO_NOT_EXIT) <= 0:
        raise LexiconError("eSpeak NG cannot read its data; install it again")
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    return library
