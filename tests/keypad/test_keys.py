import itertools

import numpy as np
import pytest
from benchmarks.data import SPEECH
from helpers import CLIP, CLIP_SLOTS, HOME, companded, dialled, listen, quiet

import wfst_asr as asr
from wfst_asr.io.audio import find_audio, read_audio
from wfst_asr.keypad.tones import KEYS, Tones

PIN = "builtin:grammar/digits?length=4"


def keys_in(samples, rate=16_000):
    return "".join(press.key for press in Tones(rate)(np.r_[np.zeros(37), samples].astype(np.float32)))


@pytest.mark.parametrize("rate", [8_000, 16_000])
@pytest.mark.parametrize("levels", [(-7, -7), (-39, -39), (-20, -28), (-24, -20)])
def test_every_key_at_the_limits_of_level_twist_length_frequency_and_noise(rate, levels):
    random = np.random.default_rng(0)
    for off in itertools.product((-1.5, 0, 1.5), repeat=2):
        sound = dialled(KEYS + "DD", rate, 0.04, 0.041, levels, off)
        noise = random.normal(0, np.sqrt(np.sum(10 ** (np.array(levels) / 10)) / 2) * 10 ** (-15 / 20), len(sound))
        assert keys_in(sound + noise, rate) == KEYS + "DD"


@pytest.mark.parametrize(
    "options",
    [{"seconds": 0.023}, {"off": (3.5, 0)}, {"off": (0, -3.5)}, {"levels": (-58, -58)}, {"levels": (-10, -30)}],
)
def test_what_is_past_the_limits_is_no_key(options):
    assert keys_in(dialled(KEYS, pause=0.071, **options)) == ""


def test_a_break_does_not_double_a_key_and_cuts_change_nothing():
    sound = np.r_[dialled("5", pause=0.01), dialled("5"), dialled("0", seconds=3)]
    tones = Tones(16_000)
    assert [press for part in np.array_split(sound, 333) for press in tones(part)] == Tones(16_000)(sound)
    assert keys_in(sound) == "50"


def test_speech_and_noise_give_no_keys(shared):
    assert "".join(keys_in(read_audio(path, 8_000), 8_000) for path in find_audio(SPEECH)[::12]) == ""


@pytest.mark.parametrize(
    ("name", "keys", "value"),
    [
        ("boolean", "2", False),
        ("boolean?y=7;n=9", "7", True),
        ("digits", "0042#", "0042"),
        ("number", "3*14#", "3.14"),
        ("currency", "12*5#", "12.50"),
        ("currency", "12*505#", "out of range"),
        ("date", "20240229", "20240229"),
        ("date", "20230229", "out of range"),
        ("time", "1730", "1730h"),
        ("time", "930#", "0930?"),
        ("phone", "5551212*9#", "5551212x9"),
        ("ordinal", "3#", "3"),
        ("digits?length=4", "12345#", "not in the grammar"),
        ("digits?length=4", "123#", "unfinished"),
        ("digits?length=4", "1*34#", "not in the grammar"),
    ],
)
def test_each_type_takes_keys(name, keys, value):
    (result,) = asr.Recognizer(f"builtin:dtmf/{name}").stream().press(keys)
    assert (result.reason or result.slots[name.partition("?")[0]], result.mode) == (value, "dtmf")


def test_tones_and_speech_in_one_stream_and_in_a_file():
    menu = asr.parse_grammar("#ABNF 1.0;\nmode dtmf; root $a; $a = star 9 pound;")
    recognizer, clip = asr.Recognizer(asr.any_of(pin=PIN, home=HOME, menu=menu)), read_audio(CLIP, 16_000)
    results = listen(
        recognizer, quiet(1), dialled("1234#"), quiet(1), clip, quiet(2), dialled("*9#", seconds=0.4), quiet(1)
    )
    assert [(one.grammar, one.slots) for one in results] == [
        ("pin", {"digits": "1234"}),
        ("home", CLIP_SLOTS),
        ("menu", {}),
    ]
    assert [word.start for word in results[0].words] == pytest.approx([1.5, 1.64, 1.78, 1.92], abs=0.015)
    assert recognizer.decode(dialled("4077"), rate=16_000).slots == {"digits": "4077"}


def test_the_timeouts_are_voicexmls():
    stream = asr.Recognizer("builtin:grammar/digits").stream(endpointing=asr.Endpointing(no_input=1, between_keys=2))
    assert not [*stream.press("1"), *stream.feed(quiet(1.8)), *stream.press("2"), *stream.feed(quiet(1.8))]
    assert stream.speaking and stream.partial.text == "1 2"
    assert [one.slots for one in stream.feed(quiet(0.5))] == [{"digits": "12"}]
    stream = asr.Recognizer(PIN).stream(endpointing=asr.Endpointing(terminator_wait=1, terminator="*"))
    assert not stream.press("1234") and [one.ok for one in stream.press("*12345*")] == [True, False]
    assert not stream.press("1234") and [one.ok for one in stream.feed(quiet(1.2))] == [True]


@pytest.mark.parametrize(("encoding", "subtype"), [("mulaw", "ULAW"), ("alaw", "ALAW")])
def test_g711(encoding, subtype, home, cli, write):
    data, stream = companded(read_audio(CLIP, 8_000), subtype), home.stream(encoding=encoding)
    assert [one.slots for one in (*stream.feed(data[:777]), *stream.feed(data[777:]), *stream.finish())] == [CLIP_SLOTS]
    done = cli("listen", HOME, "--input", write("call.raw", data), "--encoding", encoding, "--json")
    assert [one["slots"] for one in done.json] == [CLIP_SLOTS]


def test_a_long_press_is_one_key_of_one_answer():
    stream, sound = asr.Recognizer(PIN).stream(), np.r_[dialled("1234", seconds=3.2), quiet(3.3)]
    assert not stream.feed(sound[:-8_000]) and [one.written for one in stream.feed(sound[-8_000:])] == ["1234"]


def test_keys_do_not_outlive_their_grammar(home):
    stream = (recognizer := asr.Recognizer("builtin:grammar/digits")).stream()
    stream.press("12")
    recognizer.set_grammar("builtin:grammar/boolean")
    assert [one.slots for one in stream.press("1#")] == [{"boolean": True}]
    assert [one.status for one in home.stream().press("0")] == ["no-match"]


@pytest.mark.parametrize("pause", [0.05, 0.3, 0.9, 2.0])
def test_a_key_too_many_is_refused_at_any_pace(pause):
    recognizer = asr.Recognizer(PIN)
    assert [one.reason for one in listen(recognizer, dialled("12345", pause=pause), quiet(2))] == ["not in the grammar"]
    assert [one.written for one in listen(recognizer, dialled("1234", pause=pause), quiet(2))] == ["1234"]
    stream = recognizer.stream()
    results = [one for key in "12345" for one in (*stream.press(key), *stream.feed(quiet(pause)))] + stream.finish()
    assert [one.ok for one in results] == [False]


def test_one_key_and_a_terminator_wait_of_zero_are_answered_at_once():
    assert [one.ok for one in asr.Recognizer("builtin:dtmf/boolean").stream().feed(dialled("1", pause=0.4))] == [True]
    stream = asr.Recognizer(PIN).stream(endpointing=asr.Endpointing(terminator_wait=0))
    assert [one.written for one in stream.feed(np.r_[dialled("1234"), quiet(0.3)])] == ["1234"]


@pytest.mark.parametrize("rate", [8_000, 16_000])
@pytest.mark.parametrize(("seconds", "pause"), [(0.04, 0.04), (0.07, 0.04), (0.07, 0.05), (0.1, 0.06)])
def test_an_echo_does_not_join_repeated_keys(rate, seconds, pause):
    sound = dialled(twice := "".join(2 * key for key in KEYS), rate, seconds, pause)
    for delay in (round(0.02 * rate) + more for more in range(4)):
        assert keys_in(np.pad(sound, (0, delay)) + np.pad(sound, (delay, 0)) * 10 ** (-10 / 20), rate) == twice


@pytest.mark.parametrize("seconds", [0.05, 0.06, 0.07])
def test_a_break_anywhere_in_a_short_key_does_not_lose_it(seconds):
    for start in range(0, round(seconds * 8_000) - 79, 40):
        sound = dialled(KEYS, 8_000, seconds, 0.05).reshape(len(KEYS), -1)
        sound[:, start : start + 80] = 0
        assert keys_in(sound.ravel(), 8_000) == KEYS


def test_a_key_that_fades_is_one_key():
    assert keys_in(dialled("5", seconds=0.6, pause=0) * np.logspace(0, -1, 9_600)) == "5"


@pytest.mark.parametrize("decibels", [4, 7, 10, 12])
def test_a_dip_does_not_double_a_key(decibels):
    sound = dialled(KEYS, 8_000, 0.3, 0.1).reshape(len(KEYS), -1)
    sound[:, 1_000:1_480] *= 10 ** (-decibels / 20)
    assert keys_in(sound.ravel(), 8_000) == KEYS
