"""How written tokens are said in English: digits, units, acronyms and symbols."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from wfst_asr.text.numerals import TENS, UNITS
from wfst_asr.text.words import plain_words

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
_UNITS = dict(
    pair.split("=")
    for pair in (
        "ml=milliliter,cl=centiliter,l=liter,mg=milligram,g=gram,kg=kilogram,oz=ounce,lb=pound,lbs=pound,mm=millimeter,"
        "cm=centimeter,m=meter,km=kilometer,ft=foot,mph=mile per hour,"
        "kwh=kilowatt hour,ms=millisecond,sec=second,min=minute,mins=minute,"
        "h=hour,hr=hour,hrs=hour,hz=hertz,khz=kilohertz,mhz=megahertz,ghz=gigahertz,w=watt,kw=kilowatt,"
        "v=volt,db=decibel,kb=kilobyte,mb=megabyte,gb=gigabyte,tb=terabyte,tsp=teaspoon,tbsp=tablespoon"
    ).split(",")
)
_PLURALS = {"foot": "feet", "mile per hour": "miles per hour"}
_UNITS_ALONE = frozenset("ml mg kg oz lb lbs cm km mph hz khz mhz ghz kw kwh tsp tbsp".split())
"""These are no words, so they are units with or without a number before them."""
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
    if is_word and not (acronyms and _is_acronym(token)) and token.lower() not in _UNITS_ALONE:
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
        elif (letters := piece["letters"]) and (
            units := _units(letters, piece.string[: piece.start()], piece.string[piece.end() :])
        ):
            parts.append(units)
        elif letters:
            shouted = plain_words(token) == [letters] != [token] and re.search("[AEIOUY]", letters)  # "turn it ON!"
            as_word = [letters.lower()] if shouted or (len(letters) > 2 and re.search("[AEIOUY].", letters)) else []
            parts.append([" ".join(letters.lower()), *as_word] if _is_acronym(letters) else [letters])
        elif piece["minus"] or piece["dot"]:
            parts.append(["minus"] if piece["minus"] else ["dot", ""])
        elif piece[0] in _SYMBOLS:
            parts.append(_SYMBOLS[piece[0]])
    return tuple(tuple(dict.fromkeys(ways)) for ways in parts)


def can_be_said(token: str) -> bool:
    return token.isalpha() or (bool(token) and spoken_parts(token) != ())


def _units(letters: str, before: str, after: str) -> list[str]:
    """The ways to say the end of `300ml` or `20°C`, if it is a unit. `5G` may as well be a name, so letters do too."""
    if before.endswith("°") and letters in ("C", "F"):
        return ["celsius" if letters == "C" else "fahrenheit", letters.lower()]
    unit = _UNITS.get(letters.lower())
    if not unit or after[:1].isalnum() or not (before[-1:].isdigit() or letters.lower() in _UNITS_ALONE):
        return []
    plural = unit if unit.endswith("z") else _PLURALS.get(unit, unit + "s")
    ways, spelled = [unit] if before == "1" else [plural, unit], " ".join(letters.lower())
    return [spelled, *ways] if len(letters) == 1 and letters.isupper() else [*ways, spelled]


def _is_acronym(letters: str) -> bool:
    return 2 <= len(letters) <= 5 and letters.isupper() and letters.isascii() and letters.isalpha()


def _cardinals(number: int, form: str = "cardinal") -> list[str]:
    from num2words import num2words

    british = re.sub("[-, ]+", " ", num2words(number, to=form))
    return [british.replace(" and ", " "), british]


def _digits(digits: str) -> list[str]:
    spelled = " ".join(UNITS[int(digit)] for digit in digits)
    doubled = re.sub(r"\b(\w+) \1\b", r"double \1", spelled)
    return list(dict.fromkeys(way.replace("zero", zero) for way in (spelled, doubled) for zero in ("zero", "oh")))


def _second_pair(digits: str) -> list[str]:
    """The end of a year, a room number or a time."""
    return (
        ["hundred"]
        if digits == "00"
        else [f"{zero} {UNITS[int(digits)]}" for zero in ("oh", "zero")]
        if digits[0] == "0"
        else _cardinals(int(digits))
    )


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
