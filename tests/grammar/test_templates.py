"""Home Assistant's templates, with hassil's own matcher as the oracle."""

import random
from pathlib import Path

import hassil
import home_assistant_intents
import pytest
import yaml
from hassil.sample import sample_intents

import wfst_asr as asr
from wfst_asr.grammar.examples import sample_sentences

TEMPLATES = """
language: en
skip_words: [please]
expansion_rules:
  the: "[the|my]"
  level: "{brightness}[%| percent]"
lists:
  name:
    values:
      - {in: "Hue Go 2", out: light.hue, context: {domain: light}}
      - {in: "3D Printer", out: switch.printer, context: {domain: switch}}
      - {in: "(desk|table) lamp[s]", out: light.desk, context: {domain: light}}
  area: {values: [kitchen, living room]}
  brightness: {range: {from: 0, to: 100}}
  warmth: {range: {from: 15, to: 17, fractions: halves}}
  less: {range: {from: 10, to: 30, step: 10, multiplier: -1}}
intents:
  HassTurnOn:
    data:
      - sentences: ["(turn|switch) on <the> {name}", "start {name}"]
      - sentences: ["light[s] (on;in <the> {area})"]
        slots: {domain: light, device_class: [lamp, strip]}
  HassLightSet:
    data:
      - sentences: ["set <the> {name} to <level>", "dim {name} by {less:step}"]
        requires_context: {domain: light}
  Heat:
    data:
      - sentences: ["heat [{area}] to {warmth:temperature}[°| degrees]", "fan {1..3:speed}"]
  Cancel:
    data:
      - sentences: ["never[ ]mind"]
"""


def test_every_sentence_means_to_hassil_what_it_means_here(write):
    grammar, intents = (
        asr.read_grammar(write("home.yaml", TEMPLATES)),
        hassil.Intents.from_dict(yaml.safe_load(TEMPLATES)),
    )
    matches = [grammar.parse(sentence.split()) for sentence in sample_sentences(grammar, 150)]
    assert len(matches) == 150 and {match.intent for match in matches} == set(intents.intents)
    for match in matches:
        theirs = hassil.recognize(match.written, intents)
        assert theirs, match.written
        assert (theirs.intent.name, {name: one.value for name, one in theirs.entities.items()}) == (
            match.intent,
            match.slots,
        )


def test_names_come_back_as_written_and_keep_to_their_domain(write):
    grammar = asr.read_grammar(write("home.yaml", TEMPLATES))
    assert grammar.parse("start three d printer").written == "start 3D Printer"
    assert grammar.parse("set hue go two to forty percent").written in (
        "set Hue Go 2 to 40%",
        "set Hue Go 2 to 40 percent",
    )
    assert not grammar.parse("set three d printer to forty").ok
    listed = grammar.with_slots({"name": {"Fan #2": "fan.two"}})
    assert listed.parse("set fan number two to ten").slots == {"name": "fan.two", "brightness": 10}


def test_a_folder_is_one_grammar_and_a_missing_list_is_named(write, tmp_path):
    write("en/_common.yaml", "language: en\nexpansion_rules: {go: (go|move)}\nlists: {item: {wildcard: true}}")
    moves = write(
        "en/moves.yaml",
        "intents:\n  Go:\n    data:\n      - sentences: ['<go> (on|no)', '<go> to {area}', 'add {item}']",
    )
    for grammar in asr.read_grammar(tmp_path / "en"), asr.read_grammar(moves):
        assert grammar.parse("move on").intent == "Go" and not grammar.parse("add").ok
        assert "--slot area=FILE" in "".join(grammar.notes) and grammar.has_free_speech


def test_speech_to_phrases_layout(write):
    write("shared_lists.yaml", "minutes:\n  multi_range: [{from: 2, to: 4}, {from: 10, to: 20, step: 5}]")
    path = write(
        "sentences/en.yaml",
        "lists:\n  color: [red]\ndata:\n  - 'wait {minutes}'\n  - sentences: ['{name} {color}']\n    domains: [light]",
    )
    grammar = asr.read_grammar(path, slots={"name": ["Lamp"]})
    assert [grammar.parse(text).slots for text in ("wait fifteen", "wait five", "lamp red")] == [
        {"minutes": 15},
        {},
        {"name": "Lamp", "color": "red"},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("intents:\n  A: [", "bad.yaml:2"),
        ("intents:\n  A: {data: [{sentence: [go]}]}", "'sentences' is missing"),
        ("intents:\n  A: {data: [{sentences: ['go (on']}]}", "bad.yaml:2:27: a bracket is unmatched"),
        ("intents:\n  A: {data: [{sentences: [<none>]}]}", "bad.yaml:2:27: there is no expansion rule <none>"),
        ("expansion_rules: {a: x <a>}\nintents:\n  A: {data: [{sentences: [<a>]}]}", "limit of 100"),
        ("intents: !!python/object/apply:os.getcwd []", "malformed YAML"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "limit of 1,000,000"),
    ],
    ids=range(7),
)
def test_a_broken_template_is_refused(text, message, write):
    with pytest.raises(asr.AsrError, match=message):
        asr.read_grammar(write("bad.yaml", text))


def test_values_stay_as_written_and_a_sign_is_no_leave_to_say_nothing(write):
    lists = """lists:
  when: {values: [{in: breakfast, out: 7:30}, {in: bond, out: 007}, {in: two, out: 2}]}
  sign: {values: [{in: "(-|minus)", out: -1}, {in: "-", out: -1}]}
intents: {A: {data: [{sentences: ["wake at {when}", "set {sign} five", "e[-]mail me"]}]}}"""
    grammar = asr.read_grammar(write("a.yaml", lists))
    assert [grammar.parse(f"wake at {said}").slots["when"] for said in ("breakfast", "bond", "two")] == [
        "7:30",
        "007",
        2,
    ]
    assert [grammar.parse(said).ok for said in ("set minus five", "set five", "e-mail me")] == [True, False, True]


@pytest.mark.parametrize(
    "said", ["please come home on the speaker", "come home on the speaker please", "please play come home please"]
)
def test_a_wildcard_at_one_end_keeps_its_skip_words_as_in_hassil(said, write):
    text = """language: en
skip_words: [please]
lists: {song: {wildcard: true}}
intents: {Play: {data: [{sentences: ["{song} on the speaker", "play {song}"]}]}}"""
    theirs = hassil.recognize(said, hassil.Intents.from_dict(yaml.safe_load(text))).entities["song"].value
    assert asr.read_grammar(write("a.yaml", text)).parse(said).slots == {"song": theirs.strip()}


def test_the_layout_with_a_folder_for_each_intent(write, tmp_path):
    write("lists/levels.yaml", "lists: {level: {range: {from: 1, to: 9}}}")
    write(
        "lists/en/names.yaml",
        "lists: {name: {values: [{in: lamp, out: Lamp, context: {domain: light}}, "
        "{in: door, out: Door, context: {domain: lock}}]}}",
    )
    write("rules/en/verbs.yaml", "expansion_rules: {flip: (flip|flick)}")
    write("intents.yaml", "Dim: {slot_combinations: {name_only: {name_domain_groups: {default: [light]}}}}")
    write("sentences/en/_common.yaml", "language: en\nskip_words: [kindly]")
    write("sentences/en/Dim/all.yaml", "language: en\ndata: [{sentences: ['<flip> all'], inferred_domain: light}]")
    one = write(
        "sentences/en/Dim/name_only.yaml",
        "language: en\ndata:\n- sentences: ['<flip> {name} to {level}']\n  name_domains: default",
    )
    grammar = asr.read_grammar(tmp_path / "sentences/en")
    assert (grammar.parse("kindly flip all").intent, grammar.parse("flip all").slots) == ("Dim", {"domain": "light"})
    for read in grammar, asr.read_grammar(one):
        assert (
            read.parse("flick lamp to two").slots == {"name": "Lamp", "level": 2}
            and not read.parse("flick door to two").ok
        )


def test_the_packages_json_and_its_name():
    path = Path(home_assistant_intents.__file__).with_name("data") / "nl.json"
    for grammar in asr.read_grammar(path), asr.read_grammar("home-assistant", language="nl-BE"):
        assert grammar.parse("hoe laat is het").intent == "HassGetCurrentTime"


def test_custom_sentences_have_subfolders_the_built_in_rules_and_errors_with_lines(write, tmp_path):
    write(
        "custom/en/a/b.yaml", "language: en\nintents:\n  Feed:\n    data:\n    - sentences: ['<turn> on <the> feeder']"
    )
    assert asr.read_grammar(tmp_path / "custom").parse("switch on my feeder").intent == "Feed"
    write(
        "custom/en/c.yaml", "language: en\nintents:\n  Bad:\n    data:\n    - sentences: [go]\n    - sentence: [stop]"
    )
    with pytest.raises(asr.AsrError, match=r"c.yaml:6:.*'sentences' is missing"):
        asr.read_grammar(tmp_path / "custom")
    write("custom/de/a.yaml", "language: de")
    with pytest.raises(asr.AsrError, match="name the folder of one language"):
        asr.read_grammar(tmp_path / "custom")


@pytest.mark.parametrize("is_listed", [True, False])
def test_transformed_lists(is_listed, write):
    document = {
        "language": "fr",
        "lists": {"area": ["cuisine", "entrée"]} if is_listed else {},
        "transformations": {"le": [{"match": "^e", "outputs": ["l'{value}"]}, {"outputs": ["la {value}"]}]},
        "transformed_lists": {"le_area": {"source": "area", "transformations": ["le"]}},
        "data": ["allume {le_area:area}"],
    }
    grammar = asr.read_grammar(write("fr.yaml", yaml.dump(document)), slots={} if is_listed else {"area": ["cuisine"]})
    assert grammar.parse("allume la cuisine").slots == {"area": "cuisine"} and not grammar.parse("allume cuisine").ok
    assert grammar.parse("allume l'entrée").ok == is_listed


def test_a_sign_with_no_known_word_does_not_stop_a_language():
    grammar = asr.Recognizer("home-assistant", language="da").graph.grammar
    heard = {grammar.words[label] for label in grammar.acceptor().arcs["input"]}
    assert "°" not in heard and "grader" in heard


SIGNS = "-/.,:+*&%=#@°_~"


def document_of(*sentences, **lists):
    return {"language": "en", "intents": {"Go": {"data": [{"sentences": list(sentences)}]}}, "lists": lists}


def slots_by_hassil(text, document):
    found = hassil.recognize(text, hassil.Intents.from_dict(document))
    return found and {name: entity.value for name, entity in found.entities.items()}


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize("shape", ["list", "alternative", "rule"])
def test_no_sign_is_leave_to_say_nothing(sign, shape, write):
    middle = {"list": "{op}", "alternative": f"({sign}|over)", "rule": "(<sign>|over)"}[shape]
    document = document_of(f"take this {middle} that", op={"values": [{"in": f"({sign}|over)", "out": "op"}]})
    document["expansion_rules"] = {"sign": sign}
    grammar = asr.read_grammar(write("a.yaml", yaml.dump(document)))
    assert not grammar.accepts(["take", "this", "that"]) and grammar.parse("take this over that").ok
    for sentence in sample_sentences(grammar, 10, 0):
        match = grammar.match(sentence.split())
        assert sign in ",." or slots_by_hassil(match.written, document) == match.slots  # it strips those two
    assert grammar.parse(f"take this {sign} that").ok


@pytest.mark.parametrize("seed", range(12))
def test_a_typed_sentence_means_what_it_does_to_hassil(seed, write):
    pick = random.Random(seed)
    shapes = ["{n} minutes", "{n}[ ]%", "{n}( |-)hour", "{half} degrees", "{n}(/| over ){n:m}", "{name}", "{below}"]
    names = ["bedroom 2", "Hall - Ceiling", "50% lamp", "coffee_maker", "No. 5", "TV 21.5", "R&B"]
    document = document_of(
        *(
            f"{verb} {shape} now"
            for verb, shape in zip(("set", "put", "run", "go"), pick.sample(shapes, 4), strict=True)
        ),
        "stop {name}",
        n={"range": {"from": 1, "to": 120}},
        below={"range": {"from": -9, "to": -1}},
        half={"range": {"from": 20, "to": 22, "fractions": "halves"}},
        name={"values": names},
    )
    grammar, intents = asr.read_grammar(write("a.yaml", yaml.dump(document))), hassil.Intents.from_dict(document)
    typed = [text for _, text in sample_intents(intents, max_sentences_per_intent=10**5, expand_ranges=True)]
    for text in pick.sample(typed, min(len(typed), 40)):
        if expected := slots_by_hassil(text, document):
            assert grammar.parse(text).slots == expected, text
    for sentence in sample_sentences(grammar, 30, seed):
        match = grammar.match(sentence.split())
        assert slots_by_hassil(match.written, document) == match.slots, sentence


def test_a_typed_timer_matches_home_assistants_own_sentences():
    grammar = asr.read_grammar("home-assistant", slots={"name": ["bedroom 2"], "area": ["hall"], "floor": ["top"]})
    assert grammar.parse("Set a timer for 2 minutes.").slots["minutes"] == 2
    assert grammar.parse("set a timer for 1 hour and 30 minutes").slots == {"hours": 1, "minutes": 30}
    assert grammar.parse("turn on bedroom 2").slots["name"] == "bedroom 2"


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("          - go to <area>", r":6:13: .* no longer have it, so write \{area\}"),
        ("          - go\nlists:\n  level:\n    valeus: [a]", r":9:5: .* did you mean 'values' for 'valeus'"),
        ("          - go\nlists:\n  level:\n    range: {form: 1, to: 5}", r":9:13: .* did you mean 'from' for 'form'"),
        ("          - go\nlists:\n  level:\n    range: {from: 1, to: five}", r":9:22: 'to' .* must be a number"),
        ("          - go\nlists:\n  level:\n    values:\n      - inn: a", r":10:9: .* did you mean 'in' for 'inn'"),
        ("          - go\nlists:\n  level: 5", r":8:3: the list 'level' needs 'values:'"),
    ],
)
def test_a_slip_has_its_line_and_its_remedy(ending, message, write):
    with pytest.raises(asr.AsrError, match=f"a.yaml{message}"):
        asr.read_grammar(write("a.yaml", f"language: en\nintents:\n  Go:\n    data:\n      - sentences:\n{ending}"))


def test_a_mistyped_list_has_its_line(write):
    text = "language: en\nintents:\n  Go:\n    data:\n      - sentences:\n          - go\n          - set {volum}"
    (note,) = asr.read_grammar(write("a.yaml", text + "\nlists:\n  volume:\n    values: [low]")).notes
    assert "line 7" in note and "did you mean {volume}?" in note


@pytest.mark.parametrize(
    ("language", "template", "typed"),
    [
        ("pl", "ustaw {n}[ ](%|procent)", "ustaw 5%"),
        ("da", "skru op til {n}(°| grader)", "skru op til 5°"),
        ("fr", "allume l'{name}", "allume l'entrée"),
        ("nl", "zet de {name}verlichting aan", "zet de keukenverlichting aan"),
    ],
)
def test_a_list_can_be_typed_with_the_text_that_is_joined_to_it(language, template, typed, write):
    lists = {"n": {"range": {"from": 1, "to": 9}}, "name": {"values": ["entrée", "keuken"]}}
    document = document_of(template, **lists) | {"language": language}
    assert asr.read_grammar(write("a.yaml", yaml.dump(document))).parse(typed).slots == slots_by_hassil(typed, document)
