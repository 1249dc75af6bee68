"""The W3C Pronunciation Lexicon Specification 1.0."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product

from wfst_asr.errors import LexiconError
from wfst_asr.io.xml import parse_xml
from wfst_asr.lexicon.formats import Entry
from wfst_asr.lexicon.ipa import Ways, english_phones, from_x_sampa, nearest_english, ways_in
from wfst_asr.text.words import is_in_capitals

_XML = re.compile(r"\s*<(?:\?xml|!--|!DOCTYPE|(?:\w+:)?lexicon[\s>])")
_MOST_PAIRS = 1_000
"""Of a grapheme and a phoneme or alias, in one lexeme."""


def is_xml(text: str) -> bool:
    return bool(_XML.match(text))


def pls_entries(text: str, name: str) -> Iterator[Entry]:
    """Each phoneme and alias of each grapheme. To a recogniser all are valid, so `prefer` and `role` do not count."""
    root, _ = parse_xml(text, name, LexiconError)
    if root.name != "lexicon":
        raise LexiconError(f"its root is <{root.name}>, and that of a PLS lexicon is <lexicon>", root.place)
    is_english = next((tag for name, tag in root.attributes.items() if name.endswith("lang")), "en").startswith("en")
    for lexeme in root.children:
        if lexeme.name == "lemma":
            raise LexiconError(
                "this is RASR's Bliss XML, which is not read; write a word and its phones on each line", lexeme.place
            )
        if lexeme.name in ("meta", "metadata"):
            continue
        graphemes, ways = (
            [part for part in lexeme.children if part.name in names] for names in (["grapheme"], ["phoneme", "alias"])
        )
        known = len(graphemes) + len(ways) + sum(part.name == "example" for part in lexeme.children)
        if lexeme.name != "lexeme" or not (graphemes and ways) or known < len(lexeme.children):
            raise LexiconError("expected a <lexeme>, with <grapheme> and then <phoneme> or <alias>", lexeme.place)
        if len(graphemes) * len(ways) > _MOST_PAIRS:
            raise LexiconError(f"a lexeme is past the limit of {_MOST_PAIRS:,} pronunciations", lexeme.place)
        for way in ways:
            alphabet = way.attributes.get("alphabet", root.attributes.get("alphabet", "ipa")).lower()
            readings, fault = [(tuple(way.text.split()), 1.0)], ""
            if way.name == "phoneme" and alphabet in ("ipa", "x-sampa"):
                try:
                    readings = _phones(way.text, is_x_sampa=alphabet != "ipa", is_english=is_english)
                except LexiconError as error:
                    fault = str(error)
            for (phones, odds), grapheme in product(readings, graphemes):
                written, is_alias = " ".join(grapheme.text.split()), way.name == "alias"
                if is_alias and is_in_capitals(written):  # what "ARM" stands for is no way to say "arm"
                    written = f'"{written}"'
                yield Entry(written, [*phones], odds, way.place, fault, is_alias)


def _phones(written: str, *, is_x_sampa: bool, is_english: bool) -> Ways:
    """English is taken as it is written, unless it has a sound that English lacks."""
    found: Ways = []
    for way in ways_in(from_x_sampa(written) if is_x_sampa else written):
        exact = tuple(english_phones(way))
        found += [(exact, 1.0)] if is_english and "/" not in "".join(exact) else nearest_english(way)
    if not found:
        raise LexiconError("a <phoneme> has no sound in it")
    return found
