"""The parts of a grammar that are compiled by themselves: lists, large rules that are used often, and free speech."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.rules import Reference, RuleSet, leaves
from wfst_asr.grammar.tags import Op, Tag
from wfst_asr.lm.model import NGramModel

DICTATION_RULE = "DICTATION"
_FEWEST_SHARED_LEAVES = 1_000
_LARGE_GRAMMAR_LEAVES, _MOST_COPIED_LEAVES = 10_000, 1_500
"""In a large grammar, such as a home's, a short list is shared too if it is used often."""


@dataclass(frozen=True, eq=False)
class FreeSpeech:
    """Any words. With no `ngrams`, those of the built-in dictation."""

    ngrams: NGramModel | None = None


def part_symbol(name: str) -> str:
    """The word that stands for a part. No token has a space in it."""
    return f"< {name} >"


def worth_sharing(rule_set: RuleSet) -> list[str]:
    """The rules that are lists in all but name, and are used more than once."""
    by_rule = {name: list(leaves(rule.body)) for name, rule in rule_set.rules.items()}
    uses = Counter(leaf.name for found in by_rule.values() for leaf in found if isinstance(leaf, Reference))
    is_large = sum(map(len, by_rule.values())) >= _LARGE_GRAMMAR_LEAVES
    return [
        name
        for name, found in by_rule.items()
        if uses[name] > 1
        and (len(found) >= _FEWEST_SHARED_LEAVES or (is_large and len(found) * uses[name] >= _MOST_COPIED_LEAVES))
        and all(
            ".." not in leaf if isinstance(leaf, str) else isinstance(leaf, Tag) and leaf.op != Op.PART
            for leaf in found
        )
    ]


def inlined(table: ArcTable, calls: Sequence[int], part: ArcTable, labels: tuple[np.ndarray, np.ndarray]) -> ArcTable:
    """With a copy of `part` in place of each of these arcs. `labels` renumbers its words and its tags."""
    arcs, finals = table.arcs[list(calls)], np.flatnonzero(np.isfinite(part.final))
    shift = table.state_count + part.state_count * np.arange(len(arcs))[:, None]
    rest = table.only(~np.isin(np.arange(len(table.arcs)), calls))
    free = np.zeros(len(arcs) * (1 + len(finals)), np.int32)
    return ArcTable.build(
        start=table.start,
        final=np.r_[table.final, np.full(len(arcs) * part.state_count, np.inf)],
        source=np.r_[
            rest.sources, (shift + part.sources).ravel(), table.sources[list(calls)], (shift + finals).ravel()
        ],
        target=np.r_[
            rest.arcs["target"],
            (shift + part.arcs["target"]).ravel(),
            shift[:, 0] + part.start,
            arcs["target"].repeat(len(finals)),
        ],
        input=np.r_[rest.arcs["input"], np.tile(labels[0][part.arcs["input"]], len(arcs)), free],
        output=np.r_[rest.arcs["output"], np.tile(labels[1][part.arcs["output"]], len(arcs)), free],
        cost=np.r_[
            rest.arcs["cost"],
            np.tile(part.arcs["cost"], len(arcs)),
            arcs["cost"],
            np.tile(part.final[finals], len(arcs)),
        ],
    )
