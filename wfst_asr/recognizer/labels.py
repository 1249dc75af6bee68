"""What a recording should give, and whether it did. `evaluate` and the page both mark with this."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wfst_asr.corpus import read_corpus
from wfst_asr.errors import CorpusError, Place, some_of
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.io.files import PathLike, numbered_lines, read_text
from wfst_asr.result import Result
from wfst_asr.text.words import plain_words, word_key

Mark = Literal["right", "wrong", "false_accepts", "false_rejects"]
MARKS: tuple[Mark, ...] = "right", "wrong", "false_accepts", "false_rejects"
_MEANING_KEYS = "intent", "slots", "text"
_KEYS = "id", "status", *_MEANING_KEYS, "commands"
_RESULT_KEYS = {"start", "end", "reason", "heard", "alternatives", *Result("ok").to_json()}
"""So that what `decode --json` prints can serve as labels."""


class Label(NamedTuple):
    """What one command should give. Whatever is None is not checked."""

    accepted: bool = True
    intent: str | None = None
    slots: Mapping[str, Any] | None = None
    text: str | None = None
    has_every_slot: bool = False
    """Whether a slot that it does not name is a mistake, as it is where a whole sentence was typed."""

    def confusions(self, result: Result) -> list[tuple[str, str]]:
        """Each thing that was expected, with what came in its place."""
        pairs = [(self.intent, str(result.intent))] if self.intent not in (None, result.intent) else []
        for name, value in (self.slots or {}).items():
            if value != (found := result.slots.get(name)) and not (isinstance(value, str) and value == str(found)):
                pairs.append((f"{name}={value}", f"no {name}" if found is None else f"{name}={found}"))
        if self.has_every_slot:
            pairs += [
                (f"no {name}", f"{name}={found}")
                for name, found in result.slots.items()
                if name not in (self.slots or {})
            ]
        if self.text is not None and _keys(self.text) not in (_keys(result.text), _keys(result.written)):
            pairs.append((self.text, result.text))
        return [(str(wanted), found) for wanted, found in pairs]

    def to_json(self) -> dict[str, Any]:
        given = {name: value for name in _MEANING_KEYS if (value := getattr(self, name)) is not None}
        return {"status": "ok" if self.accepted else "no-match"} | given


def mark(commands: Sequence[Label], results: Sequence[Result]) -> Mark:
    """Of all the results of a recording, against the commands that are in it."""
    if len(accepted := [one for one in results if one.ok]) > len(commands):
        return "false_accepts"
    left = iter(commands)
    if not all(any(not label.confusions(one) for label in left) for one in accepted):
        return "wrong"
    return "right" if len(accepted) == len(commands) else "false_rejects"


def commands_in(row: Any, grammar: Grammar | None, place: Place | None = None) -> list[Label]:
    """Those that a line of `labels.jsonl` lists. A text that the grammar lacks is one to reject."""
    if not isinstance(row, dict) or not isinstance(row.get("slots") or {}, dict):
        raise CorpusError('a label and its "slots" must each be a JSON object', place)
    if unknown := [key for key in row if key not in _KEYS and key not in _RESULT_KEYS]:
        raise CorpusError(f"a label has no key '{unknown[0][:50]}'; it has {', '.join(_KEYS)}", place)
    status, (intent, slots, text) = row.get("status", "ok"), map(row.get, _MEANING_KEYS)
    if status in ("no-match", "no-speech"):
        return []
    if status == "ok" and isinstance(several := row.get("commands"), list) and not (intent or slots or text):
        return [label for one in several for label in commands_in(one, grammar, place)]
    if status != "ok" or "commands" in row or not (intent or slots or isinstance(text, str)):
        raise CorpusError('a label needs "intent", "slots", "text", "commands" or "status": "no-match"', place)
    if intent or slots or not grammar:
        return [Label(True, intent, slots or {}, None if grammar else text)]
    if not (match := grammar.parse(str(text))).ok or not match.words:
        return []
    if not (match.intent or match.slots):
        return [Label(text=match.written)]
    return [Label(True, match.intent, match.slots, has_every_slot=True)]


def read_labelled(folder: PathLike, grammar: Grammar) -> tuple[list[tuple[str, Path, list[Label]]], dict[str, str]]:
    """The recordings that `labels.jsonl` labels or, failing that, those with transcripts; and why not others."""
    path = Path(folder, "labels.jsonl")
    corpus = read_corpus(folder, transcribed=not path.is_file())
    if any(one.segment for one in corpus.utterances):
        raise CorpusError("each command needs a file of its own, and not a segment", Place(str(folder)))
    paths, skipped = {one.id: one.path for one in corpus.utterances}, corpus.skipped
    if not path.is_file():
        labels = {one.id: commands_in({"text": " ".join(one.words or ())}, grammar) for one in corpus.utterances}
    elif labels := dict(_read_labels(path, paths, grammar)):
        skipped = {name: "no label" for name in paths if name not in labels}
    else:
        raise CorpusError("it labels no recording", Place(str(path)))
    return [(name, paths[name], commands) for name, commands in labels.items()], skipped


def _read_labels(path: Path, recordings: Mapping[str, Path], grammar: Grammar) -> Iterator[tuple[str, list[Label]]]:
    seen = set()
    for number, line in numbered_lines(read_text(path, CorpusError)):
        place = Place(str(path), number)
        try:
            given, commands = str((row := json.loads(line))["id"]), commands_in(row, grammar, place)
        except (json.JSONDecodeError, TypeError, KeyError, RecursionError):
            raise CorpusError('expected one JSON object a line, with an "id"', place) from None
        if (name := given if given in recordings else "_".join(Path(given).stem.split())) in seen:
            raise CorpusError(f"'{given}' is labelled twice", place)
        if name not in recordings:
            raise CorpusError(f"there is no recording '{given}'; there are {some_of(recordings, 3)}", place)
        seen.add(name)
        yield name, commands


def _keys(text: str) -> list[str]:
    return [word_key(word) for word in plain_words(text)]
