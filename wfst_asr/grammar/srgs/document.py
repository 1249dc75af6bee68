"""What the two forms of SRGS have in common: declarations, rules and tags."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.rules import NULL, VOID, Expansion, Reference, Repeat, Rule, series
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.phones import GARBAGE

SPECIAL_RULES: dict[str, Expansion] = {"NULL": NULL, "VOID": VOID, "GARBAGE": Repeat(GARBAGE, 0, None)}

_KEYS = {"star": "*", "pound": "#"}
_LITERAL = re.compile(r"""(?:(?!out\b)(\w+)\s*=\s*)?(["']?)([^=;()+${}"]*)\2""")
_FILLERS: dict[str, Expansion] = {"@hes@": NULL, "@reject@": SPECIAL_RULES["GARBAGE"]}
"""Nuance's. Hesitations are absorbed anyway."""


@dataclass
class Document:
    name: str
    short_name: str
    """What a saved graph knows it by: unlike any other document's, and with no path that could name the author."""
    media_type: str
    text: str
    declared: dict[str, str] = field(default_factory=dict)
    """Any of language, mode, root, tag-format, base and meta-base."""
    rules: dict[str, Rule] = field(default_factory=dict)
    public: list[str] = field(default_factory=list)
    references: list[tuple[Reference, str | None]] = field(default_factory=list)
    """Each holds a URI, and comes with the media type it expects."""
    notes: list[str] = field(default_factory=list)
    lapses: list[tuple[str, Place]] = field(default_factory=list)
    header_tags: list[tuple[int, str]] = field(default_factory=list)
    """Each with its line."""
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

    def tokens(self, text: str, place: Place) -> Expansion:
        if marks := [word for word in text.split() if re.fullmatch("@.+@", word) and word not in _FILLERS]:
            raise GrammarError(f"'{marks[0]}' is a vendor's own mark, and its meaning is not known", place)
        return series([(_KEYS if self.mode == "dtmf" else _FILLERS).get(word, word) for word in text.split()])

    def skip_lexicon(self, uri: str, place: Place) -> None:
        self.notes.append(f"{place}: the lexicon {uri} is not loaded; pass pronunciations with --lexicon")

    def tag(self, content: str, place: Place) -> Expansion:
        """With no format declared, plain text is a literal and `name=text` sets a slot. All else is a script."""
        content, tag_format = content.strip(), self.declared.get("tag-format", "")
        self.tagged = True
        if tag_format.endswith("-literals"):
            return Tag(Op.LITERAL, "", content)
        if not content:
            return NULL
        plain = _LITERAL.fullmatch(content)
        if plain and not self._is_code(plain[1], plain[3] * (not plain[2])):
            if self._older:
                return Tag(Op.LITERAL, plain[1] or "", plain[3])
            if re.fullmatch(r"[^\W\d]\w*", content):
                self.notes.append(f'{place}: the tag {{{content}}} is no script, and is taken as out = "{content}"')
                return Tag(Op.LITERAL, "", content)
        if not tag_format and not re.search(r"[=(]|\+\+|--|^\s*(//|/\*|var\s)", content):
            return Tag(Op.LITERAL, "", content)
        return Tag(Op.SCRIPT, content, (self.short_name, place.line))

    def header(self) -> Tag:
        """What all its scripts share."""
        line, source = min(self.header_tags, default=(0, ""))[0], "\n;".join(text for _, text in self.header_tags)
        literals = self.declared.get("tag-format", "").endswith("-literals")
        names = {*self.rules, *(reference.name.rpartition("#")[2] for reference, _ in self.references)}
        return Tag(
            Op.HEADER,
            "" if literals else source,
            (self.short_name, line, self._older, tuple(sorted(names)) * self._older),
        )

    def check(self) -> None:
        place, root = Place(self.name), self.declared.get("root")
        if self.mode not in ("voice", "dtmf"):
            raise GrammarError(f"the mode must be voice or dtmf, not '{self.mode}'", place)
        if self.mode == "voice" and not self.declared.get("language"):
            self.lapses.append(
                ("""a voice grammar must declare its language: 'language en-US;' or xml:lang="en-US\"""", place)
            )
        if root is not None and root not in self.rules:
            declaration = re.search(rf"""root\s*(?:=\s*["']|\$){re.escape(root)}""", self.text)
            line = self.text.count("\n", 0, declaration.start()) + 1 if declaration else 0
            raise GrammarError(f"the root rule '{root}' is not defined", Place(self.name, line))

    @property
    def _older(self) -> bool:
        """Whether its tags may be Nuance's, Microsoft's or those of a draft of SISR."""
        return not self.declared.get("tag-format", "").startswith("semantics/1.0")

    def _is_code(self, name: str | None, bare_value: str) -> bool:
        """Whether what could be a literal reads a rule or a variable."""
        if name and (self.declared.get("tag-format", "").startswith("swi") or self.header_tags):
            return True
        reads = re.match(r"\s*(\w+)\.[A-Za-z_]", bare_value)
        return bool(
            reads
            and (
                reads[1] in ("rules", "meta", "out") or re.search(rf"""[$#"']{reads[1]}\b(?!\.[A-Za-z_])""", self.text)
            )
        )
