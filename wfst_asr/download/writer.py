"""Writing an ONNX model one operation at a time. Its weights go straight to a file, so memory stays small."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
import onnx
from onnx import helper
from safetensors import safe_open
from scipy.linalg import hadamard

from wfst_asr.arrays import Array

Value = str | Array | list[int]
"""The name of a tensor, or a constant."""

_RUNTIME = "com.microsoft"
_OPSETS, _IR_VERSION = {"": 20, _RUNTIME: 1}, 9
_LARGEST_INLINE_BYTES, _ALIGNMENT = 1_024, 1 << 16
_MIXED_CHANNELS = 64
_LARGEST_WEIGHT = 63
"""Seven bits: with eight, the products overflow on processors without VNNI."""
_LEVEL, _ZERO_LEVEL, _TINY = np.array(1 / 127, np.float32), np.array(128, np.uint8), np.array(1e-9, np.float32)


class Checkpoint:
    """A safetensors file."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __getitem__(self, name: str) -> Array:
        with safe_open(self._path, "numpy") as file:  # one that stayed open would keep all that it had read in memory
            return file.get_tensor(name)

    def layer(self, name: str) -> tuple[Array, Array]:
        return self[f"{name}.weight"], self[f"{name}.bias"]


class Writer:
    def __init__(self, weights: IO[bytes]) -> None:
        self._weights, self._numbers = weights, count()
        self.graph = onnx.GraphProto(name="network")

    def input(self, name: str, shape: Sequence[int | str], kind: type = np.float32) -> str:
        self.graph.input.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)
        )
        return name

    def outputs(self, names: Sequence[str]) -> None:
        self.graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names)

    def __call__(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, outputs: int, operator: str, *inputs: Value, **attributes: Any) -> list[str]:
        names, domain = [self._name() for _ in range(outputs)], "" if onnx.defs.has(operator) else _RUNTIME
        given = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        self.graph.node.append(helper.make_node(operator, given, names, domain=domain, **attributes))
        return names

    def constant(self, value: Array | list[int]) -> str:
        array = np.asarray(value, np.int64 if isinstance(value, list) else None)
        tensor = onnx.numpy_helper.from_array(array, self._name())
        if array.nbytes > _LARGEST_INLINE_BYTES:
            offset = self._weights.seek(-self._weights.tell() % _ALIGNMENT, 1)  # so that the runtime can map it
            length = self._weights.write(tensor.raw_data)
            onnx.external_data_helper.set_external_data(tensor, Path(self._weights.name).name, offset, length)
            tensor.ClearField("raw_data")
        self.graph.initializer.append(tensor)
        return tensor.name

    def norm(self, steps: str, scale: Array, shift: Array) -> str:
        return self("LayerNormalization", steps, scale, shift)

    def linear(self, steps: str, weight: Array, bias: Array | None = None) -> str:
        """In whole numbers, with a scale for each step and each output.

        A few channels are far larger than the rest, and would leave them no bits. So both sides are first rotated
        by a Hadamard matrix, which spreads those out and leaves the product as it was.
        """
        rotation = np.float32(_MIXED_CHANNELS**-0.5) * hadamard(_MIXED_CHANNELS, np.float32)
        weight = (weight.reshape(-1, _MIXED_CHANNELS) @ rotation).reshape(len(weight), -1)
        scales = np.abs(weight).max(axis=1) / _LARGEST_WEIGHT + _TINY
        whole = np.round(weight / scales[:, None]).astype(np.int8).T

        rotated = self("MatMul", self("Reshape", steps, [-1, _MIXED_CHANNELS]), rotation)
        steps = self("Reshape", rotated, self("Shape", steps))
        peaks = self("Add", self("ReduceMax", self("Abs", steps), [-1]), _TINY)
        levels = self("QuantizeLinear", self("Div", steps, peaks), _LEVEL, _ZERO_LEVEL)
        product = self("Mul", self("MatMulIntegerToFloat", levels, whole, _LEVEL, scales, _ZERO_LEVEL), peaks)
        return product if bias is None else self("Add", product, bias)

    def _name(self) -> str:
        return f"t{next(self._numbers)}"


@contextmanager
def writing(path: Path, metadata: Mapping[str, str] | None = None) -> Iterator[Writer]:
    with path.with_suffix(".weights").open("wb") as weights:
        yield (writer := Writer(weights))
    opsets = [helper.make_opsetid(*one) for one in _OPSETS.items()]
    model = helper.make_model(writer.graph, opset_imports=opsets, ir_version=_IR_VERSION)
    helper.set_model_props(model, dict(metadata or {}))
    onnx.save(model, path)
