"""Parakeet, a Fast Conformer, as a CTC folder in sherpa-onnx's layout."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from wfst_asr.acoustic.ctc.onnx import TOKENS_FILE
from wfst_asr.arrays import Array
from wfst_asr.download.writer import Checkpoint, Writer, writing

STEPS = _LAYERS = 24
_BANDS, _WIDTH, _HEADS, _BLANK = 80, 1_024, 8, 1_024
_MOST_FRAMES = 512
"""41 seconds, which is more than a stretch has."""
_METADATA = {
    "model_type": "EncDecCTCModelBPE",
    "normalize_type": "per_feature",
    "subsampling_factor": "8",
    "blank_id": str(_BLANK),
    "language": "en",
}


def convert(source: Path, folder: Path, advance: Callable[[], None]) -> None:
    weights, tokenizer = Checkpoint(source / "model.safetensors"), Tokenizer.from_file(str(source / "tokenizer.json"))
    tokens = [*map(tokenizer.id_to_token, range(_BLANK)), "<blk>"]
    (folder / TOKENS_FILE).write_text("".join(f"{token} {unit}\n" for unit, token in enumerate(tokens)), "utf-8")
    with writing(folder / "model.onnx", _METADATA) as op:
        steps = _subsampled(op, weights, op.input("bands", [1, _BANDS, "frames"]))
        length = op("Shape", steps, start=1, end=2)
        first, last = op("Sub", [_MOST_FRAMES], length), op("Add", [_MOST_FRAMES - 1], length)
        offsets = op("Slice", _offset_codes(), first, last, [1])
        for number in range(_LAYERS):
            layer = f"encoder.layers.{number}"
            steps = op("Add", steps, _half_feed_forward(op, weights, layer, 1, steps))
            steps = op("Add", steps, _attention(op, weights, layer, steps, offsets, length))
            steps = op("Add", steps, _convolution(op, weights, layer, steps))
            steps = op("Add", steps, _half_feed_forward(op, weights, layer, 2, steps))
            steps = op.norm(steps, *weights.layer(f"{layer}.norm_out"))
            advance()
        op.outputs([op.linear(steps, *weights.layer("ctc_head"))])


def _subsampled(op: Writer, weights: Checkpoint, bands: str) -> str:
    image, name = op("Unsqueeze", op("Transpose", bands, perm=[0, 2, 1]), [1]), "encoder.subsampling"
    halving = {"strides": [2, 2], "pads": [1] * 4}
    image = op("Relu", op("Conv", image, *weights.layer(f"{name}.layers.0"), **halving))
    for number in 2, 5:
        weight, bias = weights.layer(f"{name}.layers.{number}")
        image = op("Conv", image, weight, bias, group=len(weight), **halving)
        image = op("Relu", op("Conv", image, *weights.layer(f"{name}.layers.{number + 1}")))
    steps = op("Reshape", op("Transpose", image, perm=[0, 2, 1, 3]), [0, 0, -1])
    return op.linear(steps, *(part * _WIDTH**0.5 for part in weights.layer(f"{name}.linear")))


def _offset_codes() -> Array:
    """Sines and cosines of how far a key is before its query, from the furthest before to the furthest after."""
    angles = np.arange(_MOST_FRAMES - 1, -_MOST_FRAMES, -1)[:, None] * 1e4 ** -(np.arange(0, _WIDTH, 2) / _WIDTH)
    return np.stack([np.sin(angles), np.cos(angles)], axis=2, dtype=np.float32).reshape(1, -1, _WIDTH)


def _half_feed_forward(op: Writer, weights: Checkpoint, layer: str, number: int, steps: str) -> str:
    name, normal = f"{layer}.feed_forward{number}", op.norm(steps, *weights.layer(f"{layer}.norm_feed_forward{number}"))
    wide = _swish(op, op.linear(normal, *weights.layer(f"{name}.linear1")))
    return op.linear(wide, *(part / 2 for part in weights.layer(f"{name}.linear2")))


def _attention(op: Writer, weights: Checkpoint, layer: str, steps: str, offsets: str, length: str) -> str:
    """Transformer-XL's: a query weighs each key's offset as well as its content."""
    name, normal = f"{layer}.self_attn", op.norm(steps, *weights.layer(f"{layer}.norm_self_att"))
    joined = (
        np.concatenate(one) for one in zip(*(weights.layer(f"{name}.{part}_proj") for part in "qkv"), strict=True)
    )
    queries, keys, values = op.several(3, "Split", op.linear(normal, *joined), axis=2, num_outputs=3)
    of_content, of_offset = (op("Add", queries, weights[f"{name}.bias_{part}"].ravel()) for part in "uv")
    offset_keys = op.linear(offsets, weights[f"{name}.relative_k_proj.weight"] * (_WIDTH // _HEADS) ** -0.5)
    by_offset = op(
        "MatMul",
        op("Transpose", op("Reshape", of_offset, [1, 0, _HEADS, -1]), perm=[0, 2, 1, 3]),
        op("Transpose", op("Reshape", offset_keys, [1, 0, _HEADS, -1]), perm=[0, 2, 3, 1]),
    )
    # Padding each row and reading the rows again at their old width shifts each by one, so columns become keys.
    padded = op("Pad", by_offset, [0, 0, 0, 1, 0, 0, 0, 0])
    shifted = op("Slice", op("Reshape", padded, [1, _HEADS, -1]), length, [1 << 30], [2])
    by_key = op("Slice", op("Reshape", shifted, op("Shape", by_offset)), [0], length, [3])
    attended = op("MultiHeadAttention", of_content, keys, values, "", "", by_key, num_heads=_HEADS)
    return op.linear(attended, *weights.layer(f"{name}.o_proj"))


def _convolution(op: Writer, weights: Checkpoint, layer: str, steps: str) -> str:
    name, normal = f"{layer}.conv", op.norm(steps, *weights.layer(f"{layer}.norm_conv"))
    wide = op.linear(normal, *weights.layer(f"{name}.pointwise_conv1"))
    signal, gate = op.several(2, "Split", wide, axis=2, num_outputs=2)
    gated = op("Transpose", op("Mul", signal, op("Sigmoid", gate)), perm=[0, 2, 1])
    (weight, bias), (gain, shift) = weights.layer(f"{name}.depthwise_conv"), weights.layer(f"{name}.norm")
    gain = gain / np.sqrt(weights[f"{name}.norm.running_var"] + 1e-5)  # the batch norm is folded in
    bias = (bias - weights[f"{name}.norm.running_mean"]) * gain + shift
    mixed = op("Conv", gated, weight * gain[:, None, None], bias, group=_WIDTH, pads=[weight.shape[2] // 2] * 2)
    return op.linear(_swish(op, op("Transpose", mixed, perm=[0, 2, 1])), *weights.layer(f"{name}.pointwise_conv2"))


def _swish(op: Writer, steps: str) -> str:
    return op("Mul", steps, op("Sigmoid", steps))
