"""The whole neural recipe: align with an existing model, fine-tune, quantise, save."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from wfst_asr.acoustic.downloads import LARGE, downloaded
from wfst_asr.acoustic.neural import NeuralScorer
from wfst_asr.acoustic.whisper.networks import Whisper
from wfst_asr.acoustic.whisper.scorer import WhisperScorer
from wfst_asr.corpus import Corpus
from wfst_asr.errors import ModelError
from wfst_asr.features import FRAME_RATE
from wfst_asr.io.files import PathLike
from wfst_asr.model import tuning as tunings
from wfst_asr.model.calibration import Calibration
from wfst_asr.model.files import read_model, save_model
from wfst_asr.model.model import Model
from wfst_asr.model.policy import LARGE_POLICY, NEURAL_POLICY
from wfst_asr.progress import Progress, silent
from wfst_asr.recognizer.vocabulary import Vocabulary
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.calibrate import calibrated
from wfst_asr.train.neural.batches import STREAMING, WHOLE_UTTERANCES, Batches
from wfst_asr.train.neural.device import choose_device
from wfst_asr.train.neural.export import dequantised, export, plain_targets
from wfst_asr.train.neural.fit import Schedule, fit
from wfst_asr.train.neural.frozen import EncodedBatches, FrozenEncoderHead
from wfst_asr.train.neural.network import Head, TiedStateNetwork
from wfst_asr.train.neural.targets import read_examples, write_examples
from wfst_asr.train.neural.teacher import teacher_named
from wfst_asr.train.work_folder import work_folder
from wfst_asr.workers import LOCAL, Workers

log = logging.getLogger("wfst_asr")

DEFAULT_ENCODER = "openai/whisper-tiny"
_GROUP = 200
_PASSES = 5
_FINE_TUNING_PACE = 0.15
_CPU_BATCH_SECONDS, _GPU_BATCH_SECONDS = 36, 288


def train_neural(
    corpus: Corpus,
    output: PathLike,
    base: Model,
    vocabulary: Vocabulary | None = None,
    *,
    encoder: str | None = None,
    teacher: str | None = None,
    noise: Sequence[PathLike] = (),
    rooms: Sequence[PathLike] = (),
    steps: int | None = None,
    batch: int | None = None,
    device: str = "auto",
    seed: int = 0,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> Model:
    """Train a network on the states of `base`, which aligns the corpus. Each step sees `batch` seconds of audio.

    The network starts from the Whisper `encoder`. If none is named and `base` is neural, that is fine-tuned.
    The encoder `large` stays frozen, and only a head is trained. `teacher` transcribes what has no words.
    """
    if base.scorer.frame_rate != FRAME_RATE or base.acoustics.pieces:
        raise ModelError(f"'{base.name}' has no tied states to learn")
    vocabulary, acoustics = vocabulary or Vocabulary(), replace(base.acoustics, word_cost=tunings.NEURAL_WORD_COST)
    device, surroundings = choose_device(device), Surroundings.read(noise, rooms)
    batch = batch or (_CPU_BATCH_SECONDS if device == "cpu" else _GPU_BATCH_SECONDS)
    frozen = Whisper.of(downloaded(LARGE)) if encoder == LARGE else None
    tuned = base.scorer if isinstance(base.scorer, NeuralScorer) and not encoder else None
    settings = acoustics.fingerprint, base.name, vocabulary.lexicon.to_text(), encoder, teacher, seed
    with work_folder(output, corpus.utterances, settings) as folder:
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)
        shape = acoustics.topology.unit_count, len(acoustics.plain_units)
        network: Head
        if tuned or frozen:
            network = dequantised(tuned, *shape) if tuned else FrozenEncoderHead(*shape)
        else:
            network = TiedStateNetwork.from_whisper(encoder or DEFAULT_ENCODER, *shape)
        labeller = teacher_named(teacher, device) if teacher else None
        files = aligned(
            corpus, folder, partial(write_examples, base, vocabulary.pronouncer(base), labeller), workers, progress
        )
        silence = int(np.median(acoustics.plain_hmms[acoustics.phones.silence, :-1]))
        batches = Batches(
            files, surroundings, silence, batch * FRAME_RATE, seed, WHOLE_UTTERANCES if frozen else STREAMING
        )
        corpus.require(batches.examples)
        log.info("learning from %.1f hours of speech, on %s", batches.steps_in_a_pass * batch / 3600, device)

        steps = steps or max(round(_PASSES * batches.steps_in_a_pass), 100)
        shown = EncodedBatches.of(batches, frozen, steps, folder, workers, progress) if frozen else batches
        with progress("Training", steps) as advance:

            def report(step: int, loss: float | None) -> None:
                if loss is not None:
                    log.info("step %d of %d: log likelihood %.3f a frame", step, steps, -loss)
                advance()

            schedule = Schedule(steps, _FINE_TUNING_PACE if tuned else 1.0)
            counts = fit(network, shown, plain_targets(acoustics), schedule, device, folder / "checkpoint", report)
        scorer = export(network, counts, acoustics).boosted(acoustics.silence_units, tunings.NEURAL_SILENCE_BOOST)
        if tuned:  # the old priors hold for all that the new recordings lack
            scorer = replace(
                scorer, log_priors=np.logaddexp(scorer.log_priors, tuned.log_priors) - np.float32(np.log(2))
            )
        lexicon = base.read_lexicon if not vocabulary.lexicon else lambda: vocabulary.pronouncer(base).lexicon
        model = Model(
            str(output),
            WhisperScorer(scorer, frozen) if frozen else scorer,
            acoustics,
            lexicon,
            tunings.LARGE if frozen else tunings.NEURAL,
            Calibration.built_in(LARGE if frozen else "en-us"),
            policy=LARGE_POLICY if frozen else NEURAL_POLICY,
        )
        usable = [one for one in corpus.utterances if one.words and one.id not in corpus.skipped]
        save_model(calibrated(model, usable, seed), output)
    return read_model(Path(output))


def aligned(corpus: Corpus, folder: Path, write: partial[None], workers: Workers, progress: Progress) -> list[Path]:
    """The files of its examples."""
    starts = range(0, len(corpus.utterances), _GROUP)
    tasks = [(folder / f"targets-{start}", corpus.utterances[start : start + _GROUP]) for start in starts]
    with progress("Aligning", len(tasks)) as advance:
        for (path, _), _ in zip(tasks, workers.map(write, tasks), strict=True):
            corpus.skipped |= read_examples(path)[1]
            advance()
    return [path for path, _ in tasks]
