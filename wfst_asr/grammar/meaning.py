"""What a sentence means: the tags along its path through the grammar, read in order."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from wfst_asr.grammar.sisr import Call, evaluate
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.text.language import language_of
from wfst_asr.text.numerals import Numerals, value_of

_REORDERING = frozenset([Op.ENTER, Op.DOUBLE, Op.LEAVE, Op.TIMES, Op.DEFER, Op.HOIST])


class Meaning(NamedTuple):
    intent: str | None
    slots: dict[str, Any]
    tags: list[str]
    written: str
    free: list[str]
    """The slot that each word of free speech is in."""
    grammar: str | None


def meaning_of(events: Iterable[Tag | str], numerals: Numerals) -> Meaning:
    """From a path's words and tags."""
    reader = _Reader()
    for event in _in_order(events):
        reader.read(event)
    return reader.meaning(numerals)


class _Reader:
    def __init__(self) -> None:
        self._intent: str | None = None
        self._grammar: str | None = None
        self._values: list[Any] = []
        """What the words so far are worth to a slot."""
        self._written: list[str | None] = []
        """And how the grammar wrote them. None is a space left out."""
        self._open: list[tuple[Op, int, int, int]] = []
        self._free: list[str] = []
        self._captured: dict[str, list[tuple[int, Any]]] = {}
        self._calls, self._starts = [Call("")], [0]
        self._tags: list[str] = []
        self._headers: list[Tag] = []
        self._numeric: set[str] = set()

    def read(self, event: Tag | str) -> None:
        if isinstance(event, str):
            self._values.append(event)
            self._written.append(event)
            return
        match op := event.op:
            case Op.INTENT:
                self._intent = event.name
            case Op.GRAMMAR:
                self._grammar = event.name
            case Op.OPEN | Op.SPOKEN:
                self._open.append((Op(op), len(self._values), len(self._written), len(self._free)))
            case Op.PART:
                self._free.append("")
            case Op.VALUE | Op.JSON | Op.NUMBER | Op.RESULT:
                self._close(event)
            case Op.SLOT | Op.SET:
                self._capture(event)
            case Op.CALL:
                self._calls.append(Call(event.name))
                self._starts.append(len(self._values))
            case Op.RETURN:
                call = self._calls.pop()
                call.text = _joined(self._values[self._starts.pop() :])
                self._calls[-1].steps.append(call)
            case Op.LITERAL | Op.SCRIPT:
                self._calls[-1].steps.append(event)
            case Op.HEADER:
                self._headers.append(event)
            case Op.NUMERIC:
                self._numeric.add(event.name)
            case Op.GLUE:
                self._written.append(None)

    def meaning(self, numerals: Numerals) -> Meaning:
        evaluate(root := self._calls[0], self._headers)
        slots = root.slots()
        for name, found in self._captured.items():
            values = [numerals.integer_of(value) if name in self._numeric else value for _, value in found]
            slots[name] = values[0] if len(values) == 1 else values
        written = " ".join("\0" if piece is None else piece for piece in self._written)
        return Meaning(
            self._intent,
            slots,
            self._tags,
            written.replace(" \0", "\0").replace("\0 ", "").replace("\0", ""),
            [slot or "dictation" for slot in self._free],
            self._grammar,
        )

    def _close(self, event: Tag) -> None:
        opened_by, start, first_written, _ = self._open.pop()
        value = json.loads(event.value) if event.op == Op.JSON else event.value
        if event.op == Op.NUMBER:
            pieces = self._values[start:]
            value = value_of(map(language_of(event.name).numerals.worth, pieces) if event.name else pieces)
        elif event.op == Op.RESULT:
            call = self._calls[-1].steps[-1]
            assert isinstance(call, Call)
            evaluate(call, self._headers)
            value, call.taken = call.value, bool(self._open)
        self._values[start:] = [value]
        if event.op == Op.NUMBER or opened_by == Op.SPOKEN:
            self._written[first_written:] = [str(value)]

    def _capture(self, event: Tag) -> None:
        """A JSGF tag replaces those on the same words, and adds to others. Any other replaces all before it."""
        name, fixed = event.name, event.op == Op.SET
        _, start, _, first_free = (None, len(self._values) - 1, None, len(self._free)) if fixed else self._open.pop()
        self._free[first_free:], is_jsgf = [slot or name for slot in self._free[first_free:]], fixed or not event.value
        self._tags += [f"{name}={event.value}" if fixed else name] * is_jsgf
        if fixed or start < len(self._values):
            earlier = [capture for capture in self._captured.get(name, []) if capture[0] < start and is_jsgf]
            self._captured[name] = [*earlier, (start, event.value if fixed else _joined(self._values[start:]))]


def _joined(pieces: list[Any]) -> Any:
    return pieces[0] if len(pieces) == 1 else " ".join(map(str, pieces))


def _in_order(events: Iterable[Tag | str]) -> list[Tag | str]:
    ordered: list[Tag | str] = []
    open_since: list[tuple[int, list[Tag]]] = []
    for event in events:
        if isinstance(event, str) or event.op not in _REORDERING:
            ordered += [event] if isinstance(event, str) or event.op else []
            continue
        match event:
            case Tag(Op.ENTER | Op.DOUBLE):
                open_since.append((len(ordered), []))
            case Tag(Op.LEAVE):
                ordered += open_since.pop()[1]
            case Tag(Op.TIMES, _, times):
                start, _ = open_since.pop()
                ordered[start:] = ordered[start + 1 :] * times
            case Tag(Op.DEFER, _, tags):
                open_since[-1][1][:0] = [Tag(*tag) for tag in tags]
            case Tag(Op.HOIST, _, tags):
                ordered[open_since[-1][0] : open_since[-1][0]] = [Tag(*tag) for tag in tags]
    return ordered
