import subprocess
import sys

import numpy as np
import pytest
from benchmarks.data import RATE, transcribed
from benchmarks.keywords import marks, rare_words
from helpers import CLIP, HOME, quiet

import wfst_asr as asr
from wfst_asr.io.audio import read_audio
from wfst_asr.keywords import index
from wfst_asr.keywords.spotting import aligned


def test_rare_words_in_accented_speech(shared):
    recordings, texts = transcribed("voices", 2)
    search = asr.KeywordSearch(listed := rare_words(texts))
    found = [[hit.keyword for hit in search.search(one, rate=RATE)] for one in recordings]
    known, figures = set(asr.Recognizer("dictation").graph.words), marks(texts, found, listed)
    assert figures["recall"] > 86 and figures["precision"] > 93
    assert marks(texts, found, [word for word in listed if word not in known])["recall"] > 65


def test_a_file_an_index_and_a_stream_agree(cli, write, tmp_path, monkeypatch):
    listed = write("terms.txt", "\ufeffKitchen light\r\n\r\ncellar door\r\nturn on -> K\r\n")
    hits = cli("search", listed, CLIP, "--json").json
    kitchen, light = asr.Recognizer(HOME).decode(CLIP).words[-2:]
    assert (
        sorted(hit["keyword"] for hit in hits) == ["K", "Kitchen light"]
        and [*hits[0]] == "id keyword start end confidence".split()
    )
    (hit,) = asr.KeywordSearch(["kitchen light"]).search(CLIP)
    assert (hit.id, hit.start, hit.end) == (
        CLIP.stem,
        pytest.approx(kitchen.start, abs=0.1),
        pytest.approx(light.end, abs=0.15),
    )

    monkeypatch.setattr(index, "_BLOCK_FRAMES", 10)
    done = cli(
        "index", CLIP, write("bad.wav", "no sound"), write("again.flac", CLIP.read_bytes()), "-o", tmp_path / "index"
    )
    assert done.code == 2 and cli("search", listed, tmp_path / "index", "--json").json == [
        *hits,
        *(one | {"id": "again"} for one in hits),
    ]

    stream = asr.KeywordSearch(["kitchen light"]).stream()
    live = stream.feed(np.r_[quiet(50), read_audio(CLIP, RATE), quiet(2)])
    assert [one.start for one in live] == [pytest.approx(50 + hit.start, abs=0.1)] and not stream.finish()


def test_the_command_takes_a_phrase_and_a_pipe():
    command = [sys.executable, "-m", "wfst_asr", "search", "kitchen light", "-", "--live"]
    out = subprocess.check_output(command, input=(read_audio(CLIP, RATE) * 32_767).astype("<i2").tobytes()).decode()
    assert out.startswith("stdin ") and out.endswith(" kitchen light\n")


def test_an_index_that_is_cut_anywhere_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_BLOCK_FRAMES", 10)
    asr.save_index([CLIP], path := tmp_path / "index")
    whole, search = path.read_bytes(), asr.KeywordSearch(["kitchen"])
    for length in 12, 100, whole.rindex(b"WFSTASR"), len(whole) - 1:
        path.write_bytes(whole[:length])
        with pytest.raises(asr.AsrError, match="truncated or damaged"):
            search.search(path)


@pytest.mark.parametrize(
    ("keywords", "message"), [("gone.txt", "cannot read"), ("", "from 1 to"), ("日本", "no pronunciation")]
)
def test_bad_keywords(cli, keywords, message):
    done = cli("search", keywords, CLIP)
    assert done.code == 2 and message in done.err


def test_the_alignment_is_the_best_of_all_paths():
    random, optional = np.random.default_rng(0), np.array([False, True, False, False])
    moves = np.stack(np.meshgrid(*[range(3)] * 5), axis=-1).reshape(-1, 5)
    paths = [path for path in np.c_[0 * moves[:, 0], moves.cumsum(axis=1)] if path[-1] == 3 and 2 in path]
    for costs in random.integers(0, 50, (30, 6, 4)):
        assert costs[range(6), aligned(costs, optional)].sum() == min(costs[range(6), path].sum() for path in paths)


def test_pocketsphinxs_list_is_read_and_sherpas_is_refused_by_name(write, caplog):
    listed = write("keywords.kws", "kitchen /1e-40/\r\nstop video/1e+10/\r\ncellar /0.5/\r\n")
    assert [hit.keyword for hit in asr.KeywordSearch(listed).search(CLIP)] == ["kitchen"]
    assert "thresholds are not used" in caplog.text
    for line in "▁HE LL O ▁WORLD :1.5 #0.35", "n ǐ h ǎo w èn w èn @你好问问":
        with pytest.raises(asr.AsrError, match=r"keywords.txt:1: this is sherpa-onnx's"):
            asr.KeywordSearch(write("keywords.txt", line))
    assert asr.KeywordSearch(write("keywords.txt", "# not ▁pieces\nsend it to me @home\nkitchen")).search(CLIP)


def test_the_work_for_each_keyword_does_not_grow_with_their_number(monkeypatch):
    from wfst_asr.compiler import pronouncer

    calls, word_key = [], pronouncer.word_key
    monkeypatch.setattr(pronouncer, "word_key", lambda word: calls.append(word) or word_key(word))
    asr.KeywordSearch([word for word in asr.load_model().lexicon if word.isalpha()][::200])
    assert len(calls) < 10 * 600
