"""The ABNF form of SRGS."""

from __future__ import annotations

import re

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.rules import NULL, Expansion, repeat
from wfst_asr.grammar.scanner import COMMENTS, RuleParser
from wfst_asr.grammar.srgs.document import SPECIAL_RULES, Document

_HEADER = re.compile(r"\s*#ABNF 1\.0(?: [\w.:-]+)?;[ \t]*\r?\n")
_LOOSE_HEADER = re.compile(r"(?i)\s*#ABNF\s+V?1\.0[^;\n]*;?")
_SUBSTITUTION = re.compile(r"^:|:$|[^0-9]:")


class _Parser(RuleParser):
    tokens = re.compile(
        COMMENTS + r"""(?:(?P<meta>(?:meta|http-equiv)\s+(?:"[^"]*"|'[^']*')\s+is\s+(?:"[^"]*"|'[^']*'))"""
        r"""|(?P<word>[^\s;=|*+?<>()\[\]{}/"“$!~]+)|(?P<rule>\$[\w-]+)|(?P<uri>\$<[^<>]*>)|(?P<angled><[^<>]*>)"""
        r"""|(?P<tag>\{!\{.*?\}!\}|\{[^}]*\})|(?P<quoted>"[^"]*"|“[^“”\n]*[“”])|(?P<weight>/[^/*\n]+/)|(?P<end>\Z)|(?P<sign>.))""",
        re.DOTALL,
    )

    def __init__(self, text: str, name: str, short_name: str) -> None:
        lapse = "the first line should be '#ABNF 1.0;' or '#ABNF 1.0 UTF-8;' and nothing more", Place(name, 1)
        if not (header := _LOOSE_HEADER.match(text)):
            raise GrammarError(*lapse)
        super().__init__(text, name, header.end())
        self.lapses += [] if _HEADER.match(text) else [lapse]
        self.document = Document(name, short_name, "application/srgs", text, lapses=self.lapses)
        while self.kind != "end":
            if self.kind == "rule" or self.value in ("public", "private"):
                public = self.accept("word", "public")
                self.accept("word", "private")
                place, rule = self.place(), self.expect("rule", "a rule such as '$name = …;'")
                self.document.define(rule[1:], self.rule_body(), public, place)
            else:
                self._declaration()
                self.expect(";", "';' after the declaration")

    def _declaration(self) -> None:
        place, keyword, declared = self.place(), self.value, self.document.declared
        if self.kind == "meta":
            if base := re.fullmatch(r"""meta\s+.base.\s+is\s+.(.*).""", self.take()):
                declared["meta-base"] = base[1]
        elif self.kind == "tag":
            self.document.header_tags.append((place.line, _content(self.take())))
        elif self.accept("word", "lexicon"):
            self.document.skip_lexicon(self.expect("angled", "<a URI>"), place)
            self._media_type()
        elif kind := {"language": "word", "mode": "word", "root": "rule", "tag-format": "angled", "base": "angled"}.get(
            keyword
        ):
            if keyword in declared:
                raise GrammarError(f"'{keyword}' is declared twice", place)
            self.take()
            declared[keyword] = self.expect(kind, f"a value for '{keyword}'").strip("$<>")
        else:
            self.fail("expected a declaration or a rule")

    def _media_type(self) -> str | None:
        return self.expect("angled", "<a media type>")[1:-1] if self.accept("~") else None

    def atom(self) -> Expansion | None:
        place, value = self.place(), self.value
        if self.kind == "word" and _SUBSTITUTION.search(value):
            raise GrammarError("':' is LumenVox's way to give a value; write a tag, as in halt {out = \"7\"}", place)
        if self.accept("word") or self.accept("quoted"):
            return self.document.tokens(value.strip('"'), place)
        if self.accept("tag"):
            return self.document.tag(_content(value), place)
        if self.accept("rule"):
            return SPECIAL_RULES.get(value[1:]) or self.document.refer(f"#{value[1:]}", None, place)
        if self.accept("uri"):
            return self.document.refer(value[2:-1], self._media_type(), place)
        return None

    def suffixed(self, item: Expansion) -> Expansion | None:
        if self.accept("!"):
            self.expect("word", "a language after '!'")
            return item
        if self.kind != "angled":
            return None
        place, (counts, _, probability) = self.place(), self.take()[1:-1].partition("/")
        return repeat(item, counts, probability.rstrip().removesuffix("/") or None, place)

    def empty(self) -> Expansion:
        return NULL


def _content(tag: str) -> str:
    return tag[3:-3] if tag.startswith("{!{") and tag.endswith("}!}") else tag[1:-1]


def abnf_document(text: str, name: str, short_name: str) -> Document:
    return _Parser(text, name, short_name).document
