"""What is wrongly accepted and wrongly rejected, and how well confidence holds."""

from __future__ import annotations

import os
import random
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import wfst_asr as asr
from benchmarks import sphinx_peer, trials
from benchmarks.data import BARISTA, HOME, RATE, SPEECH, kitchen, orders, percent_right, transcribed
from benchmarks.errors import decided, error_rates
from benchmarks.measure import Figures, timed
from wfst_asr.io.audio import find_audio, read_audio
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.trials import NEAR_MISSES, SAID

SENSITIVITIES = 0.1, 0.3, 0.5, 0.75, 0.9, 0.999


def rejection() -> Figures:
    """Both errors over the sensitivity, on unseen trials. NOISE and ROOMS name folders; MODEL and EVERY may be set."""
    model = asr.load_model(os.environ.get("MODEL"))
    folders = ([*filter(None, os.environ.get(name, "").split(os.pathsep))] for name in ("NOISE", "ROOMS"))
    recordings = trials.checking_trials(trials.Places(Surroundings.read(*folders), 1), int(os.environ.get("EVERY", 1)))
    found = list(decided(model, recordings, SENSITIVITIES))
    noisy = [one for one in found if one.kind.endswith(("dB", "rooms", "places", "kitchen", "wake phrase"))]
    figures: Figures = {"trials": len(found), "sensitivity": SENSITIVITIES} | error_rates(found)
    for name, chosen in ("all", found), ("noise and rooms", noisy):
        rows = [(one.confidence, one.right[-1], 1 if one.is_inside else 0.5) for one in chosen if one.ok[-1]]
        figures[f"confidence, {name}"] = _reliability(rows)
    return figures


def word_confidence() -> Figures:
    """Of dictated words, against the truth."""
    regression = (model := asr.load_model("en-us")).calibration.dictated_word
    return _reliability(
        (chance, right, 1)
        for one in trials.dictation_outcomes(model, 1)
        for chance, right in zip(regression.chance(one.word_features), one.right_words, strict=True)
    )


def near_misses() -> Figures:
    """Real phrases, listed with one thing changed: the share accepted by us and by PocketSphinx."""
    accepted, peer = defaultdict(list), sphinx_peer.bare_decoder()
    for folder in "librispeech-dev", "an4/test":
        for samples, listed in trials.corpus_trials(SPEECH / folder, 1, 2):
            for kind, phrases, label, _ in (one for one in listed if one.kind.startswith((SAID, *NEAR_MISSES))):
                ours = asr.Recognizer(phrases)
                theirs = sphinx_peer.transcribe(sphinx_peer.grammar_decoder(ours.graph.grammar, peer), samples)
                texts = ours.decode(samples, rate=RATE).text, theirs
                accepted[kind.partition(",")[0]].append([one in phrases and label.text in (None, one) for one in texts])
    return {
        f"{kind} ({len(found)}), ours and PocketSphinx %": (100 * np.mean(found, axis=0)).round(1).tolist()
        for kind, found in accepted.items()
    }


def rescoring_cost() -> Figures:
    """The CPU time of an order's scores and first pass, and of the rescorers, in quiet and at 6 dB."""
    (recognizer := asr.Recognizer(BARISTA)).warm_up()
    figures = {}
    for name, snr in ("quiet", None), ("6 dB", 6):
        spent = []
        for samples in orders(snr).values():
            segment, seconds = timed(recognizer.task.segment, [(0.0, samples)])
            spent.append((seconds, timed(recognizer.task.result, segment)[1]))
        figures[f"{name}: ms for the first pass, and for the rest"] = (1000 * np.mean(spent, axis=0)).round(1).tolist()
    return figures


def false_commands() -> Figures:
    """What `listen` accepts with home.jsgf from the kitchen, from prose, and from the folder NOISE if that is set."""
    folder, figures = os.environ.get("NOISE"), {}
    sounds = {"kitchen": kitchen(), "prose": np.concatenate(transcribed("librispeech-dev", every=2)[0])}
    if folder:
        sounds["NOISE"] = np.concatenate([read_audio(path, RATE) for path in find_audio(Path(folder))])
    for name, samples in sounds.items():
        stream = asr.Recognizer(HOME).stream()
        figures[f"{name}, {len(samples) / RATE / 60:.0f} min"] = [
            one.text for one in stream.feed(samples) + stream.finish() if one.ok
        ]
    return figures


def unlisted_names() -> Figures:
    """Real words, cut from prose, against a list of 20,000 dictionary words with and without them."""
    model = asr.load_model("en-us")
    spoken = [
        (samples, listed[0].said[0])
        for samples, listed in trials.corpus_trials(SPEECH / "librispeech-dev", 1, 2)
        if len(listed[0].said) == 1
    ]
    sounds = {way.phones for _, word in spoken for way in model.lexicon[word]}
    others = [
        word
        for word in model.lexicon
        if word.isalpha() and sounds.isdisjoint(way.phones for way in model.lexicon[word])
    ]
    others = random.Random(0).sample(others, 20_000)
    without, with_them = asr.Recognizer(others), asr.Recognizer([*others, *(word for _, word in spoken)])
    return {
        "words": len(spoken),
        "accepted though not listed %": 100 * np.mean([without.decode(samples, rate=RATE).ok for samples, _ in spoken]),
        "right when listed %": 100
        * np.mean([with_them.decode(samples, rate=RATE).text == word for samples, word in spoken]),
    }


def by_telephone() -> Figures:
    """Orders through 8 kHz mu-law."""
    recognizer = asr.Recognizer(BARISTA)
    results = {name: recognizer.decode(trials.telephone(samples), rate=RATE) for name, samples in orders().items()}
    return {"right %": percent_right(results)}


def _reliability(rows: Iterable[tuple[float, bool, float]]) -> dict[str, str]:
    said, right, weight = np.array(list(rows)).T
    table = {}
    for low, high in (0, 0.2), (0.2, 0.5), (0.5, 0.8), (0.8, 0.95), (0.95, 1):
        if (inside := (said >= low) & ((said < high) | (high == 1))).any():
            table[f"{low}-{high}"] = f"{np.average(right[inside], weights=weight[inside]):.0%} right, of {inside.sum()}"
    return table


BENCHMARKS = rejection, word_confidence, near_misses, rescoring_cost, false_commands, unlisted_names, by_telephone
