"""Recordings with transcripts, in the layouts that people have them in."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sized
from dataclasses import dataclass, field, replace
from pathlib import Path

from wfst_asr.arrays import Array
from wfst_asr.errors import CorpusError, Place, some_of
from wfst_asr.io.audio import Segment, find_audio, read_audio
from wfst_asr.io.files import PathLike, fields, read_text
from wfst_asr.io.tables import read_table
from wfst_asr.text.words import plain_words


@dataclass(frozen=True)
class Utterance:
    id: str
    path: Path
    words: tuple[str, ...] | None
    """None where there is no transcript."""
    speaker: str = ""
    segment: Segment | None = None
    recording: str = ""
    """Where the file holds more than this utterance: which part, and the id of the whole."""
    text: str = field(default="", repr=False, compare=False)
    """The transcript as it was written."""

    def samples(self, rate: int) -> Array:
        return read_audio(self.path, rate, segment=self.segment)

    def part(self, start: float, end: float) -> Utterance:
        """A stretch of this utterance, in seconds from its start."""
        first, last, channel = Segment(*self.segment or ())
        return replace(self, words=None, segment=Segment(first + start, min(first + end, last), channel))


@dataclass
class Corpus:
    utterances: list[Utterance] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each utterance that was named could not be used."""

    def require(self, usable: Sized) -> None:
        """Refuse to go on with nothing."""
        if not len(usable):
            causes = some_of((f"{name} ({why})" for name, why in self.skipped.items()), 3)
            raise CorpusError(f"no utterance can be used: {causes}")


def read_corpus(*folders: PathLike, transcribed: bool = True) -> Corpus:
    """Read folders of audio with `text`, `.trans.txt`, `.txt` or `.lab` files, or Kaldi data folders.

    If `transcribed`, recordings without a transcript are skipped.
    """
    corpus, homes = Corpus(), []
    for folder in dict.fromkeys(map(Path, folders)):
        if not folder.is_dir():
            raise CorpusError("not a folder", Place(str(folder)))
        texts = _table(folder / "text")
        for chapter in sorted(folder.rglob("*.trans.txt")):
            texts |= _table(chapter)
        kaldi = (folder / "wav.scp").is_file()
        found = _kaldi_recordings(folder, corpus.skipped) if kaldi else _folder_recordings(folder)
        if not texts and "text" not in found:
            texts = _table(folder / "text.txt")
        speakers = _table(folder / "utt2spk")
        for name, (path, segment, recording) in found.items():
            if name not in texts and path.is_relative_to(folder):
                for alias in _aliases(path.relative_to(folder)):
                    if alias in texts and alias not in found:
                        texts[name] = texts.pop(alias)
            text = texts.get(name) if name in texts or kaldi else _text_beside(path)
            if text is None and transcribed:
                corpus.skipped[name] = "no transcript"
                continue
            words = None if text is None else tuple(plain_words(text))
            homes.append(re.sub(r"\s", "_", folder.as_posix()))  # for ids that several folders share
            corpus.utterances.append(
                Utterance(name, path.resolve(), words, speakers.get(name, ""), segment, recording, text or "")
            )
        corpus.skipped |= {name: "no recording" for name in texts if name not in found and name not in corpus.skipped}
    uses = Counter(one.id for one in corpus.utterances)
    corpus.utterances = [
        one if uses[one.id] == 1 else replace(one, id=f"{home}/{one.id}")
        for one, home in zip(corpus.utterances, homes, strict=True)
    ]
    if not corpus.utterances and not corpus.skipped:
        raise CorpusError("there are no audio files", Place(some_of(map(str, folders))))
    corpus.require(corpus.utterances)
    return corpus


def name_recordings(paths: list[Path]) -> list[str]:
    """An id with no spaces for each file: its stem, or as much more of its path as tells it from the others."""
    distinct = {path: path.absolute() for path in paths}
    names = {path: path.stem for path in distinct.values()}
    for depth in range(2, 2 + max((len(path.parts) for path in names), default=0)):
        counts = Counter(re.sub(r"\s", "_", name) for name in names.values())
        for path in [path for path, name in names.items() if counts[re.sub(r"\s", "_", name)] > 1]:
            names[path] = "/".join(path.parts[-depth:]).lstrip("/")
    return [re.sub(r"\s", "_", names[distinct[path]]) for path in paths]


_Recordings = dict[str, tuple[Path, Segment | None, str]]
_CHANNELS = {"A": "0", "B": "1"}


def _table(path: Path) -> dict[str, str]:
    return read_table(path) if path.is_file() else {}


def _aliases(relative: Path) -> list[str]:
    """Other ids that people give a file: with its extension, with its folders, or with both."""
    return [
        re.sub(r"\s", "_", one) for one in (relative.name, relative.as_posix(), relative.with_suffix("").as_posix())
    ]


def _text_beside(audio: Path) -> str | None:
    beside = (audio.with_suffix(suffix) for suffix in (".txt", ".lab", ".TXT", ".LAB"))
    return next((read_text(path, CorpusError) for path in beside if path.is_file()), None)


def _folder_recordings(folder: Path) -> _Recordings:
    paths = find_audio(folder)
    return {name: (path, None, "") for name, path in zip(name_recordings(paths), paths, strict=True)}


def _kaldi_recordings(folder: Path, skipped: dict[str, str]) -> _Recordings:
    paths = {}
    for name, entry in read_table(folder / "wav.scp").items():
        if entry.endswith("|"):
            skipped[name] = "wav.scp gives a command, and commands are never run; list the file's path"
            continue
        # Kaldi reads relative paths from the recipe's folder, some way above the data.
        bases = (folder, Path(), *folder.resolve().parents)
        paths[name] = next((base / entry for base in bases if (base / entry).is_file()), folder / entry)
    if not (folder / "segments").is_file():
        return {name: (path, None, "") for name, path in paths.items()}
    found: _Recordings = {}
    for name, entry in read_table(folder / "segments").items():
        try:
            recording, start, end, *more = fields(entry)
            channel = int(_CHANNELS.get(more[0].upper(), " ".join(more))) if more else None
            segment = Segment(float(start), math.inf if float(end) == -1 else float(end), channel)
            if not 0 <= segment.start < segment.end or (channel or 0) < 0:
                raise ValueError
        except ValueError:
            raise CorpusError(
                f"'{name}' needs a recording, a start, a later end and perhaps a channel, as in 'talk 0.5 2.25'",
                Place(str(folder / "segments")),
            ) from None
        if recording in paths:
            found[name] = paths[recording], segment, recording
        else:
            skipped[name] = skipped.get(recording, f"wav.scp has no '{recording}'")
    return found
