"""The whole neural recipe: align with an existing model, fine-tune, quantise, save."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.neural import NeuralScorer
from wfst_asr.corpus import Corpus, Utterance
from wfst_asr.errors import ModelError
from wfst_asr.files import PathLike
from wfst_asr.progress import Progress, silent
from wfst_asr.recognizer import tunings
from wfst_asr.recognizer.language import Vocabulary
from wfst_asr.recognizer.model import Model
from wfst_asr.recognizer.model_files import read_model, save_model
from wfst_asr.train.align import align
from wfst_asr.train.neural.batches import BATCH_FRAMES, Batches, Example
from wfst_asr.train.neural.export import dequantised, export, plain_targets
from wfst_asr.train.neural.fit import fit
from wfst_asr.train.neural.network import TiedStateNetwork
from wfst_asr.train.shards import WORK
from wfst_asr.train.workshop import workshop
from wfst_asr.workers import LOCAL, Workers

log = logging.getLogger("wfst_asr")

_GROUP = 200
_PASSES = 5
_FINE_TUNING_PACE = 0.2


def train_neural(
    corpus: Corpus,
    output: PathLike,
    base: Model,
    vocabulary: Vocabulary | None = None,
    *,
    encoder: str = "openai/whisper-tiny",
    steps: int | None = None,
    seed: int = 0,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> Model:
    """Train a network on the states of `base`, which aligns the corpus. Each step sees 36 s of audio.

    A Gaussian `base` starts from the Whisper `encoder`. A neural one is itself fine-tuned.
    """
    if not isinstance(base.scorer, ClassicalScorer | NeuralScorer):
        raise ModelError(f"'{base.name}' has no tied states to learn")
    vocabulary, acoustics = vocabulary or Vocabulary(), replace(base.acoustics, word_cost=tunings.NEURAL_WORD_COST)
    with workshop(
        output, corpus.utterances, (acoustics.fingerprint, base.name, vocabulary.lexicon.to_text(), encoder, seed)
    ) as folder:
        groups = [corpus.utterances[start : start + _GROUP] for start in range(0, len(corpus.utterances), _GROUP)]
        tasks, examples = [(folder / f"targets-{number}", group) for number, group in enumerate(groups)], []
        with progress("Aligning", len(tasks)) as advance:
            for (path, group), _ in zip(
                tasks, workers.map(partial(_write_targets, base, vocabulary), tasks), strict=True
            ):
                examples += _read_targets(path, group, corpus.skipped)
                advance()
        corpus.require(examples)

        steps = steps or max(_PASSES * sum(len(example.units) for example in examples) // BATCH_FRAMES, 100)
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)
        shape, tuned = (
            (acoustics.topology.unit_count, len(acoustics.plain_units)),
            isinstance(base.scorer, NeuralScorer),
        )
        network = (
            dequantised(base.scorer, *shape)
            if isinstance(base.scorer, NeuralScorer)
            else TiedStateNetwork.from_whisper(encoder, *shape)
        )
        batches, losses = (
            Batches(examples, int(np.median(acoustics.plain_hmms[acoustics.phones.silence, :-1])), seed),
            [],
        )
        with progress("Training", steps) as advance:

            def report(step: int, loss: float) -> None:
                losses.append(loss)
                if step % 50 == 0 or step == steps:
                    log.info("step %d of %d: log likelihood %.3f a frame", step, steps, -np.mean(losses[-50:]))
                advance()

            counts = fit(
                network,
                batches,
                plain_targets(acoustics),
                steps,
                folder / "checkpoint",
                report,
                _FINE_TUNING_PACE if tuned else 1.0,
            )
        scorer = export(network, counts.numpy(), acoustics)
        if isinstance(base.scorer, NeuralScorer):  # the old priors hold for all that the new recordings lack
            scorer = replace(
                scorer, log_priors=np.logaddexp(scorer.log_priors, base.scorer.log_priors) - np.float32(np.log(2))
            )
        lexicon = base.read_lexicon if not vocabulary.lexicon else lambda: vocabulary.pronouncer(base).lexicon
        save_model(Model(str(output), scorer, acoustics, lexicon, tunings.NEURAL, tunings.calibration("en-us")), output)
    return read_model(Path(output))


def _write_targets(model: Model, vocabulary: Vocabulary, task: tuple[Path, Sequence[Utterance]]) -> None:
    path, utterances = task
    if path.exists():
        return
    pronouncer, arrays, skipped = vocabulary.pronouncer(model), {}, {}
    for number, utterance in enumerate(utterances):
        found = align(utterance, model, pronouncer)
        if found.units is None or found.frame_times is None or not found.words or found.shortfall > model.tuning.misfit:
            skipped[utterance.id] = found.error or found.flag or "the transcript is empty"
        else:
            # Frames lost where a long recording was cut are made up, so that targets keep time with the audio.
            held = (
                np.searchsorted(found.frame_times, np.arange(round(found.frame_times[-1] * 100) + 1) / 100 + 1e-4) - 1
            )
            arrays[f"units-{number}"] = found.units[held].astype(np.int32)
            arrays[f"words-{number}"] = (
                np.round(100 * np.array([word[1:] for word in found.words])).astype(np.int32).clip(max=len(held))
            )
    WORK.save(path, skipped, arrays)


def _read_targets(path: Path, utterances: Sequence[Utterance], skipped: dict[str, str]) -> list[Example]:
    with WORK.load(path) as (misfits, arrays):
        skipped |= misfits
        return [
            Example(utterance, arrays[f"units-{number}"], arrays[f"words-{number}"])
            for number, utterance in enumerate(utterances)
            if utterance.id not in misfits
        ]
