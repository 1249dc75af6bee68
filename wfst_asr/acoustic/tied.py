"""Phonetically tied mixtures: the units of a phone weigh the same Gaussians differently."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wfst_asr.acoustic.gaussians import coefficients, exp_below_peak, powers
from wfst_asr.arrays import Array, offsets
from wfst_asr.kernels import vector_kernel

SMALLEST_VARIANCE = 1e-4


@dataclass(frozen=True, eq=False)
class TiedMixtures:
    """The features are cut into streams, whose likelihoods multiply."""

    means: Array
    variances: Array
    """Both [codebooks, streams, Gaussians, dimensions of a stream]."""
    weights: Array
    """[streams, units, Gaussians]."""
    codebook: Array
    """The codebook of each unit."""

    @cached_property
    def _coefficients(self) -> Array:
        table = coefficients(self.means, np.maximum(self.variances, SMALLEST_VARIANCE))
        table[(self.variances < SMALLEST_VARIANCE).any(axis=-1)] = np.r_[np.zeros(table.shape[-1] - 1), -1e6]
        return table

    def for_units(self, units: Array) -> Callable[[Array], Array]:
        """A function from features to the log likelihoods of these units alone."""
        order = np.argsort(self.codebook[units], kind="stable")
        weights, books = self.weights.take(units[order], axis=1), self.codebook[units]
        first = offsets(np.bincount(books, minlength=len(self.means)))

        def score(features: Array) -> Array:
            streams = np.ascontiguousarray(self._streams(features).transpose(1, 2, 0))
            likelihoods, peaks = _mix(streams, self._coefficients, weights, first, order)
            return _add_peaks(np.log(likelihoods, out=likelihoods), peaks, books)

        return score

    def moved(self, shifts: Array) -> TiedMixtures:
        """With the means of each unit moved by its row of `shifts`. Units that share a codebook must agree."""
        by_codebook = np.zeros((len(self.means), shifts.shape[1]), np.float32)
        by_codebook[self.codebook] = shifts
        return replace(self, means=self.means + by_codebook.reshape(len(self.means), -1, 1, self.means.shape[-1]))

    def moments(self, features: Array, units: Array) -> tuple[Array, Array]:
        """For each frame and its unit, the expected 1 / variance and mean / variance of the Gaussian."""
        streams, size = self._streams(features), self.means.shape[-1]
        expected = np.empty_like(streams)
        for book in np.unique(self.codebook[units]):
            rows, table = self.codebook[units] == book, self._coefficients[book]
            densities = streams[rows].transpose(1, 0, 2) @ table.transpose(0, 2, 1)
            shares = np.exp(densities - densities.max(axis=2, keepdims=True)) * self.weights[:, units[rows]]
            expected[rows] = (shares / shares.sum(axis=2, keepdims=True) @ table).transpose(1, 0, 2)
        return -2 * expected[..., :size].reshape(features.shape), expected[..., size:-1].reshape(features.shape)

    def _streams(self, features: Array) -> Array:
        return powers(features.reshape(len(features), self.means.shape[1], self.means.shape[3]))


@vector_kernel
def _mix(streams: Array, table: Array, weights: Array, first: Array, order: Array) -> tuple[Array, Array]:
    """Likelihoods [units, frames], each divided by exp(peak) of its codebook, and those peaks."""
    frames = streams.shape[2]
    likelihoods, peaks = np.ones((len(order), frames), np.float32), np.zeros((len(table), frames), np.float32)
    densities, peak = np.empty((table.shape[2], frames), np.float32), np.empty(frames, np.float32)
    for book in range(len(table)):
        if first[book] == first[book + 1]:
            continue
        for stream in range(len(streams)):
            np.dot(table[book, stream], streams[stream], densities)
            exp_below_peak(densities, peak)
            mixed = np.dot(weights[stream, first[book] : first[book + 1]], densities)
            for row in range(len(mixed)):
                product = likelihoods[order[first[book] + row]]
                for frame in range(frames):
                    product[frame] *= mixed[row, frame]
            for frame in range(frames):
                peaks[book, frame] += peak[frame]
    return likelihoods, peaks


@vector_kernel
def _add_peaks(logs: Array, peaks: Array, books: Array) -> Array:
    """Also transposes, sixteen units at a time so that both sides stay in the cache."""
    scores = np.empty((logs.shape[1], len(logs)), np.float32)
    for low in range(0, len(logs), 16):
        for frame in range(logs.shape[1]):
            for unit in range(np.uint32(low), np.uint32(min(low + 16, len(logs)))):
                scores[frame, np.uint32(unit)] = logs[np.uint32(unit), frame] + peaks[np.uint32(books[unit]), frame]
    return scores
