"""The marks that a grammar leaves along a sentence's path, from which its meaning is read."""

from __future__ import annotations

import json
from enum import IntEnum
from typing import Any, NamedTuple


class Op(IntEnum):
    """The numbers are part of the graph file format."""

    NONE = 0
    INTENT = 1
    OPEN = 2
    """Starts a stretch of words, which SLOT, VALUE, NUMBER, JSON or RESULT ends."""
    SLOT = 3
    """A JSGF tag, unless `value` is true."""
    VALUE = 4
    """The stretch is worth `value`."""
    NUMBER = 5
    """The sum of the values in the stretch or, where `name` is a language, of its words."""
    SET = 6
    """Slot `name` gets `value`."""
    WRITTEN = 7
    """Marks the arc of a token such as `#3`, which is only heard if the lexicon has it."""
    SPOKEN = 8
    """Opens the spoken form of the token `name`."""
    CALL = 9
    """Rule `name` starts, with an `out` of its own."""
    RETURN = 10
    LITERAL = 11
    """`out.name = value`, or `out = value` if there is no name. With no value, the rule's words."""
    ENTER = 13
    """Recursion compiles to a loop, which would put some tags out of order. These four mend that."""
    LEAVE = 14
    DEFER = 15
    """The tags in `value` belong at LEAVE."""
    HOIST = 16
    """The tags in `value` belong at ENTER."""
    WAKE = 17
    """Ends the wake phrase, `name`."""
    SCRIPT = 18
    """`name` is ECMAScript, and `value` its file and line."""
    HEADER = 19
    """Likewise, for the scripts of that file to share. `value` adds whether the dialect is older, and the rules."""
    RESULT = 20
    """The stretch is worth the rule that has just returned."""
    JSON = 21
    """The stretch is worth what `value` encodes."""
    DOUBLE = 22
    """Comes before the word `name`, such as "double", which is heard if the lexicon has it. What follows that, up to
    TIMES, counts `value` times."""
    TIMES = 23
    NUMERIC = 24
    """Slot `name` takes a range somewhere, so all its numbers are integers."""
    GLUE = 25
    """No space is written here."""
    PART = 26
    """Stands for the words of the list or the free speech `name`, which is compiled by itself."""
    GRAMMAR = 27
    """Of several grammars that are active together, this is the one called `name`."""
    KEYS = 28
    """The grammar called `name` also takes keys, by the built-in type `value`."""


class Tag(NamedTuple):
    op: int
    name: str = ""
    value: Any = None


_V1_COPY = 12


def from_version_1(op: int, name: str, value: Any) -> Tag:
    """Graph format 1 had numbers in bare English, and an operation to copy from a rule, if that was there."""
    if op in (Op.DEFER, Op.HOIST):
        return Tag(op, name, [from_version_1(*tag) for tag in value])
    if op != _V1_COPY:
        return Tag(op, "en" if op == Op.NUMBER else name, value)
    kind, rule, part = value
    source = f"{kind}.{rule}" if rule.endswith("()") else f"{kind}[{json.dumps(rule)}]"
    source += "?.value" if kind == "meta" else f"?.[{json.dumps(part)}]" * bool(part)
    assign = f'out = {{...(typeof out == "object" ? out : {{}}), {json.dumps(name)}: found}}' if name else "out = found"
    return Tag(Op.SCRIPT, f"var found = {source}; if (found !== undefined) {assign};", ("graph", 0))
