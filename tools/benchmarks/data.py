"""The public test data, and how results on it are marked."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import jiwer
import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.corpus import read_corpus
from wfst_asr.grammar.matching import Match
from wfst_asr.io.audio import read_audio
from wfst_asr.recognizer.labels import Label
from wfst_asr.result import Result

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("WFST_ASR_DATA", ROOT.parent / "shared"))
SPEECH = DATA / "speech"
BARISTA = SPEECH / "barista" / "barista.jsgf"
HOME = ROOT / "grammars" / "home.jsgf"
RATE = 16_000


@cache
def order_slots() -> dict[str, dict[str, str]]:
    slots: dict[str, dict[str, str]] = json.loads((SPEECH / "barista" / "slots.json").read_text())
    return slots


@cache
def kitchen() -> Array:
    return read_audio(SPEECH / "noise" / "kitchen.flac", RATE)


def order(name: str, snr: float | None = None) -> Array:
    """One order, clean or with kitchen noise mixed in by the rule of Picovoice's benchmark."""
    speech = read_audio(SPEECH / "barista" / f"{name}.flac", RATE)
    return speech if snr is None else with_noise(speech, name, snr)


def with_noise(speech: Array, name: str, snr: float) -> Array:
    start = int(name, 16) % (len(kitchen()) - len(speech))
    return mixed(speech, kitchen()[start : start + len(speech)], snr)


def mixed(speech: Array, noise: Array, snr: float) -> Array:
    both = speech + noise * np.sqrt(_peak_energy(speech) / (_peak_energy(noise) * 10 ** (snr / 10)))
    return np.asarray(both / (2 * np.abs(both).max()), np.float32)


def orders(snr: float | None = None, every: int = 1) -> dict[str, Array]:
    return {name: order(name, snr) for name in list(order_slots())[::every]}


def is_right(name: str, result: Result | Match) -> bool:
    return not Label(slots=order_slots()[name]).confusions(result)


def percent_right(results: Mapping[str, Result]) -> float:
    return round(100 * sum(is_right(name, result) for name, result in results.items()) / len(results), 1)


def transcribed(folder: str, every: int = 1, rate: int = RATE) -> tuple[list[Array], list[str]]:
    utterances = read_corpus(SPEECH / folder).utterances[::every]
    return [one.samples(rate) for one in utterances], [" ".join(one.words or ()).lower() for one in utterances]


def word_error_rate(references: Sequence[str], hypotheses: Sequence[str]) -> float:
    return round(100 * jiwer.wer([text.lower() for text in references], [text.lower() for text in hypotheses]), 2)


def _peak_energy(samples: Array) -> float:
    return float((samples[: len(samples) // 2048 * 2048].reshape(-1, 2048) ** 2).sum(axis=1).max())
