"""The maximisation step: new parameters from summed statistics."""

from __future__ import annotations

import warnings

import numpy as np

from wfst_asr.acoustic.mixtures import Mixtures
from wfst_asr.arrays import Array, offsets

_VARIANCE_FLOOR = 0.01
_FEWEST_FRAMES = 3.0
_FRAMES_PER_GAUSSIAN = 25


def single_gaussians(sums: Array) -> Mixtures:
    """One Gaussian a unit, from each unit's sums of x², x and 1. A unit never seen gets that of all frames."""
    sums = sums + sums.sum(axis=0) / sums[:, -1].sum()
    means, variances = _moments(sums)
    return Mixtures(np.arange(len(sums) + 1), np.ones(len(sums)), means, np.maximum(variances, _floor(sums)))


def reestimated(old: Mixtures, sums: Array, smoothing: float) -> Mixtures:
    """From each Gaussian's sums. `smoothing` frames of its unit's pooled variance steady each variance."""
    unit, counts = np.repeat(np.arange(len(old.first) - 1), np.diff(old.first)), sums[:, -1:]
    means, variances = _moments(sums)
    unit_counts = np.add.reduceat(counts, old.first[:-1])[unit] + 1e-9
    pooled = np.add.reduceat(counts * variances, old.first[:-1])[unit] / unit_counts
    overall = (counts * variances).sum(axis=0) / counts.sum()
    variances = (counts * variances + smoothing * (pooled + overall) / 2) / (counts + smoothing + 1e-9)
    starved = counts < _FEWEST_FRAMES
    weights = np.where(unit_counts > _FEWEST_FRAMES, np.maximum(counts / unit_counts, 1e-5), old.weights[:, None])[:, 0]
    return Mixtures(
        old.first,
        weights,
        np.where(starved, old.means, means),
        np.where(starved, old.variances, np.maximum(variances, _floor(sums))),
    )


def split(old: Mixtures, counts: Array, target: int, random: np.random.Generator) -> Mixtures:
    """Grow towards `target` Gaussians by halving the heaviest. A unit's share rises slowly with its frames."""
    frames, have = np.add.reduceat(counts, old.first[:-1]), np.diff(old.first)
    wanted = np.minimum(np.round(target * frames**0.3 / (frames**0.3).sum()), frames // _FRAMES_PER_GAUSSIAN)
    unit = np.repeat(np.arange(len(have)), have)
    rank = np.empty(len(unit), np.int64)
    rank[np.lexsort((-counts, unit))] = np.arange(len(unit)) - old.first[unit]
    copies = 1 + ((rank < (wanted - have)[unit]) & (counts > _FRAMES_PER_GAUSSIAN))
    source = np.repeat(np.arange(len(unit)), copies)
    side = np.where(np.diff(source, prepend=-1), 1, -1) * (copies[source] - 1)
    nudge = 0.2 * np.sqrt(old.variances) * random.choice([-1, 1], old.means.shape)
    first = offsets(np.add.reduceat(copies, old.first[:-1]))
    return Mixtures(
        first, (old.weights / copies)[source], old.means[source] + side[:, None] * nudge[source], old.variances[source]
    )


def stay_probabilities(stays: Array, frames: Array) -> Array:
    return np.asarray(np.clip((stays + 0.6) / (frames + 1), 0.05, 0.98))


def codebook(points: Array, size: int, random: np.random.Generator) -> Array:
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    points = np.resize(points, (max(len(points), size), points.shape[1]))
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):  # few distinct points; sums in one order
        k_means = KMeans(size, n_init=1, max_iter=15, random_state=int(random.integers(2**31))).fit(points)
    return np.asarray(k_means.cluster_centers_, np.float32)


def code_log_probabilities(counts: Array, centres: Array) -> Array:
    """From counts [codes, units]. Each count spills over to the codes nearby, since most pairs are never seen."""
    distances = ((centres[:, None] - centres) ** 2).sum(axis=2)
    reach = np.sort(distances, axis=1)[:, min(4, len(centres) - 1)] + 1e-9
    near = np.exp(-2 * distances / reach)
    smoothed = 0.7 * counts + 0.3 * (near / near.sum(axis=0)) @ counts + 0.003
    return np.asarray(np.log(smoothed / smoothed.sum(axis=0)), np.float32)


def _moments(sums: Array) -> tuple[Array, Array]:
    moments, size = sums / np.maximum(sums[..., -1:], 1e-9), sums.shape[-1] // 2
    return moments[..., size:-1], moments[..., :size] - moments[..., size:-1] ** 2


def _floor(sums: Array) -> Array:
    return np.asarray(_VARIANCE_FLOOR * _moments(sums.sum(axis=0))[1] + 1e-8)
