import pytest
from helpers import CLIP, CLIP_TEXT, accepts

import wfst_asr as asr

LIGHTS = r"""
# As whisper.cpp has them: a leading space, capitals and a full stop.
root   ::= " " (switch | dim) ws [.!]?
switch ::= [Tt] "urn " ("on" | "off") " the " room " light" "s"? |
           "Stop" (", stop"){0,2}
dim    ::= "Dim to " "1..100" "\u0020percent"   # a range, as in every format
room   ::= "kitchen" | "living room" | room " and " room-too
room-too ::= "hall"
ws     ::= [ \t\n]*
unused ::= [a-z]+
"""


def test_text_is_joined_into_words():
    grammar = asr.parse_grammar(LIGHTS)
    said = ["turn off the living room lights", "turn on the kitchen and hall and hall light", "stop stop stop"]
    unsaid = ["t urn on the kitchen light", "turn on the kitchen light s", "stop stop stop stop", ""]
    assert all(accepts(grammar, *said, "dim to forty five percent")) and not any(accepts(grammar, *unsaid))


def test_it_is_heard_and_saved(write, tmp_path):
    asr.Recognizer(write("lights.gbnf", LIGHTS)).graph.save(tmp_path / "lights.wfst")
    assert asr.Recognizer(tmp_path / "lights.wfst").decode(CLIP).text == CLIP_TEXT


def test_a_depth_unrolls_what_is_not_regular():
    nested = 'root ::= "open " root " close" | "x"'
    assert accepts(asr.parse_grammar(nested, depth=1), "open x close", "open open x close close") == [True, False]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("[0-9]+", r"2:7: \[0-9\] stands for single characters"),
        ('[^"]*', "2:7: .* single characters"),
        (".", "2:7: . stands for single characters"),
        ('("a" | "b")+', r"2:\d+: this spells words with no end"),
        ("lights", "2:7: no rule is named 'lights'"),
        ('("a"', r"2:\d+: expected '\)'"),
        ('"a', "2:7: .*unclosed"),
    ],
)
def test_what_cannot_be_said_is_refused_with_its_line(rule, message):
    with pytest.raises(asr.AsrError, match=f"grammar:{message}"):
        asr.parse_grammar(f'root ::= "set " b\nb ::= {rule}')
