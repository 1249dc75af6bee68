"""The models that are downloaded. For their commands, run `rejection` with MODEL set."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import wfst_asr as asr
from benchmarks import whisper_peer
from benchmarks.data import BARISTA, RATE, SPEECH, transcribed, word_error_rate
from benchmarks.measure import Figures, run_cli, seconds_of, timed
from wfst_asr.acoustic.downloads import DOWNLOADS, downloaded


def large_dictation() -> Figures:
    """WER and CPU time, utterance by utterance. faster-whisper's `small` is slow, so it hears one in EVERY."""
    every, peer, figures = int(os.environ.get("EVERY", 1)), whisper_peer.listener("openai/whisper-small"), {}
    recognizers = {name: asr.Recognizer("dictation", model=name) for name in DOWNLOADS}
    for recognizer in recognizers.values():
        recognizer.decode(next((SPEECH / "voices").glob("*.mp3")))
    for folder in "librispeech-dev", "voices":
        recordings, references = transcribed(folder)
        runs = {name: [] for name in (*recognizers, "faster-whisper")}
        for number, samples in enumerate(recordings):
            for name, recognizer in recognizers.items():
                result, seconds = timed(recognizer.decode, samples, rate=RATE)
                runs[name].append((result.text, seconds))
            runs["faster-whisper"].append(None if number % every else timed(peer, samples))
        for name, run in runs.items():
            for step in dict.fromkeys([1] * (name in recognizers) + [every]):
                texts, seconds = zip(*run[::step], strict=True)
                rtf = round(sum(seconds) / seconds_of(recordings[::step]), 4)
                figures[f"{folder}, one in {step}, {name}: WER and RTF"] = (
                    word_error_rate(references[::step], texts),
                    rtf,
                )
    return figures


def large_memory() -> Figures:
    """Wall seconds and peak MB of whole processes, from an empty cache of graphs."""
    clips, figures = sorted((SPEECH / "librispeech-dev").glob("*.flac"), key=os.path.getsize)[-3:], {}
    for name in DOWNLOADS:
        with tempfile.TemporaryDirectory() as cache:
            Path(cache, "models").symlink_to(downloaded(name).parent)
            for job, grammar, audio in (
                ("an order", BARISTA, [next(BARISTA.parent.glob("*.flac"))]),
                ("dictation, first use", "dictation", clips),
                ("dictation", "dictation", clips),
            ):
                measured = run_cli("decode", grammar, *audio, "--model", name, WFST_ASR_CACHE=cache)
                figures[f"{name}, {job}"] = [round(one, 1) for one in measured]
    return figures


BENCHMARKS = large_dictation, large_memory
