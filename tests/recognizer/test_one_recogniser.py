"""Files and streams take one way to a verdict, and a user's rescorer has a place on it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.data import RATE, orders, transcribed
from helpers import CLIP, CLIP_SLOTS, HOME, ROOT, listen, quiet

import wfst_asr as asr
from wfst_asr.io.audio import read_audio
from wfst_asr.model.files import save_model


def meanings(results):
    return [one.slots for one in results if one.ok]


@pytest.mark.parametrize("snr", [None, 12])
def test_talk_a_pause_and_a_command_get_one_verdict(snr, barista):
    talk, agreed, accepted = transcribed("librispeech-dev", every=12)[0], [], 0
    for before, order in zip(talk, orders(snr, every=13).values(), strict=False):
        stream, samples = barista.stream(), np.r_[before, order]
        live = meanings(stream.feed(samples) + stream.finish())
        agreed.append(meanings([barista.decode(samples, rate=RATE)]) == live)
        accepted += len(live)
    assert all(agreed) and accepted >= len(agreed) - 1


def test_decode_refuses_to_pick_among_several_commands(home):
    samples = read_audio(CLIP, RATE)
    result = home.decode(np.r_[samples, quiet(1), samples], rate=RATE)
    assert (result.status, result.reason, meanings(result.alternatives)) == (
        "no-match",
        "several commands",
        [CLIP_SLOTS] * 2,
    )


def test_the_documented_rescorer_drops_numbers_that_fail_their_checksum(say):
    (example,) = re.findall(
        r"## Rescorers.*?```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL
    )
    exec(example, names := {"asr": asr})
    valid, invalid = say("seven nine nine two seven zero"), say("seven nine nine two seven four")
    assert asr.Recognizer("builtin:grammar/digits?length=6").decode(invalid, rate=RATE).ok
    for samples, expected in (valid, [{"digits": "799270"}]), (invalid, []):
        recognizer = names["recognizer"]
        assert meanings([recognizer.decode(samples, rate=RATE)]) == meanings(listen(recognizer, samples)) == expected


def test_a_rescorer_can_settle_an_ambiguity():
    def prefer_upstairs(_segment, hypotheses):
        return [one.with_cost("floor", 5.0 * (one.slots["room"] != "upstairs")) for one in hypotheses]

    rooms = {"room": [("kitchen", "downstairs"), ("kitchen", "upstairs")]}
    assert asr.Recognizer(HOME, slots=rooms, rescorers=[prefer_upstairs]).decode(CLIP).slots["room"] == "upstairs"


def test_a_models_file_carries_its_policy_and_calibration(home, tmp_path):
    save_model(replace(home.model, policy=replace(home.model.policy, sensitivity=0.0)), tmp_path)
    model = asr.load_model(tmp_path)
    assert model.calibration == home.model.calibration
    assert (result := asr.Recognizer(HOME, model=model).decode(CLIP)).reason == "unsure"
    assert result.confidence == home.decode(CLIP).confidence
