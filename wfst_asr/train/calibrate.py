"""Fitting a model's confidence on trials."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wfst_asr.arrays import Array
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.model.model import Model
from wfst_asr.recognizer.engine import Engine
from wfst_asr.recognizer.judge import is_finished
from wfst_asr.recognizer.recognizer import Recognizer
from wfst_asr.recognizer.search import Search
from wfst_asr.recognizer.verify.evidence import Evidence, loop_ratios, weigh
from wfst_asr.train.trials import Recording


class Outcome(NamedTuple):
    kind: str
    inside: bool
    """Whether the speech was in the grammar."""
    right: bool
    evidence: Evidence | None = None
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
            yield Outcome(kind, is_right is not None, right, weigh(search, path), loop_ratios(search, path).words, marks)


def right_words(said: Sequence[str], heard: Sequence[str]) -> Array:
    import jiwer

    right = np.zeros(len(heard), bool)
    for chunk in jiwer.process_words(" ".join(said), " ".join(heard).lower()).alignments[0] if said else ():
        right[chunk.hyp_start_idx : chunk.hyp_end_idx] = chunk.type == "equal"
    return right
