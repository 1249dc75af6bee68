"""Fitting a model's confidence on trials."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.corpus import Utterance
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.io.audio import read_audio
from wfst_asr.model.calibration import Calibration
from wfst_asr.model.model import Model
from wfst_asr.recognizer.engine import Engine
from wfst_asr.recognizer.judge import is_finished
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.recognizer.search import Search
from wfst_asr.recognizer.verify.evidence import Doubt, doubts_about, loop_ratios
from wfst_asr.train.augment.noise import coloured, impacts
from wfst_asr.train.trials import NEAR_MISSES, NOISE, OTHER_SPEECH, SAID, Recording, TrialMaker

_NEAR_MISSES_OF = {
    "contrast": NEAR_MISSES[1:],
    "neighbour": (NEAR_MISSES[0], *OTHER_SPEECH[:2], SAID),
    "other_sound": (*OTHER_SPEECH, NOISE, SAID),
}
_WEIGHTS = {"contrast": 0.7, "neighbour": 0.3, "other_sound": 0.25, NOISE: 4.0}
"""Of a wrong result against a right one. They set how much is rejected at the default sensitivity."""
_FEWEST_EXAMPLES = 12
_MOST_UTTERANCES = 100


class Outcome(NamedTuple):
    kind: str
    inside: bool
    """Whether the speech was in the grammar."""
    right: bool
    doubts: Sequence[Doubt] | None = None
    """None where the search found no whole sentence."""
    word_features: Array | None = None
    right_words: Array | None = None


def run_trials(model: Model, recordings: Iterable[Recording]) -> Iterator[Outcome]:
    """Each recording is scored once, for all the grammars that it is tried against."""

    @lru_cache(32)
    def engine_for(grammar: Grammar) -> Engine:
        return Recognizer(grammar, model=model).engine

    for samples, trials in recordings:
        scored = model.scorer.scored(samples)
        for kind, grammar, is_right, said in trials:
            search = Search(engine_for(grammar))
            search.consume(scored)
            search.close()
            if not is_finished(search) or not (path := search.lattice().best()).spans:
                yield Outcome(kind, is_right is not None, False)
                continue
            right = bool(is_right and is_right(grammar.parse(path.words)))
            marks = None if said is None else right_words(said, path.words)
            yield Outcome(
                kind,
                is_right is not None,
                right,
                doubts_about(search, path, [False] * len(path.spans)),
                loop_ratios(search, path).words,
                marks,
            )


def right_words(said: Sequence[str], heard: Sequence[str]) -> Array:
    import jiwer

    right = np.zeros(len(heard), bool)
    for chunk in jiwer.process_words(" ".join(said), " ".join(heard).lower()).alignments[0] if said else ():
        right[chunk.hyp_start_idx : chunk.hyp_end_idx] = chunk.type == "equal"
    return right


def fitted(outcomes: Sequence[Outcome], fallback: Calibration) -> Calibration:
    """Whatever the trials hold too few examples of stays as in `fallback`."""
    weights = {name: _regression(*_examples(outcomes, name)) for name in _NEAR_MISSES_OF}
    weights["command_word"] = word_regression(outcomes)
    return replace(fallback, **{name: found for name, found in weights.items() if found})


def word_regression(outcomes: Sequence[Outcome]) -> list[float] | None:
    marked = [one for one in outcomes if one.right_words is not None and one.word_features is not None]
    rows = [
        (features, not right, 1.0 if one.inside else _WEIGHTS["other_sound"])
        for one in marked
        for features, right in zip(one.word_features, one.right_words, strict=True)  # type: ignore[arg-type]
    ]
    return _regression(*map(np.array, zip(*rows, strict=True))) if rows else None


def calibrated(model: Model, utterances: Sequence[Utterance], seed: int = 0) -> Model:
    """With a calibration from some of the utterances that it was trained on, disguised as other speakers'."""
    random, rate = np.random.default_rng(seed), model.scorer.rate
    maker = TrialMaker(model, (word for one in utterances for word in one.words or ()), random)

    def disguised(samples: Array) -> Array:
        played = read_audio(samples, rate, source_rate=round(rate * random.uniform(0.88, 1.12)))
        played = np.pad(played, random.integers(rate // 2, size=2) * (random.random() < 0.5))
        return played + coloured(random, len(played), played.std() * 10 ** (-random.uniform(8, 45) / 20))

    def recordings() -> Iterator[Recording]:
        last = None
        for number, index in enumerate(random.permutation(len(utterances))[:_MOST_UTTERANCES]):
            for last in maker.recordings(utterances[index]):
                yield last._replace(samples=disguised(last.samples))
            if last:  # speech backwards stands for the words that the corpus lacks
                (samples, (listed, *_)), strange = last, utterances[index].samples(rate)[::-1]
                other = listed._replace(is_right=None, said=None)
                extra = strange[: round(len(strange) * random.uniform(0.5, 1))]
                for longer in np.r_[extra, samples], np.r_[samples, extra]:
                    yield Recording(disguised(longer), [other._replace(kind=OTHER_SPEECH[2])])
                if number % 2:
                    yield Recording(disguised(strange), [other._replace(kind=OTHER_SPEECH[0])])
            if number % 5 == 0 and maker.has_words:
                yield maker.noise(impacts(random, 2 * rate) + coloured(random, 2 * rate, 0.1))

    return replace(model, calibration=fitted(list(run_trials(model, recordings())), model.calibration))


def _examples(outcomes: Sequence[Outcome], regression: str) -> tuple[Array, Array, Array]:
    """The right results, and the wrong ones that this regression is to catch, each by its strongest such doubt."""
    rows = []
    for one in outcomes:
        own = [doubt.features for doubt in one.doubts or () if doubt.regression == regression]
        if own and (one.right or one.kind.startswith(_NEAR_MISSES_OF[regression])):
            strongest = max(own, key=lambda features: features[0] + 0.6 * features[5:].sum())
            rows.append(
                (strongest, not one.right, 1.0 if one.right else _WEIGHTS[NOISE if one.kind == NOISE else regression])
            )
    features, wrong, weights = zip(*rows, strict=True) if rows else ((), (), ())
    return np.array(features), np.array(wrong, bool), np.array(weights)


def _regression(features: Array, wrong: Array, weights: Array) -> list[float] | None:
    """Every feature is a sign of error. Any that the data would make reassuring is left out."""
    from sklearn.linear_model import LogisticRegression

    if min(wrong.sum(), (~wrong).sum()) < _FEWEST_EXAMPLES:
        return None
    # With single words, several features are one and the same, and together would slip the penalty on large weights.
    distinct = np.isin(np.arange(features.shape[1]), np.unique(features, axis=1, return_index=True)[1])
    used = distinct & (np.ptp(features, axis=0) > 0)
    while True:
        found = LogisticRegression(C=5, max_iter=1_000).fit(features * used, wrong, weights)
        if (found.coef_[0] >= 0).all():
            return np.r_[found.intercept_, found.coef_[0]].round(3).tolist()
        used[found.coef_[0].argmin()] = False
