"""Fit a built-in model's confidence: tools/calibrate.py NAME [--noise|--rooms|--speech FOLDER]..."""

from __future__ import annotations

import argparse
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from benchmarks import languages
from benchmarks.ctc import WAV2VEC2
from benchmarks.trials import Places, dictation_outcomes, fitting_trials

import wfst_asr as asr
from wfst_asr.model.calibration import BUILT_IN_CALIBRATIONS, Calibration, Regression
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.calibrate import Outcome, fitted, run_trials, word_regression
from wfst_asr.train.trials import NEAR_MISSES, NOISE, OTHER_SPEECH

EVERY = {"en-us": 1, "en-us-gmm": 5, "ctc": 16, "large": 5, "parakeet": 9, "en-us abroad": 1, "large abroad": 1}
"""Slower models get fewer trials, and start from the weights of en-us."""
EMPHASIS = {"an order": 2, ", digits": 5, NOISE: 8} | dict.fromkeys(NEAR_MISSES[1:], 2.5)
"""How many times a kind of trial counts. Prose has few numbers, opposites and negations, and commands have many."""
GAUSSIAN_EMPHASIS = {NOISE: 16, OTHER_SPEECH[0]: 2.5, NEAR_MISSES[0]: 0.5} | dict.fromkeys(NEAR_MISSES[1:], 1)
"""Gaussians often mishear one sound, so to catch all such misses they would have to refuse most commands."""
STIFFNESS, HIDDEN_UNITS, FITS = 2.5, {"rival": 12, "other_sound": 4}, 3
DECODER_UNITS = {"decoder_rival": 6, "decoder_other_sound": 3}
ABROAD_CAUTION, ABROAD_EMPHASIS = 1.9, 3
"""The second is for a wrong word in a long sentence, which the rest of the sentence would carry through."""


def calibration_of(name: str, outcomes: Sequence[Outcome]) -> Calibration:
    emphasis = EMPHASIS | (GAUSSIAN_EMPHASIS if name == "en-us-gmm" else {})
    weights = (math.prod(times for kind, times in emphasis.items() if kind in one.kind) for one in outcomes)
    weighted = [one._replace(weight=weight) for one, weight in zip(outcomes, weights, strict=True)]
    if name == "en-us abroad":
        return fitted(outcomes, Calibration.built_in("en-us"), 2 * STIFFNESS, ABROAD_CAUTION)
    if name == "large abroad":
        weighted = [one._replace(weight=ABROAD_EMPHASIS) if OTHER_SPEECH[1] in one.kind else one for one in outcomes]
        return fitted(weighted, _trusting_the_decoder(), STIFFNESS, ABROAD_CAUTION)
    if name not in ("en-us", "large"):
        start = Calibration.built_in("en-us")  # though CTC's scores of other sound are nothing like an HMM's
        start = start if name == "en-us-gmm" else replace(start, other_sound=Calibration.built_in("ctc").other_sound)
        return fitted(weighted, start, STIFFNESS)
    # Fits from different starts err in different places, so their mean is steadier than any one.
    fits = [fitted(weighted, _start(name, np.random.default_rng(seed)), STIFFNESS) for seed in range(FITS)]
    parts = HIDDEN_UNITS if name == "en-us" else DECODER_UNITS
    return replace(fits[0], **{part: _mean([getattr(one, part) for one in fits]) for part in parts})


def _start(name: str, random: np.random.Generator) -> Calibration:
    """At first, a rival is as likely as it fits the sound better, and a decoder adds nothing to that."""
    old = Calibration.built_in(name)
    linear = {"rival": [3, -3, -2] + [0] * (len(old.rival.linear) - 3), "other_sound": old.other_sound.linear}
    if name == "large":
        linear = {part: [0] * len(getattr(old, part).linear) for part in DECODER_UNITS}
    shapes = {part: ((HIDDEN_UNITS | DECODER_UNITS)[part], len(linear[part]) + 1) for part in linear}
    hidden = {part: random.normal(0, 0.15, shape).tolist() for part, shape in shapes.items()}
    return replace(old, **{part: Regression(linear[part], hidden[part]) for part in linear})


def _trusting_the_decoder() -> Calibration:
    """In another language it knows more than the head. Its features are the last; see `DecoderCosts`."""
    old = Calibration.built_in("large")
    assert old.decoder_rival and old.decoder_other_sound
    rival, other = np.zeros(len(old.decoder_rival.linear)), np.zeros(len(old.decoder_other_sound.linear))
    rival[[0, -13, -7]], other[[0, -6, -4]] = (3.5, -3.5, 1.5), (4.8, -3.5, -1)
    return replace(old, decoder_rival=Regression(rival.tolist()), decoder_other_sound=Regression(other.tolist()))


def _mean(regressions: Sequence[Regression]) -> Regression:
    linear, hidden = zip(*(one.arrays for one in regressions), strict=True)
    units = np.concatenate(hidden)
    units[:, -1] /= len(regressions)
    return Regression(np.mean(linear, axis=0).round(3).tolist(), units[abs(units[:, -1]) > 0.002].round(3).tolist())


def store(name: str, calibration: Calibration) -> None:
    every_model = json.loads(BUILT_IN_CALIBRATIONS.read_text()) | {name: asdict(calibration)}
    lines = (f' "{key}": {json.dumps(one)}' for key, one in every_model.items())
    BUILT_IN_CALIBRATIONS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=EVERY)
    for option in "--noise", "--rooms", "--speech":
        parser.add_argument(option, action="append", default=[], type=Path)
    arguments = parser.parse_args()
    name, every = arguments.name, EVERY[arguments.name]
    model, places = (
        asr.load_model(WAV2VEC2 if name == "ctc" else name.split()[0]),
        Places(Surroundings.read(arguments.noise, arguments.rooms), 0),
    )
    if name.endswith(" abroad"):
        store(name, calibration_of(name, list(run_trials(model, languages.fitting_trials(places)))))
        return
    calibration = calibration_of(name, list(run_trials(model, fitting_trials(places, arguments.speech, every))))
    dictated = word_regression(list(dictation_outcomes(model, 0, min(every, 3))), calibration.dictated_word, 0.2)
    store(name, replace(calibration, dictated_word=dictated))


if __name__ == "__main__":
    main()
