"""Diagonal Gaussians as one matrix product: log density = [x², x, 1] · coefficients."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.kernels import vector_kernel


def coefficients(means: Array, variances: Array) -> Array:
    """From [..., dimensions] to [..., 2 * dimensions + 1]."""
    constant = -0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=-1, keepdims=True)
    return np.concatenate([-0.5 / variances, means / variances, constant], axis=-1).astype(np.float32)


def powers(features: Array) -> Array:
    """From [..., dimensions] to [..., 2 * dimensions + 1]."""
    return np.concatenate([features**2, features, np.ones_like(features[..., :1])], axis=-1)


@vector_kernel
def exp_below_peak(densities: Array, peaks: Array) -> None:
    """Put the column maxima of `densities[Gaussians, frames]` in `peaks`, and exp(density - peak) in its place."""
    for frame in range(len(peaks)):
        peaks[frame] = densities[0, frame]
    for row in range(1, len(densities)):
        for frame in range(len(peaks)):
            rise = densities[row, frame] - peaks[frame]
            peaks[frame] += (rise + abs(rise)) * np.float32(0.5)  # max() becomes a masked store, which is slow
    one = np.float32(1)
    for row in range(len(densities)):
        for frame in range(len(peaks)):
            # The library's exp does not vectorise. This is a Taylor series for exp(x / 32), squared five times.
            x = (densities[row, frame] - peaks[frame]) * np.float32(1 / 32)
            x = x if x > -one else -one
            square = x * x
            y = (
                one
                + x
                + square
                * (np.float32(1 / 2) + x * np.float32(1 / 6) + square * (np.float32(1 / 24) + x * np.float32(1 / 120)))
            )
            y *= y
            y *= y
            y *= y
            y *= y
            densities[row, frame] = y * y
