"""One reader for the lexicon formats, which differ only in what stands between word and phones.

CMUdict, Sphinx       word(2)  phones   # comment
Kaldi lexicon.txt     word     phones
Kaldi lexiconp.txt    word     probability  phones
Montreal              word     [probability  [three silence figures]]  phones

Any of them may have "several words", in quotes, in place of the word.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wfst_asr.errors import Place
from wfst_asr.io.files import fields

_COMMENT_LINE = re.compile(r";;|##|//|#(?:[ \t]|$)")
_TRAILING_COMMENT = re.compile(r"[ \t]#(?![0-9]+(?:[ \t]|$)).*")
_VARIANT = re.compile(r"(?<=.)\([0-9]+\)$")
_DECIMAL = re.compile(r"-?(?:[0-9]+[.,][0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")
_UNDECODED = re.compile("[\udc80-\udcff]")
_QUOTED = re.compile(r'("(?:(?! #[ "])[^"\t])+")[ \t](.*)')
_MOST_FIGURES = 4


class Entry(NamedTuple):
    word: str
    phones: list[str]
    probability: float
    place: Place
    fault: str = ""
    """What is wrong with the way it is written."""
    is_alias: bool = False
    """Whether `phones` holds words, to be said in its place."""


def parse_entries(lines: Iterable[tuple[int, str]], name: str) -> Iterator[Entry]:
    entries = [(number, _split(line)) for number, line in lines if not _COMMENT_LINE.match(line)]
    # X-SAMPA has phones named 1, 2 and 9, so a bare 1 is a figure only in a file that always has one.
    weighted = all(len(rest) > 1 and (rest[0] == "1" or _DECIMAL.fullmatch(rest[0])) for _, (_, *rest) in entries)
    all_marked = len(entries) > 1 and all(
        word[-1] in ",;|" for _, (word, *_) in entries
    )  # a table, and no lexicon of punctuation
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
        fault = ""
        if word[0] != '"' and (
            found := re.search(
                "[,;\N{NO-BREAK SPACE}]" if not rest else r"(?<=\w)[,;|](?![0-9]{3})" + "." * (not all_marked), word
            )
        ):
            word, fault = (
                word[: found.start()],
                f"put a plain space or a tab after the word, and between phones, in '{word}'",
            )
        if _UNDECODED.search(word + "".join(rest)):  # as a rule it is Latin-1, which names the word for the message
            word, fault = word.encode(errors="surrogateescape").decode("latin-1"), "not UTF-8 text; save it as UTF-8"
        probability = float(rest[0].replace(",", ".")) if figures else 1.0
        yield Entry(_VARIANT.sub("", word), rest[figures:], probability, Place(name, number), fault)


def _split(line: str) -> list[str]:
    if quoted := _QUOTED.fullmatch(line):
        return [quoted[1], *_split(f"word {quoted[2]}")[1:]]
    head, tab, rest = line.partition("\t")
    if (
        tab
        and len(fields(head)) > 1
        and re.search(r"[/\[]|[^\x00-\x7f]", rest.partition("#")[0])
        and not re.search(r"\s[0-9.]", head)
    ):
        return [head, *fields(rest)]  # lexicons in the IPA list phrases too, whose second word is no phone
    return fields(_TRAILING_COMMENT.sub("", line) if "#" in line else line)
