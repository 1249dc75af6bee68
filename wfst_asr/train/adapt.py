"""Fitting a Gaussian model to one speaker by an affine transform of the features: fMLLR (Gales, 1998)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.discrete import DiscreteOutputs
from wfst_asr.audio import audio_blocks
from wfst_asr.compiler.pronouncer import Pronouncer
from wfst_asr.corpus import Utterance
from wfst_asr.errors import AsrError, CorpusError, ModelError, Place
from wfst_asr.kernels import Array
from wfst_asr.recognizer.model import Model
from wfst_asr.recognizer.model_files import MODEL_FILE, check_destination, read_model
from wfst_asr.recognizer.pieces import pieces
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.train.align import align
from wfst_asr.train.transforms import maximise_rows

_ROUNDS = 3
_PRIOR_FRAMES = 200.0
_SILENCE_WEIGHT = 0.1
_LEAST_SPEECH_FRAMES = 200


def check_adaptable(model: Model) -> ClassicalScorer:
    if not isinstance(model.scorer, ClassicalScorer) or isinstance(model.scorer.outputs, DiscreteOutputs):
        raise ModelError(
            f"'{model.name}' has no Gaussians to adapt; use en-us-gmm, or fine-tune with train --neural --from"
        )
    return model.scorer


def check_replaceable(folder: Path) -> None:
    """An adapted model may take the place of another, and never of one that took training."""
    check_destination(folder)
    if (folder / MODEL_FILE).exists() and getattr(read_model(folder).scorer, "adaptation", None) is None:
        raise ModelError(
            "the output would overwrite a trained model; to adapt that one, give it with --model and choose another -o",
            Place(str(folder)),
        )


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
    plain = replace(check_adaptable(model), adaptation=None)
    assert not isinstance(plain.outputs, DiscreteOutputs)
    size = plain.features(np.zeros((1, plain.front_end.coefficients), np.float32)).shape[1]
    scorer, skipped = plain, {} if skipped is None else skipped
    for _ in range(_ROUNDS):
        squares, products, frames = np.zeros((size, size + 1, size + 1)), np.zeros((size, size + 1)), 0.0
        for utterance in utterances:
            alignment = align(utterance, replace(model, scorer=scorer), pronouncer)
            # A speaker worth adapting to may fit badly throughout, so only a hopeless fit is left out.
            if alignment.units is None or not alignment.words or alignment.shortfall > 1.5 * model.tuning.misfit:
                skipped[utterance.id] = alignment.error or alignment.flag or "the transcript is empty"
                continue
            skipped.pop(utterance.id, None)
            done = 0
            for samples, _ in pieces(audio_blocks(utterance.path, plain.rate, segment=utterance.segment), plain.rate):
                cepstra = plain.front_end.normalised(samples)
                units, done = alignment.units[done : done + len(cepstra)], done + len(cepstra)
                weights = np.where(np.isin(units, model.acoustics.silent_units), _SILENCE_WEIGHT, 1.0)
                precision, pull = plain.outputs.moments(scorer.features(cepstra), units)
                extended = np.c_[plain.features(cepstra), np.ones(len(cepstra))]
                squares += np.stack([(extended.T * (weights * row)) @ extended for row in precision.T])
                products += (pull.T * weights) @ extended
                frames += weights.sum()
        if frames < _LEAST_SPEECH_FRAMES:
            raise CorpusError(
                f"adapting needs at least {_LEAST_SPEECH_FRAMES / 100:.0f} seconds of speech that fits its words"
            )
        scorer = replace(plain, adaptation=_estimate(squares, products, frames).T.astype(np.float32))
    return replace(model, scorer=scorer)


def _estimate(squares: Array, products: Array, frames: float) -> Array:
    """A prior holds each row near the identity, so a few seconds of speech move only what they can support."""
    size = len(products)
    identity = np.eye(size, size + 1)
    stiffness = squares.diagonal(axis1=1, axis2=2) * (_PRIOR_FRAMES / frames)
    squares = squares + stiffness[:, :, None] * np.eye(size + 1)
    return maximise_rows(identity, squares, products + stiffness * identity, frames)
