"""A client's changes to a served grammar. They are small, and can name no file that the served grammar does not."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from wfst_asr.errors import GrammarError, LexiconError, Place, UnknownWords
from wfst_asr.grammar.grammar import Grammar, Source
from wfst_asr.grammar.read import TYPED, parse_rules, suffix_for
from wfst_asr.grammar.rules import MAX_ARCS, MAX_TOKEN, Repeat, Rule, RuleSet, choice
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.server.served import MOST_CHARACTERS, ServedGrammar
from wfst_asr.tasks.command import WordBag
from wfst_asr.text.language import language_of

MOST_ARCS = 50_000
MOST_ENTRIES, MOST_LIST_CHARACTERS = 20_000, 500_000


@dataclass(frozen=True)
class Changes:
    lists: Mapping[str, Any] = field(default_factory=dict)
    phrases: Sequence[str] = ()
    """Vosk's `phrase_list`, in place of the grammar."""
    text: str | None = None
    suffix: str = ""
    """A draft of the grammar, and how the name of its file would end."""
    words: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def with_lists(self, lists: object) -> Changes:
        """Null gives a rule back to the server. A string would be taken for the name of a file."""
        if not (isinstance(lists, dict) and all(isinstance(one, list | dict | None) for one in lists.values())):
            raise GrammarError('slots must give each rule a list, as in {"room": ["hall", "attic"]}')
        kept = {name: entries for name, entries in {**self.lists, **lists}.items() if entries is not None}
        entries = [part for one in kept.values() for part in [*one, *(one.values() if isinstance(one, dict) else ())]]
        if not all(type(entry) in (str, int, float) for entry in entries):
            raise GrammarError("a list's entries must be text or numbers; an object maps spoken forms to written ones")
        if sum(map(len, kept.values())) > MOST_ENTRIES or sum(len(str(one)) for one in entries) > MOST_LIST_CHARACTERS:
            raise GrammarError(
                f"the lists are past the limit of {MOST_ENTRIES:,} entries or {MOST_LIST_CHARACTERS:,} characters"
            )
        return replace(self, lists=kept)

    def with_phrases(self, phrases: object) -> Changes:
        if not (isinstance(phrases, list) and _is_short_text(phrases)):
            raise GrammarError(
                f"phrase_list must be a list of strings, within the limit of {MOST_CHARACTERS:,} characters"
            )
        return Changes(self.lists, phrases)

    def with_draft(self, text: Any, suffix: object, words: object) -> Changes:
        if text is not None and not _is_short_text([text]):
            raise GrammarError(f"a grammar must be text, within the limit of {MOST_CHARACTERS:,} characters")
        if not (
            isinstance(words, dict)
            and all(isinstance(ways, list) for ways in words.values())
            and _is_short_text([part for word, ways in words.items() for part in (word, *ways)])
        ):
            raise LexiconError(f"a lexicon gives each word a list of pronunciations, in {MOST_CHARACTERS:,} characters")
        return Changes(self.lists, (), text, suffix_for(text, str(suffix).lower()) if text else "", words)

    @cached_property
    def digest(self) -> bytes:
        lists = sorted(self.lists.items())
        return hashlib.sha256(json.dumps([lists, self.phrases, self.text, self.suffix, self.words]).encode()).digest()

    @cached_property
    def characters(self) -> int:
        return len(json.dumps([self.lists, self.phrases, self.text, self.words]))

    def split(self) -> tuple[Changes, Changes]:
        """What to compile first, and the one change that is left: the shortest list, if there are any."""
        if self.phrases or not self.lists:
            return Changes(), self
        name = min(self.lists, key=lambda name: (len(self.lists[name]), name))
        earlier = replace(self, lists={other: one for other, one in self.lists.items() if other != name})
        return earlier, Changes({name: self.lists[name]})

    def applied(self, recognizer: Recognizer, served: ServedGrammar) -> Recognizer:
        recognizer = recognizer.copy()
        if self.phrases:
            return _bag_of_words(recognizer, self.phrases)
        if self.text not in (None, served.text):
            try:
                recognizer = recognizer.with_grammar(_draft(served, self.text, self.suffix), self.words)
            except UnknownWords as error:
                raise LexiconError(error.message, _place_of(error.words[0], self.text)) from None
        elif self.words:
            recognizer.add_words(self.words)
        for name, entries in self.lists.items():
            recognizer.set_slot(name, entries)
        return recognizer


def _place_of(word: str, text: str) -> Place | None:
    """Where a draft first has that word."""
    for number, line in enumerate(text.splitlines(), 1):
        if found := re.search(rf"(?<![\w<{{$]){re.escape(word)}(?!\w)", line):
            return Place(TYPED, number, found.start() + 1)
    return None


def _is_short_text(parts: Sequence[object]) -> bool:
    return sum(len(part) if isinstance(part, str) else MOST_CHARACTERS + 1 for part in parts) <= MOST_CHARACTERS


def _draft(served: ServedGrammar, text: str, suffix: str) -> Grammar:
    """With the server's own settings, the very lists that it is using, and room to grow well past its size."""
    files, grammar = served.files, served.recognizer.graph.grammar
    rule_set = parse_rules(text, served.folder, suffix, files.depth)
    rules, wake = [name for name in files.rules if name in rule_set.rules], grammar.wake if grammar else ""
    most_arcs = min(max(MOST_ARCS, 3 * served.arcs), MAX_ARCS)
    # With no language of its own, the file would be served in the model's, and not in that of the grammar it replaces.
    model = served.recognizer.model
    language = files.language or rule_set.language or (model.english or model).language
    lists = grammar.parts if grammar and grammar.language is language_of(language) else {}
    return replace(files, rules=rules, wake=wake, language=language).grammar(rule_set, lists, most_arcs)


def _bag_of_words(recognizer: Recognizer, phrases: Sequence[str]) -> Recognizer:
    """As in Vosk: the phrases' words in any order, and `[unk]` for anything else. Unsayable words are skipped."""
    words = dict.fromkeys(
        GARBAGE if word == WordBag.garbage_word else word for phrase in phrases for word in phrase.split()
    )
    said = [word for word in words if word == GARBAGE or (len(word) <= MAX_TOKEN and recognizer.can_pronounce(word))]
    rule_set = RuleSet("phrase_list", {"": Rule(Repeat(choice(said), 1, None), Place("phrase_list"))}, [""])
    listed = recognizer.with_grammar(Grammar.build(Source(rule_set, most_arcs=MOST_ARCS)))
    listed.task = WordBag(listed.task.searcher, listed.task.policy, follow=listed.task.follow)
    return listed
