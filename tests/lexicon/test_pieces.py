from itertools import groupby, product

import numpy as np
import pytest
from helpers import cascade_of, decode, jsgf

from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.lexicon.graphemes import GraphemeLexicon
from wfst_asr.lexicon.pieces import Pieces

TOKENS = ["<blk>", "▁", "▁a", "▁AB", "a", "b", "ba", "▁bc"]
WORDS = ["a", "ab", "aba", "abb", "bca"]


def cascade_for(tokens, grammar):
    pieces = Pieces(tokens, 0)
    return cascade_of(grammar, Acoustics.of_pieces(pieces), GraphemeLexicon(pieces))


def test_the_graph_accepts_just_what_ctc_collapses_to_its_sentences():
    graph = cascade_for(TOKENS, jsgf(f"public <s> = ({' | '.join(WORDS)})+;")).compile()
    for frames in product(range(len(TOKENS)), repeat=4):
        text = "".join(TOKENS[unit] for unit, _ in groupby(frames) if unit).lower()
        words = text.split("▁")[1:] if text.startswith("▁") else [""]
        path = decode(graph, np.where(np.eye(len(TOKENS))[list(frames)], 0, -np.inf)).finish()
        assert (path.words if path.complete else None) == (words if set(words) <= set(WORDS) else None), frames


def test_a_word_that_the_pieces_cannot_spell_is_unknown():
    assert [word in GraphemeLexicon(Pieces(TOKENS, 0)) for word in ("bca", "ac", "z")] == [True, False, False]


@pytest.mark.parametrize("count", [500, 5_000])
def test_h_and_c_are_linear_in_the_pieces(count):
    spellings = ("".join(letters) for length in (1, 2, 3) for letters in product("abcdefghijklmnopqrst", repeat=length))
    tokens = ["<blk>", *(mark + letters for letters in spellings for mark in ("", "▁"))][:count]
    cascade = cascade_for(tokens, jsgf("public <s> = abracadabra <GARBAGE>;"))
    assert cascade.acoustics.tying.hmm_of.size < 6 * count
    for stage in map(cascade.fst, "HC"):
        assert sum(map(stage.num_arcs, stage.states())) < 6 * count
