"""A compiled graph, and its file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wfst_asr.arrays import Array
from wfst_asr.errors import GraphError
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.graph.network import Network
from wfst_asr.graph.spelling import Spelling
from wfst_asr.io.files import PathLike
from wfst_asr.io.storage import Format, nest, require, unnest
from wfst_asr.lm.model import NGramModel

FORMAT = Format("graph", 2, GraphError)
_V1_LETTER_MARK = "\N{INVISIBLE SEPARATOR}"


@dataclass(frozen=True, eq=False)
class Graph:
    """Immutable, and so safe to share between threads. Loading maps the file and copies nothing."""

    network: Network
    words: Sequence[str]
    """The word of each label."""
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

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.words, self.letters)

    @property
    def units(self) -> Array:
        """The units that occur in the graph. No others need scoring."""
        return self.network.units

    @property
    def ngrams(self) -> NGramModel | None:
        """The model whose costs a finished lattice has."""
        return self.full_model or self.language_model

    def save(self, path: PathLike) -> None:
        meta: dict[str, Any] = {
            "words": list(self.words),
            "model": self.model,
            "fingerprint": self.fingerprint,
            "guessed": self.guessed,
            "letters": self.letters,
        }
        arrays = nest("network", self.network.to_arrays())
        if self.grammar:
            meta["tags"], table = self.grammar.to_arrays()
            arrays |= nest("grammar", table)
        for name, ngrams in ("language_model", self.language_model), ("full_model", self.full_model):
            arrays |= nest(name, ngrams.to_arrays() if ngrams else {})
        FORMAT.save(path, meta, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Graph:
        with FORMAT.load(path) as (meta, arrays):
            if meta["version"] == 1:
                meta |= _from_version_1(meta)
            words, letters = meta["words"], meta["letters"]
            require(0 <= letters < len(words), "bad letters")
            network = Network.from_arrays(unnest("network", arrays), len(words))
            grammar = (
                Grammar.from_arrays(meta["tags"], unnest("grammar", arrays), words, meta["version"])
                if "tags" in meta
                else None
            )
            small, full = (
                NGramModel.from_arrays(part, words) if (part := unnest(name, arrays)) else None
                for name in ("language_model", "full_model")
            )
            return cls(
                network, words, meta["model"], meta["fingerprint"], grammar, small, full, meta["guessed"], letters
            )


def _from_version_1(meta: dict[str, Any]) -> dict[str, Any]:
    """Letters were words that began with a mark."""
    words = meta["words"]
    count = sum(word.startswith(_V1_LETTER_MARK) for word in words) if words[-1] == _V1_LETTER_MARK else 0
    first = len(words) - count
    return {"letters": count, "words": words[:first] + [f"<{word[1:] or '|'}>" for word in words[first:]]}
