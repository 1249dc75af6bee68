"""Training and adaptation."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

import wfst_asr as asr
from benchmarks.data import RATE, SPEECH, word_error_rate
from benchmarks.measure import Figures, run_cli
from benchmarks.trials import DIGITS
from wfst_asr.corpus import Utterance, read_corpus
from wfst_asr.train import adapt as adapting

AN4 = SPEECH / "an4"


def an4() -> Figures:
    """AN4 with default settings: training time on one core, test WER, and WER after unsupervised adaptation."""
    with tempfile.TemporaryDirectory() as folder:
        run_cli("train", SPEECH / "fsdd" / "test", "--states", 3, "--lda", "-o", folder)  # compiles the kernels
        seconds, memory = run_cli("train", AN4 / "train", "--lexicon", AN4 / "an4.dic", "-o", folder)
        model, tests, adapted = asr.load_model(folder), _by_speaker(), []
        for own in tests:
            guessed = [Utterance(one.id, one.path, None) for one in own]
            fitted = adapting.adapt(
                model, adapting.transcribe(guessed, asr.Recognizer(AN4 / "an4.lm", model=model), {})
            )
            adapted += _pairs(fitted, own)
        plain = _pairs(model, [one for own in tests for one in own])
        return {"training s": seconds, "training MB": memory, "wer": _wer(plain), "wer, adapted": _wer(adapted)}


def an4_units() -> Figures:
    """AN4 test WER and training time for each kind of unit."""
    figures = {}
    for units in "word", "mono", "di", "tri":
        with tempfile.TemporaryDirectory() as folder:
            seconds, _ = run_cli("train", AN4 / "train", "--lexicon", AN4 / "an4.dic", "--units", units, "-o", folder)
            model = asr.load_model(folder)
            wer = _wer(_pairs(model, read_corpus(AN4 / "test").utterances))
            figures[units] = {"states": model.acoustics.topology.unit_count, "wer": wer, "training s": round(seconds)}
    return figures


def fsdd() -> Figures:
    """Whole-word digits, with Gaussian and with discrete outputs."""
    figures = {}
    for outputs in "gaussian", "discrete":
        with tempfile.TemporaryDirectory() as folder:
            run_cli("train", SPEECH / "fsdd" / "train", "--units", "word", "--outputs", outputs, "-o", folder)
            recognizer, tests = asr.Recognizer(DIGITS, model=folder), read_corpus(SPEECH / "fsdd" / "test").utterances
            figures[f"{outputs} %"] = 100 * float(
                np.mean([(recognizer.decode(one.path).text,) == one.words for one in tests])
            )
    return figures


def adapt() -> Figures:
    """en-us-gmm on AN4 test: each half of a speaker's utterances is scored after adapting on the other."""
    model, before, after = asr.load_model("en-us-gmm"), [], []
    for own in _by_speaker():
        for seen, unseen in (own[::2], own[1::2]), (own[1::2], own[::2]):
            before += _pairs(model, unseen)
            after += _pairs(adapting.adapt(model, seen), unseen)
    return {
        "wer before": _wer(before),
        "wer after": _wer(after),
        "fewer errors %": 100 - 100 * _wer(after) / _wer(before),
    }


def train_scale() -> Figures:
    """Time and memory of training on a tenth of AN4, on all of it, and on all of it ten times over."""
    figures, utterances = {}, read_corpus(AN4 / "train").utterances
    for corpus in utterances[::10], utterances, utterances * 10:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "text").write_text("".join(f"{n} {' '.join(one.words)}\n" for n, one in enumerate(corpus)))
            Path(folder, "wav.scp").write_text("".join(f"{n} {one.path}\n" for n, one in enumerate(corpus)))
            seconds, memory = run_cli(
                "train", folder, "--lexicon", AN4 / "an4.dic", "--lda", "-o", Path(folder, "model")
            )
            figures[f"{len(corpus)} utterances"] = {"s": round(seconds), "MB": round(memory)}
    return figures


def align_hour() -> Figures:
    """Aligning one recording of an hour: librispeech-dev, joined and repeated."""
    utterances, words = read_corpus(SPEECH / "librispeech-dev").utterances, []
    with tempfile.TemporaryDirectory() as folder:
        with soundfile.SoundFile(Path(folder, "hour.wav"), "w", RATE, 1) as file:
            while file.frames < 3_600 * RATE:
                file.write((one := utterances[len(words) % len(utterances)]).samples(RATE))
                words.append(" ".join(one.words))
        Path(folder, "hour.txt").write_text("\n".join(words))
        seconds, memory = run_cli("align", folder, "-o", Path(folder, "grids"))
        return {"s": seconds, "MB": memory, "aligned": Path(folder, "grids", "hour.TextGrid").exists()}


def _by_speaker() -> list[list[Utterance]]:
    tests = read_corpus(AN4 / "test").utterances
    return [[one for one in tests if one.speaker == speaker] for speaker in sorted({one.speaker for one in tests})]


def _pairs(model: asr.Model, utterances: Sequence[Utterance]) -> list[tuple[str, str]]:
    recognizer = asr.Recognizer(AN4 / "an4.lm", model=model)
    return [(" ".join(one.words), recognizer.decode(one.path).text) for one in utterances]


def _wer(pairs: Sequence[tuple[str, str]]) -> float:
    return word_error_rate(*zip(*pairs, strict=True))


BENCHMARKS = an4, an4_units, fsdd, adapt, train_scale, align_hour
