"""Training examples: the stretches of a corpus that fit their words, with the unit of each frame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.compiler.pronouncer import Pronouncer
from wfst_asr.corpus import Utterance
from wfst_asr.errors import AsrError
from wfst_asr.features import FRAME_RATE
from wfst_asr.features.logmel import HOP, RATE
from wfst_asr.io.audio import audio_blocks
from wfst_asr.io.storage import OnDisk
from wfst_asr.io.stretches import stretches
from wfst_asr.model.model import Model
from wfst_asr.train.align import Alignment, align
from wfst_asr.train.neural.teacher import WINDOW_SECONDS, Teacher
from wfst_asr.train.shards import WORK

_WORD_MISFIT, _PAUSE_RATIO = 1.8, 25.0
"""In multiples of the model's `score_unit`: the most for each frame of a word, and for the whole of a pause."""
_FEWEST_WORDS = 3
_MARGIN_FRAMES = 30


@dataclass(frozen=True, eq=False)
class Example:
    samples: Array | OnDisk
    """int16."""
    units: Array
    """The target of each frame."""
    words: Array
    """[words, 2]: the first frame of each word, and the one after its last."""


def write_examples(
    model: Model, pronouncer: Pronouncer, teacher: Teacher | None, task: tuple[Path, Sequence[Utterance]]
) -> None:
    """Align a group of utterances into a file, unless an earlier run did."""
    path, utterances = task
    if path.exists():
        return
    skipped: dict[str, str] = {}
    spoken = []
    for utterance in utterances:
        try:
            spoken += [(utterance, utterance.samples(RATE))] if utterance.words else []
        except AsrError as error:
            skipped[utterance.id] = str(error)
    unlabelled = [one for one in utterances if not one.words]
    if teacher:
        windows = list(_windows(unlabelled, skipped, joined=teacher.joins_recordings))
        labels = teacher.transcribe(windows)
        spoken += [
            (replace(unlabelled[0], id="", words=words), one) for words, one in zip(labels, windows, strict=True)
        ]
    else:
        skipped |= {one.id: "the transcript is empty" for one in unlabelled}
    examples: list[Example] = []
    for utterance, samples in spoken:
        found = align(utterance, model, pronouncer, samples)
        examples += (fitting := list(_fitting_stretches(found, samples, model.tuning.score_unit)))
        if not fitting and utterance.id:
            skipped[utterance.id] = found.error or "the transcript does not fit the audio"
    arrays = {f"{name}-{number}": part for number, one in enumerate(examples) for name, part in vars(one).items()}
    WORK.save(path, {"skipped": skipped, "count": len(examples)}, arrays)


def read_examples(path: Path) -> tuple[list[Example], dict[str, str]]:
    """With the reasons why other utterances gave none. The samples stay on disk, since a corpus may outgrow memory."""
    with WORK.load(path) as (meta, arrays):
        return [
            Example(OnDisk(path, arrays[f"samples-{at}"]), arrays[f"units-{at}"].copy(), arrays[f"words-{at}"].copy())
            for at in range(meta["count"])
        ], meta["skipped"]


def _windows(utterances: Sequence[Utterance], skipped: dict[str, str], *, joined: bool) -> Iterator[Array]:
    """The recordings, less the quiet around them, and end to end if `joined`."""
    held: list[Array] = []
    for utterance in utterances:
        try:
            for _, samples in stretches(
                audio_blocks(utterance.path, RATE, segment=utterance.segment), RATE, WINDOW_SECONDS
            ):
                samples = _trimmed(samples)
                if held and (not joined or sum(map(len, held)) + len(samples) > WINDOW_SECONDS * RATE):
                    yield np.concatenate(held)
                    held = []
                held += [samples] * bool(len(samples))
        except AsrError as error:
            skipped[utterance.id] = str(error)
    if held:
        yield np.concatenate(held)


def _trimmed(samples: Array) -> Array:
    levels = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).std(axis=1)
    if not len(levels) or not (loud_level := np.percentile(levels, 95)):
        return samples[:0]
    loud = np.flatnonzero(np.convolve(levels > loud_level * 0.08, np.ones(5), "same") >= min(4, len(levels)))
    first, last = (loud[0], loud[-1]) if len(loud) else (0, len(levels))
    return samples[max(first - _MARGIN_FRAMES, 0) * HOP : (last + _MARGIN_FRAMES) * HOP] * (0.1 / loud_level)


def _fitting_stretches(found: Alignment, samples: Array, score_unit: float) -> Iterator[Example]:
    """Cut out each word that fits badly, and each pause that holds speech, so that one slip does not lose the rest."""
    if found.units is None or found.frame_times is None or found.best_phone_ratios is None or not found.words:
        return
    # Frames lost where a long recording was cut are made up, so that targets keep time with the audio.
    times = np.arange(min(round(found.frame_times[-1] * FRAME_RATE) + 1, len(samples) // HOP)) / FRAME_RATE
    held = np.searchsorted(found.frame_times, times + 1e-4) - 1
    words = np.round(FRAME_RATE * np.array([word[1:] for word in found.words])).astype(np.int32).clip(max=len(held))
    edges = np.r_[0, words.ravel(), len(held)]  # pauses and words take turns
    best_phone_ratio = np.diff(np.r_[0, found.best_phone_ratios[held].cumsum()][edges])
    allowed = np.full(len(best_phone_ratio), _PAUSE_RATIO * score_unit) + 0.1 * score_unit * np.diff(edges)
    allowed[1::2] = _WORD_MISFIT * score_unit * (np.diff(words).ravel() + 5)
    cuts = np.r_[-1, np.flatnonzero(best_phone_ratio > allowed), len(best_phone_ratio)]
    for low, high in zip(edges[cuts[:-1] + 1], edges[cuts[1:]], strict=True):
        inside = words[(words[:, 0] >= low) & (words[:, 1] <= high)] - low
        behind = found.best_phone_ratios[held[low:high]].sum()
        if len(inside) >= min(_FEWEST_WORDS, len(words)) and behind < 1.15 * score_unit * np.diff(inside).sum():
            stretch = samples[low * HOP : high * HOP]
            scaled = (stretch * (30_000 / (np.abs(stretch).max() + 1e-9))).astype(np.int16)
            yield Example(scaled, found.units[held[low:high]].astype(np.int32), inside.astype(np.int32))
