"""The large models that `wfst-asr models get` fetches, and where they are kept. Nothing here connects."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from wfst_asr.errors import ModelError, Place
from wfst_asr.io.files import cache_folder, read_text

LARGE, PARAKEET = "large", "parakeet"
MANIFEST = "download.json"
_FORMAT = 1


class Download(NamedTuple):
    repository: str
    revision: str
    digests: Mapping[str, str]
    """The SHA-256 of each file."""
    megabytes: tuple[int, int]
    """To fetch, and to keep."""
    licence: str
    purpose: str


DOWNLOADS = {
    LARGE: Download(
        "openai/whisper-small",
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        {
            "tokenizer.json": "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566",
            "model.safetensors": "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
        },
        (970, 370),
        "OpenAI; MIT",
        "commands in hard rooms",
    ),
    PARAKEET: Download(
        "nvidia/parakeet-ctc-0.6b",
        "ad09ba1cc62743fbc9814de5d2016fca9096485a",
        {
            "tokenizer.json": "f3f1dd45c3889ed2b5bf67180caf05f51d7d7e4948c20e5f24d8c24df9cc47aa",
            "model.safetensors": "a1f5b1d2bc66d4a812a1c8ea48a9aa8678f863e1bd3ecbec3c75abd720897fda",
        },
        (2_440, 680),
        "NVIDIA and Suno.ai; CC BY 4.0",
        "English dictation",
    ),
}


def home_of(name: str) -> Path:
    if name not in DOWNLOADS:
        raise ModelError(f"'{name}' is not a model to download; those are {' and '.join(DOWNLOADS)}")
    return cache_folder() / "models" / name


def downloaded(name: str) -> Path:
    if download_in(folder := home_of(name)) != name:
        raise ModelError(f"the model '{name}' has not been downloaded; run: wfst-asr models get {name}")
    return folder


def download_in(folder: Path) -> str | None:
    """The name of the model in a folder that `get` made, wherever it has been copied to."""
    if not (path := folder / MANIFEST).is_file():
        return None
    try:
        manifest = json.loads(read_text(path, ModelError))
        if manifest["format"] > _FORMAT or manifest["name"] not in DOWNLOADS:
            raise ModelError("a later release made this model; upgrade, or get it again", Place(str(folder)))
        damaged = [file for file, size in manifest["sizes"].items() if (folder / file).stat().st_size != size]
        checksums = manifest.get("checksums", {})  # the first release to make such a folder wrote none
        damaged = damaged or [file for file, checksum in checksums.items() if _checksum(folder / file) != checksum]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as cause:
        damaged = [Path(getattr(cause, "filename", None) or MANIFEST).name]
    if damaged:
        raise ModelError(
            f"{damaged[0]} is missing or damaged; copy it again, or run 'wfst-asr models get'",
            Place(str(folder)),
        )
    return manifest["name"]


def write_manifest(folder: Path, name: str) -> None:
    download, files = DOWNLOADS[name], sorted(folder.iterdir())
    manifest = {
        "format": _FORMAT,
        "name": name,
        "repository": download.repository,
        "revision": download.revision,
        "licence": download.licence,
        "sizes": {path.name: path.stat().st_size for path in files},
        "checksums": {path.name: _checksum(path) for path in files},
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1))


def _checksum(path: Path) -> int:
    """A file is read once, unless it changes."""
    status = path.stat()
    return _crc32(path.resolve(), status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(64)
def _crc32(path: Path, *_stamp: int) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
