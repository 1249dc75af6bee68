"""Fitting a Gaussian model to one speaker by fMLLR (Gales, 1998), and a shift of each phone's means."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.discrete import DiscreteOutputs
from wfst_asr.arrays import Array
from wfst_asr.compiler.pronouncer import Pronouncer
from wfst_asr.corpus import Utterance
from wfst_asr.errors import AsrError, CorpusError, ModelError
from wfst_asr.io.audio import audio_blocks
from wfst_asr.io.outputs import Kind
from wfst_asr.io.storage import header_of
from wfst_asr.io.stretches import stretches
from wfst_asr.model.files import FORMAT
from wfst_asr.model.model import Model
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.train.align import align
from wfst_asr.train.transforms import maximise_rows

_ROUNDS = 3
_PRIOR_FRAMES, _PHONE_PRIOR_FRAMES = 70.0, 100.0
_SILENCE_WEIGHT = 0.1
_LEAST_SPEECH_FRAMES = 200


def check_adaptable(model: Model) -> ClassicalScorer:
    if not isinstance(model.scorer, ClassicalScorer) or isinstance(model.scorer.outputs, DiscreteOutputs):
        raise ModelError(
            f"'{model.name}' has no Gaussians to adapt; use en-us-gmm, or fine-tune with train --neural --from"
        )
    return model.scorer


def _is_adapted(path: Path) -> bool:
    return FORMAT.files.holds(path) and b'"scorer.adaptation"' in header_of(path)


ADAPTED = Kind("an adapted model", _is_adapted)
"""One may take the place of another, and not of a model that took training."""


def transcribe(utterances: Sequence[Utterance], recognizer: Recognizer, skipped: dict[str, str]) -> list[Utterance]:
    """Give the utterances that lack words those that the recogniser hears."""
    transcribed, rate = [], recognizer.model.scorer.rate
    for utterance in utterances:
        try:
            words = utterance.words or tuple(recognizer.decode(utterance.samples(rate), rate=rate).text.split())
        except AsrError as error:
            skipped[utterance.id] = str(error)
        else:
            if words:
                transcribed.append(replace(utterance, words=words))
            else:
                skipped[utterance.id] = "no words were recognised"
    return transcribed


def adapt(
    model: Model,
    utterances: Sequence[Utterance],
    pronouncer: Pronouncer | None = None,
    skipped: dict[str, str] | None = None,
) -> Model:
    """A model for the speaker of these transcribed utterances. It shares its graphs with `model`."""
    plain, skipped = replace(check_adaptable(model), adaptation=None), {} if skipped is None else skipped
    scorer, outputs = plain, plain.outputs
    assert not isinstance(outputs, DiscreteOutputs)
    size = plain.features(np.zeros((1, plain.front_end.coefficients), np.float32)).shape[1]
    for _ in range(_ROUNDS):
        squares, products, frames = np.zeros((size, size + 1, size + 1)), np.zeros((size, size + 1)), 0.0
        for cepstra, units in _aligned(replace(model, scorer=scorer), utterances, pronouncer, skipped):
            weights = np.where(np.isin(units, model.acoustics.silence_units), _SILENCE_WEIGHT, 1.0)
            precision, pull = outputs.moments(scorer.features(cepstra), units)
            extended = np.c_[plain.features(cepstra), np.ones(len(cepstra))]
            squares += np.stack([(extended.T * (weights * row)) @ extended for row in precision.T])
            products += (pull.T * weights) @ extended
            frames += weights.sum()
        if frames < _LEAST_SPEECH_FRAMES:
            raise CorpusError(
                f"adapting needs at least {_LEAST_SPEECH_FRAMES / 100:.0f} seconds of speech that fits its words"
            )
        scorer = replace(plain, adaptation=_estimate(squares, products, frames).T.astype(np.float32))

    # One transform for all sounds cannot hold an accent, so each phone then moves towards what is left over.
    phone_of_unit = model.acoustics.unit_owners[0]
    residue, certainty = np.zeros((2, len(model.acoustics.phones.names), size))
    for cepstra, units in _aligned(replace(model, scorer=scorer), utterances, pronouncer, skipped):
        precision, pull = outputs.moments(features := scorer.features(cepstra), units)
        np.add.at(residue, phone_of_unit[units], precision * features - pull)
        np.add.at(certainty, phone_of_unit[units], precision)
    shifts = residue / (certainty + _PHONE_PRIOR_FRAMES * squares[:, -1, -1] / frames)
    return replace(model, scorer=replace(scorer, outputs=outputs.moved(shifts[phone_of_unit].astype(np.float32))))


def _aligned(
    model: Model, utterances: Sequence[Utterance], pronouncer: Pronouncer | None, skipped: dict[str, str]
) -> Iterator[tuple[Array, Array]]:
    """Stretches of cepstra, with the unit of each frame."""
    front_end = check_adaptable(model).front_end
    for utterance in utterances:
        alignment = align(utterance, model, pronouncer)
        # A speaker worth adapting to may fit badly throughout, so only a hopeless fit is left out.
        if alignment.units is None or not alignment.words or alignment.best_phone_ratio > 1.5 * model.tuning.score_unit:
            skipped[utterance.id] = alignment.error or alignment.flag or "the transcript is empty"
            continue
        skipped.pop(utterance.id, None)
        blocks, done = audio_blocks(utterance.path, front_end.rate, segment=utterance.segment), 0
        for _, samples in stretches(blocks, front_end.rate):
            cepstra = front_end.normalised(samples)
            yield cepstra, alignment.units[done : done + len(cepstra)]
            done += len(cepstra)


def _estimate(squares: Array, products: Array, frames: float) -> Array:
    """A prior holds each row near the identity, so a few seconds of speech move only what they can support."""
    size = len(products)
    identity = np.eye(size, size + 1)
    stiffness = squares.diagonal(axis1=1, axis2=2) * (_PRIOR_FRAMES / frames)
    squares = squares + stiffness[:, :, None] * np.eye(size + 1)
    return maximise_rows(identity, squares, products + stiffness * identity, frames)
