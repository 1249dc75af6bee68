"""From whatever a user names as a grammar to a graph."""

from __future__ import annotations

import dataclasses
import logging
import os
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wfst_asr.errors import GrammarError, GraphError, some_of
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.graph.foreign import is_decoding_graph
from wfst_asr.graph.graph import Additions, Graph
from wfst_asr.io.files import PathLike, head_of
from wfst_asr.io.storage import MAGIC
from wfst_asr.lexicon.lexicon import Lexicon, Pronunciation, report_guesses
from wfst_asr.lexicon.table import phone_faults
from wfst_asr.lm.model import NGramModel
from wfst_asr.text.language import language_of, language_with
from wfst_asr.text.words import plain_words, word_key

if TYPE_CHECKING:
    import pynini

    from wfst_asr.compiler.cascade import Cascade
    from wfst_asr.compiler.pronouncer import Pronouncer
    from wfst_asr.g2p.guesser import G2P
    from wfst_asr.grammar.phrases import SlotValues
    from wfst_asr.model.model import Model

    GrammarSource = PathLike | Grammar | NGramModel | Graph | pynini.Fst | Iterable[str]

log = logging.getLogger("wfst_asr")

DICTATION = "dictation"
_MOST_ALIAS_READINGS = 8

Words = PathLike | Lexicon | Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Vocabulary:
    """Where pronunciations come from."""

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

    def cascade(self, language: Grammar | NGramModel, model: Model, *, inline: bool = True) -> Cascade:
        """With `inline`, a grammar's lists are written into its G. Without, that calls them."""
        from wfst_asr.compiler.cascade import Cascade

        language = language.flattened() if inline and isinstance(language, Grammar) else language
        pronouncer = self.pronouncer(model, language.language_tag if isinstance(language, Grammar) else "")
        return Cascade.of(language, model.acoustics, pronouncer, model.name)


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


def read_language(
    source: Any,
    *,
    slots: Mapping[str, SlotValues] | None = None,
    rules: Sequence[str] = (),
    depth: int | None = None,
    wake: str = "",
    strict: bool = False,
    tag: str = "",
) -> Grammar | NGramModel | Graph | str:
    """Read a `GrammarSource`; dictation stays its name. The options, and the language `tag`, are for rule grammars."""
    language: Grammar | NGramModel | Graph | str
    if is_rule_file(source):
        from wfst_asr.grammar.read import read_grammar

        language = read_grammar(source, slots=slots, rules=rules, depth=depth, strict=strict, language=tag)
        slots, rules, depth = None, (), None
    else:
        language = _without_rules(source)
    if isinstance(language, Graph) and language.grammar:  # `Recognizer` swaps its lists, having the model to do it
        slots, wake = None, "" if wake == language.grammar.wake else wake
    if rules or depth is not None or ((slots or wake) and not isinstance(language, Grammar)):
        raise GrammarError(
            "slot lists, active rules, a depth and a wake phrase apply only when a rule grammar is compiled"
        )
    if isinstance(language, Grammar):
        language = language.in_language(tag) if tag else language
        language = language.with_slots(slots) if slots else language
        language = language.with_wake(wake) if wake else language
    return language


def is_saved_graph(path: PathLike) -> bool:
    return head_of(path, len(MAGIC)) == MAGIC or Path(path).suffix.lower() == ".wfst"


def is_rule_file(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike) or source == DICTATION:
        return False
    if is_saved_graph(source) or is_decoding_graph(source):
        return False
    from wfst_asr.lm.read import is_language_model

    return not is_language_model(source)


def _without_rules(source: Any) -> Grammar | NGramModel | Graph | str:
    if isinstance(source, Grammar | NGramModel | Graph) or (isinstance(source, str) and source == DICTATION):
        return source
    if not isinstance(source, str | os.PathLike):
        from wfst_asr.grammar.read import fst_grammar, phrase_grammar

        return fst_grammar(source) if hasattr(source, "arc_type") else phrase_grammar(source)
    if is_saved_graph(source):
        return Graph.load(source)
    if is_decoding_graph(source):
        return Graph.from_fst(source)
    from wfst_asr.lm.read import read_language_model

    return read_language_model(source)


def check_fit(graph: Graph, model: Model) -> None:
    acoustics = model.acoustics
    if (
        graph.fingerprint not in ("", acoustics.fingerprint) and not _fitted_release_1(graph, model)
    ) or graph.network.unit_count != acoustics.topology.unit_count:
        raise GraphError(
            f"the graph was compiled for the model '{graph.model}', whose states are not those of '{model.name}'; "
            "pass that model with --model, or compile the graph again",
        )


def _fitted_release_1(graph: Graph, model: Model) -> bool:
    pieces = model.acoustics.pieces
    return bool(pieces and pieces.delimiter and graph.fingerprint == pieces.version_1_fingerprint())


def for_model(
    source: Grammar | NGramModel | Graph | str, model: Model, own_words: Lexicon
) -> Grammar | NGramModel | Graph | str:
    """A grammar that names no language takes the model's, or else that of the user's own words."""
    spoken = model.language or language_with(own_words)
    if isinstance(source, Grammar) and not source.language_tag:
        if spoken:
            source = source.in_language(spoken)
        elif source.has_numbers and (model.acoustics.pieces or not model.lexicon.get("one")):
            log.warning("the language of '%s' is not known, so numbers are in English; set --language", model.name)
    grammar = source.grammar if isinstance(source, Graph) else source
    if isinstance(grammar, Grammar) and model.language and grammar.language is not language_of(model.language):
        log.warning(
            "the grammar is in %s, but the model '%s' is for %s; choose another --model, or set --language",
            grammar.language.name,
            model.name,
            language_of(model.language).name,
        )
    return source


def report_pronunciations(graph: Graph) -> Graph:
    report_guesses(graph.guessed)
    if dropped := [word for word, ways in graph.guessed.items() if not ways]:
        log.warning(
            "%d word(s) of the language model have no pronunciation and cannot be recognised: %s",
            len(dropped),
            some_of(dropped, 8),
        )
    return graph
