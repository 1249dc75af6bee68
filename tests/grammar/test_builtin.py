from collections import Counter

import pytest
from benchmarks.telephone import marked_answers
from helpers import CLIP, CLIP_SLOTS, HOME, jsgf

import wfst_asr as asr
from wfst_asr.grammar.examples import sample_sentences

SAID = {
    "boolean": {"yes please": True, "yeah": True, "that's not right": False, "nope": False, "maybe": None},
    "digits": {
        "four oh double seven": "4077",
        "triple zero": "000",
        "two thousand nineteen": "2019",
        "two thousand five": "2005",
        "one thousand two hundred": "1200",
        "forty five hundred": "4500",
        "one hundred two": "102",
        "eight hundred five five": "80055",
        "double": None,
    },
    "digits?length=3": {"one double two": "122", "one two": None, "double one double two": None, "twenty one": None},
    "digits?length=4": {"forty two seventeen": "4217", "twenty oh five": "2005", "one eight hundred": "1800"},
    "spelling?length=3": {"double l a": "LLA", "double l": None},
    "duration": {"an hour and a half": "PT1H30M", "two days and six hours": "P2DT6H", "an hour two hours": None},
    "ordinal": {"the twenty third": "23", "the second one": "2"},
    "date?today=20261230": {
        "tomorrow": "20261231",
        "next wednesday": "20270106",
        "last monday": "20261228",
        "in two weeks": "20270113",
    },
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
        "ninety cents": "USD0.90",
        "one twenty five dollars": "USD125.00",
        "one twenty five fifty": "125.50",
        "one hundred twenty five fifty": "125.50",
        "two hundred fifty": "250.00",
        "forty point five": "40.50",
        "twelve fifty dollars": "USD12.50",
    },
    "date": {
        "march third twenty twenty one": "20210303",
        "the thirty first of may": "????0531",
        "june nineteen ninety nine": "199906??",
        "february thirtieth": None,
        "february twenty ninth twenty twenty three": None,
        "february twenty ninth twenty twenty four": "20240229",
        "oh three fifteen nineteen ninety": "19900315",
        "zero three one five one nine nine zero": "19900315",
        "monday may fifth eighty two": "19820505",
    },
    "time": {
        "twelve fifty": "1250?",
        "quarter to twelve p m": "1145a",
        "seven oh five in the morning": "0705a",
        "noon": "1200p",
        "quarter to twelve in the morning": "1145a",
        "twelve thirty tonight": "1230a",
        "tonight at eight": "0800p",
        "four in the evening": "0400p",
        "eighteen hundred hours": "1800h",
        "ten to one": "1250?",
        "eleven at night": "1100p",
    },
    "phone": {
        "one eight hundred five five five twelve twelve extension nine": "18005551212x9",
        "double two three oh one": "22301",
        "two twelve five five five twenty oh one": "2125552001",
        "five five five twenty one two": None,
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
        "grammar/date?today=20270230",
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


def test_only_a_whole_grammar_takes_the_words_around_an_answer():
    said = "my account number is four two please"
    assert asr.read_grammar("builtin:grammar/digits").parse(said).slots == {"digits": "42"}
    assert not jsgf("public <a> = <builtin:grammar/digits> {n};").parse(said).ok


def test_answers_by_telephone(shared):
    marked = list(marked_answers())
    marks = Counter(mark for _, _, mark in marked)
    assert marks["right"] >= 134 and marks["wrong"] <= 2
    assert [one.reason for row, one, _ in marked if row["id"][:7] in ("date-12", "date-13")] == ["out of range"] * 4


def test_several_grammars_name_the_one_that_matched(cli, tmp_path):
    lists = [jsgf("public <a> = call <who> {who};", slots={"who": [name]}) for name in ("ann", "bob")]
    grammar = asr.any_of(pin="builtin:grammar/digits?length=2", a=lists[0], b=lists[1], home=HOME, again=["call bob"])
    found = [grammar.parse(text) for text in ("forty two", "call ann", "call bob")]
    assert [(one.grammar, one.slots) for one in found[:2]] == [("pin", {"digits": "42"}), ("a", {"who": "ann"})]
    assert {one.grammar for one in (found[2], *found[2].alternatives)} == {"b", "again"}
    asr.Recognizer(grammar).graph.save(tmp_path / "all.wfst")
    (shown,) = cli("decode", tmp_path / "all.wfst", CLIP, "--json").json
    assert (shown["grammar"], shown["slots"]) == ("home", CLIP_SLOTS)
    assert [one.grammar for one in asr.Recognizer(tmp_path / "all.wfst").stream().press("42")] == ["pin"]
    with pytest.raises(asr.AsrError, match="has no rules"):
        asr.any_of(notes="dictation")


@pytest.mark.parametrize(
    ("said", "year"), [("eighty two", "1982"), ("oh five", "2005"), ("twenty seven", "2027"), ("forty", "????")]
)
def test_a_year_of_two_digits_is_whole_or_unknown(said, year):
    grammar = asr.read_grammar("builtin:grammar/date?today=20270102")
    assert grammar.parse(f"may fifth {said}").slots == {"date": f"{year}0505"}
