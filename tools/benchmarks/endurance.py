"""Whether any sound can exhaust memory."""

from __future__ import annotations

import os
import resource
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.data import HOME, RATE, kitchen, transcribed
from benchmarks.measure import Figures, run_cli
from wfst_asr.arrays import Array
from wfst_asr.io.audio import find_audio, read_audio
from wfst_asr.model.builtin import NAMES

_CAP_BYTES = 3 << 30
_PART_SAMPLES = 20 * 60 * RATE


def endurance() -> Figures:
    """Every model and task over an hour of noise, babble and the music in the folder MUSIC, under a cap of 3 GB."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        sound = Path(folder, "hour.flac")
        soundfile.write(sound, _hour(Path(os.environ["MUSIC"])), RATE)
        resource.setrlimit(resource.RLIMIT_DATA, (_CAP_BYTES, _CAP_BYTES))  # each process inherits it
        for model in os.environ.get("MODELS", " ".join(NAMES)).split():
            tasks = {"commands": ("decode", HOME), "dictation": ("decode", "dictation"), "search": ("search", "alexa")}
            if model == "parakeet":  # it has no phones to search
                del tasks["search"]
            for name, command in tasks.items():
                seconds, megabytes = run_cli(*command, sound, "--model", model)
                figures[f"{model}, {name}: seconds and peak MB"] = [round(seconds), round(megabytes)]
    return figures


def _hour(music_folder: Path) -> Array:
    prose = np.concatenate(transcribed("librispeech-dev")[0])
    starts = np.random.default_rng(0).integers(len(prose), size=8)
    babble = sum(np.resize(np.roll(prose, start), _PART_SAMPLES) for start in starts)
    music = np.concatenate([read_audio(path, RATE) for path in find_audio(music_folder)])
    parts = [np.resize(one, _PART_SAMPLES) for one in (kitchen(), babble, music)]
    return np.concatenate([part / (2 * np.abs(part).max()) for part in parts])


BENCHMARKS = (endurance,)
