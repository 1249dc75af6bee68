from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from benchmarks.data import RATE, SPEECH
from helpers import CLIP, CLIP_TEXT, HOME, ROOT
from praatio import textgrid

import wfst_asr as asr
from wfst_asr.corpus import Utterance, read_corpus
from wfst_asr.train.adapt import adapt
from wfst_asr.train.align import align


@pytest.fixture(scope="module")
def talk(shared):
    return read_corpus(SPEECH / "librispeech-dev").utterances[::20]


@pytest.fixture(scope="module", params=["en-us", "en-us-gmm"])
def model(request):
    return asr.load_model(request.param)


def test_phones_tile_their_words(model):
    found = align(Utterance("clip", CLIP, ("turn", "on", "the", "kitchen", "light")), model)
    assert found.flag is None and [phone.label for phone in found.phones][-3:] == ["L", "AY", "T"]
    assert {word.start for word in found.words} <= {phone.start for phone in found.phones}
    assert sum(word.end - word.start for word in found.words) == pytest.approx(
        sum(phone.end - phone.start for phone in found.phones)
    )


def test_a_long_recording_aligns_as_its_parts_do(talk, model, tmp_path):
    parts = [one.samples(RATE) for one in talk]
    soundfile.write(tmp_path / "long.flac", np.concatenate(parts), RATE)
    whole = align(Utterance("long", tmp_path / "long.flac", tuple(word for one in talk for word in one.words)), model)
    offsets = np.cumsum([0, *map(len, parts)]) / RATE
    expected = [
        offset + word.start for one, offset in zip(talk, offsets, strict=False) for word in align(one, model).words
    ]
    assert whole.flag is None and whole.duration > 60
    assert np.mean(np.abs(np.array([word.start for word in whole.words]) - expected) < 0.05) > 0.95


def test_a_transcript_that_does_not_fit_is_flagged(talk, model):
    for one, other in pairwise(talk[:6]):
        assert align(one, model).flag is None
        assert align(replace(one, words=other.words), model).flag
        assert align(replace(one, words=one.words[: len(one.words) // 4]), model).flag


def test_the_align_command_writes_each_format(cli, write, tmp_path):
    write("corpus/clip.flac", CLIP.read_bytes())
    write("corpus/clip.txt", "Turn on the kitchen light.")
    (shown,) = cli("align", tmp_path / "corpus", "--json").json
    words = [(word["start"], word["end"], word["word"]) for word in shown["words"]]
    assert shown["status"] == "ok" and cli("align", tmp_path / "corpus").out.split()[:5] == [
        "clip",
        "1",
        f"{words[0][0]:.3f}",
        f"{words[0][1] - words[0][0]:.3f}",
        "Turn",
    ]
    cli("align", tmp_path / "corpus", "-o", tmp_path / "grids")
    grid = textgrid.openTextgrid(tmp_path / "grids/clip.TextGrid", includeEmptyIntervals=False)
    assert list(map(tuple, grid.getTier("words").entries)) == words and len(grid.getTier("phones").entries) == len(
        shown["phones"]
    )


def test_adapting_fits_the_speakers_other_utterances_better(shared, gmm):
    own = [one for one in read_corpus(SPEECH / "an4/train").utterances if one.speaker == "fash"]
    adapted = adapt(gmm, own[::2])
    assert (
        np.mean([align(one, adapted).best_phone_ratio - align(one, gmm).best_phone_ratio for one in own[1::2]]) < -0.1
    )


def test_adapting_without_transcripts(cli, write, tmp_path, home):
    for name in "abc":
        write(f"corpus/{name}.flac", CLIP.read_bytes())
    assert cli("adapt", tmp_path / "corpus", "--grammar", HOME, "-o", tmp_path / "me").code == 0
    home.graph.save(tmp_path / "home.wfst")
    assert cli("decode", tmp_path / "home.wfst", CLIP, "--model", tmp_path / "me").out.endswith(f"{CLIP_TEXT}\n")
    assert asr.load_model(tmp_path / "me").scorer.adaptation.shape == (40, 39)
    unheard = cli(
        "adapt", tmp_path / "corpus", "--grammar", write("long.txt", "seventy " * 30), "-o", tmp_path / "none"
    )
    assert unheard.code == 2 and "skipped a: no words were recognised" in unheard.err
    assert "no Gaussians" in cli("adapt", tmp_path / "corpus", "--model", "en-us", "-o", tmp_path / "other").err


def test_a_marker_for_noise_is_aligned_too(model):
    found = align(Utterance("clip", CLIP, ("[noise]", *CLIP_TEXT.split())), model)
    assert found.flag is None and found.words[0].label == "[noise]" and found.words[0].end < 0.45


def test_a_corrected_textgrid_is_kept(cli, write, tmp_path):
    write("corpus/clip.flac", CLIP.read_bytes())
    write("corpus/clip.txt", CLIP_TEXT)
    command = "align", tmp_path / "corpus", "-o", tmp_path / "grids"
    assert [cli(*command).code, cli(*command).code] == [0, 0]
    grid = write("grids/clip.TextGrid", "corrected")
    assert cli(*command).code == 2 and grid.read_text() == "corrected"
    assert cli(*command, "--overwrite").code == 0 and "kitchen" in grid.read_text()


def test_adapting_spares_a_trained_model(cli, write, tmp_path):
    write("corpus/clip.flac", CLIP.read_bytes())
    trained = write("mine/model.bin", before := (ROOT / "tests/data/model-v1/model.bin").read_bytes())
    assert "not an adapted model" in cli("adapt", tmp_path / "corpus", "-o", trained.parent).err
    assert trained.read_bytes() == before


def test_the_ctm_of_segments_has_the_recordings_id_times_and_channel(cli, write, tmp_path):
    clip = soundfile.read(CLIP)[0]
    soundfile.write(
        tmp_path / "call.wav", np.c_[np.r_[clip, np.zeros(5 * RATE)], np.r_[np.zeros(5 * RATE), clip]], RATE
    )
    write("wav.scp", "call call.wav")
    write("segments", "a call 4.9 -1 1\nb call 0 2.1 0")
    write("text", f"a {CLIP_TEXT}\nb {CLIP_TEXT}")
    rows = [line.split() for line in cli("align", tmp_path).out.splitlines()]
    assert [row[:2] for row in rows] == [["call", "1"]] * 5 + [["call", "2"]] * 5
    assert [float(row[2]) for row in rows[5:]] == pytest.approx([5 + float(row[2]) for row in rows[:5]], abs=0.03)


def test_align_skips_a_heading_and_passes_over_speech_that_the_text_lacks(shared, cli, write, tmp_path):
    five = read_corpus(shared / "speech/librispeech-dev").utterances[10:15]
    samples, texts = [one.samples(16_000) for one in five], [f"{one.text.capitalize()}." for one in five]
    write("corpus/talk.txt", "\n".join(["CHAPTER SEVEN: A Visit from the North", *texts[:2], *texts[3:]]))
    soundfile.write(tmp_path / "corpus/talk.flac", np.concatenate(samples), 16_000)
    (shown,) = (done := cli("align", tmp_path / "corpus", "--json")).json
    assert shown["status"] == "ok" and "skipped 'CHAPTER" in done.err and "passed over speech" in done.err
    assert shown["skipped"] == [{"index": 0, "text": "CHAPTER SEVEN A Visit from the North"}]
    start, end = np.cumsum([len(one) / 16_000 for one in samples])[1:3]
    assert shown["passed_over"] == [{"start": pytest.approx(start, abs=0.8), "end": pytest.approx(end, abs=0.8)}]
    assert np.mean([word["confidence"] for word in shown["words"]]) > 0.9
    cues = cli("align", tmp_path / "corpus", "--format", "vtt").out.strip().split("\n\n")[1:]
    assert " ".join(line for cue in cues for line in cue.split("\n")[1:]) == " ".join([*texts[:2], *texts[3:]])


def test_align_gives_a_wrong_word_a_low_confidence_or_skips_it(model):
    found = align(Utterance("clip", CLIP, ("turn", "on", "the", "garage", "light")), model, loosely=True)
    confidence = dict(zip((word.label for word in found.words), found.confidences, strict=True))
    assert confidence.get("garage", 0) < 0.5 < min(confidence["turn"], confidence["light"])
