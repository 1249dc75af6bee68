import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import soundfile
from benchmarks.data import BARISTA, RATE, orders, percent_right, transcribed, word_error_rate
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME, jsgf

import wfst_asr as asr
from wfst_asr.io.audio import read_audio
from wfst_asr.recognizer.batch import decode_all
from wfst_asr.recognizer.isolated import PhoneLoop, WordRanker
from wfst_asr.workers import open_workers

SAMPLES = read_audio(CLIP, RATE)


@pytest.mark.parametrize(
    ("model", "snr", "floor"), [("en-us-gmm", None, 95), ("en-us-gmm", 6, 64), ("en-us", None, 97), ("en-us", 6, 95)]
)
def test_real_orders(model, snr, floor, shared):
    recognizer = asr.Recognizer(BARISTA, model=model)
    assert (
        percent_right({name: recognizer.decode(samples, rate=RATE) for name, samples in orders(snr, every=5).items()})
        >= floor
    )


def test_words_have_times_in_order_and_confidences(home):
    result = home.decode(CLIP)
    assert (result.status, result.text, result.intent, result.slots) == ("ok", CLIP_TEXT, "switch", CLIP_SLOTS)
    times = [time for word in result.words for time in (word.start, word.end)]
    assert times == sorted(times) and times[0] > 0.2 and times[-1] < result.end - 0.2
    assert all(0.5 < word.confidence <= 1 for word in result.words) and result.confidence > 0.5


def test_the_same_file_gives_the_same_result_in_any_order_on_any_number_of_jobs(shared):
    files, make = sorted((shared / "speech/barista").glob("*.flac"))[:4], partial(asr.Recognizer, BARISTA)
    alone = list(decode_all(make, files))
    with open_workers(3) as workers:
        assert list(decode_all(make, files[::-1] + files, workers)) == alone[::-1] + alone


def test_noise_alone_is_no_command(barista, shared):
    noise = read_audio(shared / "speech/noise/kitchen.flac", RATE)
    assert not any(barista.decode(part, rate=RATE).ok for part in np.array_split(noise[: 60 * RATE], 24))


def test_unrelated_speech_is_rejected(barista):
    assert {barista.decode(samples, rate=RATE).status for samples in transcribed("librispeech-dev", every=10)[0]} == {
        "no-match"
    }


@pytest.mark.parametrize("model", ["en-us", "en-us-gmm"])
def test_half_a_command_is_not_a_command(model):
    recognizer = asr.Recognizer(HOME, model=model)
    cut = round(recognizer.decode(CLIP).words[2].end * RATE)
    result = recognizer.decode(np.r_[SAMPLES[:cut], SAMPLES[-4000:], SAMPLES[-4000:]], rate=RATE)
    assert (result.status, result.intent, result.slots) == ("no-match", None, {})


@pytest.mark.parametrize(
    "phrases",
    [
        ["turn on the garage light", "stop"],
        ["turn on the", "stop"],
        ["yes", "no"],
        ["turn on the kitchen door", "open the light"],
    ],
)
def test_a_command_with_a_word_outside_the_grammar_is_rejected(phrases):
    assert asr.Recognizer(phrases).decode(CLIP).status == "no-match"


def test_sensitivity_trades_one_error_for_the_other(home):
    assert asr.Recognizer(["turn on the kitchen door"], sensitivity=1).decode(CLIP).ok
    assert not asr.Recognizer(HOME, sensitivity=0).decode(CLIP).ok


def test_a_slot_list_is_swapped_at_run_time():
    recognizer = asr.Recognizer(HOME, slots={"room": ["attic"]})
    assert not recognizer.decode(CLIP).ok
    recognizer.set_slot("room", {"kitchen": "Kitchen #1", "attic": "Attic"})
    assert recognizer.decode(CLIP).slots["room"] == "Kitchen #1"


def test_garbage_matches_any_speech():
    result = asr.Recognizer(jsgf("public <on> = turn on <GARBAGE> light;")).decode(CLIP)
    assert (result.intent, result.text) == ("on", "turn on light")


def test_alternatives_are_distinct():
    result = asr.Recognizer(["turn on the kitchen light", "turn on the kitchen lite", "stop"], sensitivity=1).decode(
        CLIP, nbest=3
    )
    assert sorted(one.words[-1].word for one in result.alternatives) == ["light", "lite"]
    assert result.words[-1].confidence < result.words[-2].confidence


def test_scores_or_a_scorer_of_the_users_own(home, tmp_path):
    scores = np.concatenate(list(home.model.scorer.scores(SAMPLES, np.arange(5126))))
    np.save(tmp_path / "scores.npy", scores)

    class Replay:
        rate, frame_rate = RATE, 100

        def scores(self, samples, units, first_frame=0):
            yield scores[first_frame:, units]

    own = asr.Recognizer(HOME, model=replace(home.model, scorer=Replay()))
    assert (
        home.decode_scores(scores).words
        == home.decode(tmp_path / "scores.npy").words
        == own.decode(CLIP).words
        == home.decode(CLIP).words
    )
    with pytest.raises(asr.AsrError, match=r"\[frames, 5126\]"):
        home.decode_scores(scores[:, :100])


def test_a_long_recording_keeps_true_times(home, tmp_path):
    soundfile.write(tmp_path / "long.wav", np.r_[np.zeros(100 * RATE), SAMPLES, np.zeros(50 * RATE)], RATE)
    late = [word.start - 100 for word in home.decode(tmp_path / "long.wav").words]
    assert late == pytest.approx([word.start for word in home.decode(CLIP).words], abs=0.05)


def test_decoding_a_saved_graph_needs_no_heavy_import(home, tmp_path):
    home.graph.save(tmp_path / "home.wfst")
    script = "import sys, wfst_asr; text = wfst_asr.Recognizer(sys.argv[1]).decode(sys.argv[2]).text\n"
    script += "print(text, {'pynini', 'librosa', 'sklearn', 'torch', 'pocketsphinx'} & set(sys.modules))"
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "home.wfst", CLIP], text=True)
        == f"{CLIP_TEXT} set()\n"
    )


def test_isolated_words_by_forward_and_by_viterbi(gmm):
    ranker = WordRanker(["stop", CLIP_TEXT, "turn off the hall light"], gmm)
    summed, best = ranker.rank(CLIP, by="forward"), ranker.rank(CLIP, by="viterbi")
    assert (
        [entry.word for entry in summed]
        == [entry.word for entry in best]
        == [CLIP_TEXT, "turn off the hall light", "stop"]
    )
    assert all(0 < one.score - other.score < 50 for one, other in zip(summed, best, strict=True))


def test_a_phone_loop_and_its_look_up(home):
    loop = PhoneLoop(home.model)
    assert word_error_rate(["T ER N AA N DH AH K IH CH AH N L AY T"], [" ".join(loop.phones(CLIP))]) < 40
    assert home.graph.grammar.parse(loop.look_up(home.cascade())(CLIP)).slots == CLIP_SLOTS


@pytest.mark.xfail(strict=True, reason="alone, en-us hears no DH in this clip, and the grammar needs no 'the'")
def test_the_look_up_finds_every_word(home):
    assert PhoneLoop(home.model).look_up(home.cascade())(CLIP) == CLIP_TEXT.split()


def test_every_change_from_any_thread_holds():
    names = "abcdef"
    rules = f"public <s> = {' | '.join(f'<{name}>' for name in names)};"
    recognizer = asr.Recognizer(jsgf(rules, slots={name: [] for name in names}))
    with ThreadPoolExecutor(7) as threads:
        added = threads.submit(recognizer.add_words, {"zzyzx": "Z AY Z IH K S"})
        list(threads.map(lambda name: recognizer.set_slot(name, [f"zzyzx {name}"]), names))
    assert all(recognizer.graph.grammar.parse(f"zzyzx {name}").ok for name in names)
    assert added.result() is None and not recognizer.graph.guessed


def test_a_wake_phrase_outlasts_dictation():
    recognizer = asr.Recognizer(HOME, wake="hey computer")
    recognizer.set_grammar("dictation")
    assert recognizer.decode(CLIP).text == CLIP_TEXT
    recognizer.set_grammar([CLIP_TEXT])
    assert recognizer.graph.grammar.wake == "hey computer" and not recognizer.decode(CLIP).ok
    recognizer.set_grammar([CLIP_TEXT], wake="")
    assert recognizer.decode(CLIP).ok
