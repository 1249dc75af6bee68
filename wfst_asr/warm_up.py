"""Compiling every kernel ahead, by doing a tiny job of each kind. The wheel's build runs this too."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np

from wfst_asr.acoustic.mixtures import Mixtures
from wfst_asr.decoder.decoder import Decoder, SearchOptions
from wfst_asr.decoder.forward import forward_backward
from wfst_asr.fst.files import find_states
from wfst_asr.fst.trim import longest_paths
from wfst_asr.g2p.guesser import G2P
from wfst_asr.g2p.respelling import spellings
from wfst_asr.grammar.read import parse_grammar
from wfst_asr.graph.graph import Graph
from wfst_asr.keywords.spotting import aligned, spotted
from wfst_asr.lexicon.lexicon import Lexicon, Pronunciation
from wfst_asr.lexicon.neighbours import Neighbours
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text, perplexity
from wfst_asr.model.builtin import BUILT_IN
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.train.statistics import merged
from wfst_asr.train.tree import ContextSums

_GRAMMAR = "public <a> = (yes | no | zyxel)+ <b>; <b> = stop;"
_LARGE = "<c> = go [go]; <d> = {}; public <e> = {};".format("<c> " * 100, "<d> " * 40)
"""Small jobs run some kernels as Python."""


def compile_kernels() -> None:
    for model in BUILT_IN:
        for slots in None, {"b": ["go"]}:
            recognizer = Recognizer(parse_grammar(_GRAMMAR, slots=slots), model=model, lexicon={"zyxel": "Z AY"})
            recognizer.warm_up()
    recognizer.can_pronounce("qzyx")
    list(Recognizer(["no", "know"], model=model).cascade().sound_alikes())
    (decoder := Decoder(recognizer.graph, SearchOptions(delay=1))).advance(np.zeros((3, len(recognizer.graph.units))))
    decoder.settled()
    longest_paths(parse_grammar(_LARGE).table)
    find_states(np.zeros(0, np.int32), np.zeros(0, np.int64))

    ngrams = train_ngrams(text := Text.from_sentences(["yes no", "no"]))
    perplexity(ngrams, text)
    recognizer = recognizer.with_grammar(ngrams)
    recognizer.lattice(np.zeros(8_000), rate=16_000).rescored(ngrams, replacing=ngrams).best()
    with tempfile.TemporaryDirectory() as folder:
        recognizer.graph.save(path := Path(folder, "graph.wfst"))
        network = Graph.load(path).network
    forward_backward(network, np.zeros((20, len(network.units)), np.float32))
    spellings(Pronunciation(("N", "OW")))
    frames, row = np.zeros((3, 2), np.uint8), np.zeros(2, int)
    spotted(frames, frames, row, row > 0, np.array([0, 2]))
    aligned(frames, row > 0)
    _compile_training()


def _compile_training() -> None:
    G2P.train(Lexicon({"no": "N OW", "on": "AA N"}))
    Neighbours(b"no N OW\n", ("N", "OW")).near([0, 1], 1)
    ones, zeros = np.ones((1, 2), np.float32), np.zeros(1, np.int64)
    mixtures = Mixtures(np.arange(2), np.ones(1, np.float32), ones, ones)
    mixtures.for_units(zeros)(mixtures.prepared(ones))
    mixtures.moments(ones, zeros.astype(np.int32))
    mixtures.sums(ones, zeros, zeros, np.ones(1))
    merged(ContextSums(np.zeros((1, 2), np.int64), ones))
