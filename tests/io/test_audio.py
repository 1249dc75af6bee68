import io
import struct
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME

import wfst_asr as asr
from wfst_asr.io.audio import read_audio
from wfst_asr.io.pcm import piped_blocks

SAMPLES = read_audio(CLIP, 16_000)


@pytest.fixture(scope="module", params=["en-us", "en-us-gmm"])
def recognizer(request):
    return asr.Recognizer(HOME, model=request.param)


def saved(samples, rate=16_000, layout="WAV", subtype="PCM_16"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=layout)
    return file.getvalue()


def endless(wav):
    at = wav.index(b"data") + 4
    return b"RIFF" + struct.pack("<I", 0x7FFFF024) + wav[8:at] + struct.pack("<I", 0x7FFFF000) + wav[at + 4 :]


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(480_000),
        np.zeros(0),
        SAMPLES[12_000:12_080],
        np.full(16_000, 0.3),
        np.random.default_rng(0).normal(0, 0.05, 48_000),
    ],
    ids=["zeros", "empty", "5 ms", "offset", "hiss"],
)
def test_no_speech(samples, recognizer, write):
    result = recognizer.decode(write("quiet.wav", saved(samples)))
    assert (result.status, result.text, result.intent, result.slots) == ("no-speech", "", None, {})


@pytest.mark.parametrize(
    ("rate", "channels", "layout", "subtype", "gain"),
    [
        (8_000, 1, "WAV", "ULAW", 1),
        (44_100, 2, "WAV", "PCM_24", 1),
        (48_000, 6, "WAV", "FLOAT", 1),
        (16_000, 1, "WAV", "PCM_U8", 1),
        (22_050, 1, "FLAC", "PCM_16", 1),
        (44_100, 2, "OGG", "VORBIS", 1),
        (44_100, 1, "MP3", "MPEG_LAYER_III", 1),
        (16_000, 1, "WAV", "PCM_16", 0.005),
        (16_000, 1, "WAV", "FLOAT", 1e-5),
    ],
)
def test_any_format_is_decoded(rate, channels, layout, subtype, gain, recognizer, write):
    samples = np.zeros((round(len(SAMPLES) * rate / 16_000), channels))
    samples[:, -1] = gain * soxr.resample(SAMPLES, 16_000, rate)
    result = recognizer.decode(write(f"clip.{layout.lower()}", saved(samples, rate, layout, subtype)))
    assert (result.text, result.slots) == (CLIP_TEXT, CLIP_SLOTS)
    assert result.words[0].start == pytest.approx(0.35, abs=0.15)


def test_arrays_of_any_kind(recognizer):
    pcm = np.round(SAMPLES * 32768).astype(np.int16)
    results = [
        recognizer.decode(array, rate=16_000) for array in (pcm, pcm / 32768, np.c_[pcm, pcm], np.stack([pcm, pcm]))
    ]
    assert results == [recognizer.decode(CLIP)] * 4
    with pytest.raises(asr.AsrError, match="rate="):
        recognizer.decode(pcm)


def test_a_piped_wav_that_claims_two_gigabytes_is_read_to_its_real_end():
    done = subprocess.run(
        [sys.executable, "-m", "wfst_asr", "decode", HOME, "-"],
        input=endless(saved(SAMPLES)),
        capture_output=True,
        check=True,
    )
    assert done.stdout.decode() == f"stdin {CLIP_TEXT}\n"


@pytest.mark.parametrize(
    "data",
    [
        saved(SAMPLES)[44:],
        endless(saved(SAMPLES)),
        saved(np.c_[SAMPLES, SAMPLES], subtype="PCM_24") + b"LIST\0\0\0\0",
        CLIP.read_bytes(),
    ],
    ids=range(4),
)
def test_a_live_pipe_gives_the_same_samples(data):
    assert np.concatenate(list(piped_blocks(io.BytesIO(data), 16_000, raw_rate=16_000))) == pytest.approx(
        SAMPLES, abs=1e-4
    )


def test_a_piped_mp3_is_not_taken_for_raw_samples():
    blocks = piped_blocks(io.BytesIO(saved(SAMPLES, layout="MP3", subtype="MPEG_LAYER_III")), 16_000, raw_rate=16_000)
    assert sum(map(len, blocks)) == pytest.approx(len(SAMPLES), abs=2_000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"plain text" * 9, "not readable as audio"),
        (b"", "not readable as audio"),
        (saved(np.r_[SAMPLES, np.nan], subtype="FLOAT"), "NaN"),
    ],
    ids=range(3),
)
def test_bad_audio_is_named_with_its_cause(content, cause, home, write):
    with pytest.raises(asr.AsrError, match=f"bad.wav: .*{cause}"):
        home.decode(write("bad.wav", content))
