"""Worked examples from the textbooks the real compiler and decoder."""

import itertools
import math

import numpy as np
import pytest
from helpers import cascade_of, decode, graph_of, jsgf, plain_acoustics

import wfst_asr as asr
from wfst_asr.acoustic.discrete import DiscreteOutputs
from wfst_asr.decoder.forward import forward, forward_backward
from wfst_asr.fst.openfst import compose, to_fst, to_table
from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.read import phrase_grammar
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text
from wfst_asr.phones import Position
from wfst_asr.train.forced import best_states, transcript_network

# Russell and Norvig's HMM for the phone [m]: onset, mid and end, over the codes C1 to C7.
STAY = np.array([0.3, 0.9, 0.4])
OUTPUTS = np.array([[0.5, 0.2, 0.3, 0, 0, 0, 0], [0, 0, 0.2, 0.7, 0.1, 0, 0], [0, 0, 0, 0.1, 0, 0.5, 0.4]])
M = plain_acoustics({"m": 3}, STAY)


def m_graph():
    return cascade_of(phrase_grammar(["m"]), M, asr.Lexicon({"m": "m"})).compile()


def heard(*codes):
    with np.errstate(divide="ignore"):
        outputs = DiscreteOutputs(np.ones(1), np.arange(1.0, 8)[:, None], np.log(OUTPUTS.T).astype(np.float32))
    return outputs.for_units(np.arange(3))(outputs.prepared(np.array(codes, float)[:, None]))


def test_the_probability_of_c3_c5_c6():
    assert math.exp(-decode(m_graph(), heard(3, 5, 6)).finish().cost) == pytest.approx(0.00063, rel=1e-4)
    assert math.exp(forward(m_graph().network, heard(3, 5, 6))) == pytest.approx(0.00063, rel=1e-4)


def test_onset_mid_mid_beats_onset_onset_mid():
    scores = heard(1, 3, 4)
    scores[2, 2] = -np.inf
    assert math.exp(-decode(m_graph(), scores).partial().cost) == pytest.approx(0.0441, rel=1e-4)
    scores[1, 1] = -np.inf
    assert math.exp(-decode(m_graph(), scores).partial().cost) == pytest.approx(0.02205, rel=1e-4)


def test_the_best_path_for_c1_c3_c4_c6():
    scores = heard(1, 3, 4, 6)
    assert math.exp(-decode(m_graph(), scores).finish().cost) == pytest.approx(0.001323, rel=1e-4)
    assert best_states(m_graph().network, lambda: [scores], 1.0).unit_by_frame().tolist() == [0, 1, 1, 2]


def test_the_forward_probability_is_the_sum_over_all_state_paths():
    codes, total, visits = np.array([3, 3, 5, 5, 6, 6]), 0.0, np.zeros((6, 3))
    for path in map(np.array, itertools.product(range(3), repeat=6)):
        if path[0] == 0 and path[-1] == 2 and set(np.diff(path)) <= {0, 1}:
            chance = (
                np.where(np.diff(path, append=3), 1 - STAY[path], STAY[path]).prod() * OUTPUTS[path, codes - 1].prod()
            )
            total += chance
            visits[np.arange(6), path] += chance
    found = forward_backward(m_graph().network, heard(*codes))
    assert math.exp(found.log_likelihood) == pytest.approx(total, rel=1e-4)
    assert found.posteriors == pytest.approx(visits / total, abs=1e-4)
    assert found.stays == pytest.approx(visits.sum(axis=0) / total - 1, abs=1e-4)


def units_of(model, text):
    """The units of the path through the compiled graph that has no silence."""
    words = text.split()
    network = transcript_network(words, [model.lexicon[word][:1] for word in words], model.acoustics)
    frames = 3 * sum(len(model.lexicon[word][0].phones) for word in words)
    return (
        best_states(network, lambda: [np.zeros((frames, len(network.units)))], 1.0)
        .unit_by_frame()
        .reshape(-1, 3)
        .tolist()
    )


def test_drama_between_silences(gmm):
    tying, phones = gmm.acoustics.tying, gmm.acoustics.phones
    triphones = [("SIL", "D", "R"), ("D", "R", "AA"), ("R", "AA", "M"), ("AA", "M", "AH"), ("M", "AH", "SIL")]
    positions = [Position.BEGIN, *[Position.INTERNAL] * 3, Position.END]
    labels = [phones.label(phone, position) for (_, phone, _), position in zip(triphones, positions, strict=True)]
    hmms = [
        tying.hmm_of[phones.index[left], label, phones.index[right]]
        for (left, _, right), label in zip(triphones, labels, strict=True)
    ]
    assert units_of(gmm, "drama") == gmm.acoustics.topology.hmms[hmms, :3].tolist()
    assert min(hmms) >= len(phones.names)  # none fell back to a plain phone

    word = ArcTable.build(start=0, final=[*[np.inf] * 5, 0], source=range(5), target=range(1, 6), input=labels)
    c = asr.Recognizer(["drama"], model=gmm).cascade().fst("C")
    assert (to_table(compose(c, to_fst(word)).topsort()).arcs["input"] - 1).tolist() == hmms


def test_the_t_of_got_depends_on_the_next_word(gmm):
    alone, joined = units_of(gmm, "got"), units_of(gmm, "got you")
    assert alone[:2] == joined[:2]
    assert alone[2] != joined[2]


def test_joining_words_directly_or_through_collector_states_scores_the_same(write):
    stay, bigram = np.array([0.6, 0.3, 0.5, 0.7]), np.array([[0.2, 0.8], [0.6, 0.4]])
    arcs = [(0, 1, 1, 1, 0.5), (0, 3, 3, 2, 0.5), (1, 2, 2, 0, 1 - stay[0]), (3, 4, 4, 0, 1 - stay[2])]
    arcs += [(state, state, state, 0, stay[state - 1]) for state in range(1, 5)]
    arcs += [
        (2 * v + 2, 2 * w + 1, 2 * w + 1, w + 1, (1 - stay[2 * v + 1]) * bigram[v, w]) for v in (0, 1) for w in (0, 1)
    ]
    source, target, unit, word, chance = zip(*arcs, strict=True)
    final = [np.inf, np.inf, -math.log(1 - stay[1]), np.inf, -math.log(1 - stay[3])]
    direct = ArcTable.build(
        start=0, final=final, source=source, target=target, input=unit, output=word, cost=-np.log(chance)
    )
    words = "T 0 1 .5 help\nT 0 2 .5 me\nT 1 1 .2 help\nT 1 2 .8 me\nT 2 1 .6 help\nT 2 2 .4 me"
    fsg = f"FSG_BEGIN\nN 4\nS 0\nF 3\n{words}\nT 1 3 1\nT 2 3 1\nFSG_END"
    acoustics, lexicon = plain_acoustics({"help": 2, "me": 2}, stay), asr.Lexicon({"help": "help", "me": "me"})
    collected = cascade_of(asr.read_grammar(write("two.fsg", fsg)), acoustics, lexicon).compile()
    joined = graph_of(direct, 5, ["<eps>", "help", "me"])
    complete = 0
    for states in itertools.product(range(4), repeat=5):
        scores = np.where(np.array(states)[:, None] == range(5), 0, -np.inf)
        one, other = decode(joined, scores).finish(), decode(collected, scores).finish()
        assert one.complete == other.complete
        if one.complete:
            complete += 1
            assert (one.words, one.cost) == (other.words, pytest.approx(other.cost, abs=1e-3))
    assert complete == 24


def spoken(acoustics, phones):
    return np.where(
        np.array([acoustics.phones.index[phone] for phone in phones.split()])[:, None]
        == range(acoustics.topology.unit_count),
        0,
        -99,
    )


def test_the_two_tomatoes_differ_by_ln_4():
    acoustics, lexicon = plain_acoustics(dict.fromkeys("T AH M EY AA OW".split(), 1), [0.5] * 6), asr.Lexicon()
    lexicon.add("tomato", "T AH M EY T OW", 0.8)
    lexicon.add("tomato", "T AH M AA T OW", 0.2)
    graph = cascade_of(phrase_grammar(["tomato"]), acoustics, lexicon).compile()
    ey, aa = (decode(graph, spoken(acoustics, f"T AH M {vowel} T OW")).finish().cost for vowel in ("EY", "AA"))
    assert aa - ey == pytest.approx(math.log(4), abs=1e-4)


@pytest.mark.parametrize(("common", "rare"), [("ate", "eight"), ("eight", "ate")])
def test_the_language_model_decides_between_homophones(common, rare):
    acoustics = plain_acoustics(dict.fromkeys("EY T DH AH B N".split(), 1), [0.5] * 6)
    lexicon = asr.Lexicon({"ate": "EY T", "eight": "EY T", "the": "DH AH", "bun": "B AH N"})
    model = train_ngrams(Text.from_sentences([f"{common} the bun", rare] * 3))
    assert decode(
        cascade_of(model, acoustics, lexicon).compile(), spoken(acoustics, "EY T DH AH B AH N")
    ).finish().words == [common, "the", "bun"]


def test_homophones_and_a_word_said_as_silence_all_stay_reachable():
    acoustics, lexicon = plain_acoustics({"T": 1, "UW": 1}, [0.5] * 2), asr.Lexicon({"pause": "SIL"})
    for word, probability in ("to", 1.0), ("two", 0.5), ("too", 0.1):
        lexicon.add(word, "T UW", probability)
    graph = cascade_of(jsgf("public <s> = (to | two | too) pause;"), acoustics, lexicon).compile()
    paths = decode(graph, spoken(acoustics, "T UW SIL"), lattice_beam=5.0).lattice().nbest(9)
    assert [path.words for path in paths] == [["to", "pause"], ["two", "pause"], ["too", "pause"]]
