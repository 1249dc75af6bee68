"""Keeping libraries from reporting on the user's machine."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

_SWITCHES = (
    "ORT_DISABLE_TELEMETRY",  # onnxruntime would store a device id, and post events
    "HF_HUB_DISABLE_TELEMETRY",  # the hub's client would describe the machine with each download
    "DISABLE_SAFETENSORS_CONVERSION",  # transformers would ask a server to convert an old checkpoint
)


def switch_off_by_default() -> None:
    """A library may read its switch as it is imported, and another library may be the one to import it."""
    for switch in _SWITCHES:
        os.environ.setdefault(switch, "1")


@contextmanager
def without_telemetry() -> Iterator[None]:
    """Around our own use of those libraries. What the user has set is put back, for the rest of their program."""
    before = {switch: os.environ.get(switch, "1") for switch in _SWITCHES}
    os.environ.update(dict.fromkeys(_SWITCHES, "1"))
    try:
        yield
    finally:
        os.environ.update({switch: value for switch, value in before.items() if value != "1"})
