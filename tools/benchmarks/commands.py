"""Voice commands: accuracy and speed."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import numpy as np

import wfst_asr as asr
from benchmarks import sphinx_peer
from benchmarks.data import BARISTA, RATE, ROOT, SPEECH, orders, percent_right
from benchmarks.measure import Figures, run_cli, run_process, seconds_of, timed
from wfst_asr.arrays import Array

RHINO = {6: 96, 9: 97, 12: 98, 15: 99, 18: 99, 21: 99, 24: 99}
"""As Picovoice publishes them, on all 619 orders."""


def commands() -> Figures:
    """Orders right and CPU time at three noise levels, against PocketSphinx."""
    recognizers = {name: asr.Recognizer(BARISTA, model=name) for name in ("en-us", "en-us-gmm")}
    grammar, figures = asr.read_grammar(BARISTA), {}
    peer = sphinx_peer.grammar_decoder(grammar)

    def pocketsphinx(samples: Array, rate: int) -> asr.Result:
        return asr.Result("ok", slots=grammar.parse(sphinx_peer.transcribe(peer, samples)).slots)

    for recognizer in recognizers.values():
        recognizer.warm_up()
    decoders = {name: recognizer.decode for name, recognizer in recognizers.items()} | {"pocketsphinx": pocketsphinx}
    for snr in None, 12, 6:
        recordings, condition = orders(snr), f"{snr} dB" if snr else "clean"
        runs = [
            {name: timed(decode, samples, rate=RATE) for name, decode in decoders.items()}
            for samples in recordings.values()
        ]
        for name in decoders:
            figures[f"{name} {condition} %"] = percent_right(
                {order: run[name][0] for order, run in zip(recordings, runs, strict=True)}
            )
            figures[f"{name} {condition} rtf"] = sum(run[name][1] for run in runs) / seconds_of(recordings.values())
    return figures


def noise() -> Figures:
    """Orders right from 6 to 24 dB. Redraws docs/images/noise.svg."""
    from matplotlib.figure import Figure

    curves = {}
    for name, levels in ("en-us", list(RHINO)), ("en-us-gmm", [6, 12, 18, 24]):
        recognizer = asr.Recognizer(BARISTA, model=name)
        curves[name] = {snr: _right(recognizer, orders(snr)) for snr in levels}
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, curve in (curves | {"Rhino (published, not measured here)": RHINO}).items():
        axes.plot(list(curve), list(curve.values()), "o--" if curve is RHINO else "o-", label=name)
    axes.set(xlabel="signal-to-noise ratio, dB (kitchen noise)", ylabel="orders right, %", xticks=list(RHINO))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(ROOT / "docs" / "images" / "noise.svg", metadata={"Date": None})
    return curves | {"en-us mean": float(np.mean(list(curves["en-us"].values())))}


def start_up() -> Figures:
    """The whole process: one file, beside importing Numba, and a batch on one job and on two."""
    figures, clip = {}, next((SPEECH / "barista").glob("*.flac"))
    with tempfile.TemporaryDirectory() as folder:
        run_cli("compile", BARISTA, "-o", graph := Path(folder, "barista.wfst"))
        for model in "en-us", "en-us-gmm":
            seconds, memory = np.median(
                [run_cli("decode", graph, clip, "--model", model) for _ in range(5)], axis=0
            ).tolist()
            one, two = (run_cli("decode", graph, clip.parent, "--model", model, "--jobs", jobs)[0] for jobs in (1, 2))
            figures |= {f"{model} s": seconds, f"{model} MB": memory, f"{model} two jobs speed-up": one / two}
            figures[f"{model} two jobs speed-up, start-up aside"] = (one - seconds) / (two - seconds)
        importing = [sys.executable, "-c", "import numba"]
        for name, grammar in ("saved graph", graph), ("grammar", BARISTA):
            runs = [(run_cli("decode", grammar, clip)[0], run_process(importing)[0]) for _ in range(9)]
            figures[f"{name}, over import numba"] = float(np.divide(*np.median(runs, axis=0)))
    return figures


def _right(recognizer: asr.Recognizer, recordings: dict[str, Array]) -> float:
    return percent_right({name: recognizer.decode(samples, rate=RATE) for name, samples in recordings.items()})


BENCHMARKS = commands, noise, start_up
