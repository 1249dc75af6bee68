"""A compiled graph, and its file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wfst_asr.arrays import Array, offsets
from wfst_asr.errors import GraphError
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.parts import FreeSpeech
from wfst_asr.graph.foreign import network_of
from wfst_asr.graph.linking import Linked, Lone, link
from wfst_asr.graph.network import Network
from wfst_asr.graph.pronunciations import Pronunciations
from wfst_asr.graph.spelling import PHRASE_MARK, Spelling
from wfst_asr.io.files import PathLike
from wfst_asr.io.storage import Format, arrays_of, nest, require, unnest
from wfst_asr.lm.model import NGramModel
from wfst_asr.text.words import word_key

FORMAT = Format("graph", 3, GraphError)
_V1_LETTER_MARK = "\N{INVISIBLE SEPARATOR}"


class Additions(NamedTuple):
    """What the user added to the model when compiling, kept for the lists and the dictation that come later."""

    lexicon: str = ""
    replaces_lexicon: bool = False
    favoured: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Graph:
    """Immutable, and so safe to share between threads."""

    network: Network
    words: Sequence[str]
    """The word of each of its own labels. Polite phrases, written as `( thank you )`, may follow a grammar's."""
    model: str = ""
    fingerprint: str = ""
    """The name of the model it was compiled for, and that model's `Acoustics.fingerprint`."""
    grammar: Grammar | None = None
    """Gives a recognised sentence its intent and slots."""
    language_model: NGramModel | None = None
    """The n-grams whose costs are in the network."""
    full_model: NGramModel | None = None
    """Where those are only a part of the user's model, the whole, to rescore lattices with."""
    guessed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The pronunciations made up for words that no lexicon had."""
    letters: int = 0
    """See `Spelling`."""
    sites: Sequence[str] = ()
    """The name of the part that the network calls at each of its sites, from 1 on."""
    parts: Mapping[str, Graph] = field(default_factory=dict)
    """A file leaves the built-in dictation out, and `Recognizer` puts it back."""
    additions: Additions = field(default_factory=Additions)
    pronunciations: Pronunciations | None = None
    """By label. None where they are not known: in a file of format 1 or 2, or if L was the user's own."""

    @cached_property
    def units(self) -> Array:
        """The units that occur in the graph. No others need scoring."""
        return np.unique(np.concatenate([one.network.units for one in (self, *self.parts.values())]))

    @cached_property
    def labels_of(self) -> Mapping[str, Sequence[int]]:
        """By each word's key. A word may have a label for each case, and for each phrase that it is in."""
        labels: dict[str, list[int]] = {}
        for label, symbol in enumerate(self.words[1:], 1):
            labels.setdefault(word_key(symbol.partition(PHRASE_MARK)[0]), []).append(label)
        return labels

    @cached_property
    def first_labels(self) -> Mapping[Graph, int]:
        """Where the labels of each part start, after the graph's own. One that can spell comes last."""
        parts = sorted(dict.fromkeys(self.parts.values()), key=lambda part: part.letters)
        if any(part.letters for part in parts[:-1]):
            raise GraphError("with a model of letters, a grammar can have only one n-gram model")
        return dict(
            zip(parts, offsets(np.array([len(one.words) for one in (self, *parts)]))[1:].tolist(), strict=False)
        )

    @cached_property
    def spelling(self) -> Spelling:
        """Of all the labels that a search can give."""
        words, letters = self.words, self.letters
        for part in self.first_labels:
            words, letters = [*words, *part.words], part.letters
        return Spelling(words, letters)

    @cached_property
    def searched(self) -> Lone | Linked:
        """As the search kernel takes it."""
        if missing := set(self.sites) - self.parts.keys():
            raise GraphError(f"the graph calls <{missing.pop()}>, which only `Recognizer` can supply")
        called = [(self.parts[name].network, self.first_labels[self.parts[name]]) for name in self.sites]
        return link(self.network, called, self.units) if self.parts else Lone(self.network.nodes, self.network.links)

    @property
    def ngrams(self) -> NGramModel | None:
        """The model whose costs a finished lattice has."""
        return self.full_model or self.language_model

    def save(self, path: PathLike) -> None:
        FORMAT.save(path, *self._stored())

    @classmethod
    def load(cls, path: PathLike) -> Graph:
        with FORMAT.load(path) as (meta, arrays):
            return cls._restored(
                meta | _from_version_1(meta) if meta["version"] == 1 else meta, arrays, meta["version"]
            )

    @classmethod
    def from_fst(
        cls, fst: PathLike | Any, words: PathLike | Sequence[str] | None = None, transitions: PathLike | None = None
    ) -> Graph:
        """From an HCLG, as a file or a pynini FST. Its input labels are score columns plus one.

        With `transitions`, Kaldi's `final.mdl`, they are transition ids. `words` names its output labels. By
        default its own symbols do, or else the `words.txt` beside it.
        """
        return cls(*network_of(fst, words, transitions))

    def _stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        names = "fingerprint", "guessed", "letters", "sites", "additions"
        meta: dict[str, Any] = {name: getattr(self, name) for name in names} | {"words": list(self.words), "parts": {}}
        meta["model"] = os.path.basename(self.model.rstrip("/\\"))  # the rest of a path may hold a user's name
        arrays = nest("network", self.network.to_arrays())
        arrays |= nest("pronunciations", arrays_of(self.pronunciations) if self.pronunciations else {})
        for name, ngrams in ("language_model", self.language_model), ("full_model", self.full_model):
            arrays |= nest(name, ngrams.to_arrays() if ngrams else {})
        if self.grammar:
            (meta["tags"], table), meta["language"] = self.grammar.to_arrays(), self.grammar.language_tag
            meta["grammar_words"] = len(self.grammar.words)
            arrays |= nest("grammar", table)
            for number, (name, part) in enumerate(self.grammar.parts.items()):
                is_dictation = isinstance(part, FreeSpeech) and not part.ngrams
                meta["parts"][name], inner = (None, {}) if is_dictation else self.parts[name]._stored()
                arrays |= nest(f"part{number}", inner)
        return meta, arrays

    @classmethod
    def _restored(cls, meta: dict[str, Any], arrays: dict[str, Array], version: int) -> Graph:
        words, letters, grammar = meta["words"], meta["letters"], None
        require(0 <= letters < len(words), "bad letters")
        network = Network.from_arrays(unnest("network", arrays), len(words))
        small, full = (
            NGramModel.from_arrays(part, words) if (part := unnest(name, arrays)) else None
            for name in ("language_model", "full_model")
        )
        parts = {
            name: cls._restored(inner, unnest(f"part{number}", arrays), version)
            for number, (name, inner) in enumerate(meta["parts"].items())
            if inner
        }
        if "tags" in meta:
            meant = {
                name: parts[name].grammar or FreeSpeech(parts[name].ngrams) if name in parts else FreeSpeech()
                for name in meta["parts"]
            }
            own = words[: meta.get("grammar_words")]
            grammar = Grammar.from_arrays(
                meta["tags"], unnest("grammar", arrays), own, version, meant, meta["language"]
            )
        model, fingerprint, additions = meta["model"], meta["fingerprint"], Additions(*meta["additions"])
        return cls(
            network,
            words,
            model,
            fingerprint,
            grammar,
            small,
            full,
            meta["guessed"],
            letters,
            meta["sites"],
            parts,
            additions,
            Pronunciations.from_arrays(stored, len(words)) if (stored := unnest("pronunciations", arrays)) else None,
        )


def _from_version_1(meta: dict[str, Any]) -> dict[str, Any]:
    """It had no parts, and its letters were words that began with a mark."""
    words = meta["words"]
    count = sum(word.startswith(_V1_LETTER_MARK) for word in words) if words[-1] == _V1_LETTER_MARK else 0
    first = len(words) - count
    letters = [f"<{word[1:] or '|'}>" for word in words[first:]]
    return {
        "letters": count,
        "words": words[:first] + letters,
        "sites": (),
        "parts": {},
        "additions": (),
        "language": "",
    }
