"""Home Assistant's sentence templates, as the hassil library reads them."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import hassil
from hassil.intents import IntentData, RangeSlotList, SlotList, TextSlotList, TextSlotValue, WildcardSlotList
from hassil.parser import ParseError

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.parts import DICTATION_RULE
from wfst_asr.grammar.rules import (
    NULL,
    VOID,
    Expansion,
    Reference,
    Rule,
    RuleSet,
    Series,
    as_written,
    choice,
    enclosed,
    optional,
    series,
)
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.grammar.template_files import MOST_LISTED_NUMBERS, Document, Placed, place_of, with_built_in_parts
from wfst_asr.grammar.template_layout import check_layout
from wfst_asr.grammar.template_words import as_words
from wfst_asr.text.language import DEFAULT, TAG, language_of

WRITTEN = "wfst_asr_written"
"""In the metadata of a list's value: its text, where `in` has only the words to say."""
_SLIPS = TypeError, ValueError, KeyError, AttributeError, AssertionError, RecursionError, ParseError


def template_rules(document: Document, name: str) -> RuleSet:
    check_layout(document, name)
    try:
        document = with_built_in_parts(document) if "" not in document["intents"] else document
        return _Templates(hassil.Intents.from_dict({"language": ""} | document), name).rule_set
    except _SLIPS as cause:
        why = f"{cause} is missing" if isinstance(cause, KeyError) else cause
        raise GrammarError(
            f"not as Home Assistant writes sentence templates: {why}", _place_of_slip(document, name)
        ) from None


def _place_of_slip(document: Document, name: str) -> Place:
    """hassil's errors do not say where they are, so each part is given to it alone."""
    _check_brackets(document)
    for key in "intents", "lists", "expansion_rules":
        for own_name, part in document[key].items() if isinstance(document.get(key), dict) else ():
            blocks = part.get("data") if key == "intents" and isinstance(part, dict) else None
            for one in [{"data": [block]} for block in blocks] if isinstance(blocks, list) else [part]:
                try:
                    hassil.Intents.from_dict({"language": "", "intents": {}, key: {own_name: one}})
                except _SLIPS:
                    return place_of([one["data"] if isinstance(blocks, list) else [], own_name], name)
    return place_of(document, name)


def _check_brackets(part: Any) -> None:
    """hassil's errors do not say which template they are in."""
    if isinstance(part, dict | list):
        for inner in [one for key, one in part.items() if key != "responses"] if isinstance(part, dict) else part:
            _check_brackets(inner)
    elif isinstance(part, Placed) and re.search(r"[(){}<>\[\]]", part):
        try:
            hassil.parse_sentence(part)
        except (ParseError, AssertionError):
            raise GrammarError(f"a bracket is unmatched or empty in '{part[:80]}'", part.place) from None


class _Templates:
    def __init__(self, intents: hassil.Intents, name: str) -> None:
        self._intents, self._place = intents, Place(name)
        self._undefined: dict[str, Place] = {}
        """Each list that is missing, with the first sentence that uses it."""
        self._variants: dict[str, str] = {}
        self.rule_set = RuleSet(name, language=tag if TAG.fullmatch(tag := str(intents.language)) else "")
        self._language = language_of(self.rule_set.language)
        polite = optional(choice([series(phrase.split()) for phrase in intents.skip_words]))
        for intent in intents.intents.values():
            self.rule_set.rules[name := str(intent.name)] = Rule(self._intent(intent, polite), self._place)
            self.rule_set.public.append(name)
        for missing, place in self._undefined.items():
            near = difflib.get_close_matches(missing, intents.slot_lists, 1, 0.8)
            where = f" on line {place.line}" if place.line else ""
            remedy = f"did you mean {{{near[0]}}}?" if near else f"use --slot {missing}=FILE"
            self.rule_set.notes.append(f"<{missing}>: no such list, so its sentences{where} cannot be said; {remedy}")

    def _intent(self, intent: hassil.intents.Intent, polite: Expansion) -> Expansion:
        """Skip words may stand at either end, except that a wildcard at one end takes them as its own."""
        by_edge: dict[str, list[tuple[IntentData, list[hassil.Sentence]]]] = {}
        for data in intent.data:
            for edge, group in groupby(sorted(data.sentences, key=self._wildcard_edge), self._wildcard_edge):
                by_edge.setdefault(edge, []).append((data, list(group)))
        options, weights = [], []
        for edge, blocks in by_edge.items():
            counts = [len(sentences) for _, sentences in blocks]
            body = choice([self._block(*block) for block in blocks], counts)
            options.append(Series((NULL if "start" in edge else polite, body, NULL if "end" in edge else polite)))
            weights.append(sum(counts))
        return choice(options, weights)

    def _wildcard_edge(self, sentence: hassil.Sentence) -> str:
        items = sentence.expression.items if isinstance(sentence.expression, hassil.Sequence) else []
        wild = [
            isinstance(item, hassil.ListReference)
            and isinstance(self._intents.slot_lists.get(item.list_name), WildcardSlotList)
            for item in items
        ]
        return "start and end" if wild == [True] else "start" if any(wild[:1]) else "end" if any(wild[-1:]) else ""

    def _block(self, data: IntentData, sentences: Sequence[hassil.Sentence]) -> Expansion:
        rules = self._intents.expansion_rules | data.expansion_rules
        fixed = [enclosed(_worth(NULL, value), Tag(Op.SLOT, str(slot), True)) for slot, value in data.slots.items()]
        places = {str(text): text.place for text in data.sentence_texts if isinstance(text, Placed)}
        said = []
        for sentence in sentences:
            place = places.get(sentence.text or "", self._place)
            said.append(as_words(sentence.expression, rules, partial(self._slot, data, place), place, self._language))
        return Series((*fixed, choice(said)))

    def _slot(self, data: IntentData, place: Place, used: hassil.ListReference) -> Expansion:
        name, inline = used.list_name, used.get_inline_range()
        listed = (
            RangeSlotList(None, *inline) if inline else data.slot_lists.get(name) or self._intents.slot_lists.get(name)
        )
        if listed is None:
            self._undefined.setdefault(name, place)
        # A list that differs by block gets a rule for each form. All go by its name, for --slot to replace.
        allowed = (
            [_fits(value.context or {}, data) for value in listed.values] if isinstance(listed, TextSlotList) else []
        )
        form = repr((name, id(listed) if not inline else 0, allowed))
        if form not in self._variants:
            key = self._variants[form] = name if name not in self.rule_set.rules else f"{name}#{len(self._variants)}"
            self.rule_set.rules[key] = Rule(NULL, self._place)
            self.rule_set.rules[key] = Rule(self._list(name, listed, allowed), self._place)
        return enclosed(Reference(self._variants[form], self._place), Tag(Op.SLOT, used.slot_name, True))

    def _list(self, name: str, listed: SlotList | None, allowed: list[bool]) -> Expansion:
        if isinstance(listed, TextSlotList):
            values = (value for value, fits in zip(listed.values, allowed, strict=True) if fits)
            return choice([_worth(self._words_of(one), one.value_out) for one in values])
        language = self._language
        if isinstance(listed, RangeSlotList) and not language.numerals.small:
            return VOID
        if isinstance(listed, RangeSlotList):
            if listed.step == 1 and not listed.fraction_type and listed.multiplier in (None, 1):
                return f"{listed.start}..{listed.stop}"
            if (listed.stop - listed.start) / listed.step > MOST_LISTED_NUMBERS:
                raise GrammarError(
                    f"the range '{name}' is past the limit of {MOST_LISTED_NUMBERS:,} steps", self._place
                )
            numbers = [round(number, 1) for number in listed.get_numbers()]
            return choice([_worth(str(number), number * (listed.multiplier or 1)) for number in numbers])
        if (
            listed is not None
            and language.code != DEFAULT
            and (note := f"wildcards are English, so in {language.name} their sentences cannot be said")
            not in self.rule_set.notes
        ):
            self.rule_set.notes.append(note)
        return VOID if listed is None or language.code != DEFAULT else Reference(DICTATION_RULE, self._place)

    def _words_of(self, value: TextSlotValue) -> Expansion:
        words = as_words(value.text_in, self._intents.expansion_rules, self._nested, self._place, self._language)
        written = value.metadata.get(WRITTEN) if isinstance(value.metadata, dict) else None
        return as_written(words, str(written)) if written else words

    def _nested(self, used: hassil.ListReference) -> Expansion:
        raise GrammarError(f"a list's value cannot use the list '{used.list_name}'", self._place)


def _worth(body: Expansion, value: Any) -> Expansion:
    return enclosed(body, Tag(Op.JSON, "", json.dumps(value, allow_nan=False)))


def _fits(context: Mapping[str, Any], data: IntentData) -> bool:
    """Whether a list's value, such as a light, may stand in a block that is for some domains only."""

    def matches(key: str, wanted: Any) -> bool:
        wanted = wanted.get("value") if isinstance(wanted, dict) else wanted
        return wanted is None or context[key] in (wanted if isinstance(wanted, list | set) else [wanted])

    required = data.requires_context | ({"domain": data.name_domains} if getattr(data, "name_domains", None) else {})
    return all(matches(*pair) for pair in required.items() if pair[0] in context) and not any(
        matches(*pair) for pair in data.excludes_context.items() if pair[0] in context
    )
