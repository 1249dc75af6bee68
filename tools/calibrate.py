"""Fit a built-in model's confidence: tools/calibrate.py en-us|en-us-gmm|ctc [--noise FOLDER]... [--rooms FOLDER]..."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict, replace

from benchmarks.ctc import WAV2VEC2
from benchmarks.trials import dictation_outcomes, fitting_trials

import wfst_asr as asr
from wfst_asr.model.calibration import BUILT_IN_CALIBRATIONS, Calibration
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.calibrate import fitted, run_trials, word_regression
from wfst_asr.train.trials import NOISE, OTHER_SPEECH

EVERY = {"en-us": 1, "en-us-gmm": 2, "ctc": 5}
"""Slower models get fewer trials."""
EMPHASIS = {"en-us": {"said, an order": 2, OTHER_SPEECH[2]: 3, NOISE: 2}}
"""How many times a kind of trial counts. Real commands are few beside the phrases that are cut from prose."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=EVERY)
    parser.add_argument("--noise", action="append", default=[])
    parser.add_argument("--rooms", action="append", default=[])
    arguments = parser.parse_args()
    name, every = arguments.name, EVERY[arguments.name]
    model = asr.load_model(WAV2VEC2 if name == "ctc" else name)
    trials = fitting_trials(model, Surroundings.read(arguments.noise, arguments.rooms), every, harsh=name == "en-us")
    outcomes = list(run_trials(model, trials))
    for kind, times in EMPHASIS.get(name, {}).items():
        outcomes += [one for one in outcomes if one.kind.startswith(kind)] * (times - 1)
    calibration = fitted(outcomes, Calibration.built_in("en-us"))
    dictated = word_regression(list(dictation_outcomes(model, 0, min(every, 3))))
    calibration = replace(calibration, dictated_word=dictated or calibration.dictated_word)
    every_model = json.loads(BUILT_IN_CALIBRATIONS.read_text()) | {name: asdict(calibration)}
    BUILT_IN_CALIBRATIONS.write_text(
        "{\n" + ",\n".join(f' "{key}": {json.dumps(one)}' for key, one in every_model.items()) + "\n}\n"
    )


if __name__ == "__main__":
    main()
