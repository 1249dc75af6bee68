import numpy as np
import pynini
import pytest
from helpers import cascade_of, decode, jsgf, random_acoustics, random_lexicon, sentences_within, shortest, through

import wfst_asr as asr
from wfst_asr.compiler import stages
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text


def system(seed, language=None, frames=14):
    random = np.random.default_rng(seed)
    cascade = cascade_of(
        language or jsgf("public <s> = (u | v | w | x)+;"), random_acoustics(random), random_lexicon(random, "uvwx")
    )
    return cascade, random.normal(0, 2, (frames, 30)).astype(np.float32)


def trigram(seed):
    random = np.random.default_rng(seed)
    return train_ngrams(
        Text.from_sentences(" ".join(random.choice(list("uvwx"), 4, p=[0.5, 0.3, 0.1, 0.1])) for _ in range(30))
    )


@pytest.mark.parametrize("seed", range(12))
def test_a_lattice_holds_every_sentence_within_its_beam_at_its_true_cost(seed):
    cascade, scores = system(seed)
    expected = sentences_within(through(scores, cascade.fst("HCLG")), 2.9)
    paths = decode(cascade.compile(), scores, lattice_beam=3.0).lattice().nbest(1000)
    found = {tuple(map(cascade.words.index, path.words)): path.cost for path in paths}
    assert len(found) == len(paths)
    assert [path.cost for path in paths] == pytest.approx(sorted(found.values()), abs=1e-4)
    assert {sentence: found.get(sentence) for sentence in expected} == pytest.approx(expected, abs=2e-3)


def test_graph_and_acoustic_costs_are_kept_apart():
    cascade, scores = system(1)
    graph = cascade.compile()
    decoder = decode(graph, scores, lattice_beam=3.0)
    plain, shifted = decoder.lattice().nbest(5), decode(graph, scores - 1, lattice_beam=3.0).lattice().nbest(5)
    for one, other in zip(plain, shifted, strict=True):
        assert other.acoustic_cost - one.acoustic_cost == pytest.approx(len(scores), abs=1e-3)
        assert other.cost - other.acoustic_cost == pytest.approx(one.cost - one.acoustic_cost, abs=1e-3)
    assert [span[:3] for span in plain[0].spans] == [span[:3] for span in decoder.finish().spans]


def test_posteriors_add_up_to_one_in_every_frame_and_match_openfst():
    cascade, scores = system(2)
    lattice = decode(cascade.compile(), scores, lattice_beam=5.0).lattice()
    starts, ends = lattice.frames[lattice.edges["source"]], lattice.frames[lattice.edges["target"]]
    for frame in range(len(scores)):
        assert lattice.posteriors[(starts <= frame) & (frame < ends)].sum() == pytest.approx(1, abs=1e-4)
    remaining = [
        float(cost)
        for cost in pynini.shortestdistance(pynini.arcmap(lattice.to_fst(), map_type="to_log"), reverse=True)
    ]
    first = lattice.edges[0]
    assert lattice.posteriors[0] == pytest.approx(
        np.exp(remaining[0] - first["graph"] - first["acoustic"] - remaining[first["target"]]), abs=1e-3
    )
    assert shortest(lattice.to_fst())[1] == pytest.approx(lattice.pruned(1.0).best().cost, abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_a_small_first_pass_rescored_costs_what_the_whole_trigram_does(seed, monkeypatch):
    monkeypatch.setattr(stages, "WHOLE_MODEL_NGRAMS", 0)
    monkeypatch.setattr(stages, "FIRST_PASS_BIGRAMS", 5)
    monkeypatch.setattr("wfst_asr.lexicon.table._TIE_BREAK", 0)  # the oracle has one sentence, and so no homophones
    model = trigram(seed)
    cascade, scores = system(seed, model, frames=9)
    graph = cascade.compile()
    assert graph.language_model.order == 2 and graph.full_model is model
    lattice = (
        decode(graph, scores, lattice_beam=40.0).lattice().rescored(model, replacing=graph.language_model, beam=np.inf)
    )
    for path in lattice.nbest(4):
        alone = system(seed, asr.parse_grammar(f"public <s> = {' '.join(path.words) or '<NULL>'};"))[0]
        sound = shortest(through(scores, alone.fst("HCLG")))[1]
        assert path.cost == pytest.approx(sound + model.sentence_cost(path.words), abs=2e-3)


def test_rescoring_with_another_model_adds_its_costs():
    cascade, scores = system(3, frames=8)
    lattice, model = decode(cascade.compile(), scores, lattice_beam=4.0).lattice(), trigram(0)
    expected = {tuple(path.words): path.cost + model.sentence_cost(path.words) for path in lattice.nbest(5000)}
    rescored = lattice.rescored(model, replacing=None, beam=np.inf).nbest(5000)
    assert {tuple(path.words): path.cost for path in rescored} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("frames", [500, 2_000])
def test_a_lattice_of_sound_that_fits_everything_is_bounded_for_each_frame(frames, monkeypatch):
    monkeypatch.setattr("wfst_asr.decoder.decoder._RECORDS_WORTH_THINNING", 0)  # so that the search thins too
    random, words = np.random.default_rng(0), [f"w{letter}{other}" for letter in "abcdefghij" for other in "abcdefghij"]
    model = train_ngrams(Text.from_sentences(" ".join(random.choice(words, 6)) for _ in range(300)))
    graph = cascade_of(model, random_acoustics(random), random_lexicon(random, words)).compile()
    scores = random.normal(0, 0.1, (frames, 30))
    scores[:, 12:18] -= 5  # silence
    decoder = decode(graph, scores, beam=12.0, max_active=1_000, lattice_beam=8.0)
    lattice = decoder.lattice()
    assert lattice.best().cost == pytest.approx(decoder.finish().cost, rel=1e-5) and len(lattice.nbest(20)) == 20
    assert len(lattice.edges) < 30 * frames  # with no bound, it has 78
    assert len(lattice.rescored(model, replacing=None).edges) < 30 * frames
