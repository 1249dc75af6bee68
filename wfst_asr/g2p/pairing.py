"""Learning which phones each letter of a word stands for: none, one or two."""

from __future__ import annotations

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.kernels import kernel

_ITERATIONS = 8


def pair_letters(letters: Array, letter_first: Array, phones: Array, phone_first: Array) -> Array:
    """For each letter of each word, its two phones as [letters, 2]. Phones count from 1, and 0 is none.

    No word may have more than two phones a letter.
    """
    size = int(phones.max()) + 1
    # A pair is numbered only if it occurs, since an alphabet of phones may be large.
    pairs, pair_at = np.unique(phones * size + np.r_[phones[1:], 0], return_inverse=True)
    chunks = np.r_[np.arange(size) * size, pairs]
    chance = np.full((int(letters.max()) + 1, len(chunks)), 0.1)
    chance[:, size:] = 0.01
    chosen = np.zeros(len(letters), np.int64)
    for _ in range(_ITERATIONS):
        counts = _expect(letters, letter_first, phones, phone_first, pair_at + size, chance, chosen)
        chance = (counts + 1e-9) / (counts + 1e-9).sum(axis=1, keepdims=True)
    return np.column_stack(np.divmod(chunks[chosen], size))


@kernel
def _expect(
    letters: Array, letter_first: Array, phones: Array, phone_first: Array, pair_at: Array, chance: Array, chosen: Array
) -> Array:
    """Forward-backward over all pairings. Returns the expected counts, and puts each word's best in `chosen`."""
    counts = np.zeros(chance.shape)
    for word in range(len(letter_first) - 1):
        spelling, at = letters[letter_first[word] : letter_first[word + 1]], phone_first[word]
        length = phone_first[word + 1] - at
        chunk = np.zeros((length + 1, 3), np.int64)
        for phone in range(length):
            chunk[phone, 1], chunk[phone, 2] = phones[at + phone], pair_at[at + phone]
        shape = (len(spelling) + 1, length + 1)
        before, after, best, width_of = np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int64)
        before[0, 0] = after[-1, -1] = best[-1, -1] = 1
        for letter in range(len(spelling) - 1, -1, -1):
            for phone in range(length + 1):
                for width in range(min(2, length - phone) + 1):
                    step = chance[spelling[letter], chunk[phone, width]]
                    after[letter, phone] += step * after[letter + 1, phone + width]
                    if step * best[letter + 1, phone + width] > best[letter, phone] * (
                        1 - 1e-9
                    ):  # ties go to the earlier letter
                        best[letter, phone], width_of[letter, phone] = step * best[letter + 1, phone + width], width
        position = 0
        for letter in range(len(spelling)):
            chosen[letter_first[word] + letter] = chunk[position, width_of[letter, position]]
            position += width_of[letter, position]
            for phone in range(length + 1):
                for width in range(min(2, length - phone) + 1):
                    mass = before[letter, phone] * chance[spelling[letter], chunk[phone, width]]
                    before[letter + 1, phone + width] += mass
                    counts[spelling[letter], chunk[phone, width]] += (
                        mass * after[letter + 1, phone + width] / (after[0, 0] + 1e-300)
                    )
    return counts
