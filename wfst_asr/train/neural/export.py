"""From a trained network to a quantised scorer that needs no torch."""

from __future__ import annotations

import logging
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from wfst_asr.acoustic.neural import NeuralScorer
from wfst_asr.arrays import Array
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.features.logmel import BANDS
from wfst_asr.privacy import without_telemetry
from wfst_asr.train.neural.frozen import FrozenEncoderHead
from wfst_asr.train.neural.network import FRAME_WIDTH, Head, TiedStateNetwork

_UNSEEN_FRAMES = 20.0


class _Encoder(nn.Module):
    def __init__(self, network: TiedStateNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, bands: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        frames, present = self.network(bands, positions, None, past)
        return frames, *present


class _Head(nn.Module):
    def __init__(self, network: Head) -> None:
        super().__init__()
        self.tied, self.plain = network.tied, network.plain

    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat([layer(frames).log_softmax(2) for layer in (self.tied, self.plain)], dim=2)


def plain_targets(acoustics: Acoustics) -> Array:
    """For each unit, the index in `acoustics.plain_units` of the same state without its context."""
    return np.searchsorted(acoustics.plain_units, acoustics.plain_hmms[acoustics.unit_owners])


def export(network: Head, counts: Array, acoustics: Acoustics) -> NeuralScorer:
    """`counts` says how often each unit was the target in training."""
    units, plain = len(counts), plain_targets(acoustics)
    counts = counts + _UNSEEN_FRAMES
    priors = np.r_[counts, np.bincount(plain, counts)] / counts.sum()
    # Context-free states are rarely a target themselves, so the second output layer speaks for them.
    outputs, speech = np.arange(units), np.setdiff1d(acoustics.plain_units, acoustics.silence_units)
    outputs[speech] = units + plain[speech]
    head = _quantised(_Head(network), {"frames": (torch.zeros(1, 20, FRAME_WIDTH), 1)})
    return NeuralScorer(_up_to_frames(network), head, outputs, np.log(priors[outputs]).astype(np.float32))


def _up_to_frames(network: Head) -> Array:
    if isinstance(network, FrozenEncoderHead):
        return _quantised(network, {"steps": (torch.zeros(1, 10, network.project.in_features), 1)})
    assert isinstance(network, TiedStateNetwork)
    bands, positions = torch.zeros(1, 23, BANDS), torch.arange(10)
    past = {f"past{number}": (part, 2) for number, part in enumerate(network(bands, positions)[1])}
    return _quantised(_Encoder(network), {"bands": (bands, 1), "positions": (positions, 0)} | past)


@without_telemetry()
def _quantised(module: nn.Module, inputs: Mapping[str, tuple[Tensor, int]]) -> Array:
    """The bytes of an ONNX model. `inputs` has an example of each, and the axis whose length varies."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"), torch.no_grad():
        exact, small = Path(folder, "exact.onnx"), Path(folder, "small.onnx")
        torch.onnx.export(
            module.eval(),
            tuple(example for example, _ in inputs.values()),
            exact,
            input_names=list(inputs),
            dynamic_axes={name: {axis: f"{name}_length"} for name, (_, axis) in inputs.items()},
            opset_version=17,
            dynamo=False,
        )
        logging.disable(logging.WARNING)
        # Seven-bit weights: with eight, the products overflow on processors without VNNI.
        quantize_dynamic(exact, small, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
        logging.disable(logging.NOTSET)
        model = onnx.load(small)
    onnx.helper.strip_doc_string(model)  # it holds the paths of the source files
    return np.frombuffer(model.SerializeToString(), np.uint8)


def dequantised(scorer: NeuralScorer, units: int, plain_units: int) -> TiedStateNetwork:
    """The network of a finished model, to train further."""
    encoder, head = (onnx.load_from_string(part.tobytes()).graph for part in (scorer.encoder, scorer.head))
    _, heads, _, head_width = (axis.dim_value for axis in encoder.input[2].type.tensor_type.shape.dim)
    network = TiedStateNetwork(heads * head_width, heads, len(encoder.input) // 2 - 1, units, plain_units)
    weights = _weights(encoder) | _weights(head)
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network


def _weights(graph: onnx.GraphProto) -> dict[str, Tensor]:
    stored = {tensor.name: torch.from_numpy(onnx.numpy_helper.to_array(tensor).copy()) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "MatMulInteger":  # named for its module, as in /network/blocks.0/merge/MatMul_quant
            module, matrix = ".".join(node.name.split("/")[1:-1]), node.input[1]
            stored[f"{module}.weight"] = (stored[matrix] * stored[matrix.replace("_quantized", "_scale")]).T
    return {name.removeprefix("network."): tensor for name, tensor in stored.items()}
