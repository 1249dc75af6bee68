"""How a grammar does on labelled recordings."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wfst_asr.corpus import read_corpus
from wfst_asr.errors import CorpusError, Place, some_of
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.io.audio import Audio
from wfst_asr.io.files import PathLike, numbered_lines, read_text
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.result import Result
from wfst_asr.text.words import plain_words, word_key

Mark = Literal["right", "wrong", "false_accepts", "false_rejects"]
MARKS: tuple[Mark, ...] = "right", "wrong", "false_accepts", "false_rejects"
SENSITIVITIES = 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1.0


class Label(NamedTuple):
    """What a recording should give. Whatever is None is not checked, and nor is a slot that is not named."""

    accepted: bool = True
    intent: str | None = None
    slots: Mapping[str, Any] | None = None
    text: str | None = None

    def confusions(self, result: Result) -> list[tuple[str, str]]:
        """Each thing that was expected, with what came in its place."""
        pairs = [(self.intent, str(result.intent))] if self.intent not in (None, result.intent) else []
        for name, value in (self.slots or {}).items():
            if value != (found := result.slots.get(name)) and not (isinstance(value, str) and value == str(found)):
                pairs.append((f"{name}={value}", f"no {name}" if found is None else f"{name}={found}"))
        if self.text is not None and _keys(self.text) not in (_keys(result.text), _keys(result.written)):
            pairs.append((self.text, result.text))
        return [(str(wanted), found) for wanted, found in pairs]

    def to_json(self) -> dict[str, Any]:
        given = {name: value for name, value in self._asdict().items() if value is not None and name != "accepted"}
        return {"status": "ok" if self.accepted else "no-match"} | given


@dataclass(frozen=True)
class Marked:
    id: str
    label: Label
    result: Result
    forced: Result
    """With nothing rejected for doubt."""

    def mark(self, sensitivity: float | None = None) -> Mark:
        """At the recogniser's own sensitivity, or at another."""
        result, accepted = self.result, self.result.ok
        if sensitivity is not None:
            doubted = self.forced.confidence < 1 - sensitivity or self.result.reason == "ambiguous"
            result, accepted = self.forced, self.forced.ok and (sensitivity == 1 or not doubted)
        if accepted != self.label.accepted:
            return "false_accepts" if accepted else "false_rejects"
        return "wrong" if accepted and self.label.confusions(result) else "right"


def marker(recognizer: Recognizer, rate: int | None = None) -> Callable[[tuple[str, Audio, Label]], Marked]:
    """A function that decodes and marks one recording. Arrays are at `rate`."""
    forcing = recognizer.with_sensitivity(1.0)

    def mark(recording: tuple[str, Audio, Label]) -> Marked:
        name, audio, label = recording
        result = recognizer.decode(audio, rate=rate)
        return Marked(name, label, result, result if result.ok else forcing.decode(audio, rate=rate))

    return mark


def summary(marked: Sequence[Marked], most_confusions: int = 10) -> dict[str, Any]:
    def counts(sensitivity: float | None) -> dict[str, int]:
        found = Counter(one.mark(sensitivity) for one in marked)
        return {mark: found[mark] for mark in MARKS}

    failures = [one for one in marked if one.mark() != "right"]
    confusions = Counter(pair for one in failures for pair in _confusions(one))
    return {
        "recordings": len(marked),
        **counts(None),
        "failures": [
            {
                "id": one.id,
                "mark": one.mark().removesuffix("s"),
                "expected": one.label.to_json(),
                "got": one.result.to_json(),
            }
            for one in failures
        ],
        "confusions": [
            {"expected": wanted, "got": found, "count": count}
            for (wanted, found), count in confusions.most_common(most_confusions)
        ],
        "sweep": [{"sensitivity": sensitivity, **counts(sensitivity)} for sensitivity in SENSITIVITIES],
    }


def read_labelled(folder: PathLike, grammar: Grammar) -> tuple[list[tuple[str, Audio, Label]], dict[str, str]]:
    """The recordings that `labels.jsonl` labels or, failing that, those with transcripts; and why not others."""
    path = Path(folder, "labels.jsonl")
    corpus = read_corpus(folder, transcribed=not path.is_file())
    if any(one.segment for one in corpus.utterances):
        raise CorpusError("each command needs a file of its own, and not a segment", Place(str(folder)))
    paths = {one.id: one.path for one in corpus.utterances}
    if not path.is_file():
        return [
            (one.id, one.path, _parsed(" ".join(one.words or ()), grammar)) for one in corpus.utterances
        ], corpus.skipped
    labels = dict(_read_labels(path, paths, grammar))
    if not labels:
        raise CorpusError("it labels no recording", Place(str(path)))
    return [(name, paths[name], label) for name, label in labels.items()], {
        name: "no label" for name in paths if name not in labels
    }


def _read_labels(path: Path, recordings: Mapping[str, Path], grammar: Grammar) -> Iterable[tuple[str, Label]]:
    seen = set()
    for number, line in numbered_lines(read_text(path, CorpusError)):
        place = Place(str(path), number)
        try:
            row = json.loads(line)
            name, status, intent, slots = (
                str(row["id"]),
                row.get("status", "ok"),
                row.get("intent"),
                dict(row.get("slots") or {}),
            )
        except (ValueError, TypeError, KeyError, RecursionError):
            raise CorpusError('expected one JSON object a line, with an "id"', place) from None
        name = name if name in recordings else "_".join(Path(name).stem.split())
        if name not in recordings or name in seen:
            raise CorpusError(
                f"'{row['id']}' is labelled twice"
                if name in seen
                else f"there is no recording '{row['id']}'; there are {some_of(recordings, 3)}",
                place,
            )
        seen.add(name)
        if status in ("no-match", "no-speech"):
            yield name, Label(accepted=False)
        elif status != "ok" or not (intent or slots or isinstance(row.get("text"), str)):
            raise CorpusError('a label needs "intent", "slots", "text" or "status": "no-match"', place)
        else:
            yield name, Label(True, intent, slots) if intent or slots else _parsed(row["text"], grammar)


def _parsed(text: str, grammar: Grammar) -> Label:
    """A transcript that the grammar lacks is one to reject."""
    if not (match := grammar.parse(text)).ok or not match.words:
        return Label(accepted=False)
    return Label(True, match.intent, match.slots) if match.intent or match.slots else Label(text=match.written)


def _confusions(one: Marked) -> list[tuple[str, str]]:
    if one.mark() == "wrong":
        return one.label.confusions(one.result)
    wanted = one.label.intent or one.label.text or ("a command" if one.label.accepted else "no-match")
    return [
        (
            wanted,
            one.result.intent or one.result.text or ": ".join(filter(None, [one.result.status, one.result.reason])),
        )
    ]


def _keys(text: str) -> list[str]:
    return [word_key(word) for word in plain_words(text)]
