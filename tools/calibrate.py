"""Fit a built-in model's confidence: tools/calibrate.py en-us|en-us-gmm|ctc. `benchmark.py calibration` checks it."""

from __future__ import annotations

import json
import sys

import numpy as np
from benchmarks.ctc import WAV2VEC2
from benchmarks.trials import Outcome, half_of_all_trials, run_dictation, run_trials, weight_of

import wfst_asr as asr
from wfst_asr.arrays import Array
from wfst_asr.model.tunings import CALIBRATIONS

_SHRINKAGE = 0.1
_WORD_LENGTH, _WORD_COUNT = 3, 2


def logistic(features: Array, right: Array, weights: Array) -> list[float]:
    """Newton's method, with the slopes held gently towards zero."""
    rows = np.c_[np.ones(len(features)), features]
    fit, prior = np.zeros(rows.shape[1]), np.diag([1e-6, *[_SHRINKAGE] * features.shape[1]])
    for _ in range(50):
        chance = 1 / (1 + np.exp(-np.clip(rows @ fit, -30, 30)))
        curvature = (rows.T * (weights * chance * (1 - chance))) @ rows + prior
        fit -= 0.5 * np.linalg.solve(curvature, rows.T @ (weights * (chance - right)) + prior @ fit)
    return fit.round(3).tolist()


def doubting(features: Array, right: Array, weights: Array, may_rise: int) -> list[float]:
    """All features but one are signs of error. Any that the data would make reassuring is left out."""
    features = features.copy()
    while True:
        fit = logistic(features, right, weights)
        if not (rising := [column for column, slope in enumerate(fit[1:]) if slope > 0 and column != may_rise]):
            return fit
        features[:, rising] = 0


def for_words(outcomes: list[Outcome]) -> list[float]:
    parts = [
        (one.evidence.words, one.right_words, [weight_of(one)] * len(one.right_words))
        for one in outcomes
        if one.right_words is not None
    ]
    return doubting(*map(np.concatenate, zip(*parts, strict=True)), may_rise=_WORD_LENGTH)


def main(name: str) -> None:
    model, every = asr.load_model(WAV2VEC2 if name == "ctc" else name), {"ctc": 6, "en-us-gmm": 2}.get(name, 1)
    commands = [one for one in run_trials(model, half_of_all_trials(0, every)) if one.evidence]
    columns = zip(*((one.evidence.whole, one.right, weight_of(one)) for one in commands), strict=True)
    fitted = {
        "command": doubting(*map(np.array, columns), may_rise=_WORD_COUNT),
        "command_word": for_words(commands),
        "dictated_word": for_words(list(run_dictation(model, 0, min(every, 3)))),
    }
    print(fitted)
    lines = [
        f' "{key}": {json.dumps(value)}'
        for key, value in (json.loads(CALIBRATIONS.read_text()) | {name: fitted}).items()
    ]
    CALIBRATIONS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
