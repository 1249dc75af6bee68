"""Fetching, checking and removing."""

from __future__ import annotations

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

from wfst_asr.acoustic.downloads import DOWNLOADS, LARGE, Download, download_in, home_of, write_manifest
from wfst_asr.errors import ModelError, Place
from wfst_asr.progress import Progress, bar


def is_downloaded(name: str) -> bool:
    """And whole."""
    folder = home_of(name)
    with suppress(ModelError):
        return download_in(folder) == name
    return False


def get_model(name: str, progress: Progress = bar) -> Path:
    """Download a model, unless it is there, and return its folder. That appears whole or not at all."""
    from filelock import FileLock

    from wfst_asr.download import parakeet, whisper

    if is_downloaded(name):
        return home_of(name)
    folder, work, converter = home_of(name), _work_folder(name), whisper if name == LARGE else parakeet
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{name}.lock")):
        if not is_downloaded(name):  # another process may have got it meanwhile
            _fetch(DOWNLOADS[name], work)
            shutil.rmtree(converted := work / "converted", ignore_errors=True)
            converted.mkdir()
            with progress("Converting to 8 bits", converter.STEPS) as advance:
                converter.convert(work, converted, advance)
            write_manifest(converted, name)
            shutil.rmtree(folder, ignore_errors=True)
            converted.rename(folder)
            shutil.rmtree(work)
    return folder


def remove_model(name: str) -> bool:
    """With whatever an unfinished download left. Returns whether there was anything."""
    found = [folder for folder in (home_of(name), _work_folder(name)) if folder.exists()]
    for folder in found:
        shutil.rmtree(folder)
    return bool(found)


def _work_folder(name: str) -> Path:
    return home_of(name).with_name(f".{name}.unfinished")


def _fetch(download: Download, folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    for file, digest in download.digests.items():
        try:
            hf_hub_download(download.repository, file, revision=download.revision, local_dir=folder, token=False)
        except Exception as cause:  # the errors of the hub and of its HTTP client share no base class
            reason = str(cause).partition("\n")[0]
            raise ModelError(f"cannot download {download.repository} from Hugging Face: {reason}") from cause
        with (folder / file).open("rb") as fetched:
            is_sound = hashlib.file_digest(fetched, "sha256").hexdigest() == digest
        if not is_sound:
            (folder / file).unlink()
            raise ModelError(
                "its checksum is wrong, so it was deleted; run the command again",
                Place(f"{download.repository}/{file}"),
            )
