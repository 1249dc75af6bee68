"""The built-in dictation graph: built on first use, and kept in the cache folder."""

from __future__ import annotations

import hashlib
import json
import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from wfst_asr.acoustic.sphinx.files import sphinx_file
from wfst_asr.errors import AsrError, GraphError
from wfst_asr.graph.graph import FORMAT, Graph
from wfst_asr.io.files import atomic_path, cache_folder
from wfst_asr.lm.compact import read_compact
from wfst_asr.lm.edit import mix
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.model import NGramModel
from wfst_asr.lm.sphinx import read_sphinx_trie
from wfst_asr.lm.text import Text
from wfst_asr.model.model import Model, english_dictionary
from wfst_asr.progress import Progress, silent
from wfst_asr.recognizer.language import Vocabulary
from wfst_asr.text.language import DEFAULT, language_of

log = logging.getLogger("wfst_asr")

_RECIPE = 3
"""Raise this when the same inputs would give a different graph."""

WIKIPEDIA = Path(__file__).parents[1] / "models" / "en-wikipedia.npz"
_WIKIPEDIA_SHARE = 0.45
_IN_USE, _OPENING = WeakValueDictionary[Path, Graph](), threading.Lock()
_GRAPHS_KEPT = 6
_PHRASE_CHANCE, _WORD_CHANCE, _MOST_CHANCE = 2e-3, 1e-4, 0.1


def english_ngrams() -> NGramModel:
    """CMU Sphinx's trigram, which knows talk, mixed with one of Wikipedia, which knows names and prose."""
    return mix(read_sphinx_trie(sphinx_file("en-us.lm.bin")), read_compact(WIKIPEDIA), _WIKIPEDIA_SHARE)


def extended(ngrams: NGramModel, words: Sequence[str], phrases: Sequence[str]) -> NGramModel:
    """With a chance for each of `words` that it lacks, and a better one for each of `phrases`."""
    new = [word for word, label in zip(words, ngrams.labels(words, missing=0), strict=True) if not label]
    for sentences, chance in (new, _WORD_CHANCE), (phrases, _PHRASE_CHANCE):
        if sentences:
            domain = train_ngrams(Text.from_sentences(sentences), ngrams.order, "witten-bell")
            ngrams = mix(ngrams, domain, min(chance * len(sentences), _MOST_CHANCE), open_ended=True)
    return ngrams


def dictation_graph(
    model: Model, vocabulary: Vocabulary, phrases: Sequence[str] = (), progress: Progress = silent
) -> Graph:
    """All who use it at one time share one copy."""
    if language_of(model.language).code != DEFAULT:
        raise GraphError(
            f"the built-in dictation is English, and '{model.name}' is for {language_of(model.language).name}; "
            "make an n-gram model with 'wfst-asr lm train', and give it as the grammar or as a slot's list"
        )
    path = cache_folder() / f"dictation-{_key(model, vocabulary, phrases)}.wfst"
    with _OPENING:
        if not (graph := _IN_USE.get(path)):
            graph = _IN_USE[path] = _opened(path, model, vocabulary, phrases, progress)
        return graph


def _opened(path: Path, model: Model, vocabulary: Vocabulary, phrases: Sequence[str], progress: Progress) -> Graph:
    """Files are named by all that went into them and appear atomically, so processes may race or be killed."""
    with suppress(GraphError):
        graph = Graph.load(path)
        with suppress(OSError):
            path.touch()
        return graph
    with progress("Building the dictation graph, once", 4) as step:
        graph = _build(model, vocabulary, phrases, step)
        try:
            with atomic_path(path) as scratch:  # the cache is ours, whatever state it is in
                graph.save(scratch)
        except AsrError as error:
            log.warning("%s; to build the graph only once, set WFST_ASR_CACHE to a folder that can be written", error)
            return graph
        step()
    _tidy(path.parent)
    return Graph.load(path)


def _build(model: Model, vocabulary: Vocabulary, phrases: Sequence[str], step: Callable[[], None]) -> Graph:
    ngrams = extended(english_ngrams(), list(vocabulary.lexicon), phrases)
    step()
    cascade = vocabulary.cascade(ngrams, model)
    step()
    graph = cascade.compile(called=True)
    step()
    return graph


def _key(model: Model, vocabulary: Vocabulary, phrases: Sequence[str]) -> str:
    acoustics = model.acoustics
    own_words = (
        ""
        if model.read_lexicon is english_dictionary
        else repr([(word, model.lexicon[word]) for word in model.lexicon])
    )
    inputs = [
        [_RECIPE, FORMAT.version, acoustics.fingerprint, acoustics.filler_costs, acoustics.word_cost, own_words],
        [vocabulary.lexicon.to_text(), vocabulary.replace, vocabulary.strict, list(phrases)],
        [sphinx_file(name).stat().st_size for name in ("en-us.lm.bin", "cmudict-en-us.dict")],
    ]
    arrays = [acoustics.topology.loop_cost, vocabulary.g2p.ngrams.trie.cost if vocabulary.g2p else np.zeros(0)]
    return hashlib.sha256(json.dumps(inputs).encode() + b"".join(array.tobytes() for array in arrays)).hexdigest()[:20]


def _tidy(folder: Path) -> None:
    """Drop the graphs unused for longest, and what killed builds left more than an hour before this one."""
    with suppress(OSError):
        graphs = sorted(folder.glob("dictation-*.wfst"), key=lambda path: -path.stat().st_mtime)
        stale = [
            path
            for path in folder.glob(".*dictation-*.wfst")
            if path.stat().st_mtime < graphs[0].stat().st_mtime - 3600
        ]
        for path in graphs[_GRAPHS_KEPT:] + stale:
            path.unlink()
