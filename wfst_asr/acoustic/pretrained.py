"""Hugging Face's models. What is in the cache opens with no connection."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from wfst_asr.errors import ModelError, needs_extra

_WEIGHTS = "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"


def file_of(name: str, file: str) -> Path | None:
    """A file of a model that is a folder or is on the hub. None if the model has no such file."""
    if Path(name).is_dir():
        return path if (path := Path(name, file)).is_file() else None
    with needs_extra("ctc"):
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache
    try:
        if (cached := try_to_load_from_cache(name, file)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        if any(isinstance(try_to_load_from_cache(name, weights), str) for weights in _WEIGHTS):
            return None  # the weights come last, so whatever else the model has is here
        return Path(hf_hub_download(name, file))
    except (OSError, ValueError, errors.EntryNotFoundError) as cause:
        if file == "config.json":
            raise ModelError(f"'{name}' is no folder, and no model that Hugging Face can serve") from cause
        return None


def pretrained(kind: Any, name: str, **options: Any) -> Any:
    """`kind.from_pretrained`, which by itself would ask the hub for news of a model that it has."""
    try:
        return kind.from_pretrained(name, local_files_only=True, trust_remote_code=False, **options)
    except (OSError, TypeError):  # a tokenizer whose files are missing raises the second
        return kind.from_pretrained(name, trust_remote_code=False, **options)


def in_memory(network: Any) -> Any:
    """For inference. Its weights come mapped from their file, and whoever wrote over that would crash the process."""
    for tensor in network.state_dict(keep_vars=True).values():
        tensor.data = tensor.data.clone()
    return network.float().eval().requires_grad_(False)
