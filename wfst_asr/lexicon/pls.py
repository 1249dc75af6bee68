"""The W3C Pronunciation Lexicon Specification 1.0."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product

from wfst_asr.errors import LexiconError
from wfst_asr.io.xml import parse_xml
from wfst_asr.lexicon.formats import Entry
from wfst_asr.lexicon.ipa import english_phones, nearest_english

_XML = re.compile(r"\s*<(?:\?xml|!--|!DOCTYPE|(?:\w+:)?lexicon[\s>])")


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
        for way in ways:
            alphabet = way.attributes.get("alphabet", root.attributes.get("alphabet", "ipa")).lower()
            is_ipa = way.name == "phoneme" and alphabet in ("ipa", "x-sampa")
            parts = english_phones(way.text, x_sampa=alphabet != "ipa") if is_ipa else way.text.split()
            is_foreign = is_ipa and alphabet == "ipa" and (not is_english or any(part[0] == "/" for part in parts))
            for (phones, odds), grapheme in product(
                nearest_english(way.text) if is_foreign else [(parts, 1.0)], graphemes
            ):
                yield Entry(" ".join(grapheme.text.split()), [*phones], odds, way.place, is_alias=way.name == "alias")
