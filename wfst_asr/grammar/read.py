"""The ways to get a `Grammar`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from wfst_asr.errors import GrammarError, Place, some_of
from wfst_asr.fst.files import MAGIC
from wfst_asr.grammar import jsgf
from wfst_asr.grammar.gbnf import gbnf_rules
from wfst_asr.grammar.grammar import Grammar, Source
from wfst_asr.grammar.machines import (
    fsg_rules,
    fst_rules,
    is_openfst_text,
    openfst_text_rules,
)
from wfst_asr.grammar.phrases import SlotValues, phrase_rules
from wfst_asr.grammar.rules import MAX_ARCS, RuleSet
from wfst_asr.grammar.source import Folder, read_source
from wfst_asr.grammar.srgs.builtin import SCHEME
from wfst_asr.grammar.srgs.link import builtin_rules, srgs_rules
from wfst_asr.grammar.unread import refuse_unread_format
from wfst_asr.io import audio
from wfst_asr.io.files import PathLike, starts_with

if TYPE_CHECKING:
    import pynini

TYPED = "grammar"
"""The name, in errors, of a grammar that came as text."""
HOME_ASSISTANT = "home-assistant"
"""The name of its own sentences."""

_SRGS = re.compile(r"\s*((?i:#ABNF)|<\?xml|<!|<grammar[\s>])")
_JSGF = re.compile(r"(^|;)[ \t]*(#JSGF|(public[ \t]+)?<[^<>\s]+>[ \t]*=)", re.IGNORECASE | re.MULTILINE)
_TEMPLATES = re.compile(r"^(intents|data):[ \t]*$", re.MULTILINE)
_DECLARED = re.compile(r"\s*#[ \t]*(JSGF|ABNF)", re.IGNORECASE)
_GBNF = re.compile(r"^[ \t]*[\w-]+[ \t]*::=", re.MULTILINE)
_LANGUAGE = re.compile(
    r"""(?:#JSGF[^;\n]*[ \t]|\blanguage:?[ \t]+["']?|xml:lang[ \t]*=[ \t]*["'])"""
    r"""(?P<tag>[a-z]{2,3}(?:[-_][A-Za-z0-9]{2,8})?)[ \t]*(?:[;"']|$)""",
    re.MULTILINE,
)
_FSG = re.compile(r"^[ \t]*FSG_BEGIN\b", re.IGNORECASE | re.MULTILINE)


def read_grammar(
    path: PathLike,
    *,
    slots: Mapping[str, SlotValues] | None = None,
    rules: Sequence[str] = (),
    depth: int | None = None,
    strict: bool = False,
    language: str = "",
) -> Grammar:
    """Read JSGF, SRGS, GBNF, sentence templates, phrases, a Sphinx FSG, an OpenFst acceptor or a built-in type.

    `slots` defines or replaces rules by lists. `rules` names the active rules, in place of the public
    ones. `depth` is how often a self-embedding rule may nest. `strict` refuses all that a standard forbids.
    `language` stands in for the one in its header.
    """
    rule_set = activated(
        read_rules(path, depth, language), [rules] if isinstance(rules, str) else rules, strict, language
    )
    return Grammar.build(Source(rule_set, depth), slots)


def read_rules(path: PathLike, depth: int | None = None, language: str = "") -> RuleSet:
    if path == HOME_ASSISTANT:
        from wfst_asr.grammar.template_files import built_in_document
        from wfst_asr.grammar.templates import template_rules

        return template_rules(built_in_document(language or "en"), HOME_ASSISTANT)
    if (file := Path(path)).suffix.lower() in audio.SUFFIXES:
        raise GrammarError("this is audio; the grammar comes first", Place(str(path)))
    if str(path).startswith(SCHEME):
        return builtin_rules(str(path), Place(str(path)), is_whole=True)
    if templates := template_files(file):
        from wfst_asr.grammar.template_files import folder_document
        from wfst_asr.grammar.templates import template_rules

        return template_rules(folder_document(file, templates), str(path))
    if starts_with(file, MAGIC):
        return fst_rules(file, str(path))
    return _parse(read_source(file), str(path), file.suffix.lower(), Folder(file.parent), depth)


def parse_rules(text: str, folder: Folder | None = None, suffix: str = "", depth: int | None = None) -> RuleSet:
    return _parse(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), TYPED, suffix, folder, depth)


def suffix_for(text: str, suffix: str) -> str:
    """The one that a file should have, once its text has been changed to this. A slip does not change its format."""
    formats = [
        (_SRGS.match, (".grxml", ".xml") if text.lstrip().startswith("<") else (".abnf", ".gram")),
        (_JSGF.search, jsgf.SUFFIXES),
        (_GBNF.search, (".gbnf",)),
        (_TEMPLATES.search, (".yaml", ".yml")),
        (_FSG.search, (".fsg",)),
    ]
    usual = next((suffixes for shows, suffixes in formats if shows(text)), ())
    if usual:
        return suffix if suffix in usual else usual[0]
    return suffix if re.search("[;<]|=(?!>)|:$", text, re.MULTILINE) else ".txt"


def declared_language(text: str) -> str:
    """The tag in a grammar's header, which can be read even if the rest cannot. Empty if it has none."""
    return found["tag"] if (found := _LANGUAGE.search(text)) else ""


def activated(rule_set: RuleSet, rules: Sequence[str], strict: bool, language: str) -> RuleSet:
    """With the options of `read_grammar` applied."""
    if strict and rule_set.lapses:
        raise GrammarError(*rule_set.lapses[0])
    if unknown := [name for name in rules if name not in rule_set.rules]:
        raise GrammarError(
            f"no rule <{unknown[0]}>; the public ones are {some_of(rule_set.public)}", Place(rule_set.source)
        )
    return replace(rule_set, public=list(rules) or rule_set.public, language=language or rule_set.language)


def template_files(folder: Path) -> list[Path]:
    """Home Assistant keeps a language's sentences in a folder of YAML files, and its subfolders."""
    found = sorted(folder.rglob("*.y*ml")) if os.path.isdir(folder) else []
    return [path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)]


def parse_grammar(
    text: str, *, slots: Mapping[str, SlotValues] | None = None, depth: int | None = None, most_arcs: int = MAX_ARCS
) -> Grammar:
    """Like `read_grammar`, from text. Such a grammar can name no file, so it is safe to take from strangers."""
    return Grammar.build(Source(parse_rules(text, depth=depth), depth, most_arcs), slots)


def phrase_grammar(phrases: Iterable[str] | Mapping[str, str]) -> Grammar:
    """Exactly one of these phrases. A mapping gives each its intent, as `->` does."""
    lines = map(" -> ".join, phrases.items()) if isinstance(phrases, Mapping) else phrases
    return Grammar.build(Source(phrase_rules("\n".join(lines), "phrases")))


def fst_grammar(acceptor: pynini.Fst) -> Grammar:
    """A pynini acceptor of characters, or one whose input symbol table names its words."""
    return Grammar.build(Source(fst_rules(acceptor, "FST")))


def _parse(text: str, name: str, suffix: str, folder: Folder | None, depth: int | None) -> RuleSet:
    if not text.strip():
        raise GrammarError("the grammar is empty", Place(name))
    is_hassils_json = suffix == ".json" and bool(re.search(r'"intents"\s*:\s*\{', text) and '"sentences"' in text)
    if not (_DECLARED.match(text) or is_hassils_json):
        refuse_unread_format(text, name)
        if _GBNF.search(text) or suffix == ".gbnf":
            return gbnf_rules(text, name, depth)
    if _SRGS.match(text) or suffix in (".abnf", ".grxml", ".xml"):
        return srgs_rules(text, name, folder)
    if is_hassils_json or suffix in (".yaml", ".yml") or (_TEMPLATES.search(text) and suffix not in jsgf.SUFFIXES):
        from wfst_asr.grammar.template_files import file_document
        from wfst_asr.grammar.templates import template_rules

        return template_rules(file_document(text, name, folder), name)
    if _JSGF.search(text) or suffix in jsgf.SUFFIXES:
        return jsgf.jsgf_rules(text, name, folder)
    if is_openfst_text(text, name):
        return openfst_text_rules(text, name)
    return (fsg_rules if _FSG.search(text) or suffix == ".fsg" else phrase_rules)(text, name)
