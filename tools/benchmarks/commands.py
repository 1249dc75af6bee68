"""Voice commands: accuracy, rejection, confidence and speed."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np

import wfst_asr as asr
from benchmarks import sphinx_peer, trials
from benchmarks.data import BARISTA, RATE, ROOT, SPEECH, order_slots, orders, percent_right, transcribed
from benchmarks.measure import Figures, run_cli, seconds_of, timed
from wfst_asr.arrays import Array

RHINO = {6: 96, 9: 97, 12: 98, 15: 99, 18: 99, 21: 99, 24: 99}
"""As Picovoice publishes them, on all 619 orders."""

DIGITS = "zero one two three four five six seven eight nine".split()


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


def rejection() -> Figures:
    """Telephone orders, FSDD digits, and what is wrongly accepted, with en-us."""
    full, digits, clean = asr.Recognizer(BARISTA), asr.Recognizer(DIGITS), orders()
    without = {
        drink: asr.Recognizer(trials.menu("coffeeDrink", drink))
        for drink in {slots["coffeeDrink"] for slots in order_slots().values()}
    }
    off_menu = [
        without[order_slots()[name]["coffeeDrink"]].decode(samples, rate=RATE).ok for name, samples in clean.items()
    ]
    spoken = [
        digits.decode(samples, rate=RATE).text == text for samples, text in zip(*transcribed("fsdd/test"), strict=True)
    ]
    return {
        "8 kHz mu-law orders right %": _right(
            full, {name: trials.telephone(samples) for name, samples in clean.items()}
        ),
        "FSDD digits right %": 100 * float(np.mean(spoken)),
        "librispeech-dev accepted, of 200": sum(
            full.decode(samples, rate=RATE).ok for samples in transcribed("librispeech-dev")[0]
        ),
        "accepted with the drink off the menu %": 100 * float(np.mean(off_menu)),
    }


def calibration() -> Figures:
    """On the trials that en-us was not calibrated on: confidence against truth, and what each sensitivity accepts."""
    model = asr.load_model("en-us")
    outcomes, dictated = (
        list(trials.run_trials(model, trials.half_of_all_trials(1))),
        list(trials.run_dictation(model, 1)),
    )

    def words(some: list[trials.Outcome]) -> list[tuple[float, bool, float]]:
        marked = [one for one in some if one.right_words is not None]
        return [
            (word.confidence, right, trials.weight_of(one))
            for one in marked
            for word, right in zip(one.result.words, one.right_words, strict=True)
        ]

    results = [(one.result.confidence, one.right, trials.weight_of(one)) for one in outcomes if one.result.ok]
    figures = {
        "commands": _reliability(results),
        "command words": _reliability(words(outcomes)),
        "dictated words": _reliability(words(dictated)),
    }
    sensitivities = 0.3, model.tuning.sensitivity, 0.9
    for kind in dict.fromkeys(one.kind for one in outcomes):
        chances = np.array(
            [
                one.result.confidence if one.result.ok and one.right == one.inside else -1
                for one in outcomes
                if one.kind == kind
            ]
        )
        figures[f"{kind}, of {len(chances)}"] = {
            level: round(100 * float(np.mean(chances >= 1 - level)), 1) for level in sensitivities
        }
    return figures


def start_up() -> Figures:
    """The whole process: one file with a saved graph, and a batch on one job and on two."""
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
    return figures


def _right(recognizer: asr.Recognizer, recordings: dict[str, Array]) -> float:
    return percent_right({name: recognizer.decode(samples, rate=RATE) for name, samples in recordings.items()})


def _reliability(rows: list[tuple[float, bool, float]]) -> dict[str, str]:
    said, right, weight = np.array(rows).T
    table = {}
    for low, high in (0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1):
        if (inside := (said >= low) & ((said < high) | (high == 1))).any():
            means = (np.average(values[inside], weights=weight[inside]) for values in (said, right))
            table[f"{low}-{high}"] = "said {:.2f}, right {:.2f}, n={}".format(*means, inside.sum())
    return table


BENCHMARKS = commands, noise, rejection, calibration, start_up
