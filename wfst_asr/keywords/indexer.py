"""Hearing audio once, for any search to come."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from wfst_asr.io.audio import Audio, audio_blocks
from wfst_asr.io.stretches import stretches
from wfst_asr.keywords.index import COST_STEPS, STATES_KEPT, Passage
from wfst_asr.model.model import Model
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.recognizer.stream import Stream
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.search.segment import Segment
from wfst_asr.tasks.task import word_features
from wfst_asr.text.words import word_key


class Indexer:
    def __init__(self, model: Model) -> None:
        self._model, self._task = model, Recognizer("dictation", model=model).task

    def passages(self, audio: Audio, name: str, rate: int | None = None) -> Iterator[Passage]:
        own_rate = self._model.scorer.rate
        for stretch in stretches(audio_blocks(audio, own_rate, source_rate=rate), own_rate):
            segment = self._task.segment([stretch])
            yield from self._passages(segment, self._task.hypotheses(segment), name)

    def stream(self, rate: int | None, name: str, hear: Callable[[Passage], None]) -> Stream:
        """`hear` is given each utterance as it ends."""

        def note(segment: Segment, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
            for passage in self._passages(segment, hypotheses, name):
                hear(passage)
            return hypotheses

        task = replace(self._task, rescorers=[note])
        return Stream(lambda: task, rate or self._model.scorer.rate)

    def _passages(self, segment: Segment, hypotheses: list[Hypothesis], name: str) -> Iterator[Passage]:
        if not segment.has_speech:
            return
        scores = np.concatenate(list(segment.scores(self._model.acoustics.plain_units)))
        behind = (scores.max(axis=1, keepdims=True) - scores) * (COST_STEPS / self._model.tuning.score_unit)
        states = behind.argsort(axis=1)[:, :STATES_KEPT]
        costs = np.take_along_axis(behind, states, axis=1).round().clip(max=255)
        text, words = "", np.zeros((0, 3), np.float32)
        if hypotheses and (best := hypotheses[0]).words:
            chances = self._model.calibration.dictated_word.chance(word_features(best))
            text = " ".join(map(word_key, best.words))
            words = np.column_stack([[span[1:3] for span in best.path.spans], chances]).astype(np.float32)
        yield Passage(name, float(segment.times[0]), states.astype(np.uint8), costs.astype(np.uint8), text, words)
