"""A run of characters of a set length, where one phrase may give several: "nineteen", or "double l"."""

from __future__ import annotations

import math

from wfst_asr.errors import Place
from wfst_asr.grammar.rules import NULL, Automaton, Expansion, Series
from wfst_asr.grammar.sisr import OUT_OF_RANGE
from wfst_asr.grammar.srgs.document import Document

_PIECES = {
    "one": (1, 0.0),
    "two": (2, 3.0),
    "three": (3, 5.0),
    "four": (4, 6.0),
    "round": (2, 4.5),
    "closing": (3, 4.0),
}
"""The rules of a built-in type: how many characters each gives, and its cost."""
_AFTER_TEN = {"zero": (1, 2.3), "two": _PIECES["two"], "round": _PIECES["round"]}
_ONE_TOO_MANY_COST = 2.0


def counted_run(document: Document, least: int, most: int | None, place: Place) -> Expansion:
    """A state for each count, and another for that count after a round ten. With no `most`, the last count loops."""
    append, last = document.tag("out += rules.latest()", place), most or max(least, 1)
    arcs: list[tuple[int, int, Expansion, float]] = [(0, 2, document.tag('out = ""', place), 0.0)]
    for count in range(last + 1):
        for is_after_ten in (False, True)[: 1 + ("round" in document.rules)]:
            state = 2 + 2 * count + is_after_ten
            arcs += [(state, 1, NULL, 0.0)] * (count >= least)
            for name, (width, cost) in (_AFTER_TEN if is_after_ten else _PIECES).items():
                if name in document.rules and (least if name == "closing" else 0) <= count + width <= (
                    most or math.inf
                ):
                    target = 1 if name == "closing" else 2 + 2 * min(count + width, last) + (name == "round")
                    arcs.append((state, target, Series((document.refer(f"#{name}", None, place), append)), cost))
    if most and "round" in document.rules:
        # With no path of its own, a digit too many would be bent to fit: "nine two two" to "ninety two".
        refusal = document.tag(f'throw "{OUT_OF_RANGE}"', place)
        arcs.append((2 + 2 * last, 1, Series((document.refer("#one", None, place), refusal)), _ONE_TOO_MANY_COST))
    return Automaton(4 + 2 * last, arcs)
