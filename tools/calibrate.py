"""Fit a built-in model's confidence: tools/calibrate.py en-us|en-us-gmm|ctc [--noise FOLDER]... [--rooms FOLDER]..."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict, replace

from benchmarks.ctc import WAV2VEC2
from benchmarks.trials import dictation_outcomes, fitting_trials

import wfst_asr as asr
from wfst_asr.model.calibration import BUILT_IN_CALIBRATIONS
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.calibrate import fitted, run_trials, word_regression

EVERY = {"en-us": 1, "en-us-gmm": 2, "ctc": 5}
"""Slower models get fewer trials."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=EVERY)
    parser.add_argument("--noise", action="append", default=[])
    parser.add_argument("--rooms", action="append", default=[])
    arguments = parser.parse_args()
    name, every = arguments.name, EVERY[arguments.name]
    model = asr.load_model(WAV2VEC2 if name == "ctc" else name)
    trials = fitting_trials(model, Surroundings.read(arguments.noise, arguments.rooms), every, harsh=name == "en-us")
    calibration = fitted(list(run_trials(model, trials)), model.calibration)
    dictated = word_regression(list(dictation_outcomes(model, 0, min(every, 3))))
    calibration = replace(calibration, dictated_word=dictated or calibration.dictated_word)
    every_model = json.loads(BUILT_IN_CALIBRATIONS.read_text()) | {name: asdict(calibration)}
    BUILT_IN_CALIBRATIONS.write_text(
        "{\n" + ",\n".join(f' "{key}": {json.dumps(one)}' for key, one in every_model.items()) + "\n}\n"
    )


if __name__ == "__main__":
    main()
