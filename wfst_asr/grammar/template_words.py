"""One of hassil's templates, as whole words."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations

import hassil

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.rules import Expansion, check_nesting
from wfst_asr.grammar.text_pieces import END, START, TextAcceptor, TextArc
from wfst_asr.text.language import Language
from wfst_asr.text.spoken import can_be_said, spoken_parts

MOST_PERMUTED = 8


def as_words(
    template: hassil.Expression,
    rules: Mapping[str, hassil.Sentence],
    slot: Callable[[hassil.ListReference], Expansion],
    place: Place,
    language: Language,
) -> Expansion:
    """`slot` gives the expansion of each list that the template uses."""
    (layout := _Layout(rules, slot, place, language)).lay(template, START, END, 0.0, 0)
    return layout.text.as_words()


def is_only_signs(template: hassil.Expression) -> bool:
    """Whether it is something that can be typed and not said, such as a dash."""
    if isinstance(template, hassil.TextChunk):
        return bool(signs := template.original_text.split()) and not any(map(can_be_said, signs))
    return isinstance(template, hassil.Group) and bool(template.items) and all(map(is_only_signs, template.items))


def _has_words(template: hassil.Expression) -> bool:
    if isinstance(template, hassil.TextChunk):
        return any(map(can_be_said, template.original_text.split()))
    return not isinstance(template, hassil.Group) or any(map(_has_words, template.items))


class _Layout:
    def __init__(
        self,
        rules: Mapping[str, hassil.Sentence],
        slot: Callable[[hassil.ListReference], Expansion],
        place: Place,
        language: Language,
    ) -> None:
        self._language = language
        self.text, self._rules, self._slot, self._place = TextAcceptor(), rules, slot, place

    def lay(self, template: hassil.Expression, source: int, target: int, cost: float, depth: int) -> None:
        check_nesting(depth, self._place)
        match template:
            case hassil.TextChunk() if any(map(self._has_no_word, template.original_text.split())):
                pass  # the template has the word beside the sign
            case hassil.TextChunk():
                self._arc(source, target, template.original_text, cost)
            case hassil.ListReference():
                self._arc(source, target, partial(self._slot, template), cost)
            case hassil.RuleReference():
                if template.rule_name not in self._rules:
                    raise GrammarError(f"there is no expansion rule <{template.rule_name}>", self._place)
                self.lay(self._rules[template.rule_name].expression, source, target, cost, depth + 1)
            case hassil.Alternative():
                # In (-|minus), the sign is how the word is typed. It is no leave to say nothing.
                items = [item for item in template.items if not (is_only_signs(item) and _has_words(template))]
                for item in items:
                    self.lay(
                        item, source, target, cost + math.log(max(len(items) - template.is_optional, 1)), depth + 1
                    )
            case hassil.Permutation():
                self._lay_permutation(template.items, source, target, cost, depth + 1)
            case hassil.Group():
                for item in template.items:
                    self.lay(item, source, source := self.text.state(self._place), cost, depth + 1)
                    cost = 0.0
                self._arc(source, target, "", cost)

    def _has_no_word(self, token: str) -> bool:
        """Whether it is a sign such as °, which is said, in a language whose words for signs are not known."""
        return can_be_said(token) and not any(map(str.isalnum, token)) and spoken_parts(token, self._language) is None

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
        self.text.leaving[source].append(TextArc(target, text, cost, self._place))
