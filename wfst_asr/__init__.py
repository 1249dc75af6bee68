"""Speech recognition on weighted finite-state transducers. Start with `Recognizer`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from wfst_asr.privacy import switch_off_by_default

if TYPE_CHECKING:
    from wfst_asr.compiler.cascade import Cascade as Cascade
    from wfst_asr.decoder.decoder import Decoder as Decoder
    from wfst_asr.decoder.decoder import SearchOptions as SearchOptions
    from wfst_asr.decoder.lattice import Lattice as Lattice
    from wfst_asr.errors import AsrError as AsrError
    from wfst_asr.g2p.guesser import G2P as G2P
    from wfst_asr.grammar.grammar import Grammar as Grammar
    from wfst_asr.grammar.read import parse_grammar as parse_grammar
    from wfst_asr.grammar.read import read_grammar as read_grammar
    from wfst_asr.graph.graph import Graph as Graph
    from wfst_asr.keywords.finder import Hit as Hit
    from wfst_asr.keywords.search import KeywordSearch as KeywordSearch
    from wfst_asr.keywords.search import save_index as save_index
    from wfst_asr.lexicon.lexicon import Lexicon as Lexicon
    from wfst_asr.lm.model import NGramModel as NGramModel
    from wfst_asr.lm.read import read_language_model as read_language_model
    from wfst_asr.model.builtin import load_model as load_model
    from wfst_asr.model.model import Model as Model
    from wfst_asr.model.policy import Policy as Policy
    from wfst_asr.recognizer.recognizer import Recognizer as Recognizer
    from wfst_asr.recognizer.sources import any_of as any_of
    from wfst_asr.recognizer.stream import Stream as Stream
    from wfst_asr.rescore.hypothesis import Hypothesis as Hypothesis
    from wfst_asr.result import Partial as Partial
    from wfst_asr.result import Result as Result
    from wfst_asr.result import Word as Word
    from wfst_asr.search.endpoints import Endpointing as Endpointing

__version__ = "0.1.0"

switch_off_by_default()

# Imported on first use, so that `wfst-asr --help` and `score` need not wait for Numba.
_HOMES = {
    "AsrError": "errors",
    "Cascade": "compiler.cascade",
    "Decoder": "decoder.decoder",
    "Endpointing": "search.endpoints",
    "G2P": "g2p.guesser",
    "Grammar": "grammar.grammar",
    "Graph": "graph.graph",
    "Hypothesis": "rescore.hypothesis",
    "Hit": "keywords.finder",
    "KeywordSearch": "keywords.search",
    "Lattice": "decoder.lattice",
    "Lexicon": "lexicon.lexicon",
    "Model": "model.model",
    "NGramModel": "lm.model",
    "Partial": "result",
    "Policy": "model.policy",
    "Recognizer": "recognizer.recognizer",
    "Result": "result",
    "SearchOptions": "decoder.decoder",
    "Stream": "recognizer.stream",
    "Word": "result",
    "any_of": "recognizer.sources",
    "load_model": "model.builtin",
    "parse_grammar": "grammar.read",
    "read_grammar": "grammar.read",
    "read_language_model": "lm.read",
    "save_index": "keywords.search",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
