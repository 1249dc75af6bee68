"""A Sphinx folder as a scorer, a tying and a topology."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from wfst_asr.acoustic.classical import ClassicalScorer
from wfst_asr.acoustic.mixtures import Mixtures
from wfst_asr.acoustic.sphinx import files
from wfst_asr.acoustic.sphinx.params import front_end_of, read_params, streams_of
from wfst_asr.acoustic.tied import MOST_GAUSSIANS, SMALLEST_VARIANCE, TiedMixtures
from wfst_asr.arrays import Array
from wfst_asr.context import Tying
from wfst_asr.errors import ModelError, Place
from wfst_asr.io.files import fields, numbered_lines, read_text
from wfst_asr.io.storage import require
from wfst_asr.phones import POSITIONS, PhoneSet, Position

_SMALLEST_WEIGHT = 1e-8


def read_folder(folder: Path) -> tuple[ClassicalScorer, Tying, Array, Array]:
    """Also the units of each HMM, and each unit's probability of staying. A skip counts as moving on."""
    with _reading(folder / "mdef") as path:
        definition = files.read_definition(path)
        tying, entries = _tying(definition, _phone_set(definition, folder / "noisedict")), definition.entries
        (phone, matrix, state), units = np.zeros((3, definition.unit_count), np.int32), definition.hmms[entries["hmm"]]
        phone[units] = np.r_[: len(definition.names), entries["base"][len(definition.names) :]][:, None]
        matrix[units], state[units] = entries["matrix"][:, None], np.arange(units.shape[1])
    with _reading(folder / "transition_matrices") as path:
        counts = files.read_array(path)
        stay = (counts.diagonal(axis1=1, axis2=2) / counts.sum(axis=2))[matrix, state].clip(1e-4, 1 - 1e-4)
    with _reading(folder / "means") as path:
        means = files.read_gaussians(path)
        books, gaussians, _ = means[0].shape
        require(books in (1, len(definition.names), len(phone)), "its codebooks are not mdef's")
        require(gaussians <= MOST_GAUSSIANS, f"a codebook is past the limit of {MOST_GAUSSIANS:,} Gaussians")
        codebook = np.arange(books) if books == len(phone) else phone * (books > 1)
    with _reading(folder / "variances") as path:
        variances = files.read_gaussians(path)
        require([one.shape for one in variances] == [one.shape for one in means], "it does not match the means")
    with _reading(folder / "sendump" if (folder / "sendump").exists() else folder / "mixture_weights") as path:
        shape = len(means), len(phone), gaussians
        weights = (
            files.read_sendump(path, len(means), gaussians, len(phone))
            if path.name == "sendump"
            else _normalised(files.read_array(path).transpose(1, 0, 2))
        )
        require(weights.shape == shape, "it does not match the means")
    with _reading(folder / "feature_transform") as path:
        transform = files.read_array(path)[0] if path.exists() else None
    with _reading(folder / "feat.params") as path:
        params = read_params(path)
        front_end, streams = front_end_of(params), streams_of(params, transform)
        require([one.shape[1] for one in streams] == [one.shape[2] for one in means], "its features are not the means'")
    outputs = _outputs(means, variances, np.maximum(weights, _SMALLEST_WEIGHT, order="C"), codebook.astype(np.int32))
    projection = _padded(streams, 0, axis=1).reshape(len(streams[0]), -1)
    is_plain = np.array_equal(projection, streams_of(params | {"feat": "1s_c_d_dd", "svspec": ""}, None)[0])
    return ClassicalScorer(front_end, outputs, None if is_plain else projection), tying, definition.hmms, stay


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except OSError as cause:
        raise ModelError(f"a Sphinx model needs this file: {cause.strerror}", Place(str(path))) from cause
    except files.DAMAGE as cause:
        raise ModelError(f"damaged, or not as Sphinx writes it ({cause})", Place(str(path))) from cause


def _normalised(counts: Array) -> Array:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-30)


def _outputs(
    means: Sequence[Array], variances: Sequence[Array], weights: Array, codebook: Array
) -> Mixtures | TiedMixtures:
    if len(means) == 1 and len(means[0]) == len(codebook):
        first, size = np.arange(len(codebook) + 1) * weights.shape[2], means[0].shape[2]
        floored = np.maximum(variances[0], SMALLEST_VARIANCE).reshape(-1, size)
        return Mixtures(first, weights.ravel(), means[0].reshape(-1, size), floored)
    # A Gaussian of this variance has a density of 1 at 0, so the padding changes no score.
    return TiedMixtures(_padded(means, 0, axis=1), _padded(variances, 0.5 / np.pi, axis=1), weights, codebook)


def _padded(streams: Sequence[Array], value: float, axis: int) -> Array:
    """Stacked, with their last axes as long as the longest."""
    longest = max(one.shape[-1] for one in streams)
    widths = ([*[(0, 0)] * (one.ndim - 1), (0, longest - one.shape[-1])] for one in streams)
    return np.stack(
        [np.pad(one, width, constant_values=value) for one, width in zip(streams, widths, strict=True)], axis
    )


def _phone_set(definition: files.Definition, noisedict: Path) -> PhoneSet:
    """A filler that `noisedict` leaves out is never used."""
    names, lines = definition.names, numbered_lines(read_text(noisedict, ModelError)) if noisedict.exists() else None
    marked = [name for name, filler in zip(names, definition.entries["position"], strict=False) if filler]
    spoken = {word: phones for _, line in lines or () for word, *phones in [fields(line)]}
    listed = [phone for phones in spoken.values() for phone in phones] if spoken else marked
    if unknown := {*listed, silence := spoken.get("<sil>", ["SIL"])[0]} - set(names):
        raise ModelError(f"mdef has no phone '{min(unknown)}'", Place(str(noisedict)))
    return PhoneSet(tuple(names), (silence, *(name for name in marked if name != silence and name in listed)))


def _tying(definition: files.Definition, phones: PhoneSet) -> Tying:
    bases, entries, silence = len(phones.names), definition.entries, phones.silence
    seen, triphones = np.full((bases, bases, POSITIONS, bases), -1, np.int32), entries[bases:]
    seen[triphones["left"], triphones["base"], triphones["position"], triphones["right"]] = triphones["hmm"]
    table = seen.copy()
    for position in range(Position.FILLER):  # an unseen triphone borrows from another word position,
        table = np.where(table < 0, seen[:, :, position : position + 1], table)
    starts, ends = [Position.BEGIN, Position.SINGLE], [Position.END, Position.SINGLE]
    beside_silence = table.copy()  # then from silence across the word's edges,
    beside_silence[:, :, starts] = beside_silence[silence][:, starts]
    beside_silence[:, :, ends] = beside_silence[..., silence : silence + 1][:, :, ends]
    table = np.where(table < 0, beside_silence, table)
    table[:, :, Position.FILLER] = -1
    table = np.where(table < 0, entries["hmm"][:bases, None, None], table)  # and last from its base phone.
    return Tying(phones, np.pad(table.reshape(bases, -1, bases), ((0, 0), (1, 0), (0, 0))))
