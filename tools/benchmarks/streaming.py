"""Live recognition with en-us: accuracy, latency, cost and endurance."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import numpy as np

import wfst_asr as asr
from benchmarks.data import BARISTA, RATE, is_right, kitchen, order_slots, orders, percent_right, transcribed
from benchmarks.measure import Figures, resident_megabytes, timed
from wfst_asr.arrays import Array
from wfst_asr.features.steadiness import sounding_span

_BLOCK = RATE // 50


def stream() -> Figures:
    """The orders as one stream against the files; latency; commands falsely found in talk."""
    recognizer, figures = asr.Recognizer(BARISTA), {}
    recognizer.warm_up()
    for snr in None, 12:
        recordings, condition = orders(snr), f"{snr} dB" if snr else "clean"
        files = {name: recognizer.decode(samples, rate=RATE) for name, samples in recordings.items()}
        names, starts = list(recordings), np.cumsum([0, *map(len, recordings.values())]) / RATE
        found, waits = {name: [] for name in names}, []
        for result, when in _listen(recognizer, np.concatenate(list(recordings.values()))):
            number = np.searchsorted(starts, result.words[-1].start) - 1
            found[names[number]].append(result)
            if is_right(names[number], result) and files[names[number]].ok:
                waits.append(when - starts[number] - files[names[number]].words[-1].end)
        right = [len(results) == 1 and is_right(name, results[0]) for name, results in found.items()]
        figures |= {f"{condition} files %": percent_right(files), f"{condition} stream %": 100 * float(np.mean(right))}
        figures[f"{condition} median latency ms"] = 1000 * float(np.median(waits))
    return figures | {
        "commands found in librispeech-dev": len(
            list(_listen(recognizer, np.concatenate(transcribed("librispeech-dev")[0])))
        )
    }


def stream_cost() -> Figures:
    """A stream's CPU time over that of the same audio as files; and that of idle audio over that of speech."""
    figures, barista, prose = {}, asr.Recognizer(BARISTA), transcribed("librispeech-dev", every=8)[0]

    def seconds(recognizer: asr.Recognizer, samples: Array, read: str = "last_partial") -> float:
        live = recognizer.stream()
        blocks = np.array_split(samples, len(samples) // (RATE // 10))
        return timed(lambda: [(live.feed(block), getattr(live, read)) for block in blocks])[1]

    cases = {
        "clean": (barista, list(orders(every=3).values())),
        "12 dB": (barista, list(orders(12, every=3).values())),
        "dictation": (asr.Recognizer("dictation"), prose),
    }
    for name, (recognizer, recordings) in cases.items():
        recognizer.warm_up()
        files = [sum(timed(recognizer.decode, one, rate=RATE)[1] for one in recordings) for _ in range(2)][-1]
        whole = np.concatenate(recordings)
        figures |= {f"{name} files rtf": files * RATE / len(whole), f"{name} ratio": seconds(recognizer, whole) / files}
        figures[f"{name} ratio, partials read"] = seconds(recognizer, whole, "partial") / files
    speech = np.concatenate([one[slice(*sounding_span(one, RATE))] for one in cases["clean"][1]])
    hiss = np.random.default_rng(0).normal(0, 1e-3, len(kitchen())).astype(np.float32)
    # One false alarm more or less can double the cost, so the kitchen is heard from several starts.
    kitchens = np.concatenate([np.roll(kitchen(), start * 10 * RATE + start * 333) for start in range(6)])
    for name, idle in ("hiss", hiss), ("kitchen", kitchens):
        figures[f"{name} over speech"] = seconds(barista, idle) / len(idle) / (seconds(barista, speech) / len(speech))
    return figures


def soak() -> Figures:
    """Orders, talk and silence, over and over, piped into one `listen` for ten hours or for SOAK_HOURS."""
    spoken, talk = orders(every=52), transcribed("librispeech-dev", every=100)[0]
    cycle = np.concatenate([*spoken.values(), *talk, np.zeros(20 * RATE, np.float32)])
    pcm, seconds = (cycle * 32767).astype("<i2").tobytes(), len(cycle) / RATE
    turns, memory = math.ceil(float(os.environ.get("SOAK_HOURS", 10)) * 3_600 / seconds), []
    command = [sys.executable, "-m", "wfst_asr", "listen", str(BARISTA), "--input", "-", "--json"]
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output) as listener:
            for _ in range(turns):
                listener.stdin.write(pcm)
                memory.append(resident_megabytes(listener.pid))
        output.seek(0)
        results = [result for result in map(json.loads, output) if result["status"] == "ok"]
    first_order = next(iter(order_slots().values()))
    starts = [one["words"][1]["start"] % seconds for one in results if first_order.items() <= one["slots"].items()]
    settled = memory[int(600 / seconds) :]
    return {
        "MB at ten minutes": settled[0],
        "most MB": max(settled),
        "growth %": 100 * (max(settled) / settled[0] - 1),
        "orders said": turns * len(spoken),
        "orders accepted": len(results),
        "spread of one word's time in the cycle, s": float(np.ptp(starts)),
    }


def _listen(recognizer: asr.Recognizer, samples: Array) -> Iterator[tuple[asr.Result, float]]:
    """Each accepted result, with the time of the audio that ended it plus the time taken to work it out."""
    live = recognizer.stream()
    for start in range(0, len(samples), _BLOCK):
        before = time.process_time()
        results = live.feed(samples[start : start + _BLOCK])
        yield from ((result, (start + _BLOCK) / RATE + time.process_time() - before) for result in results if result.ok)
    yield from ((result, len(samples) / RATE) for result in live.finish() if result.ok)


BENCHMARKS = stream, stream_cost, soak
