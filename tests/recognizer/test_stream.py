import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import soxr
from benchmarks.data import RATE, is_right, kitchen, mixed, orders, transcribed
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME, quiet

import wfst_asr as asr
from wfst_asr.io.audio import read_audio

SAMPLES = read_audio(CLIP, RATE)


def listen(recognizer, samples, size=1_600, rate=RATE, **options):
    """Each result, with how much audio had been fed when it came."""
    stream, found = recognizer.stream(rate, **options), []
    for start in range(0, len(samples), size):
        found += [(result, (start + size) / rate) for result in stream.feed(samples[start : start + size])]
    return found + [(result, np.inf) for result in stream.finish()]


def texts(found):
    return [result.text for result, _ in found if result.ok]


@pytest.mark.parametrize("model", ["en-us", "en-us-gmm"])
def test_how_the_audio_is_cut_changes_nothing(model):
    recognizer = asr.Recognizer(HOME, model=model)
    pcm = (soxr.resample(np.r_[SAMPLES, quiet(2), SAMPLES], RATE, 44_100) * 32767).astype("<i2")
    runs = [
        listen(recognizer, audio, size, 44_100) for audio, size in [(pcm, 10**7), (pcm, 441), (pcm.tobytes(), 1_001)]
    ]
    assert texts(runs[0]) == [CLIP_TEXT] * 2
    assert [result for result, _ in runs[0]] == [result for result, _ in runs[1]] == [result for result, _ in runs[2]]


def test_partials_grow_and_settled_words_stay(home):
    for delay in None, 0.3:
        stream, partials = home.stream(delay=delay), []
        for block in np.array_split(SAMPLES, 30):
            assert not stream.feed(block)
            partials.append(stream.partial)
        assert all(later.words[: one.settled] == one.words[: one.settled] for one, later in pairwise(partials))
        assert (
            len({partial.text for partial in partials}) > 3
            and partials[-1].text == CLIP_TEXT
            and partials[-1].settled >= 3 * bool(delay)
        )


def test_endpoints_are_quick_when_complete_and_patient_in_mid_command(home):
    words = home.decode(CLIP).words
    ((_, closed),), ((_, extensible),) = (
        listen(recognizer, np.r_[SAMPLES, quiet(3)], 160) for recognizer in (asr.Recognizer([CLIP_TEXT]), home)
    )
    assert 0.2 < closed - words[-1].end < 0.55 and closed < extensible < words[-1].end + 0.85
    cut = round(words[3].start * RATE)
    assert texts(listen(home, np.r_[SAMPLES[:cut], quiet(1), SAMPLES[cut:], quiet(1)])) == [CLIP_TEXT]
    assert [result.status for result, _ in listen(home, np.r_[SAMPLES[:cut], quiet(4)])] == ["no-match"]


def test_timeouts(home, shared):
    silent = listen(home, quiet(11), endpointing=asr.Endpointing(no_input=5))
    assert [(result.status, round(when)) for result, when in silent] == [("no-speech", 5), ("no-speech", 10)]
    talk = listen(
        home, np.concatenate(transcribed("librispeech-dev", every=70)[0]), endpointing=asr.Endpointing(max_length=2)
    )
    assert len(talk) > 4 and all(result.end - result.start < 3 for result, _ in talk)


def test_orders_are_found_among_other_talk_at_their_true_times(barista):
    talk, spoken = transcribed("librispeech-dev", every=40)[0], orders(every=50)
    parts = [part for pair in zip(talk, spoken.values(), strict=True) for part in pair]
    found = [result for result, _ in listen(barista, np.concatenate(parts)) if result.ok]
    assert len(found) == len(spoken) and all(map(is_right, spoken, found))
    offsets = np.cumsum([len(part) for part in parts])[::2] / RATE
    alone = [barista.decode(samples, rate=RATE).words[0].end for samples in spoken.values()]
    assert [result.words[0].end for result in found] == pytest.approx(offsets + alone, abs=0.1)


def test_a_command_needs_a_pause_or_a_wake_phrase_before_it():
    audio = np.r_[SAMPLES, quiet(2)]
    assert texts(listen(asr.Recognizer(["kitchen light"]), audio)) == []
    assert texts(listen(asr.Recognizer(["kitchen light"], wake="on the"), audio)) == ["on the kitchen light"]
    assert texts(listen(asr.Recognizer(HOME, wake="hey computer"), audio)) == []


def test_a_command_close_behind_another_is_not_lost(home):
    words = home.decode(CLIP).words
    tight = np.r_[SAMPLES[round(words[0].start * RATE) : round(words[-1].end * RATE)], quiet(0.35)]
    assert texts(listen(home, np.r_[quiet(1), tight, tight, tight, quiet(1)])) == [CLIP_TEXT] * 3


def test_the_wake_phrase_outlives_a_change_of_grammar():
    recognizer = asr.Recognizer(["stop"], wake="hey computer")
    recognizer.set_grammar(HOME)
    assert not recognizer.decode(CLIP).ok and recognizer.graph.grammar.parse(f"hey computer {CLIP_TEXT}").ok


def test_the_grammar_changes_between_utterances():
    recognizer = asr.Recognizer(HOME)
    stream = recognizer.stream()
    assert stream.feed(SAMPLES[:16_000]) == []
    recognizer.set_slot("room", {"kitchen": "galley"})
    results = stream.feed(np.r_[SAMPLES[16_000:], quiet(1), SAMPLES]) + stream.finish()
    assert [result.slots for result in results] == [CLIP_SLOTS, CLIP_SLOTS | {"room": "galley"}]


def test_streams_share_a_recogniser_across_threads(home):
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: listen(home, SAMPLES), range(8))) == [listen(home, SAMPLES)] * 8


def test_memory_stays_flat_and_times_true(home):
    stream, cycle, held = home.stream(), np.r_[SAMPLES, quiet(9.6)][: 9_600 * 16], []
    tracemalloc.start()
    for turn in range(12):
        (result,) = stream.feed(cycle)
        assert result.words[0].start - 9.6 * turn == pytest.approx(0.35, abs=0.15)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[6:]) < max(held[:6]) + 200_000


def test_a_kitchen_is_seldom_taken_for_a_speaker_and_an_order_in_it_always_is(barista):
    def share_speaking(samples):
        stream = barista.stream()
        blocks = np.array_split(samples, len(samples) // 1_600)
        return np.mean([(stream.feed(block), stream.partial, stream.speaking)[2] for block in blocks])

    assert share_speaking(kitchen()) < 0.25
    assert min(map(share_speaking, orders(12, every=20).values())) > 0.2


def test_a_whisper_in_a_noisy_room_is_heard(home, say, shared):
    whisper = np.pad(say(CLIP_TEXT, "en-us+whisper"), 3 * RATE)
    assert texts(listen(home, mixed(whisper, kitchen()[: len(whisper)], 20))) == [CLIP_TEXT]
