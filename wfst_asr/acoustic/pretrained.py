"""Hugging Face's models. What is in the cache opens with no connection."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from wfst_asr.errors import ModelError, needs_extra
from wfst_asr.privacy import without_telemetry

_WEIGHTS = "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"
_PREFIX = "hf:"
_NAME = re.compile(r"[\w-]+/[\w.-]+")
_PUBLISHERS = "facebook/", "nvidia/", "openai/"
"""Nobody means one of these for a folder. Any other name needs the prefix, since it could be a mistyped path."""


def is_hub_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name.removeprefix(_PREFIX))) and not Path(name).is_dir()


@without_telemetry()
def file_of(name: str, file: str) -> Path | None:
    """A file of a model that is a folder or is on the hub. None if the model has no such file."""
    if Path(name).is_dir():
        return path if (path := Path(name, file)).is_file() else None
    with needs_extra("ctc"):
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache
    repository = name.removeprefix(_PREFIX)
    try:
        if (cached := try_to_load_from_cache(repository, file)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        if any(isinstance(try_to_load_from_cache(repository, weights), str) for weights in _WEIGHTS):
            return None  # the weights come last, so whatever else the model has is here
        return Path(hf_hub_download(repository, file, **fetching_options(name)))
    except (OSError, ValueError, errors.EntryNotFoundError) as cause:
        if file == "config.json":
            raise ModelError(f"'{name}' is no folder, and no model that Hugging Face can serve") from cause
        return None


@without_telemetry()
def pretrained(kind: str, name: str, **options: Any) -> Any:
    """`from_pretrained` of transformers' class `kind`, which by itself would ask for news of a model that it has."""
    import transformers

    load, repository = getattr(transformers, kind).from_pretrained, name.removeprefix(_PREFIX)
    try:
        return load(repository, local_files_only=True, trust_remote_code=False, **options)
    except (OSError, TypeError):  # a tokenizer whose files are missing raises the second
        return load(repository, trust_remote_code=False, **fetching_options(name), **options)


def fetching_options(name: str) -> dict[str, Any]:
    """Refuses unless the user has plainly named a model on the hub. Only with the prefix is their token sent."""
    if Path(name).is_dir():
        return {"local_files_only": True}
    if not name.startswith((_PREFIX, *_PUBLISHERS)):
        raise ModelError(f"there is no folder '{name}'; to fetch a model from Hugging Face, write {_PREFIX}{name}")
    return {} if name.startswith(_PREFIX) else {"token": False}


def in_memory(network: Any) -> Any:
    """For inference. Its weights come mapped from their file, and whoever wrote over that would crash the process."""
    for tensor in network.state_dict(keep_vars=True).values():
        tensor.data = tensor.data.clone()
    return network.float().eval().requires_grad_(False)
