"""Word and phone times for a recording whose words are known."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.compiler.pronouncer import MARKER, Pronouncer
from wfst_asr.corpus import Utterance
from wfst_asr.errors import AsrError, CorpusError
from wfst_asr.graph.network import BOUNDARY
from wfst_asr.io.audio import audio_blocks
from wfst_asr.io.stretches import stretches
from wfst_asr.lexicon.lexicon import Pronunciation
from wfst_asr.model.model import Model
from wfst_asr.recognizer.vocabulary import Vocabulary
from wfst_asr.text.words import word_key
from wfst_asr.train.forced import best_states, phones_of, transcript_network
from wfst_asr.train.loose import loose_network
from wfst_asr.workers import LOCAL, Workers

_WINDOW_SECONDS = 1.5
_GROUP = 50
_TALK_COST, _LOOSE_BEAM = 0.85, 45.0
"""For each frame that is passed over, in the model's `score_unit`; and a cost."""
_SHORTEST_SPEECH, _LEAST_SHARE_SAID = 0.2, 0.4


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
    confidences: Sequence[float] = ()
    places: Sequence[int] = ()
    """For each of `words`: the probability that it was said there, and its place in the transcript."""
    passed_over: Sequence[Interval] = ()
    """Speech that the transcript lacks."""

    @property
    def skipped(self) -> list[tuple[int, str]]:
        """Each run of the transcript's words that nobody said, after the place of its first."""
        words, edges = self.utterance.words or (), [-1, *self.places, len(self.utterance.words or ())]
        runs = [(low + 1, " ".join(words[low + 1 : high])) for low, high in pairwise(edges) if high > low + 1]
        return runs if self.units is not None else []


def align_all(
    utterances: Sequence[Utterance], model: Model, vocabulary: Vocabulary | None = None, workers: Workers = LOCAL
) -> Iterator[Alignment]:
    """`align` for each, loosely and in order. A cluster gets groups, since the model travels with every task."""
    vocabulary, size = vocabulary or Vocabulary(), _GROUP if workers.remote else 1
    groups = (utterances[start : start + size] for start in range(0, len(utterances), size))
    return chain.from_iterable(workers.map(partial(_align_group, model, vocabulary.pronouncer(model)), groups))


def _align_group(model: Model, pronouncer: Pronouncer, group: Sequence[Utterance]) -> list[Alignment]:
    return [align(utterance, model, pronouncer, loosely=True) for utterance in group]


def align(
    utterance: Utterance,
    model: Model,
    pronouncer: Pronouncer | None = None,
    samples: Array | None = None,
    *,
    loosely: bool = False,
) -> Alignment:
    """Align one recording, of any length. Bad input comes back in `error` and a poor fit in `flag`.

    `samples`, at 16 kHz, stand in for the utterance's file. `loosely`, it may skip words and pass over speech.
    """
    words = utterance.words or ()
    try:
        pronouncer, noise = pronouncer or Vocabulary().pronouncer(model), model.acoustics.phones.fillers[-1:]
        markers = {word_key(word): [Pronunciation(noise)] for word in words if MARKER.fullmatch(word)}
        lexicon = ChainMap(pronouncer.lexicon, markers)  # type: ignore[arg-type]
        spoken, _ = replace(pronouncer, lexicon=lexicon).pronounce(words, droppable=loosely)
        spoken = [ways or [Pronunciation(noise)] for ways in spoken]
        listener = _Listener(utterance, samples, model, _TALK_COST if loosely else np.inf)
        network = (
            loose_network(words, spoken, model, listener.scores)
            if loosely
            else transcript_network(words, spoken, model.acoustics)
        )
        path = best_states(
            network,
            partial(listener.scores, network.units),
            model.tuning.acoustic_scale,
            _LOOSE_BEAM * loosely * model.tuning.cost_unit,
        )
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
    places, flag = ((path.labels[path.labels > BOUNDARY] >> 1) - 1).tolist(), None
    if best_phone_ratio > model.tuning.score_unit or len(places) < _LEAST_SHARE_SAID * len(words):
        flag = "the transcript does not fit the audio"
    elif recent.max() > 1.3 * model.tuning.score_unit:
        flag = f"the transcript does not fit the audio around {times[max(recent.argmax() - window // 2, 0)]:.1f} s"
    return Alignment(
        utterance,
        [Interval(words[at], *times[frames].tolist()) for at, frames in zip(places, word_frames, strict=True)],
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
        confidences=_confidences(behind - np.r_[0, np.concatenate(listener.leads).cumsum()], word_frames, model),
        places=places,
        passed_over=[
            Interval("", *times[list(frames)].tolist())
            for frames in _passed_over(np.concatenate(listener.speech), word_frames, rate)
        ],
    )


def _confidences(behind: Array, word_frames: Array, model: Model) -> list[float]:
    """As for a command's words, with no lattice to doubt them."""
    frames = np.diff(word_frames).ravel().clip(1)
    ratios = np.diff(behind[word_frames]).ravel() / model.tuning.score_unit / (frames + 0.08 * model.scorer.frame_rate)
    features = np.broadcast_arrays(1, ratios, np.log(0.01), np.median(ratios) if len(ratios) else 0, -np.log(frames))
    return model.calibration.command_word.chance(np.stack(features, axis=1)).round(3).tolist()


def _passed_over(speech: Array, word_frames: Array, rate: float) -> Iterator[tuple[int, int]]:
    for low, high in np.r_[0, word_frames.ravel(), len(speech)].reshape(-1, 2).tolist():
        if len(spoken := low + np.flatnonzero(speech[low:high])) >= _SHORTEST_SPEECH * rate:
            yield spoken[0], spoken[-1] + 1


class _Listener:
    """Scores a recording piece by piece, noting each frame's time. Scores count from the frame's best."""

    def __init__(self, utterance: Utterance, samples: Array | None, model: Model, talk_cost: float) -> None:
        self._audio, self._segment = utterance.path if samples is None else samples, utterance.segment
        self._model, self._talk_cost = model, talk_cost * model.tuning.score_unit
        self.times: list[Array] = []
        self.speech: list[Array] = []
        """Whether each frame is plainly speech."""
        self.leads: list[Array] = []
        """How far the best of each frame's scores is ahead of its best context-free one."""
        self.duration = 0.0

    def scores(self, units: Array) -> Iterator[Array]:
        scorer, columns = self._model.scorer, np.r_[units, self._model.acoustics.plain_units]
        self.times, self.speech, self.leads = [], [np.zeros(0, bool)], [np.zeros(0)]
        blocks = audio_blocks(self._audio, scorer.rate, source_rate=16_000, segment=self._segment)
        for start, samples in stretches(blocks, scorer.rate):
            scores = list(scorer.scores(samples, columns))
            self.times.append(start + np.arange(sum(map(len, scores))) / scorer.frame_rate)
            self.duration = start + len(samples) / scorer.rate
            yield from (self._from_best(block, units) for block in scores)
        if (closing := scorer.closing_frame()) is not None:
            self.times.append(np.array([self.duration]))
            yield self._from_best(closing[:, columns], units)

    def _from_best(self, block: Array, units: Array) -> Array:
        """The last filler stands for any talk."""
        acoustics, behind = self._model.acoustics, block - block.max(axis=1, keepdims=True)
        silence = behind[:, len(units) :][:, np.isin(acoustics.plain_units, acoustics.silence_units)].max(axis=1)
        self.speech.append(silence < -self._talk_cost)
        self.leads.append(-behind[:, len(units) :].max(axis=1))
        own = behind[:, : len(units)]
        return np.where(np.isin(units, acoustics.talk_units), np.maximum(own, -self._talk_cost), own)
