"""Commands for the authors of grammars and lexicons."""

from __future__ import annotations

import json
import logging
import os
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wfst_asr.cli import options
from wfst_asr.errors import GrammarError, some_of

if TYPE_CHECKING:
    from wfst_asr.grammar.matching import Match
    from wfst_asr.model.model import Model
    from wfst_asr.recognizer.recognizer import Recognizer

log = logging.getLogger("wfst_asr")

_MOST_IPA = 1_000
_MOST_SOUND_ALIKES = 50


@click.command("compile")
@click.argument("grammar")
@click.option("--output", "-o", required=True, metavar="OUT.wfst", help="Where to write the graph.")
@options.overwrite
@options.compiling
def compile_(grammar: str, output: str, **settings: Any) -> None:
    """Compile a grammar into a graph file."""
    options.open_recognizer(grammar, **settings).graph.save(output)


@click.command()
@click.argument("grammar")
@click.argument("text", nargs=-1, required=True)
@options.as_json
@options.rules
def parse(grammar: str, text: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Match typed words against a grammar. Needs no model."""
    from wfst_asr.grammar.grammar import Grammar
    from wfst_asr.recognizer.sources import read_g_source

    language = read_g_source(grammar, tag=settings.pop("language"), **settings)
    rules = language if isinstance(language, Grammar) else getattr(language, "grammar", None)
    rules = rules.with_slots(settings["slots"]) if rules and rules is not language and settings["slots"] else rules
    if rules is None:
        raise GrammarError("an n-gram model accepts any words; use 'wfst-asr lm perplexity' to score them")
    for note in rules.notes:
        log.warning("%s", note)
    match = rules.parse(" ".join(text))
    if as_json:
        shown = _shown(match) | (
            {"alternatives": [_shown(one) for one in (match, *match.alternatives)]} if match.alternatives else {}
        )
        options.print_json(shown if match.ok else shown | {"matched": match.matched, "expected": match.expected})
    elif match.ok:
        click.echo("\nor: ".join(map(_described, [match, *match.alternatives])))
    else:
        click.echo("no-match")
    if match.is_out_of_range:
        log.info("its value is out of range")
        sys.exit(1)
    if not match.ok:
        where = f"after '{' '.join(match.words[: match.matched])}'" if match.matched else "at the start"
        found = f"'{match.words[match.matched]}'" if match.matched < len(match.words) else "the end"
        otherwise = "the end" if rules.accepts(match.words[: match.matched]) else "a list that is empty"
        log.info("%s came %s; expected %s", where, found, some_of(match.expected) or otherwise)
        sys.exit(1)


def _shown(match: Match) -> dict[str, Any]:
    return {
        "status": "ok" if match.ok else "no-match",
        "text": " ".join(match.words),
        "written": match.written,
        "intent": match.intent,
        "slots": match.slots,
        "tags": list(match.tags),
    }


def _described(match: Match) -> str:
    slots = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in match.slots.items()
    }
    return "\n".join([match.intent or "ok", *(f"  {name} = {value}" for name, value in slots.items())])


@click.command()
@click.argument("grammar", metavar="GRAMMAR|MODEL")
@click.option("--samples", default=8, type=click.IntRange(0, 10_000), metavar="N", help="How many sentences to show.")
@options.as_json
@options.compiling
def info(grammar: str, samples: int, as_json: bool, **settings: Any) -> None:
    """Describe a grammar, a graph or a model.

    Shows example sentences, guessed pronunciations, and sentences that sound the same but mean different things.
    """
    from wfst_asr.grammar.read import template_files
    from wfst_asr.model.builtin import NAMES, load_model

    is_model = grammar in NAMES or (os.path.isdir(grammar) and not template_files(Path(grammar)))
    facts = (
        _model_facts(load_model(grammar, settings["language"]))
        if is_model
        else _graph_facts(options.open_recognizer(grammar, **settings), samples)
    )
    if as_json:
        options.print_json(facts)
        return
    for name, value in facts.items():
        lines = (
            [f"{word}: {' | '.join(ways) or 'no pronunciation'}" for word, ways in value.items()]
            if isinstance(value, dict)
            else value
        )
        if not isinstance(lines, list):
            click.echo(f"{name.replace('_', ' ')}: {value}")
        elif lines:
            click.echo("\n  ".join([f"{name.replace('_', ' ')}:", *lines]))


def _model_facts(model: Model) -> dict[str, Any]:
    acoustics, scorer = model.acoustics, model.scorer
    return {
        "model": model.name,
        "scorer": scorer.kind,
        "language": model.language or "unknown",
        "sample_rate": scorer.rate,
        "phones": " ".join(acoustics.phones.names),
        "tied_states": acoustics.topology.unit_count,
        "words": len(model.lexicon),
        "fingerprint": acoustics.fingerprint,
    }


def _graph_facts(recognizer: Recognizer, samples: int) -> dict[str, Any]:
    from wfst_asr.grammar.examples import sample_sentences
    from wfst_asr.lexicon.ipa import in_ipa
    from wfst_asr.lexicon.phonemiser import PhonemisedLexicon
    from wfst_asr.text.words import word_key

    graph = recognizer.graph
    pieces = [graph, *graph.first_labels]
    nodes = sum(len(one.network.headers()) for one in pieces)
    facts: dict[str, Any] = {
        "model": graph.model,
        "words": len({word for one in pieces for word in one.words[1:] if " " not in word}),
        "nodes": nodes,
        "arcs": sum(len(one.network.records) for one in pieces) - nodes,
    }
    if ngrams := graph.ngrams:
        facts |= {"order": ngrams.order, "ngrams": ngrams.size}
    if grammar := graph.grammar:
        facts |= {"intents": grammar.intents, "examples": sample_sentences(grammar, samples)}
        if grammar.source:
            pairs = islice(recognizer.cascade().sound_alikes(), _MOST_SOUND_ALIKES)
            facts["warnings"] = [
                f"'{one}' and '{other}' sound the same but mean different things" for one, other in pairs
            ]
    if isinstance(lexicon := recognizer.model.lexicon, PhonemisedLexicon) and graph.grammar:
        words = (
            word for one in pieces for word in one.words[1:] if word in lexicon and word not in recognizer.own_lexicon
        )
        facts["ipa"] = {word: [f"/{way}/" for way in lexicon.ipa(word_key(word))] for word in islice(words, _MOST_IPA)}
    elif recognizer.model.takes_ipa:
        guesses = (guess for one in pieces for guess in one.guessed.items())
        facts["ipa"] = {word: [f"/{in_ipa(way.split())}/" for way in ways] for word, ways in islice(guesses, _MOST_IPA)}
    return facts | {"guessed_pronunciations": {word: ways for one in pieces for word, ways in one.guessed.items()}}


@click.command()
@click.argument("lexicon")
@click.option("--output", "-o", required=True, metavar="OUT.g2p", help="Where to write the model.")
@options.overwrite
def g2p(lexicon: str, output: str) -> None:
    """Learn to guess pronunciations from a lexicon."""
    from wfst_asr.g2p.guesser import FORMAT, G2P
    from wfst_asr.io.outputs import check_output
    from wfst_asr.lexicon.lexicon import Lexicon

    words = Lexicon.read(lexicon)
    check_output(output, FORMAT.files)
    G2P.train(words.without_stress()).save(output)


@click.command("warm-up")
@click.option("--dictation", is_flag=True, help="Build the dictation graph too.")
def warm_up(dictation: bool) -> None:
    """Compile all the kernels now, so that no later run waits for them."""
    from wfst_asr.warm_up import compile_kernels

    compile_kernels()
    if dictation:
        options.open_recognizer("dictation")


COMMANDS = compile_, parse, info, g2p, warm_up
