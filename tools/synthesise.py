"""Make a synthetic recording, as for examples/: tools/synthesise.py "TEXT" OUT.flac. Needs espeak-ng."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import soxr
from huggingface_hub import hf_hub_download

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def synthesise(text: str, voice: str = VOICE) -> np.ndarray:
    """16 kHz samples from a Piper voice, with a pause on both sides."""
    config = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")).read_text())
    ipa = subprocess.run(
        ["espeak-ng", "-q", "--ipa", "-v", "en-us", "--stdin"], input=text, capture_output=True, text=True, check=True
    )
    number = config["phoneme_id_map"]
    signs = [number[sign][0] for sign in "^" + " ".join(ipa.stdout.split()) + ".$" if sign in number]
    ids = np.insert(signs, range(1, len(signs)), number["_"][0])[None]
    network = onnxruntime.InferenceSession(hf_hub_download("rhasspy/piper-voices", voice))
    inputs = {"input": ids, "input_lengths": np.array([ids.shape[1]]), "scales": np.array([0.5, 1.05, 0.5], np.float32)}
    speech = soxr.resample(network.run(None, inputs)[0].ravel(), config["audio"]["sample_rate"], 16_000)
    padded = np.pad(0.6 * speech / np.abs(speech).max(), 5_000)
    return padded + np.random.default_rng(0).normal(0, 3e-4, len(padded))


if __name__ == "__main__":
    soundfile.write(sys.argv[2], synthesise(sys.argv[1]), 16_000)
