import re

import numpy as np
import pynini
import pytest
from helpers import (
    CLIP,
    CLIP_TEXT,
    ROOT,
    cascade_of,
    decode,
    jsgf,
    random_acoustics,
    random_lexicon,
    sentences_within,
    shortest,
    through,
)

import wfst_asr as asr
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.fst.openfst import compose, to_fst, to_table
from wfst_asr.lexicon.graphemes import GraphemeLexicon
from wfst_asr.lexicon.pieces import Pieces
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text

LANGUAGES = {
    "rules": lambda: jsgf("public <a> = /3/ u [v] (w | x)* | /1/ x x; public <b> = <NULL> | v+ u;"),
    "garbage": lambda: jsgf("public <a> = u <GARBAGE> v;"),
    "trigram": lambda: train_ngrams(Text.from_sentences(["u v w", "u v x", "w", "x x u v", "v u"])),
}


def assert_same_paths(graph, fst, scores):
    """Each has the other's best sentences for these scores, at the same costs."""
    packed = to_fst(graph.network.transducer())
    for one, other in (fst, packed), (packed, fst):
        expected = dict(list(sentences_within(through(scores, one), 4.0).items())[:30])
        found = sentences_within(through(scores, other), 4.1)
        assert expected and {sentence: found.get(sentence) for sentence in expected} == pytest.approx(
            expected, abs=5e-3
        )
    assert decode(graph, scores).finish().cost == pytest.approx(min(expected.values()), abs=5e-3)


def random_rules(random, depth=3):
    if not depth:
        return random.choice(list("uvwx"))
    one, other = random_rules(random, depth - 1), random_rules(random, random.integers(depth))
    return random.choice([f"{one} {other}", f"(/2/ {one} | /1/ {other})", f"[{one}] {other}", f"({one})+ {other}"])


@pytest.mark.parametrize("seed", range(20))
def test_the_fast_compiler_and_pynini_give_the_same_weighted_language(seed):
    """A random path of either, with its units and words, costs the same at best in both. So does what pynini packs."""
    random = np.random.default_rng(seed)
    acoustics = random_acoustics(random, *random.integers(3, size=2) > 0)
    cascade = cascade_of(jsgf(f"public <s> = {random_rules(random)};"), acoustics, random_lexicon(random, "uvwx"))
    graphs = cascade.compile(), cascade.replace(L=cascade.fst("L")).compile()
    fsts = [to_fst(table) for table in (to_table(cascade.fst("HCLG")), *(one.network.transducer() for one in graphs))]
    for fst in fsts:
        for draw in range(6):
            path = pynini.arcmap(pynini.randgen(fst, seed=1 + 100 * seed + draw, max_length=10**5), map_type="rmweight")
            units, words = (path.copy().project(side).rmepsilon() for side in ("input", "output"))
            best = [compose(compose(units, other), words) for other in fsts]
            assert all(one.num_states() for one in best)
            assert [shortest(one)[1] for one in best] == pytest.approx([shortest(best[0])[1]] * 3, abs=0.01)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("context", [(True, True), (True, False), (False, False)], ids=["tri", "di", "mono"])
@pytest.mark.parametrize("language", LANGUAGES)
def test_the_optimised_graph_equals_the_naive_composition(language, context, seed):
    random = np.random.default_rng(seed)
    cascade = cascade_of(LANGUAGES[language](), random_acoustics(random, *context), random_lexicon(random, "uvwx"))
    assert_same_paths(cascade.compile(), cascade.fst("HCLG"), random.normal(0, 3, (20, 30)).astype(np.float32))


def test_it_does_so_with_the_english_model_too(gmm):
    cascade = asr.Recognizer(jsgf("public <s> = (got | read | red) [you] (to | two);"), model=gmm).cascade()
    scores = np.random.default_rng(0).normal(0, 3, (30, 5126)).astype(np.float32)
    assert_same_paths(cascade.compile(), cascade.fst("HCLG"), scores)


def ctc_cascade(language):
    pieces = Pieces(("<pad>", "<s>", "|", "A", "B"), 0)
    return cascade_of(language, Acoustics.of_pieces(pieces), GraphemeLexicon(pieces))


@pytest.mark.parametrize("seed", range(3))
def test_ctc_goes_through_the_same_compiler(seed):
    cascade = ctc_cascade(train_ngrams(Text.from_sentences(["a aab", "ab a"])))
    assert_same_paths(
        cascade.compile(), cascade.fst("HCLG"), np.random.default_rng(seed).normal(0, 3, (10, 5)).astype(np.float32)
    )


@pytest.mark.parametrize(("frames", "word"), [("AAB|", "ab"), ("A-AB|", "aab"), ("--A--BB-||--", "ab")])
def test_ctc_collapses_repeats_and_needs_a_blank_between_doubled_letters(frames, word):
    scores = np.where(np.array(list(frames))[:, None] == list("-?|AB"), 0, -50).astype(np.float32)
    graph = ctc_cascade(jsgf("public <s> = ab | aab;")).compile()
    for options in {}, {"blank": 0}:
        path = decode(graph, scores, **options).finish()
        assert (path.words, path.acoustic_cost) == ([word], 0)


@pytest.mark.parametrize("stage", "HCLG")
def test_each_stage_can_be_written_read_back_and_replaced(stage, tmp_path):
    random = np.random.default_rng(5)
    cascade = cascade_of(LANGUAGES["rules"](), random_acoustics(random), random_lexicon(random, "uvwx"))
    cascade.write(stage, tmp_path / "stage.fst")
    stored = pynini.Fst.read(str(tmp_path / "stage.fst"))
    assert stored.input_symbols().find(0) == stored.output_symbols().find(0) == "<eps>"
    dearer = to_table(stored)
    dearer.final[:] += 2.5
    scores = random.normal(0, 3, (20, 30)).astype(np.float32)
    before, after = (
        decode(one.compile(), scores).finish() for one in (cascade, cascade.replace(**{stage: to_fst(dearer)}))
    )
    assert after.cost == pytest.approx(before.cost + 2.5, abs=1e-3)
    assert after.cost == pytest.approx(shortest(through(scores, cascade.fst("HCLG")))[1] + 2.5, abs=1e-3)


def own_fst(text):
    """From lines of source, target, input and output, numbering each side's symbols as they come."""
    fst, inputs, outputs = pynini.Fst(), pynini.SymbolTable(), pynini.SymbolTable()
    inputs.add_symbol("<eps>"), outputs.add_symbol("<eps>"), fst.add_states(20)
    for source, *rest in map(str.split, text.split(",")):
        if rest:
            fst.add_arc(
                int(source), pynini.Arc(inputs.add_symbol(rest[1]), outputs.add_symbol(rest[2]), 0, int(rest[0]))
            )
        else:
            fst.set_final(int(source))
    return fst.set_start(0).connect().set_input_symbols(inputs).set_output_symbols(outputs)


OWN_G = "0 1 stop stop, 0 1 turnon TURN_ON, 1 3 #0 <eps>, 3 2 thekitchenlight kitchen, 2"
OWN_L = ", ".join(
    [
        "0 0 sil <eps>, 0 1 DH thekitchenlight",
        *(f"{at} {(at + 1) % 10} {phone} <eps>" for at, phone in enumerate("AH0 K IH1 CH AH N L AY1 T".split(), 1)),
        "0 10 T turnon, 10 11 ER <eps>, 11 12 N <eps>, 12 13 AA <eps>, 13 14 N <eps>, 14 0 #1 <eps>",
        "0 15 S STOP, 15 16 T <eps>, 16 17 AA <eps>, 17 0 P <eps>, 0",
    ]
)


def test_a_users_own_l_and_g_are_matched_by_their_symbols():
    cascade = asr.Recognizer(["yes", "no"]).cascade()
    for stages in {"L": own_fst(OWN_L), "G": own_fst(OWN_G)}, {"G": own_fst(OWN_G)}:
        assert asr.Recognizer(cascade.replace(**stages).compile()).decode(CLIP).text == "TURN_ON kitchen"
    only_l = asr.Recognizer(["stop", "turnon thekitchenlight"]).cascade().replace(L=own_fst(OWN_L))
    assert asr.Recognizer(only_l.compile()).decode(CLIP).text == "turnon thekitchenlight"


@pytest.mark.parametrize(
    ("stage", "text", "message"),
    [
        ("L", "0 0 QQ yes, 0", "L's input symbol 'QQ'"),
        ("L", "0 0 N no, 0", "G's word 'yes'"),
        ("G", "0 1 打开 打开, 1", "no pronunciation for '打开'"),
        ("C", "0 0 Y#none Y_B, 0", "C's input symbol 'Y#none'"),
        ("H", "0 0 pdf7 SIL#0, 0", "H's input symbol 'pdf7'"),
    ],
)
def test_a_symbol_that_cannot_be_matched_is_named(stage, text, message, gmm):
    with pytest.raises(asr.AsrError, match=message):
        asr.Recognizer(["yes"], model=gmm).cascade().replace(**{stage: own_fst(text)}).compile()


def test_what_pynini_composes_is_packed_small_with_its_self_loops_implied(home):
    cascade = home.cascade()
    fast, composed = (one.compile().network for one in (cascade, cascade.replace(L=cascade.fst("L"))))
    table = composed.transducer()
    assert (
        (table.sources == table.arcs["target"]).sum()
        == np.isfinite(composed.nodes["loop_cost"][composed.headers()]).sum()
        > 0
    )
    assert len(composed.headers()) < 1.5 * len(fast.headers())


def test_the_tutorial_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)), {})
    assert capsys.readouterr().out == f"{CLIP_TEXT}\n" and "kitchen" in (tmp_path / "tutorial/HCLG.dot").read_text()
