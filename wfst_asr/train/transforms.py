"""Linear transforms of the features: LDA, and the row-by-row update that MLLT and fMLLR share."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from wfst_asr.arrays import Array

_SWEEPS = 20


def lda(counts: Array, sums: Array, scatter: Array, dimensions: int) -> Array:
    """The projection [inputs, dimensions] that best separates classes, from their sums and the total scatter."""
    seen, total = counts > 0, counts.sum()
    mean = sums.sum(axis=0) / total
    between = (sums[seen].T / counts[seen]) @ sums[seen] / total
    within = scatter / total - between
    within += 1e-4 * np.diag(within.diagonal()) + 1e-8 * np.eye(len(within))
    vectors = scipy.linalg.eigh(between - np.outer(mean, mean), within)[1][:, ::-1][:, :dimensions]
    return np.asarray(vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(dimensions)]), np.float32)


def maximise_rows(start: Array, squares: Array, products: Array, frames: float) -> Array:
    """The W that maximises frames · ln|det W| + Σ wᵢ·productsᵢ − ½ wᵢ·squaresᵢ·wᵢ. A last column is a bias."""
    matrix, size, inverses = start.copy(), len(start), np.linalg.inv(squares)
    for _ in range(_SWEEPS):
        for row in range(size):
            cofactors = np.zeros(matrix.shape[1])
            cofactors[:size] = np.linalg.inv(matrix[:, :size])[:, row]
            a, b = cofactors @ inverses[row] @ cofactors, cofactors @ inverses[row] @ products[row]
            step = (np.sqrt(b * b + 4 * a * frames) - b) / (2 * a)
            matrix[row] = inverses[row] @ (step * cofactors + products[row])
    return matrix
