"""From a trained network to a quantised scorer that needs no torch."""

from __future__ import annotations

import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from wfst_asr.acoustic.neural import NeuralScorer
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.features.logmel import BANDS
from wfst_asr.kernels import Array
from wfst_asr.train.neural.network import TiedStateNetwork

_UNSEEN_FRAMES = 20.0


class _Inference(nn.Module):
    def __init__(self, network: TiedStateNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, bands: Tensor, positions: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        frames, present = self.network(bands, positions, None, past)
        return torch.cat([layer(frames).log_softmax(2) for layer in (self.network.tied, self.network.plain)], dim=2)[
            0
        ], present


def plain_targets(acoustics: Acoustics) -> Array:
    """For each unit, the index in `acoustics.plain_units` of the same state without its context."""
    return np.searchsorted(acoustics.plain_units, acoustics.plain_hmms[acoustics.unit_owners])


def export(network: TiedStateNetwork, counts: Array, acoustics: Acoustics) -> NeuralScorer:
    """`counts` says how often each unit was the target in training."""
    units, plain = len(counts), plain_targets(acoustics)
    counts = counts + _UNSEEN_FRAMES
    priors = np.r_[counts, np.bincount(plain, counts)] / counts.sum()
    # Context-free states are rarely a target themselves, so the second output layer speaks for them.
    outputs, speech = np.arange(units), np.setdiff1d(acoustics.plain_units, acoustics.silent_units)
    outputs[speech] = units + plain[speech]
    return NeuralScorer(
        np.frombuffer(_quantised(network), np.uint8), outputs, np.log(priors[outputs]).astype(np.float32)
    )


def _quantised(network: TiedStateNetwork) -> bytes:
    bands, positions = torch.zeros(1, 23, BANDS), torch.arange(10)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"), torch.no_grad():
        exact, small = Path(folder, "exact.onnx"), Path(folder, "small.onnx")
        torch.onnx.export(
            _Inference(network).eval(),
            (bands, positions, network(bands, positions)[1]),
            exact,
            input_names=["bands", "positions", "past"],
            output_names=["posteriors", "present"],
            dynamic_axes={"bands": {1: "frames"}, "positions": {0: "steps"}, "past": {4: "remembered"}},
            opset_version=17,
            dynamo=False,
        )
        logging.disable(logging.WARNING)
        # Seven-bit weights: with eight, the products overflow on processors without VNNI.
        quantize_dynamic(exact, small, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
        logging.disable(logging.NOTSET)
        model = onnx.load(small)
    onnx.helper.strip_doc_string(model)  # it holds the paths of the source files
    return bytes(model.SerializeToString())


def dequantised(scorer: NeuralScorer, units: int, plain_units: int) -> TiedStateNetwork:
    """The network of a finished model, to train further."""
    graph = onnx.load_from_string(scorer.network.tobytes()).graph
    stored = {tensor.name: torch.from_numpy(onnx.numpy_helper.to_array(tensor).copy()) for tensor in graph.initializer}
    weights = {name.removeprefix("network."): tensor for name, tensor in stored.items() if name.startswith("network.")}
    for node in graph.node:
        if node.op_type == "MatMulInteger":  # named for its module, as in /network/blocks.0/merge/MatMul_quant
            module = ".".join(node.name.removeprefix("/network").split("/")[1:-1])
            weights[f"{module}.weight"] = (
                stored[node.input[1]] * stored[node.input[1].replace("_quantized", "_scale")]
            ).T
    layers, _, _, heads, _, head_width = (axis.dim_value for axis in graph.input[2].type.tensor_type.shape.dim)
    network = TiedStateNetwork(heads * head_width, heads, layers, units, plain_units)
    network.load_state_dict(weights)
    return network
