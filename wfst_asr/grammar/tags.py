"""What a sentence means: the tags along its path through the grammar, read in order."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from wfst_asr.grammar.numerals import value_of


class Op(IntEnum):
    """The numbers are part of the graph file format."""

    NONE = 0
    INTENT = 1
    OPEN = 2
    """Starts a stretch of words. Each of the next three ends one."""
    SLOT = 3
    VALUE = 4
    """The stretch is written as `value`."""
    NUMBER = 5
    SET = 6
    """Slot `name` gets `value`."""
    WRITTEN = 7
    """Marks the arc of a token such as `#3`, which is only heard if the lexicon has it."""
    SPOKEN = 8
    """Opens the spoken form of the token `name`."""
    CALL = 9
    """SRGS: rule `name` starts, with an `out` of its own."""
    RETURN = 10
    ASSIGN = 11
    """`out.name = value`, or `out = value` if there is no name."""
    COPY = 12
    """Likewise, from the earlier rule that `value` names: [kind, rule, property]."""
    ENTER = 13
    """Recursion compiles to a loop, which would put some tags out of order. These four mend that."""
    LEAVE = 14
    DEFER = 15
    """The tags in `value` belong at LEAVE."""
    HOIST = 16
    """The tags in `value` belong at ENTER."""
    WAKE = 17
    """Ends the wake phrase, `name`."""


class Tag(NamedTuple):
    op: int
    name: str = ""
    value: Any = None


def meaning_of(events: Iterable[Tag | str]) -> tuple[str | None, dict[str, Any]]:
    """The intent and the slots of a path, given as its words and tags."""
    intent = None
    written: list[Any] = []
    opened: list[int] = []
    captured: dict[str, list[tuple[int, Any]]] = {}
    calls = [_Call("", 0)]
    for event in _in_order(events):
        if isinstance(event, str):
            written.append(event)
            continue
        match op := event.op:
            case Op.INTENT:
                intent = event.name
            case Op.OPEN | Op.SPOKEN:
                opened.append(len(written))
            case Op.VALUE | Op.NUMBER:
                start = opened.pop()
                written[start:] = [event.value if op == Op.VALUE else value_of(written[start:])]
            case Op.SLOT | Op.SET:
                start = opened.pop() if op == Op.SLOT else len(written) - 1
                if op == Op.SET or start < len(written):  # a tag replaces those on the same words, and adds to others
                    earlier = [capture for capture in captured.get(event.name, []) if capture[0] < start]
                    captured[event.name] = [
                        *earlier,
                        (start, event.value if op == Op.SET else _joined(written[start:])),
                    ]
            case Op.CALL:
                calls.append(_Call(event.name, len(written)))
            case Op.RETURN:
                call = calls.pop()
                call.text = _joined(written[call.start :])
                calls[-1].children.append(call)
            case Op.ASSIGN:
                calls[-1].assign(event.name, event.value)
            case Op.COPY:
                calls[-1].text = _joined(written[calls[-1].start :])
                calls[-1].copy(event.name, *event.value)
    slots = {
        name: found[0][1] if len(found) == 1 else [value for _, value in found] for name, found in captured.items()
    }
    return intent, calls[0].slots() | slots


def _joined(pieces: list[Any]) -> Any:
    return pieces[0] if len(pieces) == 1 else " ".join(map(str, pieces))


def _in_order(events: Iterable[Tag | str]) -> list[Tag | str]:
    ordered: list[Tag | str] = []
    loops: list[tuple[int, list[Tag]]] = []
    for event in events:
        if isinstance(event, str) or not Op.ENTER <= event.op <= Op.HOIST:
            ordered.append(event)
        elif event.op == Op.ENTER:
            loops.append((len(ordered), []))
        elif event.op == Op.LEAVE:
            ordered += loops.pop()[1]
        else:
            (start, deferred), tags = loops[-1], [Tag(*tag) for tag in event.value]
            if event.op == Op.DEFER:
                deferred[:0] = tags
            else:
                ordered[start:start] = tags
    return ordered


@dataclass
class _Call:
    """One use of an SRGS rule."""

    name: str
    start: int
    text: Any = ""
    out: Any = None
    children: list[_Call] = field(default_factory=list)
    copied: bool = False

    def assign(self, name: str, value: Any) -> None:
        self.out = {**(self.out if isinstance(self.out, dict) else {}), name: value} if name else value

    def copy(self, name: str, kind: str, rule: str, part: str) -> None:
        named = (
            [self] if rule == "current()" else [child for child in self.children if rule in ("latest()", child.name)]
        )
        if named:
            named[-1].copied |= named[-1] is not self
            value = named[-1].text if kind == "meta" else named[-1].value()
            if kind == "rules" and part:
                value = value.get(part) if isinstance(value, dict) else None
            if value is not None:
                self.assign(name, value)

    def value(self) -> Any:
        """With no tag of its own, a rule is worth the last rule it used, or else its words."""
        call = self
        while call.out is None and call.children:
            call = call.children[-1]
        return self.text if call.out is None else call.out

    def slots(self) -> dict[str, Any]:
        """Every `out` that no rule above has taken over. A plain value goes by the name of its rule."""
        found: dict[str, Any] = {}
        pending = [self]
        while pending:
            call = pending.pop()
            if call.out is not None:
                found = (call.out if isinstance(call.out, dict) else {call.name: call.out}) | found
            pending += [child for child in call.children if not child.copied]
        return found
