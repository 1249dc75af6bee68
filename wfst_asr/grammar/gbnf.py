"""GBNF, the grammars of llama.cpp and whisper.cpp. They describe text, so a rule may end in the middle of a word."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.build import build_acceptor
from wfst_asr.grammar.gbnf_classes import Numbers, Run, free_words, one_character, run_of, texts_of
from wfst_asr.grammar.rules import (
    NULL,
    SIGNS_ALOUD,
    Expansion,
    Repeat,
    Rule,
    RuleSet,
    check_nesting,
    choice,
    optional,
    repeat,
    series,
)
from wfst_asr.grammar.scanner import Scanner
from wfst_asr.grammar.text_pieces import END, MOST_STATES, START, TextAcceptor, TextArc

ROOT = "root"

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


def gbnf_rules(text: str, name: str, depth: int | None) -> RuleSet:
    """The rules are compiled with each piece of text as one token, and that acceptor is then cut into words."""
    parser = _Parser(text, name, {})
    if parser.runs:  # with `digit ::= [0-9]`, `digit+` is a number too, wherever that rule stands
        parser = _Parser(text, name, parser.runs)
    if ROOT not in parser.rules:
        raise GrammarError("GBNF starts from a rule named root, and there is none", Place(name))
    table, tokens, _ = build_acceptor(RuleSet(name, parser.rules, [ROOT]), depth, MOST_STATES)
    place, acceptor = parser.rules[ROOT].place, TextAcceptor(spell=parser.numbers.spell)
    states = [acceptor.state(place) for _ in range(table.state_count)]
    acceptor.add(START, TextArc(states[table.start], "", 0.0, place))
    for source, (label, _, cost, target) in zip(table.sources.tolist(), table.arcs.tolist(), strict=True):
        piece, written_at, can_be_heard = parser.pieces[tokens[label]] if label else ("", place, True)
        if not can_be_heard:
            raise GrammarError(
                f"{str(piece)[:40]} stands for single characters of any kind, and speech comes in words; "
                "list the words, or write [a-z ]+ for any words",
                written_at,
            )
        acceptor.add(states[source], TextArc(states[target], piece, cost, written_at))
    for state in np.flatnonzero(np.isfinite(table.final)).tolist():
        acceptor.add(states[state], TextArc(END, "", 0.0, place))
    return RuleSet(name, {"": Rule(acceptor.as_words(), place)}, [""])


class _Piece(NamedTuple):
    text: str | Callable[[], Expansion]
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

    def __init__(self, text: str, name: str, known_runs: Mapping[str, Run]) -> None:
        super().__init__(text, name)
        self.rules: dict[str, Rule] = {}
        self.runs: dict[str, Run] = {}
        """The rules that are nothing but a run of characters."""
        self.pieces: dict[str, _Piece] = {}
        self.numbers, self._known_runs = Numbers(), known_runs
        while self.kind != "end":
            place, rule = self.place(), self.expect("head", "a rule such as 'root ::= …'").removesuffix("::=").strip()
            if rule in self.rules:
                raise GrammarError(f"rule '{rule}' is already defined on line {self.rules[rule].place.line}", place)
            if isinstance(body := self._alternatives(0), Run):
                self.runs[rule] = body
            self.rules[rule] = Rule(self._expansion(body, place), place)
        for reference in self.references:
            if reference.name not in self.rules:
                raise GrammarError(f"no rule is named '{reference.name}'; put text in quotes", reference.place)

    def _alternatives(self, depth: int) -> Expansion | Run:
        check_nesting(depth, place := self.place())
        options = [self._series(depth)]
        while self.accept("|"):
            options.append(self._series(depth))
        if len(options) == 1:
            return options[0]
        return self._choice([self._expansion(one, place) for one in options])

    def _choice(self, options: Sequence[Expansion]) -> Expansion:
        """Beside "+" or "*", the signs "-" and "/" are arithmetic too, and silence does not say them."""
        pieces = [self.pieces.get(one) if isinstance(one, str) else None for one in options]
        signs = [one.text.strip() if one and isinstance(one.text, str) else "" for one in pieces]
        if {"+", "*"}.isdisjoint(signs):
            return choice(options)
        return choice(
            [
                self._aloud(sign, piece) if piece and sign in SIGNS_ALOUD else option
                for option, piece, sign in zip(options, pieces, signs, strict=True)
            ]
        )

    def _aloud(self, sign: str, piece: _Piece) -> Expansion:
        before, _, after = str(piece.text).partition(sign)
        texts: list[str | Callable[[], Expansion]] = [before, lambda: SIGNS_ALOUD[sign], after]
        return series([self._token_for(piece._replace(text=text)) for text in texts])

    def _series(self, depth: int) -> Expansion | Run:
        """Runs of characters that follow one another are joined, where they make one number or one word."""
        items: list[tuple[Expansion | Run, Place]] = []
        while (item := self._item(depth, place := self.place())) is not None:
            before = items[-1][0] if items else None
            if isinstance(before, Run) and isinstance(item, Run) and (joined := before.joined(item)):
                items[-1] = joined, items[-1][1]
            else:
                items.append((item, place))
        return items[0][0] if len(items) == 1 else series([self._expansion(*one) for one in items])

    def _item(self, depth: int, place: Place) -> Expansion | Run | None:
        value = self.value
        item: Expansion | Run
        if self.accept("("):
            item = self._alternatives(depth + 1)
            self.expect(")", f"')' to close the bracket on line {place.line}")
        elif self.accept("name"):
            item = self._known_runs.get(value) or self.reference(value, place)
        elif self.accept("text"):
            item = self._token_for(_Piece(_unescaped(value[1:-1]), place)) if value[2:] else NULL
        elif self.accept("characters"):
            item = _run_of(value) or self._token_for(_Piece(value, place, can_be_heard=False))
        else:
            return None
        while self.kind in (*_REPEATS, "counts"):
            check_nesting(depth := depth + 1, self.place())
            least, most = self._counts()
            if isinstance(item, Run) and item.is_one_character and most != 0:
                item = item._replace(least=least, most=most)
            else:
                item = Repeat(self._expansion(item, place), least, most)
        return item

    def _counts(self) -> tuple[int, int | None]:
        place, sign = self.place(), self.take()
        if sign in _REPEATS:
            return _REPEATS[sign]
        counted = repeat(NULL, re.sub(r"^\s*,", "0,", sign[1:-1]).replace(",", "-"), None, place)
        return counted.least, counted.most

    def _expansion(self, item: Expansion | Run, place: Place) -> Expansion:
        if not isinstance(item, Run):
            return item
        if item.is_spelled and not item.is_words:
            return Repeat(self._token_for(_Piece(partial(one_character, item), place)), item.least, item.most)
        text: str | Callable[[], Expansion]
        if item.is_words:
            text = partial(free_words, place)
        elif item.is_number:
            text = self.numbers.mark(item)
        elif item.is_word_edge:
            text = " "
        else:
            character = self._choice([self._token_for(_Piece(one, place)) for one in texts_of(item.members)])
            return Repeat(character, item.least, item.most)
        whole = self._token_for(_Piece(text, place))
        return whole if item.least else optional(whole)

    def _token_for(self, piece: _Piece) -> str:
        """Of letters alone, since digits would be spelled out."""
        token = "piece" + "".join(chr(ord("a") + int(digit)) for digit in str(len(self.pieces)))
        self.pieces[token] = piece
        return token


def _run_of(written: str) -> Run | None:
    """None for any character, any but some, and a model's own token."""
    if written[0] != "[" or written[1] == "^":
        return None
    members = re.findall(f"{_ESCAPE.pattern}|(.)", written[1:-1], re.DOTALL)
    return run_of([_unescaped(f"\\{code}") if code else None if plain == "-" else plain for code, plain in members])


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "r": "\r", "t": "\t"}.get(code, code)

    return _ESCAPE.sub(character, text)
