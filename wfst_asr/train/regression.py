"""Fitting several regressions at once, to one loss of all their outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import scipy.optimize

from wfst_asr.arrays import Array
from wfst_asr.model.calibration import Regression

Loss = Callable[[Array], tuple[float, Array]]
"""From the outputs, end to end, to the loss and its slope in each of them."""


def fit_regressions(
    start: Sequence[Regression], features: Sequence[Array], loss: Loss, stiffness: float
) -> list[Regression]:
    """Each has its own rows of `features`. Moving a weight by 1 from `start` adds half of `stiffness` to the loss."""
    arrays = [array for one in start for array in one.arrays]
    first, ends = np.concatenate([one.ravel() for one in arrays]), np.cumsum([one.size for one in arrays])
    inputs = [rows.reshape(-1, len(one.linear)) for one, rows in zip(start, features, strict=True)]
    row_ends = np.cumsum([len(rows) for rows in inputs])

    def unpacked(weights: Array) -> list[tuple[Array, Array]]:
        parts = [part.reshape(one.shape) for part, one in zip(np.split(weights, ends[:-1]), arrays, strict=True)]
        return list(zip(parts[::2], parts[1::2], strict=True))

    def objective(weights: Array) -> tuple[float, Array]:
        layers = [
            (rows, linear, np.tanh(rows @ hidden[:, :-1].T), hidden[:, -1])
            for rows, (linear, hidden) in zip(inputs, unpacked(weights), strict=True)
        ]
        value, slopes = loss(np.concatenate([rows @ linear + units @ out for rows, linear, units, out in layers]))
        gradient = []
        for (rows, _, units, out), slope in zip(layers, np.split(slopes, row_ends[:-1]), strict=True):
            gradient += [slope @ rows, np.c_[((1 - units**2) * out * slope[:, None]).T @ rows, slope @ units].ravel()]
        moved = weights - first
        return value + stiffness * moved @ moved / 2, np.concatenate(gradient) + stiffness * moved

    found = scipy.optimize.minimize(objective, first, jac=True, method="L-BFGS-B", options={"maxiter": 600}).x
    return [Regression(linear.tolist(), hidden.tolist()) for linear, hidden in unpacked(found.round(3))]
