"""Taking the steps of a recipe, one after another."""

from __future__ import annotations

import json
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

import numpy as np

from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.discrete import DiscreteOutputs
from wfst_asr.acoustic.mixtures import Mixtures
from wfst_asr.arrays import Array
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.errors import CorpusError
from wfst_asr.features.cepstra import FrontEnd
from wfst_asr.hmm import Topology
from wfst_asr.io.files import atomic_path
from wfst_asr.lexicon.lexicon import Lexicon
from wfst_asr.model.files import read_model, save_model
from wfst_asr.model.model import Model
from wfst_asr.model.tuning import TRANSITION_SCALE
from wfst_asr.progress import Progress
from wfst_asr.train import estimate
from wfst_asr.train.recipe import Recipe, Step
from wfst_asr.train.shards import Shard
from wfst_asr.train.statistics import Job, Sums, merged
from wfst_asr.train.transforms import lda, maximise_rows
from wfst_asr.train.tree import tie_states
from wfst_asr.workers import Workers

log = logging.getLogger("wfst_asr")

_DIMENSIONS = 40
_VARIANCE_SMOOTHING = 20.0
_LEAST_LEAF_FRAMES = 60
_CODEBOOK_SAMPLE = 60_000
_SAMPLE_FRAMES = 50_000


class Run:
    """A model in training."""

    def __init__(
        self,
        recipe: Recipe,
        shards: Sequence[Shard],
        workers: Workers,
        front_end: FrontEnd,
        acoustics: Acoustics,
        speech_frames: int,
    ) -> None:
        self.recipe, self.shards, self.workers, self.speech_frames = recipe, shards, workers, speech_frames
        untrained = np.ones((acoustics.topology.unit_count, 1 + 6 * front_end.coefficients))
        self.scorer, self.acoustics = ClassicalScorer(front_end, estimate.single_gaussians(untrained)), acoustics
        self.alignment: int | None = None
        self._corpus, self._perturbed = shards, False

    def follow(self, steps: Sequence[Step], folder: Path, progress: Progress) -> dict[str, str]:
        """Take the steps that no earlier run has, saving after each. Returns the utterances that did not fit."""
        marker, done, misfits = folder / "progress.json", 0, {}
        if marker.exists():
            done, self.alignment, misfits = json.loads(marker.read_text())
            saved = read_model(folder / f"step-{done}")
            assert isinstance(saved.scorer, ClassicalScorer)
            self.scorer, self.acoustics = saved.scorer, saved.acoustics
            log.info("resuming after step %d of %d", done, len(steps))
        with progress("Training", len(steps) - done) as advance:
            for number, step in enumerate(steps[done:], done + 1):
                every = max(self.speech_frames // _SAMPLE_FRAMES, 1) if step.data == "sample" else 1
                self.shards, self._perturbed = self._corpus[::every], step.data == "perturbed"
                if step.action == "align":
                    self.alignment = number
                    misfits = {
                        name: why
                        for found in self.workers.map(self._job().align, self.shards)
                        for name, why in found.items()
                    }
                elif (likelihood := self._take(step, np.random.default_rng([self.recipe.seed, number]))) is not None:
                    log.info(
                        "step %d of %d, %s: log likelihood %.3f a frame", number, len(steps), step.action, likelihood
                    )
                save_model(Model("", self.scorer, self.acoustics, Lexicon), folder / f"step-{number}")
                with atomic_path(marker) as scratch:
                    scratch.write_text(json.dumps([number, self.alignment, misfits]))
                shutil.rmtree(folder / f"step-{number - 1}", ignore_errors=True)
                for old in set(folder.glob("alignment-*")) - set(folder.glob(f"alignment-{self.alignment}-*")):
                    old.unlink()
                advance()
        return misfits

    def _take(self, step: Step, random: np.random.Generator) -> float | None:
        """Returns the log likelihood of a frame before the step, where the step measures it."""
        match step.action:
            case "flat start":
                quiet, loud = self._sum(self._job().speech_and_silence)["sums"]
                silent_unit = np.isin(np.arange(self.acoustics.topology.unit_count), self.acoustics.silence_units)
                self._set_outputs(estimate.single_gaussians(np.where(silent_unit[:, None], quiet, loud + 0.2 * quiet)))
            case "sum over paths" | "estimate":
                return self._reestimate(
                    self._sum(self._job(aligned=step.action == "estimate").outputs), step.gaussians, random
                )
            case "MLLT":
                self._mllt(self._sum(partial(self._job(aligned=self.recipe.method == "viterbi").outputs, mllt=True)))
            case "project":
                sums = self._sum(self._job().spliced)
                self.scorer = replace(
                    self.scorer, projection=lda(sums["counts"], sums["sums"], sums["scatter"], _DIMENSIONS)
                )
                self._start_afresh()
            case "tie":
                seen = reduce(merged, self.workers.map(self._job().contexts, self.shards))
                right, least = self.recipe.units == "tri", _LEAST_LEAF_FRAMES
                tying, hmms = tie_states(
                    self.acoustics.phones,
                    int((self.acoustics.plain_hmms[0] >= 0).sum()),
                    seen,
                    right=right,
                    leaves=step.gaussians,
                    least_frames=least,
                )
                self.acoustics = replace(
                    self.acoustics, tying=tying, topology=Topology.left_to_right(hmms, np.full(hmms.max() + 1, 0.5))
                )
                self._start_afresh()
            case "quantise":
                every = self.speech_frames // _CODEBOOK_SAMPLE + 1
                points = np.concatenate(list(self.workers.map(partial(self._job().sample, every=every), self.shards)))
                spread = (
                    np.ones(points.shape[1], np.float32)
                    if self.scorer.projection is not None
                    else points.std(axis=0) + 1e-6
                )
                table = np.zeros((self.recipe.codebook, self.acoustics.topology.unit_count), np.float32)
                self._set_outputs(
                    DiscreteOutputs(spread, estimate.codebook(points / spread, self.recipe.codebook, random), table)
                )
        return None

    def _reestimate(self, sums: Sums, gaussians: int, random: np.random.Generator) -> float:
        if not sums["frames"].sum():
            raise CorpusError("no recording fits its transcript; each needs at least 30 ms for every phone")
        outputs = self.scorer.outputs
        if isinstance(outputs, DiscreteOutputs):
            self._set_outputs(
                replace(outputs, log_probabilities=estimate.code_log_probabilities(sums["sums"], outputs.codebook))
            )
        else:
            assert isinstance(outputs, Mixtures)
            outputs = estimate.reestimated(outputs, sums["sums"], _VARIANCE_SMOOTHING)
            self._set_outputs(estimate.split(outputs, sums["sums"][:, -1], gaussians, random) if gaussians else outputs)
        self._set_transitions(sums["stays"], sums["frames"])
        return float(sums["likelihood"] / sums["frames"].sum())

    def _mllt(self, sums: Sums) -> None:
        """MLLT: turn the feature space so that diagonal Gaussians lose least."""
        outputs, projection, size = self.scorer.outputs, self.scorer.projection, len(sums["squares"])
        assert isinstance(outputs, Mixtures) and projection is not None
        if sums["mllt_frames"] < 10 * size:  # too few frames would be flattened along some direction
            return
        turn = maximise_rows(
            np.eye(size), sums["squares"] + np.eye(size), np.zeros((size, size)), float(sums["mllt_frames"]) + 1
        ).T
        self.scorer = replace(
            self.scorer,
            projection=(projection @ turn).astype(np.float32),
            outputs=replace(outputs, means=outputs.means @ turn),
        )

    def _start_afresh(self) -> None:
        sums = self._sum(self._job().units)
        self._set_outputs(estimate.single_gaussians(sums["sums"]))
        self._set_transitions(sums["stays"], sums["sums"][:, -1])

    def _set_outputs(self, outputs: Mixtures | DiscreteOutputs) -> None:
        self.scorer = replace(self.scorer, outputs=outputs)

    def _set_transitions(self, stays: Array, frames: Array) -> None:
        stay = estimate.stay_probabilities(stays, frames)
        topology = Topology.left_to_right(self.acoustics.topology.hmms[:, :-1], stay, scale=TRANSITION_SCALE)
        self.acoustics = replace(self.acoustics, topology=topology)

    def _job(self, *, aligned: bool = True) -> Job:
        return Job(self.scorer, self.acoustics, self.alignment if aligned else None, self._perturbed)

    def _sum(self, job: Callable[[Shard], Sums]) -> Sums:
        return reduce(
            lambda total, more: {name: total[name] + more[name] for name in total}, self.workers.map(job, self.shards)
        )
