"""How written tokens are said: digits, units, acronyms and signs."""

from __future__ import annotations

import re
import unicodedata
from functools import cache, lru_cache

from wfst_asr.text.language import Language, language_of
from wfst_asr.text.numerals import Numerals, ways
from wfst_asr.text.words import plain_words

_UNITS_ALONE = frozenset("ml mg kg oz lb lbs cm km mph hz khz mhz ghz kw kwh tsp tbsp".split())
"""These are no words, so they are units with or without a number before them."""
_ROMAN = dict(
    zip("II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI XVII XVIII XIX XX".split(), range(2, 21), strict=True)
)
_FRACTIONS = "½¼¾"
_AT_THE_START = r"""(?<![^(\["“„«])"""
"""Of a token, or after an opening bracket or quote."""
_BARE_POINT = re.compile(rf"{_AT_THE_START}([-−–]?)\.(?=[0-9])")
_DECIMAL_POINT = re.compile(r"(?<=[0-9])\.(?=[0-9]{1,2}(?![0-9.]))")
"""Before three digits, it could mark thousands."""


@cache
def _pieces(language: Language) -> re.Pattern[str]:
    numerals = language.numerals
    thousands, scales = re.escape(",."[numerals.decimal_mark == ","]), "|".join(_abbreviated_scales(language))
    currency = "|".join([*map(re.escape, language.written.currencies), "[$€£]"])
    return re.compile(
        rf"(?P<time>[0-9]{{1,2}}[:{language.written.hour_mark}][0-9]{{2}}(?![0-9]))"
        rf"|(?P<ordinal>[0-9]{{1,12}})(?i:{numerals.ordinal_suffix})(?!\w)"
        r"|(?P<century>1[0-9]|20)?(?P<decade>[2-9]0)['’]?s\b" + "(?!)" * (not language.written.decades) + r"|"
        rf"(?P<currency>{currency})?(?P<whole>[0-9]{{1,3}}(?:{thousands}[0-9]{{3}})+(?![0-9])|[0-9]+)"
        rf"(?:[.{numerals.decimal_mark}](?P<fraction>[0-9]+))?"
        rf"(?(currency)(?P<scale>(?i:{scales})\b)?|(?P<currency_after>[$€£])?)"
        rf"|^(?P<currency_alone>{currency})[.,;:?!]?$"
        rf"|(?P<letters>[^\W0-9_{_FRACTIONS}]+(?:['’][^\W0-9_]+)*)"
        rf"|(?P<minus>{_AT_THE_START}[-−–](?=[0-9]))|(?P<dot>(?<=\w)\.(?=\w\w))|(?P<sign>[^.$€£])"
    )


@lru_cache(maxsize=4096)
def spoken_parts(token: str, language: Language, acronyms: bool = True) -> tuple[tuple[str, ...], ...] | None:
    """The ways to say each part of a token, the usual way first. None for a word, and where the language cannot tell.

    >>> spoken_parts("CO2.5", language_of("en"))
    (('c o',), ('two',), ('point',), ('five',))
    """
    is_word = token.isalpha() or all(unicodedata.category(sign)[0] in "LM" or sign in "'’" for sign in token)
    if (
        is_word
        and not (acronyms and _is_acronym(token))
        and not (token.lower() in _UNITS_ALONE and language.written.units)
    ):
        return None if language.keyable(token) == token else ((language.keyable(token),),)
    numerals, written, parts = language.numerals, language.written, list[list[str]]()
    signs = language_of().written.signs if not written.signs else ()
    if any(
        (sign.isdigit() and not numerals.small) or sign in signs for sign in _DECIMAL_POINT.sub("", token.strip("."))
    ):
        return None
    if not numerals.point and re.search("[0-9][.,][0-9]", token):
        return None
    currencies = {**written.signs, **written.currencies}
    plain = (one if one in _FRACTIONS else unicodedata.normalize("NFKC", one) for one in re.split("([½¼¾])", token))
    for piece in _pieces(language).finditer(_BARE_POINT.sub(r"\g<1>0.", "".join(plain))):
        if piece["time"]:
            hours, minutes = re.split(r"\D", piece["time"])
            parts.append(numerals.cardinals(int(hours)))
            if minutes == "00":
                parts.append(ways(written.whole_hour))
            else:
                parts += [ways(written.before_minutes)] * bool(written.before_minutes)
                parts.append(_second_pair(minutes, numerals))
        elif piece["ordinal"]:
            number = int(piece["ordinal"])  # a full stop may only end the sentence
            degrees = [f"{way} {written.signs['°']}" for way in numerals.cardinals(number)] * piece[0].endswith("°")
            parts.append(degrees + numerals.ordinals(number) + numerals.cardinals(number) * piece[0].endswith("."))
        elif piece["currency_alone"]:
            parts.append(ways(currencies[piece["currency_alone"]])[::-1])
        elif piece["decade"]:
            parts += [numerals.cardinals(int(piece["century"]))] if piece["century"] else []
            parts.append([written.decades.split()[int(piece["decade"]) // 10 - 2]])
        elif piece["whole"]:
            currency = currencies.get(piece["currency"] or piece["currency_after"])
            scale = _abbreviated_scales(language).get((piece["scale"] or "").lower())
            parts += _amount(re.sub("[,.]", "", piece["whole"]), piece["fraction"], currency, scale, language)
        elif (letters := piece["letters"]) and (
            units := _units(letters, piece.string[: piece.start()], piece.string[piece.end() :], language)
        ):
            parts.append(units)
        elif letters:
            shouted = plain_words(token) == [letters] != [token] and re.search("[AEIOUY]", letters)  # "turn it ON!"
            as_word = [letters.lower()] if shouted or (len(letters) > 2 and re.search("[AEIOUY].", letters)) else []
            if letters in _ROMAN and numerals.small:
                as_word += numerals.cardinals(_ROMAN[letters])[:1]
            parts.append([" ".join(letters.lower()), *as_word] if _is_acronym(letters) else [letters])
        elif piece["minus"]:
            parts.append([numerals.minus])
        elif piece[0] in written.signs:
            parts.append(ways(written.signs[piece[0]]))
    return tuple(tuple(dict.fromkeys(said)) for said in parts)


def spoken_operator(sign: str, language: Language) -> list[str]:
    """The ways to say a sign of arithmetic, or the decimal point.

    >>> spoken_operator("/", language_of("en"))
    ['divided by', 'over', 'slash']
    """
    numerals, written = language.numerals, language.written
    if sign in ".-":
        said = ways(numerals.point if sign == "." else numerals.minus)
    else:
        said = ways(written.operators.get(sign, "")) + ways(written.signs.get(sign, ""))
    return [way for way in said if way]


def can_be_said(token: str) -> bool:
    """Every language says the same signs, so any one can tell."""
    return any(map(str.isalpha, token)) or (bool(token) and spoken_parts(token, language_of()) != ())


def may_be_silent(token: str) -> bool:
    """Whether one way to say it is to say nothing, as with "/" and "-"."""
    parts = None if any(map(str.isalnum, token)) else spoken_parts(token, language_of())
    return parts is not None and all("" in said for said in parts)


def _abbreviated_scales(language: Language) -> dict[str, str]:
    return dict(pair.split() for pair in language.written.abbreviated_scales.split(",") if pair)


def _units(letters: str, before: str, after: str, language: Language) -> list[str]:
    """The ways to say the end of `300ml` or `20°C`, if it is a unit. `5G` may as well be a name, so letters do too."""
    if scale := language.written.signs.get(f"°{letters}") if before.endswith("°") else None:
        return [scale, letters.lower()]
    unit = language.written.units.get(letters.lower())
    if not unit or after[:1].isalnum() or not (before[-1:].isdigit() or letters.lower() in _UNITS_ALONE):
        return []
    said, spelled = ways(unit)[:1] if before == "1" else ways(unit)[::-1], " ".join(letters.lower())
    return [spelled, *said] if len(letters) == 1 and letters.isupper() else [*said, spelled]


def _is_acronym(letters: str) -> bool:
    return 2 <= len(letters) <= 5 and letters.isupper() and letters.isascii() and letters.isalpha()


def _digits(digits: str, numerals: Numerals) -> list[str]:
    spelled, zero = " ".join(numerals.small[int(digit)][0] for digit in digits), numerals.small[0][0]
    doubled = [re.sub(r"\b(\w+) \1\b", rf"{word} \1", spelled) for word in numerals.repeats.split()[:1]]
    zeros = zero, numerals.digit_zero or zero
    return list(dict.fromkeys(way.replace(zero, other) for way in (spelled, *doubled) for other in zeros))


def _second_pair(digits: str, numerals: Numerals) -> list[str]:
    """The end of a year, a room number or a time."""
    if digits == "00":
        return ways(numerals.scales[-1].many)
    plain = numerals.cardinals(int(digits)) if digits[0] != "0" or not numerals.pairs else []
    return plain + (_digits(digits, numerals)[::-1] if digits[0] == "0" else [])


def _amount(
    whole: str, fraction: str | None, currency: str | None, scale: str | None, language: Language
) -> list[list[str]]:
    numerals, written, said = language.numerals, language.written, _digits(whole, language.numerals)
    if len(whole) <= 12 and (whole[0] != "0" or whole == "0"):
        number = int(whole)
        said = numerals.cardinals(number) + numerals.as_one_word(number) + (said if len(whole) != 2 else [])
        if numerals.scales and len(whole) in (3, 4) and not whole.endswith("000"):
            first, rest = numerals.cardinals(number // 100)[0], _second_pair(whole[-2:], numerals)[0]
            if numerals.pairs:
                said.append(f"{first} {rest}")
            elif 1_100 <= number <= numerals.hundreds_to:
                said.append(f"{first} {ways(numerals.scales[-1].many)[0]} {rest * bool(number % 100)}".strip())
    is_one = (whole, scale) == ("1", None) and len(fraction or "..") == 2
    unit = [[ways(currency)[0 if is_one else -1]]] if currency else []
    if unit and not scale and fraction and len(fraction) == 2:
        cents = numerals.cardinals(int(fraction))[0]
        if whole == "0":
            return [[cents], ways(written.cents)]
        named = [f"{link}{cents} {word}" for link in ("", f"{written.before_cents} ") for word in ways(written.cents)]
        return [said, *unit, [""] if fraction == "00" else [cents, *named]]
    said += [""] * (whole == "0" and bool(fraction))
    return [said, *(_decimals(fraction, numerals) if fraction else []), *([[scale]] if scale else []), *unit]


def _decimals(fraction: str, numerals: Numerals) -> list[list[str]]:
    """The point, and what follows it."""
    said, denominators = _digits(fraction, numerals), numerals.denominators[len(fraction) - 1 : len(fraction)]
    if denominators or (len(fraction) == 2 and fraction[0] != "0" and numerals.decimal_mark == ","):
        said += numerals.cardinals(int(fraction))  # "tres coma catorce"
    return [ways(numerals.point), said, *map(ways, denominators)]
