"""Continuous mixtures: each unit has diagonal Gaussians of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wfst_asr.acoustic.gaussians import coefficients, exp_below_peak, powers
from wfst_asr.arrays import Array, offsets, ranges
from wfst_asr.kernels import vector_kernel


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

    def prepared(self, features: Array) -> Array:
        """The work that all units share."""
        return powers(features)

    def for_units(self, units: Array) -> Callable[[Array], Array]:
        """A function from `prepared` features to the log likelihoods of these units alone."""
        counts = np.diff(self.first)[units]
        table, first = self.coefficients[ranges(self.first[units], counts)], offsets(counts)

        def score(terms: Array) -> Array:
            sums, peaks = _sum_by_unit(table @ terms.T, first)
            return np.ascontiguousarray((np.log(sums) + peaks).T)

        return score

    def moments(self, features: Array, units: Array) -> tuple[Array, Array]:
        """For each frame and its unit, the expected 1 / variance and mean / variance of the Gaussian."""
        expected = np.zeros((len(units), self.coefficients.shape[1]), np.float32)
        _expect(features, self.coefficients, self.first, units, expected)
        return -2 * expected[:, : features.shape[1]], expected[:, features.shape[1] : -1]

    def moved(self, shifts: Array) -> Mixtures:
        """With the means of each unit moved by its row of `shifts`."""
        return replace(self, means=self.means + shifts.repeat(np.diff(self.first), axis=0))

    def sums(self, features: Array, frames: Array, units: Array, weights: Array) -> tuple[Array, float, Array]:
        """Divide each weighted pair of a frame and a unit among the unit's Gaussians.

        Returns each Gaussian's sums of x², x and 1, the log likelihood, and the likeliest Gaussian of each pair.
        """
        sums, likeliest = np.zeros(self.coefficients.shape), np.empty(len(units), np.int64)
        likelihood = _accumulate(features, self.coefficients, self.first, frames, units, weights, sums, likeliest)
        return sums, likelihood, likeliest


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
def _share_out(frame: Array, table: Array, terms: Array, shares: Array) -> tuple[float, int]:
    """Fill `terms` with x², x and 1, and `shares` with the posterior of each row. Returns the score and best row."""
    best, peak, total, plain = 0, np.float32(-1e30), np.float32(0), terms[len(frame) :]
    for term in range(len(frame)):
        terms[term] = frame[term] * frame[term]
    for term in range(len(frame)):
        plain[term] = frame[term]
    terms[-1] = 1
    for row in range(len(table)):
        density = table[row, -1]
        for term in range(len(terms) - 1):
            density += terms[term] * table[row, term]
        shares[row], best, peak = density, row if density > peak else best, max(peak, density)
    for row in range(len(table)):
        shares[row] = np.exp(shares[row] - peak) if shares[row] > peak - 10 else 0
        total += shares[row]
    for row in range(len(table)):
        shares[row] /= total
    return peak + np.log(total), best


@vector_kernel
def _accumulate(
    features: Array,
    table: Array,
    first: Array,
    frames: Array,
    units: Array,
    weights: Array,
    sums: Array,
    likeliest: Array,
) -> float:
    terms, shares, likelihood = np.empty(table.shape[1], np.float32), np.empty(len(table), np.float32), 0.0
    for pair in range(len(frames)):
        low, high = first[units[pair]], first[units[pair] + 1]
        score, best = _share_out(features[frames[pair]], table[low:high], terms, shares)
        likelihood, likeliest[pair] = likelihood + weights[pair] * score, low + best
        for gaussian in range(low, high):
            weight = weights[pair] * shares[gaussian - low]
            if weight > 1e-4:
                own = sums[gaussian]
                for term in range(len(terms)):
                    own[term] += weight * terms[term]
    return likelihood


@vector_kernel
def _expect(features: Array, table: Array, first: Array, units: Array, expected: Array) -> None:
    terms, shares = np.empty(table.shape[1], np.float32), np.empty(len(table), np.float32)
    for frame in range(len(units)):
        own = table[first[units[frame]] : first[units[frame] + 1]]
        _share_out(features[frame], own, terms, shares)
        for row in range(len(own)):
            for term in range(len(terms)):
                expected[frame, term] += shares[row] * own[row, term]
