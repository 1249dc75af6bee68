"""onnxruntime, set up for many small jobs at once."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

from wfst_asr.errors import ModelError
from wfst_asr.privacy import without_telemetry

_MOST_THREADS = 4


@without_telemetry()
def open_session(model: str | bytes, *, is_large: bool = False) -> Any:
    """A large network's work is shared with other cores, whose threads sleep when there is none."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = 1
    options.intra_op_num_threads = min(os.cpu_count() or 1, _MOST_THREADS) if is_large else 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it would keep a plan for every length of audio
    options.log_severity_level = 4  # a failure is reported once, by us
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as cause:  # onnxruntime's errors share no base class
        raise ModelError(f"onnxruntime cannot load the network: {cause}") from cause


@cache
def releasing_memory() -> Any:
    """Options for a run that gives back its working memory. With inputs of ever new sizes, the pool would only grow."""
    import onnxruntime

    options = onnxruntime.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return options
