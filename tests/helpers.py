"""Toy models, and pynini as the oracle."""

import io
from pathlib import Path

import numpy as np
import pynini
import soundfile

import wfst_asr as asr
from wfst_asr.compiler.acoustics import Acoustics
from wfst_asr.compiler.pronouncer import Pronouncer
from wfst_asr.context import Tying
from wfst_asr.fst.openfst import compose, to_fst, to_table
from wfst_asr.fst.table import ArcTable
from wfst_asr.graph.pack import pack
from wfst_asr.hmm import Topology
from wfst_asr.phones import POSITIONS, PhoneSet, Position

ROOT = Path(__file__).parents[1]
HOME = ROOT / "grammars/home.jsgf"
CLIP = ROOT / "examples/synthetic-command.flac"
CLIP_TEXT = "turn on the kitchen light"
CLIP_SLOTS = {"state": "on", "room": "kitchen"}


def jsgf(rules, **options):
    return asr.parse_grammar(f"#JSGF V1.0;\ngrammar test;\n{rules}", **options)


def quiet(seconds):
    return np.random.default_rng(0).normal(0, 3e-4, round(seconds * 16_000)).astype(np.float32)


def listen(recognizer, *parts):
    stream = recognizer.stream()
    return stream.feed(np.concatenate([quiet(0.5), *parts, quiet(2)])) + stream.finish()


def accepts(grammar, *sentences):
    return [grammar.parse(sentence).ok for sentence in sentences]


def random_acoustics(random, left=True, right=True):
    """Four phones and silence, with HMMs of one to three states that are tied at random."""
    phones = PhoneSet(("a", "b", "SIL", "c", "d"), ("SIL",))
    hmms = np.full((5, 4, 3), -1)
    for phone in range(5):
        length = random.integers(1, 4)
        hmms[phone, :, :length] = 6 * phone + 2 * np.arange(length) + random.integers(2, size=(4, length))
    table = 4 * np.arange(5)[:, None, None] + random.integers(
        4, size=(5 if left else 1, 5, POSITIONS, 5 if right else 1)
    )
    table[:, :, Position.FILLER] = 4 * np.arange(5)[:, None]
    table = np.pad(table.reshape(len(table), 5 * POSITIONS, -1), ((0, 0), (1, 0), (0, 0))).astype(np.int32)
    topology = Topology.left_to_right(hmms.reshape(-1, 3), random.uniform(0.2, 0.8, 30))
    return Acoustics(Tying(phones, table), topology, {"SIL": 0.7}, word_cost=0.3)


def random_lexicon(random, words):
    """Short pronunciations, so that homophones and prefixes abound."""
    lexicon = asr.Lexicon()
    for word in words:
        for _ in range(random.integers(1, 3)):
            lexicon.add(word, random.choice(list("abcd"), random.integers(1, 4)).tolist(), random.uniform(0.2, 1))
    return lexicon


def cascade_of(language, acoustics, lexicon):
    return asr.Cascade.of(language, acoustics, Pronouncer(lexicon))


def plain_acoustics(states, stay):
    """Whole-word or monophone HMMs with no silence: `states` maps each name to its number of states."""
    names, hmms, unit = (*states, "SIL"), [], 0
    for count in [*states.values(), 1]:
        hmms.append([*range(unit, unit + count), *[-1] * (max(states.values()) - count)])
        unit += count
    return Acoustics(
        Tying.monophones(PhoneSet(names, ("SIL",))), Topology.left_to_right(np.array(hmms), [*stay, 0.5]), {}
    )


def graph_of(table, units, words):
    return asr.Graph(pack(table, units, len(words), np.zeros(0, int)), words)


def decode(graph, scores, **options):
    decoder = asr.Decoder(graph, asr.SearchOptions(**{"beam": np.inf, "max_active": 10**6} | options))
    decoder.advance(scores)
    return decoder


def through(scores, fst):
    """scores ∘ fst, as an acceptor of words."""
    frame, unit = np.indices(scores.shape).reshape(2, -1)
    final = np.r_[np.full(len(scores), np.inf), 0]
    trellis = ArcTable.build(start=0, final=final, source=frame, target=frame + 1, input=unit + 1, cost=-scores.ravel())
    return compose(to_fst(trellis), fst.copy().set_input_symbols(None)).project("output")


def shortest(acceptor):
    """The labels and the cost of the best path."""
    best = to_table(pynini.shortestpath(acceptor).topsort())
    return [label for label in best.arcs["output"].tolist() if label], float(best.arcs["cost"].sum() + best.final.min())


def sentences_within(acceptor, beam):
    """The cost of each distinct label sequence within `beam` of the best."""
    paths = pynini.shortestpath(acceptor.copy().rmepsilon(), nshortest=300, unique=True, weight=beam).paths()
    found = {}
    while not paths.done():
        found[tuple(label for label in paths.olabels() if label)] = float(paths.weight())
        paths.next()
    return found


def dialled(keys, rate=16_000, seconds=0.07, pause=0.07, levels=(-12, -10), off=(0, 0)):
    """DTMF, from Q.23's table. The levels are each tone's peak in dB of full scale, and `off` its error in percent."""
    time, parts = np.arange(round(seconds * rate)) / rate, []
    for row, column in (divmod("123A456B789C*0#D".index(key), 4) for key in keys):
        hertz = np.array([(697, 770, 852, 941)[row], (1209, 1336, 1477, 1633)[column]]) * (1 + np.array(off) / 100)
        parts += [
            10 ** (np.array(levels) / 20) @ np.sin(2 * np.pi * np.outer(hertz, time)),
            np.zeros(round(pause * rate)),
        ]
    return np.concatenate(parts).astype(np.float32)


def companded(samples, subtype="ULAW"):
    """G.711, by libsndfile."""
    soundfile.write(file := io.BytesIO(), samples, 8_000, subtype, format="RAW")
    return file.getvalue()
