"""Grammars that are already automata: Sphinx FSG, and OpenFst acceptors."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.errors import GrammarError, Place
from wfst_asr.files import fields, numbered_lines
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import longest_paths
from wfst_asr.grammar.rules import Machine, Rule, RuleSet, weight_of

if TYPE_CHECKING:
    import pynini

OPENFST_MAGIC = (2125659606).to_bytes(4, "little")
_KEYWORDS = {"N": "NUM_STATES", "S": "START_STATE", "F": "FINAL_STATE", "T": "TRANSITION"}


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


def openfst_rules(path: Path) -> RuleSet:
    import pynini
    import pywrapfst

    try:
        return fst_rules(pynini.Fst.read(str(path)), str(path))
    except (pywrapfst.FstIOError, MemoryError) as cause:
        raise GrammarError("not a readable OpenFst file", Place(str(path))) from cause


def fst_rules(fst: pynini.Fst, name: str) -> RuleSet:
    """The input side of an FST whose input symbol table names its words."""
    from wfst_asr.fst.openfst import to_table

    place, table, symbols = Place(name), to_table(fst), fst.input_symbols()
    if symbols is None:
        raise GrammarError("the FST has no input symbol table; compile it with --keep_isymbols", place)
    table = table.only(table.arcs["cost"] != np.inf)
    labels, numbers = np.unique(np.r_[0, table.arcs["input"]], return_inverse=True)
    words = ["", *(symbols.find(label) for label in labels[1:].tolist())]
    if not all(words[1:]) or labels[0]:
        raise GrammarError("the FST uses a label that its symbol table lacks", place)
    table.arcs["input"] = np.where(np.array(words)[numbers[1:]] == "#0", 0, numbers[1:])  # Kaldi's back-off mark
    if not ((table.arcs["cost"] > -np.inf).all() and (table.final > -np.inf).all()):
        raise GrammarError("the FST has a weight that is not a number", place)
    silent = table.only(table.arcs["input"] == 0)
    if (silent.arcs["cost"] < 0).any() and (longest_paths(silent) < 0).any():
        raise GrammarError(
            "the FST has cycles of epsilon arcs and negative costs on such arcs; apply rmepsilon first", place
        )
    return RuleSet(name, {"": Rule(Machine(table, words), place)}, [""])
