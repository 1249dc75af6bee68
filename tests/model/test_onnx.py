"""sherpa-onnx is the oracle. A random layer over all the features makes the greedy path show any difference in them."""

import subprocess
import sys
import warnings
from itertools import groupby

import numpy as np
import onnx
import pytest
import sherpa_onnx
import torch
from benchmarks.data import BARISTA, RATE, is_right, orders, transcribed
from helpers import CLIP, CLIP_SLOTS, CLIP_TEXT, HOME

import wfst_asr as asr
from wfst_asr.corpus import Utterance
from wfst_asr.io.audio import read_audio
from wfst_asr.lm.estimate import train_ngrams
from wfst_asr.lm.text import Text
from wfst_asr.train.align import align

PIECES = [
    *"▁ ▁turn ▁t ur ▁on ▁off ▁the ▁The ▁k it chen ▁light ▁don't ▁one ▁not . '".split(),
    *"abcdefghijklmnopqrstuvwxyz",
]
NEMO = {
    "model_type": "EncDecCTCModelBPE",
    "normalize_type": "per_feature",
    "subsampling_factor": 8,
    "vocab_size": len(PIECES),
}


class Strided(torch.nn.Module):
    def __init__(self, nemo, bands):
        super().__init__()
        self.nemo, self.stride = nemo, 8 if nemo else 4
        self.layer = torch.nn.Conv1d(bands, len(PIECES) + 1, self.stride, self.stride)
        self.layer.weight.data -= self.layer.weight.data.mean(2, keepdim=True) * 0.9

    def forward(self, features, length):
        scores = self.layer(features if self.nemo else features.transpose(1, 2)).transpose(1, 2).log_softmax(2)
        return scores + 0 * length if self.nemo else (scores, length // self.stride)


def export(folder, network, example, time_axis, tokens, meta):
    with warnings.catch_warnings(action="ignore"):
        names = ["x", "x_lens"][: len(example)]
        torch.onnx.export(
            network,
            example,
            folder / "model.onnx",
            input_names=names,
            dynamic_axes={"x": {time_axis: "T"}},
            dynamo=False,
        )
    if meta:
        model = onnx.load(folder / "model.onnx")
        onnx.helper.set_model_props(model, {name: str(value) for name, value in meta.items()})
        onnx.save(model, folder / "model.onnx")
    (folder / "tokens.txt").write_text(
        "".join(f"{token} {unit}\n" for unit, token in enumerate(tokens)), encoding="utf-8"
    )


def strided(folder, meta, bands=80):
    torch.manual_seed(0)
    nemo = "subsampling_factor" in meta
    example = torch.zeros((1, bands, 50) if nemo else (1, 50, bands)), torch.tensor([50])
    tokens = [*PIECES, "<blk>"] if nemo else ["<blk>", *PIECES, "#0", "#1"]
    export(folder, Strided(nemo, bands), example, 2 if nemo else 1, [one.replace(".", "é") for one in tokens], meta)


@pytest.mark.parametrize(
    ("meta", "bands"), [(NEMO, 80), (NEMO | {"normalize_type": ""}, 128), ({"model_type": "zipformer2_ctc"}, 80)]
)
def test_features_and_greedy_path_equal_sherpas(tmp_path, shared, meta, bands):
    strided(tmp_path, meta, bands)
    opened = getattr(sherpa_onnx.OfflineRecognizer, "from_nemo_ctc" if "vocab_size" in meta else "from_zipformer_ctc")
    sherpa, scorer = (
        opened(str(tmp_path / "model.onnx"), str(tmp_path / "tokens.txt"), feature_dim=bands),
        asr.load_model(tmp_path).scorer,
    )
    for samples in transcribed("librispeech-dev", every=70)[0]:
        stream = sherpa.create_stream()
        stream.accept_waveform(RATE, samples)
        sherpa.decode_stream(stream)
        best = next(scorer.scores(samples, np.arange(len(PIECES) + 1))).argmax(axis=1)
        ours = [scorer.pieces.tokens[unit].replace("▁", " ") for unit, _ in groupby(best) if unit != scorer.blank]
        starts = np.flatnonzero((np.diff(best, prepend=-1) != 0) & (best != scorer.blank)) / scorer.frame_rate
        assert ours == stream.result.tokens and len(set(ours)) > 10
        assert starts == pytest.approx(stream.result.timestamps, abs=1e-3)


@pytest.mark.parametrize(
    ("meta", "named"), [({"model_type": "wenet_ctc"}, "wenet_ctc"), (NEMO | {"is_giga_am": 1}, "GigaAM")]
)
def test_a_family_that_we_cannot_feed_is_refused_by_name(tmp_path, meta, named):
    strided(tmp_path, meta)
    with pytest.raises(asr.AsrError, match=named):
        asr.load_model(tmp_path)


def test_tokens_alone_serve_for_scores(write, tmp_path):
    write(
        "tokens.txt",
        "\ufeff" + "".join(f"{token}\t{unit}\r\n" for unit, token in enumerate([*PIECES, "<blk>"])) + "\r\n",
    )

    def scores(pieces):
        return (
            15 * np.eye(len(PIECES) + 1)[[-1 if one == "-" else PIECES.index(one) for one in f"- - {pieces} -".split()]]
        )

    home = asr.Recognizer(HOME, model=tmp_path)
    for pieces in "▁turn - - ▁on - ▁the - - ▁k it chen - - - ▁light - .", "▁t ur n ▁ o n ▁The ▁k i t t c h e n ▁light":
        assert home.decode_scores(scores(pieces)).slots == CLIP_SLOTS
    assert home.decode_scores(scores("▁don't - ▁turn ▁on ▁the ▁k it chen ▁light")).reason == "negated"
    assert not home.decode_scores(scores("▁the - ▁k it - ▁not")).ok
    twice = asr.Recognizer(["one one"], model=tmp_path)
    assert [twice.decode_scores(scores(pieces)).ok for pieces in ("▁one - ▁one", "▁one ▁one")] == [True, False]
    ngrams = asr.Recognizer(train_ngrams(Text.from_sentences(["the kitchen", "turn on"])), model=tmp_path)
    assert ngrams.decode_scores(scores("▁on ▁the ▁k it chen")).text == "on the kitchen"
    with pytest.raises(asr.AsrError, match="saved scores"):
        home.decode(CLIP)


@pytest.fixture(scope="module")
def wav2vec2(tmp_path_factory):
    import transformers

    folder, name = tmp_path_factory.mktemp("wav2vec2"), "facebook/wav2vec2-base-960h"
    network = transformers.AutoModelForCTC.from_pretrained(name).eval()
    export(folder, network, (torch.zeros(1, RATE),), 1, asr.load_model(name).scorer.pieces.tokens, {})
    return folder


def test_real_speech_through_wav2vec2(wav2vec2, shared):
    model = asr.load_model(wav2vec2)
    barista, home = (asr.Recognizer(grammar, model=model) for grammar in (BARISTA, HOME))
    assert sum(is_right(name, barista.decode(one, rate=RATE)) for name, one in orders(every=35).items()) >= 5
    assert barista.decode(CLIP).status == home.decode(shared / "faults/dont-turn-on.flac").status == "no-match"
    stream, aligned = home.stream(), align(Utterance("clip", CLIP, tuple(CLIP_TEXT.split())), model)
    (heard,) = stream.feed(read_audio(CLIP, RATE)) + stream.finish()
    assert [word.start for word in heard.words] == pytest.approx([word.start for word in aligned.words], abs=0.1)


def test_no_torch_is_needed(wav2vec2):
    script = "import sys; sys.modules['torch'] = None; from wfst_asr.cli import main; main()"
    command = [sys.executable, "-c", script, "decode", HOME, CLIP, "--model", wav2vec2]
    assert subprocess.check_output(command, text=True).split(maxsplit=1)[1].strip() == CLIP_TEXT


def letter_model(write, letters):
    """Its folder, and a function that gives the scores of some of its letters."""
    tokens = ["<blk>", "|", *letters]
    folder = write("tokens.txt", "".join(f"{token} {unit}\n" for unit, token in enumerate(tokens))).parent
    return folder, lambda text: 15 * np.eye(len(tokens))[[unit for one in text for unit in (tokens.index(one), 0, 0)]]


def test_an_alphabet_tells_the_language_or_there_is_a_warning(write, caplog):
    folder, scores = letter_model(write, "abcdefghijklmnopqrstuvwxyzáéíóúñü")
    channels = asr.Recognizer(["canal 1..10"], model=folder)
    assert [channels.decode_scores(scores(text)).ok for text in ("canal|cinco", "canal|ten")] == [True, False]
    assert "--language" not in caplog.text
    asr.Recognizer(["kanal 1..10"], model=letter_model(write, "abcdefghijklmnopqrstuvwxyzåäö")[0])
    assert "numbers are in English; set --language" in caplog.text


def test_pruned_scores_are_judged_and_probabilities_are_refused(write):
    folder, scores = letter_model(write, "abcdefghijklmnopqrstuvwxyz'")
    recognizer, said = asr.Recognizer(["turn off"], model=folder), [scores("turn|off"), scores("turn|on")]
    assert [recognizer.decode_scores(np.where(one, one, -np.inf)).ok for one in said] == [True, False]
    with pytest.raises(asr.AsrError, match="probabilities"):
        recognizer.decode_scores(said[1] / 15)


def test_chinese_needs_no_mark_at_the_start_of_a_word(write):
    folder, scores = letter_model(write, ["▁on", "▁", "o", "n", *"打开关灯"])
    lamp = asr.Recognizer(["打开 灯", "关 灯"], model=folder, language="zh")
    assert lamp.decode_scores(scores("打开灯")).text == "打开 灯"
