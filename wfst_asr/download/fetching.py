"""Fetching, checking and removing."""

from __future__ import annotations

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

from wfst_asr.acoustic.downloads import DOWNLOADS, LARGE, Download, download_in, home_of, write_manifest
from wfst_asr.errors import ModelError, Place
from wfst_asr.privacy import without_telemetry
from wfst_asr.progress import Progress, bar


def is_downloaded(name: str) -> bool:
    """And whole."""
    folder = home_of(name)
    with suppress(ModelError):
        return download_in(folder) == name
    return False


def get_model(name: str, progress: Progress = bar) -> Path:
    """Download a model, unless it is there and sound, and return its folder. That appears whole or not at all."""
    from filelock import FileLock

    if is_downloaded(name):
        return home_of(name)
    folder, work = home_of(name), _work_folder(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{name}.lock")):
        if is_downloaded(name):  # another process has got it meanwhile
            return folder
        try:
            _make(name, work, progress)
        except (OSError, ModelError):
            shutil.rmtree(work, ignore_errors=True)
            raise
        finally:
            _keep_only_whole_files(DOWNLOADS[name], work)
    return folder


def unfinished_bytes(name: str) -> int:
    """What an interrupted download has on the disk."""
    return sum(path.stat().st_size for path in _work_folder(name).rglob("*") if path.is_file())


def remove_model(name: str) -> bool:
    """With whatever an unfinished download left. Returns whether there was anything."""
    found = [folder for folder in (home_of(name), _work_folder(name)) if folder.exists()]
    for folder in found:
        shutil.rmtree(folder)
    return bool(found)


def _work_folder(name: str) -> Path:
    return home_of(name).with_name(f".{name}.unfinished")


def _make(name: str, work: Path, progress: Progress) -> None:
    from wfst_asr.download import parakeet, whisper

    download, folder, converter = DOWNLOADS[name], home_of(name), whisper if name == LARGE else parakeet
    _keep_only_whole_files(download, work)  # a process that is killed cannot tidy up
    needed, free = sum(download.megabytes) * 10**6 - unfinished_bytes(name), shutil.disk_usage(folder.parent).free
    if needed > free:
        raise ModelError(
            f"getting '{name}' takes {needed // 10**6:,} MB, and this disk has {free // 10**6:,} MB free; "
            "make room, or set WFST_ASR_CACHE to a folder on another",
            Place(str(folder.parent)),
        )
    _fetch(download, work)
    (converted := work / "converted").mkdir()
    with progress("Converting to 8 bits", converter.STEPS) as advance:
        converter.convert(work, converted, advance)
    write_manifest(converted, name)
    shutil.rmtree(folder, ignore_errors=True)
    converted.rename(folder)
    shutil.rmtree(work)


def _keep_only_whole_files(download: Download, work: Path) -> None:
    """The next try goes on from those. The hub's client keeps what it has half fetched in a folder."""
    for path in work.glob("*"):
        if path.name not in download.digests:
            shutil.rmtree(path, ignore_errors=True)


@without_telemetry()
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
            raise ModelError(
                "its checksum is wrong, so it was deleted; run the command again",
                Place(f"{download.repository}/{file}"),
            )
