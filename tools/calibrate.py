"""Fit a built-in model's confidence: tools/calibrate.py en-us|en-us-gmm|ctc [--noise|--rooms|--speech FOLDER]..."""

from __future__ import annotations

import argparse
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from benchmarks.ctc import WAV2VEC2
from benchmarks.trials import Places, dictation_outcomes, fitting_trials

import wfst_asr as asr
from wfst_asr.model.calibration import BUILT_IN_CALIBRATIONS, Calibration, Regression
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.calibrate import Outcome, fitted, run_trials, word_regression

EVERY = {"en-us": 1, "en-us-gmm": 4, "ctc": 16}
"""Slower models get fewer trials, and start from the weights of en-us."""
EMPHASIS = {"an order": 2, ", digits": 2, "nothing was said": 2}
"""How many times a kind of trial counts. Real commands are few beside the phrases that are cut from prose."""
STIFFNESS, HIDDEN_UNITS = 2.0, 12


def calibration_of(name: str, outcomes: Sequence[Outcome]) -> Calibration:
    start = Calibration.built_in("en-us")
    if name == "en-us":  # at first, a rival is as likely as it fits the sound better
        width, random = len(start.rival.linear), np.random.default_rng(0)
        hidden = random.normal(0, 0.15, (HIDDEN_UNITS, width + 1)).tolist()
        start = replace(start, rival=Regression([3, -3, -2] + [0] * (width - 3), hidden))
    weights = (math.prod(times for kind, times in EMPHASIS.items() if kind in one.kind) for one in outcomes)
    return fitted(
        [one._replace(weight=weight) for one, weight in zip(outcomes, weights, strict=True)], start, STIFFNESS
    )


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
    model = asr.load_model(WAV2VEC2 if name == "ctc" else name)
    trials = fitting_trials(Places(Surroundings.read(arguments.noise, arguments.rooms), 0), arguments.speech, every)
    calibration = calibration_of(name, list(run_trials(model, trials)))
    dictated = word_regression(list(dictation_outcomes(model, 0, min(every, 3))), calibration.dictated_word, 0.2)
    store(name, replace(calibration, dictated_word=dictated))


if __name__ == "__main__":
    main()
