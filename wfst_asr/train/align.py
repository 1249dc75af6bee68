"""Word and phone times for a recording whose words are known."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.compiler.pronouncer import MARKER, Pronouncer
from wfst_asr.corpus import Utterance
from wfst_asr.errors import AsrError, CorpusError
from wfst_asr.io.audio import audio_blocks
from wfst_asr.io.stretches import stretches
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.model.model import Model
from wfst_asr.recognizer.vocabulary import Vocabulary
from wfst_asr.text.words import word_key
from wfst_asr.train.forced import best_states, phones_of, transcript_network
from wfst_asr.workers import LOCAL, Workers

_WINDOW_SECONDS = 1.5
_GROUP = 50


class Interval(NamedTuple):
    label: str
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Alignment:
    utterance: Utterance
    words: Sequence[Interval] = ()
    phones: Sequence[Interval] = ()
    duration: float = 0.0
    best_phone_ratio: float = 0.0
    """The log-likelihood ratio of each frame's best phone over the words, per frame."""
    flag: str | None = None
    """Why the transcript seems not to fit. There may be times all the same."""
    error: str | None = None
    """Why the audio or the words could not be used."""
    units: Array | None = None
    frame_times: Array | None = None
    best_phone_ratios: Array | None = None
    """The unit, the start and that ratio of each frame."""


def align_all(
    utterances: Sequence[Utterance], model: Model, vocabulary: Vocabulary | None = None, workers: Workers = LOCAL
) -> Iterator[Alignment]:
    """`align` for each, in order. A cluster gets them in groups, since the model travels with every task."""
    vocabulary, size = vocabulary or Vocabulary(), _GROUP if workers.remote else 1
    groups = (utterances[start : start + size] for start in range(0, len(utterances), size))
    return chain.from_iterable(workers.map(partial(_align_group, model, vocabulary.pronouncer(model)), groups))


def _align_group(model: Model, pronouncer: Pronouncer, group: Sequence[Utterance]) -> list[Alignment]:
    return [align(utterance, model, pronouncer) for utterance in group]


def align(
    utterance: Utterance, model: Model, pronouncer: Pronouncer | None = None, samples: Array | None = None
) -> Alignment:
    """Align one recording, of any length. Bad input comes back in `error` and a poor fit in `flag`.

    `samples`, at 16 kHz, stand in for the utterance's file.
    """
    words = utterance.words or ()
    try:
        pronouncer, noise = pronouncer or Vocabulary().pronouncer(model), model.acoustics.phones.fillers[-1:]
        markers = {word_key(word): [Pronunciation(noise)] for word in words if MARKER.fullmatch(word)}
        spoken, _ = replace(pronouncer, lexicon=ChainMap(pronouncer.lexicon, markers)).pronounce(words)  # type: ignore[arg-type]
        network = transcript_network(words, spoken, model.acoustics)
        listener = _Listener(utterance, samples, model, network.units)
        path = best_states(network, listener.scores, model.tuning.acoustic_scale)
    except CorpusError as fault:
        return Alignment(utterance, duration=listener.duration, flag=str(fault))
    except AsrError as error:
        return Alignment(utterance, error=str(error))

    times = np.minimum(np.concatenate([*listener.times, [listener.duration]]), listener.duration).round(3)
    word_frames, names, rate = path.word_frames(), model.acoustics.phones.names, model.scorer.frame_rate
    phones, starts, ends = phones_of(path, model.acoustics)
    unsaid = {*model.acoustics.phones.fillers, model.acoustics.pieces and model.acoustics.pieces.delimiter}
    # How far the aligned path has fallen behind the best sound of each frame, at every frame.
    costs = np.r_[path.acoustic_costs, path.acoustic_cost] / model.tuning.acoustic_scale
    behind = np.interp(np.arange(path.length + 1), np.r_[path.frames, path.length], costs)
    best_phone_ratio = float(np.diff(behind[word_frames]).sum() / max(np.diff(word_frames).sum(), 1))
    window = round(_WINDOW_SECONDS * rate)
    recent = (behind - behind[np.maximum(np.arange(len(behind)) - window, 0)]) / window
    flag = None
    if best_phone_ratio > model.tuning.score_unit:
        flag = "the transcript does not fit the audio"
    elif recent.max() > 1.3 * model.tuning.score_unit:
        flag = f"the transcript does not fit the audio around {times[max(recent.argmax() - window // 2, 0)]:.1f} s"
    return Alignment(
        utterance,
        [Interval(word, *times[frames].tolist()) for word, frames in zip(words, word_frames, strict=True)],
        [
            Interval(names[phone], float(times[start]), float(times[end]))
            for phone, start, end in zip(phones, starts, ends, strict=True)
            if names[phone] not in unsaid
        ],
        listener.duration,
        best_phone_ratio,
        flag,
        units=path.unit_by_frame(),
        frame_times=times[:-1],
        best_phone_ratios=np.diff(behind),
    )


class _Listener:
    """Scores a recording piece by piece, noting each frame's time. Scores count from the frame's best."""

    def __init__(self, utterance: Utterance, samples: Array | None, model: Model, units: Array) -> None:
        self._audio, self._segment = utterance.path if samples is None else samples, utterance.segment
        self._scorer = model.scorer
        self._used, self._columns = len(units), np.r_[units, model.acoustics.plain_units]
        self.times: list[Array] = []
        self.duration = 0.0

    def scores(self) -> Iterator[Array]:
        scorer, self.times = self._scorer, []
        blocks = audio_blocks(self._audio, scorer.rate, source_rate=16_000, segment=self._segment)
        for start, samples in stretches(blocks, scorer.rate):
            scores = list(scorer.scores(samples, self._columns))
            self.times.append(start + np.arange(sum(map(len, scores))) / scorer.frame_rate)
            self.duration = start + len(samples) / scorer.rate
            yield from map(self._from_best, scores)
        if (closing := scorer.closing_frame()) is not None:
            self.times.append(np.array([self.duration]))
            yield self._from_best(closing[:, self._columns])

    def _from_best(self, block: Array) -> Array:
        return np.asarray(block[:, : self._used] - block.max(axis=1, keepdims=True))
