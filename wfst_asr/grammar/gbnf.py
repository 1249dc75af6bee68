"""GBNF, the grammars of llama.cpp and whisper.cpp. They describe text, so a rule may end in the middle of a word."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.build import build_acceptor
from wfst_asr.grammar.rules import NULL, Expansion, Repeat, Rule, RuleSet, check_nesting, choice, repeat, series
from wfst_asr.grammar.scanner import Scanner
from wfst_asr.grammar.text_pieces import END, MOST_STATES, START, TextAcceptor, TextArc
from wfst_asr.text.spoken import can_be_said

ROOT = "root"

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


def gbnf_rules(text: str, name: str, depth: int | None) -> RuleSet:
    """The rules are compiled with each piece of text as one token, and that acceptor is then cut into words."""
    parser = _Parser(text, name)
    if ROOT not in parser.rules:
        raise GrammarError("GBNF starts from a rule named root, and there is none", Place(name))
    table, tokens, _ = build_acceptor(RuleSet(name, parser.rules, [ROOT]), depth, MOST_STATES)
    place, acceptor = parser.rules[ROOT].place, TextAcceptor()
    states = [acceptor.state(place) for _ in range(table.state_count)]
    acceptor.leaving[START].append(TextArc(states[table.start], "", 0.0, place))
    for source, (label, _, cost, target) in zip(table.sources.tolist(), table.arcs.tolist(), strict=True):
        piece, written_at, can_be_heard = parser.pieces[tokens[label]] if label else ("", place, True)
        if not can_be_heard:
            raise GrammarError(
                f"{piece[:40]} stands for single characters, and speech comes in words; list the words, "
                'or give numbers as a range such as "1..100"',
                written_at,
            )
        acceptor.leaving[states[source]].append(TextArc(states[target], piece, cost, written_at))
    for state in np.flatnonzero(np.isfinite(table.final)).tolist():
        acceptor.leaving[states[state]].append(TextArc(END, "", 0.0, place))
    return RuleSet(name, {"": Rule(acceptor.as_words(), place)}, [""])


class _Piece(NamedTuple):
    text: str
    place: Place
    can_be_heard: bool = True
    """One that cannot is an error only if root leads to it."""


class _Parser(Scanner):
    tokens = re.compile(
        r"(?>(?:\s+|#[^\n]*)*)(?:(?P<head>[\w-]+\s*::=)|(?P<name>[\w-]+)"
        r'|(?P<text>"(?>(?:[^"\\\n]|\\.)*)")|(?P<characters>\[(?>(?:[^\]\\\n]|\\.)*)\]|\.|!?<[^<>\n]*>)'
        r"|(?P<counts>\{[0-9, ]*\})|(?P<end>\Z)|(?P<sign>.))",
        re.DOTALL,
    )

    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
        self.rules: dict[str, Rule] = {}
        self.pieces: dict[str, _Piece] = {}
        while self.kind != "end":
            place, rule = self.place(), self.expect("head", "a rule such as 'root ::= …'").removesuffix("::=").strip()
            if rule in self.rules:
                raise GrammarError(f"rule '{rule}' is already defined on line {self.rules[rule].place.line}", place)
            self.rules[rule] = Rule(self._alternatives(0), place)
        for reference in self.references:
            if reference.name not in self.rules:
                raise GrammarError(f"no rule is named '{reference.name}'; put text in quotes", reference.place)

    def _alternatives(self, depth: int) -> Expansion:
        check_nesting(depth, self.place())
        options = [series(list(iter(lambda: self._item(depth), None)))]
        while self.accept("|"):
            options.append(series(list(iter(lambda: self._item(depth), None))))
        return choice(options)

    def _item(self, depth: int) -> Expansion | None:
        place, value = self.place(), self.value
        item: Expansion
        if self.accept("("):
            item = self._alternatives(depth + 1)
            self.expect(")", f"')' to close the bracket on line {place.line}")
        elif self.accept("name"):
            item = self.reference(value, place)
        elif self.accept("text"):
            item = self._token_for(_Piece(_unescaped(value[1:-1]), place)) if value[2:] else NULL
        elif self.accept("characters"):
            item = self._token_for(_characters(value, place))
        else:
            return None
        while self.kind in (*_REPEATS, "counts"):
            check_nesting(depth := depth + 1, place := self.place())
            sign = self.take()
            counts = re.sub(r"^\s*,", "0,", sign[1:-1]).replace(",", "-")
            item = Repeat(item, *_REPEATS[sign]) if sign in _REPEATS else repeat(item, counts, None, place)
        return item

    def _token_for(self, piece: _Piece) -> str:
        """Of letters alone, since digits would be spelled out."""
        token = "piece" + "".join(chr(ord("a") + int(digit)) for digit in str(len(self.pieces)))
        self.pieces[token] = piece
        return token


def _characters(written: str, place: Place) -> _Piece:
    """Spaces and punctuation can be heard as the edge of a word, and [Tt] as its one letter."""
    members = _unescaped(written[1:-1])
    if written[0] == "[" and written[1] != "^" and not re.search(r".-.", members):
        if not any(can_be_said(member) for member in members if not member.isspace()):
            return _Piece("'" if set(members) <= set("'’") else " ", place)
        if len(set(members.lower())) == 1:
            return _Piece(members[0].lower(), place)
    return _Piece(written, place, can_be_heard=False)


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "r": "\r", "t": "\t"}.get(code, code)

    return _ESCAPE.sub(character, text)
