import numpy as np
import pynini
import pytest
from helpers import cascade_of, decode, jsgf, random_acoustics, random_lexicon, sentences_within, shortest, through

import wfst_asr as asr
from wfst_asr.acoustic.ctc import CtcScorer
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.fst.openfst import to_fst, to_table
from wfst_asr.lexicon.spelling import Spelling
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text

LANGUAGES = {
    "rules": lambda: jsgf("public <a> = /3/ u [v] (w | x)* | /1/ x x; public <b> = <NULL> | v+ u;"),
    "garbage": lambda: jsgf("public <a> = u <GARBAGE> v;"),
    "trigram": lambda: train_ngrams(Text.from_sentences(["u v w", "u v x", "w", "x x u v", "v u"])),
}


def assert_same_paths(graph, fst, scores):
    expected = sentences_within(through(scores, fst), 4.0)
    packed = sentences_within(through(scores, to_fst(graph.network.transducer())), 4.1)
    assert expected
    assert {sentence: packed.get(sentence) for sentence in list(expected)[:30]} == pytest.approx(
        dict(list(expected.items())[:30]), abs=5e-3
    )
    assert decode(graph, scores).finish().cost == pytest.approx(min(expected.values()), abs=5e-3)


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
    tying, topology = CtcScorer("", ("<pad>", "<s>", "|", "A", "B")).structure()
    return cascade_of(language, Acoustics(tying, topology, {"<pad>": 0.0}, delimiter="|"), Spelling("AB", "|"))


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
