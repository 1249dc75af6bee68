import numpy as np
import pynini
import pytest
from helpers import shortest

from wfst_asr.fst.determinise import determinised
from wfst_asr.fst.draw import to_dot
from wfst_asr.fst.minimise import minimised
from wfst_asr.fst.openfst import compose, to_fst, to_table
from wfst_asr.fst.table import ArcTable
from wfst_asr.fst.trim import trimmed


def random_acceptor(seed):
    random = np.random.default_rng(seed)
    source, target = random.integers(7, size=(2, 20))
    final = np.where(random.random(7) < 0.4, 1, np.inf)
    table = ArcTable.build(
        start=0,
        final=final,
        source=source,
        target=target,
        input=random.integers(3, size=20),
        cost=random.integers(3, size=20),
    )
    return table.sorted_by(table.arcs["input"])


def cost_of(table, labels):
    line = ArcTable.build(
        start=0,
        final=[*[np.inf] * len(labels), 0],
        source=range(len(labels)),
        target=range(1, len(labels) + 1),
        input=labels,
    )
    return shortest(compose(to_fst(line), to_fst(table)))[1]


@pytest.mark.parametrize("seed", range(30))
def test_determinising_keeps_every_cost_or_gives_up(seed):
    table, random = random_acceptor(seed), np.random.default_rng(seed)
    results = [determinised(table, 100, 10_000, merge=False)]
    if exact := determinised(table, 100, 10_000):
        assert to_fst(exact).properties(pynini.I_DETERMINISTIC, True) == pynini.I_DETERMINISTIC
        results += [exact, minimised(exact)]
    for labels in (random.integers(1, 3, length) for length in range(9)):
        assert [cost_of(result, labels) for result in results] == [
            pytest.approx(cost_of(table, labels), abs=1e-3)
        ] * len(results)


def test_determinising_gives_up_on_loops_that_drift_apart():
    table = ArcTable.build(
        start=0, final=[np.inf, 0, 0], source=[0, 0, 1, 2], target=[1, 2, 1, 2], input=1, cost=[0, 0, 1, 2]
    )
    assert determinised(table, 500, 10**6) is None


@pytest.mark.parametrize("seed", range(10))
def test_arrays_survive_pynini_and_trim_as_it_does(seed):
    table = random_acceptor(seed)
    assert to_table(to_fst(table)).arcs.tolist() == table.arcs.tolist()
    assert trimmed(table).arcs.tolist() == to_table(to_fst(table).connect()).arcs.tolist()


def test_words_stay_text_in_a_drawing():
    words = ["<eps>", 'a"];x[label="\\N&lt;']
    dot = to_dot(to_fst(ArcTable.build(start=0, final=[np.inf, 0], source=[0], target=[1], input=[1]), words, words))
    assert r'0 -> 1 [label="a\"];x[label=\"\\N&amp;lt;"];' in dot


@pytest.mark.parametrize("seed", range(20))
def test_minimising_gives_what_openfst_does(seed):
    random = np.random.default_rng(seed)
    source, label = np.nonzero(random.random((8, 2)) < 0.8)
    target, cost, final = (
        random.integers(8, size=len(source)),
        random.integers(2, size=len(source)),
        random.choice([0, np.inf], 8),
    )
    table = ArcTable.build(  # three copies, crossed at random, so that there is something to merge
        start=0,
        final=np.tile(final, 3),
        source=np.r_[source, source + 8, source + 16],
        target=np.tile(target, 3) + 8 * random.integers(3, size=3 * len(source)),
        input=np.tile(label + 1, 3),
        cost=np.tile(cost, 3),
    )
    ours, encoder = to_fst(minimised(trimmed(table))), pynini.EncodeMapper("standard", True, True)
    theirs = to_fst(trimmed(table)).encode(encoder).minimize().decode(encoder)
    assert pynini.isomorphic(ours.connect(), theirs)
