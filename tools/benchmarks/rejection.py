"""What is wrongly accepted and wrongly rejected, and how well confidence holds."""

from __future__ import annotations

import os
import random
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import scipy.signal
from wfst_asr.recognizer.verify.evidence import verdict

import wfst_asr as asr
from benchmarks import sphinx_peer, trials
from benchmarks.data import BARISTA, HOME, RATE, kitchen, orders, percent_right, transcribed, with_noise
from benchmarks.measure import Figures, timed
from wfst_asr.io.audio import find_audio, read_audio
from wfst_asr.model.calibration import odds
from wfst_asr.recognizer import judge
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.calibrate import Outcome, run_trials
from wfst_asr.train.trials import NEAR_MISSES

SENSITIVITIES = 0.3, 0.75, 0.9


def rejection() -> Figures:
    """Trials that en-us was not calibrated on: what three sensitivities accept, and confidence against truth."""
    model = asr.load_model("en-us")
    outcomes, by_kind = list(run_trials(model, trials.checking_trials(model))), defaultdict(list)
    confidences = [verdict(one.doubts, model.calibration).confidence for one in outcomes]
    for one, confidence in zip(outcomes, confidences, strict=True):
        kind = one.kind.partition(",")[0] if one.kind.startswith(NEAR_MISSES[1:]) else one.kind
        by_kind[kind].append(confidence * (one.right == one.inside))
    figures: Figures = {
        f"{kind} ({len(found)})": [
            round(100 * float(np.mean(np.array(found) >= 1 - level)), 1) for level in SENSITIVITIES
        ]
        for kind, found in sorted(by_kind.items())
    }
    commands = [
        (confidence, one.right, _weight(one))
        for one, confidence in zip(outcomes, confidences, strict=True)
        if one.doubts
    ]
    return figures | {
        "commands": _reliability(commands),
        "command words": _word_reliability(outcomes, model.calibration.command_word),
        "dictated words": _word_reliability(trials.dictation_outcomes(model, 1), model.calibration.dictated_word),
    }


def near_misses() -> Figures:
    """Real phrases, listed with one thing changed: the share accepted by us and by PocketSphinx."""
    model, accepted = asr.load_model("en-us"), defaultdict(list)
    peer = sphinx_peer.bare_decoder()
    for folder in "librispeech-dev", "an4/test":
        for samples, listed in trials.corpus_trials(folder, model, 1, 2):
            for trial in listed:
                if trial.kind.startswith(("said", *NEAR_MISSES)):
                    theirs = sphinx_peer.transcribe(sphinx_peer.grammar_decoder(trial.grammar, peer), samples)
                    ours = asr.Recognizer(trial.grammar).decode(samples, rate=RATE).text
                    matches = map(trial.grammar.parse, (ours, theirs))
                    accepted[trial.kind.partition(",")[0]].append(
                        [one.ok and (not trial.is_right or trial.is_right(one)) for one in matches]
                    )
    return {
        f"{kind} ({len(found)}), ours and PocketSphinx %": (100 * np.mean(found, axis=0)).round(1).tolist()
        for kind, found in accepted.items()
    }


def verification_cost() -> Figures:
    """The CPU time that the second search adds to a command."""
    recognizer, spent, weigh = asr.Recognizer(BARISTA), [], judge.doubts_about
    recognizer.warm_up()

    def timed_weighing(*arguments: object) -> object:
        doubts, seconds = timed(weigh, *arguments)
        spent.append(seconds)
        return doubts

    judge.doubts_about = timed_weighing
    whole = sum(timed(recognizer.decode, samples, rate=RATE)[1] for samples in orders().values())
    return {"ms for each order": 1000 * sum(spent) / len(spent), "added %": 100 * sum(spent) / (whole - sum(spent))}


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
        for samples, listed in trials.corpus_trials("librispeech-dev", model, 1, 2)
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


def channels() -> Figures:
    """Orders by telephone and, at 12 dB, across the impulse responses in the folder ROOMS; digit strings."""
    recognizer, clean = asr.Recognizer(BARISTA), orders()
    heard = {"8 kHz mu-law": {name: trials.telephone(samples) for name, samples in clean.items()}}
    if folder := os.environ.get("ROOMS"):
        (rooms,) = Surroundings.read(rooms=[folder]).rooms
        heard["across rooms"] = {
            name: with_noise(scipy.signal.fftconvolve(samples, rooms[number % len(rooms)])[: len(samples)], name, 12)
            for number, (name, samples) in enumerate(clean.items())
        }
    figures = {
        f"orders {how} %": percent_right(
            {name: recognizer.decode(samples, rate=RATE) for name, samples in recordings.items()}
        )
        for how, recordings in heard.items()
    }
    (recordings, texts), digits = transcribed("fsdd/test"), asr.Recognizer("builtin:grammar/digits")
    by_speaker = sorted(range(len(texts)), key=lambda at: (at % 30 // 5, random.Random(at).random()))
    strings = [by_speaker[at : at + 5] for at in range(0, len(texts), 5)]
    right = [
        digits.decode(np.concatenate([np.pad(recordings[at], RATE // 20) for at in string]), rate=RATE).slots.get(
            "digits"
        )
        == "".join(str(trials.DIGITS.index(texts[at])) for at in string)
        for string in strings
    ]
    return figures | {"FSDD digits in strings of five %": 100 * float(np.mean(right))}


def _weight(outcome: Outcome) -> float:
    """The trials are mostly outside their grammars. This makes such speech about one utterance in five."""
    return 1.0 if outcome.inside else 0.25


def _word_reliability(outcomes: Iterable[Outcome], weights: list[float]) -> dict[str, str]:
    return _reliability(
        [
            (1 / (1 + against), right, _weight(one))
            for one in outcomes
            if one.right_words is not None
            for against, right in zip(odds(weights, one.word_features), one.right_words, strict=True)
        ]
    )


def _reliability(rows: list[tuple[float, bool, float]]) -> dict[str, str]:
    said, right, weight = np.array(rows).T
    table = {}
    for low, high in (0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1):
        if (inside := (said >= low) & ((said < high) | (high == 1))).any():
            table[f"{low}-{high}"] = f"{np.average(right[inside], weights=weight[inside]):.0%} right, of {inside.sum()}"
    return table


BENCHMARKS = rejection, near_misses, verification_cost, false_commands, unlisted_names, channels
