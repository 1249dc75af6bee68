import numpy as np
import pytest
import soundfile
import torch
from helpers import CLIP, CLIP_TEXT, HOME
from transformers import WhisperConfig, WhisperModel

import wfst_asr as asr
from wfst_asr.acoustic.neural import padded
from wfst_asr.corpus import Utterance
from wfst_asr.features.logmel import log_mel, relative_to
from wfst_asr.io.audio import read_audio
from wfst_asr.recognizer.vocabulary import Vocabulary
from wfst_asr.train.augment.surroundings import Surroundings
from wfst_asr.train.neural import targets
from wfst_asr.train.neural.export import dequantised
from wfst_asr.train.neural.network import TiedStateNetwork
from wfst_asr.train.neural.teacher import teacher_named

torch.set_num_threads(1)  # the networks here are too small to share out


@pytest.fixture
def encoder(tmp_path):
    torch.manual_seed(0)
    sizes = {
        "d_model": 32,
        "encoder_layers": 2,
        "encoder_attention_heads": 2,
        "encoder_ffn_dim": 128,
        "decoder_layers": 1,
        "decoder_attention_heads": 2,
    }
    WhisperModel(WhisperConfig(**sizes, init_std=0.2)).save_pretrained(tmp_path / "whisper")
    return tmp_path / "whisper"


@pytest.fixture
def corpus(write, tmp_path):
    write("corpus/clip.flac", CLIP.read_bytes())
    write("corpus/clip.txt", CLIP_TEXT)
    return tmp_path / "corpus"


@torch.no_grad()
def test_the_network_starts_as_whispers_encoder(encoder):
    network, bands, steps = TiedStateNetwork.from_whisper(str(encoder), 5, 3), torch.randn(1, 3000, 80), []
    network.norm.register_forward_hook(lambda _module, _inputs, output: steps.append(output))
    network(torch.nn.functional.pad(bands, (0, 0, 2, 1)), torch.arange(1500))
    assert (steps[0] - WhisperModel.from_pretrained(encoder).encoder(bands.transpose(1, 2))[0])[0, 1:].abs().max() < 1.5
    assert (steps[0] - WhisperModel.from_pretrained(encoder).encoder(bands.transpose(1, 2))[0])[
        0, 1:
    ].abs().mean() < 0.01


@torch.no_grad()
def test_chunks_with_remembered_keys_equal_masked_attention_in_torch():
    scorer, bands = asr.load_model("en-us").scorer, log_mel(read_audio(CLIP, 16_000))[40:136]
    features, network, step = padded(relative_to(bands, bands.max())), dequantised(scorer, 5126, 126), torch.arange(48)
    frames = network(torch.from_numpy(features)[None], step, step[None] // 16 <= step[:, None] // 16)[0][0]
    past, chunks = [], []
    for start in 0, 16, 32:
        encoded, past = scorer.encode(features[2 * start : 2 * start + 35], start, past)
        chunks.append(scorer.score(encoded, np.arange(5126)) + scorer.log_priors)
    expected = torch.cat([network.tied(frames).softmax(1), network.plain(frames).softmax(1)], 1)[
        :, scorer.output_of_unit.copy()
    ]
    assert np.abs(np.exp(np.concatenate(chunks)) - expected.numpy()).sum(axis=1).mean() < 0.15


def test_the_recipe_runs_from_a_gaussian_model_and_learns(cli, corpus, encoder, tmp_path):
    random = np.random.default_rng(0)
    for folder, sound in (
        ("noise", random.normal(0, 0.1, 9_000)),
        ("rooms", np.r_[np.zeros(900), 0.9, random.normal(0, 0.002, 900)]),
    ):
        (tmp_path / folder).mkdir()
        soundfile.write(tmp_path / folder / "one.wav", sound, 16_000)
    options = (
        "--steps",
        400,
        "--batch",
        6,
        "--device",
        "cpu",
        "--noise",
        tmp_path / "noise",
        "--rooms",
        tmp_path / "rooms",
    )
    done = cli("train", corpus, "--neural", "--encoder", encoder, *options, "-o", tmp_path / "model")
    early, *_, late = (float(line.split()[-3]) for line in done.err.splitlines() if "log likelihood" in line)
    assert done.code == 0 and late > early + 1
    assert asr.Recognizer(HOME, model=tmp_path / "model", sensitivity=1).decode(CLIP).text == CLIP_TEXT
    assert Surroundings.read(rooms=[tmp_path / "rooms"]).rooms[0][0].argmax() < 16  # or the targets would lag
    assert "no-such" in cli("train", corpus, "--neural", "--device", "no-such", "-o", tmp_path / "other").err


def test_a_teacher_labels_what_has_no_transcript_and_what_does_not_fit_is_cut_out(home, tmp_path):
    def examples(name, words, teacher=None):
        task = tmp_path / name, [Utterance("clip", CLIP, words)]
        targets.write_examples(home.model, Vocabulary().pronouncer(home.model), teacher, task)
        return targets.read_examples(task[0])[0]

    (given,), (labelled,) = (
        examples("a", tuple(CLIP_TEXT.split())),
        examples("b", None, teacher_named("openai/whisper-base", "cpu")),
    )
    assert np.diff(labelled.words).ravel() == pytest.approx(np.diff(given.words).ravel(), abs=4)
    (cut,) = examples("c", ("turn", "on", "the", "kitchen", "fish"))
    assert len(cut.words) == 4 and len(cut.samples[:]) == 160 * len(cut.units) < 160 * given.words[-1, 1] - 10


def test_the_built_in_model_can_be_fine_tuned(cli, corpus, tmp_path):
    assert (
        cli("train", corpus, "--neural", "--from", "en-us", "--steps", 2, "--batch", 6, "-o", tmp_path / "model").code
        == 0
    )
    assert asr.Recognizer(HOME, model=tmp_path / "model").decode(CLIP).text == CLIP_TEXT
