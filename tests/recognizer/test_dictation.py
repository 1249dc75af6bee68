"""The cache's logic on a small model, and one pass at full size."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from benchmarks.data import RATE, transcribed, word_error_rate
from helpers import CLIP, CLIP_TEXT, jsgf

import wfst_asr as asr
from wfst_asr.io.audio import read_audio
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text
from wfst_asr.recognizer import english


@pytest.fixture
def builds(monkeypatch, tmp_path):
    made = []

    def small():
        made.append(train_ngrams(Text.from_sentences(["turn on the light", "the chicken turned", "on the hall"])))
        return made[-1]

    monkeypatch.setattr(english, "english_ngrams", small)
    monkeypatch.setenv("WFST_ASR_CACHE", str(tmp_path))
    return made


def test_the_graph_is_built_once_and_again_only_if_it_must_be(builds, tmp_path):
    assert asr.Recognizer("dictation").graph.words == asr.Recognizer("dictation").graph.words
    assert len(builds) == 1
    (path,) = tmp_path.iterdir()
    gc.collect()  # a graph that is still in use is not read again
    path.write_bytes(path.read_bytes()[:1000])
    assert "kitchen" not in asr.Recognizer("dictation").decode(CLIP).text
    assert asr.Recognizer("dictation", lexicon={"kitchen": "K IH CH AH N"}).decode(CLIP).text == CLIP_TEXT
    asr.Recognizer("dictation", lexicon={"kitchen": "K IH CH IH N"})
    assert len(builds) == 4


def test_builds_may_race(builds, tmp_path):
    with ThreadPoolExecutor(4) as threads:
        texts = set(
            threads.map(lambda _: asr.Recognizer("dictation", favour=["kitchen light"]).decode(CLIP).text, range(4))
        )
    assert texts == {CLIP_TEXT} and len(list(tmp_path.iterdir())) == 1


def test_real_dictation_alone_and_as_one_long_recording(shared):
    recognizer, (recordings, references) = asr.Recognizer("dictation"), transcribed("librispeech-dev", every=14)
    assert recognizer.graph.full_model.size > 3_700_000
    alone = word_error_rate(references, [recognizer.decode(samples, rate=RATE).text for samples in recordings])
    joined = recognizer.decode(np.concatenate(recordings), rate=RATE)
    assert alone < 14 and word_error_rate([" ".join(references)], [joined.text]) < alone + 5
    assert joined.end > 72 and joined.words[-1].end == pytest.approx(joined.end, abs=1)


def test_real_speech_inside_a_command(shared, tmp_path):
    plain, (recordings, references) = asr.Recognizer("dictation"), transcribed("librispeech-dev", every=14)
    rules = f"public <note> = {CLIP_TEXT} <DICTATION> {{note}}; public <stop> = stop;"
    asr.Recognizer(jsgf(rules)).graph.save(tmp_path / "small.wfst")
    command, clip = asr.Recognizer(tmp_path / "small.wfst"), read_audio(CLIP, RATE)
    assert command.graph.parts["DICTATION"] is plain.graph and (tmp_path / "small.wfst").stat().st_size < 1e6
    alone = word_error_rate(references, [plain.decode(samples, rate=RATE).text for samples in recordings])
    notes = [command.decode(np.r_[clip, samples], rate=RATE).slots.get("note", "") for samples in recordings]
    assert word_error_rate(references, notes) < alone + 3
    assert not any(command.decode(samples, rate=RATE).ok for samples in recordings[:5])


def test_a_lexicon_and_favoured_phrases_reach_into_free_speech(builds):
    grammar = jsgf("public <s> = turn on <DICTATION> {what};")
    for options in {"lexicon": {"kitchen": "K IH CH AH N"}}, {"favour": ["kitchen light"]}:
        assert asr.Recognizer(grammar, **options).decode(CLIP).slots == {"what": "the kitchen light"}


def test_the_built_in_dictation_has_no_word_to_warn_of(caplog):
    assert asr.Recognizer("dictation").graph.guessed == {} and caplog.text == ""
