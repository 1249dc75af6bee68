import pytest
from benchmarks.grammars import srgs
from helpers import accepts

import wfst_asr as asr


def abnf(rules, header=""):
    return asr.parse_grammar(f"#ABNF 1.0;\nlanguage en; root $main; {header}\n{rules}")


def xml(body, prologue=""):
    attributes = 'xmlns="http://www.w3.org/2001/06/grammar" version="1.0" xml:lang="en" root="main"'
    return f'<?xml version="1.0"?>{prologue}\n<grammar {attributes}>\n{body}</grammar>'


def test_the_w3c_test_set_but_for_the_documented_exceptions(shared):
    assert srgs()["wrong"] == ["conformance-5.grxml#1", "lang-ruleref.gram#1", "lang-ruleref.grxml#1", "meta.gram#1"]


def test_repeat_ranges_and_garbage():
    grammar = abnf("$main = a <2-3> $GARBAGE b <1->;")
    assert accepts(grammar, "a b", "a a b", "a a a um well b b", "a a") == [False, True, True, False]


def test_assignments_and_literals_become_slots():
    size = '$size = small {out = "S"} | large {out = 20};'
    assert abnf("$main = $size {out.cup = rules.size; out.hot = true} tea;" + size).parse("large tea").slots == {
        "cup": 20,
        "hot": True,
    }
    assert abnf("$main = $size {out.said = meta.latest().text} tea;" + size).parse("small tea").slots == {
        "said": "small"
    }
    assert abnf("$main = to $city {out.to = rules.latest();}; $city = new york;").parse("to new york").slots == {
        "to": "new york"
    }
    literals = abnf("$main = $city please; $city = boston {BOS} | la {a=b};", "tag-format <semantics/1.0-literals>;")
    assert [literals.parse(f"{city} please").slots for city in ("boston", "la")] == [{"city": "BOS"}, {"city": "a=b"}]


def test_a_public_helper_rule_is_not_an_intent():
    assert accepts(
        abnf("$main = dial $digit; public $digit = one; public $help = help;"), "dial one", "one", "help"
    ) == [True, False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            xml('<rule id="main"><ruleref uri="http://127.0.0.1:9/g.grxml"/></rule>'),
            "g.grxml:3:17.*nothing is ever fetched",
        ),
        (
            xml('<rule id="main">&x;</rule>', '<!DOCTYPE grammar [<!ENTITY x SYSTEM "other.txt">]>'),
            "entity 'x' is refused",
        ),
        (xml('<rule id="main">&b;</rule>', '<!DOCTYPE grammar [<!ENTITY a "ha"><!ENTITY b "&a;&a;&a;">]>'), "limit"),
        (xml('<rule id="main">' + "<item>" * 10_000 + "</item>" * 10_000 + "</rule>"), "limit of 100 levels"),
        (xml('<rule id="main"><item repeat="0-999999999">x</item></rule>'), "limit of 10,000"),
        (xml('<rule id="main"><item>x</rule>'), "g.grxml:3:.*mismatched tag"),
    ],
    ids=range(6),
)
def test_hostile_or_broken_xml_is_refused(text, message, write):
    with pytest.raises(asr.AsrError, match=message):
        asr.read_grammar(write("g.grxml", text))


def test_a_grammar_from_text_can_name_no_file(write):
    other = write("other.gram", "#ABNF 1.0;\nlanguage en; root $x; $x = secret;")
    with pytest.raises(asr.AsrError, match="cannot refer"):
        abnf(f"$main = $<{other}>;")


def test_an_unknown_root_is_reported_at_its_line():
    with pytest.raises(asr.AsrError, match=r":3\b.*mian"):
        asr.parse_grammar("#ABNF 1.0;\nlanguage en;\nroot $mian;\n$main = go;")
