"""Grammars that are already automata: Sphinx FSG, and OpenFst acceptors."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.errors import GrammarError, Place
from wfst_asr.fst.files import read_fst
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import longest_paths
from wfst_asr.grammar.characters import character_rules
from wfst_asr.grammar.rules import Machine, Rule, RuleSet, weight_of
from wfst_asr.io.files import fields, numbered_lines

if TYPE_CHECKING:
    import pynini


_KEYWORDS = {"N": "NUM_STATES", "S": "START_STATE", "F": "FINAL_STATE", "T": "TRANSITION"}
_FILLER = re.compile(r"<sil>|</?s>|\[[A-Z]+\]|\+\+\w+\+\+")
"""PocketSphinx adds these to the grammars that it saves. Here silence and noise may come between any words."""
_VARIANT = re.compile(r"(?<=.)\([0-9]+\)$")
_NUMBER = r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|Infinity"
_TEXT_LINE = re.compile(rf"[0-9]+(?:\s+(?:{_NUMBER}))?|[0-9]+\s+[0-9]+(?:\s+\S+){{1,2}}(?:\s+(?:{_NUMBER}))?")


def fsg_rules(text: str, name: str) -> RuleSet:
    header: dict[str, int] = {}
    intent, words, states = "", {"": 0}, dict[int, int]()
    arcs: list[tuple[int, int, int, float]] = []

    def state(field: str, place: Place) -> int:
        if not (field.isdecimal() and len(field) < 10 and int(field) < header.get("NUM_STATES", 0)):
            raise GrammarError(f"'{field}' is not a state below NUM_STATES", place)
        return states.setdefault(int(field), len(states))

    for number, line in numbered_lines(text):
        place, (keyword, *values) = Place(name, number), fields(line)
        match _KEYWORDS.get(keyword.upper(), keyword.upper()), values:
            case "FSG_BEGIN", _:
                intent = "".join(values[:1]).strip("<>").rpartition(".")[2]
            case "NUM_STATES", [count] if count.isdecimal() and len(count) < 10:
                header["NUM_STATES"] = int(count)
            case ("START_STATE" | "FINAL_STATE") as key, [value]:
                header[key] = state(value, place)
            case "TRANSITION", [source, target, chance, *word] if len(word) <= 1:
                word = [_VARIANT.sub("", one) for one in word if not _FILLER.fullmatch(one)]
                if (probability := weight_of(chance, place)) > 0:
                    cost = max(-math.log(probability), -math.inf if word else 0)
                    arcs.append(
                        (state(source, place), state(target, place), words.setdefault("".join(word), len(words)), cost)
                    )
            case "FSG_END", [] if len(header) == 3:
                final = np.where(np.arange(len(states)) == header["FINAL_STATE"], 0, np.inf)
                source_of, target_of, label, costs = np.array(arcs).reshape(-1, 4).T
                table = ArcTable.build(
                    start=header["START_STATE"],
                    final=final,
                    source=source_of,
                    target=target_of,
                    input=label,
                    cost=costs,
                )
                return RuleSet(name, {intent: Rule(Machine(table, list(words)), Place(name))}, [intent])
            case _ if not keyword.startswith("#"):
                raise GrammarError(
                    "expected NUM_STATES, START_STATE, FINAL_STATE, "
                    "'TRANSITION from to probability [word]' or, after all those, FSG_END",
                    place,
                )
    raise GrammarError("FSG_END is missing; the file may be cut short", Place(name))


def is_openfst_text(text: str, name: str) -> bool:
    """Lines of arcs and of final states. With numbers for labels it could be a list, but for its tabs or its name."""
    rows = []
    for _, line in numbered_lines(text):
        if not _TEXT_LINE.fullmatch(line):
            return False
        rows.append(fields(line))
    arcs, finals = [row for row in rows if len(row) > 2], {row[0] for row in rows if len(row) <= 2}
    named = not all(arc[2].isdecimal() for arc in arcs)
    return any(arc[1] in finals for arc in arcs) and (named or "\t" in text or ".fst" in name.lower())


def openfst_text_rules(text: str, name: str) -> RuleSet:
    """As `fstprint` writes with symbols: the input side of a transducer, or an acceptor."""
    rows = [(Place(name, number), fields(line)) for number, line in numbered_lines(text)]
    arcs = [row for _, row in rows if len(row) > 2]
    if all(arc[2].isdecimal() for arc in arcs):
        raise GrammarError("this FST has numbers for words; print it with fstprint --isymbols=words.txt", rows[0][0])
    is_acceptor = all(len(arc) == 3 or (len(arc) == 4 and re.fullmatch(_NUMBER, arc[3])) for arc in arcs)
    states = {
        state: number
        for number, state in enumerate(dict.fromkeys(one for _, row in rows for one in row[: 1 + (len(row) > 2)]))
    }
    words, final = {"<eps>": 0}, np.full(len(states), np.inf)
    for place, row in rows:
        if len(row) <= 2:
            final[states[row[0]]] = float(row[1]) if row[1:] else 0
        elif len(row) == 3 and not is_acceptor:
            raise GrammarError("other arcs have an input and an output label, and this has one", place)
    table = ArcTable.build(
        start=0,
        final=final,
        source=[states[arc[0]] for arc in arcs],
        target=[states[arc[1]] for arc in arcs],
        input=[words.setdefault("<eps>" if arc[2] in ("<epsilon>", "ε") else arc[2], len(words)) for arc in arcs],
        cost=[float("".join(arc[3 if is_acceptor else 4 :]) or 0) for arc in arcs],
    )
    return _machine_rules(table, dict(enumerate(words)), name)


def fst_rules(source: Path | pynini.Fst, name: str) -> RuleSet:
    """The input side of an FST whose input symbol table names its words, or whose labels are characters."""
    table, symbols, _ = read_fst(source, GrammarError)
    if symbols is None and (characters := character_rules(table, name)):
        return characters
    if symbols is None:
        raise GrammarError("the FST has no input symbol table; compile it with --keep_isymbols", Place(name))
    return _machine_rules(table, symbols, name)


def _machine_rules(table: ArcTable, symbols: dict[int, str], name: str) -> RuleSet:
    place, table = Place(name), table.only(table.arcs["cost"] != np.inf)
    labels, numbers = np.unique(np.r_[0, table.arcs["input"]], return_inverse=True)
    words = ["", *(symbols.get(label, "") for label in labels[1:].tolist())]
    if not all(words[1:]) or labels[0]:
        raise GrammarError("the FST uses a label that its symbol table lacks", place)
    table.arcs["input"] = np.where(np.array(words)[numbers[1:]] == "#0", 0, numbers[1:])  # Kaldi's back-off mark
    if not ((table.arcs["cost"] > -np.inf).all() and (table.final > -np.inf).all()):
        raise GrammarError("the FST has a weight that is not a number", place)
    epsilon = table.only(table.arcs["input"] == 0)
    if (epsilon.arcs["cost"] < 0).any() and (longest_paths(epsilon) < 0).any():
        raise GrammarError(
            "the FST has cycles of epsilon arcs and negative costs on such arcs; apply rmepsilon first", place
        )
    return RuleSet(name, {"": Rule(Machine(table, words), place)}, [""])
