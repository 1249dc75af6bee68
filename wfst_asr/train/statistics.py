"""The expectation step: jobs that each read one shard and return sums. They can run anywhere, and twice."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfst_asr.acoustic.classical import SPLICE_REACH, ClassicalScorer
from wfst_asr.acoustic.discrete import DiscreteOutputs
from wfst_asr.acoustic.gaussians import powers
from wfst_asr.acoustic.mixtures import Mixtures
from wfst_asr.arrays import Array
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.corpus import Utterance
from wfst_asr.decoder.forward import forward_backward
from wfst_asr.errors import AudioError, CorpusError
from wfst_asr.features.cepstra import loud_frames, spliced
from wfst_asr.graph.network import Network
from wfst_asr.kernels import vector_kernel
from wfst_asr.model.tuning import TRANSITION_SCALE
from wfst_asr.phones import POSITIONS
from wfst_asr.train.forced import best_states, contexts_of, transcript_network
from wfst_asr.train.shards import WORK, Shard, Utterances
from wfst_asr.train.tree import ContextSums

Sums = dict[str, Array]

_MISFIT = "the recording is too short for its transcript, or does not fit it"


class Occupied(NamedTuple):
    """Which units account for which frames, and how much."""

    features: Array
    frames: Array
    units: Array
    weights: Array
    stays: Array
    log_likelihood: float | None = None


@dataclass(frozen=True, eq=False)
class Job:
    scorer: ClassicalScorer
    acoustics: Acoustics
    alignment: int | None
    """The step whose Viterbi alignment to use. With none, sum over all paths."""
    perturbed: bool = False
    """Whether to count the utterances at other speeds. They borrow the alignment of the utterance as spoken."""

    def align(self, shard: Shard) -> dict[str, str]:
        """Store each frame's triphone and state, which mean the same under any tying. Returns what it skipped."""
        assert self.alignment is not None
        rows, skipped = [np.zeros((0, 6), np.int32)], {}
        utterances, start = shard.read(self.scorer.front_end), 0
        for utterance, features in utterances.split(self._features(utterances)):
            network = self._network(shard, utterance)
            scores = list(self.scorer.feature_scores(features, network.units))
            try:
                path = best_states(network, scores.__iter__, TRANSITION_SCALE)
                rows.append(np.c_[start + np.arange(len(features)), contexts_of(path, self.acoustics)])
            except CorpusError:
                skipped[utterance.id] = _MISFIT
            start += len(features)
        WORK.save(shard.alignment_path(self.alignment), {}, {"rows": np.concatenate(rows, dtype=np.int32)})
        return skipped

    def speech_and_silence(self, shard: Shard) -> Sums:
        """Sums for the quiet frames and for the loud ones: all that a flat start knows."""
        utterances = self._utterances(shard)
        loud = np.concatenate([loud_frames(cepstra) for _, cepstra in utterances.split(utterances.cepstra)])
        return {"sums": _summed(powers(self._features(utterances)), loud, 2)}

    def outputs(self, shard: Shard, *, mllt: bool = False) -> Sums:
        """Sums for each Gaussian or code, and for the transitions; with `mllt`, for MLLT too."""
        found, outputs, count = self._occupied(shard), self.scorer.outputs, self.acoustics.topology.unit_count
        sums = {"stays": found.stays, "frames": np.bincount(found.units, found.weights, count)}
        if isinstance(outputs, DiscreteOutputs):
            codes, table = outputs.quantise(found.features)[found.frames], outputs.log_probabilities
            sums["sums"] = np.bincount(codes.astype(np.int64) * count + found.units, found.weights, table.size).reshape(
                table.shape
            )
            likelihood = float(table[codes, found.units] @ found.weights)
        else:
            assert isinstance(outputs, Mixtures)
            sums["sums"], likelihood, likeliest = outputs.sums(found.features, found.frames, found.units, found.weights)
            if mllt:  # the likeliest Gaussian of every other frame says nearly all
                chosen = np.flatnonzero(found.weights > 0.4)[::2]
                offsets = found.features[found.frames[chosen]] - outputs.means[likeliest[chosen]].astype(np.float32)
                precisions = (1 / outputs.variances[likeliest[chosen]]).astype(np.float32)
                sums["squares"] = np.stack([(offsets.T * column) @ offsets for column in precisions.T]).astype(
                    np.float64
                )
                sums["mllt_frames"] = np.array(len(chosen))
        return sums | {"likelihood": np.array(likelihood if found.log_likelihood is None else found.log_likelihood)}

    def units(self, shard: Shard) -> Sums:
        """Sums for one Gaussian a unit. These need no scores, so they carry training across a change of model."""
        found = self._occupied(shard)
        count = self.acoustics.topology.unit_count
        return {"sums": _summed(powers(found.features[found.frames]), found.units, count), "stays": found.stays}

    def spliced(self, shard: Shard) -> Sums:
        """Sums for LDA, with units as classes."""
        utterances = self._utterances(shard)
        frames, units, _ = self._aligned_units(shard, utterances)
        wide = utterances.mapped(lambda cepstra: spliced(cepstra, SPLICE_REACH).reshape(len(cepstra), -1))
        speech = ~np.isin(units, self.acoustics.silence_units) | (frames % 8 == 0)  # silence would swamp the rest
        wide, units, count = wide[frames[speech]], units[speech], self.acoustics.topology.unit_count
        return {
            "counts": np.bincount(units, minlength=count),
            "sums": _summed(wide, units, count),
            "scatter": (wide.T @ wide).astype(np.float64),
        }

    def contexts(self, shard: Shard) -> ContextSums:
        utterances = self._utterances(shard)
        frames, rows = self._rows(shard, utterances)
        left, label, right, state, _ = rows.T
        contexts = np.c_[(label - 1) // POSITIONS, state, left, (label - 1) % POSITIONS, right]
        return merged(ContextSums(contexts, powers(self._features(utterances)[frames])))

    def sample(self, shard: Shard, every: int) -> Array:
        return self._features(shard.read(self.scorer.front_end))[::every]

    def _network(self, shard: Shard, utterance: Utterance) -> Network:
        words = utterance.words or ()
        return transcript_network(words, [shard.spoken[word] for word in words], self.acoustics)

    def _utterances(self, shard: Shard) -> Utterances:
        return shard.read(self.scorer.front_end, perturbed=self.perturbed)

    def _features(self, utterances: Utterances) -> Array:
        return utterances.mapped(self.scorer.features)

    def _rows(self, shard: Shard, utterances: Utterances) -> tuple[Array, Array]:
        """The frames that have an alignment, and a row of `contexts_of` for each."""
        assert self.alignment is not None
        with WORK.load(shard.alignment_path(self.alignment)) as (_, arrays):
            row_of = np.full(len(utterances.cepstra), -1)
            row_of[arrays["rows"][:, 0]] = np.arange(len(arrays["rows"]))
            borrowed = row_of[utterances.origins()]
            frames = np.flatnonzero(borrowed >= 0)
            return frames, arrays["rows"].take(borrowed[frames], axis=0)[:, 1:]

    def _aligned_units(self, shard: Shard, utterances: Utterances) -> tuple[Array, Array, Array]:
        frames, rows = self._rows(shard, utterances)
        left, label, right, state, stayed = rows.T
        table = self.acoustics.tying.hmm_of
        return (
            frames,
            self.acoustics.topology.hmms[table[left % table.shape[0], label, right % table.shape[2]], state],
            stayed,
        )

    def _occupied(self, shard: Shard) -> Occupied:
        utterances, count = self._utterances(shard), self.acoustics.topology.unit_count
        all_features = self._features(utterances)
        if self.alignment is not None:
            frames, units, stayed = self._aligned_units(shard, utterances)
            return Occupied(
                all_features,
                frames.astype(np.int64),
                units.astype(np.int64),
                np.ones(len(units)),
                np.bincount(units, stayed, count),
            )
        start, stays, total = 0, np.zeros(count), 0.0
        parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
        for utterance, features in utterances.split(all_features):
            first, start = start, start + len(features)
            network = self._network(shard, utterance)
            scores = np.concatenate(list(self.scorer.feature_scores(features, network.units)))
            try:
                found = forward_backward(network, scores, graph_scale=1 / TRANSITION_SCALE)
            except AudioError:  # too long for the dense passes; it joins in at the next Viterbi alignment
                continue
            if found:
                frames, columns = np.nonzero(found.posteriors > 1e-3)
                parts.append(
                    (first + frames, network.units[columns].astype(np.int64), found.posteriors[frames, columns])
                )
                stays[network.units] += found.stays
                total += found.log_likelihood
        frames, units, weights = map(np.concatenate, zip(*parts, strict=True))
        return Occupied(all_features, frames, units, weights, stays, total)


def merged(*parts: ContextSums) -> ContextSums:
    """With one row for each context."""
    contexts, sums = map(np.concatenate, zip(*parts, strict=True))
    keys = np.ravel_multi_index(tuple(contexts.T), contexts.max(axis=0, initial=0) + 1)
    _, first, row = np.unique(keys, return_index=True, return_inverse=True)
    return ContextSums(contexts[first], _summed(sums.astype(np.float32), row, len(first)))


def _summed(vectors: Array, classes: Array, count: int) -> Array:
    """For each class, the sum of its rows of `vectors`."""
    sums = np.zeros((count, vectors.shape[1]))
    _add_rows(vectors, classes.astype(np.int64), sums)
    return sums


@vector_kernel
def _add_rows(vectors: Array, classes: Array, sums: Array) -> None:
    for row in range(len(classes)):
        for term in range(vectors.shape[1]):
            sums[classes[row], term] += vectors[row, term]
