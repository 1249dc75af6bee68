"""The IPA and X-SAMPA, as the phones of CMUdict."""

from __future__ import annotations

import heapq
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache


def _table(text: str) -> dict[str, str]:
    """From entries that each have a value, a colon, and the keys that give it."""
    return {
        key: value.strip() for entry in text.split(",") for value, keys in [entry.split(":")] for key in keys.split()
    }


_PHONES = _table("""
    AA: ɑ ɒ aː, AE: æ a, AH: ʌ ə ɐ, AO: ɔ, AW: aʊ ɑʊ æʊ au aw, AY: aɪ ɑɪ ʌɪ ai aj ɑj,
    EH: ɛ e, ER: ɝ ɚ ɜ ɜɹ ɜr ɜːɹ ɜːr əɹ ər ɹ̩ r̩,
    EY: eɪ ei eː ɛɪ ej, IH: ɪ ɨ ᵻ, IY: i y, OW: oʊ əʊ ou o ow əw, OY: ɔɪ oɪ ɔi ɔj,
    UH: ʊ ʏ, UW: u ʉ, ER: ø œ,
    B: b β, CH: tʃ ʧ, D: d ɾ, DH: ð, F: f, G: ɡ g, HH: h ɦ ç, JH: dʒ ʤ, K: k x c, L: l ɫ, M: m ɱ, N: n, NG: ŋ, P: p,
    R: ɹ r ɻ ʁ ʀ, S: s, SH: ʃ, T: t ʔ, TH: θ, V: v ʋ, W: w ʍ, Y: j, Z: z, ZH: ʒ,
    AH L: l̩ ɫ̩, AH M: m̩, AH N: n̩, N Y: ɲ, L Y: ʎ""")
_NEAREST = _table("""
    AA|AE .3|AH .3: a ä, AA: aː, AH|AA .6: ɐ, AH|ER .3| .2: ə, EY|EH .8|IH .3: e, EY|IY .5: eː, EH: ɛː,
    IY|IH .5: i, IY: iː, OW|AO .8: o, OW|UW .3: oː, AO|OW .5|AA .3: ɔ, UW|UH .4: u, UW: uː, UW|IY .7|Y UW .5: y,
    UH|IH .8|UW .5: ʏ, ER|UW .6|UH .5: ø, ER|AH .8|UH .6: œ ɵ ɞ ɶ, IH|IY .6: ɨ ɘ, AH|UH .8|IH .7: ɯ ɤ,
    ER|AH .8: ɜ, AW|AY .6: œy œʏ, OY: ɔø ɔʏ ɔy, EY|AY .7: ɛɪ ɛi, AW: ʌʊ ɔu, AA N|AO N .7|AA .5: ɑ̃ ã,
    AH N|AH .4: ɐ̃ ə̃ ʌ̃, AE N|AH N .6|AE .5: ɛ̃ œ̃, EH N: ẽ, OW N|AO N .7|OW .5: ɔ̃ õ, IY N: ĩ ɪ̃, UW N: ũ ʊ̃,
    AW N|AW .7: ɐ̃ʊ̃ ɐ̃w̃, R|D .4: r ɽ ɺ, R|D .7: ɾ, R|HH .5| .3: ʁ ʀ, HH|K .5: x χ ħ, SH|HH .8: ç, G|HH .7: ɣ,
    B|V .7: β, DH|D .8: ð, V|W .7: ʋ, P|B .3: p, T|D .3: t ʈ, K|G .3: k q, K|CH .5: c, G|JH .5: ɟ, D: ɖ ɗ, B: ɓ,
    G: ɢ ɠ, F: ɸ, SH: ɕ ʂ ɧ, ZH: ʑ ʐ, Y|JH .4: ʝ, CH: tɕ tʂ ʨ, JH: dʑ dʐ ʥ, T S: ʦ, D Z: ʣ, L: ɭ ɮ, L|SH L .7: ɬ,
    N: ɳ, NG: ɴ, N Y|N .5: ɲ, L Y|Y .7|L .5: ʎ, W|Y .5: ɥ ɰ, Y .3|: ʲ, T .3|: ʔ, : ʕ""")
"""For any language: a transducer of one state. A symbol gives one of a few runs of phones, each with its odds."""
_MOST_WAYS, _LEAST_ODDS = 10, 0.1
_X_SAMPA = {"r\\": "ɹ", "@`": "ɚ", "3`": "ɝ", "_h": "", "_": ""} | dict(
    zip('AQ{V@6OE3I1UY}29DTSZN45?WFJLCRB:"%=~', "ɑɒæʌəɐɔɛɜɪɨʊʏʉøœðθʃʒŋɾɫʔʍɱɲʎçʁβːˈˌ\u0329\u0303", strict=True)
)
_UNSAID = re.compile("[/\\[\\]()ˈˌ'.‿\\s\u0361\u035cʰʷʲˠˑ-]")
"""Brackets, stress, syllables, ties and fine detail."""
_UNSAID_ABROAD = re.compile(re.sub("[ʲˈˌ.]", "", _UNSAID.pattern))


def english_phones(written: str, *, x_sampa: bool = False) -> list[str]:
    """A symbol that English lacks stays as it is, for the model's check of its phones to name."""
    if x_sampa:
        written = re.sub(_longest_of(_X_SAMPA), lambda found: _X_SAMPA[found[0]], written)
    symbols = re.findall(
        f"{_longest_of(_PHONES)}|.", _UNSAID.sub("", unicodedata.normalize("NFC", written).replace(":", "ː"))
    )
    said = (symbol for symbol in symbols if symbol != "ː" and not unicodedata.combining(symbol[0]))
    return [phone for symbol in said for phone in _PHONES.get(symbol, f"/{symbol}/").split()]


def nearest_english(written: str, *, skipping: bool = False) -> list[tuple[tuple[str, ...], float]]:
    """The likeliest ways that a model of English would hear any IPA, each with its odds beside the best.

    A symbol that is not the IPA's stays, as in `english_phones`, unless `skipping`.

    >>> nearest_english("ʃøn")[:2]
    [(('SH', 'ER', 'N'), 1.0), (('SH', 'UW', 'N'), 0.6)]
    """
    ways: list[tuple[tuple[str, ...], float]] = [((), 1.0)]
    arcs, said = _arcs(), _UNSAID_ABROAD.sub("", unicodedata.normalize("NFD", written).replace(":", "ː"))
    for symbol in re.findall(f"{_longest_of(arcs)}|.", said):
        is_detail = skipping or unicodedata.category(symbol[0]) in ("Mn", "Lm", "Sk") or symbol in ".0123456789"
        choices = arcs.get(symbol) or [(() if is_detail else (f"/{symbol}/",), 1.0)]
        longer = (
            (phones + more[phones[-1:] == more[:1] :], odds * its)  # a doubled sound is one long one
            for phones, odds in ways
            for more, its in choices
        )
        ways = heapq.nlargest(_MOST_WAYS, longer, key=lambda way: way[1])
    best = {phones: odds for phones, odds in reversed(ways) if odds >= _LEAST_ODDS}
    return sorted(best.items(), key=lambda way: -way[1])


def is_ipa(pronunciations: Iterable[Sequence[str]]) -> bool:
    """Whether a lexicon has any: a symbol beyond ASCII, one between slashes, or a vowel that is one small letter."""
    return any(
        not phone.isascii() or phone[0] in "/[" or phone in "aeiou" for phones in pronunciations for phone in phones
    )


def in_ipa(phones: Iterable[str]) -> str:
    """CMUdict's phones, for a reader."""
    return "".join(next((symbol for symbol, one in _PHONES.items() if one == phone), phone) for phone in phones)


@cache
def _arcs() -> dict[str, list[tuple[tuple[str, ...], float]]]:
    def choice(text: str) -> tuple[tuple[str, ...], float]:
        return tuple(re.findall("[A-Z]+", text)), float(re.sub("[A-Z ]", "", text) or 1)

    table = _PHONES | _NEAREST
    return {unicodedata.normalize("NFD", symbol): [*map(choice, table[symbol].split("|"))] for symbol in table}


def _longest_of(table: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(table, key=len, reverse=True)))
