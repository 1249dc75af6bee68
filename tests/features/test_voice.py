import numpy as np
import pytest
import soxr
import torch
from benchmarks.data import RATE, kitchen, mixed, transcribed
from build_voice_detector import WIDTH, Network
from helpers import CLIP

from wfst_asr.features import voice
from wfst_asr.features.steadiness import CHUNK_SECONDS, short_spectra
from wfst_asr.io.audio import read_audio
from wfst_asr.search.gate import Gate
from wfst_asr.train.augment.noise import coloured, impacts


def opened(samples, rate=RATE):
    """For each chunk but the first, whether the gate lets it through."""
    gate, size = Gate(rate), round(CHUNK_SECONDS * rate)
    chunks = samples[: len(samples) // size * size].astype(np.float32).reshape(-1, size)
    return np.array([gate.hear(chunk) or not gate.quiet_chunks for chunk in chunks])[1:]


def test_the_kernel_computes_what_torch_trained(monkeypatch):
    torch.manual_seed(0)
    network, spectra = Network().half().float(), short_spectra(read_audio(CLIP, RATE), RATE)[:160]
    weights = voice.Weights(**{name: np.ascontiguousarray(one, np.float32) for name, one in network.arrays().items()})
    monkeypatch.setattr(voice, "_weights", lambda: weights)
    features = torch.from_numpy(voice.voice_features(spectra, np.zeros(voice.BANDS + 1, np.float32)))
    expected = network(features[None], torch.zeros(1, 1, WIDTH))[0].sigmoid()[0, 3::4].tolist()
    assert list(map(voice.VoiceDetector(), np.split(spectra, 10))) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("rate", [8_000, 11_025, 16_000, 44_100])
@pytest.mark.parametrize("gain", [1, 1e-3])
def test_clatter_is_kept_out_and_speech_in_it_is_not_at_any_rate_or_volume(rate, gain):
    random, speech = np.random.default_rng(0), np.pad(read_audio(CLIP, RATE), (5 * RATE, 0))
    noise = impacts(random, len(speech))
    noise += coloured(random, len(speech), noise.std())
    passed = opened(gain * soxr.resample(mixed(speech, noise, 9), RATE, rate), rate)
    assert passed[:30].mean() < 0.1 and passed[33:40].all()


def test_a_kitchen_is_mostly_kept_out_and_few_single_words_in_it_are(shared):
    assert opened(kitchen()).mean() < 0.1
    words = [np.pad(one, (2 * RATE, RATE // 2)) for one in transcribed("fsdd/test", every=3)[0]]
    noisy = (mixed(one, kitchen()[at * RATE :][: len(one)], 12) for at, one in enumerate(words))
    assert np.mean([opened(one)[11:].any() for one in noisy]) >= 0.98
