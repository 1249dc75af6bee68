"""Redraw the pictures in docs/. Needs Graphviz."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import numpy as np
import pynini

import wfst_asr as asr
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.compiler.pronouncer import Pronouncer
from wfst_asr.context import Tying
from wfst_asr.fst.draw import write_drawing
from wfst_asr.fst.openfst import compose, to_fst
from wfst_asr.hmm import Topology
from wfst_asr.phones import PhoneSet

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"


def toy_cascade(rules: str) -> tuple[asr.Cascade, Topology]:
    """OW has one HMM after G and another after N."""
    phones, hmm_of = PhoneSet(("SIL", "G", "N", "OW"), ("SIL",)), np.tile(np.arange(4)[:, None], (4, 1, 4))
    hmm_of[2, 3] = 4
    topology = Topology.left_to_right(np.arange(15).reshape(5, 3), np.full(15, 0.6))
    acoustics = Acoustics(Tying.by_phone(phones, hmm_of), topology, {"SIL": 0.7})
    return asr.Cascade.of(
        asr.parse_grammar(rules), acoustics, Pronouncer(asr.Lexicon({"go": "G OW", "no": "N OW"}))
    ), topology


def main() -> None:
    cascade, topology = toy_cascade("public <s> = /3/ go [go] | /1/ no;")
    for stage in "GL":
        write_drawing(cascade.fst(stage), IMAGES / f"{stage}.svg")
    go = toy_cascade("public <s> = go;")[0]
    write_drawing(
        compose(go.fst("C"), pynini.arcmap(go.fst("LG").project("input"), map_type="rmweight")), IMAGES / "C.svg"
    )
    whole = cascade.fst("H")
    two = (
        to_fst(topology.transducer(np.array([1, 3])))
        .set_input_symbols(whole.input_symbols())
        .set_output_symbols(whole.output_symbols())
    )
    write_drawing(two, IMAGES / "H.svg")
    clip = ROOT / "examples" / "synthetic-command.flac"
    subprocess.run(
        [sys.executable, "-m", "wfst_asr", "draw", ROOT / "grammars/home.jsgf", clip, "-o", IMAGES / "spectrogram.png"],
        check=True,
    )


if __name__ == "__main__":
    main()
