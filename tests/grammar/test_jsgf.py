import math

import pynini
import pytest
from helpers import accepts, jsgf

import wfst_asr as asr
from wfst_asr.fst.openfst import to_fst
from wfst_asr.grammar.read import fst_grammar, phrase_grammar


def test_a_repeat_does_not_leak_into_the_next_alternative():
    assert accepts(jsgf("public <s> = (red | blue)+ | stop now;"), "red blue", "stop now", "red stop now") == [
        True,
        True,
        False,
    ]


def test_the_bar_binds_loosest():
    assert accepts(jsgf("public <s> = go (up | down) fast | halt;"), "halt", "go up fast", "go up halt") == [
        True,
        True,
        False,
    ]


def test_weights_are_normalised():
    grammar = jsgf("public <s> = /10/ yes+ | /30/ no | /0/ never;")
    assert [math.exp(-grammar.parse(text).cost) for text in ("yes", "no", "never")] == pytest.approx(
        [0.25, 0.75, 0], abs=1e-4
    )


@pytest.mark.parametrize(
    "rule", ["<list> and <item> {item} | <item> {item}", "<item> {item} and <list> | <item> {item}"]
)
def test_left_and_right_recursion_compile_exactly(rule):
    grammar = jsgf(f"public <order> = <list> {{all}} please; <list> = {rule}; <item> = tea | jam;")
    assert accepts(grammar, "tea and please", "and tea please", "jam and " * 40 + "tea please") == [False, False, True]
    assert grammar.parse("tea and jam please").slots == {"item": ["tea", "jam"], "all": "tea and jam"}


@pytest.mark.parametrize(("rule", "rest"), [("a <s> {rest} | b", "a a b"), ("<s> {rest} a | b", "b a a")])
def test_a_tag_around_the_recursion_covers_the_right_words(rule, rest):
    assert jsgf(f"public <s> = {rule};").parse(
        "a " * rest.startswith("a") + rest + " a" * rest.startswith("b")
    ).slots == {"rest": rest}


def test_self_embedding_is_refused_by_name_unless_given_a_depth():
    rules = "public <s> = open <inner> close | x; <inner> = <s>;"
    with pytest.raises(asr.AsrError, match=r"<s>.*embeds itself.*depth"):
        jsgf(rules)
    assert accepts(jsgf(rules, depth=2), *("open " * n + "x" + " close" * n for n in range(4)), "open x") == [
        True,
        True,
        True,
        False,
        False,
    ]


def test_null_void_quoting_and_tags():
    grammar = jsgf(
        r'public <a> = "New York" {city} <NULL> [big] {size} {ok=\}} | <VOID> no | "a|b"; public <b> = say "\"hi\"";'
    )
    assert (grammar.parse("new york").intent, grammar.parse("new york").slots) == ("a", {"city": "New York", "ok": "}"})
    assert accepts(grammar, "no", "a|b") == [False, True]
    assert grammar.parse("Say hi!").intent == "b"


def test_imports_in_a_cycle_with_dotted_names(write):
    write(
        "com/acme/parts.gram",
        "#JSGF V1.0;\ngrammar com.acme.parts; import <com.acme.main.verb>;"
        " public <thing> = door | <verb> sign; <secret> = x;",
    )
    main = "#JSGF V1.0;\ngrammar com.acme.main; import <com.acme.parts.*>;"
    main += "public <verb> = open; public <go> = <verb> <parts.thing>;"
    grammar = asr.read_grammar(write("com/acme/main.gram", main))
    assert [grammar.parse(text).intent for text in ("open", "open open sign", "door")] == ["verb", "go", None]
    with pytest.raises(asr.AsrError, match="no public rule <secret>"):
        asr.read_grammar(write("com/acme/main.gram", main + "public <x> = <com.acme.parts.secret>;"))
    with pytest.raises(asr.AsrError, match="cannot import"):
        asr.parse_grammar(main)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: ("\n\n" + text).replace("\n", "\r").encode(),
        lambda text: text.replace("V1.0", "V1.0 GB18030 zh").encode("gb18030"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, write):
    grammar = asr.read_grammar(
        write("g.jsgf", saved('#JSGF V1.0;\ngrammar g; // note\npublic <s> = (café | 打开 | "São Paulo") {x};\n'))
    )
    assert [grammar.parse(text).slots for text in ("CAFE\u0301", "打开", "são paulo")] == [
        {"x": "café"},
        {"x": "打开"},
        {"x": "São Paulo"},
    ]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("public <a> = one two\npublic <b> = three;", r"g.jsgf:3:21: missing ';'"),
        ("public <a> = one", r"g.jsgf:3:17: missing ';'"),
        ("public <a> = go <rooom>;\n<room> = hall;", r"g.jsgf:3:17: unknown rule <rooom>; did you mean <room>\?"),
        ("public <a> = (one | two;", r"g.jsgf:3:24: expected '\)'"),
        ("public <a> = one {tag;", "unclosed or malformed tag"),
        ("public <a> = /x/ one | /1/ two;", "a weight must be a number"),
        ("public <a> = x; <a> = y;", "already defined on line 3"),
        ("<a> = x; <b> = y;", "no rule is public"),
        ("public <a> = <9..1>;", "g.jsgf:3:8: the range 9..1"),
        ("import <http://localhost/g.rule>; public <a> = x;", "never fetched"),
        ("public <a> = " + "(" * 10_000 + "x" + ")" * 10_000 + ";", "limit of 100 levels"),
        (
            "public <r0> = x;" + "".join(f"public <r{n + 1}> = <r{n}> <r{n}>;" for n in range(40)),
            "limit of 5,000,000 arcs",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_errors_give_the_place_and_the_cause(rules, message, write):
    with pytest.raises(asr.AsrError, match=message):
        asr.read_grammar(write("g.jsgf", f"#JSGF V1.0;\ngrammar g;\n{rules}"))


@pytest.mark.parametrize("rule", ["(a | b)* a" + " (a | b)" * 40, "(/1/ a | /2/ b)* c | (/5/ a | /1/ b)* d"])
def test_a_grammar_that_cannot_be_determinised_still_compiles(rule, gmm):
    recognizer = asr.Recognizer(jsgf(f"public <s> = {rule};"), model=gmm)
    assert recognizer.cascade().fst("G").num_states() < 100


def test_a_failed_match_says_how_far_it_got():
    match = jsgf("public <s> = turn (on | off) the light;").parse("turn up the light")
    assert (match.ok, match.matched, match.expected) == (False, 1, ["off", "on"])


def test_a_phrase_list_allows_only_whole_phrases(write):
    grammar = asr.read_grammar(write("list.txt", "\ufeff# doors\r\nLights on\r\n\r\n door\topen -> open \r\n"))
    assert accepts(grammar, "lights on", "door open", "lights open", "lights") == [True, True, False, False]
    assert grammar.parse("door open").intent == "open"
    with pytest.raises(asr.AsrError, match=r"phrases:2: '\|' means nothing"):
        phrase_grammar(["stop", "turn (on|off)"])


def test_an_openfst_acceptor_is_a_grammar(tmp_path):
    original = phrase_grammar(["go left", "stop"])
    fst = to_fst(original.acceptor(), original.words)
    fst.write(str(tmp_path / "g.fst"))
    for grammar in fst_grammar(fst), asr.read_grammar(tmp_path / "g.fst"):
        assert accepts(grammar, "go left", "stop", "go") == [True, True, False]
        assert grammar.parse("stop").cost == pytest.approx(math.log(2), abs=1e-3)
    with pytest.raises(asr.AsrError, match="symbol table"):
        fst_grammar(fst.set_input_symbols(None))


def test_every_public_jsgf_and_fsg_file_loads(shared):
    paths = [
        path
        for path in (shared / "formats/jsgf").rglob("*")
        if path.suffix in (".gram", ".jsgf", ".jgram", ".jgrammar", ".fsg")
    ]
    assert len(paths) > 30
    for path in paths:
        assert len(asr.read_grammar(path).acceptor().arcs), path


def language(grammar, vocabulary):
    table = grammar.acceptor()
    labels = [vocabulary.setdefault(grammar.words[label].lower(), len(vocabulary) + 1) for label in table.arcs["input"]]
    table.arcs["input"] = table.arcs["output"] = labels
    return pynini.arcmap(to_fst(table), map_type="rmweight").optimize()


@pytest.mark.parametrize(
    "name",
    [
        "test.kleene",
        "test.nestedRightRecursion",
        "test.rightRecursion",
        "test.command",
        "test.nulltest",
        "right_recursion_53",
    ],
)
def test_languages_equal_pocketsphinxs(name, shared):
    folder, (file, _, rule), vocabulary = shared / "formats/jsgf/pocketsphinx/regression", name.partition("."), {}
    ours = language(asr.read_grammar(folder / f"{file}.gram", rules=[rule] if rule else []), vocabulary)
    assert pynini.equivalent(ours, language(asr.read_grammar(folder / f"{name}.fsg"), vocabulary))
