"""Dictation, lattices and n-gram training."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import wfst_asr as asr
from benchmarks import sphinx_peer, whisper_peer
from benchmarks.data import RATE, SPEECH, transcribed, word_error_rate
from benchmarks.measure import Figures, run_cli, seconds_of, timed
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.model import END, START
from wfst_asr.lm.text import Text, perplexity
from wfst_asr.recognizer.english import english_ngrams

_OPENGRM = """
ngramsymbols text symbols
farcompilestrings --fst_type=compact --symbols=symbols --keep_symbols text far
ngramcount --order=3 far | ngrammake --method=kneser_ney --bins=3 | ngramprint --ARPA > model.arpa
"""


def dictation() -> Figures:
    """WER and CPU time on librispeech-dev, against PocketSphinx and faster-whisper, utterance by utterance."""
    recordings, references = transcribed("librispeech-dev")
    peer, listeners = sphinx_peer.dictation_decoder(), {}
    for name in "en-us", "en-us-gmm":
        (recognizer := asr.Recognizer("dictation", model=name)).warm_up()
        listeners[name] = lambda samples, recognizer=recognizer: recognizer.decode(samples, rate=RATE).text
    listeners |= {"pocketsphinx": partial(sphinx_peer.transcribe, peer), "faster-whisper": whisper_peer.listener()}
    runs, figures = [{name: timed(listen, samples) for name, listen in listeners.items()} for samples in recordings], {}
    for name in listeners:
        figures[f"{name} wer"] = word_error_rate(references, [run[name][0] for run in runs])
        figures[f"{name} rtf"] = sum(run[name][1] for run in runs) / seconds_of(recordings)
    return figures


def dictation_errors() -> Figures:
    """WER on `voices`, or on the corpus folder CORPUS, and how much is due to the search, the trigram and its words."""
    recordings, references = transcribed(os.environ.get("CORPUS", "voices"))
    known, spoken = set(english_ngrams().words), " ".join(references).split()
    figures = {"words outside the vocabulary %": 100 * float(np.mean([word not in known for word in spoken]))}
    changes = {
        "wer": {},
        "wer, wide search": {"beam": 18, "max_active": 50_000},
        "wer, sentences favoured": {"favour": references},
    }
    for name, options in list(changes.items())[: 1 if "CORPUS" in os.environ else None]:
        recognizer = asr.Recognizer("dictation", **options)
        figures[name] = word_error_rate(references, [recognizer.decode(one, rate=RATE).text for one in recordings])
    return figures


def dictation_build() -> Figures:
    """First use of dictation, with and without compiled kernels; loading; memory."""
    folder = SPEECH / "librispeech-dev"
    clips = sorted(folder.glob("*.flac"))[::10]
    run_cli("decode", "dictation", clips[0])
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as kernels:
        cold, _ = run_cli("decode", "dictation", clips[0], WFST_ASR_CACHE=kernels, NUMBA_CACHE_DIR=kernels)
        first, first_memory = run_cli("decode", "dictation", clips[0], WFST_ASR_CACHE=cache)
        (path,) = Path(cache).glob("*.wfst")
        asr.Graph.load(path)
        return {
            "first use s": first,
            "first use MB": first_memory,
            "first use s, compiling kernels too": cold,
            "file MB": path.stat().st_size / 2**20,
            "load s": timed(asr.Graph.load, path)[1],
            "decoding MB": run_cli("decode", "dictation", *clips, WFST_ASR_CACHE=cache)[1],
        }


def lattice() -> Figures:
    """Decoding with a lattice and rescoring, against the best path alone."""
    figures = {}
    for model in "en-us", "en-us-gmm":
        recognizer, seconds = asr.Recognizer("dictation", model=model), np.zeros(3)
        recognizer.warm_up()
        graph, options = recognizer.graph, recognizer.task.searcher.options

        def search(
            scores: np.ndarray, beam: float, graph: asr.Graph = graph, options: asr.SearchOptions = options
        ) -> None:
            decoder = asr.Decoder(graph, replace(options, lattice_beam=beam))
            decoder.advance(scores)
            decoder.lattice().rescored(
                graph.full_model, replacing=graph.language_model
            ).best() if beam else decoder.finish()

        for samples in transcribed("librispeech-dev", every=5)[0]:
            blocks, scoring = timed(list, recognizer.model.scorer.scores(samples, graph.units))
            scores = np.concatenate(blocks)
            seconds += scoring, timed(search, scores, 0)[1], timed(search, scores, options.lattice_beam)[1]
        scoring, plain, full = seconds.tolist()
        figures |= {
            f"{model} ratio": (scoring + full) / (scoring + plain),
            f"{model} ratio, search alone": full / plain,
        }
    return figures


def lm_train() -> Figures:
    """Time and memory of `lm train` on 1 and 10 million words of synthetic text."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for millions in 1, 10:
            Path(folder, "text").write_text("\n".join(_synthetic_text(millions * 10**6, seed=1)))
            seconds, memory = run_cli("lm", "train", Path(folder, "text"), "-o", Path(folder, "model.arpa"))
            figures |= {f"{millions}M words s": seconds, f"{millions}M words MB": memory}
    return figures


def lm_perplexity() -> Figures:
    """Kneser-Ney perplexity against OpenGrm's, whose tools must be on the PATH (conda-forge: ngram)."""
    if not shutil.which("ngrammake"):
        raise SystemExit("install OpenGrm NGram")
    real = transcribed("librispeech-dev")[1]
    texts = {
        "real": (real[1::2] + real[2::4], real[::4]),
        "synthetic": (_synthetic_text(300_000, 1), _synthetic_text(30_000, 2)),
    }
    figures = {}
    for name, (training, test) in texts.items():
        text, held_out = Text.from_sentences(training), Text.from_sentences(test)
        lines = " ".join(np.array(text.words)[text.labels[text.labels != START]]).replace("</s>", "\n")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "text").write_text(lines)
            subprocess.run(_OPENGRM, shell=True, cwd=folder, check=True, stderr=subprocess.DEVNULL)
            theirs = perplexity(asr.read_language_model(Path(folder, "model.arpa")), held_out).perplexity
        figures |= {name: perplexity(train_ngrams(text), held_out).perplexity, f"{name}, OpenGrm": theirs}
    return figures


def _synthetic_text(words: int, seed: int) -> list[str]:
    """Sentences drawn from the built-in trigram, all at once, backing off by the probability left over."""
    model, random = english_ngrams(), np.random.default_rng(seed)
    trie, names = model.trie, np.array(model.words, object)
    mass = np.r_[0, np.cumsum(np.exp(-trie.cost.astype(np.float64)))]
    node, columns = np.full(words // 100, START), []
    while sum(int((column > END).sum()) for column in columns) < words:
        drawn = np.zeros_like(node)
        while len(waiting := np.flatnonzero(drawn == 0)):
            low, high = trie.first_child[node[waiting]], trie.first_child[node[waiting] + 1]
            child = np.searchsorted(mass, mass[low] + random.random(len(waiting))) - 1
            drawn[waiting] = np.where(child < high, child, 0)
            node[waiting] = trie.suffix[node[waiting]]
        columns.append(trie.word[drawn])
        node = np.where(columns[-1] == END, START, drawn)
    rows = names[np.array(columns).T]
    return [line.strip() for row in rows for line in " ".join(row).replace("<s>", "").split("</s>") if line.strip()]


BENCHMARKS = dictation, dictation_errors, dictation_build, lattice, lm_train, lm_perplexity
