"""The IPA and X-SAMPA, as the phones of CMUdict."""

from __future__ import annotations

import heapq
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

from wfst_asr.errors import LexiconError

Ways = list[tuple[tuple[str, ...], float]]
"""Runs of phones, each with its odds beside the likeliest."""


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
    B|V .7: β, DH|D .8: ð, V|W .7: ʋ, P|B .3: p, T|D .3: t ʈ, K|G .3: k q, K|CH .5: c, G|JH .5: ɟ, D: ɖ ɗ, B: ɓ ʙ,
    G: ɢ ɠ, F: ɸ, SH: ɕ ʂ ɧ, ZH: ʑ ʐ, Y|JH .4: ʝ, CH: tɕ tʂ ʨ, JH: dʑ dʐ ʥ, T S: ʦ, D Z: ʣ, L: ɭ ɮ ʟ, L|SH L .7: ɬ,
    N: ɳ, NG: ɴ, N Y|N .5: ɲ, L Y|Y .7|L .5: ʎ, W|Y .5: ɥ ɰ, Y .3|: ʲ, T .3|: ʔ, AA .3|: ʕ,
    M: ᵐ, N: ⁿ, NG: ᵑ""")
"""For any language: a transducer of one state. A symbol gives one of a few runs of phones, each with its odds."""
_MOST_WAYS, _LEAST_ODDS = 10, 0.1
_MOST_SYMBOLS = 2_000
_X_SAMPA = dict(
    pair.split("→")
    for pair in r"""
    A→ɑ Q→ɒ {→æ V→ʌ @→ə 6→ɐ O→ɔ E→ɛ 3→ɜ I→ɪ 1→ɨ U→ʊ Y→ʏ }→ʉ 2→ø 9→œ &→ɶ 7→ɤ 8→ɵ M→ɯ @\→ɘ 3\→ɞ I\→ᵻ U\→ʊ @`→ɚ 3`→ɝ
    D→ð T→θ S→ʃ Z→ʒ N→ŋ 4→ɾ 5→ɫ ?→ʔ W→ʍ F→ɱ J→ɲ L→ʎ C→ç R→ʁ B→β G→ɣ H→ɥ K→ɬ P→ʋ X→χ
    r\→ɹ r\`→ɻ r`→ɽ t`→ʈ d`→ɖ s`→ʂ z`→ʐ n`→ɳ l`→ɭ h\→ɦ j\→ʝ l\→ɺ p\→ɸ s\→ɕ v\→ʋ x\→ɧ z\→ʑ
    G\→ɢ J\→ɟ K\→ɮ M\→ɰ N\→ɴ R\→ʀ X\→ħ ?\→ʕ :→ː :\→ˑ "→ˈ %→ˌ '→ʲ _j→ʲ `→ɹ -→. -\→‿ _→
    """.split()
) | {"=": "\u0329", "_=": "\u0329", "~": "\u0303", "_~": "\u0303"}
_X_SAMPA_DETAIL = re.compile(r"_(?:\?\\|[-+\"/\\0<>^}ABFGHLMNORTXacdehklmnoqrtvwx])")
"""Its diacritics that change no phone of English. Any other underscore ties two symbols."""
_UNSAID = re.compile("[/\\[\\]()‿\\s\u0361\u035c\u200b-\u200d\u2060ʰʷˠˑ-]")
"""Brackets, ties and fine detail."""
_SYLLABLE_MARKS = "ˈˌ'."
"""They are not said, and the sounds on their two sides are never one."""


def ways_in(written: str) -> list[str]:
    """Dictionaries put a comma or a tilde between two ways to say a word."""
    if len(written) > _MOST_SYMBOLS:
        raise LexiconError(f"a pronunciation is past the limit of {_MOST_SYMBOLS:,} symbols")
    return [way for way in re.split("[,~]", written) if way.strip()]


def from_x_sampa(written: str) -> str:
    """The same in the IPA."""
    return re.sub(_longest_of(_X_SAMPA), lambda found: _X_SAMPA[found[0]], _X_SAMPA_DETAIL.sub("", written))


def english_phones(written: str) -> list[str]:
    """A symbol that English lacks stays, between slashes, for the model's check of its phones to name."""
    said = _said(written, "NFC").replace("ʲ", "")
    symbols = (one for one in _symbol_pattern(is_english=True).findall(said) if one not in "ː" + _SYLLABLE_MARKS)
    sounds = (symbol for symbol in symbols if not unicodedata.combining(symbol[0]))
    return [phone for sound in sounds for phone in _PHONES.get(sound, f"/{sound}/").split()]


def nearest_english(written: str) -> Ways:
    """The likeliest ways that a model of English would hear any IPA. Other symbols stay, as in `english_phones`.

    >>> nearest_english("ʃøn")[:2]
    [(('SH', 'ER', 'N'), 1.0), (('SH', 'UW', 'N'), 0.6)]
    """
    ways: Ways = [((), 1.0)]
    for symbol in _symbol_pattern(is_english=False).findall(_said(written, "NFD")):
        is_detail = (
            unicodedata.category(symbol[0]) in ("Mn", "Lm", "Sk") or symbol in _SYLLABLE_MARKS or symbol.isdigit()
        )
        choices = _arcs().get(symbol) or [(() if is_detail else (f"/{symbol}/",), 1.0)]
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
    """CMUdict's phones, in any case and with or without their stress, for a reader."""
    plain = (phone.upper().rstrip("012") for phone in phones)
    return "".join(next((symbol for symbol, one in _PHONES.items() if one == phone), phone) for phone in plain)


def _said(written: str, form: Literal["NFC", "NFD"]) -> str:
    return _UNSAID.sub("", unicodedata.normalize(form, written).replace(":", "ː"))


@cache
def _symbol_pattern(*, is_english: bool) -> re.Pattern[str]:
    return re.compile(f"{_longest_of(_PHONES if is_english else _arcs())}|.")


@cache
def _arcs() -> dict[str, Ways]:
    def choice(text: str) -> tuple[tuple[str, ...], float]:
        return tuple(re.findall("[A-Z]+", text)), float(re.sub("[A-Z ]", "", text) or 1)

    table = _PHONES | _NEAREST
    return {unicodedata.normalize("NFD", symbol): [*map(choice, table[symbol].split("|"))] for symbol in table}


def _longest_of(table: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(table, key=len, reverse=True)))
