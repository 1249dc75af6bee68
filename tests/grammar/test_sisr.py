"""Cases of our own for each section of SISR 1.0, and for the dialects before it."""

import subprocess
import sys

import pytest
from helpers import CLIP, HOME, jsgf

import wfst_asr as asr

DIGITS = "$d = one {out = 1} | two {out = 2} | three {out = 3} | five {out = 5} | twenty {out = 20};"


def abnf(rules, tag_format="semantics/1.0", header=""):
    declared = f"tag-format <{tag_format}>;" if tag_format else ""
    return asr.parse_grammar(f"#ABNF 1.0;\nlanguage en; root $main; {declared} {header}\n{rules}\n{DIGITS}")


@pytest.mark.parametrize(
    ("rules", "text", "value"),
    [
        # 3.2: both kinds of delimiter, comments, escapes, commas
        (
            r'$main = go {!{ /* } */ out = {a: "\u00e9\n", b: [1, true]}; // no more' "\n}!};",
            "go",
            {"a": "é\n", "b": [1, True]},
        ),
        ("$main = go {out.a = 1, out.b = 2};", "go", {"a": 1, "b": 2}),
        # 3.3.1: the rule variable
        ("$main = go {out.x = 1} {out = new Object(); out.y = 2};", "go", {"y": 2}),
        (
            "$main = to $town {!{ out.trip = {}; out.trip.to = rules.town }!}; $town = york;",
            "to york",
            {"trip": {"to": "york"}},
        ),
        # 3.3.2: referenced rules
        ("$main = pay {out = 0} ($d {out += rules.d})<1->;", "pay twenty five", {"main": 25}),
        ('$main = {out = ""} ($d {out += rules.d})<1->;', "one two three", {"main": "123"}),
        ("$main = $d hundred {out = rules.d * 100};", "five hundred", {"main": 500}),
        ("$main = $d $d {out = rules.latest()};", "one two", {"main": 2}),
        ("$main = go [$d] {out = typeof rules.d};", "go", {"main": "undefined"}),
        # 3.3.3: text
        (
            "$main = go $d {out.a = meta.d.text; out.b = meta.current().text} now;",
            "go two now",
            {"a": "two", "b": "go two now"},
        ),
        # 5: default assignment
        ("$main = $a {out = rules.a}; $a = go to $c now; $c = harbor;", "go to harbor now", {"main": "harbor"}),
        ("$main = $a {out = rules.a}; $a = new york;", "new york", {"main": "new york"}),
        # 6.2 and 6.3: order, and one scope for each use of a rule
        ("$main = {out = []} (a {out.push(1)} | b {out.push(2)})<1->;", "b a b", {"main": [2, 1, 2]}),
        (
            "$main = {var n = 1} $inner {out = [n, rules.inner]}; $inner = x {var n = 7; out = n};",
            "x",
            {"main": [1, 7]},
        ),
        ("$main = $d {var n = rules.d} {if (n > 2) out = true; else out = false};", "one", {"main": False}),
        # Recursion is compiled to a loop, and the tree is still that of the rules.
        ("$main = $d [$main] {out = rules.d - (rules.main || 0)};", "five three one", {"main": 3}),
        ("$main = [$main] $d {out = (rules.main || 0) * 10 + rules.d};", "five three one", {"main": 531}),
        ("$main = $n {out = rules.n + 1}; $n = 1..10 | 15;", "fifteen", {"main": 16}),
        ("$main = $d $d {out = rules.main};", "one two", {}),
    ],
)
def test_scripts_run_over_the_parse_tree(rules, text, value):
    assert abnf(rules).parse(text).slots == value


def test_header_tags_are_shared_and_start_afresh_for_each_sentence():
    grammar = abnf(
        "$main = $d {out = scaled(rules.d) + calls};",
        header="{!{ var calls = 0; function scaled(n) { calls++; return 10 * n } }!};",
    )
    assert [grammar.parse("two").slots for _ in range(2)] == [{"main": 21}] * 2


@pytest.mark.parametrize(
    ("rules", "tag_format", "slots"),
    [
        ("$main = $SHADE {colour = SHADE.code}; $SHADE = dark red {code = 'R2';};", "", {"colour": "R2"}),
        (
            "$main = $SHADE {SWI_meaning = SHADE.SWI_literal}; $SHADE = dark red;",
            "swi-semantics/1.0",
            {"SWI_meaning": "dark red"},
        ),
        ("$main = dark $c {$.colour = $$; $.again = $c}; $c = red {$ = 'R'};", "", {"colour": "R", "again": "R"}),
        ("$main = dark $c {$._value = $c._value + 1}; $c = red {$._value = 4};", "semantics-ms/1.0", {"main": 5}),
        ("$main = @hes@ dark red {size=large};", "", {"size": "large"}),
    ],
)
def test_older_dialects(rules, tag_format, slots):
    assert abnf(rules, tag_format).parse("dark red").slots == slots


def test_a_tag_as_an_attribute():
    text = """<grammar root="a"><rule id="a"><one-of><item tag="drink='tea'">tea</item></one-of></rule></grammar>"""
    assert asr.parse_grammar(text).parse("tea").slots == {"drink": "tea"}


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("out = (", "SyntaxError"),
        ("out.n = launch(1)", "launch is not defined"),
        ("size = 2", "'size' is not declared"),
        ("out += 1", "give it a value"),
        ("out = rules.none * 2", "NaN"),
        ("while (true) {}", "limit of 1 s"),
        ("/(a+)+b/.test('a'.repeat(80))", "limit of 1 s"),
        ("for (;;) try { for (;;); } catch (e) {}", "limit of 1 s"),
        ("var all = []; for (;;) all.push(new Array(1e6).fill(1))", "limit of"),
        ("out = 'x'.repeat(2e6)", "limit of 1 MB"),
        ("function f() { f() } f()", "stack"),
        ("out.me = out", "circular"),
    ],
)
def test_a_script_gives_its_meaning_or_an_error_with_its_line(script, message):
    with pytest.raises(asr.AsrError, match=f"grammar:4.*{message}"):
        abnf(f"$main = go {{var fine}}\n{{!{{ {script} }}!}};").parse("go")


def test_a_script_can_reach_nothing():
    names = "require std os print console fetch process XMLHttpRequest scriptArgs setTimeout Worker".split()
    assert abnf(f"$main = go {{out = [{', '.join(f'typeof {name}' for name in names)}]}};").parse("go").slots == {
        "main": ["undefined"] * len(names)
    }


def test_an_endless_script_ends_a_decode_with_exit_2(cli, write):
    grammar = write("g.abnf", "#ABNF 1.0;\nlanguage en; root $a; $a = turn on the kitchen light {!{ for (;;); }!};")
    done = cli("decode", grammar, CLIP)
    assert done.code == 2 and "g.abnf:2: the tag fails" in done.err


def test_scripts_are_saved_with_the_graph(tmp_path):
    grammar = abnf(
        "$main = turn on the $room light {out = [twice(rules.room)]}; $room = kitchen;",
        header="{!{ const twice = x => x + x }!};",
    )
    asr.Recognizer(grammar).graph.save(tmp_path / "g.wfst")
    assert asr.Recognizer(tmp_path / "g.wfst").decode(CLIP).slots == {"main": ["kitchenkitchen"]}


def test_no_engine_is_imported_without_a_script(write):
    literal = write("g.abnf", "#ABNF 1.0;\nlanguage en; root $a; $a = stop {HALT};")
    script = "import sys, wfst_asr as asr\nprint([asr.read_grammar(path).parse('stop').slots"
    script += " for path in sys.argv[1:]], 'quickjs' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", script, HOME, literal], text=True)
        == "[{}, {'a': 'HALT'}] False\n"
    )


def test_jsgf_tags_as_scripts_as_values_and_as_mistakes():
    assert jsgf("public <a> = to <c> {out.city=rules.c} {out.n = 1 + 1}; <c> = york;").parse("to york").slots == {
        "city": "york",
        "n": 2,
    }
    colours = jsgf("public <a> = (red {R} | blue {B})+ <NULL> {end=1};").parse("red blue red")
    assert (colours.tags, colours.slots["R"]) == (["R", "B", "R", "end=1"], ["red", "red"])
    for rules, message in [
        ("public <a> = go {out.n += 1};", "NaN"),
        ("public <a> = go {n += 1};", "is code"),
        ("public <a> = go {state=on | off {state=off};", "'}' is missing"),
    ]:
        with pytest.raises(asr.AsrError, match=f"grammar:3.*{message}"):
            jsgf(rules).parse("go")
