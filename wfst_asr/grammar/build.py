"""From a rule tree to one tagged acceptor."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from wfst_asr.errors import GrammarError, Place, some_of
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import trimmed
from wfst_asr.grammar import digits
from wfst_asr.grammar.fragments import COST_UNIT, ENTRY, EXIT, Budget, Draft, Fragment
from wfst_asr.grammar.parts import part_symbol
from wfst_asr.grammar.ranges import RANGE, number_range
from wfst_asr.grammar.recursion import as_loop, callees_first, dependency_groups
from wfst_asr.grammar.rules import (
    GARBAGE_COST,
    MAX_ARCS,
    MAX_TOKEN,
    SIGNS_ALOUD,
    Automaton,
    Choice,
    Expansion,
    Jump,
    Machine,
    Reference,
    Repeat,
    RuleSet,
    Series,
    as_written,
    choice,
    leaves,
    series,
)
from wfst_asr.grammar.sisr import check_scripts
from wfst_asr.grammar.srgs.builtin import SCHEME
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.phones import GARBAGE
from wfst_asr.text.language import DEFAULT, language_of
from wfst_asr.text.spoken import spoken_operator, spoken_parts

MAX_DEPTH = 100
_SIGN_OF_TOKEN = {token: sign for sign, token in SIGNS_ALOUD.items()}


def build_acceptor(
    rule_set: RuleSet, depth: int | None = None, most_arcs: int = MAX_ARCS
) -> tuple[ArcTable, list[str], list[Tag]]:
    """An acceptor with words in and tags out, and the lists that its labels index."""
    if depth is not None and not 0 <= depth <= MAX_DEPTH:
        raise GrammarError(f"the depth must be from 0 to the limit of {MAX_DEPTH}")
    builder = _Builder(rule_set, depth, Budget(most_arcs))
    place = Place(rule_set.source)
    intents = [
        Series((Tag(Op.INTENT, name), Reference(name, place))) if name else Reference(name, place)
        for name in rule_set.public
    ]
    wake: list[Expansion] = [*rule_set.wake.split(), Tag(Op.WAKE, rule_set.wake)] if rule_set.wake.strip() else []
    whole = builder.fragment(series([*rule_set.headers, *builder.numeric_slots, *wake, choice(intents)]), "", place)
    check_scripts(tag for tag, _ in builder.tags)
    source, target, word, tag, cost = whole.arcs.T
    final = np.where(np.arange(whole.states) == EXIT, 0, np.inf)
    table = ArcTable.build(
        start=ENTRY, final=final, source=source, target=target, input=word, output=tag, cost=cost * COST_UNIT
    )
    table = trimmed(table)
    return table.sorted_by(table.arcs["input"]), list(builder.words), [tag for tag, _ in builder.tags]


class _Builder:
    def __init__(self, rule_set: RuleSet, depth: int | None, budget: Budget) -> None:
        self.words: dict[str, int] = {"<eps>": 0}
        self.tags: dict[tuple[Tag, type], int] = {(Tag(Op.NONE), type(None)): 0}
        self._rules, self._budget = rule_set.rules, budget
        self._built: dict[str, Fragment] = {}
        self._loop_states: dict[str, int] = {}
        self._loops_right, self._language = True, language_of(rule_set.language)
        self._digits = frozenset[str]() if rule_set.keypad else digits.digit_words(self._language.numerals)
        if self._language.code != DEFAULT and (types := [name for name in self._rules if name.startswith(SCHEME)]):
            raise GrammarError(
                f"{types[0].partition('#')[0]} is English, and this grammar is in {self._language.name}; "
                "write a rule for it, with a range such as <0..999>",
                Place(rule_set.source),
            )

        uses: dict[str, dict[str, None]] = {}
        self._acronyms = rule_set.acronyms  # in a grammar that is all capitals, capitals mean nothing
        for name, rule in self._rules.items():
            uses[name] = {}
            for leaf in leaves(rule.body):
                if isinstance(leaf, Reference):
                    uses[name][self._known(leaf)] = None
                elif not self._acronyms and isinstance(leaf, str):
                    self._acronyms = leaf != leaf.upper() and leaf != GARBAGE
        groups = dependency_groups(uses)
        self._has_digits = any(digits.is_digit(rule.body, self._rules, self._digits) for rule in self._rules.values())
        self.numeric_slots = digits.numeric_slots(self._rules, [name for group in groups for name in group])
        needed, wanted = set(rule_set.public), []
        for group in reversed(groups):
            if entries := [name for name in group if name in needed]:
                wanted.append((group, entries))
                needed.update(used for name in group for used in uses[name])
        for group, entries in reversed(wanted):
            if len(group) > 1 or group[0] in uses[group[0]]:
                self._build_recursive(group, entries, depth)
            else:
                self._built[group[0]] = self._rule_fragment(group[0])

    def fragment(self, expansion: Expansion, name: str, place: Place) -> Fragment:
        draft = Draft(name, place, self._budget)
        self._add(draft, expansion, ENTRY, EXIT, 0.0)
        return draft.finish()

    def _rule_fragment(self, name: str) -> Fragment:
        return self.fragment(self._rules[name].body, name, self._rules[name].place)

    def _known(self, reference: Reference) -> str:
        if reference.name not in self._rules:
            by_case = {name.lower(): name for name in self._rules if name}
            nearest = difflib.get_close_matches(reference.name.lower(), by_case, 1, 0.5)
            hint = f"did you mean <{by_case[nearest[0]]}>?" if nearest else "define it, or supply it as a slot list"
            raise GrammarError(f"unknown rule <{reference.name}>; {hint}", reference.place)
        return reference.name

    def _build_recursive(self, group: Sequence[str], entries: Sequence[str], depth: int | None) -> None:
        members = set(group)
        for right in True, False:
            loops = {
                name: loop for name in group if (loop := as_loop(self._rules[name].body, members, right)) is not None
            }
            if len(loops) == len(group):
                self._built |= {name: self._loop(name, loops, right) for name in entries}
                return
        if depth is None:
            raise GrammarError(
                f"rule {some_of(f'<{name}>' for name in group)} embeds itself with words on both sides, "
                "so it is not regular; set a depth (--depth) to unroll it",
                self._rules[group[0]].place,
            )
        self._built |= dict.fromkeys(group, Fragment(2, np.zeros((0, 5), np.int32)))
        for _ in range(depth + 1):
            # A level counts a return to the group's first rule, not each step between its rules.
            for name in callees_first(entries[0], {name: self._rules[name].body for name in group}):
                self._built[name] = self._rule_fragment(name)

    def _loop(self, name: str, loops: Mapping[str, Expansion], right: bool) -> Fragment:
        """Each rule gets one state: where it starts if the recursion is to the right, else where it ends."""
        draft = Draft(name, self._rules[name].place, self._budget)
        states, shared = {member: draft.state() for member in loops}, draft.state()
        self._loop_states, self._loops_right = states, right
        self._add(draft, Tag(Op.ENTER), ENTRY, states[name] if right else shared, 0.0)
        self._add(draft, Tag(Op.LEAVE), shared if right else states[name], EXIT, 0.0)
        for member, body in loops.items():
            self._add(draft, body, *((states[member], shared) if right else (shared, states[member])), 0.0)
        return draft.finish()

    def _add(self, draft: Draft, expansion: Expansion, source: int, target: int, cost: float) -> None:
        """Lay `expansion` between two states, with `cost` on its first arcs."""
        match expansion:
            case str():
                self._add_token(draft, expansion, source, target, cost)
            case Tag(Op.PART, name):
                draft.arc(source, target, cost, self._word(part_symbol(name)), self._tag(expansion))
            case Tag(Op.WRITTEN, token):
                draft.arc(source, target, cost, self._word(token), self._tag(expansion))
            case Tag():
                draft.arc(source, target, cost, tag=self._tag(expansion))
            case Series(items=[]):
                draft.arc(source, target, cost)
            case Series():
                *items, last = (
                    digits.with_runs(expansion.items, self._rules, self._digits)
                    if self._has_digits
                    else expansion.items
                )
                for item in items:
                    middle = draft.state()
                    self._add(draft, item, source, middle, cost)
                    source, cost = middle, 0.0
                self._add(draft, last, source, target, cost)
            case Choice():
                ranged = any(isinstance(one, str) and RANGE.fullmatch(one) for one in expansion.options[:100])
                for option, option_cost in zip(expansion.options, expansion.costs, strict=True):
                    if ranged and isinstance(option, str) and re.fullmatch("[1-9][0-9]{0,11}|0", option):
                        option = f"{option}..{option}"  # an integer, like its neighbours
                    self._add(draft, option, source, target, cost + option_cost)
            case Reference():
                draft.copy(self._built[expansion.name], source, target, cost)
            case Repeat():
                self._add_repeat(draft, expansion, source, target, cost)
            case Jump():
                state = self._loop_states[expansion.name]
                draft.arc(*((source, state) if self._loops_right else (state, target)), cost)
            case Automaton():
                states = [draft.state() for _ in range(expansion.states)]
                draft.arc(source, states[0], cost)
                draft.arc(states[1], target)
                for one, other, item, item_cost in expansion.arcs:
                    self._add(draft, item, states[one], states[other], item_cost)
            case Machine():
                draft.copy(self._machine_fragment(expansion), source, target, cost)

    def _add_token(self, draft: Draft, token: str, source: int, target: int, cost: float) -> None:
        if len(token) > MAX_TOKEN:
            raise GrammarError(f"'{token[:20]}…' is past the limit of {MAX_TOKEN} characters for a word", draft.place)
        if token == GARBAGE:
            draft.arc(source, target, cost + GARBAGE_COST, self._word(token))
        elif sign := _SIGN_OF_TOKEN.get(token):
            said = choice([series(way.split()) for way in spoken_operator(sign, self._language)])
            self._add(draft, as_written(said, sign), source, target, cost)
            self._add(draft, Tag(Op.WRITTEN, sign), source, target, cost)
        elif bounds := RANGE.fullmatch(token):
            try:
                self._add(draft, number_range(int(bounds[1]), int(bounds[2]), self._language), source, target, cost)
            except GrammarError as error:
                raise (error if error.place else GrammarError(str(error), draft.place)) from None
        elif (parts := spoken_parts(token, self._language, self._acronyms)) is None:
            draft.arc(source, target, cost, self._word(token))
        else:
            if self._language.keyable(token) == token:
                self._add(draft, Tag(Op.WRITTEN, token), source, target, cost)
            self._add(draft, Tag(Op.SPOKEN, token), source, source := draft.state(), cost)
            for ways in parts:
                after = draft.state()
                for words in map(str.split, ways):
                    states = [source, *(draft.state() for _ in words[1:]), after]
                    for (one, other), word in zip(pairwise(states), words or ["<eps>"], strict=True):
                        draft.arc(one, other, word=self._word(word))
                source = after
            self._add(draft, Tag(Op.VALUE, "", token), source, target, 0.0)

    def _add_repeat(self, draft: Draft, repeat: Repeat, source: int, target: int, cost: float) -> None:
        again, stop = 0.0, 0.0
        if repeat.probability is not None:
            again, stop = (-math.log(max(chance, 1e-9)) for chance in (repeat.probability, 1 - repeat.probability))
        if repeat.least == 0:
            draft.arc(source, target, cost + stop * (repeat.most != 0))
            cost += again
        if repeat.most == 1:
            self._add(draft, repeat.body, source, target, cost)
        elif repeat.most != 0:
            body, turns = self.fragment(repeat.body, draft.name, draft.place), repeat.most or max(repeat.least, 1)
            multiples = self._multiples(draft, repeat.body)
            begun: list[tuple[int, float]] = []
            for turn in range(1, turns + 1):
                after = draft.state()
                begun.append((source, cost))
                if turn == turns and repeat.most is None:
                    draft.arc(source, before := draft.state(), cost)
                    draft.arc(after, before, again)
                    source, cost = before, 0.0
                draft.copy(body, source, after, cost)
                for times, several in multiples:
                    # In a repeat with no end, they may overshoot its least count.
                    endless = turn == turns and repeat.most is None
                    for first, first_cost in (
                        [*begun[-times:-1], (source, cost)] if endless else begun[-times:][: turn >= times]
                    ):
                        draft.copy(several, first, after, first_cost + digits.MULTIPLE_COST)
                if turn >= repeat.least:
                    draft.arc(after, target, stop * (turn != repeat.most))
                source, cost = after, again * (turn >= repeat.least)

    def _multiples(self, draft: Draft, body: Expansion) -> list[tuple[int, Fragment]]:
        if not digits.is_digit(body, self._rules, self._digits):
            return []
        return [
            (times, self.fragment(digits.multiple(word, times, body), draft.name, draft.place))
            for times, word in enumerate(self._language.numerals.repeats.split(), 2)
        ]

    def _machine_fragment(self, machine: Machine) -> Fragment:
        table, labels = machine.table, np.array([0, *map(self._word, machine.words[1:])])
        finals = np.flatnonzero(np.isfinite(table.final))
        columns = [
            np.r_[ENTRY, table.sources + 2, finals + 2],
            np.r_[table.start + 2, table.arcs["target"] + 2, np.full(len(finals), EXIT)],
            np.r_[0, labels[table.arcs["input"]], np.zeros(len(finals))],
            np.zeros(1 + len(table.arcs) + len(finals)),
            np.round(np.r_[0, table.arcs["cost"], table.final[finals]].clip(-1000, 1000) / COST_UNIT),
        ]
        return Fragment(table.state_count + 2, np.stack(columns, axis=1).astype(np.int32))

    def _word(self, word: str) -> int:
        return self.words.setdefault(word, len(self.words))

    def _tag(self, tag: Tag) -> int:
        return self.tags.setdefault((tag, type(tag.value)), len(self.tags))  # the type keeps 1 and true apart
