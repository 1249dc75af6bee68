import pynini
import pytest
from helpers import CLIP, CLIP_TEXT

import wfst_asr as asr


def test_an_acceptor_of_characters_is_a_grammar():
    rooms = pynini.union("kitchen", "hall", "café")
    recognizer = asr.Recognizer(
        pynini.union("turn on", "turn off") + " the " + rooms + " light" + pynini.accep("s").ques
    )
    assert recognizer.decode(CLIP).text == CLIP_TEXT
    assert [recognizer.graph.grammar.parse(f"turn off the {end}").ok for end in ("café lights", "café")] == [
        True,
        False,
    ]
    assert asr.Recognizer(pynini.accep("café", token_type="utf8")).graph.words[1] == "café"


def test_labels_that_are_no_characters_need_their_symbols():
    with pytest.raises(asr.AsrError, match="no input symbol table"):
        asr.Recognizer(pynini.accep("[1][2]"))


def test_a_rule_on_a_phone_applies_in_every_place_in_a_word():
    cascade = asr.Recognizer(
        ["kick kicker", "turn on the pitchen light"], lexicon={"pitchen": "B IH CH AH N"}
    ).cascade()
    symbols = cascade.fst("L").input_symbols()

    def rule(old, new):
        with pynini.default_token_type(symbols):
            return pynini.cdrewrite(
                pynini.cross(old, new), "", "", pynini.union(*(name for label, name in symbols if label)).closure()
            )

    lexicon = cascade.rewritten(rule("K", "G")).fst("L")
    used = {symbols.find(arc.ilabel) for state in lexicon.states() for arc in lexicon.arcs(state)}
    assert {"G_B", "G_I", "G_E"} <= used and not any(name.startswith("K") for name in used)
    graph = cascade.rewritten(rule("B", "G")).rewritten(rule("G", "K")).compile()
    assert (
        asr.Recognizer(graph).decode(CLIP).confidence > 0.9 > asr.Recognizer(cascade.compile()).decode(CLIP).confidence
    )
