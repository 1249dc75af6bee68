"""English in the IPA or in X-SAMPA, as the phones of CMUdict."""

from __future__ import annotations

import re
import unicodedata


def _table(text: str) -> dict[str, str]:
    """From entries that each have a value, a colon, and the keys that give it."""
    return {
        key: value.strip() for entry in text.split(",") for value, keys in [entry.split(":")] for key in keys.split()
    }


_PHONES = _table("""
    AA: ɑ ɒ aː, AE: æ a, AH: ʌ ə ɐ, AO: ɔ, AW: aʊ ɑʊ æʊ au, AY: aɪ ɑɪ ʌɪ ai, EH: ɛ e, ER: ɝ ɚ ɜ ɜɹ ɜr ɜːɹ ɜːr əɹ ər ɹ̩ r̩,
    EY: eɪ ei eː ɛɪ, IH: ɪ ɨ ᵻ, IY: i y, OW: oʊ əʊ ou o, OY: ɔɪ oɪ ɔi, UH: ʊ ʏ, UW: u ʉ, ER: ø œ,
    B: b β, CH: tʃ ʧ, D: d ɾ, DH: ð, F: f, G: ɡ g, HH: h ɦ ç, JH: dʒ ʤ, K: k x c, L: l ɫ, M: m ɱ, N: n, NG: ŋ, P: p,
    R: ɹ r ɻ ʁ ʀ, S: s, SH: ʃ, T: t ʔ, TH: θ, V: v ʋ, W: w ʍ, Y: j, Z: z, ZH: ʒ,
    AH L: l̩ ɫ̩, AH M: m̩, AH N: n̩, N Y: ɲ, L Y: ʎ""")
_X_SAMPA = {"r\\": "ɹ", "@`": "ɚ", "3`": "ɝ", "_h": "", "_": ""} | dict(
    zip('AQ{V@6OE3I1UY}29DTSZN45?WFJLCRB:"%=~', "ɑɒæʌəɐɔɛɜɪɨʊʏʉøœðθʃʒŋɾɫʔʍɱɲʎçʁβːˈˌ\u0329\u0303", strict=True)
)
_UNSAID = re.compile("[/\\[\\]()ˈˌ'.‿\\s\u0361\u035cʰʷʲˠˑ-]")
"""Brackets, stress, syllables, ties and fine detail."""


def english_phones(written: str, *, x_sampa: bool = False) -> list[str]:
    """A symbol that English lacks stays as it is, for the model's check of its phones to name."""
    if x_sampa:
        written = re.sub(_longest_of(_X_SAMPA), lambda found: _X_SAMPA[found[0]], written)
    symbols = re.findall(
        f"{_longest_of(_PHONES)}|.", _UNSAID.sub("", unicodedata.normalize("NFC", written).replace(":", "ː"))
    )
    said = (symbol for symbol in symbols if symbol != "ː" and not unicodedata.combining(symbol[0]))
    return [phone for symbol in said for phone in _PHONES.get(symbol, f"/{symbol}/").split()]


def _longest_of(table: dict[str, str]) -> str:
    return "|".join(map(re.escape, sorted(table, key=len, reverse=True)))
