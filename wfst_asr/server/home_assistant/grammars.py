"""A grammar for each language that is asked for, compiled again when the home changes."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from wfst_asr.errors import AsrError, GrammarError, Place
from wfst_asr.grammar.grammar import Grammar, Source
from wfst_asr.grammar.read import HOME_ASSISTANT, template_files
from wfst_asr.grammar.rules import RuleSet
from wfst_asr.grammar.template_files import (
    built_in_document,
    built_in_languages,
    built_in_variant,
    folder_document,
    merged,
)
from wfst_asr.grammar.templates import template_rules
from wfst_asr.io.files import note_input
from wfst_asr.model.builtin import load_model
from wfst_asr.recognizer.vocabulary import Vocabulary, read_lexicons
from wfst_asr.server.home_assistant.client import Away, HomeAssistant
from wfst_asr.server.home_assistant.home import Home, trigger_block
from wfst_asr.server.logs import log
from wfst_asr.server.served import DEFAULT, GrammarFiles, Served
from wfst_asr.text.language import language_of
from wfst_asr.text.spoken import spoken_parts

_RETRY_SECONDS = 5.0
_MOST_TRIGGER_ARCS = 50_000


class HomeGrammars(Served):
    def __init__(
        self, main: GrammarFiles, others: Mapping[str, GrammarFiles], url: str | None, custom: Path | None
    ) -> None:
        """`custom` is Home Assistant's `custom_sentences`, with a folder for each language."""
        if custom and not custom.is_dir():
            raise GrammarError("not a folder", Place(str(custom)))
        if custom and built_in_variant(custom.resolve().name):  # it is one language's folder
            custom = custom.resolve().parent
        if custom and any(path.is_file() for path in custom.glob("*.y*ml")):
            raise GrammarError("its files must be in a folder for their language, such as 'en'", Place(str(custom)))
        self._main, self._custom, self._home = main, custom, Home()
        self._assistant, self._absence = HomeAssistant(url) if url else None, ""
        self._named_model = load_model(main.options.get("model"), main.language)
        if self._assistant:
            try:
                self._home = asyncio.run(self._assistant.home())
            except Away as error:
                self._note_absence(error)
        wanted = [main.language] if main.language else [one for one in self._home.languages if self._serves(one)]
        self._first = built_in_document([*wanted, self._named_model.language or "en"][0])["language"]
        super().__init__({DEFAULT: self._files(self._first), **others})

    def languages(self, name: str) -> list[str]:
        return self._spoken if name == DEFAULT else [] if name in self._spoken else super().languages(name)

    async def choose(self, name: str, tag: str) -> str | None:
        """None if the language cannot be served. Its grammar is compiled when it is first asked for."""
        if name in self.grammars or not tag or (variant := built_in_variant(tag)) == self._first:
            return name if name in self.grammars else DEFAULT
        if not variant or variant not in self._spoken:
            return None
        async with self._renewing:
            try:
                if variant not in self.grammars:
                    compiled = await asyncio.to_thread(self._compiled, variant, self._files(variant))
                    self.grammars = self.grammars | {variant: compiled}
            except AsrError as error:
                self._stamps.pop(variant, None)
                log.error("%s; so requests in '%s' get no text", error, variant)
                return None
        return variant

    async def watch(self) -> None:
        await asyncio.gather(super().watch(), *([self._follow(self._assistant)] if self._assistant else ()))

    async def _follow(self, assistant: HomeAssistant) -> None:
        while True:
            try:
                async for home in assistant.homes():
                    if self._absence:
                        log.info("reached Home Assistant at %s", assistant.address)
                    self._absence, before, self._home = "", self._home, home
                    if replace(home, languages=()) != replace(before, languages=()):
                        for name in [name for name, one in self.grammars.items() if one.files.read]:
                            await self.renew(name)
                    for tag in home.languages[:-1]:  # the last is only that of its pages
                        await self.choose("", tag)
            except AsrError as error:
                self._note_absence(error)
            await asyncio.sleep(_RETRY_SECONDS if not self._absence.endswith("token") else 60 * _RETRY_SECONDS)

    def _note_absence(self, error: AsrError) -> None:
        if self._absence != str(error):
            log.warning("%s; keeping the last names, and trying again", error)
        self._absence = str(error)

    @cached_property
    def _spoken(self) -> list[str]:
        return [variant for variant in built_in_languages() if self._serves(variant)]

    def _serves(self, tag: str) -> bool:
        with suppress(AsrError):
            if variant := built_in_variant(tag):
                model = load_model(self._named_model, variant)
                return (model.language or "en") == language_of(variant).code and (
                    not model.english or "a" in model.lexicon
                )
        return False

    def _files(self, variant: str) -> GrammarFiles:
        return replace(self._main, language=variant, read=partial(self._rules, variant))

    def _rules(self, variant: str) -> RuleSet:
        pronouncer = Vocabulary(read_lexicons(self._main.lexicon)).pronouncer(load_model(self._named_model, variant))
        built_in = built_in_document(variant)

        def can_pronounce(word: str) -> bool:
            return bool(pronouncer.pronounce([word], droppable=True)[0][0])

        def can_say(token: str) -> bool:
            parts = spoken_parts(token, pronouncer.language) or [[token]]
            return all(can_pronounce(word) for ways in parts for way in ways for word in way.split())

        def compiles(trigger: str) -> bool:
            """By itself, and to some words."""
            alone = built_in | {"intents": {"": {"data": [trigger_block(trigger)]}}, "skip_words": []}
            try:
                grammar = Grammar.build(Source(template_rules(alone, HOME_ASSISTANT), most_arcs=_MOST_TRIGGER_ARCS))
                labels = {*grammar.acceptor(pronouncer.knows).arcs["input"].tolist()} - {0, *grammar.part_labels}
            except AsrError:
                return False
            return bool(labels) and all(can_pronounce(grammar.words[label]) for label in labels)

        own = self._home.document(can_say, compiles)
        if self._custom:
            note_input(self._custom)
        folders = (
            [one for one in sorted(self._custom.iterdir()) if built_in_variant(one.name) == variant]
            if self._custom
            else []
        )
        custom = [folder_document(folder, template_files(folder)) | {"language": variant} for folder in folders]
        own["lists"] = {name: one for name, one in own["lists"].items() if one["values"] or self._assistant}
        return template_rules(merged([built_in, own, *custom], HOME_ASSISTANT), HOME_ASSISTANT)
