"""The corpus as files of cepstra. A job sees one shard, so memory does not grow with the corpus."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from wfst_asr.corpus import Utterance
from wfst_asr.errors import AsrError, CorpusError
from wfst_asr.features.cepstra import FrontEnd, loud_frames
from wfst_asr.kernels import Array, offsets
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.recognizer.pieces import is_featureless
from wfst_asr.storage import Format

WORK = Format("piece of unfinished training", 1, CorpusError)
LONGEST_SECONDS = 120
_UTTERANCES = 64


@dataclass(frozen=True, eq=False)
class Shard:
    path: Path
    utterances: Sequence[Utterance]
    spoken: Mapping[str, Sequence[Pronunciation]]

    def extract(self, front_end: FrontEnd, speeds: Sequence[float]) -> dict[str, Any]:
        """Write the cepstra, unless an earlier run did. Returns their summary."""
        if not self.path.exists():
            blocks, takes, skipped = [np.zeros((0, front_end.coefficients), np.float32)], [], {}
            for number, utterance in enumerate(self.utterances):
                try:
                    samples = utterance.part(0, LONGEST_SECONDS + 1).samples(front_end.rate)
                    if len(samples) > LONGEST_SECONDS * front_end.rate:
                        raise CorpusError(
                            f"past the limit of {LONGEST_SECONDS} s; cut it up, or list its parts in a Kaldi 'segments' file"
                        )
                    if is_featureless(samples, front_end.rate):
                        raise CorpusError("the recording is empty or silent")
                except AsrError as error:
                    skipped[utterance.id] = str(error)
                    continue
                for speed in speeds:
                    blocks.append(front_end.audible(samples if speed == 1 else soxr.resample(samples, speed, 1)))
                    takes.append([number, speed, len(blocks[-1]), int(loud_frames(blocks[-1]).sum())])
            cepstra = np.concatenate(blocks)
            summary = {"takes": takes, "skipped": skipped, "sum": cepstra.sum(axis=0, dtype=np.float64).tolist()}
            WORK.save(self.path, summary, {"cepstra": cepstra})
        with WORK.load(self.path) as (summary, _):
            return summary

    def takes(self, front_end: FrontEnd) -> list[tuple[Utterance | None, Sequence[str], Array]]:
        """Each recording at each speed: the utterance if this is the original, its words and its normalised cepstra."""
        with WORK.load(self.path) as (summary, arrays):
            first = offsets(np.array([frames for _, _, frames, _ in summary["takes"]], np.int64))
            return [
                (
                    self.utterances[number] if speed == 1 else None,
                    self.utterances[number].words or (),
                    front_end.less_mean(arrays["cepstra"][low:high]),
                )
                for (number, speed, _, _), low, high in zip(summary["takes"], first, first[1:], strict=False)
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
