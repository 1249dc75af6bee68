"""Kaldi's graphs and scores. The models in tests/data were written by Kaldi's gmm-init-mono."""

import pickle

import kaldiio
import numpy as np
import pynini
import pytest
import pywrapfst
from helpers import CLIP, CLIP_TEXT, HOME, ROOT, decode, shortest, through

import wfst_asr as asr
from wfst_asr.fst.openfst import to_fst
from wfst_asr.fst.table import ArcTable
from wfst_asr.io.audio import read_audio
from wfst_asr.io.kaldi import read_transitions

WORDS = ["<eps>", "YES", "NO", "MAYBE"]
SCORES = {f"utt{seed}": np.random.default_rng(seed).normal(0, 20, (12, 4)).astype(np.float32) for seed in range(5)}


@pytest.fixture
def hclg(tmp_path):
    random = np.random.default_rng(1)
    (source, target), labels = random.integers(6, size=(2, 40)), random.integers(5, size=40)
    source, target = np.sort([source, target], axis=0)  # with no cycle of words, no two readings tie
    labels[(labels == 0) & (source == target)] = 4
    words, costs = random.integers(4, size=40) * (source < target), random.uniform(0, 1, 40)
    fst = to_fst(
        ArcTable.build(
            start=0, final=random.uniform(0, 1, 6), source=source, target=target, input=labels, output=words, cost=costs
        )
    )
    fst.write(str(tmp_path / "HCLG.fst"))
    (tmp_path / "words.txt").write_text("".join(f"{word} {label}\n" for label, word in enumerate(WORDS)))
    return fst


def expected(fst):
    best = {key: shortest(through(0.1 * scores, fst))[0] for key, scores in SCORES.items()}
    return "".join(" ".join([key, *(WORDS[label] for label in labels)]) + "\n" for key, labels in best.items())


@pytest.mark.parametrize("layout", ["vector", "const"])
@pytest.mark.parametrize(
    ("name", "options"), [("s.ark", {}), ("s.ark", {"text": True}), ("s.scp", {}), ("s.scp", {"text": True})]
)
def test_best_paths_are_openfsts(hclg, cli, tmp_path, layout, name, options):
    pywrapfst.convert(hclg, layout).write(str(tmp_path / "HCLG.fst"))
    kaldiio.save_ark(str(tmp_path / "s.ark"), SCORES, scp=str(tmp_path / "s.scp"), **options)
    assert cli("decode", tmp_path / "HCLG.fst", tmp_path / name).out == expected(hclg)


def test_transition_ids(hclg, cli, tmp_path):
    # As Kaldi's show-transitions lists them.
    assert read_transitions(ROOT / "tests/data/kaldi-hmm.mdl").tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    for name in "kaldi-chain.mdl", "kaldi-chain-text.mdl":
        assert read_transitions(ROOT / "tests/data" / name).tolist() == [0, 1, 2, 3]
    hclg.copy().relabel_pairs(ipairs=[(1, 2), (2, 3), (3, 6), (4, 7)]).write(str(tmp_path / "ids.fst"))
    kaldiio.save_ark(str(tmp_path / "s.ark"), SCORES)
    command = "decode", tmp_path / "ids.fst", f"ark:{tmp_path}/s.ark", "--words", tmp_path / "words.txt"
    assert cli(*command, "--transitions", ROOT / "tests/data/kaldi-hmm.mdl").out == expected(hclg)
    assert "--transitions" in cli(*command).err
    kaldiio.save_ark(str(tmp_path / "s.ark"), {"other": np.zeros((12, 7), np.float32)})
    assert "[frames, 4]" in cli(*command, "--transitions", ROOT / "tests/data/kaldi-hmm.mdl").err


def test_from_python(hclg):
    graph = asr.Graph.from_fst(hclg, WORDS)
    labels, cost = shortest(through(SCORES["utt0"], hclg))
    path = decode(graph, SCORES["utt0"]).finish()
    assert (path.words, path.cost) == ([WORDS[label] for label in labels], pytest.approx(cost, abs=1e-3))
    assert asr.Recognizer(graph, acoustic_scale=1).decode_scores(SCORES["utt0"]).text.split() == path.words


def test_a_path_that_does_not_reach_the_end_is_no_match():
    graph = asr.Graph.from_fst(pynini.accep("\1\2\3\1"), WORDS)
    assert [asr.Recognizer(graph).decode_scores(np.zeros((frames, 3))).status for frames in (3, 4)] == [
        "no-match",
        "ok",
    ]


def test_our_own_hclg_reads_back(home, cli, tmp_path):
    home.cascade().write("HCLG", tmp_path / "HCLG.fst")
    scores = np.concatenate(list(home.model.scorer.scores(read_audio(CLIP, 16_000), np.arange(5_126))))
    kaldiio.save_ark(str(tmp_path / "s.ark"), {"scores": scores})
    assert (
        cli("decode", tmp_path / "HCLG.fst", CLIP, tmp_path / "s.ark").out
        == f"{CLIP.stem} {CLIP_TEXT}\nscores {CLIP_TEXT}\n"
    )
    assert cli("decode", HOME, tmp_path / "s.ark").out == f"scores {CLIP_TEXT}\n"


def test_nothing_in_an_archive_is_run(hclg, cli, write, tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    inputs = {
        write("pipe.scp", f"utt touch {tmp_path}/ran |\n"): "none is ever run",
        f"ark:touch {tmp_path}/ran |": "none is ever run",
        write("pickle.ark", b"utt PKL" + pickle.dumps(Toucher())): "not a Kaldi matrix",
        write("short.ark", b"utt \0BFM \4\x09\0\0\0\4\4\0\0\0abcd"): "not a Kaldi matrix",
        CLIP: "give it scores",
    }
    for source, message in inputs.items():
        done = cli("decode", tmp_path / "HCLG.fst", source)
        assert done.code == 2 and message in done.err and not (tmp_path / "ran").exists()


def test_a_damaged_graph_or_missing_words_get_a_message(hclg, cli, tmp_path):
    (tmp_path / "cut.fst").write_bytes(hclg.write_to_string()[:-9])
    assert "cut short" in cli("decode", tmp_path / "cut.fst", "s.ark").err
    (tmp_path / "words.txt").unlink()
    assert "--words" in cli("decode", tmp_path / "HCLG.fst", "s.ark").err
