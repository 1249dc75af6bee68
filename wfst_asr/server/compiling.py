"""Grammars from clients: small, and unable to name a file."""

from __future__ import annotations

from dataclasses import replace

from wfst_asr.errors import GrammarError, Place
from wfst_asr.grammar.build import MAX_TOKEN
from wfst_asr.grammar.grammar import Grammar, Source
from wfst_asr.grammar.read import parse_grammar
from wfst_asr.grammar.rules import Repeat, Rule, RuleSet, choice
from wfst_asr.phones import GARBAGE
from wfst_asr.recognizer.engine import Engine
from wfst_asr.recognizer.recognizer import Recognizer

MOST_CHARACTERS = 100_000
MOST_ARCS = 50_000
UNKNOWN = "[unk]"


def for_text(recognizer: Recognizer, text: object) -> Engine:
    if not isinstance(text, str) or len(text) > MOST_CHARACTERS:
        raise GrammarError(f"a grammar must be text, within the limit of {MOST_CHARACTERS:,} characters")
    return recognizer.with_grammar(parse_grammar(text, most_arcs=MOST_ARCS)).engine


def for_phrase_list(recognizer: Recognizer, phrases: object) -> Engine:
    """As in Vosk: the words of the phrases in any order, and `[unk]` for anything else. Unsayable words are skipped."""
    if (
        not (isinstance(phrases, list) and all(isinstance(phrase, str) for phrase in phrases))
        or sum(map(len, phrases)) > MOST_CHARACTERS
    ):
        raise GrammarError(f"phrase_list must be a list of strings, within the limit of {MOST_CHARACTERS:,} characters")
    words = dict.fromkeys(GARBAGE if word == UNKNOWN else word for phrase in phrases for word in phrase.split())
    said = [word for word in words if word == GARBAGE or (len(word) <= MAX_TOKEN and recognizer.can_pronounce(word))]
    rule = Rule(Repeat(choice(said), 1, None), Place("phrase_list"))
    listed = recognizer.with_grammar(
        Grammar.build(Source(RuleSet("phrase_list", {"": rule}, [""]), most_arcs=MOST_ARCS))
    )
    return replace(listed.engine, garbage_word=UNKNOWN, transcribes=True)
