import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME, ROOT

import wfst_asr as asr
from wfst_asr.corpus import Utterance
from wfst_asr.io.audio import read_audio
from wfst_asr.lm.arpa import write_arpa
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text
from wfst_asr.model.files import SCORERS, save_model
from wfst_asr.train.align import align

TOKENS = ["<pad>", "<unk>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ'"]


@pytest.fixture(scope="module")
def wav2vec2():
    return asr.load_model("facebook/wav2vec2-base-960h")


def test_a_hugging_face_model_drives_the_same_pipeline(wav2vec2, home):
    result = asr.Recognizer(HOME, model=wav2vec2).decode(CLIP)
    assert (result.text, result.slots) == (CLIP_TEXT, CLIP_SLOTS)
    expected = pytest.approx([word.start for word in home.decode(CLIP).words], abs=0.15)
    assert [word.start for word in result.words] == expected
    assert [word.start for word in align(Utterance("clip", CLIP, tuple(CLIP_TEXT.split())), wav2vec2).words] == expected
    assert asr.Recognizer(["open the garage door", "stop"], model=wav2vec2).decode(CLIP).status == "no-match"


def test_saved_logits_decode_without_torch_and_unknown_words_are_spelled(write, tmp_path):
    write("model/vocab.json", json.dumps({token: number for number, token in enumerate(TOKENS)}))
    write_arpa(train_ngrams(Text.from_sentences(["call the office", "the zoo"])), tmp_path / "lm.arpa")
    frames = [TOKENS.index("<pad>" if sign == "-" else sign) for sign in "--CAL-L|---ZZYZ-ZX||THE|OF-FICE"]
    np.save(tmp_path / "logits.npy", 15 * np.eye(len(TOKENS))[frames] + 3)
    script = "import sys; sys.modules['torch'] = None; from wfst_asr.cli import main; main()"
    command = [sys.executable, "-c", script, "decode", "lm.arpa", "logits.npy", "--model", "model"]
    assert subprocess.check_output(command, text=True, cwd=tmp_path) == "logits call zyzzx the office\n"
    old = asr.Recognizer(ROOT / "tests/data/graph-v1-letters.wfst", model=tmp_path / "model")
    assert old.decode(tmp_path / "logits.npy").text == "call zyzzx the office"


def test_a_users_own_ctc_scorer_gets_all_that_ours_does(wav2vec2, tmp_path, monkeypatch):
    ours, asked = wav2vec2.scorer, set()

    class Own:
        rate, frame_rate, blank = ours.rate, ours.frame_rate, ours.blank
        scores, closing_frame = staticmethod(ours.scores), staticmethod(ours.closing_frame)

        def live(self, units):
            asked.add("live")
            return ours.live(units)

        def stored(self):
            return {"scorer": "own"}, {}

    monkeypatch.setitem(SCORERS, "own", lambda *_: Own())
    save_model(replace(wav2vec2, scorer=Own()), tmp_path)
    own = asr.Recognizer(HOME, model=tmp_path)
    assert (
        own.decode(CLIP) == asr.Recognizer(HOME, model=wav2vec2).decode(CLIP) and own.engine.options.blank == ours.blank
    )
    stream = own.stream()
    assert [result.text for result in stream.feed(read_audio(CLIP, 16_000)) + stream.finish()] == [CLIP_TEXT] and asked
