"""Where torch works, and at what precision."""

from __future__ import annotations

import torch

from wfst_asr.errors import AsrError


def choose_device(name: str = "auto") -> str:
    """`auto` is a GPU if there is one."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as cause:
        raise AsrError(f"torch cannot use the device '{name}': {str(cause).splitlines()[0]}") from cause
    return name


def half_precision(device: str) -> torch.dtype | None:
    """The 16-bit type that this device computes faster in, if it has one."""
    kind = torch.device(device).type
    if kind == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if kind == "cpu" and torch.cpu._is_avx512_bf16_supported() else None
