"""The grammars that a server holds, each compiled again when its files change."""

from __future__ import annotations

import asyncio
import logging
import math
import os
import re
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import watchfiles

from wfst_asr.errors import AsrError, GrammarError, some_of
from wfst_asr.grammar.grammar import Grammar, Source
from wfst_asr.grammar.read import activated, read_rules
from wfst_asr.grammar.rules import MAX_ARCS, RuleSet
from wfst_asr.grammar.source import Folder, read_source
from wfst_asr.graph.graph import Graph
from wfst_asr.io.files import PathLike, noting_inputs
from wfst_asr.model.model import Model
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.recognizer.sources import is_rule_file, read_g_source
from wfst_asr.text.language import TAG, language_of

log = logging.getLogger("wfst_asr")

DEFAULT = "default"
MOST_CHARACTERS = 100_000
"""Of a grammar that travels between the server and a client."""
_SETTLING_SECONDS, _LOOK_MILLISECONDS, _RETRY_PATIENCE = 0.4, 1_000, 100

_Stamps = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class GrammarFiles:
    """How to compile one grammar. Of the lists, it takes those that it has a rule for."""

    source: str
    slots: Mapping[str, str] = field(default_factory=dict)
    rules: Sequence[str] = ()
    depth: int | None = None
    wake: str = ""
    strict: bool = False
    language: str = ""
    lexicon: Sequence[str] = ()
    favour: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """The rest of those of `Recognizer`."""
    read: Callable[[], RuleSet] | None = None
    """For rules that are not those of one file."""

    def grammar(self, rule_set: RuleSet, built: Mapping[str, Any], most_arcs: int = MAX_ARCS) -> Grammar:
        """`built` has lists that need not be read again."""
        names = rule_set.references | rule_set.rules.keys()
        lists = {name: built.get(name, file) for name, file in self.slots.items() if name in names}
        rule_set = activated(rule_set, self.rules, self.strict, self.language)
        grammar = Grammar.build(Source(rule_set, self.depth, most_arcs), lists)
        return grammar.with_wake(self.wake) if self.wake else grammar

    def lists_in(self, grammar: Grammar | None) -> dict[str, str]:
        return {name: file for name, file in self.slots.items() if grammar and name in grammar.rule_names}


@dataclass(frozen=True, eq=False)
class ServedGrammar:
    """A served grammar, as its files once stood."""

    recognizer: Recognizer
    files: GrammarFiles = field(default_factory=lambda: GrammarFiles(""))
    text: str | None = None
    """If it is short enough to edit."""
    folder: Folder | None = None
    version: str = field(default_factory=lambda: uuid.uuid4().hex)

    @cached_property
    def for_text(self) -> Recognizer:
        """For a client that finds the meaning itself."""
        recognizer = self.recognizer.copy()
        recognizer.task = replace(recognizer.task, is_for_text=True)
        return recognizer

    @property
    def language(self) -> str:
        """As a tag that Home Assistant knows: "pt-BR" and "en", but not "eng"."""
        grammar = self.recognizer.graph.grammar
        _, *region = re.split("[-_]", self.files.language or (grammar.language_tag if grammar else ""))
        return "-".join([self.recognizer.language, *(part.upper() if len(part) == 2 else part for part in region)])

    @property
    def lists(self) -> list[str]:
        return list(self.files.lists_in(self.recognizer.graph.grammar))

    @property
    def arcs(self) -> int:
        """The size of the rules that a draft would replace, as the limit on arcs counts it."""
        graph = self.recognizer.graph
        own = graph, *(part for name, part in graph.parts.items() if name not in self.files.slots)
        return sum(max(len(one.grammar.table.arcs), len(one.network.records) // 25) for one in own if one.grammar)


class Served:
    def __init__(self, grammars: Mapping[str, GrammarFiles | Recognizer]) -> None:
        self.grammars: dict[str, ServedGrammar] = {}
        self.faults: dict[str, str] = {}
        """Why each grammar that has changed on disk could not be compiled again."""
        self._stamps: dict[str, _Stamps] = {name: {} for name in grammars}
        self._retries: dict[str, float] = {}
        """When to try a broken grammar again, since what it lacks may be a file that nothing watches."""
        self._model: Model | None = None
        self._renewing = asyncio.Lock()
        for name, one in grammars.items():
            self.grammars[name] = self._compiled(name, one) if isinstance(one, GrammarFiles) else ServedGrammar(one)
        _check_lists(self.grammars.values())
        if any(one.files.favour for one in self.grammars.values()) and not any(
            one.recognizer.favoured for one in self.grammars.values()
        ):
            raise GrammarError("phrases can be favoured only when dictation or an n-gram model is compiled")

    def __getitem__(self, name: str) -> ServedGrammar:
        if name not in self.grammars:
            raise GrammarError(f"no grammar is named '{name[:50]}'; there are {some_of(self.grammars)}")
        return self.grammars[name]

    def languages(self, name: str) -> list[str]:
        """Those that a request for this grammar may be in."""
        return [self[name].language]

    async def choose(self, name: str, tag: str) -> str | None:
        """The grammar of that name, or else the first in that language."""
        if name in self.grammars or not TAG.fullmatch(tag):
            return name if name in self.grammars else DEFAULT
        spoken = [own for own, one in self.grammars.items() if one.recognizer.language == language_of(tag).code]
        return max(spoken, key=lambda own: self[own].language.lower() == tag.lower(), default=DEFAULT)

    def unheard_lists(self, name: str, draft: Recognizer) -> list[str]:
        """Those that no grammar would have a rule for, if this one's file held that draft."""
        return _unheard_lists((self.grammars | {name: replace(self[name], recognizer=draft)}).values())

    async def watch(self) -> None:
        """It also looks every second, since a network or container mount may report no changes."""
        while True:
            folders = self._folders()
            async for _ in watchfiles.awatch(
                *folders, recursive=False, debounce=200, rust_timeout=_LOOK_MILLISECONDS, yield_on_timeout=True
            ):
                for name, stamps in list(self._stamps.items()):
                    if stamps != (seen := _stamps(stamps)) or time.monotonic() > self._retries.get(name, math.inf):
                        await asyncio.sleep(_SETTLING_SECONDS)  # half a list is still a list
                        if seen == _stamps(stamps):
                            await self.renew(name)
                if folders != self._folders():
                    break

    async def renew(self, name: str) -> None:
        async with self._renewing:
            await asyncio.to_thread(self._renew, name)

    def _folders(self) -> set[str]:
        folders = {os.path.dirname(path) for stamps in self._stamps.values() for path, one in stamps.items() if one}
        return {folder for folder in folders if os.path.isdir(folder) and os.access(folder, os.R_OK)}

    def _renew(self, name: str) -> None:
        began = time.monotonic()
        try:
            grammars = self.grammars | {name: self._compiled(name, self.grammars[name].files)}
            _check_lists(grammars.values())
        except (AsrError, OSError, MemoryError) as error:
            if self.faults.get(name) != str(error):
                log.error("%s; the grammar '%s' stays as it was", error, name)
            self.faults = self.faults | {name: str(error)}
            self._retries[name] = began + 1 + _RETRY_PATIENCE * (time.monotonic() - began)
        else:
            self.grammars, self._retries[name] = grammars, math.inf
            self.faults = {other: fault for other, fault in self.faults.items() if other != name}
            log.info("compiled the grammar '%s' again", name)

    def _compiled(self, name: str, files: GrammarFiles) -> ServedGrammar:
        source, text, folder = files.source, None, None
        paths = [source, *files.lexicon, *filter(None, [files.favour])]
        stamps = self._stamps[name] = _stamps([*self._stamps.get(name, ()), *paths, *files.slots.values()])
        language: Any = source
        if files.read or is_rule_file(language):
            with noting_inputs() as read:
                try:
                    rule_set = files.read() if files.read else read_rules(source, files.depth, files.language)
                finally:  # an import may be the broken one
                    stamps |= _stamps(read) | stamps
            folder, paths = Folder(Path(source).parent, set(_stamps(read))), [*paths, *map(str, read)]
            if os.path.isfile(source) and os.path.getsize(source) <= MOST_CHARACTERS:
                with suppress(AsrError):  # it may be a binary FST
                    text = read_source(Path(source))
            language = files.grammar(rule_set, {})
        else:
            language = read_g_source(language, rules=files.rules, wake=files.wake)
        saved = language.grammar if isinstance(language, Graph) else None
        is_free = language.has_free_speech if isinstance(language, Grammar) else not isinstance(language, Graph)
        recognizer = Recognizer(
            language,
            slots=files.lists_in(saved),
            lexicon=files.lexicon,
            favour=Path(files.favour) if files.favour and is_free else (),
            strict=files.strict,
            language=files.language,
            **{**files.options, "model": self._model or files.options.get("model")},
        )
        self._model = recognizer.model.english or recognizer.model
        recognizer.warm_up()
        served_grammar = ServedGrammar(recognizer, files, text, folder)
        paths += [files.slots[rule] for rule in served_grammar.lists]
        self._stamps[name] = {path: stamps[path] for path in map(os.path.abspath, paths)}
        return served_grammar


def _unheard_lists(grammars: Collection[ServedGrammar]) -> list[str]:
    return sorted({name for one in grammars for name in one.files.slots}.difference(*(one.lists for one in grammars)))


def _check_lists(grammars: Collection[ServedGrammar]) -> None:
    for name in _unheard_lists(grammars):
        raise GrammarError(f"no rule <{name}> is defined or used, so its slot list would go unheard")


def _stamps(paths: Iterable[PathLike]) -> _Stamps:
    """A pipe cannot be read twice, so it never counts as changed."""
    stamps: _Stamps = dict.fromkeys(map(os.path.abspath, list(paths)), ())
    for path in stamps:
        with suppress(OSError):
            if os.path.isfile(path) or os.path.isdir(path):
                stamps[path] = (found := os.stat(path)).st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
    return stamps
