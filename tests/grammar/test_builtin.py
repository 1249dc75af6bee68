import pytest
from helpers import jsgf

import wfst_asr as asr
from wfst_asr.grammar.review import sample_sentences

SAID = {
    "boolean": {"yes please": True, "yeah": True, "that's not right": False, "nope": False, "maybe": None},
    "digits": {"four oh double seven": "4077", "triple zero": "000", "double": None},
    "digits?length=3": {"one double two": "122", "one two": None, "double one double two": None},
    "digits?minlength=2;maxlength=3": {"double five": "55", "five": None, "one two three four": None},
    "number": {
        "minus three point one four": "-3.14",
        "nineteen eighty four": "1984",
        "two and a half": "2.5",
        "a thousand and one": "1001",
    },
    "currency": {
        "twelve fifty": "12.50",
        "twelve dollars and five cents": "USD12.05",
        "a dollar": "USD1.00",
        "ninety cents": "0.90",
        "twelve fifty dollars": "USD12.50",
    },
    "date": {
        "march third twenty twenty one": "20210303",
        "the thirty first of may": "????0531",
        "june nineteen ninety nine": "199906??",
        "february thirtieth": None,
    },
    "time": {
        "twelve fifty": "1250?",
        "quarter to twelve p m": "1145a",
        "seven oh five in the morning": "0705a",
        "noon": "1200p",
        "eighteen hundred hours": "1800h",
        "ten to one": "1250?",
        "eleven at night": "1100p",
    },
    "phone": {
        "one eight hundred five five five twelve twelve extension nine": "18005551212x9",
        "double two three oh one": "22301",
    },
    "spelling": {"a b as in bravo seven zulu": "AB7Z", "double l double seven": "LL77"},
}


@pytest.mark.parametrize("name", SAID)
def test_each_type_gives_voicexmls_value_in_jsgf_and_in_srgs(name):
    srgs = f"#ABNF 1.0;\nlanguage en; root $a; $a = say $<builtin:grammar/{name}> {{out.it = rules.latest()}};"
    for grammar in jsgf(f"public <a> = say <builtin:grammar/{name}> {{it}};"), asr.parse_grammar(srgs):
        found = {text: grammar.parse(f"say {text}").slots for text in SAID[name]}
        assert found == {text: {} if value is None else {"it": value} for text, value in SAID[name].items()}
        assert all(grammar.parse(text).slots.keys() == {"it"} for text in sample_sentences(grammar, 25))


def test_a_type_is_a_grammar_by_itself(cli):
    assert cli("parse", "builtin:grammar/date", "may first", "--json").json[0]["slots"] == {"date": "????0501"}


@pytest.mark.parametrize(
    "uri",
    [
        "grammar/colour",
        "dtmf/digits",
        "grammar/digits?length=x",
        "grammar/date?format=us",
        "grammar/digits?minlength=5;maxlength=2",
    ],
)
def test_what_is_not_built_in_is_refused_with_its_line(uri):
    with pytest.raises(asr.AsrError, match="grammar:3"):
        jsgf(f"public <a> = <builtin:{uri}>;")


@pytest.mark.parametrize(("said", "value"), [("ten past noon", "1210p"), ("quarter to midnight", "1145p")])
def test_minutes_around_noon_and_midnight(said, value):
    assert asr.read_grammar("builtin:grammar/time").parse(said).slots == {"time": value}
