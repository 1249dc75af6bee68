"""A folder as sherpa-onnx lays it out: `tokens.txt`, and a CTC network from NeMo, icefall or wav2vec 2.0."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.acoustic.ctc.scorer import CtcScorer, pieces_of
from wfst_asr.acoustic.downloads import download_in
from wfst_asr.acoustic.runtime import open_session, releasing_memory
from wfst_asr.arrays import Array
from wfst_asr.errors import ModelError, Place, some_of
from wfst_asr.features import FRAME_RATE
from wfst_asr.features.fbank import ICEFALL, NEMO, fbank
from wfst_asr.io.files import note_input, numbered_lines, read_text
from wfst_asr.lexicon.pieces import Pieces

TOKENS_FILE = "tokens.txt"
_MOST_TOKENS = 1 << 20
_WAVEFORM_FRAME_RATE = 50


def onnx_scorer(folder: Path) -> CtcScorer:
    if not (folder / TOKENS_FILE).exists():
        raise ModelError(f"it needs {TOKENS_FILE}, with a token and its number on each line", Place(str(folder)))
    if not (path := _network_file(folder)):
        pieces = read_pieces(folder / TOKENS_FILE)
        return CtcScorer(str(folder), pieces, None, _WAVEFORM_FRAME_RATE if pieces.delimiter else FRAME_RATE / 4)
    network = OnnxNetwork(path)
    try:
        meta, frame_rate = network.meta, network.frame_rate()
        blank = int(meta["blank_id"]) if "blank_id" in meta else 0 if "omnilingual" in network.model_type else None
        rate = int(meta.get("sample_rate", 16_000))
    except (ValueError, ZeroDivisionError) as cause:
        raise ModelError(f"a number in its metadata is bad: {cause}", Place(str(path))) from cause
    pieces = read_pieces(folder / TOKENS_FILE, blank)
    return CtcScorer(str(folder), pieces, network, frame_rate, rate, meta.get("language", ""))


@dataclass(frozen=True, eq=False)
class OnnxNetwork:
    path: Path
    content: Array | None = None
    """The bytes of the file, where a model's own file held them."""

    def __call__(self, samples: Array) -> Array:
        signal, *lengths = self._session.get_inputs()
        if len(signal.shape) == 2:
            features = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-5)
        else:
            bands = signal.shape[1 if self._is_nemo else 2]
            bands = bands if isinstance(bands, int) else int(self.meta.get("feat_dim", 80))
            rate, normalised = (
                int(self.meta.get("sample_rate", 16_000)),
                self.meta.get("normalize_type") == "per_feature",
            )
            features = fbank(samples, rate, bands, NEMO if self._is_nemo else ICEFALL, normalised=normalised)
        inputs = {signal.name: np.ascontiguousarray(features.T if self._is_nemo else features, np.float32)[None]}
        for one in lengths:  # or the mask that stands for a length
            kind = one.type.removeprefix("tensor(")[:-1]
            inputs[one.name] = (
                np.ones((1, len(features)), kind) if len(one.shape) == 2 else np.array([len(features)], kind)
            )
        try:
            logits, *frames = (output[0] for output in self._session.run(None, inputs, releasing_memory()))
        except Exception as cause:  # onnxruntime's errors share no base class
            raise ModelError(f"the network failed: {cause}", Place(str(self.path))) from cause
        if self._is_nemo:  # a last frame that is only partly audio is not trusted
            return logits[: len(features) // int(self.meta["subsampling_factor"])]
        return logits[: frames[0]] if frames and frames[0].ndim == 0 else logits

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        if self.is_downloaded:
            return {"kind": "download", "name": download_in(self.path.parent)}, {}
        content = np.fromfile(self.path, np.uint8) if self.content is None else self.content
        open_session(content.tobytes())  # it fails if the weights are in other files
        return {"kind": "onnx"}, {"content": content}

    def frame_rate(self) -> float:
        """Refuses a network that we cannot feed."""
        inputs, meta, lack = self._session.get_inputs(), self.meta, ""
        if len(inputs) > 2:
            lack = f"it is a streaming model, with the inputs {some_of((one.name for one in inputs), 4)}"
        elif all(len(one.shape) == 2 for one in inputs):
            return _WAVEFORM_FRAME_RATE
        elif not (self._is_nemo or "zipformer" in self.model_type):
            lack = f"its model_type is '{self.model_type}', so its features are not known"
        elif meta.get("is_giga_am", "0") != "0" or meta.get("normalize_type", "") not in ("", "NA", "per_feature"):
            lack = "its features are GigaAM's, or its normalize_type is not per_feature"
        elif self._is_nemo and "subsampling_factor" not in meta:
            lack = "its metadata has no subsampling_factor"
        if lack:
            raise ModelError(
                f"{lack}; offline CTC from NeMo, icefall or wav2vec 2.0 is supported", Place(str(self.path))
            )
        return FRAME_RATE / int(meta.get("subsampling_factor", 4))

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot travel to a cluster."""
        return OnnxNetwork, (self.path, self.content)

    @cached_property
    def meta(self) -> dict[str, str]:
        return dict(self._session.get_modelmeta().custom_metadata_map)

    @property
    def is_downloaded(self) -> bool:
        return self.content is None and bool(download_in(self.path.parent))

    @property
    def model_type(self) -> str:
        return self.meta.get("model_type", "")

    @property
    def _is_nemo(self) -> bool:
        return self.model_type.startswith("EncDec") or (not self.model_type and "normalize_type" in self.meta)

    @cached_property
    def _session(self) -> Any:
        if self.content is not None:
            return open_session(self.content.tobytes())
        note_input(self.path)
        return open_session(str(self.path), is_large=self.is_downloaded)


def _network_file(folder: Path) -> Path | None:
    files = sorted(folder.glob("*.onnx"))
    if named := [path for name in ("model.onnx", "model.int8.onnx") if (path := folder / name) in files]:
        return named[0]
    if len(files) > 1:
        raise ModelError(
            f"it has {some_of(path.name for path in files)}, as a transducer does; a CTC model has one, model.onnx",
            Place(str(folder)),
        )
    return files[0] if files else None


def read_pieces(path: Path, blank: int | None = None) -> Pieces:
    """A line with only a number is the space's."""
    token_of: dict[int, str] = {}
    for number, line in numbered_lines(read_text(path, ModelError)):
        found = re.fullmatch(r"(?:([^ \t]+)[ \t]+)?([0-9]{1,7})", line)
        if not found or int(found[2]) in token_of or int(found[2]) > _MOST_TOKENS:
            raise ModelError("expected a token and then its own number", Place(str(path), number))
        token_of[int(found[2])] = found[1] or " "
    if len(token_of) < 2 or all(token.startswith("#") for token in token_of.values()):
        raise ModelError("it lists no tokens", Place(str(path)))
    count = 1 + max(unit for unit, token in token_of.items() if not re.fullmatch("#[0-9]+", token))
    return pieces_of(token_of, blank, count, Place(str(path)))
