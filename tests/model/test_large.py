"""`large` and `parakeet`, against transformers and on real speech."""

import resource
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from benchmarks.data import BARISTA, RATE, kitchen, orders, percent_right, transcribed, word_error_rate
from benchmarks.trials import Places, order_trials
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME, jsgf, listen, quiet

import wfst_asr as asr
from wfst_asr.acoustic.downloads import DOWNLOADS
from wfst_asr.acoustic.whisper.networks import WIDTH
from wfst_asr.io.audio import read_audio
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text
from wfst_asr.model.files import save_model
from wfst_asr.server.lanes import most_streams
from wfst_asr.text.language import language_of
from wfst_asr.train.augment.surroundings import Surroundings


@pytest.fixture(scope="module", params=DOWNLOADS)
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def dictation(model):
    return asr.Recognizer("dictation", model=model)


@pytest.fixture(scope="module")
def clip():
    return read_audio(CLIP, RATE)


def test_noise_does_not_exhaust_memory(model, shared):
    """It took over 3 GB with `large`."""
    command = [sys.executable, "-m", "wfst_asr", "decode", "dictation", shared / "faults/kitchen-25s.flac"]
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (2_500 << 20, 2_500 << 20))
    done = subprocess.run([*command, "--model", model.name], capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 0 and done.stdout.startswith("kitchen-25s") and "error" not in done.stderr


def tree_of(large, samples):
    return large.scorer.transcribers(large.scorer.scored(samples), samples, language_of())[0]


@torch.no_grad()
def test_the_encoder_is_whispers(large, clip):
    from transformers import WhisperFeatureExtractor, WhisperModel

    theirs = WhisperModel.from_pretrained(DOWNLOADS["large"].repository, revision=DOWNLOADS["large"].revision).encoder
    bands = WhisperFeatureExtractor()(clip, sampling_rate=RATE, return_tensors="pt").input_features
    exact = theirs(bands)[0][0, 2:100].numpy()
    ours = large.scorer.whisper.encode(np.pad(bands.numpy().transpose(0, 2, 1), ((0, 0), (2, 1), (0, 0))))[
        0, 2:100, WIDTH:
    ]
    assert np.median(np.linalg.norm(ours - exact, axis=1) / np.linalg.norm(exact, axis=1)) < 0.08


def test_a_prefix_tree_that_is_full_is_begun_again(large, clip, monkeypatch):
    sentences = [[word, *CLIP_TEXT.split(), ""] for word in "one two three four five six seven eight".split()]
    whole = tree_of(large, clip).costs(sentences)
    monkeypatch.setattr("wfst_asr.acoustic.whisper.decoder._MOST_NODES", 12)
    in_parts = (tree := tree_of(large, clip)).costs(sentences)
    assert np.array(in_parts) == pytest.approx(np.array(whole), abs=0.3) and len(tree._lines) <= 12


def test_a_prefix_tree_costs_each_sentence_as_it_would_alone(large, clip):
    sentences = [[*text.split(), ""] for text in (CLIP_TEXT, "turn off the kitchen light", "turn on the chicken", "no")]
    together = tree_of(large, clip).costs(sentences)
    for sentence, costs in zip(sentences, together, strict=True):
        assert tree_of(large, clip).costs([sentence])[0] == pytest.approx(costs, abs=0.3)
    assert together[0].sum() < 2 < 4 < min(costs.sum() for costs in together[1:])
    assert tree_of(large, clip).transcript(["burn", "on", "a", "kitchen"]) == tree_of(large, clip).transcript([])


def test_dictation_on_real_speech(shared, dictation):
    bounds, rates = {"large": (4.1, 7.4), "parakeet": (2.1, 7.7)}[dictation.model.name], []
    for recordings, texts in transcribed("librispeech-dev", 10), transcribed("voices", 8):
        rates.append(word_error_rate(texts, [dictation.decode(one, rate=RATE).text for one in recordings]))
    assert np.less(rates, bounds).all(), rates


def test_words_keep_their_times_and_none_are_invented(shared, dictation, clip):
    light, heard = asr.Recognizer(HOME).decode(CLIP), dictation.decode(np.r_[quiet(31), clip, quiet(9)], rate=RATE)
    assert heard.text == CLIP_TEXT and heard.written == "Turn on the kitchen light."
    assert [word.start - 31 for word in heard.words] == pytest.approx([word.start for word in light.words], abs=0.25)
    assert [dictation.decode(sound, rate=RATE).text for sound in (quiet(5), np.zeros(RATE), clip[:100])] == [""] * 3
    assert len(dictation.decode(kitchen()[: 30 * RATE], rate=RATE).words) < 3


def test_orders_in_the_kitchen(shared, model):
    recognizer = asr.Recognizer(BARISTA, model=model)
    results = {name: recognizer.decode(samples, rate=RATE) for name, samples in orders(6, every=6).items()}
    assert percent_right(results) >= {"large": 94, "parakeet": 91}[model.name]


@pytest.mark.parametrize("listed", ["turn off the kitchen light", "turn on the kitchen lamp", "on the kitchen light"])
def test_a_near_miss_is_refused(model, listed):
    assert asr.Recognizer([listed], model=model).decode(CLIP).status == "no-match"


def test_a_negation_in_another_voice_is_not_passed_over(shared, model):
    trials = order_trials(1, Places(Surroundings.read([], []), 1), every=12, takes=0)
    recognizer, negated = (
        asr.Recognizer(BARISTA, model=model),
        [one for one, (it, *_) in trials if "negation" in it.kind],
    )
    assert len(negated) > 8 and sum(recognizer.decode(one, rate=RATE).ok for one in negated) <= 1


def test_a_stream_has_partials_and_the_large_model_hears_each_utterance_once(model, clip):
    heard = []

    class Counting(type(model.scorer)):
        def scored(self, samples):
            heard.append(len(samples))
            return super().scored(samples)

    recognizer = asr.Recognizer(HOME, model=replace(model, scorer=Counting(**vars(model.scorer))))
    (stream := recognizer.stream()).feed(clip[: len(clip) * 2 // 3])
    assert stream.partial.text.startswith("turn on") and not heard
    assert [one.slots for one in listen(recognizer, clip, quiet(3), clip)] == [CLIP_SLOTS] * 2 and len(heard) <= 2
    assert most_streams(recognizer) < most_streams(asr.Recognizer(HOME)) / 1.5


def test_a_users_ngrams_are_obeyed(model):
    ngrams = train_ngrams(Text.from_sentences(["turn on the kitchen lights", "turn off the fan"]))
    recognizer = asr.Recognizer(ngrams, model=model)
    assert recognizer.decode(CLIP).text == "turn on the kitchen lights"
    assert [one.text for one in listen(recognizer, read_audio(CLIP, RATE))] == ["turn on the kitchen lights"]


def test_a_users_pronunciation_is_heard(model):
    recognizer = asr.Recognizer(["turn on the qx light", "stop"], model=model, lexicon={"qx": "K IH CH AH N"})
    assert recognizer.decode(CLIP).text == "turn on the qx light"
    assert [one.text for one in listen(recognizer, read_audio(CLIP, RATE))] == ["turn on the qx light"]


def test_a_favoured_word_outweighs_the_models_own(model):
    ngrams = train_ngrams(Text.from_sentences(["turn on the light", "kitchen", *["other words"] * 3_000]))
    recognizer = asr.Recognizer(ngrams, model=model, favour=["Kitchin light :20"], lexicon={"Kitchin": "K IH CH AH N"})
    assert "Kitchin" in recognizer.decode(CLIP).written


def test_free_speech(shared, dictation):
    recordings, texts = transcribed("voices", 25)
    heard = []
    for samples, text in zip(recordings, texts, strict=True):
        grammar = jsgf(f"public <a> = {text.split()[0]} <DICTATION> {{rest}};")
        heard.append(dictation.with_grammar(grammar).with_sensitivity(1).decode(samples, rate=RATE).text)
    assert word_error_rate(texts, heard) < 7.6


def test_it_is_saved_without_what_was_downloaded(model, tmp_path):
    save_model(model, tmp_path / "mine")
    assert (tmp_path / "mine/model.bin").stat().st_size < 10e6
    assert asr.Recognizer(HOME, model=tmp_path / "mine").decode(CLIP) == asr.Recognizer(HOME, model=model).decode(CLIP)


def test_graphs_of_en_us_open_with_large(large, home, tmp_path):
    home.graph.save(tmp_path / "home.wfst")
    assert asr.Recognizer(tmp_path / "home.wfst", model="large").decode(CLIP).slots == CLIP_SLOTS
    asr.Recognizer(HOME, model="large").graph.save(tmp_path / "home.wfst")
    assert asr.Recognizer(tmp_path / "home.wfst").model is large


def test_a_head_is_trained_on_the_frozen_encoder(large, parakeet, cli, write, tmp_path):
    write("corpus/clip.flac", CLIP.read_bytes())
    options = "--neural --from en-us --encoder large --teacher parakeet --steps 120 --batch 4".split()
    assert cli("train", tmp_path / "corpus", *options, "-o", tmp_path / "head").code == 0
    assert asr.Recognizer(HOME, model=tmp_path / "head", sensitivity=1).decode(CLIP).slots == CLIP_SLOTS
