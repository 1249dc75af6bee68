"""The tokeniser of rule grammars, and the expansion syntax that JSGF and ABNF share."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from typing import NoReturn

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.rules import Expansion, Reference, check_nesting, choice, optional, series, weight_of

COMMENTS = r"(?>(?:\s+|//[^\n]*|/\*.*?\*/)*)"


class Scanner:
    """Reads a text as `tokens`, with one of look-ahead."""

    tokens: re.Pattern[str]
    """Skips comments, then matches one named group. Punctuation is in the group `sign`."""

    def __init__(self, text: str, name: str, start: int = 0) -> None:
        self.references: list[Reference] = []
        self.lapses: list[tuple[str, Place]] = []
        self._text, self._name = text, name
        self._line_starts = [0, *(end.end() for end in re.finditer("\n", text))]
        self._start = self._end = self._previous_end = start
        self.kind = self.value = ""
        self.take()

    def take(self) -> str:
        taken, self._previous_end = self.value, self._end
        found = self.tokens.match(self._text, self._end)
        assert found is not None and found.lastgroup is not None  # the pattern ends in a catch-all
        self.value = found[found.lastgroup]
        self.kind = self.value if found.lastgroup == "sign" else found.lastgroup
        self._start, self._end = found.start(found.lastgroup), found.end()
        return taken

    def skip_line(self) -> None:
        self._end = self._text.find("\n", self._start) % (len(self._text) + 1)
        self.take()

    def accept(self, kind: str, value: str | None = None) -> bool:
        if found := self.kind == kind and value in (None, self.value):
            self.take()
        return found

    def expect(self, kind: str, what: str) -> str:
        if self.kind != kind:
            self.fail(f"expected {what}")
        return self.take()

    def place(self, offset: int | None = None) -> Place:
        offset = self._start if offset is None else offset
        line = bisect_right(self._line_starts, offset)
        return Place(self._name, line, offset - self._line_starts[line - 1] + 1)

    def fail(self, message: str) -> NoReturn:
        unclosed = {'"': "quotation", "“": "quotation", "{": "tag", "<": "name"}.get(self.kind)
        unclosed = "comment" if self._text.startswith("/*", self._start) else unclosed
        found = (
            "the end of the file"
            if self.kind == "end"
            else f"an unclosed or malformed {unclosed}"
            if unclosed
            else f"'{self.value[:40]}'"
        )
        raise GrammarError(f"{message}, but found {found}", self.place())

    def reference(self, name: str, place: Place) -> Reference:
        self.references.append(Reference(name, place))
        return self.references[-1]


class RuleParser(Scanner, ABC):
    """Recursive descent over JSGF and ABNF. A subclass supplies its tokens, atoms and suffixes."""

    @abstractmethod
    def atom(self) -> Expansion | None:
        """A word, reference or the like, if one comes next."""

    @abstractmethod
    def suffixed(self, item: Expansion) -> Expansion | None:
        """`item` with the repeat or tag that comes next, if one does."""

    @abstractmethod
    def empty(self) -> Expansion:
        """What brackets with nothing in them mean."""

    def rule_body(self) -> Expansion:
        """Everything after a rule's name."""
        self.expect("=", "'='")
        begin = self._end - len(self.value)
        body = self._alternatives(0)
        if self.kind == "=":  # the next rule has begun: blame the end of this one
            before = re.sub(
                r"(?:\b(?:public|private)\s*)?(?:<[^<>]*>|\$[^\s$]*)\s*$",
                "",
                self._text[max(begin, self._start - 999) : self._start],
            )
            end = max(begin, self._start - 999) + len(before.rstrip())
            if self._text[end : self._start].strip():
                raise GrammarError("missing ';' at the end of the rule", self.place(end))
        if self.kind == "end":
            raise GrammarError("missing ';' at the end of the rule", self.place(self._previous_end))
        self.expect(";", "';' at the end of the rule")
        while self.kind == ";":
            self.lapses.append(("one ';' too many", self.place()))
            self.take()
        return body

    def _alternatives(self, depth: int) -> Expansion:
        check_nesting(depth, self.place())
        options, weights = [], []
        while True:
            weights.append(weight_of(self.value[1:-1], self.place()) if self.kind == "weight" else 1.0)
            self.accept("weight")
            items = []
            while (item := self._item(depth)) is not None:
                items.append(item)
                if self.kind == "weight":
                    weight_of(self.value[1:-1], self.place())
                    self.lapses.append(
                        ("a weight inside a sequence has nothing to be weighed against, and is ignored", self.place())
                    )
                    self.take()
            if not items:
                self.fail("expected a word, a rule or a bracket")
            options.append(series(items))
            if not self.accept("|"):
                return choice(options, None if set(weights) == {1.0} else weights)

    def _item(self, depth: int) -> Expansion | None:
        item: Expansion | None
        if closing := {"(": ")", "[": "]"}.get(self.kind):
            line = self.place().line
            self.take()
            item = self.empty() if self.kind == closing else self._alternatives(depth + 1)
            self.expect(closing, f"'{closing}' to close the bracket on line {line}")
            item = optional(item) if closing == "]" else item
        elif (item := self.atom()) is None:
            return None
        suffixes = 0
        while (longer := self.suffixed(item)) is not None:
            item, suffixes = longer, suffixes + 1
            check_nesting(depth + suffixes, self.place())
        return item
