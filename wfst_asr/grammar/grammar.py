"""A weighted word acceptor, and what its sentences mean."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.errors import GrammarError, Place
from wfst_asr.fst.determinise import determinised
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import trimmed
from wfst_asr.grammar.build import MAX_ARCS, build_acceptor
from wfst_asr.grammar.matching import Match, Matcher
from wfst_asr.grammar.phrases import SlotValues, slot_list
from wfst_asr.grammar.rules import Reference, Rule, RuleSet, leaves, scoped
from wfst_asr.grammar.tags import Op, Tag, from_version_1
from wfst_asr.text.spoken import spoken_parts
from wfst_asr.text.words import word_key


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

    @classmethod
    def build(cls, source: Source, slots: Mapping[str, SlotValues] | None = None) -> Grammar:
        """Each of `slots` defines or replaces the rule of its name."""
        old = source.rule_set
        rules, notes = dict(old.rules), list(old.notes)
        for name, values in (slots or {}).items():
            if name not in rules and not any(
                isinstance(leaf, Reference) and leaf.name == name
                for rule in rules.values()
                for leaf in leaves(rule.body)
            ):
                raise GrammarError(
                    f"no rule <{name}> is defined or used, so its slot list would go unheard", Place(old.source)
                )
            body, left_out = slot_list(values)
            rules[name] = Rule(scoped(name, body) if old.scoped else body, Place(f"slot list <{name}>"))
            rules |= {variant: rules[name] for variant in rules if re.fullmatch(f"{re.escape(name)}#[0-9]+", variant)}
            notes = [note for note in notes if not note.startswith(f"<{name}>: ")] + [
                f"<{name}>: {note}" for note in left_out
            ]
        source = replace(source, rule_set=replace(old, rules=rules, notes=notes))
        return cls(*build_acceptor(source.rule_set, source.depth, source.most_arcs), source)

    def with_slots(self, slots: Mapping[str, SlotValues]) -> Grammar:
        """The same grammar with some rules replaced by lists."""
        return Grammar.build(self._editable(), slots)

    def with_wake(self, phrase: str) -> Grammar:
        """The same grammar, heard only after `phrase`."""
        source = self._editable()
        return Grammar.build(replace(source, rule_set=replace(source.rule_set, wake=phrase)))

    @cached_property
    def wake(self) -> str:
        return next((tag.name for tag in self.tags if tag.op == Op.WAKE), "")

    @property
    def notes(self) -> Sequence[str]:
        """What the author should know."""
        empty = [] if np.isfinite(self.table.final).any() else ["the grammar accepts no sentence at all"]
        rule_set = self.source.rule_set if self.source else RuleSet("")
        return [*(f"{place}: {lapse}" for lapse, place in rule_set.lapses), *rule_set.notes, *empty]

    @property
    def most_arcs(self) -> int:
        """The limit on its size, from which those of later stages follow."""
        return self.source.most_arcs if self.source else MAX_ARCS

    @property
    def intents(self) -> list[str]:
        return [tag.name for tag in self.tags if tag.op == Op.INTENT]

    def parse(self, text: str | Sequence[str]) -> Match:
        """Match typed text, or a list of words taken as they are."""
        return self._matcher.match(self._matcher.words_of(text) if isinstance(text, str) else text)

    def accepts(self, words: Sequence[str]) -> bool:
        return self._matcher.standing(words)[0]

    def next_words(self, words: Sequence[str]) -> list[str]:
        return self._matcher.next_words(words)

    def may_continue(self, words: Sequence[str]) -> bool:
        """Whether a longer sentence starts with these words."""
        return self._matcher.standing(words)[1]

    def acceptor(self, known: Callable[[str], bool] = lambda _: False) -> ArcTable:
        """G: no tags, no epsilon arcs and, where that is affordable, deterministic and minimal.

        A token such as `#3` stays a word if it is `known` to the lexicon. Words that differ only in
        case take the label of the first.
        """
        if self.source and (rule_set := self.source.rule_set).keypad:
            raise GrammarError(
                'its mode is "dtmf", and tones are not decoded; `parse` matches the keys as text',
                Place(rule_set.source),
            )
        table = self.table.only(self._heard(known)[self.table.arcs["output"]])
        label_of: dict[str, int] = {}
        labels = np.array(
            [0, *(label_of.setdefault(word_key(word), label) for label, word in enumerate(self.words[1:], 1))]
        )
        table.arcs["input"] = table.arcs["output"] = labels[table.arcs["input"]]
        table, most = trimmed(table), self.most_arcs
        if (
            exact := determinised(table, 2 * table.state_count + 1_000, min(30 * len(table.arcs) + 100_000, 4 * most))
        ) is not None:
            from wfst_asr.fst.openfst import minimised

            return minimised(exact)
        if (plain := determinised(table, table.state_count + 1, 2 * most, merge=False)) is not None:
            return plain
        raise GrammarError(f"the optional parts of the grammar expand past the limit of {most:,} arcs")

    def to_arrays(self) -> tuple[list[Tag], dict[str, Array]]:
        return list(self.tags), self.table.to_arrays()

    @classmethod
    def from_arrays(
        cls, tags: Sequence[Any], arrays: Mapping[str, Array], words: Sequence[str], version: int
    ) -> Grammar:
        read = from_version_1 if version == 1 else Tag
        return cls(ArcTable.from_arrays(arrays, len(words), len(tags)), words, [read(*tag) for tag in tags])

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.table, self.words, self.tags)

    def _editable(self) -> Source:
        if self.source is None:
            raise GrammarError("a compiled graph has no rules to change; load the grammar itself")
        return self.source

    def _heard(self, known: Callable[[str], bool]) -> Array:
        """For each tag, whether its arcs belong in G."""
        heard = np.ones(len(self.tags), bool)
        for number, tag in enumerate(self.tags):
            if tag.op == Op.WRITTEN:
                heard[number] = known(tag.name)
            elif tag.op == Op.SPOKEN and known(tag.name):  # the lexicon may be for another language
                heard[number] = all(
                    known(word) for ways in spoken_parts(tag.name) or () for way in ways for word in way.split()
                )
        return heard
