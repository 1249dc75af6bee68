"""CTC dictation against greedy decoding, and its search against other CTC decoders."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np

import wfst_asr as asr
from benchmarks.data import transcribed, word_error_rate
from benchmarks.measure import Figures, timed
from wfst_asr.arrays import Array
from wfst_asr.io.files import cache_folder
from wfst_asr.lm.arpa import write_arpa
from wfst_asr.lm.model import RESERVED
from wfst_asr.recognizer.english import english_ngrams

WAV2VEC2 = "facebook/wav2vec2-base-960h"

Decode = Callable[[Array], str]


def ctc() -> Figures:
    """WER and search time on librispeech-dev, against greedy decoding, and flashlight-text at several beams."""
    recognizer = asr.Recognizer("dictation", model=WAV2VEC2)
    tokens, (logits, references) = (
        [token.lower() if len(token) == 1 else token for token in recognizer.model.scorer.pieces.tokens],
        scored_dev_set(),
    )

    def words_only(scores: Array) -> str:
        """As much as the peers do: no confidences, and no times in seconds."""
        (decoder := asr.Decoder(recognizer.graph, recognizer.task.searcher.options)).advance(scores)
        lattice, graph = decoder.lattice(), recognizer.graph
        return " ".join(lattice.rescored(graph.full_model, replacing=graph.language_model).best().words)

    decoders: dict[str, Decode] = {
        "greedy": lambda scores: "".join(
            tokens[unit] for unit, _ in itertools.groupby(scores.argmax(axis=1)) if unit
        ).replace("|", " "),
        "wfst-asr": lambda scores: recognizer.decode_scores(scores).text,
        "wfst-asr, words only": words_only,
    }
    decoders |= _flashlight(tokens)
    figures = {}
    for name, decode in decoders.items():
        decode(logits[0])
        texts, seconds = zip(*(timed(decode, scores) for scores in logits), strict=True)
        figures |= {
            f"{name} wer": word_error_rate(references, texts),
            f"{name} rtf": 50 * sum(seconds) / sum(map(len, logits)),
        }
    return figures


def scored_dev_set() -> tuple[list[Array], list[str]]:
    """Log posteriors, kept in the cache folder since they take minutes."""
    (recordings, references), path = transcribed("librispeech-dev"), cache_folder() / "benchmark-logits.npz"
    if not path.exists():
        scorer = asr.load_model(WAV2VEC2).scorer
        np.savez(path, *(next(scorer.scores(samples, np.arange(len(scorer.pieces.tokens)))) for samples in recordings))
    return [np.ascontiguousarray(scores) for scores in np.load(path).values()], references


def _arpa() -> Path:
    if not (path := cache_folder() / "benchmark-trigram.arpa").exists():
        write_arpa(english_ngrams(), path)
    return path


def _flashlight(tokens: list[str]) -> dict[str, Decode]:
    from flashlight.lib.text import decoder as fl
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    words = ["<unk>", *(word for word in english_ngrams().words[len(RESERVED) :] if set(word) <= set(tokens))]
    model, bar = KenLM(str(_arpa()), Dictionary(words)), tokens.index("|")
    trie, start = fl.Trie(len(tokens), bar), model.start(False)
    for number, word in enumerate(words[1:], 1):
        trie.insert([*map(tokens.index, word), bar], number, model.score(start, number)[1])
    trie.smear(fl.SmearingMode.MAX)

    def with_beam(size: int) -> Decode:
        options = fl.LexiconDecoderOptions(size, len(tokens), 25.0, 1.0, 0.0, -np.inf, 0.0, False, fl.CriterionType.CTC)
        decoder = fl.LexiconDecoder(options, trie, model, bar, 0, 0, [], False)
        return lambda scores: " ".join(
            words[word] for word in decoder.decode(scores.ctypes.data, *scores.shape)[0].words if word >= 0
        )

    return {f"flashlight beam {size}": with_beam(size) for size in (10, 50, 200)}


BENCHMARKS = (ctc,)
