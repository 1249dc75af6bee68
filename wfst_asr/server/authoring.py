"""What the page asks about a grammar."""

from __future__ import annotations

import json
from collections.abc import Callable
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from wfst_asr.errors import AsrError, GrammarError, LexiconError
from wfst_asr.grammar.examples import sample_sentences
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.read import declared_language, phrase_grammar
from wfst_asr.grammar.rules import MAX_TOKEN
from wfst_asr.io.files import declared_encoding, read_text
from wfst_asr.lexicon.ipa import in_ipa
from wfst_asr.lexicon.lexicon import Lexicon
from wfst_asr.lexicon.phonemiser import PhonemisedLexicon
from wfst_asr.lexicon.pls import is_xml
from wfst_asr.model.model import Model, english_dictionary
from wfst_asr.recognizer.labels import Label, commands_in, mark
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.recognizer.vocabulary import Vocabulary, read_lexicons
from wfst_asr.result import Result, Word
from wfst_asr.server.replies import Reply
from wfst_asr.server.served import ServedGrammar
from wfst_asr.text.language import DEFAULT, language_of
from wfst_asr.text.words import word_key

_MOST_SENTENCE_CHARACTERS = 1_000
_EXAMPLES, _MOST_SOUND_ALIKES, _MOST_EXPECTED, _MOST_GUESSES = 6, 20, 40, 200
_KEY_WORDS, _KEY_CANDIDATES = 2, 5_000
_KEYS: WeakKeyDictionary[Model, dict[str, dict[str, str]]] = WeakKeyDictionary()


def compiled(recognizer: Recognizer, served: ServedGrammar) -> Reply:
    graph, grammar = recognizer.graph, recognizer.graph.grammar
    guesses = (guess for one in (graph, *graph.parts.values()) if one.grammar for guess in one.guessed.items())
    return {
        "compiled": True,
        "language": language_of(recognizer.language).name,
        "guessed": dict(islice(guesses, _MOST_GUESSES)),
        "notes": grammar.notes if grammar else [],
        "intents": list(dict.fromkeys(grammar.intents)) if grammar else [],
        "lists": list(served.files.lists_in(grammar)),
    }


def answer(recognizer: Recognizer, question: str, subject: Any) -> Reply:
    if question != "mark" and not (isinstance(subject, str) and len(subject) <= _MOST_SENTENCE_CHARACTERS):
        raise AsrError(f"'{question}' takes text, within the limit of {_MOST_SENTENCE_CHARACTERS:,} characters")
    return QUESTIONS[question](recognizer, subject)


def _mark(recognizer: Recognizer, subject: Any) -> Reply:
    """As `evaluate` would mark those accepted results against that label."""
    try:
        label, accepted = subject["label"], subject["accepted"]
        results = [
            Result("ok", _words(one["text"]), one["intent"], dict(one["slots"]), written=str(one["written"]))
            for one in accepted
        ]
        if len(json.dumps(label)) > 10 * _MOST_SENTENCE_CHARACTERS:
            raise AsrError("the label is too long")
        commands = commands_in(label, recognizer.graph.grammar)
    except (TypeError, KeyError, ValueError, RecursionError):
        raise AsrError("'mark' takes a label, and the accepted results") from None
    if not recognizer.graph.grammar:  # dictation may be cut anywhere
        commands = [Label(text=" ".join(one.text or "" for one in commands))]
        words = [word for one in results for word in one.words]
        results = [Result("ok", words, written=" ".join(one.written for one in results))]
    return {"mark": mark(commands, results), "commands": len(commands)}


def _words(text: object) -> list[Word]:
    return [Word(word, 0.0, 0.0, 1.0) for word in str(text).split()]


def own_lexicon(served: ServedGrammar) -> Reply:
    """The server's entries as their author wrote them, in a text that more entries can be added to."""
    paths = served.files.lexicon
    if len(paths) == 1:
        text = read_text(paths[0], LexiconError, declared_encoding(paths[0]), "replace")
        if not is_xml(text) and Lexicon.parse(f"{text}\nword A").to_text().startswith(Lexicon.parse(text).to_text()):
            return {"lexicon": text}
    written, fitted, lexicon = read_lexicons(paths), served.recognizer.own_lexicon, Lexicon()
    for entry, ways in written.entries():
        for way in fitted.get(entry, ()) if any(one.is_alias for one in ways) else ways:  # only PLS has aliases
            lexicon.add(written.spellings.get(entry, entry), way.phones, way.probability)
    return {"lexicon": lexicon.to_text()}


def in_language_of(draft: str, recognizer: Recognizer) -> Recognizer:
    """For looking words up while a draft does not compile."""
    if not (recognizer.model.english or recognizer.model.read_lexicon is english_dictionary):
        return recognizer
    return recognizer.with_grammar(phrase_grammar(["a"]).in_language(declared_language(draft) or DEFAULT))


def _parse(recognizer: Recognizer, text: str) -> Reply:
    grammar = _rules(recognizer)
    match = grammar.parse(text)
    return {
        "words": list(match.words),
        "matched": match.matched,
        "meanings": [
            {"intent": one.intent, "slots": one.slots, "tags": list(one.tags)}
            for one in (match, *match.alternatives)
            if one.ok
        ],
        "expected": list(match.expected[:_MOST_EXPECTED]),
        "expected_count": len(match.expected),
        "may_end": grammar.accepts(match.words[: match.matched]),
    }


def _examples(recognizer: Recognizer, seed: str) -> Reply:
    return {"examples": sample_sentences(_rules(recognizer), _EXAMPLES, hash(seed))}


def _sound_alikes(recognizer: Recognizer, _: str) -> Reply:
    if not _rules(recognizer).source:
        raise GrammarError("a saved graph cannot be searched for them; serve its grammar")
    return {"pairs": list(islice(recognizer.copy().cascade().sound_alikes(), _MOST_SOUND_ALIKES))}


def _pronounce(recognizer: Recognizer, word: str) -> Reply:
    if len(word.split()) != 1 or len(word) > MAX_TOKEN:
        raise AsrError("give one word at a time")
    ways, guessed = recognizer.pronunciations(word.strip())
    ipa = (
        [in_ipa(way.split()) for way in ways]
        if recognizer.model.takes_ipa and not recognizer.model.acoustics.pieces
        else []
    )
    if (
        isinstance(lexicon := recognizer.model.lexicon, PhonemisedLexicon)
        and ways
        and word.strip() not in recognizer.own_lexicon
    ):
        ways, ipa = [f"/{way}/" for way in lexicon.ipa(word_key(word.strip()))], []
    return {"ways": ways, "guessed": guessed, "ipa": ipa, "language": language_of(recognizer.language).name}


def _check_phones(recognizer: Recognizer, phones: str) -> Reply:
    if not phones.strip():
        raise AsrError("a word needs at least one phone")
    Vocabulary(Lexicon({"word": phones})).fitted(recognizer.model)
    return {}


def _phone_key(recognizer: Recognizer, _: str) -> Reply:
    """Each phone, with short and common words from the model's own lexicon that have it."""
    if (model := recognizer.model.english or recognizer.model) not in _KEYS:
        phones, words = model.acoustics.phones, [word for word in model.lexicon if 2 < len(word) < 8 and word.isalpha()]
        costs = model.trigram.unigram_costs(words) if model.trigram else np.array([len(word) for word in words])
        key: dict[str, dict[str, str]] = {name: {} for name in phones.names if name not in phones.fillers}
        for index in np.argsort(costs, kind="stable")[:_KEY_CANDIDATES].tolist():
            way, *others = model.lexicon[words[index]]
            for phone in () if others else way.phones:
                if phone in key and len(key[phone]) < _KEY_WORDS:
                    key[phone][words[index]] = " ".join(way.phones)
        _KEYS[model] = key
    return {"key": _KEYS[model]}


def _rules(recognizer: Recognizer) -> Grammar:
    if recognizer.graph.grammar is None:
        raise GrammarError("dictation has no rules, and accepts any words")
    return recognizer.graph.grammar


QUESTIONS: dict[str, Callable[[Recognizer, Any], Reply]] = {
    "mark": _mark,
    "parse": _parse,
    "examples": _examples,
    "sound_alikes": _sound_alikes,
    "pronounce": _pronounce,
    "check_phones": _check_phones,
    "phone_key": _phone_key,
}
