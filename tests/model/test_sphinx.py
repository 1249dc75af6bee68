import re
import shutil
import struct
import subprocess
import sys

import numpy as np
import pocketsphinx
import pytest
from benchmarks.data import RATE, transcribed
from benchmarks.sphinx_peer import grammar_decoder, transcribe
from helpers import CLIP, ROOT

import wfst_asr as asr
from wfst_asr.acoustic.sphinx import files
from wfst_asr.acoustic.sphinx.params import front_end_of, read_params
from wfst_asr.grammar.read import phrase_grammar
from wfst_asr.io.audio import read_audio


@pytest.fixture(scope="module")
def spanish(shared):
    return asr.load_model(shared / "models/sphinx-es")


@pytest.fixture
def folder(shared, tmp_path):
    return (
        shutil.copytree(shared / "models/sphinx-es", tmp_path / "es", copy_function=shutil.copyfile).chmod(0o700)
        or tmp_path / "es"
    )


def write_floats(path, sizes, floats):
    floats = np.asarray(floats, "<f4").ravel()
    numbers = struct.pack(f"<{len(sizes) + 2}i", 0x11223344, *sizes, len(floats))
    path.write_bytes(b"s3\nversion 1.0\nendhdr\n" + numbers + floats.tobytes())


def test_spanish_sentences(spanish):
    recordings, sentences = transcribed("voices-es")
    recognizer = asr.Recognizer(sentences, model=spanish)
    heard = [recognizer.decode(one, rate=RATE).text for one in recordings]
    assert all(text in (said, "") for text, said in zip(heard, sentences, strict=True)) and heard.count("") <= 3
    assert recognizer.language == "es" and not recognizer.decode(CLIP).ok


def test_rivals_and_numbers_are_the_models_language(spanish):
    recording_of = dict(zip(*transcribed("voices-es")[::-1], strict=True))

    def decoded(rule, said):
        grammar = asr.parse_grammar(f"public <s> = {rule};")
        return asr.Recognizer(grammar, model=spanish).decode(recording_of[said], rate=RATE)

    assert decoded("tiene <1..60> {n} pisos de altura", "tiene nueve pisos de altura").slots == {"n": 9}
    assert decoded("tiene <1..5> {n} pisos de altura", "tiene nueve pisos de altura").reason == "out of range"
    assert decoded("ojalá lo fuese", "ojalá no lo fuese").reason == "negated"
    with pytest.raises(asr.AsrError, match="dictation is English"):
        asr.Recognizer("dictation", model=spanish)


@pytest.mark.xfail(strict=True, reason="this model hears one 'no' in 'invierno no'")
def test_a_spanish_negation_that_repeats_the_syllable_before_it(spanish):
    recording = dict(zip(*transcribed("voices-es")[::-1], strict=True))["de invierno no quiero saber nada"]
    assert (
        asr.Recognizer(["de invierno quiero saber nada"], model=spanish).decode(recording, rate=RATE).reason
        == "negated"
    )


@pytest.mark.parametrize(
    "params",
    [
        "-nfilt 40 -lowerf 133.3334 -upperf 6855.4976",
        "-transform htk -lifter 22 -remove_noise yes -nfft 1024",
        "-transform dct -lowerf 1 -upperf 4000 -nfilt 20 -round_filters no -remove_dc yes -wlen 0.025",
    ],
)
def test_cepstra_equal_pocketsphinxs(folder, params, tmp_path):
    (folder / "feat.params").write_text(f"{params}\n-svspec 0-12/13-25/26-38\n")
    peer = pocketsphinx.Decoder(
        hmm=str(folder), dict=str(folder / "es.dict"), lm=None, mfclogdir=str(tmp_path), loglevel="FATAL"
    )
    pcm = np.round(read_audio(CLIP, RATE) * 32000 + np.random.default_rng(0).normal(30, 9, 1)[0])
    pcm += np.random.default_rng(0).integers(-9, 9, len(pcm))
    transcribe(grammar_decoder(phrase_grammar(["no"]), peer), (pcm + 0.5 * np.sign(pcm)) / 32767)
    theirs = np.fromfile(next(tmp_path.glob("*.mfc")), ">f4")[1:].reshape(-1, 13)
    ours = front_end_of(read_params(folder / "feat.params")).cepstra(pcm / 32768)
    assert ours == pytest.approx(theirs[: len(ours)], abs=0.02)


@pytest.mark.parametrize("kind", ["continuous", "semi-continuous"])
def test_the_other_kinds_of_model_hear_as_in_pocketsphinx(folder, spanish, kind):
    """Each is made from the Spanish one, by keeping some of its Gaussians."""
    tied = spanish.scorer.outputs
    (folder / "sendump").unlink()
    if kind == "continuous":  # one Gaussian for each unit, in features that an LDA matrix has reversed
        means, squares = (
            np.einsum("sug,usgd->usd", tied.weights / tied.weights.sum(2, keepdims=True), one[tied.codebook]).reshape(
                -1, 39
            )[:, ::-1]
            for one in (tied.means, tied.variances + tied.means**2)
        )
        sizes, variances, weights = [len(means), 1, 1, 39], squares - means**2, np.ones((len(means), 1, 1))
        write_floats(folder / "feature_transform", [1, 39, 39], np.eye(39)[::-1])
        (folder / "feat.params").write_text(re.sub("-svspec.*|-model.*", "", (folder / "feat.params").read_text()))
    else:
        means, variances = (one[:, :, :16].transpose(1, 0, 2, 3) for one in (tied.means, tied.variances))
        sizes, weights = [1, 3, 26 * 16, 13, 13, 13], np.zeros((len(tied.codebook), 3, 26, 16))
        weights[np.arange(len(weights)), :, tied.codebook] = tied.weights[..., :16].transpose(1, 0, 2)
        weights = weights.reshape(len(weights), 3, -1)
    for name, numbers in (
        ("means", (sizes, means)),
        ("variances", (sizes, variances)),
        ("mixture_weights", (weights.shape, weights)),
    ):
        write_floats(folder / name, *numbers)
    recordings, sentences = transcribed("voices-es", every=3)
    ours = asr.Recognizer(sentences, model=folder, sensitivity=1)
    peer = pocketsphinx.Decoder(hmm=str(folder), dict=str(folder / "es.dict"), lm=None, loglevel="FATAL")
    peer = grammar_decoder(phrase_grammar(sentences), peer)
    right = [
        (ours.decode(one, rate=RATE).text == said, transcribe(peer, one) == said)
        for one, said in zip(recordings, sentences, strict=True)
    ]
    assert np.sum(right, axis=0)[0] >= max(np.sum(right, axis=0)[1], 7)


def test_weights_in_half_bytes(tmp_path):
    notes = b"".join(
        struct.pack("<i", len(note) + 1) + note + b"\0" for note in (b"title", b"cluster_count 15", b"cluster_bits 4")
    )
    (tmp_path / "sendump").write_bytes(notes + bytes(4) + bytes(range(0, 160, 10)) + bytes([0x21, 0x03]))
    assert files.read_sendump(tmp_path / "sendump", 1, 1, 3).ravel() == pytest.approx(
        1.0001 ** (-1024.0 * np.array([10, 20, 30]))
    )


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        ("feat.params", lambda text: text.replace(b"-agc none", b"-agc emax"), "'-agc emax' is not supported"),
        ("feat.params", lambda text: text + b"-warp_params 0.9\n", "-warp_params"),
        ("feat.params", lambda text: text.replace(b"1s_c_d_dd", b"1s_c_d_ld_dd"), "1s_c_d_ld_dd"),
        ("means", lambda data: data[:5000], "means: damaged"),
        ("mdef", lambda data: data[:5000], "mdef: damaged"),
        ("noisedict", lambda text: text + b"[COUGH] +COUGH+\n", "no phone '+COUGH+'"),
        ("variances", None, "variances: a Sphinx model needs"),
    ],
)
def test_what_we_lack_is_refused_by_name(folder, name, change, named):
    (folder / name).write_bytes(change((folder / name).read_bytes())) if change else (folder / name).unlink()
    with pytest.raises(asr.AsrError, match=re.escape(named)):
        asr.load_model(folder)


def test_the_manuals_spanish_example(shared, tmp_path):
    page = (ROOT / "docs/other-models.md").read_text(encoding="utf-8")
    grammar, session = (re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("jsgf", "console"))
    (tmp_path / "edificio.jsgf").write_text(grammar, encoding="utf-8")
    (tmp_path / "sphinx-es").symlink_to(shared / "models/sphinx-es")
    lines = (shared / "speech/voices-es/text").read_text(encoding="utf-8").splitlines()
    clip = next(line.split()[0] for line in lines if "nueve pisos" in line)
    (tmp_path / "pisos.mp3").symlink_to(shared / f"speech/voices-es/{clip}.mp3")
    for command, expected in re.findall(r"\$ wfst-asr (.*)\n([^$]*)", session):
        done = subprocess.run(
            [sys.executable, "-m", "wfst_asr", *command.split()], cwd=tmp_path, capture_output=True, check=True
        )
        assert (done.stdout + done.stderr).decode() == expected
