import io
import select
import socket
import struct
import subprocess
import sys
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
import soxr
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME

import wfst_asr as asr
from wfst_asr.features.steadiness import is_steady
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


def encoded(layout, codec, samples=SAMPLES, rate=48_000, *, piped=False, **options):
    """Through FFmpeg. To a pipe, it cannot go back and write the length."""
    file = io.BytesIO()
    with av.open(SimpleNamespace(write=file.write) if piped else file, "w", format=layout) as container:
        stream = container.add_stream(codec, rate, options, layout="mono")
        if "qscale" in options:
            stream.codec_context.qscale = True
        frame = av.AudioFrame.from_ndarray(soxr.resample(samples, 16_000, rate).astype(np.float32)[None], "flt", "mono")
        frame.sample_rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "layout", "codec", "piped"),
    [
        ("memo.m4a", "ipod", "aac", False),
        ("film.mp4", "mp4", "aac", False),
        ("browser.webm", "webm", "libopus", True),
        ("piped.flac", "flac", "flac", True),
        ("piped.wav", "wav", "pcm_s16le", True),
        ("misnamed.wav", "adts", "aac", True),
    ],
)
def test_what_phones_browsers_and_pipes_make_is_decoded(name, layout, codec, piped, write, cli, tmp_path):
    write(f"audio/{name}", encoded(layout, codec, piped=piped))
    assert cli("decode", HOME, tmp_path / "audio").out.endswith(f" {CLIP_TEXT}\n")


def test_files_with_no_index_or_joined_end_to_end_are_read_whole():
    loud_then_quiet = np.r_[np.random.default_rng(0).normal(0, 0.3, 16_000), np.zeros(160_000), SAMPLES]
    chain = saved(SAMPLES, layout="OGG", subtype="OPUS") + encoded("ogg", "libopus")
    for data, length in [
        (
            encoded("mp3", "libmp3lame", loud_then_quiet, piped=True, qscale="1", global_quality="472"),
            len(loud_then_quiet),
        ),
        (chain, 2 * len(SAMPLES)),
        (encoded("mp3", "libmp3lame") * 2, 2 * len(SAMPLES)),
    ]:
        assert len(read_audio(data, 16_000)) == pytest.approx(length, abs=2_500)


def test_a_wav_whose_recorder_died_has_its_samples():
    wav = saved(SAMPLES)
    assert read_audio(b"RIFF\0\0\0\0" + wav[8:40] + b"\0\0\0\0" + wav[44:], 16_000).tolist() == SAMPLES.tolist()


def test_a_file_that_has_lost_part_of_its_sound_is_an_error():
    flac = CLIP.read_bytes()
    for data in flac[: len(flac) // 2], flac[: len(flac) // 4] + flac[len(flac) // 2 :]:
        with pytest.raises(asr.AsrError, match="damaged"):
            read_audio(data, 16_000)


@pytest.mark.parametrize("layout", ["WAV", "WAVEX", "W64", "RF64", "AIFF", "AU", "CAF", "NIST", "FLAC", "IRCAM", "VOC"])
def test_it_reads_what_libsndfile_does(layout):
    subtypes = [
        name for name in soundfile.available_subtypes(layout) if not name.startswith(("NMS", "G72", "DWVW", "MPEG"))
    ]
    for subtype in subtypes:
        theirs, rate = soundfile.read(io.BytesIO(data := saved(SAMPLES, layout=layout, subtype=subtype)))
        assert read_audio(data, rate)[:34_000] == pytest.approx(theirs[:34_000], abs=0.01), subtype
    assert subtypes


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile secret.flac\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nsecret.flac\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nhttp://127.0.0.1:{port}/a.mp3\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["talk.wav", "talk.m3u8"])
def test_a_playlist_opens_nothing(playlist, name, write):
    write("secret.flac", CLIP.read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as mock:
        with pytest.raises(asr.AsrError, match="not readable as audio"):
            read_audio(write(name, playlist.format(port=mock.getsockname()[1])), 16_000)
        assert select.select([mock], [], [], 0)[0] == []


def test_a_channel_that_is_wired_backwards_does_not_cancel_the_other(recognizer):
    stereo, stream = np.c_[SAMPLES, -0.98 * SAMPLES], recognizer.stream()
    live = [result for part in np.array_split(stereo, 50) for result in stream.feed(part)] + stream.finish()
    assert [recognizer.decode(saved(stereo)).text, *(result.text for result in live)] == [CLIP_TEXT] * 2


def test_speech_under_hum_reaches_the_model(barista, shared):
    assert barista.decode(shared / "faults/hum.flac").slots["coffeeDrink"] == "coffee"
    assert not is_steady(read_audio(shared / "faults/hum.flac", 16_000), 16_000)
    assert is_steady(np.sin(np.arange(48_000) * 2 * np.pi * 50 / 16_000).astype(np.float32), 16_000)


def test_ffmpeg_is_imported_only_for_a_file():
    script = "import sys, numpy, wfst_asr; wfst_asr.Recognizer(['go']).decode(numpy.zeros(9000), rate=8000)"
    script += "; print('av' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_title_that_is_not_utf8_does_no_harm():
    wav, title = saved(SAMPLES), b"LIST" + struct.pack("<I", 16) + b"INFOINAM" + struct.pack("<I", 4) + b"\xe9t\xe9\0"
    at = wav.index(b"data")
    assert np.array_equal(read_audio(wav[:at] + title + wav[at:], 16_000), read_audio(wav, 16_000))


def test_a_process_that_forks_after_reading_does_not_hang_its_child(tmp_path):
    """torch's loader forks. A child that collects its parent's converter would wait for threads that it lacks."""
    soundfile.write(path := tmp_path / "quiet.wav", np.zeros(8_000), 8_000)
    script = """
import gc, os, signal, sys
from wfst_asr.io.audio import read_audio
gc.disable()
read_audio(sys.argv[1], 8_000)
if not os.fork():
    signal.alarm(10)
    gc.collect()
    os._exit(0)
print(os.wait()[1])
"""
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "0\n"


def test_a_word_that_is_cut_out_closely_is_not_taken_for_hiss(shared):
    assert not is_steady(read_audio(shared / "speech/fsdd/train/5_theo_16.flac", 8_000), 8_000)
    hiss = np.random.default_rng(0).normal(size=(50, 4_000)).astype(np.float32)
    assert all(is_steady(one, 8_000) for one in hiss)


@pytest.mark.parametrize(("suffix", "codec"), [("m4a", "aac"), ("webm", "libopus")])
def test_a_gap_in_the_timestamps_is_silence(suffix, codec, tmp_path, home):
    clip, rate = read_audio(CLIP, 48_000), 48_000
    with av.open(path := tmp_path / f"gap.{suffix}", "w") as container:
        stream = container.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.r_[np.zeros(rate, np.float32), clip][None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        for packet in [*stream.encode(frame), *stream.encode(None)]:
            if packet.pts * packet.time_base > 0.5:
                packet.pts = packet.dts = packet.pts + int(3 / packet.time_base)
            container.mux(packet)
    assert home.decode(path).words[0].start == pytest.approx(4 + home.decode(CLIP).words[0].start, abs=0.06)


@pytest.mark.parametrize("size", [7, 10**6])
def test_floats_sent_as_pcm_get_a_hint(size, home):
    stream, data = home.stream(), SAMPLES.astype("<f4").tobytes()
    with pytest.raises(asr.AsrError, match="look like 32-bit floats"):
        for start in range(0, len(data), size):
            stream.feed(data[start : start + size])
    with pytest.raises(asr.AsrError, match="stdin: these bytes look like 32-bit floats"):
        list(piped_blocks(io.BytesIO(data), 16_000, raw_rate=16_000))
