"""The folder that holds unfinished training, so that a killed run resumes."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from wfst_asr.corpus import Utterance
from wfst_asr.errors import ModelError, Place
from wfst_asr.io.files import PathLike
from wfst_asr.model.files import check_destination


@contextmanager
def work_folder(output: PathLike, utterances: Sequence[Utterance], settings: object) -> Iterator[Path]:
    """A folder inside `output`, named by the inputs, and removed once the block succeeds."""
    check_destination(output)
    digest = hashlib.sha256(repr(settings).encode())
    for utterance in utterances:
        stamp = (
            (found.st_size, found.st_mtime_ns)
            if os.path.isfile(utterance.path) and (found := utterance.path.stat())
            else None
        )
        digest.update(repr((utterance, stamp)).encode())
    folder = Path(output).resolve() / f"unfinished-{digest.hexdigest()[:12]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as cause:
        raise ModelError(f"cannot write there: {cause.strerror}", Place(str(output))) from cause
    yield folder
    shutil.rmtree(folder)
