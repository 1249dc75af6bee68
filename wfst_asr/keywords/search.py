"""`KeywordSearch`: where in some recordings, an index or a stream each keyword was said."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from wfst_asr.arrays import Array
from wfst_asr.corpus import name_recordings
from wfst_asr.errors import AsrError, GrammarError, ModelError, Place
from wfst_asr.grammar.rules import MAX_TOKEN
from wfst_asr.io.files import PathLike, numbered_lines, read_text
from wfst_asr.keywords.finder import Finder, Hit
from wfst_asr.keywords.index import Passage, is_index, read_index, write_index
from wfst_asr.lexicon.lexicon import report_guesses
from wfst_asr.model.builtin import load_model
from wfst_asr.model.model import Model
from wfst_asr.recognizer.vocabulary import Vocabulary, Words, read_lexicons
from wfst_asr.text.lines import read_entries
from wfst_asr.text.words import plain_words

if TYPE_CHECKING:
    from wfst_asr.io.audio import Audio
    from wfst_asr.keywords.indexer import Indexer

log = logging.getLogger("wfst_asr")

MOST_KEYWORDS, MOST_WORDS = 10_000, 20
_SPHINX_THRESHOLD = re.compile(
    r"(?<=\S)[ \t]*/[ \t]*[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?[ \t]*/(?=[ \t]*\r?$)", re.MULTILINE
)
_SHERPA_LINE = re.compile(r"(?!\s*(?:#|//))(?:.*▁|.*\s#0?\.[0-9]+(?:\s|$)|(?:\S+\s+)+@\S*[\u3400-\u9fff])")
"""Not a comment, and with its word pieces, its threshold, or its name in Chinese after the syllables."""


class KeywordSearch:
    """`keywords` is a list of words and phrases, or the `Path` of a file with one on each line.

    A hit's confidence is at least 1 minus `sensitivity`.

    >>> [hit.keyword for hit in KeywordSearch(["kitchen", "cellar"]).search("examples/synthetic-command.flac")]
    ['kitchen']
    """

    def __init__(
        self,
        keywords: Iterable[str] | Path,
        *,
        model: Model | PathLike | None = None,
        lexicon: Words | Sequence[Words] | None = None,
        sensitivity: float = 0.5,
    ) -> None:
        if not 0 <= sensitivity <= 1:
            raise AsrError("the sensitivity must be from 0 to 1")
        self.model, self._least = model_of_phones(model), 1 - sensitivity
        phrases, self._names = zip(*_read(keywords), strict=True)
        pronouncer = Vocabulary(read_lexicons(lexicon)).pronouncer(self.model)
        terms = {word: 1.0 for phrase in phrases for word in plain_words(phrase)}
        self.finder = Finder(phrases, self.model, replace(pronouncer, terms=terms))
        report_guesses(self.finder.guessed)

    def search(self, audio: Audio, *, rate: int | None = None, name: str = "") -> list[Hit]:
        """In a recording of any length, as `Recognizer.decode` takes it, or in the file that `save_index` wrote."""
        return [hit for passage in self.passages(audio, rate=rate, name=name) for hit in self.hits(passage)]

    def stream(self, rate: int | None = None, *, name: str = "") -> KeywordStream:
        return KeywordStream(self, rate, name)

    def passages(self, audio: Audio, *, rate: int | None = None, name: str = "") -> Iterator[Passage]:
        if not isinstance(audio, str | os.PathLike):
            return self.indexer.passages(audio, name, rate)
        if is_index(audio):
            return (passage for block in read_index(audio, self.model) for passage in block)
        return self.indexer.passages(audio, name or name_recordings([Path(audio)])[0])

    def hits(self, passage: Passage) -> list[Hit]:
        found = self.finder.hits(passage, self._least)
        return [Hit(passage.recording, self._names[number], *rest) for number, *rest in found]

    @cached_property
    def indexer(self) -> Indexer:
        return _indexer(self.model)


class KeywordStream:
    """As a `Stream`, but it gives the hits in each utterance that ends."""

    def __init__(self, search: KeywordSearch, rate: int | None, name: str) -> None:
        self._hits: list[Hit] = []
        self._stream = search.indexer.stream(rate, name, lambda passage: self._hits.extend(search.hits(passage)))

    def feed(self, audio: Array | bytes) -> list[Hit]:
        self._hits = []
        self._stream.feed(audio)
        return self._hits

    def finish(self) -> list[Hit]:
        self._hits = []
        self._stream.finish()
        return self._hits


def save_index(recordings: Iterable[PathLike], path: PathLike, *, model: Model | PathLike | None = None) -> None:
    """Hear the recordings once, so that any later search of `path` is quick."""
    paths, indexer = [*map(Path, recordings)], _indexer(model := model_of_phones(model))
    named = zip(paths, name_recordings(paths), strict=True)
    write_index((passage for one, name in named for passage in indexer.passages(one, name)), path, model)


def _indexer(model: Model) -> Indexer:
    """A search of an index need not import the recogniser."""
    from wfst_asr.keywords.indexer import Indexer

    return Indexer(model)


def model_of_phones(name: Model | PathLike | None) -> Model:
    if (model := load_model(name)).acoustics.pieces or len(model.acoustics.plain_units) > 256:
        raise ModelError(f"a search needs a model of phones, such as en-us or large, and '{model.name}' is not one")
    return model


def _read(keywords: Iterable[str] | Path) -> list[tuple[str, str]]:
    """Each spoken phrase, with the name to report it by."""
    if isinstance(keywords, os.PathLike):
        text, name = read_text(keywords, GrammarError), str(keywords)
    else:
        listed = [keywords] if isinstance(keywords, str) else keywords
        text, name = "\n".join(f'"{one}"' if one.startswith(("#", "//")) else one for one in listed), "keywords"
    entries, notes = read_entries(_without_thresholds(text, name), name)
    if not 1 <= len(entries) <= MOST_KEYWORDS:
        raise GrammarError(f"there must be from 1 to {MOST_KEYWORDS:,} keywords")
    for note in notes:
        log.warning("%s", note)
    for entry in entries:
        if not 1 <= len(plain_words(entry.spoken)) <= MOST_WORDS:
            raise GrammarError(f"a keyword must have from 1 to {MOST_WORDS} words", entry.place)
        if max(map(len, entry.spoken.split())) > MAX_TOKEN:
            raise GrammarError(f"a word is past the limit of {MAX_TOKEN} characters", entry.place)
    return list(dict.fromkeys((entry.spoken, entry.written or entry.spoken) for entry in entries))


def _without_thresholds(text: str, name: str) -> str:
    """PocketSphinx's list of keywords is read. sherpa-onnx's has the tokens of one model, and is refused."""
    for number, line in numbered_lines(text):
        if _SHERPA_LINE.match(line):
            raise GrammarError(
                "this is sherpa-onnx's keywords.txt, which is not read; write the words of one keyword on each line",
                Place(name, number),
            )
    text, count = _SPHINX_THRESHOLD.subn("", text)
    if count:
        log.warning("%s: PocketSphinx's thresholds are not used; set the sensitivity", name)
    return text
