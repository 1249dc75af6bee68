import numpy as np
import pytest
from helpers import cascade_of, decode, graph_of, jsgf, random_acoustics, random_lexicon, shortest, through

import wfst_asr as asr
from wfst_asr.decoder import decoder as decoder_module
from wfst_asr.fst.openfst import to_fst
from wfst_asr.fst.table import ArcTable

WORDS = ["<eps>", "u", "v", "w", "x"]


def random_transducer(random, states=12, arcs=50):
    source, target = random.integers(states, size=(2, arcs))
    silent = (random.random(arcs) < 0.3) & (source < target)
    return ArcTable.build(
        start=0,
        final=np.where(random.random(states) < 0.3, random.random(states), np.inf),
        source=source,
        target=target,
        input=np.where(silent, 0, random.integers(1, 7, arcs)),
        output=random.integers(1, 5, arcs) * (random.random(arcs) < 0.4),
        cost=random.uniform(-0.5, 3, arcs),
    )


def word_loop(seed):
    random = np.random.default_rng(seed)
    graph = cascade_of(
        jsgf("public <s> = (u | v | w | x)+;"), random_acoustics(random), random_lexicon(random, "uvwx")
    ).compile()
    return graph, random.normal(0, 3, (300, 30)).astype(np.float32)


@pytest.mark.parametrize("seed", range(40))
def test_an_unpruned_search_finds_pyninis_shortest_path(seed):
    random = np.random.default_rng(seed)
    table, scores = random_transducer(random), random.normal(0, 2, (random.integers(0, 25), 6)).astype(np.float32)
    labels, cost = shortest(through(scores, to_fst(table)))
    path = decode(graph_of(table, 6, WORDS), scores).finish()
    assert path.complete == np.isfinite(cost)
    if path.complete:
        assert path.cost == pytest.approx(cost, abs=1e-3)
        assert path.words == [WORDS[label] for label in labels]


@pytest.mark.parametrize(
    "options", [{}, {"beam": 6.0}, {"beam": 30.0, "max_active": 20}, {"beam": 9.0, "lattice_beam": 3.0}]
)
def test_neither_chunking_nor_buffer_sizes_change_the_result(options, monkeypatch):
    graph, scores = word_loop(1)
    whole = decode(graph, scores, **options).finish()
    monkeypatch.setattr(decoder_module, "_FIRST_TOKENS", 2)
    monkeypatch.setattr(decoder_module, "_FIRST_RECORDS", 2)
    decoder = decode(graph, scores[:0], **options)
    for block in np.split(scores, [1, 1, 2, 50, 51, 200]):
        decoder.advance(block)
        decoder.finish()
    assert decoder.finish() == whole


def test_pruning_loses_paths_but_never_invents_one():
    graph, scores = word_loop(2)
    exact = decode(graph, scores).partial().cost
    assert decode(graph, scores, beam=40.0).partial().cost == pytest.approx(exact)
    assert decode(graph, scores, beam=1.0).partial().cost > exact + 1
    assert decode(graph, scores, beam=40.0, max_active=2).partial().cost > exact + 1


@pytest.mark.parametrize("seed", range(5))
def test_settled_words_never_change(seed):
    graph, scores = word_loop(seed)
    decoder, settled = decode(graph, scores[:0], beam=12.0), ()
    for block in np.split(scores, 60):
        decoder.advance(block)
        assert decoder.partial().spans[: len(settled)] == settled
        settled = decoder.partial().spans[: decoder.settled()]
    assert len(settled) > len(decoder.partial().spans) / 2


@pytest.mark.parametrize("delay", [0, 4, 15])
def test_a_delay_forces_the_decision(delay):
    graph, scores = word_loop(3)
    decoder = decode(graph, scores[:0], delay=delay)
    for frame in range(1, 120):
        decoder.advance(scores[frame - 1 : frame])
        assert decoder.settled() >= sum(span.end <= frame - delay - 1 for span in decoder.partial().spans)
    assert decoder.settled() > 3


def test_history_stays_small_through_hours_of_silence():
    graph, scores = word_loop(4)
    scores[:] = -50
    scores[:, 12:18] = 0
    decoder = decode(graph, scores, beam=200.0)
    for _ in range(400):
        decoder.advance(scores)
    assert len(decoder._space.history.crossings) <= 1 << 15


@pytest.mark.parametrize(
    "scores", [np.zeros(30), np.zeros((4, 31)), np.full((4, 30), np.nan), np.full((4, 30), np.inf)]
)
def test_bad_scores_are_refused(scores):
    with pytest.raises(asr.AsrError, match="scores"):
        decode(word_loop(0)[0], scores)


def test_impossible_scores_end_every_path():
    decoder = decode(word_loop(0)[0], np.full((4, 30), -np.inf), lattice_beam=2.0)
    assert not decoder.finish().complete
    assert decoder.lattice().best().words == []
