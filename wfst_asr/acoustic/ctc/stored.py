"""A CTC scorer from a model's own file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from wfst_asr.acoustic.ctc.scorer import CtcScorer, Network
from wfst_asr.acoustic.downloads import downloaded
from wfst_asr.arrays import Array
from wfst_asr.io.storage import unnest
from wfst_asr.lexicon.pieces import Pieces

_NAME = "the saved model"


def restored_ctc(meta: dict[str, Any], arrays: dict[str, Array], _units: int) -> CtcScorer:
    from wfst_asr.acoustic.ctc.hub import HubNetwork
    from wfst_asr.acoustic.ctc.onnx import OnnxNetwork

    own, weights = meta["ctc"], unnest("network", arrays)
    network: Network | None = None
    if saved := own["network"]:
        if saved["kind"] == "download":
            network = OnnxNetwork(downloaded(saved["name"]) / "model.onnx")
        elif saved["kind"] == "onnx":
            network = OnnxNetwork(Path(_NAME), weights["content"])
        else:
            network = HubNetwork(_NAME, saved=(saved, weights))
    return CtcScorer(_NAME, Pieces(*meta["pieces"]), network, own["frame_rate"], own["rate"], meta["language"])
