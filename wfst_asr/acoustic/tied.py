"""Phonetically tied mixtures: the units of a phone weigh the same Gaussians differently."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from wfst_asr.acoustic.gaussians import coefficients, powers
from wfst_asr.arrays import Array, offsets, ranges
from wfst_asr.kernels import inner, vector_kernel

SMALLEST_VARIANCE = 1e-4
SHORTLIST = 8
"""Only this many Gaussians of a codebook count in a frame: the likeliest. PocketSphinx keeps four."""
_NUMBER_BITS, _STEPS_PER_NAT, _LEAST_DENSITY = 10, 128, -16_000
"""A Gaussian's log density and its number fit in one int32, which sorts by the density."""
MOST_GAUSSIANS = 1 << _NUMBER_BITS
_SHARES = np.exp(np.arange(0, -24, -1 / _STEPS_PER_NAT, dtype=np.float32))
_LANES, _FRAMES_AT_ONCE = 16, 64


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

    def prepared(self, features: Array) -> Array:
        """[frames, codebooks, streams, SHORTLIST]: the likeliest Gaussians. They serve for any units."""
        padded = np.pad(features, ((0, -len(features) % _FRAMES_AT_ONCE), (0, 0)))
        blocks = self._streams(padded).reshape(-1, _FRAMES_AT_ONCE, *self._coefficients.shape[1::2])
        return _shortlists(np.ascontiguousarray(blocks.transpose(0, 2, 3, 1)), self._coefficients)[: len(features)]

    def for_units(self, units: Array) -> Callable[[Array], Array]:
        """A function from `prepared` features to the log likelihoods of these units alone."""
        weights, first, places = _layout(self, units.astype(np.int64).tobytes())
        books = self.codebook[units].astype(np.uint32)

        def score(shortlists: Array) -> Array:
            likelihoods, peaks = _mix(shortlists, weights, first)
            return _add_peaks(np.log(likelihoods, out=likelihoods), places, peaks, books)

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


@lru_cache(4)
def _layout(tied: TiedMixtures, units_as_bytes: bytes) -> tuple[Array, Array, Array]:
    """The units' weights, each codebook's first place, and each unit's place.

    A codebook's places fill whole vectors. The weights are [streams, Gaussians, places] for each in turn.
    """
    units = np.frombuffer(units_as_bytes, np.int64)
    order = np.argsort(tied.codebook[units], kind="stable")
    counts = np.bincount(tied.codebook[units], minlength=len(tied.means))
    first, places = offsets(counts + -counts % _LANES), np.empty(len(units), np.uint32)
    places[order], placed = ranges(first[:-1], counts), np.zeros(first[-1], np.int64)
    placed[places] = units
    by_book = np.split(tied.weights.take(placed, axis=1).transpose(0, 2, 1), first[1:-1], axis=2)
    return np.concatenate(by_book, axis=None, out=_aligned(sum(one.size for one in by_book))), first, places


def _aligned(size: int) -> Array:
    """So that no vector lies across two lines of the cache."""
    roomy = np.empty(size + _LANES, np.float32)
    return roomy[-roomy.ctypes.data // roomy.itemsize % _LANES :][:size]


@vector_kernel
def _shortlists(blocks: Array, table: Array) -> Array:
    """From powers [blocks, streams, terms, frames]. Each frame has a lane, so the sorting needs no branch."""
    books, streams, gaussians, _ = table.shape
    found = np.empty((len(blocks) * _FRAMES_AT_ONCE, books, streams, SHORTLIST), np.int32)
    densities, best = (
        np.empty((gaussians, _FRAMES_AT_ONCE), np.float32),
        np.empty(SHORTLIST * _FRAMES_AT_ONCE, np.int32),
    )
    for block, book, stream in np.ndindex(len(blocks), books, streams):
        np.dot(table[book, stream], blocks[block, stream], densities)
        best[:] = (_LEAST_DENSITY - 100) * _STEPS_PER_NAT * MOST_GAUSSIANS
        for gaussian in range(gaussians):
            for frame in range(_FRAMES_AT_ONCE):
                key = _key(densities[gaussian, frame], gaussian)
                for rank in range(SHORTLIST):
                    held = best[rank * _FRAMES_AT_ONCE + frame]
                    best[rank * _FRAMES_AT_ONCE + frame], key = max(held, key), min(held, key)
        for frame in range(_FRAMES_AT_ONCE):
            for rank in range(SHORTLIST):
                found[block * _FRAMES_AT_ONCE + frame, book, stream, rank] = best[rank * _FRAMES_AT_ONCE + frame]
    return found


@inner
def _key(density: np.float32, gaussian: int) -> np.int32:
    steps = np.int32(np.rint(max(density, np.float32(_LEAST_DENSITY)) * np.float32(_STEPS_PER_NAT)))
    return np.int32(steps * MOST_GAUSSIANS + gaussian)


@vector_kernel
def _mix(shortlists: Array, weights: Array, first: Array) -> tuple[Array, Array]:
    """Likelihoods [frames, places], each divided by exp(peak) of its codebook, and those peaks."""
    frames, books, streams, _ = shortlists.shape
    by_place = len(weights) // max(first[-1], 1)
    likelihoods, peaks = np.ones((frames, first[-1]), np.float32), np.zeros((frames, books), np.float32)
    for book in range(books):
        low, high = first[book], first[book + 1]
        own = weights[low * by_place : high * by_place].reshape(streams, by_place // streams, high - low)
        for stream in range(streams if low < high else 0):
            for frame in range(frames):
                keys = shortlists[frame, book, stream]
                peaks[frame, book] += (keys[0] >> _NUMBER_BITS) / _STEPS_PER_NAT
                # The whole shortlist. In a tuple they stay in registers, and the loop over places vectorises.
                terms = (
                    _term(keys, 0),
                    _term(keys, 1),
                    _term(keys, 2),
                    _term(keys, 3),
                    _term(keys, 4),
                    _term(keys, 5),
                    _term(keys, 6),
                    _term(keys, 7),
                )
                for place in range(high - low):
                    mixed = np.float32(0)
                    for gaussian, share in terms:
                        mixed += share * own[stream, gaussian, place]
                    likelihoods[frame, np.uint64(low + place)] *= mixed
    return likelihoods, peaks


@inner
def _term(keys: Array, rank: int) -> tuple[np.uint32, np.float32]:
    """A Gaussian, and its density over the likeliest one's."""
    behind = min((keys[0] >> _NUMBER_BITS) - (keys[rank] >> _NUMBER_BITS), len(_SHARES) - 1)
    return np.uint32(keys[rank] & (MOST_GAUSSIANS - 1)), _SHARES[np.uint32(behind)]


@vector_kernel
def _add_peaks(logs: Array, places: Array, peaks: Array, books: Array) -> Array:
    scores = np.empty((len(logs), len(places)), np.float32)
    for frame in range(len(logs)):
        for unit in range(len(places)):
            scores[frame, unit] = logs[frame, places[unit]] + peaks[frame, books[unit]]
    return scores
