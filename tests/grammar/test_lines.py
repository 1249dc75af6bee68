"""One rule for slot lists, files of phrases and favoured phrases; and the formats that are refused by name."""

import pytest
from helpers import HOME

import wfst_asr as asr
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text
from wfst_asr.text.favoured import Favoured, favoured_phrases

READERS = {
    "list": lambda path: asr.read_grammar(HOME, slots={"room": path}),
    "phrases": asr.read_grammar,
    "favoured": lambda path: asr.Recognizer(train_ngrams(Text.from_sentences(["go on"])), favour=path).graph,
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "line",
    [
        "(lounge | den):light.lounge",
        "lounge,living_room",
        "lounge, living_room",
        "lounge;den",
        "lounge: light.lounge",
        "lounge:den",
        "lounge = den",
        "lounge\tliving_room",
        "zoom in:3.5",
        "zoom in, 0.5",
        "/10/ lounge",
        "- lounge",
        "rooms:",
        "[the] lounge",
        "$rooms",
    ],
)
def test_a_line_that_looks_like_structure_is_refused_with_its_number(reader, line, write):
    with pytest.raises(asr.AsrError, match=r"lines.txt:3: .* means nothing in a list"):
        READERS[reader](write("lines.txt", f"kitchen\n\n{line}\n"))


def test_a_favoured_phrase_takes_a_written_form_and_a_weight():
    phrases, _ = favoured_phrases("zoom in :3.5\r\n\nengine x -> Nginx :2 # ours\nroom 7:30\nwe b :0,5 -> Web", "f")
    assert phrases == [
        ("zoom in", "zoom in", 3.5),
        ("engine x", "Nginx", 2),
        ("room 7:30", "room 7:30", 1),
        ("we b", "Web", 0.5),
    ]
    assert [Favoured.restored(str(one)) for one in phrases] == phrases
    with pytest.raises(asr.AsrError, match=r"f:2: a weight must be"):
        favoured_phrases("zoom in\nzoom out :0", "f")


@pytest.mark.parametrize(
    "line", ["7:30 alarm", "1,000 lights", "yes, please", "AC/DC", "lamp (left)", "$5 off", "node.js", '"a|b: c"']
)
def test_plain_and_quoted_phrases_are_read_without_a_word(line, write):
    grammar = READERS["list"](write("lines.txt", f"kitchen\n{line}"))
    assert grammar.notes == [] and grammar.parse(f"turn on the {line.strip(chr(34))} light").ok


@pytest.mark.parametrize("text", ["kitchen\nStar Wars: A New Hope", "# rooms\nlounge, den\nhall, corridor"])
def test_what_may_be_columns_is_read_as_phrases_and_named(text, write):
    for reader in "list", "phrases":
        (note,) = READERS[reader](write("lines.txt", text)).notes
        assert "lines.txt:2: this line is read as one phrase" in note


def test_a_programs_list_is_data_but_structure_in_it_is_named():
    assert "'den -> lounge'" in asr.read_grammar(HOME, slots={"room": ["hall", "den -> lounge"]}).notes[0]
    assert asr.read_grammar(HOME, slots={"room": {"den [old]": "lounge"}}).notes == []


@pytest.mark.parametrize(
    ("name", "text", "called"),
    [
        ("sentences.ini", "# lights\n[LightOn]\nturn on the (hall | den){room}\n", "Rhasspy's sentences.ini"),
        ("context.yml", 'context:\n  expressions:\n    order:\n      - "a $size:size coffee"\n', "Rhino"),
        ("words.pls", '<?xml version="1.0"?>\n<!-- a -->\n<lexicon version="1.0"></lexicon>', "PLS lexicon; give it"),
        ("phrases.json", '["yes", "no", "[unk]"]', "JSON"),
        ("menu.gsl", ";GSL2.0\n.Main [yes no]", "GSL"),
        ("menu.vxml", '<?xml version="1.0"?><vxml version="2.1"/>', "VoiceXML"),
        ("fruit.grammar", "S : NS_B FRUIT NS_E\n", "Julius"),
        ("nlu.yml", "nlu:\n- intent: greet\n", "Rasa"),
        ("a.bnf", "<a> ::= yes | no\n", "BNF"),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_its_name(name, text, called, write):
    with pytest.raises(asr.AsrError, match=f"{name}: this is .*{called}"):
        asr.read_grammar(write(name, text))


@pytest.mark.parametrize("rule", ['(halt):"7"', 'halt:"7"', "halt:7", '(halt) : "7"'])
def test_lumenvoxs_values_are_not_taken_for_words(rule):
    with pytest.raises(asr.AsrError, match=r"grammar:3:\d+: ':' is LumenVox's"):
        asr.parse_grammar(f"#ABNF 1.0;\nlanguage en; root $a;\n$a = {rule} | at 7:30;")
