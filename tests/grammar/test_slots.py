import math
import random
from itertools import product

import pytest
from helpers import ROOT, accepts, jsgf
from num2words import num2words

import wfst_asr as asr
from wfst_asr.grammar.examples import sample_sentences

CALL = "public <call> = call <name> {name}; public <stop> = stop;"


def test_an_empty_list_matches_nothing_and_the_rest_works(gmm):
    grammar = jsgf(CALL, slots={"name": []})
    assert accepts(grammar, "call", "stop") == [False, True]
    assert asr.Recognizer(grammar, model=gmm).cascade().fst("G").num_states() == 2


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Attic CO2.5 sensor", "attic c o two point five sensor"),
        ("Room #3", "room number three"),
        ("Suite 101", "suite one oh one"),
        ("AT&T", "a t and t"),
        ("$2.50", "two dollars and fifty cents"),
        ("7:05", "seven oh five"),
        ("21st St.", "twenty first st"),
        ("Mary-Jane", "mary jane"),
        ("1990s", "nineteen nineties"),
        ("−.5", "minus point five"),
        ("$0.50", "fifty cents"),
        ("$5m", "five million dollars"),
        ("5€", "five euros"),
    ],
)
def test_an_entry_is_heard_as_spoken_and_returned_as_written(written, spoken):
    grammar = jsgf(CALL, slots={"name": [written, "other"]})
    assert grammar.parse(f"call {spoken}").slots == grammar.parse(f"call {written}").slots == {"name": written}
    assert f"call {spoken}" in [sentence.lower() for sentence in sample_sentences(grammar, 100)]


def test_lists_come_from_files_or_mappings_and_can_be_replaced(write):
    grammar = jsgf(CALL, slots={"name": write("names.txt", "\ufeffmum -> Ann Lee\r\n\r\nBob\r\n")})
    assert [grammar.parse(f"call {name}").slots["name"] for name in ("mum", "bob")] == ["Ann Lee", "Bob"]
    swapped = grammar.with_slots({"name": {"the office": 42}})
    assert (swapped.parse("call the office").slots, swapped.parse("call bob").ok) == ({"name": 42}, False)
    with pytest.raises(asr.AsrError, match="no rule <nmae>"):
        grammar.with_slots({"nmae": ["x"]})


@pytest.mark.parametrize(
    ("low", "high"), [(0, 20), (7, 7), (95, 1_203), (-120, 45), (-9, -3), (100, 199), (999, 2_000_001)]
)
def test_a_range_holds_exactly_its_numbers_as_integers(low, high):
    grammar, chance = jsgf(f"public <n> = <{low}..{high}> {{n}};"), random.Random(0)
    for number in {low - 1, low, high, high + 1, *(chance.randint(low - 50, high + 50) for _ in range(80))}:
        match = grammar.parse(num2words(number).replace("-", " ").replace(",", ""))
        assert match.slots == ({"n": number} if low <= number <= high else {})
    assert all(low <= grammar.parse(sentence).slots["n"] <= high for sentence in sample_sentences(grammar, 60))


def test_a_range_hears_hundreds_beyond_a_thousand():
    assert jsgf("public <n> = <1..2000> {n};").parse("fifteen hundred and two").slots == {"n": 1502}


def test_a_list_fills_an_srgs_rule():
    text = "#ABNF 1.0;\nlanguage en; root $a; $a = light $room {out.where = rules.room}; $room = hall;"
    assert asr.parse_grammar(text, slots={"room": [("lounge", "LR")]}).parse("light lounge").slots == {"where": "LR"}


def test_an_entry_with_nothing_to_say_is_reported_and_matches_nothing():
    grammar = jsgf(CALL, slots={"name": ["Ann", "☕"]})
    assert not grammar.parse("call").ok and "☕" in grammar.notes[0]


def test_fixed_values_add_up_unless_they_are_on_the_same_words():
    grammar = jsgf('public <a> = (milk {item=m} | eggs {out.item="e"; n=2} | tea {item=t} {item=tea})+;')
    assert grammar.parse("milk eggs tea").slots == {"item": ["m", "e", "tea"], "n": "2"}


def test_the_same_words_with_two_meanings_are_found(gmm):
    grammar = jsgf(CALL, slots={"name": [("bob", "Smith"), ("bob", "Jones")]})
    assert [*asr.Recognizer(grammar, model=gmm).cascade().sound_alikes()] == [
        ("call bob (call, name=Smith)", "call bob (call, name=Jones)")
    ]


def test_names_times_numbers_grow_with_the_sum():
    names = [" ".join(parts) for parts in product("abcdefghijklmnopqrst", repeat=2)]
    both, one, other = (
        len(jsgf(f"public <s> = {body};", slots={"n": names} if "<n>" in body else {}).acceptor().arcs)
        for body in ("<n> <1..1500>", "<n>", "<1..1500>")
    )
    assert both <= one + other


def test_a_large_intent_does_not_drown_a_small_one():
    grammar = jsgf(CALL, slots={"name": ["".join(letters) for letters in product("abcdefghi", repeat=4)][:5000]})
    assert grammar.parse("stop").cost == pytest.approx(math.log(2), abs=1e-4)


def test_sentences_that_sound_alike_are_found(gmm):
    grammar = jsgf(
        CALL + "public <a> = ice cream; public <b> = i scream; public <c> = go (to | too);",
        slots={"name": ["John", "Jon", "Ann"]},
    )
    pairs = {frozenset(pair) for pair in asr.Recognizer(grammar, model=gmm).cascade().sound_alikes()}
    assert pairs == {frozenset({"call John", "call Jon"}), frozenset({"ice cream", "i scream"})}


@pytest.mark.parametrize(
    ("name", "text", "intent", "slots"),
    [
        ("home.jsgf", "dim the living room lights to forty five percent", "dim", {"room": "living room", "level": 45}),
        ("home.jsgf", "set a timer for 5 minutes", "timer", {"length": 5, "unit": "minutes"}),
        ("menu.grxml", "put me through to accounts please", "menu", {"action": "transfer", "department": "billing"}),
        ("menu.grxml", "extension four one seven", "menu", {"action": "dial", "extension": "4 1 7"}),
        ("digits.jsgf", "four oh seven", "digits", {"digits": "4 0 7"}),
        ("dates.jsgf", "march third twenty twenty seven", "date", {"month": "march", "day": "3rd", "year": "2027"}),
        ("amounts.jsgf", "two hundred and five dollars and ten cents", "amount", {"dollars": 205, "cents": 10}),
        ("yes-no.txt", "that's right", "yes", {}),
    ],
)
def test_the_example_grammars(name, text, intent, slots, gmm):
    match = asr.Recognizer(ROOT / "grammars" / name, model=gmm, strict=True).graph.grammar.parse(text)
    assert (match.ok, match.intent, match.slots) == (True, intent, slots)


def test_the_example_list():
    grammar = asr.read_grammar(ROOT / "grammars/home.jsgf", slots={"room": ROOT / "grammars/rooms.txt"})
    rooms = [
        grammar.parse(f"turn on the {room} light").slots["room"]
        for room in ("lounge", "bedroom number two", "t v room")
    ]
    assert rooms == ["living_room", "Bedroom #2", "TV room"]


@pytest.mark.parametrize(
    "line", ["big den -> study", "big den => study #ours", "big\tden → study,", '"big den" -> “study”']
)
def test_a_list_as_people_type_it(line, write):
    assert jsgf(CALL, slots={"name": write("list.txt", line)}).parse("call big den").slots == {"name": "study"}


def test_a_list_in_two_columns_is_ambiguous(write):
    with pytest.raises(asr.AsrError, match=r"list\.txt:1: a tab"):
        jsgf(CALL, slots={"name": write("list.txt", "den\tstudy\nlounge\tliving room")})


def test_curly_quotes_and_shouted_words():
    grammar = jsgf("public <a> = turn ON, the “living room” {room} light {state=“on”};")
    assert grammar.parse("turn on the living room light").slots == {"room": "living room", "state": "on"}


@pytest.mark.parametrize("is_file", [False, True])
def test_an_entry_goes_back_exactly_as_it_was_written(is_file, write):
    names = ["Reading (old) Lamp", "Hall - Ceiling", "coffee_maker", "Lamp ☀️", "Two  Spaces", "bedroom 2", "Up/Down"]
    listed = write("names.txt", "\n".join(names)) if is_file else names
    grammar = jsgf("public <a> = open <name> {name} | wait 1..5 minutes;", slots={"name": listed})
    for name in names:
        match = grammar.parse(f"open {name}")
        assert (match.written, match.slots) == (f"open {name}", {"name": name})
    assert grammar.parse("wait 2 minutes").ok


@pytest.mark.parametrize("typed", ["-5", ".5", "-.5", "-50%", "(-5)", "−5"])
def test_a_typed_minus_or_point_is_not_passed_over(typed):
    assert not jsgf("public <a> = set (1..99 | 5) [%];").parse(f"set {typed}").ok
