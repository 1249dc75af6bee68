"""Several grammars as one, whose results name the one that matched."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from wfst_asr.errors import GrammarError, Place
from wfst_asr.fst.table import ArcTable
from wfst_asr.grammar.fragments import Budget
from wfst_asr.grammar.grammar import Grammar
from wfst_asr.grammar.parts import FreeSpeech, inlined
from wfst_asr.grammar.rules import MAX_ARCS
from wfst_asr.grammar.tags import Op, Tag


def together(grammars: Mapping[str, Grammar]) -> Grammar:
    """Each is as likely as any other. Their lists are written in, so that the names of those cannot clash."""
    spoken = {name: one.flattened() for name, one in grammars.items() if not one.is_keypad}
    if not grammars or any(one.wake or one.names for one in grammars.values()):
        raise GrammarError("there must be at least one grammar, and none with a wake phrase or with others in it")
    if len({one.language.code for one in spoken.values()}) > 1:
        raise GrammarError("grammars that are active together must be in one language")
    free: dict[str, Grammar | FreeSpeech] = {}
    for name, part in (pair for one in spoken.values() for pair in one.parts.items()):
        if vars(free.setdefault(name, part)) != vars(part):
            raise GrammarError(f"two grammars have different n-gram models for <{name}>")
    Budget(MAX_ARCS).check(sum(len(one.table.arcs) for one in spoken.values()), "", Place("grammars"))

    # 0 ──its name──▶ 2, 3, … ──its sentences──▶ 1
    count, words = len(spoken), {"<eps>": 0}
    tags = [Tag(Op.NONE), *(Tag(Op.GRAMMAR, name) for name in spoken | dict(grammars))]
    entries, nothing = 2 + np.arange(count), np.zeros(count, int)
    table = ArcTable.build(
        start=0,
        final=np.r_[np.inf, 0, np.full(count, np.inf)],
        source=np.r_[nothing, entries],
        target=np.r_[entries, nothing + 1],
        input=np.r_[nothing, nothing],
        output=np.r_[entries - 1, nothing],
        cost=np.r_[nothing + np.log(count or 1), nothing],
    )
    for entry, (name, one) in zip(entries, spoken.items(), strict=True):
        labels = np.array([words.setdefault(word, len(words)) for word in one.words])
        table = inlined(
            table, [table.first[entry]], one.table, (labels, np.r_[0, len(tags) + np.arange(len(one.tags) - 1)])
        )
        tags += [tag._replace(name=name) if tag.op == Op.KEYS else tag for tag in one.tags[1:]]
    language = next((one.language_tag for one in spoken.values() if one.language_tag), "")
    return Grammar(
        table.sorted_by(table.arcs["input"]), list(words), tags, None, free, language_tag=language, members=grammars
    )
