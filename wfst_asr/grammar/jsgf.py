"""JSpeech Grammar Format 1.0, with its imports."""

from __future__ import annotations

import os
import re

from wfst_asr.errors import GrammarError, Place, some_of
from wfst_asr.grammar.parts import DICTATION_RULE
from wfst_asr.grammar.ranges import RANGE
from wfst_asr.grammar.rules import (
    NULL,
    VOID,
    Expansion,
    Reference,
    Repeat,
    Rule,
    RuleSet,
    Series,
    enclosed,
    scoped,
    series,
)
from wfst_asr.grammar.scanner import COMMENTS, RuleParser
from wfst_asr.grammar.source import Folder, read_source
from wfst_asr.grammar.srgs.builtin import SCHEME
from wfst_asr.grammar.srgs.link import builtin_rules
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.phones import GARBAGE

SUFFIXES = (".jsgf", ".gram", ".jgram", ".jgrammar")

_HEADER = re.compile(
    r"\s*#[ \t]*JSGF[ \t]*(?P<v>V?[ \t]*)(?P<version>[^\s;]*)(?P<rest>[^;\n]*)(?P<end>;?)", re.IGNORECASE
)
_SCRIPT = re.compile(
    r"""\b(?:rules|meta)[.\[]|\bout\s*[-+*/]?=|\bout[.\[][^=]*(?:[-+*/]=|\+\+|=\s*[\[{]|=[^"';]*[(+*])|^var\s"""
)
_OTHER_CODE = re.compile(r"""^[\w.$]+\s*[-+*/]=|^[\w.$]+\s*=[^"']*(?:\$[\w$]|\bthis\.)(?<!\$[0-9])""")
_SUBSTITUTION = re.compile(r"([^\W\d_]+):(\w+)")
_QUOTED = re.compile(r"""^(["'“‘])(.*)(?:\1|[”’])$""")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


class _File(RuleParser):
    tokens = re.compile(
        COMMENTS + r"""(?:(?P<word>[^\s;=|*+<>()\[\]{}/"“]+(?:/[^\s;=|*+<>()\[\]{}/"“]+)*)"""
        r"""|(?P<rule><[^<>\s]+>)|(?P<tag>\{(?>(?:[^}\\]|\\.)*)\})"""
        r"""|(?P<quoted>"(?>(?:[^"\\]|\\.)*)"|“[^“”\n]*[“”])|(?P<weight>/[^/*\n]+/)|(?P<end>\Z)|(?P<sign>.))""",
        re.DOTALL,
    )

    def __init__(self, text: str, name: str, folder: Folder | None) -> None:
        header = _HEADER.match(text)
        if header and header["version"] not in ("1.0", "1", "1.0.0"):
            raise GrammarError("the header should read '#JSGF V1.0;'", Place(name, 1))
        super().__init__(text, name, header.end() if header else 0)
        if header and not (header["end"] and header["version"] == "1.0" and header["v"] == header["v"].strip()):
            self.lapses.append(("the header should read '#JSGF V1.0;'", Place(name, 1)))
        # The encoding comes before the locale, but is often left out.
        locale = re.search(
            r"(?:\S\s+[A-Za-z]{2,3}|\s[a-z]{2})(?:[-_][A-Za-z]{2})?\s*$", header["rest"] if header else ""
        )
        self.language = locale[0].split()[-1] if locale else ""
        self.scripted = any(
            _SCRIPT.search(tag) for tag in re.findall(r"\{([^}]*)", re.sub(r"(?s)//[^\n]*|/\*.*?\*/", "", text))
        )
        self.builtins: dict[str, Place] = {}
        self.folder, self.grammar = folder, ""
        self.imports: list[tuple[str, Place]] = []
        self.rules: dict[str, Rule] = {}
        self.public: list[str] = []
        while self.kind != "end":
            if self.value.startswith("#") or self.kind == ";":
                self.lapses.append(
                    ("one ';' too many" if self.kind == ";" else "a comment starts with //, not #", self.place())
                )
                self.take() if self.kind == ";" else self.skip_line()
            elif not self.grammar and self._keyword("grammar"):
                self.grammar = self.expect("word", "the grammar's name")
                self.expect(";", "';' after the grammar's name")
            elif self._keyword("import"):
                place = self.place()
                self.imports.append((self.expect("rule", "<grammar.rule> to import")[1:-1], place))
                self.expect(";", "';' after the import")
            else:
                self._rule()

    def _keyword(self, word: str) -> bool:
        return self.value.lower() == word and self.accept("word")

    def _rule(self) -> None:
        public, place = self._keyword("public"), self.place()
        name = self.expect("rule", "a rule such as 'public <name> = …;'")[1:-1]
        if name in self.rules or name in ("NULL", "VOID"):
            why = f"is already defined on line {self.rules[name].place.line}" if name in self.rules else "is reserved"
            raise GrammarError(f"rule <{name}> {why}", place)
        self.rules[name] = Rule(self.rule_body(), place)
        if public:
            self.public.append(name)

    def atom(self) -> Expansion | None:
        if self.kind == "word" and (substitution := _SUBSTITUTION.fullmatch(self.value)):
            self.lapses.append((f"'{self.value}' is taken as Rhasspy's spoken:written", self.place()))
            self.take()
            return enclosed(substitution[1], Tag(Op.VALUE, "", substitution[2]))
        if self.kind == "word":
            return self.take()
        if self.kind == "quoted":
            return series(_ESCAPE.sub(r"\1", self.take()[1:-1]).split())
        if self.kind != "rule":
            return None
        place, name = self.place(), self.take()[1:-1]
        if name.startswith(SCHEME):
            self.builtins.setdefault(name, place)
            return enclosed(Reference(name, place), Tag(Op.RESULT))
        return (
            NULL
            if name == "NULL"
            else VOID
            if name == "VOID"
            else name
            if RANGE.fullmatch(name)
            else self.reference(name, place)
        )

    def suffixed(self, item: Expansion) -> Expansion | None:
        if self.kind in ("*", "+"):
            return Repeat(item, int(self.take() == "+"), None)
        if self.kind != "tag":
            return None
        place, written = self.place(), self.take()[1:-1]
        content = _ESCAPE.sub(r"\1", written).strip()
        if "{" in _ESCAPE.sub("", written) and "}" not in content:
            raise GrammarError("this tag runs into the next; a '}' is missing", place)
        if self.scripted and (_SCRIPT.search(content) or re.match(r"out\b[.\[]", content)):
            return Series((item, Tag(Op.SCRIPT, content, (os.path.basename(place.file), place.line))))
        if _OTHER_CODE.search(content):
            raise GrammarError(
                f"the tag {{{content[:60]}}} is code, and only SISR's `out` and `rules` can be run", place
            )
        if "=" not in content:
            return enclosed(item, Tag(Op.SLOT, content)) if content else item
        assignments = (part.partition("=") for part in re.split(r";\s*(?=[\w.]+\s*=)", content.removesuffix(";")))
        tags = [
            Tag(Op.SET, name.strip().removeprefix("out."), _QUOTED.sub(r"\2", value.strip()))
            for name, _, value in assignments
        ]
        return Series((item, *tags))

    def empty(self) -> Expansion:
        self.fail("expected a word or a rule inside the brackets")


def jsgf_rules(text: str, name: str, folder: Folder | None) -> RuleSet:
    """Imports are looked for from `folder`. With no folder they are refused."""
    root = _File(text, name, folder)
    if not root.public:
        lapse = "no rule is public; write 'public <name> = …;'", Place(name)
        root.public = [rule for rule in root.rules if all(rule != used.name for used in root.references)]
        if len(root.public) != 1:
            raise GrammarError(*lapse)
        root.lapses.append(lapse)
    linker = _Linker(root)
    rule_set = RuleSet(name, public=root.public, language=root.language)
    for file in linker.files:  # grows as imports are followed
        imported = linker.imported(file)
        for reference in file.references:
            reference.name = linker.resolve(file, imported, reference)
            if reference.name == "GARBAGE" and "GARBAGE" not in root.rules:
                rule_set.rules["GARBAGE"] = Rule(Repeat(GARBAGE, 0, None), reference.place)
        rule_set.lapses += file.lapses
    rule_set.scoped = any(file.scripted for file in linker.files)
    for file in linker.files:
        for rule, defined in file.rules.items():
            body = scoped(rule, defined.body) if rule_set.scoped else defined.body
            rule_set.rules[linker.key(file, rule)] = Rule(body, defined.place)
        for uri, place in file.builtins.items():
            builtin = builtin_rules(uri, place)
            rule_set.rules |= builtin.rules
    return rule_set


class _Linker:
    def __init__(self, root: _File) -> None:
        self.files = [root]
        self._by_name = {root.grammar: root}

    def key(self, file: _File, rule: str) -> str:
        return rule if file is self.files[0] else f"{file.grammar}.{rule}"

    def imported(self, file: _File) -> dict[str, set[str]]:
        """The rules that each short name could mean."""
        meanings: dict[str, set[str]] = {}
        for target, place in file.imports:
            grammar, _, wanted = target.rpartition(".")
            other = self._load(grammar, file, place)
            for rule in other.public if wanted == "*" else [wanted]:
                for short in rule, f"{grammar.rpartition('.')[2]}.{rule}":
                    meanings.setdefault(short, set()).add(self._public(other, rule, place))
        return meanings

    def resolve(self, file: _File, imported: dict[str, set[str]], reference: Reference) -> str:
        name = reference.name
        grammar, _, rule = name.rpartition(".")
        if name in file.rules:
            return self.key(file, name)
        if grammar and grammar in (file.grammar, file.grammar.rpartition(".")[2]):
            return self.key(file, rule)
        if len(meanings := sorted(imported.get(name, ()))) > 1:
            raise GrammarError(
                f"<{name}> is ambiguous; write one of {some_of(f'<{one}>' for one in meanings)}", reference.place
            )
        if meanings or grammar:
            return (
                meanings[0]
                if meanings
                else self._public(self._load(grammar, file, reference.place), rule, reference.place)
            )
        return name if name in ("GARBAGE", DICTATION_RULE) or name not in self.files[0].rules else self.key(file, name)

    def _public(self, file: _File, rule: str, place: Place) -> str:
        if rule not in file.public:
            raise GrammarError(
                f"grammar '{file.grammar}' has no public rule <{rule}>; it has {some_of(file.public)}", place
            )
        return self.key(file, rule)

    def _load(self, grammar: str, importer: _File, place: Place) -> _File:
        if not re.fullmatch(r"[\w$-]{1,200}(\.[\w$-]{1,200})*", grammar):
            raise GrammarError(
                "a rule of another grammar is written <grammar.rule>; paths and URLs are never fetched", place
            )
        if grammar not in self._by_name:
            if (home := importer.folder) is None:
                raise GrammarError("this grammar did not come from a file, so it cannot import one", place)
            package_root = home.path.joinpath(*[".."] * importer.grammar.count("."))
            stems = grammar.replace(".", "/"), grammar, grammar.rpartition(".")[2]
            paths = (
                folder / (stem + suffix)
                for stem in stems
                for folder in (home.path, package_root)
                for suffix in SUFFIXES
            )
            if (path := next(filter(home.offers, paths), None)) is None:
                raise GrammarError(
                    f"cannot find grammar '{grammar}' as {stems[0]}.jsgf or .gram beside this file{home.hint}", place
                )
            file = self._by_name[grammar] = _File(read_source(path), str(path), home._replace(path=path.parent))
            file.grammar = grammar
            self.files.append(file)
        return self._by_name[grammar]
