import numpy as np
import pytest
from helpers import CLIP
from scipy.special import logsumexp
from scipy.stats import norm

import wfst_asr as asr
from wfst_asr.acoustic.mixtures import Mixtures
from wfst_asr.acoustic.tied import SHORTLIST
from wfst_asr.io.audio import read_audio


def test_mixtures_match_scipy():
    random = np.random.default_rng(0)
    means, variances, weights = (
        random.normal(size=(6, 5)),
        random.uniform(0.5, 2, (6, 5)),
        np.array([1, 0.2, 0.3, 0.5, 0.9, 0.1]),
    )
    mixtures, features = (
        Mixtures(np.array([0, 1, 4, 6]), weights, means, variances),
        random.normal(size=(9, 5)).astype(np.float32),
    )
    each = norm.logpdf(features[:, None], means, np.sqrt(variances)).sum(axis=2) + np.log(weights)
    expected = np.c_[logsumexp(each[:, 4:], axis=1), logsumexp(each[:, 1:4], axis=1)]
    assert mixtures.for_units(np.array([2, 1]))(mixtures.prepared(features)) == pytest.approx(expected, abs=1e-3)


def test_tied_mixtures_match_scipy_on_the_likeliest_gaussians(gmm):
    tied, units = gmm.scorer.outputs, np.array([4000, 7, 500, 501])
    features = gmm.scorer.features(gmm.scorer.front_end.normalised(read_audio(CLIP, 16_000)))[::20]
    means, variances = tied.means[tied.codebook[units]], tied.variances[tied.codebook[units]]
    each = norm.logpdf(features.reshape(-1, 1, 3, 1, 13), means, np.sqrt(variances.clip(1e-4))).sum(axis=4)
    each[:, (variances < 1e-4).any(axis=3)] = -np.inf
    each[each < np.sort(each)[..., -SHORTLIST, None]] = -np.inf
    expected = logsumexp(each, axis=3, b=tied.weights[:, units].transpose(1, 0, 2)).sum(axis=2)
    assert tied.for_units(units)(tied.prepared(features)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("name", ["en-us", "en-us-gmm"])
def test_live_scores_follow_those_of_the_whole_utterance(name):
    model, samples = asr.load_model(name), read_audio(CLIP, 16_000)
    units, (phone, _) = model.acoustics.plain_units, model.acoustics.unit_owners
    whole, score = np.concatenate(list(model.scorer.scores(samples, units))), model.scorer.live(units)
    live = np.concatenate([score(samples[start : start + 2560]) for start in range(0, len(samples), 2560)])
    assert 0 <= len(whole) - len(live) <= 4
    speech = ~np.isin(units[whole[: len(live)].argmax(axis=1)], model.acoustics.silence_units)
    assert (phone[units[live.argmax(axis=1)]] == phone[units[whole[: len(live)].argmax(axis=1)]])[speech].mean() > 0.5


def test_the_neural_scorer_takes_any_length_and_ignores_the_volume():
    scorer, samples, units = asr.load_model("en-us").scorer, read_audio(CLIP, 16_000), np.arange(126)
    for length in 0, 399, 400, 560, 16_000 * 35:
        assert sum(map(len, scorer.scores(np.resize(samples, length), units))) == max((length - 400) // 160 + 1, 0)
    loud, quiet = (np.concatenate(list(scorer.scores(samples * gain, units))) for gain in (1, 1e-3))
    assert np.abs(loud - quiet).mean() < 0.2
