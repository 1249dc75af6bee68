import logging
import os
import re
import signal
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from benchmarks.data import SPEECH, word_error_rate
from distributed import LocalCluster
from helpers import CLIP, HOME

import wfst_asr as asr
from wfst_asr.corpus import Corpus, Utterance, read_corpus
from wfst_asr.model.calibration import Calibration
from wfst_asr.phones import PhoneSet, Position
from wfst_asr.recognizer.batch import decode_all
from wfst_asr.train import run, trainer
from wfst_asr.train.align import align_all
from wfst_asr.train.recipe import Recipe, Step
from wfst_asr.train.shards import Utterances
from wfst_asr.train.trainer import train
from wfst_asr.train.tree import ContextSums, tie_states
from wfst_asr.workers import open_workers

DIGITS = "zero one two three four five six seven eight nine".split()


@pytest.fixture(scope="module")
def digits(shared):
    return read_corpus(SPEECH / "fsdd/train").utterances[::7]


@pytest.fixture(scope="module")
def lexicon(gmm):
    return asr.Lexicon({word: " ".join(gmm.lexicon[word][0].phones) for word in [*DIGITS, "fun", "measure"]})


def accuracy(model):
    recognizer, tests = asr.Recognizer(DIGITS, model=model), read_corpus(SPEECH / "fsdd/test").utterances[::4]
    return np.mean([recognizer.decode(one.path).text == one.words[0] for one in tests])


@pytest.mark.parametrize(
    ("recipe", "floor"),
    [
        (Recipe(), 0.94),
        (Recipe(units="word"), 0.94),
        (Recipe(units="mono", features="lpc", rate=16_000, states=4), 0.83),
        (Recipe(units="di", lda=True, method="baum-welch"), 0.95),
        (Recipe(units="word", outputs="discrete", denoise=False), 0.91),
    ],
    ids=["tri", "word", "mono-lpc", "di-lda", "discrete"],
)
def test_every_kind_of_model_learns_digits_from_a_flat_start(recipe, floor, digits, lexicon, tmp_path):
    model = train(Corpus(digits), tmp_path, None if recipe.units == "word" else lexicon, recipe)
    assert accuracy(model) > floor
    assert model.calibration != Calibration.built_in("en-us-gmm")
    assert not asr.Recognizer(DIGITS, model=model).decode(SPEECH.parent / "faults/lock-the-door.flac").ok
    assert model.scorer.rate == (recipe.rate or 8_000) and [path.name for path in tmp_path.iterdir()] == ["model.bin"]
    left, _, right = model.acoustics.tying.hmm_of.shape
    assert (left > 1, right > 1) == (recipe.units in ("di", "tri"), recipe.units == "tri")
    assert np.ptp(model.acoustics.topology.loop_cost) > 0.03  # transitions were learned
    if recipe.units != "word":  # unseen triphones, and a phone never heard, still get models
        assert asr.Recognizer(["fun", "measure"], model=model).decode(digits[20].path).status in ("ok", "no-match")


@pytest.mark.parametrize("method", ["viterbi", "baum-welch"])
def test_em_never_lowers_the_likelihood(method, digits, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(run, "_VARIANCE_SMOOTHING", 0.0)
    step = Step("estimate" if method == "viterbi" else "sum over paths")
    monkeypatch.setattr(
        trainer,
        "plan",
        lambda *_: [Step("flat start"), Step("align"), step._replace(gaussians=200), *[step] * 6],
    )
    with caplog.at_level(logging.INFO, "wfst_asr"):
        train(Corpus(digits[::2]), tmp_path, recipe=Recipe(units="word", method=method))
    likelihoods = [float(value) for value in re.findall(r"log likelihood (\S+)", caplog.text)][1:]
    assert len(likelihoods) == 6 and likelihoods == sorted(likelihoods) and likelihoods[-1] > likelihoods[0]


def test_the_tree_finds_the_context_that_matters_and_generalises_from_it():
    phones, rows = PhoneSet(("SIL", "a", "m", "n", "s", "z"), ("SIL",)), []
    for phone, mean in (0, -9), (2, 5), (3, 5.2), (4, -4), (5, -4.2):
        rows.append((phone, 0, 0, mean))
    rows += [
        (1, 2, 4, 1.0),
        (1, 2, 2, 1.0),
        (1, 4, 4, -1.0),
        (1, 5, 2, -1.0),
        (1, 0, 2, -1.0),
        (1, 1, 4, -1.0),
    ]  # "a" differs after a nasal
    contexts = np.array([(phone, 0, left, Position.INTERNAL, right) for phone, left, right, _ in rows])
    sums = 100 * np.array([(mean**2 + 1, mean, 1) for *_, mean in rows])
    tying, _ = tie_states(phones, 1, ContextSums(contexts, sums), right=True, leaves=7, least_frames=10)
    after = tying.hmm_of[:, phones.label("a", Position.INTERNAL)]
    assert len({*after[2]}) == len({*after[4], *after[5]}) == 1 and after[2, 0] != after[4, 0]


def test_a_killed_run_resumes_to_the_same_model_and_spares_the_old_one(digits, lexicon, tmp_path, caplog):
    again = partial(train, lexicon=lexicon, recipe=Recipe(seed=3))
    again(Corpus(digits[::2]), tmp_path / "whole")
    train(Corpus(digits[::2]), tmp_path / "killed", lexicon, Recipe(seed=4))
    old = (tmp_path / "killed/model.bin").read_bytes()

    @contextmanager
    def dying(name, steps):
        left = iter(range(20))
        yield lambda: next(left)

    with pytest.raises((StopIteration, RuntimeError)):
        again(Corpus(digits[::2]), tmp_path / "killed", progress=dying)
    assert (tmp_path / "killed/model.bin").read_bytes() == old
    with caplog.at_level(logging.INFO, "wfst_asr"):
        again(Corpus(digits[::2]), tmp_path / "killed")
    assert "resuming after step 21" in caplog.text
    assert old != (tmp_path / "killed/model.bin").read_bytes() == (tmp_path / "whole/model.bin").read_bytes()


def test_unusable_utterances_are_named(digits, lexicon, tmp_path, write):
    bad = [
        Utterance("noise", write("noise.wav", "text"), ("one",)),
        replace(digits[0], id="unknown", words=("eleven",)),
        replace(digits[0], id="rushed", words=("seven",) * 20),
        replace(digits[0], id="blank", words=()),
    ]
    train(corpus := Corpus(digits[::3] + bad), tmp_path / "model", lexicon, Recipe(units="mono"))
    assert corpus.skipped.keys() == {"noise", "unknown", "rushed", "blank"} and "eleven" in corpus.skipped["unknown"]


def test_a_cluster_gives_the_same_results_and_a_killed_worker_loses_nothing(digits, lexicon, tmp_path, gmm):
    make = partial(asr.Recognizer, HOME, model="en-us-gmm")
    train(Corpus(digits), tmp_path / "local", lexicon, Recipe(units="mono"))
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        victim, killed = next(iter(cluster.workers.values())).process.process, []

        @contextmanager
        def killing(name, steps):
            yield (
                lambda: (
                    killed.append(os.kill(victim.pid, signal.SIGKILL)) if name == "Training" and not killed else None
                )
            )

        with open_workers(scheduler=cluster.scheduler_address) as workers:
            train(Corpus(digits), tmp_path / "remote", lexicon, Recipe(units="mono"), workers=workers, progress=killing)
            assert list(decode_all(make, [CLIP] * 3, workers)) == [make().decode(CLIP)] * 3
            there, here = (
                [one.words for one in align_all(digits[:60], gmm, **where)] for where in ({"workers": workers}, {})
            )
    assert killed and not victim.is_alive() and there == here
    assert (tmp_path / "remote/model.bin").read_bytes() == (tmp_path / "local/model.bin").read_bytes()


@pytest.mark.parametrize("noise", [0, 1.5e-5, 1e-3], ids=["zeros", "dither", "hiss"])
def test_silence_around_words_that_training_never_had(noise, digits, tmp_path):
    recognizer = asr.Recognizer(
        DIGITS, model=train(Corpus(digits), tmp_path, recipe=Recipe(units="word")), sensitivity=1
    )
    tests, random = read_corpus(SPEECH / "fsdd/test").utterances[::15], np.random.default_rng(0)
    padded = [np.pad(one.samples(8_000), 8_000) for one in tests]
    padded = [samples + random.normal(0, noise, len(samples)) for samples in padded]
    stream, said = recognizer.stream(), [one.words[0] for one in tests]
    assert word_error_rate(said, [recognizer.decode(samples, rate=8_000).text for samples in padded]) <= 10
    assert word_error_rate([" ".join(said)], [" ".join(one.text for one in stream.feed(np.concatenate(padded)))]) <= 10


def test_takes_at_other_speeds_keep_time_with_the_original():
    takes = Utterances([None, None], np.arange(15.0)[:, None], np.array([2, 4, 4, 2, 1, 2]))
    assert takes.origins().tolist() == [0, 1, 2, 3, 4, 5, 0, 0, 1, 1, 3, 5, 1, 3, 5]
    assert takes.mapped(lambda rows: np.roll(rows, 1, axis=0))[:6, 0].tolist() == [0, 0, 2, 2, 3, 4]


def test_one_recording_with_a_marker_for_noise_is_enough(digits, lexicon, tmp_path):
    corpus = Corpus([replace(digits[0], words=("[noise]", *digits[0].words))])
    model = train(corpus, tmp_path, lexicon, Recipe(lda=True))
    assert not corpus.skipped and asr.Recognizer(DIGITS, model=model).decode(digits[0].path).text == "zero"
