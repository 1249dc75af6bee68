import numpy as np
import pytest
from helpers import CLIP, CLIP_SLOTS, ROOT, cascade_of, decode, jsgf, random_acoustics, random_lexicon

import wfst_asr as asr
from wfst_asr.graph.graph import FORMAT
from wfst_asr.io.storage import Format


@pytest.fixture
def saved(home, tmp_path):
    home.graph.save(tmp_path / "home.wfst")
    return tmp_path / "home.wfst"


def test_a_saved_graph_gives_the_same_result(saved, home):
    assert asr.Recognizer(saved).decode(CLIP) == home.decode(CLIP)


def test_files_of_format_1_still_open():
    assert asr.Recognizer(ROOT / "tests/data/graph-v1.wfst").decode(CLIP).slots == CLIP_SLOTS
    model = asr.load_model(ROOT / "tests/data/model-v1")
    assert asr.Recognizer(["on", "off"], model=model, sensitivity=1).decode(CLIP).ok
    assert asr.Recognizer(["on", "off"], model=model).decode(CLIP).status == "no-match"
    assert asr.G2P.load(ROOT / "tests/data/g2p-v1.g2p").guess("tam")[0].phones == ("T", "A", "M")


def test_files_of_format_2_still_open(shared, tmp_path):
    old = asr.Recognizer(ROOT / "tests/data/graph-v2.wfst")
    old.graph.save(tmp_path / "again.wfst")
    for recognizer in old, asr.Recognizer(tmp_path / "again.wfst"):
        assert recognizer.decode(CLIP).slots == CLIP_SLOTS | {"room": "zebra"}
        assert recognizer.decode(shared / "faults/dont-turn-on.flac").reason == "negated"
    old.set_slot("room", {"zebra": "Z", "hall": "H"})
    assert old.decode(CLIP).slots["room"] == "Z"
    model = asr.load_model(ROOT / "tests/data/model-v2")
    assert asr.Recognizer(["on", "off"], model=model, sensitivity=1).decode(CLIP).ok
    assert asr.Recognizer(["on", "off"], model=model).decode(CLIP).status == "no-match"


@pytest.mark.parametrize("keep", [0, 5, 12, 200, -5000, -1])
def test_a_truncated_graph_gets_a_message(keep, saved):
    saved.write_bytes(saved.read_bytes()[:keep])
    with pytest.raises(asr.AsrError, match=r"home.wfst: the graph is truncated or damaged"):
        asr.Recognizer(saved)


def test_one_flipped_bit_is_noticed(saved):
    data = bytearray(saved.read_bytes())
    data[len(data) // 2] ^= 1
    saved.write_bytes(data)
    with pytest.raises(asr.AsrError, match="wrong checksum"):
        asr.Graph.load(saved)


def test_a_newer_format_is_named(tmp_path):
    Format("graph", 99, asr.AsrError).save(tmp_path / "new.wfst", {}, {})
    with pytest.raises(asr.AsrError, match=r"format 99.*upgrade"):
        asr.Graph.load(tmp_path / "new.wfst")


def test_a_graph_for_another_model_is_refused(saved):
    with pytest.raises(asr.AsrError, match="compiled for the model 'en-us'"):
        asr.Recognizer(saved, model=ROOT / "tests/data/model-v1")


def test_no_index_in_a_well_formed_file_can_crash_the_search(tmp_path):
    random, outcomes = np.random.default_rng(0), set()
    cascade_of(jsgf("public <s> = (u | v)+;"), random_acoustics(random), random_lexicon(random, "uv")).compile().save(
        tmp_path / "good"
    )
    for _ in range(200):
        with FORMAT.load(tmp_path / "good") as (meta, arrays):
            values = arrays[random.choice(["network.records"] * 5 + ["network.units", "network.sizes"])].ravel()
            values[random.integers(len(values))] = random.choice([-(2**31), -7, -1, 0, 3, 10**6, 2**31 - 1])
            FORMAT.save(tmp_path / "bad", meta, arrays)
        try:
            decode(asr.Graph.load(tmp_path / "bad"), random.normal(size=(20, 30)), beam=20.0).finish()
            outcomes.add("searched")
        except asr.AsrError:
            outcomes.add("refused")
    assert outcomes == {"searched", "refused"}
