"""From whatever a user names as a grammar to what G is made from."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wfst_asr.errors import GrammarError, GraphError
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.graph.foreign import is_decoding_graph
from wfst_asr.graph.graph import Graph
from wfst_asr.io.files import PathLike, head_of
from wfst_asr.io.storage import MAGIC
from wfst_asr.lexicon.lexicon import Lexicon
from wfst_asr.lm.model import NGramModel
from wfst_asr.text.language import language_of, language_with

if TYPE_CHECKING:
    import pynini

    from wfst_asr.grammar.phrases import SlotValues
    from wfst_asr.model.model import Model

    GrammarSource = PathLike | Grammar | NGramModel | Graph | pynini.Fst | Iterable[str]

log = logging.getLogger("wfst_asr")

DICTATION = "dictation"

GSource = Grammar | NGramModel | Graph | str
"""What G is made from, or a graph that has it. The string is `DICTATION`."""


def read_g_source(
    source: Any,
    *,
    slots: Mapping[str, SlotValues] | None = None,
    rules: Sequence[str] = (),
    depth: int | None = None,
    wake: str = "",
    strict: bool = False,
    tag: str = "",
) -> GSource:
    """Read a `GrammarSource`; dictation stays its name. The options, and the language `tag`, are for rule grammars."""
    read: GSource
    if is_rule_file(source):
        from wfst_asr.grammar.read import read_grammar

        read = read_grammar(source, slots=slots, rules=rules, depth=depth, strict=strict, language=tag)
        slots, rules, depth = None, (), None
    else:
        read = _without_rules(source)
    if isinstance(read, Graph) and read.grammar:  # `Recognizer` swaps its lists, having the model to do it
        slots, wake = None, "" if wake == read.grammar.wake else wake
    if rules or depth is not None or ((slots or wake) and not isinstance(read, Grammar)):
        raise GrammarError(
            "slot lists, active rules, a depth and a wake phrase apply only when a rule grammar is compiled"
        )
    if isinstance(read, Grammar):
        read = read.in_language(tag) if tag else read
        read = read.with_slots(slots) if slots else read
        read = read.with_wake(wake) if wake else read
    return read


def any_of(**sources: GrammarSource) -> Grammar:
    """Several grammars that are active at once. A result's `grammar` names the one that matched."""
    from wfst_asr.grammar.together import together

    grammars = {}
    for name, source in sources.items():
        grammar = read.grammar if isinstance(read := read_g_source(source), Graph) else read
        if not isinstance(grammar, Grammar):
            raise GrammarError(
                f"'{name}' has no rules, so it cannot be active with others; use builtin:grammar/dictation"
            )
        grammars[name] = grammar
    return together(grammars)


def is_saved_graph(path: PathLike) -> bool:
    return head_of(path, len(MAGIC)) == MAGIC or Path(path).suffix.lower() == ".wfst"


def is_rule_file(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike) or source == DICTATION:
        return False
    if is_saved_graph(source) or is_decoding_graph(source):
        return False
    from wfst_asr.lm.read import is_language_model

    return not is_language_model(source)


def _without_rules(source: Any) -> GSource:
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


def language_tag_of(source: GSource) -> str:
    grammar = source.grammar if isinstance(source, Graph) else source
    return grammar.language_tag if isinstance(grammar, Grammar) else ""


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


def for_model(source: GSource, model: Model, own_words: Lexicon) -> GSource:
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
