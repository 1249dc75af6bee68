"""A weighted word acceptor, and what its sentences mean."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import GrammarError, Place
from wfst_asr.fst.determinise import determinised
from wfst_asr.fst.minimise import minimised
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import trimmed
from wfst_asr.grammar.fragments import Budget
from wfst_asr.grammar.matching import Match, Matcher
from wfst_asr.grammar.parts import DICTATION_RULE, FreeSpeech, inlined, part_symbol, worth_sharing
from wfst_asr.grammar.rules import MAX_ARCS, Rule, RuleSet, leaves, scoped
from wfst_asr.grammar.stored_rules import rules_from_json, rules_to_json
from wfst_asr.grammar.tags import Op, Tag, from_version_1
from wfst_asr.lm.model import NGramModel
from wfst_asr.text.language import Language, language_of
from wfst_asr.text.spoken import spoken_parts
from wfst_asr.text.words import word_key

if TYPE_CHECKING:
    from wfst_asr.grammar.phrases import SlotValues


@dataclass(frozen=True)
class Source:
    """What a grammar was built from, kept so that its slot lists can be replaced."""

    rule_set: RuleSet
    depth: int | None = None
    most_arcs: int = MAX_ARCS


@dataclass(frozen=True, eq=False)
class Grammar:
    """Made by `read_grammar`, `parse_grammar`, `phrase_grammar` or `fst_grammar`."""

    table: ArcTable
    """Words in, tags out; each state's arcs are in order of word."""
    words: Sequence[str]
    tags: Sequence[Tag]
    source: Source | None = field(default=None, repr=False)
    parts: Mapping[str, Grammar | FreeSpeech] = field(default_factory=dict, repr=False)
    """What each PART tag stands for. A part has no parts."""
    stored_source: Array | None = field(default=None, repr=False)
    """From a graph's file, unread until it is needed."""
    language_tag: str = ""
    """As its header, the model or the user named it. With none, it is English."""
    members: Mapping[str, Grammar] = field(default_factory=dict, repr=False)
    """If it is several grammars that are active together, each by its name. They are not saved."""
    most_arcs: int = field(default=MAX_ARCS, repr=False)
    """The limit on its size, from which those of later stages follow."""

    @classmethod
    def build(
        cls,
        source: Source,
        slots: Mapping[str, SlotValues | Grammar | FreeSpeech] | None = None,
        parts: Mapping[str, Grammar | FreeSpeech] | None = None,
    ) -> Grammar:
        """Each of `slots` defines or replaces the rule of its name. `parts` are those that the rules call already."""
        from wfst_asr.grammar.build import build_acceptor

        old, parts, slots = source.rule_set, dict(parts or {}), slots or {}
        rules, used = dict(old.rules), old.references
        if unheard := slots.keys() - used - rules.keys():
            raise GrammarError(
                f"no rule <{min(unheard)}> is defined or used, so its slot list would go unheard", Place(old.source)
            )
        if DICTATION_RULE in used and DICTATION_RULE not in rules:
            rules[DICTATION_RULE], parts[DICTATION_RULE] = (
                Rule(Tag(Op.PART, DICTATION_RULE), Place(old.source)),
                FreeSpeech(),
            )
        tokens = (leaf for rule in rules.values() for leaf in leaves(rule.body) if isinstance(leaf, str))
        acronyms = bool(used or slots) and any(token != token.upper() for token in tokens)
        for name, values in slots.items():
            parts[name], call = _part(name, values, acronyms, source.most_arcs, old.language), Tag(Op.PART, name)
            forms = [name, *(other for other in rules if re.fullmatch(f"{re.escape(name)}#[0-9]+", other))]
            rules |= dict.fromkeys(
                forms, Rule(scoped(name, call) if old.scoped else call, Place(f"slot list <{name}>"))
            )
        rule_set = replace(
            old, rules=rules, notes=[note for note in old.notes if note.partition(">: ")[0][1:] not in slots]
        )
        for name in worth_sharing(rule_set) if used else ():
            parts[name] = cls.build(
                Source(
                    RuleSet(old.source, {"": rules[name]}, [""], acronyms=acronyms, language=old.language),
                    None,
                    source.most_arcs,
                )
            )
            rules[name] = Rule(Tag(Op.PART, name), rules[name].place)
        table, words, tags = build_acceptor(rule_set, source.depth, source.most_arcs)
        called = {tag.name for tag in tags if tag.op == Op.PART}
        return cls(
            table,
            words,
            tags,
            replace(source, rule_set=rule_set),
            {name: parts[name] for name in parts if name in called},
            language_tag=old.language,
            most_arcs=source.most_arcs,
        )

    def with_slots(self, slots: Mapping[str, SlotValues]) -> Grammar:
        """The same grammar with some rules replaced by lists. Where they are lists already, nothing else is built."""
        forms = [name for name in self.parts if name.partition("#")[0] in slots]
        if not slots.keys() <= self.parts.keys() or len(forms) > len(slots) or self._is_shared_rule(slots):
            return Grammar.build(self._editable(), slots, self.parts)
        acronyms = any(word != word.upper() for word in self.words[1:] if " " not in word)
        return replace(
            self,
            parts={
                **self.parts,
                **{name: _part(name, slots[name], acronyms, self.most_arcs, self.language_tag) for name in slots},
            },
        )

    def with_wake(self, phrase: str) -> Grammar:
        """The same grammar, heard only after `phrase`."""
        source = self._editable()
        return Grammar.build(replace(source, rule_set=replace(source.rule_set, wake=phrase)), None, self.parts)

    def in_language(self, tag: str) -> Grammar:
        """The same grammar, with its numbers and signs said in another language."""
        if language_of(tag) is self.language:
            return replace(self, language_tag=tag)
        if self.members:
            from wfst_asr.grammar.together import together

            return together({name: one.in_language(tag) for name, one in self.members.items()})
        if not self.source:
            raise GrammarError(f"this graph was compiled for {self.language.name}; compile it again from its grammar")
        parts = {
            name: part.in_language(tag) if isinstance(part, Grammar) else part for name, part in self.parts.items()
        }
        return Grammar.build(replace(self.source, rule_set=replace(self.source.rule_set, language=tag)), None, parts)

    @property
    def language(self) -> Language:
        return language_of(self.language_tag)

    @cached_property
    def part_labels(self) -> dict[int, str]:
        return {self.words.index(part_symbol(name)): name for name in self.parts}

    @property
    def has_free_speech(self) -> bool:
        return any(isinstance(part, FreeSpeech) for part in self.parts.values())

    def flattened(self) -> Grammar:
        """With its lists written in wherever they are used. Free speech stays one word."""
        lists = {
            label: part for label, name in self.part_labels.items() if isinstance(part := self.parts[name], Grammar)
        }
        if not lists:
            return self
        table, words, tags = self.table, {word: label for label, word in enumerate(self.words)}, list(self.tags)
        for label, part in lists.items():
            calls = np.flatnonzero(table.arcs["input"] == label).tolist()
            Budget(self.most_arcs).check(len(table.arcs) + len(calls) * len(part.table.arcs), "", Place(""))
            labels = (
                np.array([words.setdefault(word, len(words)) for word in part.words]),
                np.r_[0, len(tags) + np.arange(len(part.tags) - 1)],
            )
            table, tags = inlined(table, calls, part.table, labels), [*tags, *part.tags[1:]]
        table, free = trimmed(table), {name: part for name, part in self.parts.items() if isinstance(part, FreeSpeech)}
        return Grammar(
            table.sorted_by(table.arcs["input"]), list(words), tags, None, free, language_tag=self.language_tag
        )

    @cached_property
    def wake(self) -> str:
        return next((tag.name for tag in self.tags if tag.op == Op.WAKE), "")

    @property
    def names(self) -> list[str]:
        """Of the grammars in it, if several are active together."""
        return [tag.name for tag in self.tags if tag.op == Op.GRAMMAR]

    @property
    def is_keypad(self) -> bool:
        return bool(self.source and self.source.rule_set.keypad)

    @cached_property
    def keypads(self) -> Mapping[str, Grammar]:
        """The grammars that a telephone's keys are matched against, by name."""
        if self.is_keypad:
            return {"": self}
        return {tag.name: _builtin(tag.value) for tag in self.tags if tag.op == Op.KEYS} | {
            name: one for name, one in self.members.items() if one.is_keypad
        }

    @property
    def notes(self) -> Sequence[str]:
        """What the author should know."""
        has_empty_list = any(isinstance(part, Grammar) and len(part.words) == 1 for part in self.parts.values())
        table = self.flattened().table if has_empty_list else self.table
        empty = [] if np.isfinite(table.final).any() or self.keypads else ["the grammar accepts no sentence at all"]
        rule_set = self.source.rule_set if self.source else RuleSet("")
        lists = [part.source for part in self.parts.values() if isinstance(part, Grammar) and part.source]
        of_lists = [note for source in lists for note in source.rule_set.notes]
        return [*(f"{place}: {lapse}" for lapse, place in rule_set.lapses), *rule_set.notes, *of_lists, *empty]

    @property
    def has_numbers(self) -> bool:
        """Or signs: anything whose words depend on the language."""
        lists = (part for part in self.parts.values() if isinstance(part, Grammar))
        return any(tag.op in (Op.NUMBER, Op.SPOKEN) for one in (self, *lists) for tag in one.tags)

    @property
    def rule_names(self) -> set[str]:
        """Those that a list could replace."""
        has_rules = self.source or self.stored_source is not None
        return {*self.parts, *(self._editable().rule_set.rules if has_rules else ())}

    @property
    def intents(self) -> list[str]:
        return [tag.name for tag in self.tags if tag.op == Op.INTENT]

    def parse(self, text: str | Sequence[str]) -> Match:
        """Match typed text, or a list of words taken as they are. A tag that fails is an error."""
        match = self.match(self._matcher.words_of(text) if isinstance(text, str) else text)
        if error := next((one.error for one in (match, *match.alternatives) if one.error), None):
            raise error
        return match

    def match(self, words: Sequence[str]) -> Match:
        """Like `parse`, for words that may not have been said: a tag that fails is only noted, as `error`."""
        return self._matcher.match(words)

    def accepts(self, words: Sequence[str]) -> bool:
        return self._matcher.can_end_or_go_on(words)[0]

    def next_words(self, words: Sequence[str]) -> list[str]:
        return self._matcher.next_words(words)

    def choices(self, words: Sequence[str]) -> int:
        return self._matcher.choices(words)

    def may_continue(self, words: Sequence[str]) -> bool:
        """Whether a longer sentence starts with these words."""
        return self._matcher.can_end_or_go_on(words)[1]

    def acceptor(self, known: Callable[[str], bool] = lambda _: False) -> ArcTable:
        """G: no tags, no epsilon arcs and, where that is affordable, deterministic and minimal.

        A token such as `#3` stays a word if it is `known` to the lexicon. Words that differ only in
        case take the label of the first.
        """
        table = self.table.only(self._heard(known)[self.table.arcs["output"]] & (not self.is_keypad))
        label_of: dict[str, int] = {}
        labels = np.array(
            [0, *(label_of.setdefault(word_key(word), label) for label, word in enumerate(self.words[1:], 1))]
        )
        table.arcs["input"] = table.arcs["output"] = labels[table.arcs["input"]]
        table, most = trimmed(table), self.most_arcs
        if (
            exact := determinised(table, 2 * table.state_count + 1_000, min(30 * len(table.arcs) + 100_000, 4 * most))
        ) is not None:
            return minimised(exact)
        if (plain := determinised(table, table.state_count + 1, 2 * most, merge=False)) is not None:
            return plain
        raise GrammarError(f"the optional parts of the grammar expand past the limit of {most:,} arcs")

    def to_arrays(self) -> tuple[list[Tag], dict[str, Array]]:
        if any(one.is_keypad for one in (self, *self.members.values())):
            raise GrammarError('a grammar whose mode is "dtmf" has no graph to save; use the grammar itself')
        source = self.stored_source
        if self.source:
            source = np.frombuffer(rules_to_json(self.source.rule_set), np.uint8)
            source = (
                np.r_[np.uint8(255 if self.source.depth is None else self.source.depth), source]
                if len(source)
                else None
            )
        return list(self.tags), self.table.to_arrays() | ({} if source is None else {"source": source})

    @classmethod
    def from_arrays(
        cls,
        tags: Sequence[Any],
        arrays: Mapping[str, Array],
        words: Sequence[str],
        version: int,
        parts: Mapping[str, Grammar | FreeSpeech],
        language_tag: str,
    ) -> Grammar:
        read = from_version_1 if version == 1 else Tag
        return cls(
            ArcTable.from_arrays(arrays, len(words), len(tags)),
            words,
            [read(*tag) for tag in tags],
            None,
            parts,
            arrays.get("source"),
            language_tag,
        )

    @cached_property
    def _matcher(self) -> Matcher:
        parts = {
            label: part._matcher if isinstance(part := self.parts[name], Grammar) else None
            for label, name in self.part_labels.items()
        }
        return Matcher(self.table, self.words, self.tags, parts, self.language)

    def _editable(self) -> Source:
        if self.source:
            return self.source
        if self.stored_source is None:
            raise GrammarError("this graph holds no rules to change; compile it again from its grammar")
        try:
            depth = int(self.stored_source[0])
            return Source(rules_from_json(self.stored_source[1:].tobytes()), None if depth == 255 else depth)
        except (ValueError, LookupError, TypeError, RecursionError) as cause:
            raise GrammarError("the rules in this graph are damaged") from cause

    def _is_shared_rule(self, names: Iterable[str]) -> bool:
        """A rule that became a part took its CALL with it, and a list has none."""
        parts = (self.parts[name] for name in names)
        return any(isinstance(part, Grammar) and any(tag.op == Op.CALL for tag in part.tags[:2]) for part in parts)

    def _heard(self, known: Callable[[str], bool]) -> Array:
        """For each tag, whether its arcs belong in G."""
        heard = np.ones(len(self.tags), bool)
        for number, tag in enumerate(self.tags):
            if tag.op in (Op.WRITTEN, Op.DOUBLE):
                heard[number] = known(tag.name)
            elif tag.op == Op.SPOKEN and known(tag.name):  # the lexicon may be for another language
                heard[number] = all(
                    known(word)
                    for ways in spoken_parts(tag.name, self.language) or ()
                    for way in ways
                    for word in way.split()
                )
        return heard


@lru_cache(64)
def _builtin(uri: str) -> Grammar:
    from wfst_asr.grammar.srgs.link import builtin_rules

    return Grammar.build(Source(builtin_rules(uri, Place(uri), is_whole=True)))


def _part(
    name: str, values: SlotValues | Grammar | FreeSpeech, acronyms: bool, most_arcs: int, language: str
) -> Grammar | FreeSpeech:
    from wfst_asr.grammar.phrases import slot_list
    from wfst_asr.lm.read import is_language_model, read_language_model

    if isinstance(values, Grammar | FreeSpeech):  # another grammar has built it already
        return values
    if isinstance(values, str | os.PathLike) and is_language_model(values):
        values = read_language_model(values)
    if isinstance(values, NGramModel):
        return FreeSpeech(values)
    (body, left_out), place = slot_list(values), Place(f"slot list <{name}>")
    notes = [f"<{name}>: {note}" for note in left_out]
    return Grammar.build(
        Source(
            RuleSet(place.file, {"": Rule(body, place)}, [""], notes=notes, acronyms=acronyms, language=language),
            None,
            most_arcs,
        )
    )
