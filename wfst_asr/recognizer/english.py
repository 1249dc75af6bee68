"""The built-in dictation."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from wfst_asr.acoustic.sphinx.files import sphinx_file
from wfst_asr.errors import AsrError, GraphError
from wfst_asr.graph.cache import cached_graph
from wfst_asr.graph.graph import Graph
from wfst_asr.lm.compact import read_compact
from wfst_asr.lm.edit import mix
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.model import NGramModel
from wfst_asr.lm.sphinx import read_sphinx_trie
from wfst_asr.lm.text import Text
from wfst_asr.model.model import Model, english_dictionary
from wfst_asr.progress import Progress, silent
from wfst_asr.recognizer.vocabulary import Vocabulary
from wfst_asr.text.favoured import Favoured
from wfst_asr.text.language import DEFAULT, language_of

log = logging.getLogger("wfst_asr")

_RECIPE = 6
"""Raise this when the same inputs would give a different graph."""

WIKIPEDIA = Path(__file__).parents[1] / "models" / "en-wikipedia.npz"
_WIKIPEDIA_SHARE = 0.45
_PHRASE_CHANCE, _WORD_CHANCE, _MOST_CHANCE = 5e-3, 1e-4, 0.3
_MOST_REPEATS = 1_000


def english_ngrams() -> NGramModel:
    """CMU Sphinx's trigram, which knows talk, mixed with one of Wikipedia, which knows names and prose."""
    return mix(read_sphinx_trie(sphinx_file("en-us.lm.bin")), read_compact(WIKIPEDIA), _WIKIPEDIA_SHARE)


def extended(ngrams: NGramModel, words: Sequence[str], phrases: Sequence[Favoured]) -> NGramModel:
    """With a chance for each of `words` that it lacks, and a better one for each of `phrases`."""
    new = [
        Favoured(word, word) for word, label in zip(words, ngrams.labels(words, missing=0), strict=True) if not label
    ]
    for listed, chance in (new, _WORD_CHANCE), (phrases, _PHRASE_CHANCE):
        if weights := [one.weight for one in listed]:
            step = min(weights) / (1 if len(set(weights)) == 1 else 2)
            sentences = (one.spoken for one in listed for _ in range(min(round(one.weight / step), _MOST_REPEATS)))
            domain = train_ngrams(Text.from_sentences(sentences), ngrams.order, "witten-bell")
            ngrams = mix(ngrams, domain, min(chance * sum(weights), _MOST_CHANCE), open_ended=True)
    return ngrams


def dictation_graph(
    model: Model, vocabulary: Vocabulary, phrases: Sequence[Favoured] = (), progress: Progress = silent
) -> Graph:
    """All who use it at one time share one copy."""
    if language_of(model.language).code != DEFAULT:
        raise GraphError(
            f"the built-in dictation is English, and '{model.name}' is for {language_of(model.language).name}; "
            "make an n-gram model with 'wfst-asr lm train', and give it as the grammar or as a slot's list"
            + "; or, for dictation alone, pass --model large"
            * bool(model.english)
        )

    def build() -> Graph:
        with progress("Building the dictation graph, once", 3) as step:
            ngrams = extended(english_ngrams(), list(vocabulary.lexicon), phrases)
            step()
            cascade = vocabulary.cascade(ngrams, model, favoured=phrases)
            step()
            graph = cascade.compile(called=True)
            step()
            return graph

    def warn(error: AsrError) -> None:
        log.warning("%s; to build the graph only once, set WFST_ASR_CACHE to a folder that can be written", error)

    is_english = model.read_lexicon is english_dictionary
    inputs = [
        [_RECIPE, model.acoustics.identity],
        "" if is_english else repr([(word, model.lexicon[word]) for word in model.lexicon]),
        [vocabulary.text, vocabulary.replace, vocabulary.strict, vocabulary.g2p and vocabulary.g2p.ngrams.trie.cost],
        [list(phrases), *(sphinx_file(name).stat().st_size for name in ("en-us.lm.bin", "cmudict-en-us.dict"))],
    ]
    return cached_graph("dictation", inputs, build, warn)
