"""The corpus as files of cepstra. A job sees one shard, so memory does not grow with the corpus."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wfst_asr.acoustic.classical import SPLICE_REACH
from wfst_asr.arrays import Array, offsets, ranges
from wfst_asr.corpus import Corpus, Utterance
from wfst_asr.errors import AsrError, CorpusError
from wfst_asr.features.cepstra import FrontEnd, loud_frames
from wfst_asr.features.steadiness import is_steady
from wfst_asr.io.audio import read_audio
from wfst_asr.io.storage import Format
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.progress import Progress
from wfst_asr.workers import Workers

WORK = Format("piece of unfinished training", 1, CorpusError)
LONGEST_SECONDS = 120
_UTTERANCES = 64


class Utterances(NamedTuple):
    """Recordings end to end: the utterances as spoken, and then perhaps all of them again at each other speed."""

    utterances: list[Utterance]
    cepstra: Array
    lengths: Array

    def split(self, frames: Array) -> list[tuple[Utterance, Array]]:
        """Each utterance with its share of an array that has a row for each frame."""
        return list(zip(cycle(self.utterances), np.split(frames, np.cumsum(self.lengths[:-1]))))

    def mapped(self, function: Callable[[Array], Array]) -> Array:
        """Apply a function of neighbouring frames to all copies at once, with none hearing the next."""
        padded, first = self.lengths + 2 * SPLICE_REACH, offsets(self.lengths)
        frames = ranges(first[:-1] - SPLICE_REACH, padded)
        held = frames.clip(first[:-1].repeat(padded), first[1:].repeat(padded) - 1)
        return function(self.cepstra[held])[frames == held]

    def origins(self) -> Array:
        """For each frame, the one that holds the same moment in the utterance as spoken."""
        spoken = self.lengths[: len(self.utterances)]
        first, own = (
            np.resize(each, len(self.lengths)).repeat(self.lengths) for each in (offsets(spoken)[:-1], spoken)
        )
        within = ranges(np.zeros_like(self.lengths), self.lengths)
        return np.asarray(first + (2 * within + 1) * own // (2 * self.lengths.repeat(self.lengths)))


@dataclass(frozen=True, eq=False)
class Shard:
    path: Path
    utterances: Sequence[Utterance]
    spoken: Mapping[str, Sequence[Pronunciation]]

    def extract(self, front_end: FrontEnd, speeds: Sequence[float]) -> dict[str, Any]:
        """Write the cepstra at each speed, of which the first is 1, unless an earlier run did. Returns a summary."""
        if not self.path.exists():
            rate, versions, kept, skipped = front_end.rate, [], [], {}
            for number, utterance in enumerate(self.utterances):
                try:
                    samples = _usable_samples(utterance, rate)
                except AsrError as error:
                    skipped[utterance.id] = str(error)
                    continue
                played = (read_audio(samples, rate, source_rate=round(rate * speed)) for speed in speeds)
                versions.append([front_end.audible(one) for one in played])
                kept.append([number, len(versions[-1][0]), int(loud_frames(versions[-1][0]).sum())])
            copies = [utterance for at_one_speed in zip(*versions, strict=True) for utterance in at_one_speed]
            total = sum((one[0].sum(axis=0, dtype=np.float64) for one in versions), np.zeros(front_end.coefficients))
            arrays = {}
            if copies:
                means, frames_counted = map(np.array, zip(*map(front_end.mean_of, copies), strict=True))
                lengths = np.array([len(utterance) for utterance in copies])
                arrays = {
                    "cepstra": np.concatenate(copies),
                    "lengths": lengths,
                    "means": means,
                    "frames_counted": frames_counted,
                }
            WORK.save(self.path, {"kept": kept, "skipped": skipped, "sum": total.tolist()}, arrays)
        with WORK.load(self.path) as (summary, _):
            return summary

    def read(self, front_end: FrontEnd, *, perturbed: bool = False) -> Utterances:
        """The normalised cepstra of the usable utterances."""
        with WORK.load(self.path) as (summary, arrays):
            utterances = [self.utterances[number] for number, _, _ in summary["kept"]]
            chosen = slice(None if perturbed else len(utterances))
            lengths = arrays["lengths"][chosen].copy()
            means = front_end.cmn_mean(arrays["means"][chosen], arrays["frames_counted"][chosen])
            return Utterances(utterances, arrays["cepstra"][: lengths.sum()] - means.repeat(lengths, axis=0), lengths)

    def alignment_path(self, step: int) -> Path:
        return self.path.with_name(f"alignment-{step}-{self.path.name}")


def make_shards(
    utterances: Sequence[Utterance], spoken: Mapping[str, Sequence[Pronunciation]], folder: Path
) -> list[Shard]:
    """Dealt out like cards, so that any few shards are a fair sample of speakers and words."""
    count = math.ceil(len(utterances) / _UTTERANCES)
    groups = [utterances[start::count] for start in range(count)]
    return [
        Shard(folder / f"shard-{number}", group, {word: spoken[word] for one in group for word in one.words or ()})
        for number, group in enumerate(groups)
    ]


class Survey(NamedTuple):
    shards: list[Shard]
    speech: list[tuple[Sequence[str], int]]
    """The words of each utterance, and about how many frames they utterance."""
    mean: tuple[float, ...]


def extract_all(
    shards: Sequence[Shard],
    front_end: FrontEnd,
    speeds: Sequence[float],
    corpus: Corpus,
    workers: Workers,
    progress: Progress,
) -> Survey:
    usable, speech, frames, total = [], [], 0, np.zeros(front_end.coefficients)
    with progress("Reading audio", len(shards)) as advance:
        for shard, summary in zip(
            shards, workers.map(partial(Shard.extract, front_end=front_end, speeds=speeds), shards), strict=True
        ):
            corpus.skipped |= summary["skipped"]
            usable += [shard] * bool(summary["kept"])
            speech += [(shard.utterances[number].words or (), loud) for number, _, loud in summary["kept"]]
            frames, total = frames + sum(length for _, length, _ in summary["kept"]), total + summary["sum"]
            advance()
    corpus.require(usable)
    return Survey(usable, speech, tuple((total / frames).tolist()))


def _usable_samples(utterance: Utterance, rate: int) -> Array:
    samples = utterance.part(0, LONGEST_SECONDS + 1).samples(rate)
    if len(samples) > LONGEST_SECONDS * rate:
        raise CorpusError(f"past the limit of {LONGEST_SECONDS} s; cut it up, or list its parts in a 'segments' file")
    if is_steady(samples, rate):
        raise CorpusError("the recording is empty or silent")
    return samples
