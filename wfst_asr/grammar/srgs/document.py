"""What the two forms of SRGS have in common: declarations, rules and tags."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.rules import NULL, VOID, Expansion, Reference, Repeat, Rule, series
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.phones import GARBAGE

SPECIAL_RULES: dict[str, Expansion] = {"NULL": NULL, "VOID": VOID, "GARBAGE": Repeat(GARBAGE, 0, None)}

_KEYS = {"star": "*", "pound": "#"}
_LITERAL = re.compile(r"""(?:(?!out\b)(\w+)\s*=\s*)?(["']?)([^=;()+${}"]*)\2""")
_STATEMENT = re.compile(
    r"""\s*(?:out|\$)(?:\.(?P<name>\w+)|\[["'](?P<key>[^"']+)["']\])?\s*=\s*(?:
        (?P<quote>["'])(?P<text>(?:(?!(?P=quote))[^\\]|\\["'\\])*)(?P=quote)
        | (?P<json>-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?|true|false)
        | (?P<kind>rules|meta)\.(?P<rule>latest\(\)|current\(\)|\w+)(?:\.(?P<part>\w+))?
        | (?P<object>\{\s*\}|new\s+Object\(\))
    )[ \t]*(?:;\s*|\n\s*|$)""",
    re.VERBOSE,
)


@dataclass
class Document:
    name: str
    media_type: str
    declared: dict[str, str] = field(default_factory=dict)
    """Any of language, mode, root, tag-format, base and meta-base."""
    rules: dict[str, Rule] = field(default_factory=dict)
    public: list[str] = field(default_factory=list)
    references: list[tuple[Reference, str | None]] = field(default_factory=list)
    """Each holds a URI, and comes with the media type it expects."""
    notes: list[str] = field(default_factory=list)
    tagged: bool = False

    @property
    def mode(self) -> str:
        return self.declared.get("mode", "voice")

    def define(self, name: str, body: Expansion, public: bool, place: Place) -> None:
        if name in self.rules or name in SPECIAL_RULES:
            raise GrammarError(f"rule '{name}' is {'already defined' if name in self.rules else 'reserved'}", place)
        self.rules[name] = Rule(body, place)
        if public:
            self.public.append(name)

    def refer(self, uri: str, media_type: str | None, place: Place) -> Reference:
        self.references.append((Reference(uri, place), media_type))
        return self.references[-1][0]

    def tokens(self, text: str) -> Expansion:
        return series([_KEYS.get(word, word) if self.mode == "dtmf" else word for word in text.split()])

    def skip_lexicon(self, uri: str, place: Place) -> None:
        self.notes.append(f"{place}: the lexicon {uri} is not loaded; pass pronunciations with --lexicon")

    def tag(self, content: str, place: Place) -> Expansion:
        """A literal or simple assignments. A script is never run: it is left out, with a note."""
        content, tag_format = content.strip(), self.declared.get("tag-format", "")
        self.tagged = True
        if tag_format.endswith("-literals"):
            return Tag(Op.ASSIGN, "", content)
        if (assignments := _assignments(content)) is not None:
            return series(assignments)
        if not tag_format.startswith("semantics/") and (plain := _LITERAL.fullmatch(content)):
            return Tag(Op.ASSIGN, plain[1] or "", plain[3])
        self.notes.append(
            f"{place}: the tag {{{content[:60]}}} is more than a literal or an assignment to out, and is ignored"
        )
        return NULL

    def check(self) -> None:
        place, root = Place(self.name), self.declared.get("root")
        if self.mode not in ("voice", "dtmf"):
            raise GrammarError(f"the mode must be voice or dtmf, not '{self.mode}'", place)
        if self.mode == "voice" and not self.declared.get("language"):
            raise GrammarError(
                """a voice grammar must declare its language: 'language en-US;' or xml:lang="en-US\"""", place
            )
        if root is not None and root not in self.rules:
            raise GrammarError(f"the root rule '{root}' is not defined", place)


def _assignments(script: str) -> list[Tag] | None:
    tags, at = [], 0
    while at < len(script):
        if not (found := _STATEMENT.match(script, at)) or (found["kind"] == "meta" and found["part"] != "text"):
            return None
        name, at = found["name"] or found["key"] or "", found.end()
        if found["kind"]:
            tags.append(Tag(Op.COPY, name, (found["kind"], found["rule"], found["part"] or "")))
        elif not found["object"]:
            tags.append(
                Tag(
                    Op.ASSIGN,
                    name,
                    json.loads(found["json"]) if found["json"] else re.sub(r"\\(.)", r"\1", found["text"]),
                )
            )
    return tags
