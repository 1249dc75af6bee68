"""Semantic Interpretation for Speech Recognition 1.0: the value of each rule in a parse tree.

Scripts run in QuickJS, in a new context for each sentence. It is given no function that reaches outside it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.tags import Op, Tag

MOST_SECONDS, MOST_BYTES, MOST_RESULT_BYTES = 1, 64 << 20, 1 << 20
OUT_OF_RANGE = "out of range"
_STACK_BYTES = 1 << 19


class OutOfRange(GrammarError):
    """A tag has thrown "out of range": the words can be said, and their value cannot be."""


@dataclass(eq=False)
class Call:
    """One use of a rule."""

    name: str
    steps: list[Call | Tag] = field(default_factory=list)
    text: Any = ""
    value: Any = None
    taken: bool = False
    """Whether a rule above has read it."""

    def walk(self) -> list[Call]:
        """It and all below it, each before its children."""
        calls = [self]
        for call in calls:
            calls += (step for step in call.steps if isinstance(step, Call))
        return calls

    def slots(self) -> dict[str, Any]:
        """Every `out` that a tag made and no rule above has taken. A plain value goes by the name of its rule."""
        found: dict[str, Any] = {}
        pending = [self]
        while pending:
            call = pending.pop()
            if any(isinstance(step, Tag) for step in call.steps):
                if call.value is None:  # its tags have made it undefined, and what lies below is no answer
                    continue
                found = (call.value if isinstance(call.value, dict) else {call.name: call.value}) | found
            pending += [step for step in call.steps if isinstance(step, Call) and not step.taken]
        return found


def evaluate(root: Call, headers: Sequence[Tag]) -> None:
    """Give each call its `value`."""
    calls = root.walk()
    scripts = [step for call in calls for step in call.steps if isinstance(step, Tag) and step.op == Op.SCRIPT]
    if not scripts:
        for call in reversed(calls):
            _take_literals(call)
        return
    number = {call: index for index, call in enumerate(calls)}
    tree = [
        [call.name, call.text, [number[step] if isinstance(step, Call) else step for step in call.steps]]
        for call in calls
    ]
    for call, (value, taken) in zip(calls, _run("evaluate", [tree, headers], scripts[0]), strict=True):
        call.value, call.taken = value, call.taken or taken


def check_scripts(tags: Iterable[Tag]) -> None:
    """Refuse now what could never run."""
    if scripts := [tag for tag in tags if tag.op in (Op.SCRIPT, Op.HEADER) and tag.name]:
        for start in range(0, len(scripts), 2_000):
            _run("check", [scripts[start : start + 2_000]], scripts[start])


def _take_literals(call: Call) -> None:
    """With no tag, a rule is worth the last rule that it used, or else its words."""
    literals = [step for step in call.steps if isinstance(step, Tag)]
    call.value = {} if literals else call.steps[-1].value if call.steps else call.text
    for _, name, given in literals:
        value = call.text if given is None else given
        call.value = {**(call.value if isinstance(call.value, dict) else {}), name: value} if name else value


def _run(function: str, arguments: list[Any], first: Tag) -> Any:
    import quickjs

    context = quickjs.Context()
    context.set_memory_limit(MOST_BYTES)
    context.set_max_stack_size(_STACK_BYTES)
    context.set_time_limit(MOST_SECONDS)
    state = context.eval(_interpreter())
    try:
        answer = state(function, json.dumps(arguments))
        if len(answer) <= MOST_RESULT_BYTES:
            return json.loads(answer)
        why = f"its result is past the limit of {MOST_RESULT_BYTES >> 20} MB"
    except (quickjs.JSException, MemoryError, RecursionError, ValueError, TypeError) as cause:
        why = str(cause).partition("\n")[0][:200]
    if why == OUT_OF_RANGE:
        raise OutOfRange(why)
    if why == "InternalError: interrupted":
        why = f"it ran past the limit of {MOST_SECONDS} s"
    elif why in (
        "InternalError: out of memory",
        "null",
        "",
        "(Failed obtaining QuickJS error string. Concurrency issue?)",
    ):
        why = f"it went past the limit of {MOST_BYTES >> 20} MB"
    context.set_memory_limit(-1)
    file, line = json.loads(state("where", "[]")) or first.value[:2]
    raise GrammarError(f"the tag fails: {why}", Place(file, line))


@cache
def _interpreter() -> str:
    return Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
