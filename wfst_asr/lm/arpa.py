"""ARPA text in and out."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wfst_asr.arrays import Array, offsets
from wfst_asr.errors import LanguageModelError, Place
from wfst_asr.io.files import PathLike, opener, read_text
from wfst_asr.io.outputs import Kind, output_path
from wfst_asr.lm.model import END, NEVER, RESERVED, START, UNKNOWN, NGramModel, NGrams

MAX_ORDER = 12
ARPA = Kind.starting("an ARPA model", rb"(?i).*\\data\\\s+ngram")

_DATA_MARK = re.compile(r"^[ \t]*\\data\\[ \t]*$", re.MULTILINE | re.IGNORECASE)
_COUNT = re.compile(r"ngram\s*([0-9]{1,9})\s*=\s*([0-9]{1,15})", re.IGNORECASE)
_SECTION = re.compile(r"\\(?:([0-9]{1,9})-grams:|end\\)[ \t]*$", re.MULTILINE | re.IGNORECASE)
_SHOUTED = {b"<S>": START, b"</S>": END, b"<UNK>": UNKNOWN}
_TO_COST = -math.log(10)
_CHUNK = 1 << 22


def read_arpa(path: PathLike) -> NGramModel:
    text, name = read_text(path, LanguageModelError), str(path)
    if not (data := _DATA_MARK.search(text)):
        raise LanguageModelError("not an ARPA model: there is no \\data\\ line", Place(name))
    if (control := max(text.find("\v", data.end()), text.find("\f", data.end()))) >= 0:
        place = Place(name, text.count("\n", 0, control) + 1)
        raise LanguageModelError("a vertical tab or a form feed can be neither a word nor a space; remove it", place)
    marks = list(_SECTION.finditer(text, data.end()))
    if not marks or marks[-1][1]:
        raise LanguageModelError("there is no \\end\\ line; the file may be cut short", Place(name))
    declared = {int(order): int(count) for order, count in _COUNT.findall(text, data.end(), marks[0].start())}
    if max(declared, default=0) > MAX_ORDER:
        raise LanguageModelError(f"the order is past the limit of {MAX_ORDER}", Place(name))
    labels = {word.encode(): label for label, word in enumerate(RESERVED)} | _SHOUTED
    orders: list[NGrams] = []
    for order, (mark, following) in enumerate(pairwise(marks), 1):
        line = text.count("\n", 0, mark.start()) + 1
        if int(mark[1] or 0) != order or order not in declared:
            raise LanguageModelError(f"expected the {order}-grams, with their count under \\data\\", Place(name, line))
        chunks = [
            _read_lines(lines, order, labels, Place(name, at))
            for at, lines in _chunks(text, mark.end(), following.start(), line)
        ]
        orders.append(NGrams(*map(np.concatenate, zip(*chunks, strict=True))))
    for order, count in declared.items():
        if (found := len(orders[order - 1].cost) if 0 < order <= len(orders) else 0) != count:
            raise LanguageModelError(f"\\data\\ declares {count:,} {order}-grams, but there are {found:,}", Place(name))
    if not orders or END not in orders[0].words:  # <s> is never predicted, so it may be left out
        raise LanguageModelError(f"there is no unigram for {RESERVED[END]}", Place(name))
    words = [word.decode() for word, label in labels.items() if label > UNKNOWN]
    return NGramModel.from_ngrams([*RESERVED, *words], [grams for grams in orders if len(grams.cost)])


def write_arpa(model: NGramModel, path: PathLike) -> None:
    """Compressed if the name ends in .gz, .bz2 or .xz."""
    orders, words = model.ngrams(), np.array(model.words, object)
    if orders[0].cost[UNKNOWN - 1] > NEVER - 1 and not (model.trie.word[len(words) :] == UNKNOWN).any():
        orders[0] = NGrams(*(np.delete(column, UNKNOWN - 1, axis=0) for column in orders[0]))
    with output_path(path, ARPA) as scratch, opener(path)(scratch, "wt", encoding="utf-8", newline="\n") as file:
        file.write(
            "\\data\\\n" + "".join(f"ngram {order}={len(grams.cost)}\n" for order, grams in enumerate(orders, 1))
        )
        for order, grams in enumerate(orders, 1):
            file.write(f"\n\\{order}-grams:\n")
            layout = "%.7g\t" + " ".join(["%s"] * order) + ("\t%.7g\n" if order < len(orders) else "\n")
            for start in range(0, len(grams.cost), 1 << 16):
                ids, cost, backoff = (column[start : start + (1 << 16)] for column in grams)
                cells = np.column_stack([cost / _TO_COST + 0, words[ids], backoff / _TO_COST + 0])
                file.write(layout * len(ids) % tuple(cells[:, : order + 1 + (order < len(orders))].ravel().tolist()))
        file.write("\n\\end\\\n")


def _chunks(text: str, start: int, end: int, line: int) -> Iterator[tuple[int, bytes]]:
    """Whole lines, a few megabytes at a time, with the number of the first."""
    while True:
        stop = text.find("\n", start + _CHUNK, end) + 1 or end
        yield line, text[start:stop].encode()
        if stop == end:
            return
        line, start = line + text.count("\n", start, stop), stop


def _read_lines(lines: bytes, order: int, labels: dict[bytes, int], place: Place) -> NGrams:
    """As bytes, so that only ASCII white space divides words."""
    tokens, codes = np.array(lines.split(), object), np.frombuffer(lines, np.uint8)
    blank = (codes == 32) | ((codes >= 9) & (codes <= 13))
    line_of_token = np.searchsorted(np.flatnonzero(codes == 10), np.flatnonzero(~blank & np.r_[True, blank[:-1]]))
    counts = np.bincount(line_of_token)
    used = np.flatnonzero(counts)
    first, counts = offsets(counts)[used], counts[used]

    def fail(row: int, message: str) -> LanguageModelError:
        return LanguageModelError(message, Place(place.file, place.line + int(used[row])))

    def costs(rows: Array, column: int) -> Array:
        cells = tokens[first[rows] + column].tolist()
        try:
            values = np.array(list(map(float, cells)))
        except ValueError:
            values = np.array(
                [
                    float(cell) if re.fullmatch(rb"-?[0-9]+\.?[0-9]*([eE][-+]?[0-9]+)?", cell) else np.nan
                    for cell in cells
                ]
            )
        if len(bad := np.flatnonzero(~(values < (100 if column else 1e-3)))):
            raise fail(
                rows[bad[0]],
                f"'{cells[bad[0]].decode()}' is not a log10 {'back-off weight' if column else 'probability'}",
            )
        return np.minimum(values * _TO_COST, NEVER).astype(np.float32)

    if len(odd := np.flatnonzero((counts <= order) | (counts > order + 2))):
        raise fail(odd[0], f"expected a probability, {order} word{'s' * (order > 1)} and perhaps a back-off weight")
    backoff, weighted = np.zeros(len(first), np.float32), np.flatnonzero(counts == order + 2)
    backoff[weighted] = costs(weighted, order + 1)
    words = tokens[first[:, None] + np.arange(1, order + 1)].ravel().tolist()
    if order == 1:
        for word in words:
            labels.setdefault(word, len(labels) - len(_SHOUTED))
    elif unknown := set(words) - labels.keys():
        index = next(index for index, word in enumerate(words) if word in unknown)
        raise fail(index // order, f"'{words[index].decode()}' has no unigram")
    ids = np.fromiter(map(labels.__getitem__, words), np.int32, len(words)).reshape(-1, order)
    return NGrams(ids, costs(np.arange(len(first)), 0), backoff)
