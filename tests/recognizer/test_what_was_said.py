"""Accept what was said and nothing else. The speech is synthetic, except where a corpus is named."""

import csv

import numpy as np
import pytest
from benchmarks.data import RATE
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME, ROOT, jsgf, listen, quiet

import wfst_asr as asr
from wfst_asr.io.audio import read_audio

OFF = "turn off the hall light"


def still_wrong(*case):
    return pytest.param(*case, marks=pytest.mark.xfail(strict=True, reason="en-us hears too little of the difference"))


def recognizer_for(grammar):
    return asr.Recognizer(jsgf(f"public <a> = {grammar};") if isinstance(grammar, str) else grammar)


@pytest.mark.parametrize(
    ("grammar", "clip"),
    [
        ("<builtin:grammar/digits?length=6>", "an4/test/cen6-marh-b"),
        ("<builtin:grammar/digits?length=4>", "an4/train/cen6-mmap-b"),
        still_wrong("note <DICTATION> {text}", "librispeech-dev/3081-166546-0063"),
    ],
)
def test_real_speech_is_not_bent_to_fit(grammar, clip, shared):
    assert not recognizer_for(grammar).decode(shared / f"speech/{clip}.flac").ok


@pytest.mark.parametrize(
    ("grammar", "said", "voice"),
    [
        (HOME, "do not dim the hall light to forty percent", "en-us"),
        (HOME, "set the temperature to ninety degrees", "en-us"),
        (HOME, f"in ten minutes, {OFF}", "en-us"),
        (HOME, f"{CLIP_TEXT} and order a pizza", "en-us"),
        (ROOT / "grammars/notes.jsgf", "don't put eggs on the shopping list", "en-gb"),
        ("give <1..99> {dose} milligrams", "give five micrograms", "en-us"),
        still_wrong(["stop", "start"], "top", "en-us"),
        still_wrong(HOME, "turn on the chicken light", "en-us"),
        ("<builtin:grammar/date>", "february thirtieth", "en-us"),
        ("<builtin:grammar/boolean>", "what", "en-us"),
    ],
)
def test_what_the_grammar_lacks_is_rejected_as_a_file_and_live(grammar, said, voice, say):
    recognizer, samples = recognizer_for(grammar), say(said, voice)
    assert [one.text for one in (recognizer.decode(samples, rate=RATE), *listen(recognizer, samples)) if one.ok] == []


@pytest.mark.parametrize(
    ("grammar", "said", "slots"),
    [
        (HOME, f"{CLIP_TEXT}, thanks", CLIP_SLOTS),
        (HOME, f"could you {CLIP_TEXT} for me", CLIP_SLOTS),
        (HOME, "turn on the, uh, kitchen light", CLIP_SLOTS),
        still_wrong(HOME, "turn on the, the kitchen light", CLIP_SLOTS),
        ("<builtin:grammar/boolean> {answer}", "no, no", {"answer": False}),
        ("<builtin:grammar/time> {time}", "ten past noon", {"time": "1210p"}),
        still_wrong(
            "ping <0..255> {n} dot <0..255> {n} dot <0..255> {n} dot <0..255> {n}",
            "ping ten dot twenty dot thirty dot forty five",
            {"n": [10, 20, 30, 45]},
        ),
    ],
)
def test_what_was_said_is_accepted_as_a_file_and_live(grammar, said, slots, say):
    recognizer, samples = recognizer_for(grammar), say(said)
    assert [one.slots for one in (recognizer.decode(samples, rate=RATE), *listen(recognizer, samples))] == [slots] * 2


def test_hesitant_and_polite_commands(shared):
    with open(shared / "speech/home/sentences.tsv", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if not row["id"].startswith("reworded")]
    recognizer = asr.Recognizer(sorted({row["meant"] for row in rows}))
    right = [recognizer.decode(shared / f"speech/home/{row['id']}.opus").written == row["meant"] for row in rows]
    assert len(right) == 60 and sum(right) >= 55


def test_names_that_sound_the_same_are_ambiguous(say):
    recognizer = asr.Recognizer(
        jsgf("public <a> = call <who> {who};", slots={"who": ["Katherine Greene", "Catherine Green"]})
    )
    result = recognizer.decode(say("call catherine green"), rate=RATE)
    assert (result.reason, len(result.alternatives)) == ("ambiguous", 2)


def test_commands_joined_by_and_all_come_back(home, say):
    samples = say(f"{CLIP_TEXT} and {OFF}")
    assert [one.text for one in listen(home, samples)] == [CLIP_TEXT, OFF]
    whole = home.decode(samples, rate=RATE)
    assert (whole.reason, [one.text for one in whole.alternatives]) == ("several commands", [CLIP_TEXT, OFF])


def test_a_likely_command_is_unsure_and_can_be_asked_about(home):
    confidence = home.decode(CLIP).confidence
    result = home.with_sensitivity((1 - confidence) / 3).decode(CLIP)
    assert (result.status, result.reason, result.slots) == ("no-match", "unsure", {})
    assert result.alternatives[0].slots == CLIP_SLOTS


def test_sensitivity_1_forces_a_choice_on_half_a_command(home, say):
    assert home.with_sensitivity(1).decode(say("turn on the"), rate=RATE).ok


def test_finishing_a_stream_ends_a_negation(home, say):
    (stream := home.stream()).feed(np.r_[quiet(0.5), say("I'd rather not")])
    stream.finish()
    assert [one.ok for one in stream.feed(read_audio(CLIP, RATE)) + stream.finish()] == [True]


def test_a_tag_runs_only_to_the_cost_of_a_sentence_that_was_said(say):
    rules = "#ABNF 1.0; language en; root $a; $a = turn on the (kitchen | garage {out.room=rules.x.y}) light;"
    sentences = "turn on the carriage lights outside", "turn on the garage light", CLIP_TEXT
    results = listen(asr.Recognizer(asr.parse_grammar(rules)), *(np.r_[say(one), quiet(2)] for one in sentences))
    assert [one.status for one in results] == ["no-match", "error", "ok"]
