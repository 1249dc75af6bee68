import random
import re

import pytest
from helpers import CLIP, CLIP_TEXT, accepts

import wfst_asr as asr
from wfst_asr.grammar import text_pieces
from wfst_asr.grammar.examples import sample_sentences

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
        ('[^"]*', "2:7: .* single characters"),
        (".", "2:7: . stands for single characters"),
        ('("a" | "b")+', r"2:\d+: this spells words with no end"),
        ('[0-9]+ ("," [0-9]+)*', r"2:\d+: this spells words with no end, such as '0,0,"),
        ("lights", "2:7: no rule is named 'lights'"),
        ('("a"', r"2:\d+: expected '\)'"),
        ('"a', "2:7: .*unclosed"),
    ],
)
def test_what_cannot_be_said_is_refused_with_its_line(rule, message):
    with pytest.raises(asr.AsrError, match=f"grammar:{message}"):
        asr.parse_grammar(f'root ::= "set " b\nb ::= {rule}')


@pytest.mark.parametrize(
    ("rules", "said", "written"),
    [
        ('"rook to " [a-h] [1-8]', "rook to e four", "rook to e4"),
        ("[0-9]+", "two thousand five hundred", "2500"),
        ("[0-9]+", "zero zero seven", "007"),
        ("[1-9] [0-9]*", "one hundred twenty five", "125"),
        ("digit digit digit+\ndigit ::= [0-9]", "three hundred", "300"),
        ('[0-9] [0-9]? ("am" | "pm")?', "eleven pm", "11pm"),
        ('"2" [.] "5"', "two point five", "2.5"),
        ('[-]? "5"', "minus five", "-5"),
        ('"-"? [0-9]+ ("." [0-9]+)?', "minus twelve point two five", "-12.25"),
        ('"$" [0-9]+', "ninety dollars", "$90"),
        ('[A-Z]{2} "-" [0-9]{4}', "b a one two three four", "BA-1234"),
        ('"-"? "."? [0-9]+', "minus point five", "-.5"),
        ('"."? [0-9]+', "five", "5"),
        ("([0-9])+", "ninety", "90"),
        ("[01]+", "one zero one", "101"),
        ("[0-9]{2}", "two five", "25"),
        ("[1-9]{2}", "eleven", "11"),
        ('[0-9] [0-9]? "th"', "twenty fourth", "24th"),
        ('[0-9]{4} "-" [0-9]{2} "-" [0-9]{2}', "two thousand oh five twelve", "2000-05-12"),
        ('[0-9]{2} ":" [0-9]{2} ":" [0-9]{2}', "ten thirty fifteen", "10:30:15"),
        ("[0-9]+ [-+*/] [0-9]+", "six times seven", "6*7"),
        ('[0-9]+ (" + " | " - ") [0-9]+', "six minus seven", "6 - 7"),
        ("n ([ ,]+ n)*\nn ::= [0-9]", "one two", "1 2"),
        ('"set" [ :]* "5" [.!?)]*', "set five", "set 5"),
        ('("go" sep)+ [。！]*\nsep ::= [, ]', "go go", "go go"),
        ('[bc] "at"', "cat", "cat"),
        ('"buy " [a-zA-Z]+ (" " [a-zA-Z]+)?', "buy oat milk", "buy oat milk"),
    ],
)
def test_letters_and_digits_are_taken_as_they_are_said(rules, said, written):
    assert asr.parse_grammar(f"root ::= {rules}").match(said.split()).written == written


@pytest.mark.parametrize(
    ("rules", "unsaid"),
    [
        ('"2" [.] "5"', "two five"),
        ('[0-9]+ "." [0-9]+', "two five"),
        ('"." [0-9]+', "five"),
        ("[0-9]{3}", "forty"),
        ("[1-9]+", "one zero"),
        ("[1-9]{2}", "twenty"),
        ("[1-9]{2} [0-9]", "one zero one"),
        ("[1-9]{3}", "one hundred"),
        ("[0-9]+ [-+*/] [0-9]+", "one two"),
        ('[0-9]+ (" + " | " - ") [0-9]+', "one two"),
    ],
)
def test_no_sign_or_length_is_passed_over(rules, unsaid):
    assert not asr.parse_grammar(f"root ::= {rules}").accepts(unsaid.split())


ITEMS = {
    '"go "': "go ",
    '" to "': " to ",
    '"-"?': "-?",
    "[a-h]": "[a-h]",
    "[1-8]": "[1-8]",
    "[0-9]+": "[0-9]+",
    "[0-9]{1,2}": "[0-9]{1,2}",
    "[0-9]{4}": "[0-9]{4}",
    "[1-9] [0-9]*": "[1-9][0-9]*",
    "[1-9]+": "[1-9]+",
    "[0-5]{2,3}": "[0-5]{2,3}",
    "[1-9]? [0-9]": "[1-9]?[0-9]",
    '"."? [0-9]+': r"\.?[0-9]+",
    "[0-9] [-+*/] [0-9]": "[0-9][-+*/][0-9]",
    "[A-C]{2}": "[A-C]{2}",
    '[Tt] "en"': "[Tt]en",
    '"2" [.] [0-9]': r"2\.[0-9]",
    r"[\x31-\u0033]": "[1-3]",
    '("on" | "off") [.!]*': "(on|off)[.!]*",
}
"""GBNF, and the regular expression that matches the same text by llama.cpp's rules."""


@pytest.mark.parametrize("seed", range(40))
def test_the_text_of_a_random_grammar_is_that_of_its_regular_expression(seed):
    items = random.Random(seed).sample(sorted(ITEMS), 3)
    grammar = asr.parse_grammar("root ::= " + ' " " '.join(items))
    pattern = re.compile("".join(ITEMS[item].replace(" ", "") for item in items).replace("[.!]*", "[.!]?"))
    for sentence in sample_sentences(grammar, 12, seed):
        written = grammar.match(sentence.split()).written
        assert pattern.fullmatch(written.replace(" ", "")) and grammar.parse(written).ok, (items, sentence)


def test_a_move_and_a_number_are_heard(say):
    recognizer = asr.Recognizer(asr.parse_grammar('root ::= "bishop to " [a-h] [1-8] | "set it to " [0-9]+'))
    said = "bishop to c three", "set it to two hundred fifty"
    assert [recognizer.decode(say(one), rate=16_000).written for one in said] == ["bishop to c3", "set it to 250"]


def test_a_long_string_is_cut_into_words_once_and_a_long_word_is_refused_unread(monkeypatch):
    seen, can_be_said = [], text_pieces.can_be_said
    monkeypatch.setattr(text_pieces, "can_be_said", lambda word: seen.append(word) or can_be_said(word))
    asr.parse_grammar("root ::= " + '("a" | "b") ' * 8 + '"' + " word" * 1_600 + '"')
    assert len(seen) < 2 * (1_600 + 2**9 * 2)
    with pytest.raises(asr.AsrError, match="words with no end"):
        asr.parse_grammar('root ::= "' + "a1" * 4_000 + ' b"')
    assert max(map(len, seen)) < 200
