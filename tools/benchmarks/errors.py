"""Both kinds of error on the same trials, through `decide`, as a curve over the sensitivity."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import wfst_asr as asr
from wfst_asr.train.trials import Recording

NEAR_MISS = "(one sound differs|a number differs|an opposite was said|a negation was said), a phrase"
LOST = {
    "orders in the kitchen at 6 dB": "said, an order in the kitchen",
    "orders in other places at 6 dB": "said, an order in other places",
    "orders across rooms at 12 dB": "said, an order across rooms",
    "one wake phrase at 10 dB": "said, a wake phrase",
    "accented sentences, in a list of 135": "said, accented.*",
    "single words, in a list of ten": "said, (one word|a digit)",
    "short sentences at 12 dB": "said, a phrase, at 12 dB",
}
ACCEPTED = {
    "listed without its negation": "a negation was said, a phrase",
    "with another number": "a number differs, a phrase",
    "with one sound changed": "one sound differs, a phrase",
    "with an opposite": "an opposite was said, a phrase",
    "those four at 12 dB": f"{NEAR_MISS}, at 12 dB",
    "orders across rooms, with a wrong slot": "said, an order across rooms",
    "other single words": "other words were said, (one word|a digit)",
}
"""Each mean is over these rows, whose values match kinds of trial."""
ALSO_LOST = {"orders in quiet": "said, an order in quiet", "digit strings": "said, digits"}
ALSO_ACCEPTED = {
    "a digit too few": "less was said, digits",
    "a digit too many": "more was said, digits",
    "'do not' before an order": "a negation was said, before an order",
    "a drink that is off the menu": "one word differs, a drink",
    "the kitchen alone": "nothing was said",
}


class Decided(NamedTuple):
    kind: str
    is_inside: bool
    confidence: float
    ok: Sequence[bool]
    right: Sequence[bool]
    """At each sensitivity."""


def decided(model: asr.Model, recordings: Iterable[Recording], sensitivities: Sequence[float]) -> Iterator[Decided]:
    recognizer_for = lru_cache(32)(lambda grammar: asr.Recognizer(grammar, model=model))
    for samples, trials in recordings:
        segment = None
        for kind, grammar, label, _ in trials:
            task = recognizer_for(grammar).task
            segment = segment.searched_by(task.searcher) if segment else task.segment([(0.0, samples)])
            hypotheses = task.hypotheses(segment)
            results = [task.with_sensitivity(level).decide(segment, hypotheses) for level in sensitivities]
            right = [one.ok and label.accepted and not label.confusions(one) for one in results]
            yield Decided(kind, label.accepted, results[0].confidence, [one.ok for one in results], right)


def error_rates(trials: Sequence[Decided]) -> dict[str, list[float]]:
    """In percent, at each sensitivity."""
    rates = {}
    for name, rows, others in ("lost", LOST, ALSO_LOST), ("accepted", ACCEPTED, ALSO_ACCEPTED):
        for row, kinds in (rows | others).items():
            if chosen := [one for one in trials if re.fullmatch(kinds, one.kind)]:
                ok, right = np.array([one.ok for one in chosen]), np.array([one.right for one in chosen])
                rates[f"{name}: {row}"] = 100 * (~right if name == "lost" else ok & ~right).mean(axis=0)
        rates[name] = np.mean([rates[key] for row in rows if (key := f"{name}: {row}") in rates], axis=0)
    return {name: rate.round(1).tolist() for name, rate in rates.items()}
