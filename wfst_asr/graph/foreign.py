"""A decoding graph from an OpenFst file: Kaldi's HCLG, or our own."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.errors import GraphError, Place
from wfst_asr.fst.files import read_fst, read_header
from wfst_asr.graph.network import Network
from wfst_asr.graph.pack import pack
from wfst_asr.io.files import PathLike, fields, numbered_lines, read_text
from wfst_asr.io.kaldi import read_transitions

NO_MODEL = "the graph"
TRANSITION_MODEL = "the transition model"
"""The names of the model of a graph whose units are not known to be any of ours."""
_OWN_UNIT = re.compile(r"(.+)\.[0-9]+\.[0-9]+")
_MOST_COLUMNS = 1 << 20


def is_decoding_graph(path: PathLike) -> bool:
    """An FST that is a grammar has words on its input side."""
    try:
        with open(path if os.path.isfile(path) else os.devnull, "rb") as file:
            header = read_header(file)
    except (OSError, ValueError, struct.error):
        return False
    return header.inputs is None or _has_own_units(header.inputs)


def network_of(
    source: PathLike | Any, words: PathLike | Sequence[str] | None, transitions: PathLike | None
) -> tuple[Network, list[str], str]:
    """With its words and the name of its model. See `Graph.from_fst`."""
    (table, inputs, outputs), is_file = read_fst(source, GraphError), isinstance(source, str | os.PathLike)
    place, arcs = Place(str(source) if is_file else "FST"), table.arcs
    if words is None and outputs is None:
        if not (is_file and (words := Path(source).with_name("words.txt")).exists()):
            raise GraphError(
                "it names no words; put words.txt beside it or pass --words, and if it is a grammar, "
                "compile it with --keep_isymbols",
                place,
            )
    elif words is not None and not isinstance(words, str | os.PathLike):
        outputs = dict(enumerate(words))
    names = _read_words(words) if isinstance(words, str | os.PathLike) else outputs or {}
    used, labels = np.unique(np.r_[0, arcs["output"]], return_inverse=True)
    if missing := [label for label in used[1:].tolist() if label not in names]:
        raise GraphError(f"its word {missing[0]} is not in {words if is_file else 'the list of words'}", place)
    arcs["output"] = labels[1:]

    columns, silence = int(arcs["input"].max(initial=1)), list[int]()
    if transitions:
        pdf_of = read_transitions(transitions)
        if columns > len(pdf_of):
            raise GraphError(f"it has transition id {columns}, and {transitions} has only {len(pdf_of)}", place)
        arcs["input"], columns = np.r_[0, pdf_of + 1][arcs["input"]], int(pdf_of.max()) + 1
    elif is_own := bool(inputs and _has_own_units(inputs)):
        assert inputs
        columns = max(inputs)
        silence = [label - 1 for label, name in inputs.items() if re.match(r"SIL\.|\+|[<\[].*[>\]]\.", name)]
    if columns > _MOST_COLUMNS:
        raise GraphError(f"its input label {columns:,} is past the limit of {_MOST_COLUMNS:,}", place)
    network = pack(table, columns, len(used), np.array(silence))
    return (
        network,
        ["<eps>", *(names[label] for label in used[1:].tolist())],
        TRANSITION_MODEL if transitions else "" if is_own else NO_MODEL,
    )


def _has_own_units(inputs: Mapping[int, str]) -> bool:
    return len(inputs) > 1 and all(_OWN_UNIT.fullmatch(name) for label, name in inputs.items() if label)


def _read_words(path: PathLike) -> dict[int, str]:
    names: dict[int, str] = {}
    for number, line in numbered_lines(read_text(path, GraphError)):
        if len(row := fields(line)) != 2 or not re.fullmatch("[0-9]{1,10}", row[1]) or int(row[1]) in names:
            raise GraphError("expected a word and then its own number", Place(str(path), number))
        names[int(row[1])] = row[0]
    return names
