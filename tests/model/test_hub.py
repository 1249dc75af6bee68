import json
import os
import subprocess
import sys
import threading
from contextlib import nullcontext
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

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


def test_a_ctc_model_is_saved_whole_with_its_policy(wav2vec2, tmp_path):
    save_model(changed := replace(wav2vec2, policy=replace(wav2vec2.policy, sensitivity=0.4)), tmp_path)
    assert (saved := asr.load_model(tmp_path)).policy == changed.policy
    assert asr.Recognizer(HOME, model=saved).decode(CLIP) == asr.Recognizer(HOME, model=changed).decode(CLIP)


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
        own.decode(CLIP) == asr.Recognizer(HOME, model=wav2vec2).decode(CLIP)
        and own.task.searcher.options.blank == ours.blank
    )
    stream = own.stream()
    assert [result.text for result in stream.feed(read_audio(CLIP, 16_000)) + stream.finish()] == [CLIP_TEXT] and asked


def tiny(folder, vocabulary, kind="Wav2Vec2", half=False, **config):
    """A model with random weights, saved as transformers saves it."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    sizes |= {"conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2} if kind == "Wav2Vec2" else {}
    network = getattr(transformers, f"{kind}ForCTC")(getattr(transformers, f"{kind}Config")(**sizes | config)).eval()
    extractor = (
        transformers.Wav2Vec2FeatureExtractor() if kind == "Wav2Vec2" else transformers.SeamlessM4TFeatureExtractor()
    )
    (network.half() if half else network).save_pretrained(folder)
    extractor.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    return network.float(), extractor


def numbered(tokens):
    return {token: number for number, token in enumerate(tokens)}


def all_scores(model):
    return np.concatenate(
        list(model.scorer.scores(read_audio(CLIP, 16_000), np.arange(len(model.scorer.pieces.tokens))))
    )


@pytest.mark.parametrize(
    ("kind", "options", "frame_rate"),
    [("Wav2Vec2", {"half": True}, 50), ("Wav2Vec2Bert", {}, 50), ("Wav2Vec2Bert", {"add_adapter": True}, 25)],
)
def test_a_model_is_read_as_its_config_describes_it(tmp_path, kind, options, frame_rate):
    tokens = ["▁on", "▁o", "n", "f", "<pad>", "<nothing>"]
    network, extractor = tiny(tmp_path, numbered(tokens), kind, vocab_size=8, pad_token_id=5, **options)
    model = asr.load_model(tmp_path)
    logits = network(**extractor(read_audio(CLIP, 16_000), sampling_rate=16_000, return_tensors="pt")).logits[0]
    assert (model.scorer.blank, model.scorer.frame_rate) == (5, frame_rate)
    assert all_scores(model) == pytest.approx(logits.log_softmax(1).detach().numpy(), abs=1e-4)
    assert asr.Recognizer(["on", "off"], model=model).decode_scores(15 * np.eye(8)[[5, 1, 3, 5, 3, 5]]).text == "off"


def test_the_language_chooses_an_adapter(tmp_path):
    from safetensors.torch import save_file

    vocabularies = {"eng": numbered(["<pad>", "|", "a"]), "spa": numbered(["<pad>", "|", "ñ", "a", "o"])}
    network, _ = tiny(tmp_path, vocabularies, vocab_size=3, adapter_attn_dim=4, do_stable_layer_norm=True)
    weights = {name: one.detach() for name, one in network._get_adapters().items()}
    head = {
        "lm_head.weight": weights["lm_head.weight"].new_zeros(5, 16),
        "lm_head.bias": weights["lm_head.bias"].new_tensor([0, 0, 9, 0, 0]),
    }
    save_file(weights | head, tmp_path / "adapter.spa.safetensors")
    model = asr.Recognizer(["año"], model=tmp_path, language="es").model
    assert model.language == "es" and (all_scores(model).argmax(axis=1) == 2).all()
    with pytest.raises(asr.AsrError, match="--language: eng, spa"):
        asr.load_model(tmp_path)


def test_a_model_with_no_ctc_head_is_refused(tmp_path, cli):
    network, _ = tiny(tmp_path, numbered(TOKENS), vocab_size=len(TOKENS))
    network.wav2vec2.save_pretrained(tmp_path)
    assert "no CTC head" in cli("decode", HOME, CLIP, "--model", tmp_path).err
    network.config.architectures = ["Wav2Vec2ForCTC"]
    network.config.save_pretrained(tmp_path)
    done = cli("decode", HOME, CLIP, "--model", tmp_path)
    assert done.code == 2 and "no CTC head" in done.err


def test_the_blank_and_the_rate_are_where_transformers_reads_them(write, tmp_path):
    write("vocab.json", json.dumps({token: number for number, token in enumerate(["<s>", *TOKENS])}))
    write("config.json", json.dumps({"blank_token_id": 0, "pad_token_id": 1, "audio_config": {"conv_stride": [5, 16]}}))
    write("preprocessor_config.json", json.dumps({"sampling_rate": 44_100}))
    write("processor_config.json", json.dumps({"feature_extractor": {"sampling_rate": 8_000}}))
    scorer = asr.load_model(tmp_path).scorer
    assert (scorer.blank, scorer.rate, scorer.frame_rate) == (0, 8_000, 100)


@pytest.mark.parametrize(
    ("more", "is_bytes"), [("ƀ Ġ ж 中", False), ("▁ƋţŅ ƌ ▁Ʀ", True), ("Ġthe Ń", True), ("é ß", False)]
)
def test_tokens_are_taken_for_bytes_as_sherpa_onnx_decides(more, is_bytes, write, tmp_path):
    tokens = ["<blk>", "▁", "a", *more.split()]
    write("tokens.txt", "".join(f"{token} {number}\n" for number, token in enumerate(tokens)))
    with pytest.raises(asr.AsrError, match="stand for bytes") if is_bytes else nullcontext():
        assert asr.load_model(tmp_path).scorer.pieces.tokens == tokens


def test_a_cached_model_opens_without_asking_the_hub(wav2vec2):
    asr.Recognizer(HOME, model=wav2vec2).decode(CLIP)
    asked = []

    class Down(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(503)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Down) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        command = [sys.executable, "-m", "wfst_asr", "decode", HOME, CLIP, "--model", wav2vec2.name]
        elsewhere = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "no_proxy": "127.0.0.1"}
        out = subprocess.check_output(command, text=True, env=os.environ | elsewhere)
        hub.shutdown()
    assert CLIP_TEXT in out and asked == []


def test_a_name_with_the_prefix_is_the_hubs(wav2vec2):
    assert asr.Recognizer(HOME, model=f"hf:{wav2vec2.name}").decode(CLIP).text == CLIP_TEXT
