"""Fitting a model's confidence on trials."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.special

from wfst_asr.arrays import Array
from wfst_asr.corpus import Utterance
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.io.audio import read_audio
from wfst_asr.model.calibration import Calibration, Regression
from wfst_asr.model.model import Model
from wfst_asr.recognizer.labels import Label
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.rescore.hypothesis import Hypothesis
from wfst_asr.result import Result
from wfst_asr.tasks.command import Command
from wfst_asr.tasks.task import word_features
from wfst_asr.train.augment.noise import coloured, impacts
from wfst_asr.train.regression import fit_regressions
from wfst_asr.train.trials import OTHER_SPEECH, Recording, Trial, TrialMaker, Words

_COSTS = "reading", "rival", "other_sound", "decoder_rival", "decoder_other_sound"
_OUTSIDE_WEIGHT = 0.65
"""Of all the trials outside their grammars, beside all those inside. Confidence is true where speech has this mix."""
_FEWEST_EXAMPLES = 12
_MOST_UTTERANCES, _STIFFNESS = 100, 3.0


class Competitor(NamedTuple):
    """A hypothesis other than the best reading."""

    regression: str
    evidence: Array | None
    other_costs: float
    """Those that the regression did not give, less the best reading's."""
    is_right: bool

    def cost(self, calibration: Calibration) -> float:
        return self.other_costs + (getattr(calibration, self.regression)(self.evidence) if self.regression else 0)


class Outcome(NamedTuple):
    kind: str
    is_inside: bool
    right: bool
    """Whether the best reading is what was said."""
    competitors: Sequence[Competitor]
    word_features: Array
    right_words: Array | None
    weight: float = 1.0


def run_trials(model: Model, recordings: Iterable[Recording]) -> Iterator[Outcome]:
    """Those in which a reading is found. Each recording is scored once, for all the grammars that it is tried on."""
    # With no confidence that is surely wrong, all the evidence is gathered, whatever the old calibration thinks.
    model = replace(model, policy=replace(model.policy, surely_wrong=1e-30))

    @lru_cache(32)
    def task_for(grammar: Grammar | Words | str) -> Command:
        task = Recognizer(grammar, model=model).task
        assert isinstance(task, Command)
        return task

    for samples, trials in recordings:
        segment = None
        for trial in trials:
            task = task_for(trial.grammar)
            segment = segment.searched_by(task.searcher) if segment else task.segment([(0.0, samples)])
            if (verdict := task.verdict(task.hypotheses(segment))).readings:
                best = verdict.readings[0]
                others = [_competitor(one, best, trial.label) for one in verdict.competitors if one is not best]
                marks = None if trial.said is None else right_words(trial.said, best.words)
                right = _is_right(best, trial.label)
                yield Outcome(trial.kind, trial.label.accepted, right, others, word_features(best), marks)


def right_words(said: Sequence[str], heard: Sequence[str]) -> Array:
    import jiwer

    right = np.zeros(len(heard), bool)
    for chunk in jiwer.process_words(" ".join(said), " ".join(heard).lower()).alignments[0] if said else ():
        right[chunk.hyp_start_idx : chunk.hyp_end_idx] = chunk.type == "equal"
    return right


def fitted(outcomes: Sequence[Outcome], start: Calibration, stiffness: float, caution: float = 1.0) -> Calibration:
    """`stiffness` is how strongly each weight is held to `start`. `caution` multiplies the weight of a wrong `ok`.

    Too few examples change nothing.
    """
    inside = np.array([one.is_inside for one in outcomes], bool)
    if min(sum(one.right for one in outcomes), (~inside).sum()) < _FEWEST_EXAMPLES:
        return start
    weights = np.array([one.weight for one in outcomes], float)
    weights[~inside] *= caution * _OUTSIDE_WEIGHT * weights[inside].sum() / weights[~inside].sum()
    outcomes = [one._replace(weight=weight) for one, weight in zip(outcomes, weights, strict=True)]
    # Readings are weighed only against one another, so that speech outside the grammar cannot blur their order.
    among_readings = [
        one._replace(competitors=others)
        for one in outcomes
        if (others := [other for other in one.competitors if other.regression == "reading"])
        and (one.right or any(other.is_right for other in others))
    ]
    if len(among_readings) >= _FEWEST_EXAMPLES:
        start = _with_costs(start, ["reading"], among_readings, stiffness)
    last = ["decoder_rival", "decoder_other_sound"] if start.decoder_rival else ["rival", "other_sound"]
    found = _with_costs(start, last, outcomes, stiffness)
    return replace(found, command_word=word_regression(outcomes, start.command_word, stiffness))


def _with_costs(start: Calibration, names: Sequence[str], outcomes: Sequence[Outcome], stiffness: float) -> Calibration:
    """Fits those regressions, for the greatest probability of what deserves to win."""
    rows = [(at, one) for at, outcome in enumerate(outcomes) for one in outcome.competitors]
    rows.sort(key=lambda row: [*names, row[1].regression].index(row[1].regression))
    trial, is_right = np.array([at for at, _ in rows]), np.array([one.is_right for _, one in rows])
    right, weights = np.array([one.right for one in outcomes]), np.array([one.weight for one in outcomes])
    # Where no reading is right, any competitor of the best deserves to win.
    deserves = ~right[trial] & (is_right | (np.bincount(trial, is_right, len(outcomes)) == 0)[trial])
    fixed = np.array([one.other_costs if one.regression in names else one.cost(start) for _, one in rows])

    def loss(costs: Array) -> tuple[float, Array]:
        odds = np.exp(-np.clip(fixed + np.pad(costs, (0, len(fixed) - len(costs))), -200, 200))
        total, deserved = (np.bincount(trial, one, len(outcomes)) for one in (odds, odds * deserves))
        total, deserved = total + 1, deserved + right + 1e-200
        slopes = weights[trial] * odds * (deserves / deserved[trial] - 1 / total[trial])
        return float(weights @ np.log(total / deserved)), slopes[: len(costs)]

    evidence = [np.array([one.evidence for _, one in rows if one.regression == name]) for name in names]
    found = fit_regressions([getattr(start, name) for name in names], evidence, loss, stiffness)
    return replace(start, **dict(zip(names, found, strict=True)))


def word_regression(outcomes: Sequence[Outcome], start: Regression, stiffness: float) -> Regression:
    if not (marked := [(one, one.right_words) for one in outcomes if one.right_words is not None]):
        return start
    right = np.concatenate([marks for _, marks in marked])
    weights = np.concatenate([np.full(len(marks), one.weight) for one, marks in marked])
    features = np.concatenate([one.word_features for one, _ in marked])

    def loss(log_odds_against: Array) -> tuple[float, Array]:
        losses = np.logaddexp(0, np.where(right, log_odds_against, -log_odds_against))
        return float(weights @ losses), weights * (scipy.special.expit(log_odds_against) - ~right)

    return fit_regressions([start], [features], loss, stiffness)[0]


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
                other = Trial(OTHER_SPEECH[0], listed.grammar)
                extra = strange[: round(len(strange) * random.uniform(0.5, 1))]
                for longer in np.r_[extra, samples], np.r_[samples, extra]:
                    yield Recording(disguised(longer), [other._replace(kind=OTHER_SPEECH[2])])
                if number % 2:
                    yield Recording(disguised(strange), [other])
            if number % 5 == 0 and maker.has_words:
                yield maker.noise(impacts(random, 2 * rate) + coloured(random, 2 * rate, 0.1))

    return replace(model, calibration=fitted(list(run_trials(model, recordings())), model.calibration, _STIFFNESS))


def _competitor(one: Hypothesis, best: Hypothesis, label: Label) -> Competitor:
    name = next((name for name in reversed([*one.costs]) if name in _COSTS), "") if one.evidence is not None else ""
    return Competitor(name, one.evidence, one.cost - one.costs.get(name, 0) - best.cost, _is_right(one, label))


def _is_right(one: Hypothesis, label: Label) -> bool:
    result = Result("ok", (), one.intent, one.slots, written=" ".join(one.words))
    has_no_more = label.slots is None or len(one.slots) == len(label.slots)
    return bool(one.match and label.accepted and has_no_more) and not label.confusions(result)
