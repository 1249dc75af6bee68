"""Continuous mixtures: each unit has diagonal Gaussians of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wfst_asr.acoustic.gaussians import coefficients, exp_below_peak, powers
from wfst_asr.kernels import Array, offsets, ranges, vector_kernel


@dataclass(frozen=True, eq=False)
class Mixtures:
    """Unit `u` has Gaussians `first[u]` up to `first[u + 1]`."""

    first: Array
    weights: Array
    means: Array
    variances: Array

    @cached_property
    def coefficients(self) -> Array:
        """[Gaussians, 2 * dimensions + 1], the weights included."""
        table = coefficients(self.means, self.variances)
        table[:, -1] += np.log(self.weights)
        return table

    def for_units(self, units: Array) -> Callable[[Array], Array]:
        """A function from features to the log likelihoods of these units alone."""
        counts = np.diff(self.first)[units]
        table, first = self.coefficients[ranges(self.first[units], counts)], offsets(counts)

        def score(features: Array) -> Array:
            sums, peaks = _sum_by_unit(table @ powers(features).T, first)
            return np.ascontiguousarray((np.log(sums) + peaks).T)

        return score

    def moments(self, features: Array, units: Array) -> tuple[Array, Array]:
        """For each frame and its unit, the expected 1 / variance and mean / variance of the Gaussian."""
        frame, gaussian, share = self.shares(features, np.arange(len(units)), units)
        expected = np.add.reduceat(
            self.coefficients[gaussian] * share[:, None], np.flatnonzero(np.diff(frame, prepend=-1))
        )
        return -2 * expected[:, : features.shape[1]], expected[:, features.shape[1] : -1]

    def shares(self, features: Array, frames: Array, units: Array) -> tuple[Array, Array, Array]:
        """How each pair of a frame and a unit divides among the unit's Gaussians: pair, Gaussian, share."""
        counts = np.diff(self.first)[units]
        pair, gaussian = np.repeat(np.arange(len(units)), counts), ranges(self.first[units], counts)
        return pair, gaussian, _shares(powers(features), self.coefficients, frames, gaussian, offsets(counts))


@vector_kernel
def _sum_by_unit(densities: Array, first: Array) -> tuple[Array, Array]:
    sums = np.zeros((len(first) - 1, densities.shape[1]), np.float32)
    peaks = np.empty_like(sums)
    for unit in range(len(sums)):
        exp_below_peak(densities[first[unit] : first[unit + 1]], peaks[unit])
        for gaussian in range(first[unit], first[unit + 1]):
            for frame in range(densities.shape[1]):
                sums[unit, frame] += densities[gaussian, frame]
    return sums, peaks


@vector_kernel
def _shares(features: Array, table: Array, frames: Array, gaussians: Array, first: Array) -> Array:
    shares = np.empty(len(gaussians), np.float32)
    for pair in range(len(frames)):
        frame, peak, total = features[frames[pair]], np.float32(-1e30), np.float32(0)
        for index in range(first[pair], first[pair + 1]):
            row, density = table[gaussians[index]], np.float32(0)
            for term in range(len(frame)):
                density += frame[term] * row[term]
            shares[index], peak = density, max(peak, density)
        for index in range(first[pair], first[pair + 1]):
            shares[index] = np.exp(max(shares[index] - peak, np.float32(-30)))
            total += shares[index]
        for index in range(first[pair], first[pair + 1]):
            shares[index] /= total
    return shares
