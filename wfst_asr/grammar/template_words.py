"""One of hassil's templates, as whole words."""

from __future__ import annotations

import difflib
import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations, islice, product

import hassil

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.rules import Choice, Expansion, as_written, check_nesting, series
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.grammar.text_pieces import END, START, TextAcceptor, TextArc
from wfst_asr.text.language import Language
from wfst_asr.text.spoken import can_be_said, may_be_silent, spoken_parts

MOST_PERMUTED = 8
_RULES_THAT_BECAME_LISTS = "name", "area", "floor"


def as_words(
    template: hassil.Expression,
    rules: Mapping[str, hassil.Sentence],
    slot: Callable[[hassil.ListReference], Expansion],
    place: Place,
    language: Language,
) -> Expansion:
    """`slot` gives the expansion of each list that the template uses."""
    layout = _Layout(rules, slot, place, language)
    layout.lay_option(template, START, END, 0.0, 0)
    return layout.text.as_words()


class _Layout:
    def __init__(
        self,
        rules: Mapping[str, hassil.Sentence],
        slot: Callable[[hassil.ListReference], Expansion],
        place: Place,
        language: Language,
    ) -> None:
        self._language = language
        self.text, self._rules, self._slot, self._place = TextAcceptor(keeps_signs=True), rules, slot, place
        self._signs_must_be_said = False

    def lay_option(self, template: hassil.Expression, source: int, target: int, cost: float, depth: int) -> None:
        """A whole template, or an alternative to words. If it is only signs, as in (/|over), silence is not it."""
        before = self._signs_must_be_said
        self._signs_must_be_said = before or not self._has_words(template, depth)
        self.lay(template, source, target, cost, depth)
        self._signs_must_be_said = before

    def lay(self, template: hassil.Expression, source: int, target: int, cost: float, depth: int) -> None:
        check_nesting(depth, self._place)
        match template:
            case hassil.TextChunk(original_text=text):
                if self._has_no_word(text) or (self._signs_must_be_said and text.strip()):
                    self._lay_signs(text, source, target, cost)
                else:
                    self._arc(source, target, text, cost)
            case hassil.ListReference():
                self._arc(source, target, partial(self._slot, template), cost)
            case hassil.RuleReference():
                self.lay(self._rule(template.rule_name), source, target, cost, depth + 1)
            case hassil.Alternative():
                worded = sum(self._has_words(item, depth) for item in template.items)
                lay = self.lay_option if worded and not template.is_optional else self.lay
                options = worded or len(template.items) - template.is_optional
                for item in template.items:
                    lay(item, source, target, cost + math.log(max(options, 1)), depth + 1)
            case hassil.Permutation():
                self._lay_permutation(template.items, source, target, cost, depth + 1)
            case hassil.Group():
                for item in template.items:
                    self.lay(item, source, source := self.text.state(self._place), cost, depth + 1)
                    cost = 0.0
                self._arc(source, target, "", cost)

    def _rule(self, name: str) -> hassil.Expression:
        if name in self._rules:
            return self._rules[name].expression
        if name in _RULES_THAT_BECAME_LISTS:
            remedy = f"Home Assistant's own sentences no longer have it, so write {{{name}}} in its place"
        elif near := difflib.get_close_matches(name, self._rules, 1, 0.8):
            remedy = f"did you mean <{near[0]}>?"
        else:
            remedy = f"define it under 'expansion_rules:', or write {{{name}}} if it is a list"
        raise GrammarError(f"there is no expansion rule <{name}>; {remedy}", self._place)

    def _has_words(self, template: hassil.Expression, depth: int) -> bool:
        check_nesting(depth, self._place)
        match template:
            case hassil.TextChunk():
                return not all(map(may_be_silent, template.original_text.split()))
            case hassil.RuleReference():
                return self._has_words(self._rule(template.rule_name), depth + 1)
            case hassil.Group():
                return any(self._has_words(item, depth + 1) for item in template.items)
        return True

    def _has_no_word(self, text: str) -> bool:
        """Whether it is only a sign such as °, which is said, in a language whose words for signs are not known."""
        signs = (one for one in text.split() if can_be_said(one) and not may_be_silent(one))
        return not any(map(str.isalnum, text)) and any(spoken_parts(one, self._language) is None for one in signs)

    def _lay_signs(self, text: str, source: int, target: int, cost: float) -> None:
        """They can be typed, or said by any words that they have."""
        signs = text.strip()
        ways = (" ".join(parts).split() for parts in islice(product(*spoken_parts(signs, self._language) or ()), 8))
        options = [Tag(Op.WRITTEN, signs), *(as_written(series(words), signs) for words in ways if words)]
        before, _, after = text.partition(signs)
        self._arc(source, first := self.text.state(self._place), before, cost)
        self._arc(first, last := self.text.state(self._place), lambda: Choice(options, [0.0] * len(options)))
        self._arc(last, target, after)

    def _lay_permutation(
        self, items: list[hassil.Expression], source: int, target: int, cost: float, depth: int
    ) -> None:
        """A state for each set of items that has been said."""
        if len(items) > MOST_PERMUTED:
            raise GrammarError(f"a permutation is past the limit of {MOST_PERMUTED} items", self._place)
        everything = range(len(items))
        subsets = (frozenset(said) for size in range(len(items) + 1) for said in combinations(everything, size))
        state = {said: self.text.state(self._place) for said in subsets}
        self._arc(source, state[frozenset()], " ", cost)
        self._arc(state[frozenset(everything)], target, "")
        for said, at in state.items():
            for item in set(everything) - said:
                self.lay(items[item], at, end := self.text.state(self._place), 0.0, depth)
                self._arc(end, state[said | {item}], " ")

    def _arc(self, source: int, target: int, text: str | Callable[[], Expansion], cost: float = 0.0) -> None:
        self.text.add(source, TextArc(target, text, cost, self._place))
