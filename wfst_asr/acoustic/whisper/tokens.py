"""Whisper writes capitals, signs and digits, which nobody says. This is how its tokens relate to spoken words."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.text.language import Language

_CODES = {"nb": "no", "jv": "jw", "cmn": "zh", "fil": "tl"}
"""Where Whisper's differ from the usual ones."""
_ENDING = re.compile(r"\s*[.?!…。？！]+[\"”»]?")
_SIGNS = re.compile(r"[\s!-/:-@[-`{-~¡-¿\u2010-\u2bff\u3000-\u303f،؟।]*")
_NO_SPEECH = re.compile(r"[#*()\[\]{}<>♪♫_~^|\\\n]")


class Tokens:
    def __init__(self, folder: Path, language: Language) -> None:
        from tokenizers import Tokenizer

        self._tokenizer, self._language = Tokenizer.from_file(str(folder / "tokenizer.json")), language
        special = {token.content: number for number, token in self._tokenizer.get_added_tokens_decoder().items()}
        self.end = special["<|endoftext|>"]
        names = "startoftranscript", _CODES.get(language.code, language.code), "transcribe", "notimestamps"
        self.prompt = [special[f"<|{name}|>"] for name in names] if f"<|{names[1]}|>" in special else []
        """Empty if Whisper lacks the language."""
        self._texts = [self._tokenizer.decode([token]) for token in range(self.end)] + [""]
        self.is_spoken = np.array([not _SIGNS.fullmatch(text) for text in self._texts])
        self._endings = np.array([self.end, *(at for at, text in enumerate(self._texts) if _ENDING.fullmatch(text))])
        self.is_spoken[self.end] = True
        self.weighed = self.is_spoken.astype(np.float32)
        """1 for each token that words compete with: those that are spoken, and those that end a sentence."""
        self.weighed[self._endings] = 1
        self.may_write = np.array([not _NO_SPEECH.search(text) for text in self._texts])
        """Whisper puts notes on other sounds in brackets."""
        self._alike = defaultdict[str, list[int]](list)
        for token, text in enumerate(self._texts):
            self._alike[self._sound(text)].append(token)
        self.of = lru_cache(8_192)(self._of)

    @staticmethod
    @cache
    def shared(folder: Path, language: Language) -> Tokens:
        return Tokens(folder, language)

    def twins(self, token: int) -> Array | list[int]:
        """All that start the same speech: " twenty", " Twenty" and " 25"."""
        if token == self.end:
            return self._endings
        return [token] if "\ufffd" in (text := self._texts[token]) else self._alike[self._sound(text)]

    def text(self, tokens: list[int]) -> str:
        return self._tokenizer.decode(tokens)

    def _of(self, word: str) -> list[int]:
        """The empty word ends a sentence."""
        return self._tokenizer.encode(f" {word}", add_special_tokens=False).ids if word else [self.end]

    def _sound(self, text: str) -> str:
        if text[-1:].isdigit() and re.fullmatch(" [1-9]?[0-9]{1,2}", text) and self._language.numerals.small:
            first, *_ = self._of(self._language.numerals.cardinals(int(text))[0].split()[0])
            return self._texts[first].lower()
        return text.lower()
