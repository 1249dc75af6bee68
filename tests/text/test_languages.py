import random

import pytest
from helpers import CLIP, HOME
from num2words import num2words

import wfst_asr as asr
from wfst_asr.text.language import known_languages, language_of

CODES = "en de fr es it nl pt".split()


def grammar_in(code, rule, **options):
    return asr.parse_grammar(f"#JSGF V1.0 UTF-8 {code};\ngrammar g;\npublic <s> = {rule};", **options)


@pytest.mark.parametrize("code", CODES)
def test_ranges_read_what_num2words_writes(code):
    grammar, chance = grammar_in(code, "<0..9999999> {n}"), random.Random(0)
    for number in [
        *range(130),
        200,
        1000,
        1001,
        10**6,
        *(chance.randrange(10**digits) for digits in [3, 4, 5, 7] * 15),
    ]:
        said = num2words(number, lang="pt_BR" if code == "pt" else code)
        said = said.replace("-", " ") if code == "en" else said.replace("dicotto", "diciotto")  # its misspelling
        assert grammar.parse(said).slots == {"n": number}, said


@pytest.mark.parametrize("code", CODES)
def test_a_range_ends_where_it_says_and_agrees_with_single_numbers(code):
    grammar, numerals = grammar_in(code, "<-3..2345> {n}"), language_of(code).numerals
    for number in 0, 99, 100, 101, 199, 200, 999, 1000, 1100, 1999, 2000, 2345:
        assert all(grammar.parse(way).slots == {"n": number} for way in numerals.cardinals(number))
    assert not grammar.parse(numerals.cardinals(2346)[0]).ok
    assert grammar.parse(f"{numerals.minus} {numerals.cardinals(3)[0]}").slots == {"n": -3}


@pytest.mark.parametrize(
    ("code", "token", "said"),
    [
        ("es", "43", "cuarenta y tres"),
        ("es", "3º", "tercero"),
        ("es", "1ª", "primera"),
        ("es", "2,5", "dos coma cinco"),
        ("es", "1.500", "mil quinientos"),
        ("es", "50%", "cincuenta por ciento"),
        ("de", "43", "dreiundvierzig"),
        ("de", "3.", "dritten"),
        ("de", "7:30", "sieben uhr dreißig"),
        ("de", "2kg", "zwei kilogramm"),
        ("de", "1984", "neunzehn hundert vierundachtzig"),
        ("fr", "2e", "deuxième"),
        ("fr", "1re", "première"),
        ("fr", "97", "quatre vingt dix sept"),
        ("fr", "3,50€", "trois euros cinquante"),
        ("it", "-4°", "meno quattro gradi"),
        ("it", "3°", "terzo"),
        ("es", "2do", "segundo"),
        ("de", "101.", "hunderterste"),
        ("fr", "7h30", "sept heures trente"),
        ("pt", "R$5", "cinco reais"),
        ("nl", "8ste", "achtste"),
        ("pt", "0,25", "zero vírgula vinte e cinco"),
    ],
)
def test_written_tokens(code, token, said):
    assert grammar_in(code, f'"{token}" {{it}}').parse(said).slots == {"it": token}


@pytest.mark.parametrize("code", CODES[1:])
def test_no_english_word_gets_in(code):
    rule = '<-5..2000> | <0..9>+ | 1984 | 007 | "3.5" | 2kg | "7:05" | "$3.50" | "A&B" | "#5" | "50%" | "a/b" | <name>'
    words = set(grammar_in(code, rule, slots={"name": ["sala 2"]}).flattened().words)
    english = "one two three five seven eighty hundred thousand and oh double number percent slash"
    assert not words & set(english.split())
    assert set(language_of(code).written.signs) == set(language_of("en").written.signs)


def test_where_the_language_comes_from(write, cli):
    xml = '<grammar xmlns="http://www.w3.org/2001/06/grammar" version="1.0" xml:lang="de-AT" root="r"><rule id="r">43</rule></grammar>'  # fmt: skip  # noqa: E501
    yaml = "language: de\nintents:\n  A:\n    data:\n      - sentences: ['43']\n"
    for name, text in ("a.grxml", xml), ("a.yaml", yaml), ("a.abnf", "#ABNF 1.0;\nlanguage de;\nroot $r;\n$r = 43;"):
        assert cli("parse", write(name, text), "dreiundvierzig").code == 0
    assert cli("parse", write("a.txt", "43"), "cuarenta y tres", "--language", "es-MX").code == 0
    assert cli("parse", write("a.txt", "43"), "forty three", "--language", "spa").code == 1
    assert "not a language tag" in cli("parse", write("a.txt", "43"), "x", "--language", "español").err
    assert [one.code for one in known_languages()] == sorted(CODES)


def test_what_a_language_lacks_is_refused_and_not_filled_with_english():
    with pytest.raises(asr.AsrError, match="no number words for Basque"):
        grammar_in("eu", "<1..5>")
    with pytest.raises(asr.AsrError, match="is English"):
        grammar_in("es", "<builtin:grammar/number>")
    assert grammar_in("eu", "gela 2").words[1:] == ["gela", "2"]


def test_a_mismatch_gets_a_warning_and_a_graph_keeps_its_language(shared, cli, write, tmp_path):
    grammar = write(
        "g.jsgf", "#JSGF V1.0 UTF-8 de;\ngrammar g;\npublic <s> = (<1..5> | zehn) {n} <what>;\n<what> = mal;"
    )
    assert "is in German, but the model" in cli("info", grammar, "--model", shared / "models/sphinx-es").err
    assert not cli("compile", grammar, "-o", tmp_path / "g.wfst").err
    saved = asr.Graph.load(tmp_path / "g.wfst").grammar
    assert saved.with_slots({"what": ["mal 2"]}).parse("zehn mal zwei").slots == {"n": 10}
    assert not cli("decode", HOME, CLIP, "--language", "en-GB").err


def test_a_currency_sign_alone_is_said_and_a_number_may_be_joined_in_part():
    grammar = grammar_in("de", '5 "€" {unit=euro} | 5 "$" {unit=dollar}')
    assert grammar.parse("fünf dollar").slots == {"unit": "dollar"} and not grammar.parse("fünf").ok
    assert grammar_in("nl", "<0..9999> {n}").parse("tweeduizend vierentwintig").slots == {"n": 2024}
