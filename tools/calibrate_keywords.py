"""Fit the confidence of a keyword's hit: tools/calibrate_keywords.py CORPUS..., of transcribed speech."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import scipy.special
from benchmarks.data import RATE
from benchmarks.keywords import rare_words

import wfst_asr as asr
from wfst_asr.corpus import Utterance, read_corpus
from wfst_asr.io.audio import read_audio
from wfst_asr.keywords.finder import WEIGHTS
from wfst_asr.model.calibration import Regression
from wfst_asr.train.align import align
from wfst_asr.train.augment.noise import coloured
from wfst_asr.train.regression import fit_regressions

TOGETHER, OTHER_WORDS, PHRASES, HIDDEN_UNITS, STIFFNESS = 250, 100, 40, 5, 0.5


def examples(utterances: Sequence[Utterance], random: np.random.Generator) -> Iterator[tuple[list[float], bool]]:
    """The rare words, some others and some phrases of these utterances are sought in them all.

    Each is played at another speed, in some noise, since the model may have been trained on it.
    """
    texts = [" ".join(one.words or ()).lower() for one in utterances]
    words = [word for text in texts for word in text.split() if word.isalpha()]
    others = random.choice(sorted({word for word in words if len(word) > 2}), OTHER_WORDS).tolist()
    phrases = [" ".join(two) for two in pairwise(words) if len("".join(two)) > 9]
    listed = list(dict.fromkeys([*rare_words(texts), *others, *random.choice(phrases, PHRASES).tolist()]))
    search = asr.KeywordSearch(listed)
    for utterance in utterances:
        samples = read_audio(utterance.samples(RATE), RATE, source_rate=round(RATE * random.uniform(0.9, 1.1)))
        samples += coloured(random, len(samples), samples.std() * 10 ** (-random.uniform(12, 40) / 20))
        said = align(utterance, search.model, samples=samples).words
        runs = [(one,) for one in said] + list(pairwise(said))
        truths = [(" ".join(one.label for one in run).lower(), (run[0].start + run[-1].end) / 2) for run in runs]
        for passage in search.passages(samples, rate=RATE) if said else ():
            for keyword, start, end, evidence in search.finder.candidates(passage):
                middles = (100 * (middle - passage.start) for text, middle in truths if text == listed[keyword])
                yield evidence, any(start < middle < end for middle in middles)


def fitted(features: np.ndarray, right: np.ndarray) -> Regression:
    def loss(against: np.ndarray) -> tuple[float, np.ndarray]:
        return float(np.logaddexp(0, np.where(right, against, -against)).sum()), scipy.special.expit(against) - ~right

    hidden = np.random.default_rng(0).normal(0, 0.15, (HIDDEN_UNITS, features.shape[1] + 1))
    return fit_regressions([Regression([0] * features.shape[1], hidden.tolist())], [features], loss, STIFFNESS)[0]


def gathered(folders: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    random, corpora = np.random.default_rng(0), (read_corpus(folder).utterances for folder in folders)
    groups = (one[at : at + TOGETHER] for one in corpora for at in range(0, len(one), TOGETHER))
    features, right = zip(*(example for group in groups for example in examples(group, random)), strict=True)
    return np.array(features, float), np.array(right)


if __name__ == "__main__":
    WEIGHTS.write_text(json.dumps(asdict(fitted(*gathered(sys.argv[1:])))) + "\n")
