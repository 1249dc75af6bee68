"""What a client has compiled for itself. It is small, and can name no file that the served grammar does not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from wfst_asr.errors import GrammarError, LexiconError, Place
from wfst_asr.grammar.grammar import Grammar, Source
from wfst_asr.grammar.read import parse_rules, suffix_for
from wfst_asr.grammar.rules import MAX_TOKEN, Repeat, Rule, RuleSet, choice
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.server.served import MOST_CHARACTERS, ServedGrammar
from wfst_asr.tasks.command import WordBag

MOST_ARCS = 50_000
MOST_ENTRIES, MOST_LIST_CHARACTERS = 20_000, 500_000


@dataclass(frozen=True)
class Changes:
    """Changes to one served grammar."""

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

    def compiled(self, served_grammar: ServedGrammar) -> Recognizer:
        recognizer = served_grammar.recognizer.copy()
        if self.phrases:
            return _bag_of_words(recognizer, self.phrases)
        if self.text not in (None, served_grammar.text):
            recognizer = recognizer.with_grammar(_draft(served_grammar, self.text, self.suffix), self.words)
        elif self.words:
            recognizer.add_words(self.words)
        for name, entries in self.lists.items():
            recognizer.set_slot(name, entries)
        return recognizer


def _is_short_text(parts: Sequence[object]) -> bool:
    return sum(len(part) if isinstance(part, str) else MOST_CHARACTERS + 1 for part in parts) <= MOST_CHARACTERS


def _draft(served_grammar: ServedGrammar, text: str, suffix: str) -> Grammar:
    """With the server's own settings, and the very lists that it is using."""
    rule_set, served = (
        parse_rules(text, served_grammar.folder, suffix, served_grammar.recipe.depth),
        served_grammar.recognizer.graph.grammar,
    )
    recipe = replace(
        served_grammar.recipe,
        rules=[name for name in served_grammar.recipe.rules if name in rule_set.rules],
        wake=served.wake if served else "",
    )
    return recipe.grammar(rule_set, served.parts if served else {}, MOST_ARCS)


def _bag_of_words(recognizer: Recognizer, phrases: Sequence[str]) -> Recognizer:
    """As in Vosk: the words of the phrases in any changes, and `[unk]` for anything else. Unsayable words are skipped."""
    words = dict.fromkeys(
        GARBAGE if word == WordBag.garbage_word else word for phrase in phrases for word in phrase.split()
    )
    said = [word for word in words if word == GARBAGE or (len(word) <= MAX_TOKEN and recognizer.can_pronounce(word))]
    rule_set = RuleSet("phrase_list", {"": Rule(Repeat(choice(said), 1, None), Place("phrase_list"))}, [""])
    listed = recognizer.with_grammar(Grammar.build(Source(rule_set, most_arcs=MOST_ARCS)))
    listed.task = WordBag(listed.task.searcher, listed.task.policy)
    return listed
