"""Never act on what was not said. The clips in `faults` are synthetic, except for the order."""

import numpy as np
import pytest
from benchmarks.data import BARISTA, RATE, orders, transcribed
from benchmarks.errors import decided, error_rates
from benchmarks.trials import Places, checking_trials
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME, ROOT, jsgf, listen, quiet

import wfst_asr as asr
from wfst_asr.io.audio import read_audio
from wfst_asr.train.augment.surroundings import Surroundings

SAMPLES = read_audio(CLIP, RATE)


@pytest.mark.parametrize(
    ("grammar", "clip", "reason", "heard"),
    [
        (HOME, "faults/dont-turn-on", "negated", "don't turn on the kitchen light"),
        (BARISTA, "faults/dont-order", "negated", "don't can i have"),
        (ROOT / "grammars/yes-no.txt", "faults/thats-not-right", "negated", "that's not right"),
        (["unlock the door"], "faults/lock-the-door", "not in the grammar", "lock the door"),
        (HOME, "faults/seventy-two", "out of range", "set the temperature to seventy"),
        (HOME, "faults/turn-up", "not in the grammar", "turn up the"),
        (HOME, "faults/five-hours", "not in the grammar", "set a timer for five hours"),
        (["enter eight 10..30 seven"], "speech/an4/test/an418-fjlp-b", "out of range", "enter eight ninety seven"),
    ],
    ids=lambda value: value.rpartition("/")[2] if "/" in str(value) and isinstance(value, str) else "",
)
def test_a_near_miss_is_rejected_with_why_and_what_was_heard(grammar, clip, reason, heard, shared, tmp_path):
    recognizer, samples = asr.Recognizer(grammar), read_audio(shared / f"{clip}.flac", RATE)
    recognizer.graph.save(tmp_path / "saved.wfst")
    for result in (
        recognizer.decode(samples, rate=RATE),
        asr.Recognizer(tmp_path / "saved.wfst").decode(samples, rate=RATE),
    ):
        assert (result.status, result.reason, result.text, result.slots) == ("no-match", reason, "", {})
        assert result.heard.startswith(heard)
    assert not any(result.ok for result in listen(recognizer, samples))
    assert recognizer.with_sensitivity(1).decode(samples, rate=RATE).ok


def test_numbers_come_out_as_they_were_said(shared):
    pairs = asr.Recognizer(jsgf("public <n> = enter <1..999> {n};")).decode(
        shared / "speech/an4/test/an425-menk-b.flac"
    )
    doubled = asr.Recognizer(ROOT / "grammars/digits.jsgf").decode(shared / "faults/double-seven.flac")
    assert (pairs.slots, doubled.slots) == ({"n": 176}, {"digits": "4 7 7"})


@pytest.mark.parametrize("pause", [0.1, 0.3, 0.5, 0.8, 1.2])
@pytest.mark.parametrize("woken", [False, True])
def test_a_negation_holds_across_a_pause(pause, woken, shared, home):
    negated = read_audio(shared / "faults/dont-turn-on.flac", RATE)
    said = asr.Recognizer([f"don't {CLIP_TEXT}"]).decode(negated, rate=RATE).words
    dont, command = np.split(negated[round(said[0].start * RATE) :], [round((said[1].start - said[0].start) * RATE)])
    recognizer = asr.Recognizer(HOME, wake="kitchen light") if woken else home
    wake = [negated[round(said[4].start * RATE) :]] * woken
    assert [result.ok for result in listen(recognizer, *wake, command)] == [True]
    assert [result.reason for result in listen(recognizer, *wake, dont, quiet(pause), command)][-1] == "negated"


def test_a_negation_does_not_last(shared, home):
    negated = read_audio(shared / "faults/dont-turn-on.flac", RATE)
    assert [result.ok for result in listen(home, negated, quiet(1), SAMPLES)] == [False, True]


def test_a_graph_of_format_1_is_verified_by_its_own_pronunciations(shared):
    old = asr.Recognizer(ROOT / "tests/data/graph-v1.wfst")
    assert old.decode(CLIP).slots == CLIP_SLOTS and old.decode(shared / "faults/dont-turn-on.flac").reason == "negated"
    renamed = asr.Recognizer(["turn on the zebra light"], lexicon={"zebra": "K IH CH AH N"})
    assert asr.Recognizer(renamed.graph).decode(CLIP).confidence > 0.9


def test_a_for_the_is_no_reason_to_reject():
    assert asr.Recognizer(["turn on a kitchen light"]).decode(CLIP).ok


def test_half_a_command_is_unfinished():
    result = asr.Recognizer([f"{CLIP_TEXT} at seven in the morning"]).decode(CLIP)
    assert (result.reason, result.heard[: len(CLIP_TEXT)]) == ("unfinished", CLIP_TEXT)


@pytest.mark.parametrize(
    ("rooms", "lexicon"),
    [
        ([("kitchen", "upstairs"), ("kitchen", "downstairs")], None),
        (list("abcde"), dict.fromkeys("abcde", "K IH CH AH N")),
    ],
)
def test_readings_that_sound_the_same_come_back_together(rooms, lexicon):
    recognizer = asr.Recognizer(HOME, slots={"room": rooms}, lexicon=lexicon)
    result, forced = recognizer.decode(CLIP), recognizer.with_sensitivity(1).decode(CLIP)
    assert (result.status, result.reason, result.slots, forced.status) == ("no-match", "ambiguous", {}, "ok")
    for one in result, forced:
        assert sorted(other.slots["room"] for other in one.alternatives) == sorted(room[-1] for room in rooms)
        assert one.confidence == pytest.approx(1 / len(rooms), abs=0.01)


def test_an_authors_weights_settle_it_and_the_other_reading_is_still_listed():
    grammar = jsgf(f"public <a> = /9/ {CLIP_TEXT} {{n=1}} | /1/ {CLIP_TEXT} {{n=2}};")
    result = asr.Recognizer(grammar).decode(CLIP)
    assert (result.slots, [one.slots["n"] for one in result.alternatives]) == ({"n": "1"}, ["1", "2"])


def test_a_name_that_a_long_list_lacks_is_not_taken_for_one_in_it(gmm):
    others = [
        word
        for word in gmm.lexicon
        if word.isalpha() and word[:2] in ("ki", "ch", "ke", "pi") and not word.startswith("kitchen")
    ]
    others = [word for word in others if gmm.lexicon[word][0].phones[:3] != ("K", "IH", "CH")]
    result = asr.Recognizer(HOME, slots={"room": others}).decode(CLIP)
    assert len(others) > 2_000 and not result.ok


@pytest.mark.parametrize("model", ["en-us", "en-us-gmm"])
def test_a_kitchen_and_prose_give_no_commands(model, shared):
    recognizer = asr.Recognizer(HOME, model=model)
    assert [
        one.text for one in listen(recognizer, read_audio(shared / "speech/noise/kitchen.flac", RATE)) if one.ok
    ] == []
    assert not any(recognizer.decode(samples, rate=RATE).ok for samples in transcribed("librispeech-dev", every=10)[0])


def test_neither_kind_of_error_grows(shared):
    """On a fifth of the trials of `tools/benchmark.py rejection`, in synthetic noise and rooms, and the kitchen."""
    trials = checking_trials(Places(Surroundings.read(), 1), every=5)
    found = decided(model := asr.load_model("en-us"), trials, [model.policy.sensitivity])
    rates = {name: rate for name, (rate,) in error_rates(list(found)).items()}
    bounds = {"lost": 4.6, "accepted": 6.2, "accepted: other single words": 3, "accepted: with one sound changed": 23}
    bounds |= {"accepted: a digit too many": 12, "lost: digit strings": 18}
    never = "listed without its negation", "with another number", "with an opposite", "a digit too few"
    bounds |= {f"accepted: {row}": 0 for row in (*never, "'do not' before an order", "the kitchen alone")}
    assert {name: rates[name] for name, bound in bounds.items() if rates[name] > bound} == {}, rates


def test_the_background_between_orders_negates_none(shared):
    stream = asr.Recognizer(BARISTA).stream()
    assert sum(one.ok for samples in orders(12, every=4).values() for one in stream.feed(samples)) >= 50  # of 52


@pytest.mark.parametrize(("gain", "reason"), [(1.0, "negated"), (0.5, "negated"), (0.1, None)])
def test_in_noise_a_negation_holds_unless_it_is_faint_beside_the_command(gain, reason, shared, home):
    negated = read_audio(shared / "faults/dont-turn-on.flac", RATE)
    said = asr.Recognizer([f"don't {CLIP_TEXT}"]).decode(negated, rate=RATE).words
    dont, command = np.split(negated, [round(said[1].start * RATE)])
    speech = np.concatenate([quiet(1), gain * dont, quiet(0.9), command, quiet(1)])
    noise = np.random.default_rng(0).normal(0, 0.2 * gain * dont.std(), len(speech))
    assert listen(home, (speech + noise).astype(np.float32))[-1].reason == reason


def test_a_stream_passes_over_most_of_a_kitchen_and_seldom_scores_it_again(shared, home, monkeypatch):
    rescored, scored = [], type(home.model.scorer).scored
    monkeypatch.setattr(type(home.model.scorer), "scored", lambda *both: rescored.append(1) or scored(*both))
    results = listen(home, read_audio(shared / "speech/noise/kitchen.flac", RATE))
    assert not any(result.ok for result in results) and len(results) <= 3 and len(rescored) <= 1
