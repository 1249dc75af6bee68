"""One reader for the lexicon formats, which differ only in what stands between word and phones.

CMUdict, Sphinx       word(2)  phones   # comment
Kaldi lexicon.txt     word     phones
Kaldi lexiconp.txt    word     probability  phones
Montreal              word     [probability  [three silence figures]]  phones
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from wfst_asr.errors import LexiconError, Place
from wfst_asr.files import fields

_COMMENT_LINE = re.compile(r";;|##|//|#(?:[ \t]|$)")
_TRAILING_COMMENT = re.compile(r"[ \t]#(?![0-9]+(?:[ \t]|$)).*")
_VARIANT = re.compile(r"(?<=.)\([0-9]+\)$")
_DECIMAL = re.compile(r"-?(?:[0-9]+[.,][0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")
_MOST_FIGURES = 4


def parse_entries(lines: Iterable[tuple[int, str]], name: str) -> Iterator[tuple[str, list[str], float, Place]]:
    """Yield each entry's word, phones, probability and place."""
    entries = [(number, _split(line)) for number, line in lines if not _COMMENT_LINE.match(line)]
    # X-SAMPA has phones named 1, 2 and 9, so a bare 1 is a figure only in a file that always has one.
    weighted = all(len(rest) > 1 and (rest[0] == "1" or _DECIMAL.fullmatch(rest[0])) for _, (_, *rest) in entries)
    for number, (word, *rest) in entries:
        figures = int(weighted)
        while figures < min(len(rest), _MOST_FIGURES) and _DECIMAL.fullmatch(rest[figures]):
            figures += 1
        if (
            figures
            and len(rest) > _MOST_FIGURES
            and all(_DECIMAL.fullmatch(part) or part.isdecimal() for part in rest[1:_MOST_FIGURES])
        ):
            figures = _MOST_FIGURES
        place = Place(name, number)
        if re.search("[,;\N{NO-BREAK SPACE}]" if not rest else r"\w[,;|](?![0-9]{3})", word):
            raise LexiconError(f"put a plain space or a tab after the word, and between phones, in '{word}'", place)
        probability = float(rest[0].replace(",", ".")) if figures else 1.0
        yield _VARIANT.sub("", word), rest[figures:], probability, place


def _split(line: str) -> list[str]:
    return fields(_TRAILING_COMMENT.sub("", line) if "#" in line else line)
