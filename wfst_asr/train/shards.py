"""The corpus as files of cepstra. A job sees one shard, so memory does not grow with the corpus."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wfst_asr.corpus import Corpus, Utterance
from wfst_asr.errors import AsrError, CorpusError
from wfst_asr.features.cepstra import FrontEnd, loud_frames
from wfst_asr.kernels import Array
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.progress import Progress
from wfst_asr.recognizer.pieces import is_featureless
from wfst_asr.storage import Format
from wfst_asr.workers import Workers

WORK = Format("piece of unfinished training", 1, CorpusError)
LONGEST_SECONDS = 120
_UTTERANCES = 64


@dataclass(frozen=True, eq=False)
class Shard:
    path: Path
    utterances: Sequence[Utterance]
    spoken: Mapping[str, Sequence[Pronunciation]]

    def extract(self, front_end: FrontEnd) -> dict[str, Any]:
        """Write the cepstra, unless an earlier run did. Returns their summary."""
        if not self.path.exists():
            blocks, kept, skipped = [np.zeros((0, front_end.coefficients), np.float32)], [], {}
            for number, utterance in enumerate(self.utterances):
                try:
                    blocks.append(front_end.audible(_usable_samples(utterance, front_end.rate)))
                    kept.append([number, len(blocks[-1]), int(loud_frames(blocks[-1]).sum())])
                except AsrError as error:
                    skipped[utterance.id] = str(error)
            cepstra = np.concatenate(blocks)
            summary = {"kept": kept, "skipped": skipped, "sum": cepstra.sum(axis=0, dtype=np.float64).tolist()}
            WORK.save(self.path, summary, {"cepstra": cepstra})
        with WORK.load(self.path) as (summary, _):
            return summary

    def read(self, front_end: FrontEnd) -> list[tuple[Utterance, Array]]:
        """Each usable utterance with its normalised cepstra."""
        with WORK.load(self.path) as (summary, arrays):
            numbers, frames, _ = zip(*summary["kept"], strict=True)
            parts = np.split(arrays["cepstra"], np.cumsum(frames[:-1]))
            return [
                (self.utterances[number], front_end.less_mean(part))
                for number, part in zip(numbers, parts, strict=True)
            ]

    def alignment_path(self, step: int) -> Path:
        return self.path.with_name(f"alignment-{step}-{self.path.name}")


def make_shards(
    utterances: Sequence[Utterance], spoken: Mapping[str, Sequence[Pronunciation]], folder: Path
) -> list[Shard]:
    groups = [utterances[start : start + _UTTERANCES] for start in range(0, len(utterances), _UTTERANCES)]
    return [
        Shard(folder / f"shard-{number}", group, {word: spoken[word] for one in group for word in one.words or ()})
        for number, group in enumerate(groups)
    ]


class Survey(NamedTuple):
    shards: list[Shard]
    speech: list[tuple[Sequence[str], int]]
    """The words of each utterance, and about how many frames they take."""
    mean: tuple[float, ...]


def extract_all(
    shards: Sequence[Shard], front_end: FrontEnd, corpus: Corpus, workers: Workers, progress: Progress
) -> Survey:
    usable, speech, frames, total = [], [], 0, np.zeros(front_end.coefficients)
    with progress("Reading audio", len(shards)) as advance:
        for shard, summary in zip(
            shards, workers.map(partial(Shard.extract, front_end=front_end), shards), strict=True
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
    if is_featureless(samples, rate):
        raise CorpusError("the recording is empty or silent")
    return samples
