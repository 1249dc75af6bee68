"""faster-whisper, as people run it on a CPU: in 8 bits, and here greedily, which is its quickest."""

from __future__ import annotations

import re
from collections.abc import Callable

from wfst_asr.arrays import Array
from wfst_asr.io.files import cache_folder

MODEL = "openai/whisper-tiny.en"
_TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor", "st": "saint"}


def listener(name: str = MODEL) -> Callable[[Array], str]:
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import WhisperModel

    if not ((folder := cache_folder() / name.split("/")[1]) / "model.bin").exists():
        TransformersConverter(name, copy_files=["tokenizer.json"]).convert(str(folder), force=True)
    model = WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=1)
    return lambda samples: _as_spoken(" ".join(one.text for one in model.transcribe(samples, "en", beam_size=1)[0]))


def _as_spoken(text: str) -> str:
    """LibriSpeech spells out numbers and titles, and Whisper is not to lose for how it writes."""
    from num2words import num2words

    def number(found: re.Match[str]) -> str:
        value = int(found[1].replace(",", ""))
        return f" {num2words(value, to='ordinal' if found[2] else 'year' if 1100 < value < 2000 else 'cardinal')} "

    words = re.findall(r"[a-z]+(?:'[a-z]+)?", re.sub(r"(\d+(?:,\d{3})*)(st|nd|rd|th)?", number, text.lower()))
    return " ".join(_TITLES.get(word, word) for word in words)
