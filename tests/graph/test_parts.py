"""Graphs that call graphs, against the same grammar flattened."""

import numpy as np
import pytest
from benchmarks.data import RATE
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME, ROOT, decode, jsgf, random_acoustics, random_lexicon

import wfst_asr as asr
from wfst_asr.compiler.cascade import Cascade
from wfst_asr.io.audio import read_audio
from wfst_asr.lm.arpa import write_arpa
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text
from wfst_asr.model.model import Model
from wfst_asr.progress import silent
from wfst_asr.recognizer.assembly import Assembly
from wfst_asr.recognizer.vocabulary import Vocabulary

RULES = [
    "public <s> = u <a> v | <b>;",
    "public <s> = <a> <b> [<a>];",
    "public <s> = (/3/ <a> | /1/ <b> | /2/ w x)+;",
    "public <s> = <a> <s> | x <b>;",
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("context", [(True, True), (True, False), (False, False)], ids=["tri", "di", "mono"])
@pytest.mark.parametrize("rules", RULES)
def test_a_graph_with_parts_has_the_paths_and_costs_of_the_flat_one(rules, context, seed, gmm, tmp_path):
    random = np.random.default_rng(seed)
    lexicon = random_lexicon(random, "uvwx")
    model, vocabulary = Model("toy", gmm.scorer, random_acoustics(random, *context), lambda: lexicon), Vocabulary()
    grammar = jsgf(rules, slots={"a": ["u", "u w", "x v"], "b": ["w", "v v"] * (seed > 0)})
    Assembly(model, vocabulary, (), silent).graph(grammar).save(tmp_path / "g")
    linked, flat = asr.Graph.load(tmp_path / "g"), vocabulary.cascade(grammar, model).compile()
    assert linked.parts.keys() == {"a", "b"} and not flat.parts
    scores = random.normal(0, 3, (30, 30)).astype(np.float32)
    ours, theirs = (decode(graph, scores, lattice_beam=5.0) for graph in (linked, flat))
    assert ours.finish().complete == theirs.finish().complete
    if theirs.finish().complete:
        found = [{tuple(path.words): path.cost for path in one.lattice().nbest(300)} for one in (ours, theirs)]
        for one, other in found, found[::-1]:
            best = {words: cost for words, cost in list(one.items())[:20] if cost < min(one.values()) + 4}
            assert {words: other.get(words) for words in best} == pytest.approx(best, abs=0.03)


@pytest.fixture
def compiled(monkeypatch):
    """The words of each graph that is compiled."""
    seen, real = [], Cascade.compile
    monkeypatch.setattr(
        Cascade, "compile", lambda self, **options: seen.append(set(self.words)) or real(self, **options)
    )
    return seen


def test_a_change_compiles_only_what_it_touches(compiled):
    recognizer = asr.Recognizer(
        jsgf("public <s> = turn on the <a> {a} <b> {b};", slots={"a": ["hall"], "b": ["lamp", "fan"]})
    )
    compiled.clear()
    recognizer.set_slot("a", ["attic", "zzyzx"])
    recognizer.add_words({"zzyzx": "K IH CH AH N"})
    recognizer.set_slot("b", ["light"])
    assert [words - {"<eps>"} for words in compiled] == [{"attic", "zzyzx"}] * 2 + [{"light"}]
    assert recognizer.decode(CLIP).slots == {"a": "zzyzx", "b": "light"}


@pytest.mark.parametrize("listed", [False, True])
def test_a_saved_graph_takes_other_lists_and_keeps_its_lexicon(listed, cli, write, tmp_path):
    lists = ["--slot", f"room={write('old.txt', 'attic')}"] * listed
    assert (
        cli(
            "compile", HOME, *lists, "--lexicon", write("own.dict", "zzyzx K IH CH AH N"), "-o", tmp_path / "g.wfst"
        ).code
        == 0
    )
    new = "--slot", f"room={write('new.txt', 'zzyzx -> galley')}"
    assert cli("decode", tmp_path / "g.wfst", CLIP, *new, "--json").json[0]["slots"] == CLIP_SLOTS | {"room": "galley"}
    assert cli("parse", tmp_path / "g.wfst", "turn on the zzyzx light", *new).code == 0
    assert "compile it again" in cli("decode", ROOT / "tests/data/graph-v1.wfst", CLIP, *new).err


def test_a_large_rule_that_is_used_often_is_compiled_once(gmm):
    names = " | ".join(["kitchen", *[word for word in gmm.lexicon if word.isalpha() and word[0] == "b"][:1_200]])
    once, often = (
        asr.Recognizer(jsgf(f"public <s> = {rules}; <n> = {names};"))
        for rules in (
            "turn on the <n> {n} light",
            "turn on the <n> {n} light | <n> is off | stop <n> now | open <n> door",
        )
    )
    assert not once.graph.parts and len(often.graph.sites) == 4 and len(often.graph.parts) == 1
    assert len(often.graph.network.records) < len(once.graph.network.records)
    assert often.decode(CLIP).slots == {"n": "kitchen"}


@pytest.fixture
def small_model(tmp_path):
    write_arpa(
        train_ngrams(Text.from_sentences(["the kitchen", "turn on the hall", "a light"])), tmp_path / "small.arpa"
    )
    return tmp_path / "small.arpa"


@pytest.mark.parametrize(
    ("rule", "slots"),
    [
        ("turn on <DICTATION> {a} light", {"a": "the kitchen"}),
        ("<DICTATION> {a} kitchen light", {"a": "turn on the"}),
        ("turn on <DICTATION> {a}", {"a": "the kitchen light"}),
        ("<DICTATION> {a} the kitchen <DICTATION> {b}", {"a": "turn on", "b": "light"}),
        ("open <DICTATION> {a} door", {}),
        ("turn on the kitchen light <DICTATION> {a}", {}),
    ],
)
def test_free_speech_stands_anywhere(rule, slots, small_model, tmp_path):
    grammar = jsgf(f"public <s> = {rule};", slots={"DICTATION": small_model})
    asr.Recognizer(grammar).graph.save(tmp_path / "g.wfst")
    recognizer = asr.Recognizer(tmp_path / "g.wfst")
    result, stream = recognizer.decode(CLIP), recognizer.stream()
    live = stream.feed(np.pad(read_audio(CLIP, RATE), RATE)) + stream.finish()
    assert result.slots == grammar.parse(CLIP_TEXT).slots == slots and result.ok == bool(slots)
    assert [one.slots for one in live if one.ok] == [slots] * bool(slots)
    assert {name: " ".join(word.word for word in result.words if word.slot == name) for name in slots} == slots


def test_free_speech_in_srgs_and_in_templates(write):
    srgs = asr.parse_grammar("#ABNF 1.0;\nlanguage en; root $a; $a = play $<builtin:grammar/dictation>;")
    wild = "lists: {song: {wildcard: true}}\nintents: {Play: {data: [{sentences: ['play {song} now']}]}}"
    assert srgs.parse("play it again").slots == {"dictation": "it again"}
    assert asr.read_grammar(write("a.yaml", wild)).parse("play it again now").slots == {"song": "it again"}


def test_free_speech_does_not_hide_readings_that_sound_the_same(small_model):
    slots = {"DICTATION": small_model, "room": [("kitchen", "upstairs"), ("kitchen", "downstairs")]}
    recognizer = asr.Recognizer(jsgf("public <s> = turn on the <room> {room} <DICTATION> {x};", slots=slots))
    assert recognizer.decode(CLIP).reason == "ambiguous" and list(recognizer.cascade().sound_alikes())
    with pytest.raises(asr.AsrError, match="not one transducer"):
        recognizer.cascade().fst("HCLG")


def test_passing_through_a_saved_graph_loses_no_setting(tmp_path):
    asr.Recognizer(HOME, wake="hey you", lexicon={"xq": "K IH CH AH N"}).graph.save(saved := tmp_path / "g.wfst")
    recognizer = asr.Recognizer(HOME, lexicon={"zzq": "K IH CH AH N"})
    recognizer.set_grammar(saved, slots={"room": {"xq": "new"}})
    assert recognizer.graph.grammar.parse("hey you turn on the xq light").slots["room"] == "new"
    recognizer.set_grammar(saved)
    recognizer.set_grammar(HOME, slots={"room": ["zzq"]})
    assert recognizer.graph.grammar.wake == "hey you" and not recognizer.graph.parts["room"].guessed


def test_favoured_phrases_outlast_a_swap(small_model):
    grammar = jsgf("public <s> = turn on <a>;", slots={"a": small_model})
    recognizer = asr.Recognizer(grammar, favour=["scullery"])
    recognizer.set_slot("a", ["hall"])
    recognizer.set_slot("a", small_model)
    assert all("scullery" in one.graph.parts["a"].words for one in (recognizer, recognizer.with_grammar(grammar)))


@pytest.mark.parametrize("values", [None, 5, b"abc", [None], [()]])
def test_what_is_no_list_is_refused(values, home):
    with pytest.raises(asr.AsrError, match="list"):
        home.set_slot("room", values)
