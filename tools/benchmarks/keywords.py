"""Searching recordings for keywords."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path

import numpy as np
from pocketsphinx import Decoder

import wfst_asr as asr
from benchmarks.data import RATE, SPEECH, transcribed
from benchmarks.measure import Figures, run_cli, seconds_of, timed
from wfst_asr.keywords.index import write_index
from wfst_asr.recognizer.vocabulary import Vocabulary

RARE_COST = 11.0
"""That of about the three thousandth word of English."""
PEER_THRESHOLDS = "1e-5", "1e-12", "1e-20"


def rare_words(texts: Sequence[str]) -> list[str]:
    words = sorted({word for text in texts for word in text.split() if len(word) >= 7 and word.isalpha()})
    costs = asr.load_model().trigram.unigram_costs(words)
    return [word for word, cost in zip(words, costs, strict=True) if cost > RARE_COST]


def marks(texts: Sequence[str], found: Sequence[Sequence[str]], keywords: Sequence[str]) -> dict[str, float]:
    said = Counter((at, word) for at, text in enumerate(texts) for word in text.split() if word in keywords)
    hits = Counter((at, word) for at, words in enumerate(found) for word in words if word in keywords)
    right = (said & hits).total()
    shares = {"recall": right / said.total(), "precision": right / max(hits.total(), 1)}
    return {name: round(100 * one, 1) for name, one in shares.items()} | {"errors": (said + hits).total() - 2 * right}


def keywords() -> Figures:
    """All the rare words of seven letters or more in `voices`, at once. PocketSphinx gets our guesses."""
    recordings, texts = transcribed("voices")
    search = asr.KeywordSearch(listed := rare_words(texts))
    search.search(recordings[0], rate=RATE)
    found, seconds = timed(lambda: [[hit.keyword for hit in search.search(one, rate=RATE)] for one in recordings])
    vocabulary = set(asr.Recognizer("dictation").graph.words)
    figures = {
        "keywords": len(listed),
        "ours": marks(texts, found, listed),
        "our rtf": seconds / seconds_of(recordings),
    }
    figures["ours, outside the vocabulary"] = marks(texts, found, [word for word in listed if word not in vocabulary])
    for threshold in PEER_THRESHOLDS:
        found, seconds = timed(_peer_hits, recordings, listed, threshold)
        figures[f"pocketsphinx at {threshold}"] = marks(texts, found, listed)
    return figures | {"pocketsphinx rtf": seconds / seconds_of(recordings)}


def _peer_hits(recordings: Sequence[np.ndarray], listed: Sequence[str], threshold: str) -> list[list[str]]:
    decoder, found = Decoder(lm=None, loglevel="FATAL"), []
    for word, ways in Vocabulary().pronouncer(asr.load_model()).pronounce(listed)[1].items():
        decoder.add_word(word, ways[0], update=False)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "keywords")).write_text("".join(f"{word} /{threshold}/\n" for word in listed))
        decoder.add_kws("keywords", str(path))
    decoder.activate_search("keywords")
    for samples in recordings:
        decoder.start_utt()
        decoder.process_raw((samples.clip(-1, 1) * 32_767).astype("<i2").tobytes(), full_utt=True)
        decoder.end_utt()
        found.append([one.word.strip() for one in decoder.seg() or ()])
    return found


def keyword_index() -> Figures:
    """A new query of ten hours, which are `voices` over and over: in a running process, and as a whole process."""
    search = asr.KeywordSearch(["refugee camp"])
    passages = [one for path in sorted((SPEECH / "voices").glob("*.mp3")) for one in search.passages(path)]
    times = -(-3_600_000 // sum(len(one.costs) for one in passages))
    with tempfile.TemporaryDirectory() as folder:
        copies = ([replace(one, recording=f"{one.recording}-{at}") for one in passages] for at in range(times))
        write_index(chain.from_iterable(copies), path := Path(folder, "index"), search.model)
        figures = {"MB": path.stat().st_size / 1e6}
        for query in "refugee camp", "television", "kubernetes":
            hits, seconds = timed(lambda query=query: asr.KeywordSearch([query]).search(path))
            whole = min(run_cli("search", one, path) for one in repeat(query, 2))
            figures[f"{query}: hits, s; the whole process, s and MB"] = [
                len(hits),
                *np.round([seconds, *whole], 2).tolist(),
            ]
        return figures


BENCHMARKS = keywords, keyword_index
