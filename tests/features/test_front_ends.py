import librosa
import numpy as np
import pocketsphinx
import pytest
import scipy.linalg

from wfst_asr.features.cepstra import FrontEnd, with_deltas
from wfst_asr.features.logmel import log_mel
from wfst_asr.features.lpc import lpc_cepstra
from wfst_asr.io.audio import read_audio


@pytest.fixture
def speech(shared):
    return read_audio(shared / "speech/librispeech-dev/1272-135031-0021.flac", 16_000)


def test_cepstra_match_pocketsphinx(speech, tmp_path):
    decoder = pocketsphinx.Decoder(lm=None, mfclogdir=str(tmp_path), loglevel="FATAL")
    decoder.set_align_text("hello")
    decoder.start_utt()
    decoder.process_raw((speech * 32768).astype("<i2").tobytes(), full_utt=True)
    decoder.end_utt()
    theirs, ours = np.fromfile(next(tmp_path.iterdir()), ">f4")[1:].reshape(-1, 13), FrontEnd().cepstra(speech)
    assert len(theirs) - len(ours) == 1  # it pads a last frame
    assert np.abs(theirs[:-1] - ours).max() < 2e-3


@pytest.mark.parametrize(("rate", "window", "scale"), [(16_000, 512, "slaney"), (8_000, 256, "htk")])
def test_cepstra_match_librosa(speech, rate, window, scale):
    front_end = FrontEnd(
        "mfcc", rate, window, 0.0, 32, 20.0, rate / 2, scale, round_edges=False, denoise=False, lifter=0
    )
    bands = librosa.feature.melspectrogram(
        y=speech * 32768,
        sr=rate,
        n_fft=window,
        hop_length=rate // 100,
        window=np.hamming(window),
        center=False,
        n_mels=32,
        fmin=20,
        htk=scale == "htk",
    )
    assert np.abs(librosa.feature.mfcc(S=np.log(bands + 1e-4), n_mfcc=13).T - front_end.cepstra(speech)).max() < 2e-3


def test_log_mel_matches_librosa(speech):
    bands = librosa.feature.melspectrogram(y=speech, sr=16_000, n_fft=400, hop_length=160, center=False, n_mels=80)
    assert np.abs(np.log10(bands).T - log_mel(speech)).max() < 2e-3


def test_lpc_cepstra_are_the_cepstra_of_the_all_pole_spectrum(speech):
    frame = (speech[16_000:16_400] * 32768 * np.hamming(400)).astype(float)
    correlation = np.correlate(frame, frame, "full")[399:412]
    predictor = scipy.linalg.solve_toeplitz(correlation[:-1], correlation[1:])
    spectrum = (correlation[0] - predictor @ correlation[1:]) / np.abs(np.fft.rfft(np.r_[1, -predictor], 8192)) ** 2
    assert lpc_cepstra(frame[None], 12, 16)[0] == pytest.approx(np.fft.irfft(np.log(spectrum))[:16], abs=2e-3)


def test_deltas_of_a_parabola():
    time = np.arange(12.0)[:, None]
    assert with_deltas(time**2)[3:-3].tolist() == [[t * t, 8 * t, 16] for t in range(3, 9)]


def test_long_pauses_do_not_shift_the_features(speech):
    front_end, pause = FrontEnd(denoise=False, silence_share=0.2), np.tile(speech[:3200], 60)
    alone, padded = front_end.normalised(speech), front_end.normalised(np.r_[speech, pause])
    assert np.abs(alone - padded[: len(alone)]).max() < 2
