"""Training a classical model from recordings and their words, with no boundaries given."""

from __future__ import annotations

import json
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import numpy as np

from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.discrete import DiscreteOutputs
from wfst_asr.acoustic.mixtures import Mixtures
from wfst_asr.audio import sample_rate_of
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.corpus import Corpus
from wfst_asr.errors import CorpusError, some_of
from wfst_asr.files import PathLike, write_text
from wfst_asr.hmm import Topology
from wfst_asr.kernels import Array
from wfst_asr.lexicon.lexicon import Lexicon
from wfst_asr.progress import Progress, silent
from wfst_asr.recognizer import tunings
from wfst_asr.recognizer.model import TRANSITION_SCALE, Model, Pronunciations
from wfst_asr.recognizer.model_files import english_dictionary, read_model, save_model
from wfst_asr.train import estimate, inventory
from wfst_asr.train.recipe import Recipe, Step, plan
from wfst_asr.train.shards import Shard, make_shards
from wfst_asr.train.statistics import Job, Sums, merged
from wfst_asr.train.transforms import lda, maximise_rows
from wfst_asr.train.tree import tie_states
from wfst_asr.train.workshop import workshop
from wfst_asr.workers import LOCAL, Workers

log = logging.getLogger("wfst_asr")

_SPEEDS = (1.0,)
_MEAN_PRIOR_FRAMES = 100
_DIMENSIONS = 40
_VARIANCE_SMOOTHING = 20.0
_LEAST_LEAF_FRAMES = 60
_CODEBOOK_SAMPLE = 60_000


def train(
    corpus: Corpus,
    output: PathLike,
    lexicon: Pronunciations | None = None,
    recipe: Recipe | None = None,
    *,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> Model:
    """Train a model and save it in `output`. Utterances that cannot be used are added to `corpus.skipped`.

    Without a lexicon, phone models use the English dictionary. Run again after a kill, it resumes.
    """
    recipe = recipe or Recipe()
    own = (
        inventory.whole_words(corpus)
        if recipe.units == "word"
        else Lexicon().over(english_dictionary() if lexicon is None else lexicon).without_stress()
    )
    utterances, spoken, guessed = inventory.pronounce_corpus(corpus, own)
    if guessed:
        log.warning("guessed how to say %d word(s) missing from the lexicon: %s", len(guessed), some_of(guessed, 8))
    _check_any(utterances, corpus)
    front_end = recipe.front_end(
        recipe.rate or (8_000 if np.median([sample_rate_of(one.path) for one in utterances[:50]]) < 16_000 else 16_000)
    )

    with workshop(
        output, utterances, (recipe, own.to_text(), recipe.units == "word" and lexicon and len(lexicon))
    ) as folder:
        shards, takes, total = [], [], np.zeros(front_end.coefficients)
        everything = make_shards(utterances, spoken, folder)
        with progress("Reading audio", len(everything)) as advance:
            for shard, summary in zip(
                everything,
                workers.map(partial(Shard.extract, front_end=front_end, speeds=_SPEEDS), everything),
                strict=True,
            ):
                corpus.skipped |= summary["skipped"]
                shards += [shard] * bool(summary["takes"])
                takes += [
                    (shard.utterances[number].words or (), frames, loud) for number, _, frames, loud in summary["takes"]
                ]
                total += summary["sum"]
                advance()
        _check_any(takes, corpus)
        mean = total / sum(frames for _, frames, _ in takes)
        front_end = replace(front_end, mean_prior=tuple(mean.tolist()), mean_prior_frames=_MEAN_PRIOR_FRAMES)
        own_states = (
            inventory.word_states([(words, loud) for words, _, loud in takes], lexicon, recipe.states)
            if recipe.units == "word"
            else {}
        )
        acoustics = inventory.plain_acoustics(
            own.phones(), recipe.states, own_states, in_context=recipe.units in ("di", "tri")
        )
        speech_frames = sum(loud for _, _, loud in takes) // len(_SPEEDS)
        untrained = estimate.single_gaussians(np.ones((acoustics.topology.unit_count, 1 + 6 * front_end.coefficients)))
        run = _Run(recipe, shards, workers, corpus, ClassicalScorer(front_end, untrained), acoustics, speech_frames)
        run.follow(plan(recipe, speech_frames, acoustics.topology.unit_count), folder, progress)
        tuning, word_cost = tunings.TRAINED_DISCRETE if recipe.outputs == "discrete" else tunings.TRAINED
        save_model(
            Model(str(output), run.scorer, replace(run.acoustics, word_cost=word_cost), lambda: own, tuning), output
        )
    return read_model(Path(output))


def _check_any(usable: Sequence[object], corpus: Corpus) -> None:
    if not usable:
        raise CorpusError(
            f"no utterance can be trained on: {some_of((f'{name} ({why})' for name, why in corpus.skipped.items()), 3)}"
        )


@dataclass
class _Run:
    recipe: Recipe
    shards: Sequence[Shard]
    workers: Workers
    corpus: Corpus
    scorer: ClassicalScorer
    acoustics: Acoustics
    speech_frames: int
    alignment: int | None = None

    def follow(self, steps: Sequence[Step], folder: Path, progress: Progress) -> None:
        marker, done, misfits = folder / "progress.json", 0, {}
        if marker.exists():
            done, self.alignment, misfits = json.loads(marker.read_text())
            saved = read_model(folder / f"step-{done}")
            assert isinstance(saved.scorer, ClassicalScorer)
            self.scorer, self.acoustics = saved.scorer, saved.acoustics
            log.info("resuming after step %d of %d", done, len(steps))
        with progress("Training", len(steps) - done) as advance:
            for number, step in enumerate(steps[done:], done + 1):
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
                write_text(marker, json.dumps([number, self.alignment, misfits]))
                shutil.rmtree(folder / f"step-{number - 1}", ignore_errors=True)
                for old in set(folder.glob("alignment-*")) - set(folder.glob(f"alignment-{self.alignment}-*")):
                    old.unlink()
                advance()
        self.corpus.skipped |= misfits

    def _take(self, step: Step, random: np.random.Generator) -> float | None:
        """Returns the log likelihood of a frame before the step, where the step measures it."""
        match step.action:
            case "flat start":
                quiet, loud = self._sum(self._job().speech_and_silence)["sums"]
                silent_unit = np.isin(np.arange(self.acoustics.topology.unit_count), self.acoustics.silent_units)
                self._set_outputs(estimate.single_gaussians(np.where(silent_unit[:, None], quiet, loud + 0.2 * quiet)))
            case "sum over paths" | "estimate":
                return self._reestimate(
                    self._sum(self._job(aligned=step.action == "estimate").outputs), step.gaussians, random
                )
            case "rotate":
                self._rotate(
                    self._sum(partial(self._job(aligned=self.recipe.method == "viterbi").outputs, rotation=True))
                )
            case "project":
                sums = self._sum(self._job().spliced)
                self.scorer = replace(
                    self.scorer, projection=lda(sums["counts"], sums["sums"], sums["scatter"], _DIMENSIONS)
                )
                self._start_afresh()
            case "tie":
                seen = reduce(merged, self.workers.map(self._job().contexts, self.shards))
                right, least = self.recipe.units == "tri", _LEAST_LEAF_FRAMES * len(_SPEEDS)
                tying, hmms = tie_states(
                    self.acoustics.phones,
                    self.recipe.states,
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
                every = self.speech_frames * len(_SPEEDS) // _CODEBOOK_SAMPLE + 1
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

    def _rotate(self, sums: Sums) -> None:
        """MLLT: turn the feature space so that diagonal Gaussians lose least."""
        outputs, projection, size = self.scorer.outputs, self.scorer.projection, len(sums["squares"])
        assert isinstance(outputs, Mixtures) and projection is not None
        turn = maximise_rows(
            np.eye(size), sums["squares"] + np.eye(size), np.zeros((size, size)), float(sums["rotated"]) + 1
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
        return Job(self.scorer, self.acoustics, self.alignment if aligned else None)

    def _sum(self, job: Callable[[Shard], Sums]) -> Sums:
        return reduce(
            lambda total, more: {name: total[name] + more[name] for name in total}, self.workers.map(job, self.shards)
        )
