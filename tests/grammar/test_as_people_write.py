import pytest
from helpers import CLIP, ROOT, accepts, jsgf

import wfst_asr as asr


@pytest.mark.parametrize(
    ("text", "lapse"),
    [
        ("#JSGF V1.0;\ngrammar g;;\npublic <a> = go on;;", True),
        ("#JSGF V1.0 en;\ngrammar g;\npublic <a> = go on;", False),
        ("#JSGF V 1.0;\ngrammar g;\npublic <a> = go on;", True),
        ("#JSGF V1.0;\ngrammar g;\n# don't {mind} this\npublic <a> = go on;\n#nor this", True),
        ("#JSGF V1.0;\ngrammar g;\npublic <a> = /8f/ go on | /2.0F/ stop;", False),
        ("#JSGF V1.0;\ngrammar g;\npublic <a> = go /3/ on;", True),
        ('<grammar root="a"><rule id="a">go on</rule></grammar>', True),
        (
            '<grammar xmlns="http://www.w3.org/2001/06/grammar" version="1.0" root="a">'
            '<rule id="a">go on</rule></grammar>',
            True,
        ),
        ("#JSGF V1.0;\ngrammar g;\n<a> = go <b>; <b> = on:1;", True),
        ("#ABNF 1.0; language en; $a = go $b; $b = on;", True),
    ],
)
def test_a_lapse_whose_meaning_is_certain_is_a_warning_unless_strict(text, lapse, write, cli):
    done, strict = (cli("parse", write("g.gram", text), "go on", *more) for more in ((), ("--strict",)))
    assert (done.code, "warning: " in done.err, strict.code) == (0, lapse, 2 * lapse)


def test_a_keypad_grammar_parses_and_takes_no_speech(write, cli):
    grammar = write("keys.abnf", "#ABNF 1.0;\nmode dtmf; root $a; $a = 1 2 pound;")
    assert cli("parse", grammar, "1 2 #").code == 0
    assert cli("decode", grammar, CLIP, "--json").json[0]["status"] == "no-match"
    assert "no graph to save" in cli("compile", grammar, "-o", grammar.with_suffix(".wfst")).err


@pytest.mark.parametrize("text", ["0 1 go\n1 2 on 0.5\n1 2 <eps>\n2\n", "7\t1\tgo\tGO\n1\t2\ton\tON\t0.5\n1\t0.1\n2\n"])
def test_openfst_text(text, write):
    assert accepts(asr.read_grammar(write("G.txt", text)), "go on", "go", "on", "zero one go") == [
        True,
        True,
        False,
        False,
    ]


def test_numbers_for_labels_are_a_list_or_an_error(write):
    assert asr.read_grammar(write("codes.txt", "1 2 3\n2")).parse("one two three").ok
    with pytest.raises(asr.AsrError, match="fstprint --isymbols"):
        asr.read_grammar(write("G.txt", "0\t1\t5\t5\n1\n"))


def test_an_fsg_with_pocketsphinxs_own_fillers(write):
    arcs = "T 0 0 0.005 <sil>\nT 0 0 1e-8 [NOISE]\nT 0 1 1 turn\nT 1 2 1 on(2)\nT 2 2 0.005 <sil>"
    grammar = asr.read_grammar(write("g.fsg", f"FSG_BEGIN g\nN 3\nS 0\nF 2\n{arcs}\nFSG_END"))
    assert grammar.parse("turn on").ok and asr.Recognizer(grammar, strict=True).graph.guessed == {}


@pytest.mark.parametrize(
    ("rule", "text", "value", "written"),
    [
        ("<1..2100>", "nineteen eighty four", 1984, "1984"),
        ("<1..999>", "one seventy six", 176, "176"),
        ("<100..2005>", "twenty oh five", 2005, "2005"),
        ("1984", "nineteen eighty four", "1984", "1984"),
        ("300ml", "three hundred milliliters", "300ml", "300ml"),
        ("2kg", "two kilograms", "2kg", "2kg"),
        ("007", "double oh seven", "007", "007"),
        ("<1..10> | 15", "fifteen", 15, "15"),
        ("<1..10> | twelve", "twelve", 12, "twelve"),
        ("<d>+", "four double seven", "4 7 7", "4 7 7"),
        ("<d> <d> <d>", "triple four", "4 4 4", "4 4 4"),
        ("<100..2005>", "twenty oh six", None, ""),
        ("<d> <d> <d>", "double four double seven", None, ""),
    ],
)
def test_numbers_and_units_as_they_are_said(rule, text, value, written):
    match = jsgf(f"public <a> = ({rule}) {{n}}; <d> = 4 | 7;").parse(text)
    assert (match.slots.get("n"), match.written) == (value, written)


def test_a_transcripts_number_has_every_reading(gmm):
    (spoken,), _ = asr.Recognizer(["x"], model=gmm).cascade().pronouncer.pronounce(["176"])
    assert {"W AH N S EH V AH N T IY S IH K S", "W AH N S EH V AH N S IH K S"} < {
        " ".join(one.phones) for one in spoken
    }


def test_garbage_fills_no_slot_in_text_as_in_speech():
    grammar = jsgf("public <on> = turn on <GARBAGE> {what} light;")
    assert grammar.parse("turn on the kitchen light").slots == asr.Recognizer(grammar).decode(CLIP).slots == {}


def test_the_tags_of_a_graph_of_format_1_mean_what_they_did():
    grammar = asr.Graph.load(ROOT / "tests/data/graph-v1-srgs.wfst").grammar
    assert grammar.parse("large tea to york").slots == {
        "cup": 20,
        "hot": True,
        "to": "york",
        "said": "to york",
        "drink": "T",
    }
    assert grammar.parse("tea").slots == {"hot": True, "drink": "T"}
