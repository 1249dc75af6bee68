"""Whisper as three networks that take audio at its true length. `acoustic.whisper` runs them."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from wfst_asr.acoustic.neural import POSITIONS
from wfst_asr.acoustic.whisper.networks import HEADS, LAYERS, MIDDLE_LAYER, QUIET_FILE, QUIET_STRIDE, WIDTH, Whisper
from wfst_asr.download.writer import Checkpoint, Writer, writing
from wfst_asr.features.logmel import BANDS, relative_to

STEPS = 3 * LAYERS


def convert(source: Path, folder: Path, advance: Callable[[], None]) -> None:
    weights = Checkpoint(source / "model.safetensors")
    for name, write in ("encoder", _encoder), ("memory", _memory), ("decoder", _decoder):
        with writing(folder / f"{name}.onnx") as op:
            write(op, weights, advance)
    shutil.copy(source / "tokenizer.json", folder)
    silence = relative_to(np.full((1, 2 * POSITIONS + 3, BANDS), -np.inf), 0)
    np.save(folder / QUIET_FILE, Whisper(folder).encode(silence)[0, ::QUIET_STRIDE, WIDTH:])


def _encoder(op: Writer, weights: Checkpoint, advance: Callable[[], None]) -> None:
    """From padded bands to the steps of a middle layer, and of the last."""
    steps = op("Transpose", op.input("bands", ["batch", "frames", BANDS]), perm=[0, 2, 1])
    for stride in 1, 2:
        steps = op("Gelu", op("Conv", steps, *weights.layer(f"model.encoder.conv{stride}"), strides=[stride]))
    positions = op("Slice", weights["model.encoder.embed_positions.weight"], [0], op("Shape", steps, start=2))
    steps, middle = op("Add", op("Transpose", steps, perm=[0, 2, 1]), positions), ""
    for number in range(LAYERS):
        layer = f"model.encoder.layers.{number}"
        normal = op.norm(steps, *weights.layer(f"{layer}.self_attn_layer_norm"))
        attended = op("MultiHeadAttention", *_projected(op, weights, f"{layer}.self_attn", normal), num_heads=HEADS)
        steps = op("Add", steps, op.linear(attended, *weights.layer(f"{layer}.self_attn.out_proj")))
        steps = _feed_forward(op, weights, layer, steps)
        if number + 1 == MIDDLE_LAYER:
            middle = op.norm(steps, np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32))
        advance()
    op.outputs([middle, op.norm(steps, *weights.layer("model.encoder.layer_norm"))])


def _memory(op: Writer, weights: Checkpoint, advance: Callable[[], None]) -> None:
    """From the encoder's steps to the keys and values that each layer of the decoder attends to."""
    steps = op.input("steps", [1, "steps", WIDTH])
    for number in range(LAYERS):
        parts = _projected(op, weights, f"model.decoder.layers.{number}.encoder_attn", steps, "kv")
        op.outputs(
            [op("Transpose", op("Reshape", part, [1, -1, HEADS, WIDTH // HEADS]), perm=[0, 2, 1, 3]) for part in parts]
        )
        advance()


def _decoder(op: Writer, weights: Checkpoint, advance: Callable[[], None]) -> None:
    """From tokens, in any tree that `mask` describes, to the logits of what follows each, and all keys and values."""
    tokens, depths = (op.input(name, [1, "tokens"], np.int64) for name in ("tokens", "depths"))
    mask, bias = op.input("mask", [1, 1, "tokens", "all"]), op.input("bias", [1, 1, "tokens", "steps"])
    memory, past = (
        [op.input(f"{name}{at}", [1, HEADS, length, WIDTH // HEADS]) for at in range(2 * LAYERS)]
        for name, length in (("memory", "steps"), ("past", "past"))
    )
    embeddings, present = weights["model.decoder.embed_tokens.weight"], list[str]()
    steps = op("Cast", op("Gather", embeddings.astype(np.float16), tokens), to=1)
    steps = op("Add", steps, op("Gather", weights["model.decoder.embed_positions.weight"], depths))
    for number in range(LAYERS):
        layer, own = f"model.decoder.layers.{number}", slice(2 * number, 2 * number + 2)
        normal = op.norm(steps, *weights.layer(f"{layer}.self_attn_layer_norm"))
        parts = _projected(op, weights, f"{layer}.self_attn", normal)
        attended, *kept = op.several(3, "MultiHeadAttention", *parts, "", "", mask, *past[own], num_heads=HEADS)
        steps, present = (
            op("Add", steps, op.linear(attended, *weights.layer(f"{layer}.self_attn.out_proj"))),
            present + kept,
        )
        normal = op.norm(steps, *weights.layer(f"{layer}.encoder_attn_layer_norm"))
        queries = op.linear(normal, *weights.layer(f"{layer}.encoder_attn.q_proj"))
        attended = op("MultiHeadAttention", queries, *memory[own], "", "", bias, num_heads=HEADS)
        steps = op("Add", steps, op.linear(attended, *weights.layer(f"{layer}.encoder_attn.out_proj")))
        steps = _feed_forward(op, weights, layer, steps)
        advance()
    op.outputs([op.linear(op.norm(steps, *weights.layer("model.decoder.layer_norm")), embeddings), *present])


def _projected(op: Writer, weights: Checkpoint, attention: str, steps: str, parts: str = "qkv") -> list[str]:
    """In one product. Keys have no bias."""
    weight = np.concatenate([weights[f"{attention}.{part}_proj.weight"] for part in parts])
    biases = [
        np.zeros(WIDTH, np.float32) if part == "k" else weights[f"{attention}.{part}_proj.bias"] for part in parts
    ]
    return op.several(
        len(parts), "Split", op.linear(steps, weight, np.concatenate(biases)), axis=2, num_outputs=len(parts)
    )


def _feed_forward(op: Writer, weights: Checkpoint, layer: str, steps: str) -> str:
    wide = op.linear(op.norm(steps, *weights.layer(f"{layer}.final_layer_norm")), *weights.layer(f"{layer}.fc1"))
    return op("Add", steps, op.linear(op("Gelu", wide), *weights.layer(f"{layer}.fc2")))
