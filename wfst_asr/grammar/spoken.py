"""How written tokens are said in English: digits, acronyms, symbols and ranges of numbers."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from wfst_asr.errors import GrammarError
from wfst_asr.grammar.numerals import SCALES, TENS, UNITS
from wfst_asr.grammar.rules import NULL, Expansion, Series, choice, enclosed, optional
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.words import plain_words

RANGE = re.compile(r"(-?[0-9]{1,20})\.\.(-?[0-9]{1,20})")
MAX_NUMBER = 10**12 - 1

_SYMBOLS = {
    "#": ["number", "pound", "hash"],
    "*": ["star"],
    "&": ["and"],
    "%": ["percent"],
    "+": ["plus"],
    "@": ["at"],
    "=": ["equals"],
    "°": ["degrees"],
    "/": ["", "slash"],
}
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound"}
_SCALES = {"k": "thousand", "m": "million", "bn": "billion"}
_FRACTIONS = str.maketrans({"½": " half", "¼": " quarter", "¾": " three quarters"})
_PIECE = re.compile(
    r"(?P<time>[0-9]{1,2}:[0-9]{2}(?![0-9]))"
    r"|(?P<ordinal>[0-9]{1,12})(?i:st|nd|rd|th)\b"
    r"|(?P<century>1[0-9]|20)?(?P<decade>[2-9]0)['’]?s\b"
    r"|(?P<currency>[$€£])?(?P<whole>[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.(?P<fraction>[0-9]+))?"
    r"(?(currency)(?P<scale>(?i:k|m|bn)\b)?|(?P<currency_after>[$€£])?)"
    r"|(?P<letters>[^\W0-9_]+(?:['’][^\W0-9_]+)*)"
    r"|(?P<minus>^[-−–](?=[0-9]))|(?P<dot>(?<=\w)\.(?=\w\w))|(?P<symbol>.)"
)


@lru_cache(maxsize=4096)
def spoken_parts(token: str, acronyms: bool = True) -> tuple[tuple[str, ...], ...] | None:
    """The ways to say each part of a token, the usual way first, or None for an ordinary word.

    >>> spoken_parts("CO2.5")
    (('c o',), ('two',), ('point',), ('five',))
    """
    is_word = token.isalpha() or all(unicodedata.category(sign)[0] in "LM" or sign in "'’" for sign in token)
    if is_word and not (acronyms and _is_acronym(token)):
        return None
    parts: list[list[str]] = []
    for piece in _PIECE.finditer(
        unicodedata.normalize("NFKC", re.sub(r"^([-−–]?)\.(?=[0-9])", r"\g<1>0.", token.translate(_FRACTIONS)))
    ):
        if piece["time"]:
            hours, minutes = piece["time"].split(":")
            parts += [_cardinals(int(hours)), ["o'clock", ""] if minutes == "00" else _second_pair(minutes)]
        elif piece["ordinal"]:
            parts.append(_cardinals(int(piece["ordinal"]), "ordinal"))
        elif piece["decade"]:
            parts += [_cardinals(int(piece["century"]))] if piece["century"] else []
            parts.append([TENS[int(piece["decade"])].removesuffix("y") + "ies"])
        elif piece["whole"]:
            currency, scale = (
                _CURRENCIES.get(piece["currency"] or piece["currency_after"]),
                _SCALES.get((piece["scale"] or "").lower()),
            )
            parts += _amount(piece["whole"].replace(",", ""), piece["fraction"], currency, scale)
        elif letters := piece["letters"]:
            shouted = plain_words(token) == [letters] != [token] and re.search("[AEIOUY]", letters)  # "turn it ON!"
            as_word = [letters.lower()] if shouted or (len(letters) > 2 and re.search("[AEIOUY].", letters)) else []
            parts.append([" ".join(letters.lower()), *as_word] if _is_acronym(letters) else [letters])
        elif piece["minus"] or piece["dot"]:
            parts.append(["minus"] if piece["minus"] else ["dot", ""])
        elif piece[0] in _SYMBOLS:
            parts.append(_SYMBOLS[piece[0]])
    return tuple(tuple(dict.fromkeys(ways)) for ways in parts)


def can_be_said(token: str) -> bool:
    return token.isalpha() or spoken_parts(token) != ()


def number_range(low: int, high: int) -> Expansion:
    """Every integer from `low` to `high`, each as likely as the next, in a size that grows with their digits."""
    if not -MAX_NUMBER <= low <= high <= MAX_NUMBER:
        raise GrammarError(f"the range {low}..{high} must run upwards, within the limit of ±{MAX_NUMBER:,}")
    options: list[tuple[Expansion, int]] = []
    if low < 0:
        options.append((Series(("minus", _numbers(max(1, -high), -low))), min(high, -1) - low + 1))
    if high >= 0:
        options.append((_numbers(max(low, 0), high), high - max(low, 0) + 1))
    if (from_ := max(low, 1_100)) <= (to := min(high, 9_999)):  # "fifteen hundred"
        options.append((_numbers(from_, to, largest_scale=100), (to - from_) // 4 + 1))
    return enclosed(_weighted(options), Tag(Op.NUMBER))


def _numbers(low: int, high: int, largest_scale: int = MAX_NUMBER) -> Expansion:
    options: list[tuple[Expansion, int]] = []
    for scale, name in SCALES.items():
        while scale <= largest_scale and high >= max(scale, low):
            # Take off the top of the range: whole blocks of `scale` together, a part of one by itself.
            top, whole_from = high // scale, max(-(-low // scale), 1)
            bottom = whole_from if high % scale == scale - 1 and whole_from <= top else top
            least, most = max(low - bottom * scale, 0), high % scale
            count = _numbers(bottom, top)
            if bottom == 1:
                count = choice([count, "a"], [top, 1])
            rest: Expansion = Series((optional("and"), _numbers(max(least, 1), most))) if most else NULL
            rest = choice([rest, NULL], [most, 1]) if most and not least else rest
            options.append((Series((count, name, rest)), (top - bottom + 1) * (most - least + 1)))
            high = bottom * scale - 1
    for value in range(low, high + 1):
        tens, units = value - value % 10, value % 10
        options.append((UNITS[value] if value < 20 else Series((TENS[tens], UNITS[units])) if units else TENS[tens], 1))
    return _weighted(options)


def _weighted(options: list[tuple[Expansion, int]]) -> Expansion:
    return choice([option for option, _ in options], [count for _, count in options])


def _is_acronym(letters: str) -> bool:
    return 2 <= len(letters) <= 5 and letters.isupper() and letters.isascii() and letters.isalpha()


def _cardinals(number: int, form: str = "cardinal") -> list[str]:
    from num2words import num2words

    british = re.sub("[-, ]+", " ", num2words(number, to=form))
    return [british.replace(" and ", " "), british]


def _digits(digits: str) -> list[str]:
    spelled = " ".join(UNITS[int(digit)] for digit in digits)
    return [spelled, spelled.replace("zero", "oh")]


def _second_pair(digits: str) -> list[str]:
    """The end of a year, a room number or a time."""
    return ["hundred"] if digits == "00" else _digits(digits)[::-1] if digits[0] == "0" else _cardinals(int(digits))


def _amount(whole: str, fraction: str | None, currency: str | None, scale: str | None) -> list[list[str]]:
    ways = _digits(whole)
    if len(whole) <= 12 and (whole[0] != "0" or whole == "0"):
        ways = _cardinals(int(whole)) + (ways if len(whole) != 2 else [])
        if len(whole) in (3, 4) and not whole.endswith("000"):
            ways.append(f"{_cardinals(int(whole[:-2]))[0]} {_second_pair(whole[-2:])[0]}")
    unit = [[currency + "s" * ((whole, scale) != ("1", None) or len(fraction or "..") != 2)]] if currency else []
    if unit and not scale and fraction and len(fraction) == 2:
        cents = _cardinals(int(fraction))[0]
        if whole == "0":
            return [[cents], ["cents"]]
        return [ways, *unit, [""] if fraction == "00" else [cents, f"{cents} cents", f"and {cents} cents"]]
    ways += [""] * (whole == "0" and bool(fraction))
    return [ways, *([["point"], _digits(fraction)] if fraction else []), *([[scale]] if scale else []), *unit]
