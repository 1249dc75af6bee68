"""onnxruntime, set up for many small jobs at once."""

from __future__ import annotations

from typing import Any

from wfst_asr.errors import ModelError


def open_session(model: str | bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # streams and files are the unit of parallelism
    options.enable_mem_pattern = False  # it would keep a plan for every length of audio
    options.log_severity_level = 4  # a failure is reported once, by us
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as cause:  # onnxruntime's errors share no base class
        raise ModelError(f"onnxruntime cannot load the network: {cause}") from cause
