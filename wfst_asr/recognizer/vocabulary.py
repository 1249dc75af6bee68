"""Where a graph's pronunciations come from."""

from __future__ import annotations

import dataclasses
import logging
import os
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product
from typing import TYPE_CHECKING, Any

from wfst_asr.errors import some_of
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.graph.graph import Additions, Graph
from wfst_asr.io.files import PathLike
from wfst_asr.lexicon.lexicon import Lexicon, Pronunciation, report_guesses
from wfst_asr.lexicon.table import phone_faults
from wfst_asr.lm.model import NGramModel
from wfst_asr.text.language import language_of
from wfst_asr.text.words import plain_words, word_key

if TYPE_CHECKING:
    from wfst_asr.compiler.cascade import Cascade
    from wfst_asr.compiler.pronouncer import Pronouncer
    from wfst_asr.g2p.guesser import G2P
    from wfst_asr.model.model import Model


log = logging.getLogger("wfst_asr")

_MOST_ALIAS_READINGS = 8

Words = PathLike | Lexicon | Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Vocabulary:
    lexicon: Lexicon = field(default_factory=Lexicon)
    """The user's own, layered over the model's."""
    replace: bool = False
    """Leaves the model's out."""
    strict: bool = False
    g2p: G2P | None = None

    @cached_property
    def text(self) -> str:
        return self.lexicon.to_text()

    def fitted(self, model: Model) -> Vocabulary:
        """All of a user's entries are checked, so that a slip shows when it is made. Only a needed one is an error."""
        listed = [one for ways in self.lexicon.values() for one in ways]
        if not (faults := phone_faults(listed, model.acoustics.phones)) and not any(one.is_alias for one in listed):
            return self

        def revise(one: Pronunciation) -> Sequence[Pronunciation]:
            if one.is_alias:
                return aliased(one)
            if one in faults:
                raise faults[one]
            return [one]

        def aliased(alias: Pronunciation) -> list[Pronunciation]:
            """As PLS has it, the words of an alias take the lexicon's phonemes and never its other aliases."""
            words = [word_key(word) for word in plain_words(" ".join(alias.phones))]
            own = {
                word: [one for one in self.lexicon.get(word, ()) if not one.is_alias and one not in faults]
                for word in words
            }
            known = ChainMap({word: ways for word, ways in own.items() if ways}, model.lexicon)  # type: ignore[arg-type]
            spoken, _ = dataclasses.replace(Vocabulary(g2p=self.g2p).pronouncer(model), lexicon=known).pronounce(words)
            ways = islice(product(*spoken), _MOST_ALIAS_READINGS)
            return [Pronunciation(sum((one.phones for one in way), ()), place=alias.place) for way in ways if way]

        return dataclasses.replace(self, lexicon=self.lexicon.revised(revise))

    def under(self, added: Additions) -> Vocabulary:
        """With the pronunciations that a saved graph was compiled with on top."""
        lexicon = (
            Lexicon.parse(added.lexicon, "the graph's lexicon").over(self.lexicon) if added.lexicon else self.lexicon
        )
        return dataclasses.replace(self, lexicon=lexicon, replace=self.replace or added.replaces_lexicon)

    def plus(self, words: Lexicon, model: Model) -> Vocabulary:
        return dataclasses.replace(self, lexicon=words.over(self.lexicon)).fitted(model) if words else self

    def pronouncer(self, model: Model, language: str = "") -> Pronouncer:
        from wfst_asr.compiler.pronouncer import Pronouncer

        own = self.fitted(model).lexicon
        lexicon = own if self.replace else own.over(model.lexicon) if own else model.lexicon
        return Pronouncer(lexicon, lambda: self.g2p or model.g2p, self.strict, language_of(language or model.language))

    def cascade(self, source: Grammar | NGramModel, model: Model, *, inline: bool = True) -> Cascade:
        """With `inline`, a grammar's lists are written into its G. Without, that calls them."""
        from wfst_asr.compiler.cascade import Cascade

        source = source.flattened() if inline and isinstance(source, Grammar) else source
        pronouncer = self.pronouncer(model, source.language_tag if isinstance(source, Grammar) else "")
        return Cascade.of(source, model.acoustics, pronouncer, model.name)


def read_lexicons(words: Words | Sequence[Words] | None) -> Lexicon:
    """One lexicon from files, `Lexicon`s or mappings. Each layers over those before it."""
    lexicon = Lexicon()
    for one in [words] if isinstance(words, str | os.PathLike | Mapping) else words or ():
        lexicon = _as_lexicon(one).over(lexicon)
    return lexicon


def _as_lexicon(words: Any) -> Lexicon:
    return (
        words if isinstance(words, Lexicon) else Lexicon(words) if isinstance(words, Mapping) else Lexicon.read(words)
    )


def report_pronunciations(graph: Graph) -> Graph:
    report_guesses(graph.guessed)
    if dropped := [word for word, ways in graph.guessed.items() if not ways]:
        log.warning(
            "%d word(s) of the language model have no pronunciation and cannot be recognised: %s",
            len(dropped),
            some_of(dropped, 8),
        )
    return graph
